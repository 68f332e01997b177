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
from tests.production.installation import reaches, tally
from tests.sandbox.running import eventually


class Midway:
    """A run whose VPC exists, though it hasn't heard so yet."""

    def __init__(self, site, plan, emulated, built):
        self.site, self.emulated, self.built = site, emulated, built
        self.browser, self.reply = site.browser(site.flow.engineer), site.gate.hold("CreateVpc")
        self.browser.press(plan, "apply")
        self.reply.wait()
        self.plan, self.run = plan, plan.runs.get()
        self.vpc = emulated.named("vpcs", plan.cluster.name)["VpcId"]

    def let_the_lease_lapse(self):
        objects = self.emulated.s3.list_objects_v2(Bucket="state")["Contents"]
        [lease] = (row["Key"] for row in objects if "lease" in row["Key"])
        self.emulated.s3.delete_object(Bucket="state", Key=lease)

    def go_on(self):
        self.browser.press(self.plan, "resume")
        self.finishes(self.plan.runs.first())

    def finishes(self, run):
        assert (reaches(run), tally(self.emulated)) == ("done", self.built)
        assert self.site.gate.writes["CreateVpc"] == 1

    def history(self):
        """The steps of the event that ended the run."""
        event = Event.objects.get(run_id=self.run.pk, action="run")
        return {step["address"].partition("/")[0]: step for step in event.details["steps"]}


@pytest.fixture
def midway(site, approved, emulated, built):
    return Midway(site, approved, emulated, built)


def test_a_worker_killed_with_its_child(site, midway):
    site.busy_worker.kill()
    Run.objects.update(heartbeat_at=F("heartbeat_at") - timedelta(minutes=2))
    assert "is probably gone" in midway.browser.read(midway.run)

    site.sweep()

    assert (reaches(midway.run), midway.history()["Vpc"]["state"]) == ("interrupted", "unknown")
    assert "under way, and may have taken effect" in midway.browser.read(midway.run)
    midway.let_the_lease_lapse()
    midway.go_on()


def test_a_worker_killed_without_its_child(site, midway):
    site.busy_worker.kill(children=False)
    midway.reply.release()

    midway.finishes(midway.run)


def test_a_killed_child_ends_its_run_at_once_and_the_rest_needs_an_approval(site, midway):
    site.busy_worker.kill(itself=False)

    assert reaches(midway.run) == "interrupted"
    assert "Its process was killed" in midway.browser.read(midway.run)
    midway.let_the_lease_lapse()
    review.withdraw_approval(site.flow.approver, midway.plan)
    midway.browser.press(midway.plan, "resume")
    rest = midway.plan.successors.get()
    assert (reaches(rest), midway.plan.runs.count(), rest.runs.count()) == ("proposed", 1, 0)
    midway.finishes(applying.apply(site.flow.engineer, site.flow.approve(rest)))


def test_a_run_that_waits_long_for_a_read_is_not_taken_for_dead(site, approved):
    reading = site.gate.hold("DescribeVpcs")
    run = applying.apply(site.flow.engineer, approved)
    reading.wait()
    Run.objects.update(heartbeat_at=F("heartbeat_at") - timedelta(minutes=2))

    eventually(lambda: not run.is_unresponsive)
    site.sweep()

    applying.stop(site.flow.engineer, run)
    reading.release()
    assert reaches(run) == "stopped"


def test_redis_restarts_empty_in_mid_run(site, midway):
    site.redis.stop()
    waiting = site.flow.submit(design("other.k8s.local"))
    assert "Stop after the running steps" in midway.browser.read(midway.run)
    midway.reply.release()
    midway.finishes(midway.run)

    site.redis.start()
    scheduler, upkeep = site.start("schedule"), site.start("work", "upkeep")

    assert reaches(waiting) == "proposed"
    eventually(lambda: site.flow.account.scans.filter(requested_at=None).exclude(data=None))
    eventually(lambda: HealthCheck.objects.filter(cluster=midway.run.cluster, requested_at=None))
    eventually(lambda: queue.workers("apply") == 2)
    assert [worker.popen.poll() for worker in site.workers] == [None, None]
    scheduler.kill()
    upkeep.kill()


def test_a_run_queued_while_redis_is_away_starts_or_can_be_stopped(site, approved, emulated, built):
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
    assert tally(emulated) == built


def test_the_web_server_is_killed_and_database_connections_are_dropped(site, midway, postgres):
    site.web.kill()
    postgres.drop_connections()
    connection.close()
    midway.reply.release()
    site.revive()

    midway.finishes(midway.run)
    assert "The AWS resources match revision 1" in midway.browser.read(midway.run)


def test_a_write_made_while_postgresql_is_away_is_in_the_history(site, midway, postgres):
    postgres.stop()
    try:
        connection.close()
        midway.reply.release()
        eventually(lambda: site.log.read_text().count("Waiting for the database") >= 3)
        assert "CreateSubnet" not in site.gate.writes
    finally:
        postgres.start()

    midway.finishes(midway.run)
    step = midway.history()["Vpc"]
    assert (step["state"], step["id"], bool(step["request_ids"])) == ("done", midway.vpc, True)
    assert "The AWS resources match revision 1" in midway.browser.read(midway.run)


def test_credentials_expire_in_mid_run(site, midway):
    site.gate.expired = True
    midway.reply.release()

    assert reaches(midway.run) == "failed"
    failure = midway.run.steps.filter(state="failed").first().failure
    assert (failure["cause"], failure["code"]) == ("permission", "ExpiredToken")
    assert failure["fix"] in midway.browser.read(midway.run)
    site.gate.expired = False
    midway.let_the_lease_lapse()
    midway.go_on()


def test_a_running_run_is_stopped_and_goes_on_later(site, midway):
    midway.browser.press(midway.run)
    midway.reply.release()

    assert (reaches(midway.run), midway.history()["Vpc"]["id"]) == ("stopped", midway.vpc)
    assert "The run was stopped after" in midway.browser.read(midway.run)
    midway.go_on()


def test_a_plan_and_a_check_whose_worker_is_killed_are_made_by_another(site, midway):
    midway.reply.release()
    midway.finishes(midway.run)
    cluster, upkeep = midway.run.cluster, django_rq.get_queue("upkeep")
    upkeep.empty()
    HealthCheck.objects.all().delete()
    site.flow.account.scans.all().delete()
    reading = site.gate.hold("DescribeVpcs")
    drift.request_check(site.flow.engineer, cluster)
    checker, checked_before = site.start("work", "upkeep"), cluster.checked_at
    reading.wait()
    checker.kill(itself=False)
    reading = site.gate.hold("DescribeSubnets")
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


def test_a_change_made_by_hand_becomes_official_only_with_an_approval(site, midway, emulated):
    midway.reply.release()
    midway.finishes(midway.run)
    flow, cluster = site.flow, midway.run.cluster
    assert reaches(flow.submit(design() + "# only a comment\n", cluster)) == "empty"
    emulated.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=f"nodes.{cluster.name}", MaxSize=9
    )

    plan = flow.submit(design(nodes={"maxSize": 9}), cluster)

    assert (reaches(plan), plan.change_count) == ("proposed", 0)
    [accepted] = plan.accepts_drift
    assert "max_size: 2 → 9" in accepted.message
    writes = site.gate.writes
    assert reaches(applying.apply(flow.engineer, flow.approve(plan))) == "done"
    assert (site.gate.writes, Cluster.objects.get(pk=cluster.pk).applied) == (writes, plan.revision)
