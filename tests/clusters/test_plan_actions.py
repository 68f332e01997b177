"""The buttons of plans, runs and clusters: pressed twice, pressed late, and after a partial run."""

from datetime import timedelta

import pytest

from clusters import jobs
from clusters.changes import applying, approvals, cluster_settings, proposals, review, runs
from clusters.models import Event
from planner import api
from tests.clusters import examples
from tests.clusters.changes.test_approval import let_pass
from tests.clusters.conftest import make_user
from tests.clusters.jobs import fresh
from tests.clusters.pages import MARKUP, buttons_of, text_of
from tests.clusters.test_plan import look, press


def twice(client, user, row, between=lambda: None, **form):
    client.force_login(user)
    first = client.post(row.get_absolute_url(), form)
    between()
    events = Event.objects.count()
    second = client.post(row.get_absolute_url(), form)
    assert (first.status_code, second.status_code, second.url) == (302, 302, first.url)
    assert Event.objects.count() == events
    assert not Event.objects.filter(result="refused", actor_id=user.pk).exists()


@pytest.mark.parametrize("act", ["comment", "ask_for_changes", "withdraw_approval", "apply"])
def test_an_approvers_double_click_acts_once(client, approver, approved_plan, act):
    twice(client, approver, approved_plan, act=act, text="Why?")


@pytest.mark.parametrize("act", ["withdraw", "plan_again"])
def test_an_engineers_double_click_acts_once(client, engineer, approved_plan, act):
    twice(client, engineer, approved_plan, act=act)


@pytest.mark.parametrize("act", ["protect", "remove", "plan_destroy"])
def test_a_double_click_on_the_cluster_acts_once(client, engineer, cluster, act):
    twice(client, engineer, cluster, act=act, reason="Unused")


def test_a_double_click_on_stop_acts_once(client, engineer, running_run):
    twice(client, engineer, running_run)


def test_a_resumed_run_that_fails_between_two_clicks_is_not_resumed_again(client, flow, failed_run):
    def fail():
        runs.end_run(runs.claim_run(failed_run.plan.runs.first().pk), "failed")

    twice(client, flow.engineer, failed_run.plan, fail, act="resume", seen_run=failed_run.pk)


def test_the_same_comment_can_be_made_again_later(approver, proposed_plan):
    for text in ("Ping", "Hello?", "Ping"):
        review.comment(approver, proposed_plan, text)
    assert proposed_plan.comments.count() == 3


def test_an_objection_to_a_replaced_plan_keeps_its_text(client, flow, proposed_plan):
    flow.submit(examples.EDITED, proposed_plan.cluster)

    page = press(client, flow.approver, proposed_plan, "ask_for_changes", text=MARKUP)

    assert f"Your text was not sent {MARKUP}" in text_of(page)
    assert MARKUP not in page.text


def test_a_comment_keeps_its_text_when_the_role_is_gone(client, auditor, proposed_plan):
    page = press(client, auditor, proposed_plan, "comment", text=f"Why {MARKUP}")

    assert page.status_code == 403
    assert "Why &lt;img" in page.text


def test_a_reason_keeps_its_text_when_its_button_is_gone(client, engineer, cluster):
    cluster_settings.protect(engineer, cluster)
    client.force_login(engineer)

    page = client.post(
        f"{cluster.get_absolute_url()}?tab=settings", {"act": "plan_destroy", "reason": "Unused"}
    )

    assert "Your text was not sent Unused" in text_of(page)


def test_scaling_does_not_undo_a_size_that_the_page_never_showed(client, flow, edit_plan):
    flow.finish(flow.start(flow.approve(edit_plan)))
    client.force_login(flow.engineer)
    url = edit_plan.cluster.get_absolute_url()
    form = {"act": "scale", "group": "nodes", "min_size": 1, "max_size": 2}

    page = client.post(url, form | {"revision": 1})

    assert "revision 2, by engineer, has 2–5" in text_of(page)
    assert 'name="revision" value="2"' in page.text
    assert client.post(url, form | {"revision": 2}).status_code == 302


def test_a_stale_second_run_does_not_deny_the_first(client, engineer, failed_run):
    second = runs.claim_run(applying.resume(engineer, failed_run.plan).pk)
    runs.end_run(second, "stale", moved=["The subnet now exists."])

    assert f"what {failed_run} changed stays" in Event.objects.first().text
    for row in (failed_run.plan, second):
        text = text_of(look(client, engineer, row))
        assert f"Run {failed_run.pk} applied part of this plan" in text
        assert "Nothing was written" not in text


def test_the_next_plan_does_not_deny_it_either(client, flow, failed_run):
    plan = proposals.plan_again(flow.engineer, failed_run.plan)
    flow.planned(plan, examples.body(findings=(examples.error(),)))
    assert "left the cluster partly applied" in text_of(look(client, flow.engineer, plan))


def test_a_failed_plan_can_be_withdrawn_from_both_pages(client, engineer, failed_run):
    for row in (failed_run, failed_run.plan):
        assert buttons_of(look(client, engineer, row))["withdraw"]

    press(client, engineer, failed_run.plan, "withdraw")

    text = text_of(look(client, engineer, failed_run.plan))
    assert f"withdrawn just now. Run {failed_run.pk} applied part" in text


def test_resuming_a_destroy_takes_the_ticks_and_the_name(client, flow, destroy_plan):
    run = flow.fail(flow.start(flow.approve(destroy_plan)))
    whole = {
        "ticks": list(approvals.confirmations(destroy_plan).ticks),
        "typed_name": examples.NAME,
    }
    assert look(client, flow.engineer, run).text.count('name="ticks"') == 3

    for part in ({}, whole | {"ticks": []}, whole | {"typed_name": "shop"}):
        page = press(client, flow.engineer, destroy_plan, "resume", **part)
        assert (destroy_plan.state, "data-refused" in page.text) == ("failed", True)

    press(client, flow.engineer, destroy_plan, "resume", **whole)
    assert destroy_plan.state == "applying"


def test_once_the_approval_has_expired_only_an_engineer_is_offered_the_rest(
    client, flow, failed_run
):
    let_pass(timedelta(days=1))

    assert buttons_of(look(client, flow.approver, failed_run)) == {"resume": False}
    late = press(client, flow.approver, failed_run.plan, "resume")
    assert "an engineer must ask for a new plan" in text_of(late)
    assert "a new plan replaces this one" in text_of(look(client, flow.engineer, failed_run))


def test_a_resumed_run_says_that_it_waits_for_the_lease(client, planner, engineer, failed_run):
    run, seen = applying.resume(engineer, failed_run.plan), []

    def wait_for_the_lease(*args, on_wait, **options):
        for holder in (failed_run.session_name, ""):
            on_wait(holder)
            seen.append(text_of(look(client, engineer, run)))
        return api.Outcome(state="stopped", plan=run.plan.body)

    planner.apply.side_effect = wait_for_the_lease
    jobs.apply_run(run.pk)

    assert f"lease in S3, which {failed_run.session_name} holds" in seen[0]
    assert "Reading the account again, to find what is left" in seen[1]


@pytest.mark.parametrize(("row", "target"), [("plan", "applying"), ("cluster", "pending")])
def test_an_open_page_reloads_when_the_run_ends(client, flow, running_run, row, target):
    row, poll = getattr(running_run, row), {"HX-Target": target}
    assert f'id="{target}" hx-get' in look(client, flow.engineer, row).text
    assert client.get(row.get_absolute_url(), headers=poll).status_code == 204

    flow.finish(running_run)

    assert client.get(row.get_absolute_url(), headers=poll)["HX-Refresh"] == "true"


def test_a_second_round_of_a_destroy_lists_every_delete(client, flow, destroy_plan):
    review.ask_for_changes(flow.approver, destroy_plan, "Not before Friday")
    second = flow.planned(proposals.plan_again(flow.engineer, destroy_plan), destroy_plan.body)

    text = text_of(look(client, flow.approver, second))

    assert "Delete Subnet us-east-1a" in text
    assert "No change is new" not in text


def test_a_second_round_folds_only_for_whoever_decided_on_the_first(client, flow, edit_plan):
    review.ask_for_changes(flow.approver, edit_plan, "Why?")
    second = flow.planned(proposals.plan_again(flow.engineer, edit_plan), edit_plan.body)
    newcomer = make_user("newcomer", flow.account, "approver")

    text = text_of(look(client, flow.approver, second))

    assert "tcp 22 from 198.51.100.0/24" in text
    assert "max_size" not in text
    assert "1 change is as before, and left out" in text
    assert "max_size" in text_of(look(client, flow.approver, second, show="all"))
    assert "max_size 2 → 5" in text_of(look(client, flow.approver, second, q="max_size"))
    assert "max_size" in text_of(look(client, newcomer, second))
    assert "max_size" in text_of(look(client, flow.approver, fresh(flow.approve(second))))


def test_a_removed_cluster_offers_no_clone(client, engineer, cluster):
    cluster_settings.remove(engineer, cluster)
    assert "Clone as new" not in text_of(look(client, engineer, cluster))


def test_a_destroyed_cluster_is_not_built_again_by_scaling(client, flow, destroy_plan):
    cluster = flow.finish(flow.start(flow.approve(destroy_plan))).cluster
    flow.propose(manifest=examples.EDITED, cluster=cluster)
    assert "scale" not in buttons_of(look(client, flow.engineer, cluster))
