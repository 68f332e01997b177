"""Day two in the dashboard: the real jobs and planner, an emulated account and a fake API."""

import base64
import logging
from datetime import timedelta

import pytest
import yaml
from django.apps import apps
from django.utils import timezone

from clusters import jobs
from clusters.changes import applying, approvals, proposals, review
from clusters.identity import kubeconfigs
from clusters.inventory import health
from clusters.models import Event, HealthCheck, Kubeconfig, Plan, Scan
from clusters.permissions.actions import why_not
from clusters.permissions.errors import Refused
from planner import api
from tests.clusters.conftest import Flow, make_account, make_user
from tests.clusters.pages import text_of
from tests.planner.conftest import aws  # noqa: F401
from tests.planner.emulated import IMAGE
from tests.planner.operations import conftest as operations
from tests.planner.operations.conftest import NO_WAITING, small

emulated, boot = operations.emulated, operations.boot
OLD = "20260101T000000Z.db"


@pytest.fixture
def running(db, boot, client, monkeypatch):
    """A cluster that the dashboard knows as built. `.row` is its row; `.flow` has people."""
    account = make_account("real", "123456789012")
    engineer = make_user("jo", account, "engineer", "kubeconfig")
    running = boot(small())
    running.flow = Flow(account, engineer, make_user("sam", account, "approver"))
    plan = running.flow.submit(running.text)
    jobs.make_plan(plan.pk)
    running.row = Plan.objects.get().cluster
    running.timeouts = api.Timeouts(drain=60, ready=60, poll=0)
    monkeypatch.setattr("planner.operations.running.Timeouts", lambda: running.timeouts)
    client.force_login(engineer)
    return running


def ask(client, cluster, act, **fields):
    client.post(cluster.get_absolute_url(), {"act": act, "reason": "Because", **fields})
    jobs.make_plan(Plan.objects.first().pk)
    return Plan.objects.first()


def carried_out(run):
    jobs.apply_run(run.pk)
    for row in (run, run.plan, run.cluster):
        row.refresh_from_db()
    return run


def test_a_rolling_update_is_approved_stops_at_a_budget_and_resumes(running, client):
    cluster, flow, (old,) = running.row, running.flow, running.ids("nodes")
    snapshot = cluster.latest_snapshot
    assert ask(client, cluster, "roll").state == "empty"
    plan = ask(client, cluster, "roll", group="nodes", force="on")
    assert old in text_of(client.get(plan.get_absolute_url()))
    assert approvals.confirmations(plan).typed_name is None
    with pytest.raises(Refused):
        applying.apply(flow.engineer, plan)
    running.budgets[f"web-{old}"] = "web"
    patient, running.timeouts = running.timeouts, NO_WAITING

    run = carried_out(applying.apply(flow.engineer, flow.approve(plan)))

    assert (run.state, run.cluster.state) == ("failed", "live")
    assert "PodDisruptionBudget shop/web" in text_of(client.get(run.get_absolute_url()))
    running.budgets, running.timeouts = {}, patient
    run = carried_out(applying.resume(flow.engineer, plan))
    assert (run.state, run.plan.state, running.did("terminated")) == ("done", "applied", [old])
    assert run.cluster.latest_snapshot == snapshot


def test_an_upgrade_is_a_revision_and_a_restore_takes_the_typed_name(running, client):
    cluster, flow = running.row, running.flow
    assert ask(client, cluster, "upgrade", version="1.36.0").state == "blocked"
    plan = ask(client, cluster, "upgrade", version="1.35.0")
    for tab in ("changes", "map", "ownership", "manifest"):
        assert client.get(plan.get_absolute_url(), {"tab": tab}).status_code == 200

    run = carried_out(applying.apply(flow.engineer, flow.approve(plan)))

    assert (run.state, run.cluster.applied) == ("done", plan.revision)
    assert run.cluster.kubernetes_version == "1.35.0"
    assert not [item for item in run.cluster.latest_snapshot.resources if item.area == "running"]

    running.put(f"backups/{OLD}", b"old")
    plan = ask(client, cluster, "restore_backup", backup=OLD)
    with pytest.raises(Refused):
        review.approve(flow.approver, plan, plan.digest, list(approvals.confirmations(plan).ticks))
    assert approvals.confirmations(plan).typed_name == cluster.name
    plan = proposals.plan_again(flow.engineer, plan)
    jobs.make_plan(plan.pk)
    plan.refresh_from_db()
    assert carried_out(applying.apply(flow.engineer, flow.approve(plan))).state == "done"
    assert running.did("restore") == [f"backups/{OLD}"]


def test_an_edit_and_its_rolling_update_are_one_approval(running, client):
    cluster, flow, (old,) = running.row, running.flow, running.ids("nodes")
    edit = flow.submit(small(nodes={"machineType": "t3.large"}), cluster)
    jobs.make_plan(edit.pk)
    for _ in range(2):  # a double click
        client.post(edit.get_absolute_url(), {"act": "include_rolling_update"})
    plan = Plan.objects.exclude(pk=edit.pk).get(revision=edit.revision)
    jobs.make_plan(plan.pk)
    for row in (plan, edit):
        row.refresh_from_db()
    assert edit.state == "superseded"
    assert {item.kind for item in plan.body.changes} == {"LaunchTemplate", "Node"}
    assert "Upgrades Kubernetes" not in text_of(client.get(plan.get_absolute_url()))

    run = carried_out(applying.apply(flow.engineer, flow.approve(plan)))

    assert (run.state, run.cluster.applied) == ("done", edit.revision)
    assert running.did("terminated") == [old]
    assert not running.health().outdated


def test_one_instance_is_replaced_and_a_backup_is_taken(running, client):
    cluster, flow, (old,) = running.row, running.flow, running.ids("nodes")
    for act, fields in (("roll", {"instance": old}), ("back_up", {})):
        plan = ask(client, cluster, act, **fields)
        assert len(plan.body.changes) == 1
        assert carried_out(applying.apply(flow.engineer, flow.approve(plan))).state == "done"
    assert (running.did("terminated"), len(running.did("backup"))) == ([old], 1)


def test_a_group_moves_to_the_newest_image_of_its_own_series(running, client):
    cluster, flow, url = running.row, running.flow, running.row.get_absolute_url()
    Scan.objects.update_or_create(
        account=flow.account,
        region="us-east-1",
        defaults={"data": api.scan(api.Access(), "us-east-1").model_dump(mode="json")},
    )
    assert "newer Ubuntu" not in text_of(client.get(url))
    client.post(url, {"act": "newest_image"})
    assert Plan.objects.count() == 1

    older = flow.submit(small(nodes={"image": "ami-0a2404000000a0001"}), cluster)
    jobs.make_plan(older.pk)
    older.refresh_from_db()
    carried_out(applying.apply(flow.engineer, flow.approve(older)))
    assert "There is a newer Ubuntu 24.04 for 1 of them." in text_of(client.get(url))

    plan = ask(client, cluster, "newest_image")

    assert carried_out(applying.apply(flow.engineer, flow.approve(plan))).state == "done"
    assert "image: 099720109477/ubuntu/images/" in plan.revision.manifest
    (worker,) = running.aws.instances("nodes.demo.k8s.local")
    assert worker["ImageId"] == IMAGE
    assert "newer Ubuntu" not in text_of(client.get(url))


def test_a_kubeconfig_is_audited_and_its_key_is_kept_nowhere(
    running, client, redis, caplog, django_capture_on_commit_callbacks
):
    cluster, flow = running.row, running.flow
    caplog.set_level(logging.INFO)
    running.aws.calls.clear()
    with django_capture_on_commit_callbacks(execute=True):
        url = client.post(f"{cluster.get_absolute_url()}kubeconfig/").url
    assert "No worker is running" in text_of(client.get(url))
    assert running.aws.calls == []
    jobs.sign_kubeconfig(Kubeconfig.objects.get().pk)
    assert "sheerplan:jo" in text_of(client.get(url))

    reply = client.post(url)

    assert "no-store" in reply["Cache-Control"]
    key = yaml.safe_load(reply.content)["users"][0]["user"]["client-key-data"]
    pem = base64.b64decode(key)
    assert b"PRIVATE KEY" in pem
    issued, downloaded = Event.objects.filter(text__contains="kubeconfig").order_by("pk")
    assert (issued.actor_name, issued.details["serial"]) == ("jo", downloaded.details["serial"])
    assert client.post(url).status_code == 302
    health.request_health_check(flow.engineer, cluster)
    jobs.check_health(cluster.pk)
    tables = [list(model.objects.values()) for model in apps.get_models() if model._meta.managed]
    queue = [redis.hgetall(name) for name in redis.keys("rq:job:*") if redis.type(name) == b"hash"]
    kept = repr([tables, queue, caplog.text, dict(client.session)])
    assert "sign_kubeconfig" in kept
    authority = running.get("pki/ca.key").decode().splitlines()[1]
    for secret in (key, pem.hex(), pem.decode().splitlines()[2], authority, "s3cr3t"):
        assert secret not in kept

    client.force_login(flow.approver)
    assert client.get(url).status_code == 404
    assert client.post(f"{cluster.get_absolute_url()}kubeconfig/").status_code == 403
    asked = kubeconfigs.request_kubeconfig(flow.engineer, cluster, api.key_pair()[1])
    flow.engineer.grants.filter(role="kubeconfig").delete()
    jobs.sign_kubeconfig(asked.pk)
    asked.refresh_from_db()
    assert (asked.data, "kubeconfig role" in asked.error) == (None, True)
    Kubeconfig.objects.update(created_at=timezone.now() - timedelta(minutes=11))
    jobs.sweep()
    assert not Kubeconfig.objects.exists()


def test_health_comes_from_a_job_and_shows_an_instances_words_as_text(
    client, engineer, cluster, monkeypatch
):
    said = "<script>alert(1)</script>"
    place = {"instance": "i-1", "group": "nodes", "role": "node", "zone": "us-east-1a"}
    node = api.Node(**place, state="missing", outdated=True, report=said)
    found = api.Health(state="unhealthy", problems=("i-1 has not joined.",), nodes=(node,))
    monkeypatch.setattr(api, "health", lambda *_: found)
    client.force_login(engineer)
    url = cluster.get_absolute_url()
    assert "Health Not checked Checking" in text_of(client.get(url))

    jobs.check_health(cluster.pk)

    overview = text_of(client.get(url))
    assert "Health Unhealthy 1 problem" in overview
    assert "Out of date 1 of 1 instance" in overview
    page = client.get(url, {"tab": "health"})
    assert b"&lt;script&gt;alert" in page.content
    assert said.encode() not in page.content

    HealthCheck.objects.update(checked_at=timezone.now() - timedelta(days=3))
    assert "Health Not checked 1 of 1 node is out of date" in text_of(client.get(url))
    jobs.refresh()
    assert HealthCheck.objects.get().requested_at


def test_operations_take_an_engineer_and_a_cluster_of_ours(kops_cluster, engineer, auditor):
    for action in ("roll", "upgrade", "restore_backup"):
        assert "engineer role" in why_not(auditor, action, kops_cluster)
    for action in ("roll", "restore_backup"):
        assert "kops built" in why_not(engineer, action, kops_cluster)
    assert why_not(engineer, "upgrade", kops_cluster) is None  # an edit like any other
