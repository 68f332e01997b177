"""Planning 20 clusters together, against 20 single plans and OpenTofu; a set's review page."""

import time
from statistics import median

from tests.bench.clusters import manifest
from tests.bench.dashboard import install
from tests.bench.figures import Figure
from tests.bench.rig import LATENCY_MS, OpenTofu, rig
from tests.planner.emulated import sources
from tests.production.servers import Postgres, Redis

CLUSTERS, MANY, RUNS = 20, 200, 7
EDIT = {"action": "add", "field": "sshAccess", "value": "203.0.113.64/26"}


def measure():
    with Postgres() as database, Redis() as queue, rig() as emulated, rig() as theirs:
        install(database.url, queue.url)
        tofu = OpenTofu(theirs)
        tofu.run("apply", 3, latency_ms=0)
        team = Team(emulated)
        yield from _planning(team, emulated, tofu)
        yield from _page(team)


class Team:
    def __init__(self, emulated):
        from clusters.models import Account
        from tests.clusters.conftest import make_account, make_user

        Account.access = lambda *_, **__: emulated.account.access
        self.account = make_account("bench", "123456789012")
        self.engineer = make_user("engineer", self.account, "engineer")
        self.approver = make_user("approver", self.account, "approver")

    def add(self, text):
        from clusters.changes import proposals

        return proposals.submit(self.engineer, self.account, text, "It is there")

    def open_set(self):
        from clusters.changes.change_sets import edits, opening
        from clusters.models import ChangeSet, Cluster
        from planner import api

        for earlier in ChangeSet.objects.all():
            opening.withdraw(self.engineer, earlier)
        edit = edits.FleetEdit(kind="field", field=api.FieldEdit(**EDIT))
        choices = [opening.Choice(cluster, 1, 1) for cluster in Cluster.objects.all()]
        change_set = opening.open_set(self.engineer, edit, choices, "A VPN", str(time.time()))
        return change_set, list(change_set.members.values_list("plan", flat=True))


def _planning(team, emulated, tofu):
    from clusters import jobs
    from clusters.models import Plan
    from clusters.server.worker import prepare_to_fork
    from planner import api
    from planner.aws.service_models import LOADER

    prepare_to_fork()
    emulated.tune(latency_ms=0)
    texts = [manifest(3, f"bench-{n}.k8s.local") for n in range(CLUSTERS)]
    for text in texts:
        assert api.apply(sources(text), emulated.account.access).state == "done"
    jobs.make_plan(*(team.add(text).pk for text in texts))

    def cost(batches):
        _, pks = team.open_set()
        emulated.tune(latency_ms=LATENCY_MS)
        LOADER._cache.clear()  # a job's process starts without botocore's models
        start = time.monotonic()
        for batch in batches(pks):
            jobs.make_plan(*batch)
        wall, calls = time.monotonic() - start, len(emulated.tune()["calls"])
        assert Plan.objects.filter(state="proposed").count() == CLUSTERS
        return wall, calls

    _, singly = cost(lambda pks: ([pk] for pk in pks))
    # In turns, since the machine's speed changes from minute to minute.
    runs = [(*cost(lambda pks: [pks]), tofu.run("plan", 3).wall) for _ in range(RUNS)]
    wall, calls, theirs = map(median, zip(*runs, strict=True))
    yield Figure("20 single plans: calls", singly)
    yield Figure("a set of 20: calls", calls)
    yield Figure("a set of 20: calls over those of 20 single plans", calls / singly, "x", 1 / 3)
    yield Figure("OpenTofu's plan of one: wall time", theirs, "s")
    yield Figure("a set of 20: wall time", wall, "s", theirs)


def _page(team):
    """The further clusters and their plans are copies of the first one's, without the emulator."""
    from clusters.changes import planning
    from clusters.models import ChangeSet, Plan

    yield from _timed(team, ChangeSet.objects.first())
    first = Plan.objects.filter(cluster__name="bench-0.k8s.local")
    built, edit = first.last(), first.first()

    def copied(plan, name):
        return type(plan.body).model_validate_json(
            plan.body.model_dump_json().replace("bench-0.k8s.local", name)
        )

    for name in (f"bench-{n}.k8s.local" for n in range(CLUSTERS, MANY)):
        planning.finish_plan(team.add(manifest(3, name)), copied(built, name), None)
    change_set, pks = team.open_set()
    for plan in Plan.objects.filter(pk__in=pks):
        planning.finish_plan(plan, copied(edit, plan.cluster.name), edit.estimate)
    yield from _timed(team, change_set)


def _timed(team, change_set):
    from django.conf import settings
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    (client := Client(SERVER_NAME="localhost")).force_login(team.approver)
    settings.ALLOWED_HOSTS, count, times = ["localhost"], change_set.members.count(), []
    for _ in range(10):
        with CaptureQueriesContext(connection) as queries:
            start = time.monotonic()
            page = client.get(change_set.get_absolute_url(), secure=True)
            times.append(time.monotonic() - start)
        assert f"Approve {count} plans" in page.text
    yield Figure(f"review page of {count}: time", median(times[1:]) * 1000, "ms", 200)
    yield Figure(f"review page of {count}: queries", len(queries))
