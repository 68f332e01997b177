from clusters.changes import applying, runs
from planner import api
from tests.clusters import examples
from tests.clusters.pages import buttons_of, text_of


def look(client, user, run, **headers):
    client.force_login(user)
    return client.get(run.get_absolute_url(), headers=headers)


def test_a_queued_run_says_that_no_worker_is_running(client, engineer, approved_plan):
    run = applying.apply(engineer, approved_plan)

    assert "No worker is running" in text_of(look(client, engineer, run))


def test_a_queued_run_says_that_the_queue_is_away(client, engineer, approved_plan, redis):
    redis.connection_pool.connection_kwargs["server"].connected = False
    run = applying.apply(engineer, approved_plan)

    assert "The queue can't be reached" in text_of(look(client, engineer, run))


def test_a_run_stopped_in_the_queue_can_be_applied_again(client, engineer, approved_plan):
    applying.stop(engineer, run := applying.apply(engineer, approved_plan))

    page = look(client, engineer, run)

    assert "stopped before its first step" in text_of(page)
    assert buttons_of(page) == {"apply": True, "withdraw": True}


def test_a_run_says_what_it_waits_for_and_polls_until_it_ends(client, flow, running_run):
    waiting = api.StepEvent(address=examples.SUBNET.address, state="waiting", detail="pending")
    runs.save_step(running_run, api.StepEvent(address=examples.VPC.address, state="done"))
    runs.save_step(running_run, waiting)

    page = look(client, flow.engineer, running_run, hx_target="progress")

    assert "1 of 3 done, 1 not started" in text_of(page)
    assert "Subnet in us-east-1a" in text_of(page)
    assert "hx-trigger" in page.text
    page = look(client, flow.engineer, flow.finish(running_run), hx_target="progress")
    assert "hx-trigger" not in page.text
    assert "shows in the cluster's health. API https://api.example.com" in text_of(page)


def test_a_failure_names_the_resource_the_cause_and_the_fix(client, engineer, failed_run):
    page = look(client, engineer, failed_run)

    for words in (
        "Could not create Subnet us-east-1a.shop.k8s.local Quota",
        "Cause The VPC has too many subnets. Fix Ask AWS for a higher quota.",
        "SubnetLimitExceeded Request ID request-1",
        "1 of 3 done, 1 failed, 1 not started",
    ):
        assert words in text_of(page)
    assert buttons_of(page) == {"resume": True, "withdraw": True}


def test_stop_is_for_those_who_decide(client, engineer, auditor, running_run):
    client.force_login(auditor)
    assert client.post(running_run.get_absolute_url()).status_code == 403

    client.force_login(engineer)
    client.post(running_run.get_absolute_url())

    running_run.refresh_from_db()
    assert running_run.stop_requested


def test_the_log_has_each_step_for_those_who_may_see_it(client, auditor, outsider, failed_run):
    url = f"{failed_run.get_absolute_url()}log.txt"
    client.force_login(auditor)

    log = client.get(url).text

    assert "create VPC shop.k8s.local vpc-0a1b2c3d" in log
    assert "SubnetLimitExceeded: The VPC has too many subnets." in log
    client.force_login(outsider)
    assert client.get(url).status_code == 404
