import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import django_rq
import pytest
from django.utils import timezone

from clusters import jobs, workflow
from clusters.models import Cluster, Event, Plan, Run
from clusters.workflow import runs
from planner import api
from tests.clusters import examples

DENIED = api.AwsError("AccessDenied", "Denied.", fix="Allow it.")


@pytest.fixture
def planner(monkeypatch):
    """Stands in for the calls that reach AWS."""
    calls = Mock()
    for name in ("plan", "apply", "scan", "stored_clusters", "read_stored"):
        monkeypatch.setattr(api, name, getattr(calls, name))
    monkeypatch.setattr(api, "fetch_prices", Mock(side_effect=DENIED))
    return calls


def fresh(row):
    return type(row).objects.get(pk=row.pk)


def queued(name):
    return [(job.func, *job.args) for job in django_rq.get_queue(name).jobs]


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


def test_an_apply_records_its_steps_and_leaves_a_picture(planner, engineer, approved_plan):
    def apply(sources, access, *, approved, on_plan, on_step, should_stop, **options):
        on_plan(approved)
        for number, item in enumerate(approved.changes):
            on_step(api.StepEvent(address=item.address, state="running", request_ids=("a",)))
            on_step(api.StepEvent(address=item.address, state="done", id=f"id-{number}"))
        endpoints = api.Endpoints(api="api.example.com")
        done = approved.model_copy(update={"endpoints": endpoints})
        return api.Outcome(state="stopped" if should_stop() else "done", plan=done)

    planner.apply.side_effect = apply
    run = workflow.apply(engineer, approved_plan)
    jobs.apply_run(run.pk)
    cluster, access = Cluster.objects.get(), planner.apply.call_args.args[1]
    assert access.role_arn == cluster.account.write_role
    assert access.session_name == f"sheerplan-run-{run.pk}"
    assert (fresh(run).state, fresh(approved_plan).state) == ("done", "applied")
    assert list(run.steps.values_list("state", "request_ids")) == [("done", ["a"])] * 3
    assert (cluster.state, cluster.vpc_id, cluster.picture.changes) == ("live", "id-0", ())
    assert cluster.picture.endpoints.api == "api.example.com"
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
    jobs.apply_run(workflow.apply(engineer, approved_plan).pk)
    assert (Run.objects.get().state, fresh(approved_plan).state) == (run_state, plan_state)
    cluster = Cluster.objects.get()
    assert (cluster.state, bool(cluster.check_requested_at)) == ("new", outcome == "stale")
    assert "nothing was written" in Event.objects.first().text


def test_a_running_run_hears_that_it_should_stop(engineer, running_run):
    assert runs.beat(running_run)
    workflow.stop(engineer, running_run)
    assert not runs.beat(running_run)


def test_a_queued_run_stops_at_once(planner, engineer, approved_plan):
    workflow.stop(engineer, run := workflow.apply(engineer, approved_plan))
    jobs.apply_run(run.pk)
    assert (fresh(run).state, fresh(approved_plan).state) == ("stopped", "approved")
    assert not planner.apply.called


def test_a_silent_run_is_interrupted_and_its_worker_told(running_run):
    runs.note_step(running_run, api.StepEvent(address=examples.VPC.address, state="running"))
    jobs.sweep()
    assert fresh(running_run).state == "running"
    Run.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=6))
    jobs.sweep()
    assert (fresh(running_run).state, Plan.objects.get().state) == ("interrupted", "failed")
    assert running_run.steps.first().state == "unknown"
    assert not runs.beat(running_run)


def test_a_plan_whose_worker_died_ends(planning_plan):
    Plan.objects.update(claimed_at=timezone.now() - timedelta(hours=1))
    jobs.sweep()
    assert fresh(planning_plan).state == "error"


def test_lost_work_is_queued_again_once(flow, redis, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        plan = flow.submit()
        assert queued("plan") == []
    assert queued("plan") == [(jobs.make_plan, plan.pk)]
    redis.flushall()
    for _ in range(2):
        with django_capture_on_commit_callbacks(execute=True):
            jobs.sweep()
    assert queued("plan") == [(jobs.make_plan, plan.pk)]


def test_a_dead_queue_loses_no_request(flow, redis, django_capture_on_commit_callbacks):
    redis.connection_pool.connection_kwargs["server"].connected = False
    with django_capture_on_commit_callbacks(execute=True):
        plan = flow.submit()
    assert (fresh(plan).state, workflow.workers("plan")) == ("planning", None)


def check(planner, cluster, body):
    planner.plan.return_value = body
    workflow.check_drift(cluster.head.author, cluster)
    jobs.check_drift(cluster.pk)
    return fresh(cluster)


def test_drift_keeps_its_first_sighting_and_is_never_reverted(planner, cluster):
    first = check(planner, cluster, examples.body(examples.OPEN_SSH)).drift.get()
    again = check(planner, cluster, examples.body(examples.OPEN_SSH)).drift.get()
    assert (again.first_seen, again.item.name) == (first.first_seen, examples.RULES.name)
    assert Event.objects.filter(action="drift").count() == 1
    assert (Plan.objects.count(), planner.apply.called) == (1, False)
    unreadable = check(planner, cluster, examples.body(findings=(examples.error(message="No."),)))
    assert (unreadable.drift_count, unreadable.check_error) == (1, "No. Mend it.")
    mended = check(planner, cluster, examples.body())
    assert (mended.drift_count, mended.check_error, mended.check_requested_at) == (0, "", None)


def test_what_an_apply_does_during_a_check_is_no_drift(planner, flow, edit_plan):
    def read_during_an_apply(*args):
        flow.finish(flow.start(flow.approve(edit_plan)))
        return examples.body(examples.SCALE)

    planner.plan.side_effect = read_during_an_apply
    assert check(planner, edit_plan.cluster, None).drift_count == 0


def test_the_schedule_checks_clusters_that_are_due(cluster):
    jobs.refresh()
    assert not fresh(cluster).check_requested_at
    Cluster.objects.update(checked_at=timezone.now() - timedelta(hours=1))
    jobs.refresh()
    assert fresh(cluster).check_requested_at


def test_a_failed_scan_keeps_the_last_inventory(planner, engineer, account):
    inventory = api.Inventory(account=account.aws_id, region="us-east-1")
    planner.scan.side_effect = [inventory, DENIED]
    for _ in range(2):
        [scan] = workflow.request_scan(engineer, account)
        jobs.scan(scan.pk)
    scan = fresh(scan)
    assert (scan.inventory, scan.error, scan.requested_at) == (inventory, "Denied. Allow it.", None)


def test_one_unreadable_cluster_does_not_hide_the_others(planner, engineer, account):
    planner.stored_clusters.return_value = ["a", "b"]
    sources = [api.Source("config", examples.MANIFEST.encode())]
    planner.read_stored.side_effect = [DENIED, sources]
    lookup = workflow.look_in_store(engineer, account, "s3://state")
    jobs.read_store(lookup.pk)
    assert fresh(lookup).unreadable == {"a": "Denied. Allow it."}
    assert fresh(lookup).manifests == {"b": examples.MANIFEST}


@pytest.fixture
def webhook(account):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.status = [], 200
        account.webhook_url = f"http://127.0.0.1:{server.server_port}/secret"
        account.notice_emails = ["ops@example.com"]
        account.save()
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield server


def test_a_review_request_tells_the_risks_and_the_link(
    flow, cluster, webhook, mailoutbox, django_capture_on_commit_callbacks
):
    plan = workflow.submit(flow.engineer, flow.account, examples.EDITED, "<!here>", cluster=cluster)
    with django_capture_on_commit_callbacks(execute=True):
        flow.planned(plan, examples.body(examples.OPEN_SSH))
    [job] = django_rq.get_queue("upkeep").jobs
    job.func(*job.args)
    [mail], [posted] = mailoutbox, webhook.bodies
    assert mail.subject == "Review requested: shop.k8s.local in staging (staging)"
    assert "- Opens port 22 to 198.51.100.0/24." in mail.body
    assert mail.body.endswith(posted["url"])
    assert posted["url"] == f"http://127.0.0.1:8000{plan.get_absolute_url()}"
    assert "&lt;!here&gt;" in posted["text"]


def test_failed_notices_are_recorded_and_touch_no_run(failed_run, webhook, monkeypatch):
    webhook.status = 500
    monkeypatch.setattr(jobs.notices, "send_mail", Mock(side_effect=ConnectionRefusedError))
    jobs.send_notice(Event.objects.get(action="run").pk)
    assert "too many subnets" in webhook.bodies[0]["text"]
    reasons = [event.details["why"] for event in Event.objects.filter(action="notice")]
    assert reasons == ["It answered 500.", "ConnectionRefusedError"]
    assert fresh(failed_run).ended_at == failed_run.ended_at
