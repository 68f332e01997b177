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

from clusters.audit import verification as audit
from clusters.changes import approvals, review
from clusters.models import Cluster, Event, Plan, Run
from clusters.web.views.cluster import TABS as CLUSTER_TABS
from clusters.web.views.plan import TABS as PLAN_TABS
from tests.production.conftest import connected_to
from tests.production.servers import Postgres
from tests.released.stored import RELEASES, quoted

pytestmark = pytest.mark.usefixtures("upgraded")


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.folder.name)
def release(request):
    return request.param


def rows_of(release):
    with connection.cursor() as cursor:
        return {
            name: cursor.execute(f"SELECT {quoted(columns)} FROM {name} ORDER BY 1").fetchall()
            for name, (columns, _) in release.tables().items()
        }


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
        before = rows_of(release)
        call_command("migrate", verbosity=0)
        yield before, rows_of(release)


@pytest.fixture(autouse=True)
def rolled_back(upgraded):
    """The review that was open at the release is given more time."""
    with transaction.atomic():
        Plan.objects.open().update(expires_at=timezone.now() + timedelta(days=1))
        yield
        transaction.set_rollback(True)


def test_no_stored_value_changes(upgraded):
    before, after = upgraded
    assert len(before["clusters_plan"]) > 1
    assert after == before


def test_each_plan_keeps_its_state_and_digest(release):
    worked_out = {
        str(plan.pk): [plan.state, plan.body.digest if plan.body else ""]
        for plan in Plan.objects.all()
    }
    assert worked_out == release.facts["plans"]


def test_the_chain_verifies_and_grows(release):
    count, head = release.facts["events"], release.facts["head"]
    verdict = audit.verify()
    assert (verdict.count, verdict.head, verdict.problem) == (count, head, "")
    assert audit.record(None, "test", "came after the upgrade").previous == head
    assert not audit.verify(head).problem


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
    shop, proposed = Cluster.objects.get(state="live"), Plan.objects.get(state="proposed")
    expected = {
        "/": shop.name,
        "/accounts/1/": shop.account.external_id,
        "/people/": "approver",
        "/audit/": "approved plan 1",
        "/ownership/": shop.name,
        "/addresses/": shop.vpc_id,
        f"/search/?q={shop.vpc_id}": shop.name,
        "/plans/1/evidence/": "«première»",
        f"/clusters/{shop.pk}/edit/": shop.name,
        proposed.get_absolute_url(): "Is &lt;5&gt; enough?",
        **{f"{shop.get_absolute_url()}?tab={tab}": shop.name for tab in CLUSTER_TABS},
        **{f"{proposed.get_absolute_url()}?tab={tab}": shop.name for tab in PLAN_TABS},
        **{row.get_absolute_url(): row.cluster.name for row in Plan.objects.all()},
        **{row.get_absolute_url(): row.cluster.name for row in Run.objects.all()},
    }
    shop.account.grants.create(user=User.objects.get(username="admin"), role="engineer")
    for path, words in expected.items():
        page = client.get(path, follow=True)
        assert (page.status_code, words in page.text) == (200, True), path


def test_a_plan_that_awaited_review_can_be_approved_and_started():
    plan, approver = Plan.objects.get(state="proposed"), User.objects.get(username="approver")
    needed = approvals.confirmations(plan)
    run = review.approve_and_apply(approver, plan, plan.digest, list(needed.ticks), "")
    assert (run.state, run.plan.digest) == ("queued", plan.body.digest)
    assert Event.objects.first().run_id == run.pk
