"""Each release's events are scoped, and its evidence opens whole."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from clusters.changes import applying, review
from clusters.models import Account, Approval, Event, Plan, PlanBody, Revision, Step
from clusters.web.api.schemas import PlanDetail, RunDetail
from tests.clusters.conftest import make_account, make_user, redis  # noqa: F401
from tests.clusters.pages import text_of
from tests.clusters.test_evidence import MISMATCH, ONLY_IN_THE_API, exported, page, without_times
from tests.released.test_database import release, rolled_back, upgraded  # noqa: F401


@pytest.fixture
def client():
    (client := Client()).force_login(User.objects.get(username="auditor"))
    return client


def test_stored_events_show_only_to_the_auditors_of_their_users():
    other = make_user("other", make_account("elsewhere", "222222222222"), "auditor")
    auditor = User.objects.get(username="auditor")
    User.objects.get(username="engineer").grants.all().delete()

    assert list(Event.objects.visible_to(auditor)) == list(Event.objects.all())
    assert list(Event.objects.visible_to(other)) == []


def test_evidence_is_whole_and_says_what_is_not_covered(client):
    for plan in Plan.objects.all():
        evidence = exported(client, plan)
        rows = [PlanDetail.from_orm(plan), *map(RunDetail.from_orm, plan.runs.order_by("pk"))]
        for row, told in zip(rows, [evidence["plan"], *evidence["runs"]], strict=True):
            expected = row.model_dump(mode="json", exclude=ONLY_IN_THE_API)
            assert without_times(told, expected) == without_times(expected, expected)
        assert evidence["manifest"] == plan.revision.manifest
        assert evidence["manifest_before"] == (plan.base and plan.base.manifest)
        assert (evidence["mismatches"], evidence["unverified_events"]) == ([], [])
        assert "Not covered by the hashes" in page(client, plan)


def test_edited_rows_are_mismatches(client):
    Approval.objects.update(approver_name="forged")
    Plan.objects.update(reason="forged", requester_name="forged")
    Revision.objects.update(manifest="forged")
    Step.objects.update(request_ids=["forged"])
    Account.objects.update(alias="forged", environment="forged")
    body = PlanBody.objects.get(plan=1)
    body.data["region"] = "forged"
    body.save()

    text = text_of(client.get("/plans/1/evidence/"))

    assert MISMATCH in text
    assert "forged" not in text
    assert "in staging (staging, 123456789012)" in text


def test_a_plan_that_goes_on_after_the_upgrade_has_no_mismatch(client, release):  # noqa: F811
    engineer = User.objects.get(username="engineer")
    for plan in Plan.objects.filter(pk__in=release.facts.get("approved", ())):
        applying.apply(engineer, plan)
    plan = Plan.objects.get(state="proposed", cluster__name="shop.k8s.local")
    review.approve_and_apply(User.objects.get(username="approver"), plan, plan.digest)

    assert [exported(client, each)["mismatches"] for each in Plan.objects.open()].count([]) == (
        Plan.objects.open().count()
    )
