import json
import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import Mock

import django_rq
import pytest
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families
from redis import RedisError
from rq import Worker

from clusters import aws_call_counts
from clusters.changes import applying
from clusters.models import Cluster, Run
from clusters.server import logs, worker
from clusters.server.scheduler import LEADER, Scheduler
from tests.sandbox.running import eventually

TOKEN = "a-token-for-prometheus"
NASTY = 'x\n{"level": "ERROR"}\r\x1b[2J\u2028 %s %(name)s'

pytestmark = pytest.mark.django_db


def samples(text):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@pytest.fixture
def scrape(client, settings):
    settings.METRICS_TOKEN = TOKEN
    return lambda: samples(client.get("/metrics", HTTP_AUTHORIZATION=f"Bearer {TOKEN}").text)


@pytest.fixture
def no_queue(redis):
    redis.connection_pool.connection_kwargs["server"].connected = False


def no_database():
    def fail(*_):
        raise OperationalError("password authentication failed at db.example.com")

    return connection.execute_wrapper(fail)


def test_probes_answer_plain_http_at_an_ip_address(client, settings):
    settings.SECURE_SSL_REDIRECT, settings.METRICS_TOKEN = True, TOKEN
    headers = {"Host": "192.0.2.7:8000", "Authorization": f"Bearer {TOKEN}"}
    for path in ("/healthz", "/readyz", "/metrics"):
        assert client.get(path, headers=headers).status_code == 200
    assert client.get("/sign-in/", headers=headers).status_code == 400


def test_readiness_names_what_failed_and_tells_only_the_log_why(client, no_queue, caplog):
    with no_database():
        reply = client.get("/readyz")
        assert client.get("/healthz").status_code == 200
    assert reply.status_code == 503
    assert reply.json() == {"database": "failed", "migrations": "unknown", "queue": "failed"}
    assert "db.example.com" in caplog.text


def test_a_missing_migration_is_not_ready(client):
    MigrationRecorder.Migration.objects.filter(app="clusters").latest("name").delete()
    reply = client.get("/readyz")
    assert (reply.status_code, reply.json()["migrations"]) == (503, "failed")


def test_metrics_need_their_own_token(client, settings, admin):
    client.force_login(admin)
    assert client.get("/metrics", HTTP_AUTHORIZATION="Bearer ").status_code == 404
    settings.METRICS_TOKEN = TOKEN
    for sent in ("", "Bearer ", "Bearer wrong", "Bearer é", f"Basic {TOKEN}"):
        reply = client.get("/metrics", HTTP_AUTHORIZATION=sent)
        assert (reply.status_code, "sheerplan_" in reply.text) == (401, False)


def test_metrics_count_runs_jobs_and_living_workers(
    scrape, flow, approved_plan, redis, django_assert_num_queries
):
    applying.apply(flow.engineer, approved_plan)
    Run.objects.update(created_at=timezone.now() - timedelta(minutes=5))
    for _ in range(3):
        django_rq.get_queue("upkeep").enqueue("clusters.jobs.sweep")
    living, killed = (Worker(["apply", "plan"], connection=redis) for _ in range(2))
    living.register_birth()
    killed.register_birth()
    redis.delete(killed.key)  # as when it expires
    with django_assert_num_queries(2):
        found = scrape()
    assert (found["sheerplan_runs", "queued"], found["sheerplan_runs", "failed"]) == (1, 0)
    assert found["sheerplan_run_wait_seconds",] >= 300
    assert found["sheerplan_queue_depth", "upkeep"] == 3
    assert (found["sheerplan_workers", "apply"], found["sheerplan_workers", "upkeep"]) == (1, 0)


def test_what_cannot_be_read_is_left_out(scrape, request):
    with no_database():
        found = scrape()
    assert (found["sheerplan_up", "database"], found["sheerplan_up", "queue"]) == (0, 1)
    assert ("sheerplan_runs", "queued") not in found
    request.getfixturevalue("no_queue")
    found = scrape()
    assert (found["sheerplan_up", "database"], found["sheerplan_up", "queue"]) == (1, 0)
    assert ("sheerplan_workers", "apply") not in found


def test_calls_from_many_threads_all_count(scrape, account):
    aws_call_counts.flush()
    tell = account.access().on_call

    def call(number):
        tell("ec2:DescribeSpotPriceHistory", "ok" if number % 4 else "throttling")
        if number % 50 == 0:
            aws_call_counts.flush()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(400)))
    aws_call_counts.flush()
    found, calls = scrape(), ("sheerplan_aws_calls_total", "DescribeSpotPriceHistory")
    assert (found[*calls, "ok", "ec2"], found[*calls, "throttling", "ec2"]) == (300, 100)


def test_a_long_job_reports_its_calls_before_it_ends(redis, monkeypatch):
    aws_call_counts.flush()
    monkeypatch.setattr(aws_call_counts, "DELAY", 0)
    aws_call_counts.count("iam:GetRole", "permission")
    assert (
        eventually(lambda: aws_call_counts.totals(redis).get(("iam", "GetRole", "permission"))) == 1
    )


@pytest.mark.parametrize("path", ["/", "/sign-in/", "/api/v1/clusters"])
def test_without_the_database_every_page_is_unavailable(engineer, path):
    client = Client(raise_request_exception=False, headers={"Authorization": "Bearer any"})
    client.force_login(engineer)
    with no_database():
        reply = client.get(path)
    assert (reply.status_code, reply["Retry-After"]) == (503, "30")
    assert "reach its database" in reply.text
    assert "db.example.com" not in reply.text


def test_a_faulty_query_is_still_a_server_error(engineer, monkeypatch):
    monkeypatch.setattr(Cluster.objects, "visible_to", Mock(side_effect=OperationalError))
    client = Client(raise_request_exception=False)
    client.force_login(engineer)
    assert client.get("/").status_code == 500


def test_a_worker_tries_again_while_redis_is_down(monkeypatch):
    stopped = Mock(worker.Worker, asked_to_stop=True)
    attempts = Mock(side_effect=[RedisError, RedisError, stopped])
    monkeypatch.setattr(worker, "get_worker", attempts)
    monkeypatch.setattr(worker, "prepare_to_fork", Mock())
    monkeypatch.setattr(worker, "PAUSE", 0)
    worker.run(["apply"])
    assert stopped.work.call_count == 1


def scheduler(redis):
    made = Scheduler(redis)
    made.register(time.sleep, "plan", args=(0,), interval=60)
    return made


def test_a_second_scheduler_stands_by_until_the_first_is_gone(redis, scrape):
    beat = ("sheerplan_scheduler_last_beat_timestamp_seconds",)
    assert scrape()[beat] == 0
    first, second, queue, began = (
        scheduler(redis),
        scheduler(redis),
        django_rq.get_queue("plan"),
        time.time(),
    )
    for each in (first, second, first, second):
        each.tick()
    second.resign()
    assert (queue.count, first.lock.owned(), second.lock.owned()) == (1, True, False)
    assert redis.ttl(LEADER) > 0
    assert scrape()[beat] >= began
    first.resign()
    second.tick()
    assert queue.count == 2


def test_the_scheduler_outlasts_redis(redis, no_queue, caplog):
    only = scheduler(redis)
    only.tick()
    only.tick()
    assert caplog.text.count("can't reach the queue") == 1
    redis.connection_pool.connection_kwargs["server"].connected = True
    only.tick()
    assert django_rq.get_queue("plan").count == 1


def record(message, *args, **extra):
    return logging.getLogger("clusters").makeRecord(
        "clusters",
        logging.ERROR,
        "",
        0,
        message,
        args,
        sys.exc_info()[0] and sys.exc_info(),
        extra=extra,
    )


def test_users_text_stays_in_its_line():
    with logs.about({"run_id": 7}):
        as_json, as_text = (form().format(record("%s", NASTY)) for form in (logs.Json, logs.Text))
    assert as_json.isascii()
    assert as_json.isprintable()
    assert json.loads(as_json).items() >= {"message": NASTY, "run_id": 7, "level": "ERROR"}.items()
    first, second = as_text.splitlines()
    assert first.endswith("ERROR clusters [run 7]: x")
    assert second == r'    {"level": "ERROR"}\r\x1b[2J\u2028 %s %(name)s'
    assert "run_id" not in logs.Json().format(record("later"))


@pytest.mark.parametrize("form", [logs.Json, logs.Text])
def test_no_secret_is_logged(form, monkeypatch, rf):
    monkeypatch.setattr(logs, "_secrets", logs._secrets.__wrapped__)
    monkeypatch.setenv("SHEERPLAN_SECRET_KEY", 'CANARY-"the-key"')
    monkeypatch.setenv("DATABASE_URL", "postgres://user:CANARY%2Fpassword@db.example.com/name")
    quoted = [
        'CANARY-"the-key"',
        "CANARY/password",
        "redis://:CANARY@redis.example.com",
        "sheerplan_CANARY" + "x" * 37,
        "-----BEGIN RSA PRIVATE KEY-----\nCANARY\n-----END RSA PRIVATE KEY-----",
    ]
    try:
        raise ValueError(" and ".join(quoted))
    except ValueError as error:
        line = form().format(record("Failed: %s", error, request=rf.get("/?code=CANARY")))
    assert "CANARY" not in line
    assert "ValueError: [hidden] and [hidden] and redis://:[hidden]@redis.example.com" in line


def test_a_runs_lines_carry_its_id(flow, approved_plan, caplog, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        run = flow.fail(flow.start(approved_plan))
    lines = [json.loads(logs.Json().format(r)) for r in caplog.records if r.name == "clusters.runs"]
    assert {(line["run_id"], line["plan_id"]) for line in lines} == {(run.pk, approved_plan.pk)}
    started, made, refused, ended = lines
    assert (started["starter"], made["resource_id"]) == ("engineer", "vpc-0a1b2c3d")
    assert (refused["cause"], refused["request_id"]) == ("quota", "request-1")
    assert (ended["level"], ended["message"]) == ("WARNING", "Ended as failed")
