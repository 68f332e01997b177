"""Guardrails, change windows, scheduled applies and emergencies."""

from datetime import UTC, datetime, time, timedelta

import pytest
from django.core import mail
from django.utils import timezone

from clusters import jobs
from clusters.changes import applying, proposals, review, runs, schedules
from clusters.evidence.plan import evidence_of
from clusters.identity import guardrails
from clusters.models import Event, Notification, Plan, Run
from clusters.models.guardrails import Freeze, Guardrails, Window
from clusters.permissions.errors import Forbidden, Refused
from clusters.web.wizard import drafts
from planner import api
from tests.clusters import examples
from tests.clusters.conftest import make_user
from tests.clusters.jobs import fresh
from tests.clusters.pages import text_of

CLUSTER, HOUR = f"Cluster/{examples.NAME}", timedelta(hours=1)
WORLD = {"spec.sshAccess": ["0.0.0.0/0"]}
ADMINISTRATOR = {"spec.externalPolicies.node": ["arn:aws:iam::aws:policy/AdministratorAccess"]}
ALL_OF_S3 = '[{"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::logs"}]'
OFFICE = {"spec.sshAccess": ["198.51.100.0/24"]}


def edited(fields):
    documents = {"spec.maxSize": "InstanceGroup/nodes", "spec.machineType": "InstanceGroup/nodes"}
    edits = [api.Edit(documents.get(path, CLUSTER), path, value) for path, value in fields.items()]
    return api.edit(examples.MANIFEST, edits)


@pytest.fixture
def propose(flow, cluster):
    def propose(fields=OFFICE):
        plan = flow.submit(edited(fields), cluster)
        step = api.diff(plan.base.sources, plan.revision.sources)
        return flow.planned(plan, step.model_copy(update={"account": "111111111111"}))

    return propose


@pytest.fixture
def guard(admin, account):
    return lambda **rules: guardrails.update(admin, account, lambda _: rules)


@pytest.fixture
def frozen(admin, account):
    freeze = Freeze(starts=timezone.now(), ends=timezone.now() + 48 * HOUR, reason="The sale")
    guardrails.add(admin, account, freeze)
    return freeze


@pytest.fixture
def on_call(account):
    return make_user("on-call", account, "emergency")


@pytest.mark.parametrize(
    ("rule", "breaks", "keeps", "said"),
    [
        ({"to_anywhere": "forbid"}, WORLD, OFFICE, "opens port 22 to 0.0.0.0/0"),
        ({"to_internet": "forbid"}, OFFICE, {"spec.sshAccess": ["10.1.0.0/16"]}, "198.51.100.0"),
        ({"iam_wildcards": "forbid"}, ADMINISTRATOR, OFFICE, "gets AdministratorAccess"),
        (
            {"iam_wildcards": "forbid"},
            {"spec.additionalPolicies.node": ALL_OF_S3},
            {"spec.additionalPolicies.node": ALL_OF_S3.replace("*", "Get*")},
            "may use s3:\\*",
        ),
        ({"topics": {"access": "forbid"}}, OFFICE, {"spec.maxSize": 3}, "topic “access”"),
        (
            {"codes": {"version-not-known": "forbid"}},
            {"spec.kubernetesVersion": "1.34.99"},
            OFFICE,
            "version-not-known",
        ),
        (
            {"cost": "forbid", "cost_limit": 50},
            {"spec.maxSize": 9},
            {"spec.maxSize": 3},
            "above the limit of \\$50",
        ),
        (
            {"cost": "forbid", "cost_limit": 5000},
            {"spec.machineType": "zz9.huge"},
            OFFICE,
            "no price",
        ),
        (
            {"ended_version": "forbid"},
            OFFICE,
            {"spec.kubernetesVersion": "1.34.2"},
            "1.34.1 gets no more",
        ),
        ({"tags": ["team"]}, OFFICE, OFFICE | {"spec.cloudLabels.team": "web"}, "lacks team"),
    ],
)
def test_a_rule_forbids_its_kind_of_change_and_no_other(
    flow, propose, guard, monkeypatch, rule, breaks, keeps, said
):
    monkeypatch.setattr(api, "has_ended", lambda version, _: version.startswith("1.34"))
    guard(**rule)
    with pytest.raises(Refused, match=said):
        flow.approve(propose(breaks))
    assert fresh(flow.approve(propose(keeps))).state == "approved"


def test_another_approver_is_one_more_than_the_policy_asks_for(flow, propose, guard, account):
    plan = flow.approve(propose(WORLD))
    guard(to_anywhere="approval")
    assert (fresh(plan).state, fresh(plan).approvals_needed) == ("proposed", 2)
    guard(to_anywhere="")
    with pytest.raises(Refused, match="1 more approval"):
        applying.apply(flow.engineer, plan)

    account.approvals = 0
    account.save()
    guard(iam_wildcards="approval")
    with pytest.raises(Forbidden):
        flow.approve(plan := propose(ADMINISTRATOR), by=flow.engineer)
    evidence, _ = evidence_of(flow.finish(flow.start(flow.approve(plan))).plan)
    assert evidence.mismatches == []
    assert evidence.plan.exceptions[0].startswith("Needs another approver: nodes.shop")


@pytest.mark.parametrize("rules", ["forbid", "freeze"])
def test_they_are_checked_again_when_the_run_starts(flow, propose, guard, rules):
    run = applying.apply(flow.engineer, flow.approve(propose(WORLD)))
    freeze = Freeze(starts=timezone.now(), ends=timezone.now() + HOUR, reason="The sale")
    guard(**{"to_anywhere": "forbid"} if rules == "forbid" else {"freezes": [freeze]})
    assert runs.claim_run(run.pk) is None
    assert ("forbid" if rules == "forbid" else "frozen") in fresh(run).error


def test_a_ticket_is_in_the_reason_or_is_added_to_the_plan(flow, propose, guard, client):
    guard(tickets=["OPS-#"])
    plan = propose()
    client.force_login(flow.engineer)
    assert "It names no ticket such as OPS-123." in text_of(client.get(plan.get_absolute_url()))
    for text in ("OPS-", "XOPS-1"):
        with pytest.raises(Refused, match="such as OPS-123"):
            review.add_ticket(flow.engineer, plan, text)
    client.post(plan.get_absolute_url(), {"act": "add_ticket", "text": "see OPS-42."})
    evidence = evidence_of(flow.approve(plan))[0].plan
    assert (evidence.ticket, [*evidence.exceptions]) == ("OPS-42", [])


def test_the_wizard_shows_a_violation(client, engineer, cluster, guard):
    guard(to_anywhere="forbid")
    client.force_login(engineer)
    draft = drafts.saved_with(drafts.edit_of(engineer, cluster, cluster.applied), edited(WORLD))
    text = text_of(client.get(draft.get_absolute_url(), {"step": "review"}))
    assert "forbid this change. It opens port 22 to 0.0.0.0/0." in text


@pytest.mark.parametrize(
    ("now", "opens"),
    [
        ("2026-10-23T12:00", "2026-10-24T20:00"),  # Berlin is two hours ahead
        ("2026-10-25T02:59", "2026-10-25T02:59"),  # overnight, and the clocks went back
        ("2026-10-25T03:00", "2026-10-31T21:00"),
        ("2026-11-07T12:00", "2026-11-14T21:00"),  # a freeze covers the next one
    ],
)
def test_a_window_follows_its_time_zone(now, opens):
    def at(text):
        return datetime.fromisoformat(text).replace(tzinfo=UTC)

    rules = Guardrails(
        time_zone="Europe/Berlin",
        windows=[Window(days=[5], starts=time(22), ends=time(4))],
        freezes=[Freeze(starts=at("2026-11-07T00:00"), ends=at("2026-11-09T00:00"), reason="x")],
    )
    assert rules.next_open(at(now)) == at(opens)
    assert bool(rules.why_closed(at(now))) == (now != opens)


def test_fridays_approval_covers_sundays_window(flow, propose, frozen, monkeypatch):
    plan, sunday = propose(), frozen.ends + HOUR
    with pytest.raises(Refused, match="frozen"):
        schedules.schedule(flow.engineer, plan, frozen.ends - HOUR)
    schedules.approve_and_schedule(flow.approver, plan, sunday, plan.digest, (), "")
    with pytest.raises(Refused, match="frozen"):
        applying.apply(flow.engineer, plan)
    jobs.sweep()
    assert not plan.runs.exists()

    monkeypatch.setattr(timezone, "now", lambda: sunday)
    schedules.start_due(), schedules.start_due()

    assert runs.claim_run(plan.runs.get().pk).starter == flow.approver
    assert evidence_of(fresh(plan))[0].mismatches == []


def test_a_schedule_stretches_no_approval_that_was_given_without_it(flow, propose, monkeypatch):
    plan, later = flow.approve(propose()), timezone.now() + 48 * HOUR
    with pytest.raises(Refused, match="The approval by approver ends"):
        schedules.schedule(flow.engineer, plan, later)
    schedules.schedule(flow.engineer, plan := propose(WORLD), later)
    flow.approve(plan)  # from a page that was opened before
    monkeypatch.setattr(timezone, "now", lambda: later)
    jobs.sweep()
    missed = Event.objects.get(action="unschedule")
    assert (plan.runs.count(), Notification.objects.filter(pk=missed.pk).count()) == (0, 1)


def test_an_emergency_skips_approval_and_freeze_and_stays_flagged(
    flow, propose, frozen, on_call, client
):
    plan = propose()
    with pytest.raises(Forbidden):
        review.emergency_apply(flow.engineer, plan, "Locked out", plan.digest)
    with pytest.raises(Refused, match="Write a reason"):
        review.emergency_apply(on_call, plan, " ", plan.digest)

    run = review.emergency_apply(on_call, plan, "Locked out", plan.digest)

    assert runs.claim_run(run.pk)
    jobs.send_notice(Event.objects.get(action="emergency").pk)
    assert mail.outbox[-1].to == ["approver@example.com"]
    client.force_login(flow.approver)
    assert "1 emergency apply has had no review yet" in text_of(client.get("/"))
    on_call.grants.create(account=flow.account, role="approver")
    with pytest.raises(Refused, match="someone else"):
        review.review_emergency(on_call, plan, "Fine")
    client.post(plan.get_absolute_url(), {"act": "review_emergency", "text": "Justified"})
    assert "no review yet" not in text_of(client.get("/"))
    evidence, _ = evidence_of(fresh(plan))
    assert (evidence.mismatches, evidence.plan.exceptions) == (
        [],
        [
            "Emergency apply by on-call, without its approval or a change window; reviewed by "
            "approver."
        ],
    )


def test_an_emergency_never_gets_past_errors_protection_or_a_forbidding_rule(
    flow, cluster, propose, guard, on_call
):
    def refused(plan, why):
        with pytest.raises(Refused, match=why):
            review.emergency_apply(on_call, plan, "Now", fresh(plan).digest)

    refused(
        flow.propose(examples.body(findings=(examples.error(),)), examples.EDITED, cluster),
        "Blocked",
    )
    guard(to_anywhere="forbid")
    refused(propose(WORLD), "forbid")
    Plan.objects.filter(pk=(plan := propose()).pk).update(state="stale")
    refused(plan, "Stale")
    type(cluster).objects.update(protected=True)
    refused(proposals.unprotect(flow.engineer, cluster, "Now"), "Deletion protection")
    assert not Run.objects.active().exists()


def test_an_emergency_ends_with_the_role(propose, on_call):
    plan = propose()
    run = review.emergency_apply(on_call, plan, "Locked out", plan.digest)
    on_call.grants.all().delete()
    assert runs.claim_run(run.pk) is None


def test_the_form_saves_rules_and_refuses_to_undo_someone_elses(client, admin, account, guard):
    client.force_login(admin)
    url = f"/accounts/{account.pk}/guardrails/"
    form = {"act": "rules", "opened_with": "{}", "time_zone": "Europe/Berlin", "tickets": "OPS-#"}
    assert "Give the limit" in text_of(client.post(url, form | {"cost": "forbid"}))
    assert client.post(url, form).status_code == client.post(url, form).status_code == 302
    assert "Someone changed the rules" in text_of(client.post(url, form | {"tags": "team"}))
    assert fresh(account).guardrails == Guardrails(time_zone="Europe/Berlin", tickets=["OPS-#"])
    freeze = {"act": "freeze", "freeze-reason": "Sale", "freeze-ends": "2100-04-01T00:00"}
    assert "ambiguous" in text_of(client.post(url, freeze | {"freeze-starts": "2100-03-28T02:30"}))
    client.post(url, freeze | {"freeze-starts": "2100-03-01T09:00"})
    assert fresh(account).guardrails.freezes[0].starts.hour == 8


def test_approvals_and_successes_are_told_only_where_wanted(flow, propose, account):
    def topics():
        flow.finish(flow.start(flow.approve(propose({"spec.maxSize": 3 + Run.objects.count()}))))
        mail.outbox.clear()
        for pk in Notification.objects.filter(tries=0).values_list("pk", flat=True):
            jobs.send_notice(pk)
        return {message.subject.partition(":")[0] for message in mail.outbox}

    type(account).objects.update(notice_emails=["ops@example.com"])
    assert topics() == {"Review requested"}
    type(account).objects.update(notify_progress=True)
    assert topics() == {"Review requested", "Approved", "Applied"}


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        ("approval", "approval", ["Needs another approver"]),
        ("", "approval", ["Needs another approver"]),
        ("forbid", "approval", ["Needs another approver", "Forbidden until the rule was loosened"]),
        ("forbid", "", ["Forbidden until the rule was loosened"]),
    ],
)
def test_the_evidence_has_the_exception_also_if_the_rule_changed_meanwhile(
    propose, admin, account, approver, first, then, expected
):
    guardrails.update(admin, account, lambda _: {"to_internet": first})
    plan = propose()
    guardrails.update(admin, account, lambda _: {"to_internet": then})
    review.approve(approver, plan, plan.digest)
    exceptions = evidence_of(fresh(plan))[0].plan.exceptions
    assert [text.partition(":")[0] for text in exceptions] == expected
