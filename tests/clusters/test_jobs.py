from dataclasses import replace

import pytest
from django.db import OperationalError
from rq.timeouts import JobTimeoutException

from clusters import jobs
from clusters.changes import applying, runs
from clusters.inventory import scans, state_stores
from clusters.models import Cluster, Event, Run
from planner import api
from tests.clusters import examples
from tests.clusters.jobs import DENIED, fresh
from tests.clusters.pages import text_of


def test_a_plan_is_made_once_with_the_read_role(planner, planning_plan, account):
    planner.plan.return_value = examples.body(*examples.CREATES)
    jobs.make_plan(planning_plan.pk)
    jobs.make_plan(planning_plan.pk)
    [call] = planner.plan.call_args_list
    access = call.args[1]
    assert (access.role_arn, access.account) == (account.read_role, account.aws_id)
    assert (access.external_id, access.sandbox_url) == (account.external_id, None)
    plan = fresh(planning_plan)
    assert (plan.state, plan.creates, plan.digest) == ("proposed", 3, plan.body.digest)
    assert plan.estimate.source


def test_in_the_sandbox_every_access_goes_to_the_emulator(settings, account):
    settings.SANDBOX_URL = "http://127.0.0.1:9"
    assert account.access().sandbox_url == account.access(write=True).sandbox_url
    assert account.access().sandbox_url == "http://127.0.0.1:9"


def test_a_bug_ends_the_plan_without_showing_its_details(planner, planning_plan):
    planner.plan.side_effect = KeyError("secret")
    jobs.make_plan(planning_plan.pk)
    plan = fresh(planning_plan)
    assert plan.state == "error"
    assert "KeyError" in plan.error
    assert "secret" not in plan.error


@pytest.mark.parametrize(
    ("error", "words"), [(JobTimeoutException, "time limit"), (OperationalError, "database was")]
)
def test_a_job_that_runs_out_of_time_says_so(planner, planning_plan, error, words):
    planner.plan.side_effect = error
    jobs.make_plan(planning_plan.pk)
    assert words in fresh(planning_plan).error


def test_a_run_shows_the_warnings_that_its_plan_did_not_have(planner, client, flow):
    known = api.Finding(severity="warning", code="open", message="SSH is open.", fix="Close it.")
    found = replace(known, code="launch-not-checked", message="Launches can't be seen.")
    plan = flow.approve(flow.propose(examples.body(*examples.CREATES, findings=(known,))))
    done = plan.body.model_copy(update={"findings": (known, found)})
    planner.apply.return_value = api.Outcome(state="done", plan=done)
    run = applying.apply(flow.engineer, plan)
    jobs.apply_run(run.pk)
    client.force_login(flow.engineer)
    page = text_of(client.get(run.get_absolute_url()))
    assert "1 warning that the plan didn't have. Launches can't be seen. Close it." in page


def test_an_apply_records_its_steps_and_leaves_a_snapshot(planner, engineer, approved_plan):
    def apply(sources, access, *, approved, on_plan, on_step, should_stop, **options):
        on_plan(approved)
        for number, item in enumerate(approved.changes):
            on_step(api.StepEvent(address=item.address, state="running", request_ids=("a",)))
            on_step(api.StepEvent(address=item.address, state="done", id=f"id-{number}"))
        endpoints = api.Endpoints(api="api.example.com")
        done = approved.model_copy(update={"endpoints": endpoints})
        return api.Outcome(state="stopped" if should_stop() else "done", plan=done)

    planner.apply.side_effect = apply
    run = applying.apply(engineer, approved_plan)
    jobs.apply_run(run.pk)
    cluster, access = Cluster.objects.get(), planner.apply.call_args.args[1]
    assert access.role_arn == cluster.account.write_role
    assert access.session_name == f"sheerplan-run-{run.pk}"
    assert (fresh(run).state, fresh(approved_plan).state) == ("done", "applied")
    assert list(run.steps.values_list("state", "request_ids")) == [("done", ["a"])] * 3
    assert (cluster.state, cluster.vpc_id, cluster.latest_snapshot.changes) == ("live", "id-0", ())
    assert cluster.latest_snapshot.endpoints.api == "api.example.com"
    assert cluster.account.scans.get().requested_at


@pytest.mark.parametrize(
    ("outcome", "run_state", "plan_state"),
    [
        ("stale", "stale", "stale"),
        ("busy", "refused", "approved"),
        ("blocked", "refused", "approved"),
        ("failed", "failed", "failed"),
    ],
)
def test_a_run_that_wrote_nothing(planner, engineer, approved_plan, outcome, run_state, plan_state):
    planner.apply.return_value = api.Outcome(state=outcome, plan=approved_plan.body)
    jobs.apply_run(applying.apply(engineer, approved_plan).pk)
    assert (Run.objects.get().state, fresh(approved_plan).state) == (run_state, plan_state)
    cluster = Cluster.objects.get()
    assert (cluster.state, bool(cluster.check_requested_at)) == ("new", outcome == "stale")
    assert "nothing was written" in Event.objects.first().text


def test_a_running_run_hears_that_it_should_stop(engineer, running_run):
    assert runs.heartbeat(running_run)
    applying.stop(engineer, running_run)
    assert not runs.heartbeat(running_run)


def test_a_queued_run_stops_at_once(planner, engineer, approved_plan):
    applying.stop(engineer, run := applying.apply(engineer, approved_plan))
    jobs.apply_run(run.pk)
    assert (fresh(run).state, fresh(approved_plan).state) == ("stopped", "approved")
    assert not planner.apply.called


def test_a_failed_scan_keeps_the_last_inventory(planner, engineer, account):
    inventory = api.Inventory(account=account.aws_id, region="us-east-1")
    planner.scan.side_effect = [inventory, DENIED]
    for _ in range(2):
        [scan] = scans.request_scan(engineer, account)
        jobs.scan(scan.pk)
    scan = fresh(scan)
    assert (scan.inventory, scan.error, scan.requested_at) == (inventory, "Denied. Allow it.", None)


def test_one_unreadable_cluster_does_not_hide_the_others(planner, engineer, account):
    planner.stored_clusters.return_value = ["a", examples.NAME]
    sources = [api.Source("config", examples.MANIFEST.encode())]
    planner.read_stored.side_effect = [DENIED, sources]
    lookup = state_stores.list_state_store(engineer, account, "s3://state")
    jobs.read_store(lookup.pk)
    assert fresh(lookup).unreadable == {"a": "Denied. Allow it."}
    assert fresh(lookup).manifests == {examples.NAME: examples.MANIFEST}
