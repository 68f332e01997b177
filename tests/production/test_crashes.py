from datetime import timedelta

import django_rq
import pytest
from django.db import connection
from django.db.models import F

from clusters import queue
from clusters.changes import applying, review
from clusters.inventory import drift
from clusters.models import Cluster, Event, HealthCheck, Plan, Run
from tests.planner.account.designs import design
from tests.production.installation import reaches, resource_counts
from tests.sandbox.running import eventually


class RunInProgress:
    """A run whose VPC exists, though it hasn't heard so yet."""

    def __init__(self, site, plan, emulated, built):
        self.site, self.emulated, self.built = site, emulated, built
        self.browser, self.reply = site.browser(site.flow.engineer), site.proxy.hold("CreateVpc")
        self.browser.press(plan, "apply")
        self.reply.wait()
        self.plan, self.run = plan, plan.runs.get()
        self.vpc = emulated.named("vpcs", plan.cluster.name)["VpcId"]

    def expire_the_lease(self):
        objects = self.emulated.s3.list_objects_v2(Bucket="state")["Contents"]
        [lease] = (row["Key"] for row in objects if "lease" in row["Key"])
        self.emulated.s3.delete_object(Bucket="state", Key=lease)

    def resume(self):
        self.browser.press(self.plan, "resume")
        self.finishes(self.plan.runs.first())

    def finishes(self, run):
        assert (reaches(run), resource_counts(self.emulated)) == ("done", self.built)
        assert self.site.proxy.writes["CreateVpc"] == 1

    def logged_steps(self):
        """The steps of the event that ended the run."""
        event = Event.objects.get(run_id=self.run.pk, action="run")
        return {step["address"].partition("/")[0]: step for step in event.details["steps"]}


@pytest.fixture
def in_progress(site, approved, emulated, built):
    return RunInProgress(site, approved, emulated, built)


def test_a_worker_killed_with_its_child(site, in_progress):
    site.busy_worker.kill()
    Run.objects.update(heartbeat_at=F("heartbeat_at") - timedelta(minutes=2))
    assert "is probably gone" in in_progress.browser.read(in_progress.run)

    site.sweep()

    assert (reaches(in_progress.run), in_progress.logged_steps()["Vpc"]["state"]) == (
        "interrupted",
        "unknown",
    )
    assert "under way, and may have taken effect" in in_progress.browser.read(in_progress.run)
    in_progress.expire_the_lease()
    in_progress.resume()


def test_a_worker_killed_without_its_child(site, in_progress):
    site.busy_worker.kill(children=False)
    in_progress.reply.release()

    in_progress.finishes(in_progress.run)


def test_a_killed_child_ends_its_run_at_once_and_the_rest_needs_an_approval(site, in_progress):
    site.busy_worker.kill(itself=False)

    assert reaches(in_progress.run) == "interrupted"
    assert "Its process was killed" in in_progress.browser.read(in_progress.run)
    in_progress.expire_the_lease()
    review.withdraw_approval(site.flow.approver, in_progress.plan)
    in_progress.browser.press(in_progress.plan, "resume")
    rest = in_progress.plan.successors.get()
    assert (reaches(rest), in_progress.plan.runs.count(), rest.runs.count()) == ("proposed", 1, 0)
    in_progress.finishes(applying.apply(site.flow.engineer, site.flow.approve(rest)))


def test_a_run_that_waits_long_for_a_read_is_not_taken_for_dead(site, approved):
    reading = site.proxy.hold("DescribeVpcs")
    run = applying.apply(site.flow.engineer, approved)
    reading.wait()
    Run.objects.update(heartbeat_at=F("heartbeat_at") - timedelta(minutes=2))

    eventually(lambda: not run.is_unresponsive)
    site.sweep()

    applying.stop(site.flow.engineer, run)
    reading.release()
    assert reaches(run) == "stopped"


def test_redis_restarts_empty_in_mid_run(site, in_progress):
    site.redis.stop()
    waiting = site.flow.submit(design("other.k8s.local"))
    assert "Stop after the running steps" in in_progress.browser.read(in_progress.run)
    in_progress.reply.release()
    in_progress.finishes(in_progress.run)

    site.redis.start()
    scheduler, upkeep = site.start("schedule"), site.start("work", "upkeep")

    assert reaches(waiting) == "proposed"
    eventually(lambda: site.flow.account.scans.filter(requested_at=None).exclude(data=None))
    eventually(
        lambda: HealthCheck.objects.filter(cluster=in_progress.run.cluster, requested_at=None)
    )
    eventually(lambda: queue.workers("apply") == 2)
    assert [worker.popen.poll() for worker in site.workers] == [None, None]
    scheduler.kill()
    upkeep.kill()


def test_a_run_queued_while_redis_is_down_starts_or_can_be_stopped(site, approved, emulated, built):
    browser = site.browser(site.flow.engineer)
    site.redis.stop()
    try:
        browser.press(approved, "apply")
        assert "The queue can't be reached" in browser.read(approved.runs.get())
        browser.press(approved.runs.get())
        browser.press(approved, "apply")
    finally:
        site.redis.start()

    site.sweep()

    assert [reaches(run) for run in approved.runs.all()] == ["done", "stopped"]
    assert resource_counts(emulated) == built


def test_the_web_server_is_killed_and_database_connections_are_dropped(site, in_progress, postgres):
    site.web.kill()
    postgres.drop_connections()
    connection.close()
    in_progress.reply.release()
    site.restart_exited()

    in_progress.finishes(in_progress.run)
    assert "The AWS resources match revision 1" in in_progress.browser.read(in_progress.run)


def test_a_write_made_while_postgresql_is_down_is_in_the_audit_log(site, in_progress, postgres):
    postgres.stop()
    try:
        connection.close()
        in_progress.reply.release()
        eventually(lambda: site.log.read_text().count("Waiting for the database") >= 3)
        assert "CreateSubnet" not in site.proxy.writes
        assert in_progress.browser.get(in_progress.run).status_code == 503
    finally:
        postgres.start()

    in_progress.finishes(in_progress.run)
    step = in_progress.logged_steps()["Vpc"]
    assert (step["state"], step["id"], bool(step["request_ids"])) == ("done", in_progress.vpc, True)
    assert "The AWS resources match revision 1" in in_progress.browser.read(in_progress.run)


def test_credentials_expire_in_mid_run(site, in_progress):
    site.proxy.expired = True
    in_progress.reply.release()

    assert reaches(in_progress.run) == "failed"
    failure = in_progress.run.steps.filter(state="failed").first().failure
    assert (failure["cause"], failure["code"]) == ("permission", "ExpiredToken")
    assert failure["fix"] in in_progress.browser.read(in_progress.run)
    site.proxy.expired = False
    in_progress.expire_the_lease()
    in_progress.resume()


def test_a_running_run_is_stopped_and_goes_on_later(site, in_progress):
    in_progress.browser.press(in_progress.run)
    in_progress.reply.release()

    assert (reaches(in_progress.run), in_progress.logged_steps()["Vpc"]["id"]) == (
        "stopped",
        in_progress.vpc,
    )
    assert "The run was stopped after" in in_progress.browser.read(in_progress.run)
    in_progress.resume()


def test_a_plan_and_a_check_whose_worker_is_killed_are_made_by_another(site, in_progress):
    in_progress.reply.release()
    in_progress.finishes(in_progress.run)
    cluster, upkeep = in_progress.run.cluster, django_rq.get_queue("upkeep")
    upkeep.empty()
    HealthCheck.objects.all().delete()
    site.flow.account.scans.all().delete()
    reading = site.proxy.hold("DescribeVpcs")
    drift.request_check(site.flow.engineer, cluster)
    checker, checked_before = site.start("work", "upkeep"), cluster.checked_at
    reading.wait()
    checker.kill(itself=False)
    reading = site.proxy.hold("DescribeSubnets")
    plan = site.flow.submit(design("other.k8s.local"))
    reading.wait()
    site.busy_worker.kill(itself=False)
    Plan.objects.update(claimed_at=F("claimed_at") - timedelta(minutes=2))
    eventually(lambda: not queue.pending_ids("make_plan") and not queue.pending_ids("check_drift"))

    site.sweep()

    assert reaches(plan) == "proposed"
    eventually(lambda: Cluster.objects.filter(pk=cluster.pk, check_requested_at=None))
    cluster.refresh_from_db()
    assert (cluster.checked_at > checked_before, cluster.check_error) == (True, "")
    assert cluster.drift_count == 0
    checker.kill()


def test_a_change_made_by_hand_becomes_official_only_with_an_approval(site, in_progress, emulated):
    in_progress.reply.release()
    in_progress.finishes(in_progress.run)
    flow, cluster = site.flow, in_progress.run.cluster
    assert reaches(flow.submit(design() + "# only a comment\n", cluster)) == "empty"
    emulated.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=f"nodes.{cluster.name}", MaxSize=9
    )

    plan = flow.submit(design(nodes={"maxSize": 9}), cluster)

    assert (reaches(plan), plan.change_count) == ("proposed", 0)
    [accepted] = plan.accepts_drift
    assert "max_size: 2 → 9" in accepted.message
    writes = site.proxy.writes
    assert reaches(applying.apply(flow.engineer, flow.approve(plan))) == "done"
    assert (site.proxy.writes, Cluster.objects.get(pk=cluster.pk).applied) == (
        writes,
        plan.revision,
    )
