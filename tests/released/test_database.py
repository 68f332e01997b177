"""Today's code migrates each release's database, and opens all of it."""

from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.conf import global_settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.test import Client
from django.utils import timezone

from clusters.audit.log import record
from clusters.audit.verification import verify
from clusters.changes import applying, approvals, proposals, review
from clusters.models import Approval, Cluster, Draft, Event, Plan, Run
from clusters.permissions.errors import Refused
from clusters.web.views.cluster import TABS as CLUSTER_TABS
from clusters.web.views.plan import TABS as PLAN_TABS
from tests.clusters.conftest import redis  # noqa: F401
from tests.production.conftest import connected_to
from tests.production.servers import Postgres
from tests.released.served import served
from tests.released.stored import RELEASES, quoted

SHOP = "shop.k8s.local"

pytestmark = pytest.mark.usefixtures("upgraded")


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.folder.name)
def release(request):
    return request.param


RENAMED = {
    "clusters_checkup": "clusters_healthcheck",
    "clusters_claim": "clusters_clustertag",
    "clusters_listing": "clusters_scansummary",
    "clusters_notice": "clusters_notification",
    "clusters_storelookup": "clusters_statestorelookup",
    "clusters_tagged": "clusters_taggedresource",
    "clusters_vpcrange": "clusters_vpccidr",
    ("clusters_cluster", "observed"): "built_by_kops",
    ("clusters_plan", "blocks"): "subnet_cidrs",
    ("clusters_plan", "networks"): "vpc_cidrs",
    ("clusters_snapshot", "picture"): "latest",
}


def rows_of(release, renamed):
    rows = {}
    with connection.cursor() as cursor:
        for name, (columns, _) in release.tables().items():
            wanted = quoted(renamed.get((name, column), column) for column in columns)
            query = f"SELECT {wanted} FROM {renamed.get(name, name)} ORDER BY 1"
            rows[name] = cursor.execute(query).fetchall()
    return rows


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.production)]
)
def upgraded(request, release, tmp_path_factory, django_db_blocker):
    """The released columns of each table, before and after the migrations."""
    with ExitStack() as held:
        held.enter_context(django_db_blocker.unblock())
        if request.param == "sqlite":
            file = tmp_path_factory.mktemp("released") / "sheerplan.sqlite3"
            with release.as_sqlite(file):
                held.enter_context(connected_to(f"sqlite:///{file}"))
        else:
            held.enter_context(connected_to(held.enter_context(Postgres()).url))
            release.copy_to_postgresql()
        before = rows_of(release, {})
        call_command("migrate", verbosity=0)
        yield before, rows_of(release, RENAMED)


@pytest.fixture(autouse=True)
def rolled_back(upgraded):
    """The reviews and approvals that were open at the release are given more time."""
    with transaction.atomic():
        tomorrow = timezone.now() + timedelta(days=1)
        Plan.objects.open().update(expires_at=tomorrow)
        Approval.objects.filter(plan__in=Plan.objects.open()).update(expires_at=tomorrow)
        yield
        transaction.set_rollback(True)


def test_no_stored_value_changes(upgraded):
    before, after = upgraded
    assert len(before["clusters_plan"]) > 1
    assert after == before


def test_cidrs_are_copied_to_the_columns_that_lists_read():
    shop = Cluster.objects.get(name=SHOP, state="live")
    assert (shop.pod_range, shop.service_range) == ("100.96.0.0/11", "100.64.0.0/13")
    assert shop.plans.get(state="proposed").vpc_cidrs == ["172.20.0.0/16"]


def test_each_plan_keeps_its_state_and_digest(release):
    plans = Plan.objects.all()
    assert {str(plan.pk): [plan.state, plan.digest] for plan in plans} == release.facts["plans"]
    # In these releases, the digest of a plan that lifts deletion protection covered its ID too.
    for plan in plans.exclude(digest="").exclude(purpose="unprotect"):
        assert plan.body.digest == plan.digest


def test_the_chain_verifies_and_grows(release):
    count, head = release.facts["events"], release.facts["head"]
    verdict = verify()
    assert (verdict.count, verdict.head, verdict.problem) == (count, head, "")
    assert record(None, "test", "came after the upgrade").previous == head
    assert not verify(head).problem


@pytest.mark.parametrize(
    "statement", ["UPDATE clusters_event SET text = 'nothing'", "DELETE FROM clusters_event"]
)
def test_the_triggers_hold(statement):
    with (
        pytest.raises(IntegrityError, match="append-only"),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        cursor.execute(statement)


def test_the_token_works(release):
    client = Client(headers={"Authorization": f"Bearer {release.facts['token']}"})
    for pk, (state, digest) in release.facts["plans"].items():
        plan = client.get(f"/api/v1/plans/{pk}").json()
        assert (plan["state"], plan["digest"]) == (state, digest)
    assert client.get("/api/v1/events").json()[-1]["hash"] == release.facts["head"]


def test_a_password_works_and_every_page_renders(release, settings):
    settings.PASSWORD_HASHERS = global_settings.PASSWORD_HASHERS
    client = Client()
    signed_in = client.post("/sign-in/", {"login": "admin", "password": release.facts["password"]})
    assert signed_in.url == "/"
    shop = Cluster.objects.get(name=SHOP, state="live")
    proposed = shop.plans.get(state="proposed")
    expected = {
        "/": shop.name,
        "/accounts/1/": shop.account.external_id,
        "/people/": "approver",
        "/audit/": shop.account.alias,
        "/audit/?plan=1": "approved plan 1",
        "/ownership/": shop.name,
        "/addresses/": shop.vpc_id,
        f"/search/?q={shop.vpc_id}": shop.name,
        "/plans/1/evidence/": "«première»",
        f"/clusters/{shop.pk}/edit/": shop.name,
        proposed.get_absolute_url(): "Is &lt;5&gt; enough?",
        **{
            f"{row.get_absolute_url()}?tab={tab}": row.name
            for row in Cluster.objects.all()
            for tab in CLUSTER_TABS
        },
        **{f"{proposed.get_absolute_url()}?tab={tab}": shop.name for tab in PLAN_TABS},
        **{row.get_absolute_url(): row.cluster.name for row in Plan.objects.all()},
        **{row.get_absolute_url(): row.cluster.name for row in Run.objects.all()},
    }
    shop.account.grants.create(user=User.objects.get(username="admin"), role="engineer")
    for path, words in expected.items():
        page = client.get(path, follow=True)
        assert (page.status_code, words in page.text) == (200, True), path


def test_a_plan_that_awaited_review_can_be_approved_and_started():
    plan = Plan.objects.get(state="proposed", cluster__name=SHOP)
    approver = User.objects.get(username="approver")
    needed = approvals.confirmations(plan)
    run = review.approve_and_apply(approver, plan, plan.digest, list(needed.ticks), "")
    assert (run.state, run.plan.digest) == ("queued", plan.body.digest)
    assert Event.objects.first().run_id == run.pk


def test_the_dashboard_sends_every_released_key(release):
    assert sorted(release.lines("served ") - served()) == []


# From here on, only releases whose database has a row of every sort.
with_every_row = pytest.mark.parametrize(
    "release",
    [release for release in RELEASES if "approved" in release.facts],
    ids=lambda release: release.folder.name,
    indirect=True,
)


@with_every_row
def test_plans_that_were_approved_can_be_applied(release):
    engineer = User.objects.get(username="engineer")
    lift, build = (Plan.objects.get(pk=pk) for pk in release.facts["approved"])
    assert lift.cluster.protected
    applying.apply(engineer, lift)
    assert not Cluster.objects.get(pk=lift.cluster_id).protected
    run = applying.apply(engineer, build)
    assert (run.state, run.plan.digest) == ("queued", release.facts["plans"][str(build.pk)][1])


@with_every_row
def test_a_cluster_that_kops_built_is_still_left_to_kops(release):
    engineer, plan = User.objects.get(username="engineer"), Plan.objects.get(state="exported")
    assert set(plan.cluster.plans.values_list("applied_by", flat=True)) == {"kops"}
    assert list(Cluster.objects.filter(applied_by="kops")) == [plan.cluster]
    assert not Plan.objects.filter(applied_by="kops").exclude(cluster=plan.cluster).exists()
    client = Client()
    client.force_login(engineer)
    page = client.get(plan.get_absolute_url()).text
    assert "kops update cluster" in page
    assert f"/revisions/{plan.revision.number}.yaml" in page
    with pytest.raises(Refused):
        proposals.rolling_update(engineer, plan.cluster, "Not ours to replace")


@with_every_row
def test_a_draft_opens(release):
    client, draft = Client(), Draft.objects.get()
    client.force_login(draft.owner)
    assert draft.name in client.get(draft.get_absolute_url(), follow=True).text
