"""Evidence comes from the hashed events, whatever the other rows say."""

import json
import random
from contextlib import suppress
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from clusters.audit import verification
from clusters.changes import applying, cluster_settings, planning, review, runs
from clusters.evidence.plan import evidence_of
from clusters.identity import accounts, users
from clusters.jobs import recovery
from clusters.models import (
    Account,
    Approval,
    Cluster,
    Event,
    Plan,
    PlanBody,
    Revision,
    Run,
    Step,
)
from clusters.permissions.errors import Refused
from clusters.web.api.schemas import PlanDetail, RunDetail
from tests.clusters import examples
from tests.clusters.conftest import make_user
from tests.clusters.pages import text_of
from tests.clusters.test_audit_log import drop_triggers

MISMATCH = "The database doesn't match the audit log."

# Evidence has what the events hold, and these are of today's rules, prices and schedule.
ONLY_IN_THE_API = {"violations", "cost", "apply_at"}


@pytest.fixture
def client(client, auditor):
    client.force_login(auditor)
    return client


@pytest.fixture
def applied(flow, edit_plan):
    flow.finish(flow.start(flow.approve(edit_plan)))
    return edit_plan


def page(client, plan):
    return text_of(client.get(reverse("evidence", args=[plan.pk])))


def exported(client, plan):
    """Without the events, which each download adds to."""
    evidence = client.get(reverse("evidence-json", args=[plan.pk])).json()
    return {key: value for key, value in evidence.items() if key != "events"}


def test_the_evidence_of_an_applied_plan_is_all_covered(client, applied):
    evidence = exported(client, applied)

    assert (evidence["mismatches"], evidence["not_covered"]) == ([], [])
    assert MISMATCH not in page(client, applied)
    assert "Not covered" not in page(client, applied)


@pytest.mark.parametrize(
    ("model", "edit", "what"),
    [
        (Approval, {"approver_name": "forged"}, "the approvals"),
        (Plan, {"reason": "forged"}, "the reason"),
        (Plan, {"requester_name": "forged"}, "the requester"),
        (Run, {"starter_name": "forged"}, "who started run"),
        (Step, {"request_ids": ["forged"]}, "the steps of run"),
    ],
)
def test_an_edited_row_is_a_mismatch_and_the_events_are_shown(client, applied, model, edit, what):
    before = exported(client, applied)
    model.objects.update(**edit)

    text, after = page(client, applied), exported(client, applied)

    assert MISMATCH in text
    assert f"Mismatch in {what}" in text
    assert "forged" not in text + text_of(client.get(reverse("audit")))
    assert after | {"mismatches": []} == before


def forgeries(field, value):
    if isinstance(field, models.DateTimeField):
        return [timezone.now() + timedelta(days=9)]
    if isinstance(field, models.BooleanField):
        return [not value]
    if isinstance(field, models.IntegerField):
        return [(value or 0) + 7, 0]
    if isinstance(field, models.JSONField):
        return [["forged"], {"code": "forged"}]
    if isinstance(field, models.CharField | models.TextField):
        return ["forged", *(choice for choice, _ in field.choices or ())]
    return [None] if field.null else []


def same_or_left_out(after, before):
    if isinstance(after, dict):
        return all(same_or_left_out(value, before[key]) for key, value in after.items())
    return after in (before, None)


@pytest.mark.parametrize("model", [Account, Cluster, Revision, Plan, PlanBody, Approval, Run, Step])
def test_an_edit_of_any_column_changes_nothing_or_is_a_mismatch(client, applied, model):
    before = exported(client, applied)
    edits = [
        (row.pk, {field.attname: forged})
        for row in model.objects.order_by("-pk")[: 2 if model is Revision else 1]
        for field in model._meta.fields
        if not field.primary_key
        for forged in forgeries(field, getattr(row, field.attname))
    ]
    assert edits
    for pk, edit in edits:
        with transaction.atomic():
            model.objects.filter(pk=pk).update(**edit)
            text, after = page(client, applied), exported(client, applied)
            transaction.set_rollback(True)
        assert "forged" not in text + json.dumps(after), edit
        assert bool(after["mismatches"]) == (MISMATCH in text), edit
        assert after == before or after["mismatches"], edit
        assert same_or_left_out(after | {"mismatches": []}, before), edit


def test_added_and_deleted_rows_are_mismatches(client, applied):
    before = exported(client, applied)
    Step.objects.all().delete()
    applied.approvals.create(approver_name="forged", expires_at=timezone.now())
    applied.runs.create(cluster=applied.cluster, starter_name="forged", state="done")

    after = exported(client, applied)

    run = before["runs"][0]["id"]
    assert after["mismatches"] == ["the approvals", "the list of runs", f"the steps of run {run}"]
    assert after | {"mismatches": []} == before


def test_a_plan_that_moves_on_while_it_is_read_is_no_mismatch(flow, running_run):
    as_read = Plan.objects.get()
    flow.finish(running_run)

    evidence, _ = evidence_of(as_read)

    assert (evidence.plan.state, evidence.mismatches) == ("applied", [])


def test_a_later_event_takes_no_edit_into_the_chain(client, flow, edit_plan):
    Plan.objects.update(reason="forged", approvals_needed=0)
    Revision.objects.update(author_name="forged")
    review.withdraw(flow.engineer, edit_plan)

    evidence = exported(client, edit_plan)

    assert "forged" not in json.dumps(evidence)
    assert evidence["plan"]["approvals_needed"] == 1


@pytest.mark.parametrize("hashed_anew", [False, True])
def test_nothing_is_taken_from_an_altered_event(client, applied, hashed_anew):
    drop_triggers()
    event = Event.objects.get(plan_id=applied.pk, action="approve")
    event.actor_name = "forged"
    event.hash = event.compute_hash() if hashed_anew else event.hash
    event.save()
    Approval.objects.update(approver_name="forged")

    evidence, text = exported(client, applied), page(client, applied)

    assert (evidence["unverified_events"], evidence["plan"]["approvals"]) == ([event.pk], [])
    assert f"Event {event.pk} fails verification" in text
    assert "Approved by Nobody, going by the verified events" in text


def test_the_account_is_named_as_it_was(client, admin, account, applied):
    account.alias, account.environment = "renamed", "production"
    accounts.save_account(admin, account)

    plan = exported(client, applied)["plan"]

    assert (plan["account"], plan["environment"]) == ("staging", "staging")
    assert "in staging (staging, 111111111111)" in page(client, applied)
    assert MISMATCH not in page(client, applied)


def test_void_approvals_are_marked(client, flow, admin, account, edit_plan):
    leaver, waverer = (make_user(name, account, "approver") for name in ("leaver", "waverer"))
    flow.approve(edit_plan, leaver)
    users.save_user(admin, leaver, [])
    review.withdraw_approval(waverer, flow.approve(edit_plan, waverer))
    assert "Approved by Nobody whose approval still counts" in page(client, edit_plan)
    flow.finish(flow.start(flow.approve(edit_plan)))
    users.save_user(admin, flow.approver, [])

    evidence = exported(client, edit_plan)

    assert [(a["approver_name"], a["void_reason"]) for a in evidence["plan"]["approvals"]] == [
        ("leaver", "leaver lost the approver role"),
        ("waverer", "it was withdrawn"),
        ("approver", ""),
    ]
    counted, void = page(client, edit_plan).split("Approved by ")[1].split("Void approvals")
    assert counted.startswith("approver")
    assert "leaver" not in counted
    assert "Void because it was withdrawn" in void


def test_a_void_approval_names_the_run_that_it_allowed(client, flow, failed_run):
    review.withdraw_approval(flow.approver, failed_run.plan)
    assert f"Run {failed_run.pk} had started under it." in page(client, failed_run.plan)


def next_moves(flow, admin, plan, chance):
    approver = chance.choice(
        User.objects.filter(username__in=["approver", "second"]).order_by("pk")
    )
    if plan.state == "planning":
        body = examples.body(*examples.CREATES)
        blocked = examples.body(findings=(examples.error("design", "It is wrong."),))
        return [
            *[lambda: flow.planned(plan, body)] * 4,
            lambda: flow.planned(plan, blocked),
            lambda: planning.fail_plan(plan, "AWS was throttling."),
        ]
    if run := plan.runs.active().first():
        if run.state == "queued":
            return [lambda: applying.stop(flow.engineer, run), *[lambda: begin(run)] * 3]
        return [
            lambda: flow.finish(run),
            *[lambda: flow.fail(run)] * 2,
            lambda: runs.end_run(run, "stale", moved=("A subnet is gone.",)),
            lambda: runs.end_run(run, "refused", "Another run holds the lease."),
        ]
    flow.account.approvals = chance.choice([1, 1, 2])
    return [
        *[lambda: flow.approve(plan, approver)] * 6,
        *[lambda: applying.apply(flow.engineer, plan)] * 6,
        lambda: applying.resume(flow.engineer, plan),
        lambda: review.withdraw_approval(approver, plan),
        lambda: users.save_user(admin, approver, []),
        *[lambda: users.save_user(admin, approver, [(flow.account, "approver")])] * 2,
        lambda: accounts.save_account(admin, flow.account),
        lambda: review.ask_for_changes(approver, plan, "Not so."),
        lambda: review.withdraw(flow.engineer, plan),
        lambda: (
            Plan.objects.open().filter(runs=None).update(expires_at=plan.created_at),
            recovery.sweep(),
        ),
    ]


def begin(run):
    if run := runs.claim_run(run.pk):
        runs.create_steps(run, run.plan.body)


@pytest.mark.parametrize("seed", range(3))
def test_honest_use_gives_no_mismatch_and_the_same_as_the_api(client, flow, admin, seed):
    chance, states = random.Random(seed), set()
    make_user("second", flow.account, "approver")
    for number in range(6):
        plan = flow.submit(examples.MANIFEST.replace("shop.", f"shop{number}."))
        for _ in range(12):
            with suppress(Refused):
                chance.choice(next_moves(flow, admin, plan, chance))()
            plan = Plan.objects.get(pk=plan.pk)
            evidence = exported(client, plan)
            assert (evidence["mismatches"], evidence["unverified_events"]) == ([], [])
            rows = [PlanDetail.from_orm(plan), *map(RunDetail.from_orm, plan.runs.order_by("pk"))]
            for row, told in zip(rows, [evidence["plan"], *evidence["runs"]], strict=True):
                expected = row.model_dump(mode="json", exclude=ONLY_IN_THE_API)
                assert without_times(told, expected) == without_times(expected, expected)
            states.add(plan.state)
            if not plan.is_open:
                break
        with suppress(Refused):
            cluster_settings.remove(flow.engineer, plan.cluster)
        assert exported(client, plan)["mismatches"] == []
    assert len(states) > 3
    assert not verification.verify().problem


def without_times(value, like):
    """The keys of `like`. An event is written a moment after its row, so times only must exist."""
    if isinstance(like, list):
        return [without_times(*pair) for pair in zip(value, like, strict=True)]
    if not isinstance(like, dict):
        return value
    return {
        key: bool(value[key]) if key.endswith("_at") else without_times(value[key], like[key])
        for key in like
    }
