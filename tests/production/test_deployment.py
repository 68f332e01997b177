"""docs/deployment.md, followed with real processes."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import django_rq.queues
import pytest
import redis as redis_client
import requests
from django.contrib.auth.models import User
from django.db import IntegrityError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from clusters import jobs
from clusters.audit import verification
from clusters.changes import applying
from clusters.management.commands.migrate import LOCK
from clusters.models import Event, Plan, Run
from tests.clusters import examples
from tests.clusters.conftest import Flow, make_account, make_user
from tests.planner.account.designs import design
from tests.production.conftest import connected_to
from tests.production.installation import ROOT, SECRET_KEY, Process, reaches, waiting_for_the_lock
from tests.production.proxy import AwsProxy
from tests.production.servers import TIMEOUT, Redis, free_port, program
from tests.sandbox.running import eventually

PAGE = (ROOT / "docs" / "deployment.md").read_text()
PASSWORD, TOKEN = "CANARY-of-the-database", "CANARY-of-the-metrics"


@pytest.fixture
def queue(monkeypatch):
    with Redis() as server:
        client = redis_client.Redis.from_url(server.url)
        monkeypatch.setattr(django_rq.queues, "get_connection", lambda *args, **kwargs: client)
        yield server


@pytest.fixture
def empty_database(postgres, request):
    """Its owner is no superuser, as on a managed service."""
    name = re.sub(r"\W", "_", request.node.name)[:50]
    postgres.execute(f"CREATE USER {name}")
    postgres.execute(f"CREATE DATABASE {name} OWNER {name}")
    return postgres.url_of(name).replace("sheerplan@", f"{name}:{PASSWORD}@")


@pytest.fixture
def environment(empty_database, queue, tmp_path):
    folders = [Path(sys.executable).parent, Path(program("pg_dump")).parent, *os.get_exec_path()]
    (tmp_path / "tmp").mkdir()
    return os.environ | {
        "PATH": os.pathsep.join(map(str, folders)),
        "TMPDIR": str(tmp_path / "tmp"),
        "DJANGO_SETTINGS_MODULE": "clusters.project.settings",
        "DATABASE_URL": empty_database,
        "REDIS_URL": queue.url,
        "SHEERPLAN_SECRET_KEY": SECRET_KEY,
        "SHEERPLAN_METRICS_TOKEN": TOKEN,
    }


@pytest.fixture
def start(environment, tmp_path):
    with ExitStack() as held:

        def started(*words, **more):
            process = Process(tmp_path / f"{words[0]}.log", environment | more, *words)
            held.callback(process.kill)
            return process

        yield started
    for log in tmp_path.glob("*.log"):
        print(log.read_text()[-3000:])


@pytest.fixture
def connected(empty_database, django_db_blocker):
    with django_db_blocker.unblock(), connected_to(empty_database):
        yield


@pytest.fixture
def proxy(emulated):
    emulated.reset()
    with AwsProxy(emulated.url) as opened:
        yield opened


def dashboard(environment, *words, **options):
    command = [sys.executable, "-m", "clusters.cli", *words]
    options |= {"env": environment, "capture_output": True, "text": True, "timeout": TIMEOUT}
    return subprocess.run(command, **options)


def team():
    account = make_account("staging", "123456789012")
    return Flow(account, *(make_user(role, account, role) for role in ("engineer", "approver")))


def test_what_is_wrong_is_said_in_one_line(environment, database_url, tmp_path):
    def refusal(*words, **more):
        done = dashboard(environment | more, *words)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert PASSWORD not in done.stderr
        return done.stderr

    assert "Run: sheerplan-dashboard migrate" in refusal("serve")
    assert "does not exist" in refusal("migrate", DATABASE_URL=environment["DATABASE_URL"] + "x")
    assert "DATABASE_URL isn't a URL" in refusal("work", DATABASE_URL="database")
    with socket.socket() as deaf, socket.create_server(("127.0.0.1", 0)) as taken:
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"//user:{PASSWORD}@127.0.0.1:{deaf.getsockname()[1]}/0"
        assert "fix DATABASE_URL" in refusal("work", DATABASE_URL=f"postgres:{nowhere}")
        environment["DATABASE_URL"] = database_url
        assert "fix REDIS_URL" in refusal("schedule", REDIS_URL=f"redis:{nowhere}")
        assert "another with --port" in refusal("serve", "--port", str(taken.getsockname()[1]))
    unset = {"PATH": environment["PATH"]}
    assert "--threads" in dashboard(unset, "serve", "--help", cwd=tmp_path / "tmp").stdout
    assert list((tmp_path / "tmp").iterdir()) == []


class Web:
    """Asked as the proxy of an https address would ask."""

    def __init__(self):
        self.port = free_port()

    def get(self, path, **headers):
        url, headers = (
            f"http://127.0.0.1:{self.port}{path}",
            {"Host": "sheerplan.example.com"} | headers,
        )
        return requests.get(url, headers=headers, timeout=TIMEOUT, allow_redirects=False)

    def readiness(self):
        with suppress(requests.ConnectionError):
            return list(self.get("/readyz", Host="192.0.2.7").json().values())

    def metric(self, name, **labels):
        text = self.get("/metrics", Authorization=f"Bearer {TOKEN}").text
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return sum(
            s.value for s in samples if s.name == name and s.labels.items() >= labels.items()
        )


def test_from_an_empty_database_to_a_run_and_a_clean_stop(
    environment, start, queue, postgres, proxy, tmp_path, connected
):
    # Both are held at the lock, so that they truly race.
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [LOCK])
        racers = [start("migrate") for _ in range(2)]
        waiting_for_the_lock(2)
        cursor.execute("SELECT pg_advisory_unlock(%s)", [LOCK])
    assert [racer.popen.wait(TIMEOUT) for racer in racers] == [0, 0]
    assert (
        MigrationRecorder.Migration.objects.filter(app="clusters", name="0001_initial").count() == 1
    )
    assert "cache" in connection.introspection.table_names()
    assert dashboard(environment, "create_admin", "admin", input=f"{PASSWORD}\n").returncode == 0

    web, emulator = Web(), {"DJANGO_SETTINGS_MODULE": "tests.production.settings"}
    processes = [
        start("serve", "--port", str(web.port), SHEERPLAN_URL="https://sheerplan.example.com"),
        worker := start("work", TEST_AWS_URL=proxy.url, **emulator),
        start("schedule"),
        start("schedule"),
    ]
    eventually(lambda: web.readiness() == ["ok", "ok", "ok"])

    stylesheet = re.search(r"/static/css/base\.\w+\.css", web.get("/sign-in/?code=CANARY").text)[0]
    style = web.get(stylesheet)
    font = web.get("/static/" + re.search(r'url\("\.\./(fonts/.*?)"', style.text)[1])
    for reply in (style, font):
        assert reply.headers["Content-Encoding"] == "gzip"
        assert "immutable" in reply.headers["Cache-Control"]

    flow = team()
    plan = flow.submit(design())
    assert reaches(plan) == "proposed"
    reply = proxy.hold("CreateVpc")
    run = applying.apply(flow.engineer, flow.approve(plan))
    reply.wait()
    worker.popen.terminate()
    eventually(lambda: "Stopping once the current job is done" in worker.log.read_text())
    reply.release()
    assert (worker.popen.wait(TIMEOUT), reaches(run)) == (0, "done")
    worker.start()
    eventually(lambda: web.metric("sheerplan_workers", queue="apply"))
    calls = {"name": "sheerplan_aws_calls_total", "service": "ec2", "outcome": "ok"}
    assert web.metric(**calls, operation="CreateVpc") == 1
    assert web.metric(**calls, operation="DescribeVpcs") >= 2  # by two jobs' processes
    assert web.metric("sheerplan_runs", state="done") == 1
    eventually(lambda: "on standby" in (tmp_path / "schedule.log").read_text())

    queue.stop()
    assert (web.readiness(), web.get("/healthz").status_code) == (["ok", "ok", "failed"], 200)
    queue.start()
    postgres.drop_connections()
    connection.close()
    assert web.readiness() == ["ok", "ok", "ok"]
    eventually(lambda: web.metric("sheerplan_workers", queue="apply") == 1)
    eventually(lambda: web.metric("sheerplan_scheduler_last_beat_timestamp_seconds"))

    for process in processes:
        process.popen.terminate()
    assert [process.popen.wait(TIMEOUT) for process in processes] == [0, 0, 0, 0]
    assert list((tmp_path / "tmp").iterdir()) == []

    text = "".join((tmp_path / f"{name}.log").read_text() for name in ("serve", "work", "schedule"))
    assert [secret for secret in ("CANARY", SECRET_KEY, "PRIVATE KEY") if secret in text] == []
    lines = [json.loads(line) for line in text.splitlines()]
    assert any((line.get("path"), line.get("status")) == ("/sign-in/", 200) for line in lines)
    first, *steps, last = (line for line in lines if line.get("run_id") == run.pk)
    assert (first["job"], first["starter"], last["state"]) == ("apply_run", "engineer", "done")
    done = {line["step"] for line in steps if line.get("state") == "done"}
    assert done == {step.address for step in run.steps.all()}


def follow(heading, environment, folder):
    """Run the commands that the page has under this heading."""
    commands = re.search(rf"## {heading}\n.*?```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    done = subprocess.run(
        ["sh", "-ec", commands], env=environment, cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_backup_is_restored(environment, database_url, queue, tmp_path, django_db_blocker):
    with django_db_blocker.unblock(), connected_to(database_url):
        flow = team()

        def approved(name):
            manifest = examples.MANIFEST.replace("shop.k8s.local", name)
            return flow.approve(flow.propose(manifest=manifest))

        done = flow.finish(flow.start(approved("done.k8s.local")))
        running = flow.start(approved("running.k8s.local"))
        queued = applying.apply(flow.engineer, approved("queued.k8s.local"))
        before = verification.verify()
        follow("Back up", environment | {"DATABASE_URL": database_url}, tmp_path)

    said = follow("Restore", environment, tmp_path)
    assert f"All {before.count} events are verified" in said
    assert re.findall(r"Ended run (\d+)", said) == [str(running.pk), str(queued.pk)]

    with django_db_blocker.unblock(), connected_to(environment["DATABASE_URL"]):
        # The job of the queued run is still in Redis.
        waiting = django_rq.get_queue("apply")
        [left_over] = (job for job in waiting.jobs if job.args == (queued.pk,))
        left_over.perform()
        waiting.empty()
        jobs.sweep()
        assert waiting.count == 0
        states = dict(Run.objects.values_list("pk", "state"))
        assert states == {done.pk: "done", running.pk: "interrupted", queued.pk: "interrupted"}

        assert Event.objects.get(action="backup").previous == before.head
        assert not verification.verify(before.head).problem
        for change in ("UPDATE clusters_event SET text = ''", "TRUNCATE clusters_event CASCADE"):
            with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
                cursor.execute(change)

        client = Client()
        client.force_login(engineer := User.objects.get(username="engineer"))
        for path in ("/", "/audit/", done.cluster.get_absolute_url(), done.plan.get_absolute_url()):
            assert "done.k8s.local" in client.get(path).text
        assert "restored from a backup" in client.get(queued.get_absolute_url()).text
        assert applying.resume(engineer, Plan.objects.get(pk=queued.plan_id)).state == "queued"
