"""Lost workers and lost jobs. tests/production does the same with real processes."""

from datetime import timedelta
from unittest.mock import Mock

import django_rq
import pytest
from django.db import OperationalError
from django.utils import timezone

from clusters import job_errors, jobs
from clusters.changes import applying, runs
from clusters.models import Cluster, Event, HealthCheck, Plan, Run, Scan
from clusters.queue import workers
from clusters.server.worker import Worker
from planner import api
from tests.clusters import examples
from tests.clusters.jobs import fresh, queued
from tests.clusters.pages import buttons_of, text_of


def test_a_silent_run_is_interrupted_and_its_worker_told(running_run):
    runs.save_step(running_run, api.StepEvent(address=examples.VPC.address, state="running"))
    jobs.sweep()
    assert fresh(running_run).state == "running"
    Run.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=6))
    jobs.sweep()
    assert (fresh(running_run).state, Plan.objects.get().state) == ("interrupted", "failed")
    assert running_run.steps.first().state == "unknown"
    assert not runs.heartbeat(running_run)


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
    assert (fresh(plan).state, workers("plan")) == ("planning", None)


def ago(**span):
    return timezone.now() - timedelta(**span)


def test_a_workers_wrong_clock_does_not_end_its_run(running_run, monkeypatch):
    behind = ago(hours=1)
    with monkeypatch.context() as worker:
        worker.setattr(timezone, "now", lambda: behind)
        runs.heartbeat(running_run)
    jobs.sweep()
    assert fresh(running_run).state == "running"


def test_with_no_worker_left_a_silent_run_is_ended_from_its_page(client, engineer, running_run):
    runs.save_step(running_run, api.StepEvent(address=examples.VPC.address, state="running"))
    applying.stop(engineer, running_run)
    Run.objects.update(heartbeat_at=ago(minutes=2))
    client.force_login(engineer)
    assert "is probably gone" in text_of(client.get(running_run.get_absolute_url()))
    page = client.post(running_run.get_absolute_url(), follow=True)
    assert "1 more step was under way, and may have taken effect" in text_of(page)
    assert buttons_of(page) == {"resume": True, "withdraw": True}


def test_what_a_worker_did_after_it_was_given_up_is_in_the_history(running_run):
    Run.objects.update(heartbeat_at=ago(minutes=2))
    jobs.sweep()
    done = api.StepEvent(address=examples.VPC.address, state="done", id="vpc-0a1b2c3d")
    runs.save_step(running_run, done)
    runs.end_run(running_run, "stopped")
    assert Event.objects.first().terms == " vpc-0a1b2c3d "


def test_an_end_that_is_sent_twice_is_recorded_once(failed_run):
    runs.end_run(failed_run, "failed")
    assert Event.objects.filter(action="run").count() == 1


def test_another_worker_takes_over_a_plan(
    planner, planning_plan, django_capture_on_commit_callbacks
):
    Plan.objects.update(claimed_at=ago(minutes=2))
    with django_capture_on_commit_callbacks(execute=True):
        jobs.sweep()
    [(job, pk)] = queued("plan")
    planner.plan.return_value = examples.body(*examples.CREATES)
    job(pk)
    assert fresh(planning_plan).state == "proposed"


def test_a_notice_outlives_an_emptied_queue(failed_run, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        jobs.sweep()
    assert (jobs.send_notice, Event.objects.get(action="run").pk) in queued("upkeep")


def test_a_request_whose_job_keeps_dying_ends_with_a_reason(flow, edit_plan):
    run = applying.apply(flow.engineer, flow.approve(edit_plan))
    Run.objects.update(created_at=ago(hours=2))
    Cluster.objects.update(check_requested_at=ago(hours=2))
    Scan.objects.update(requested_at=ago(hours=2))
    HealthCheck.objects.update(requested_at=ago(hours=2))
    jobs.sweep()
    run, cluster, scan = fresh(run), Cluster.objects.get(), Scan.objects.get()
    assert (run.state, cluster.check_requested_at, scan.requested_at) == ("refused", None, None)
    assert run.error == cluster.check_error == scan.error == HealthCheck.objects.get().health.reason
    assert "within an hour" in run.error


def test_a_request_that_only_waits_its_turn_is_left_alone(
    engineer, approved_plan, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        run = applying.apply(engineer, approved_plan)
    Run.objects.update(created_at=ago(hours=2))
    jobs.sweep()
    assert fresh(run).state == "queued"


def test_a_busy_worker_outlives_redis_and_is_counted_again(redis):
    queue, server = django_rq.get_queue("apply"), redis.connection_pool.connection_kwargs["server"]
    worker, job = Worker([queue], connection=redis), queue.enqueue("clusters.jobs.apply_run", 1)
    worker.register_birth()
    execution = worker.prepare_execution(job)
    redis.flushall()
    server.connected = False
    worker.maintain_heartbeats(job, execution)
    server.connected = True
    assert workers("apply") == 0
    worker.maintain_heartbeats(job, execution)
    assert workers("apply") == 1


def test_a_job_does_not_wait_for_the_database_for_ever(monkeypatch):
    monkeypatch.setattr(job_errors, "connection", Mock(in_atomic_block=False))
    monkeypatch.setattr(job_errors, "PAUSE", 0)
    assert job_errors.retry_on_outage(Mock(side_effect=[OperationalError, "stored"]))() == "stored"
    monkeypatch.setattr(job_errors, "OUTAGE_TIMEOUT", -1)
    with pytest.raises(OperationalError):
        job_errors.retry_on_outage(Mock(side_effect=[OperationalError, "stored"]))()
