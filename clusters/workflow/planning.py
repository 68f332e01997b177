"""What the planning job reports."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from clusters.models import Cluster, Event, Plan, PlanBody
from clusters.models.plans import PlanQuerySet
from clusters.workflow import pictures
from clusters.workflow.acceptance import accepted_drift
from clusters.workflow.approvals import REVIEW_TIME
from clusters.workflow.audit import exclusively, record
from clusters.workflow.blocks import clashes
from clusters.workflow.notices import queue_notice
from clusters.workflow.transitions import move
from planner import api

CLAIM_TIME = timedelta(minutes=1)


def unclaimed() -> PlanQuerySet:
    """Planning only reads, so a second worker may take over from one that seems to be gone."""
    free = Q(claimed_at=None) | Q(claimed_at__lt=Now() - CLAIM_TIME)
    return Plan.objects.filter(free, state=Plan.State.PLANNING)


def claim_plan(pk: int) -> Plan | None:
    claimed = unclaimed().filter(pk=pk).update(claimed_at=Coalesce("claimed_at", Now()))
    return Plan.objects.get(pk=pk) if claimed else None


def fail_plan(plan: Plan, error: str) -> None:
    with exclusively():
        plan.refresh_from_db()
        if plan.state == Plan.State.PLANNING:
            move(plan, Plan.State.ERROR, error=error)
            record(None, "plan", f"couldn't work out {plan}", plan, result="failed", why=error)


def finish_plan(plan: Plan, body: api.Plan, estimate: api.Estimate | None) -> None:
    with exclusively():
        plan.refresh_from_db()
        if plan.state != Plan.State.PLANNING:
            return
        _store(plan, body, estimate)
        _conclude(plan, plan.body or body)


def _observes(body: api.Plan, cluster: Cluster | None) -> bool:
    """A stray resource of another tool blocks a cluster that Sheerplan built, and no more."""
    ours = cluster and cluster.built and not cluster.observed
    return body.observed and not body.destroy and not ours


def blocking(body: api.Plan, cluster: Cluster | None = None) -> list[api.Finding]:
    """An observed cluster's own tool applies its edits, so only what would fail there counts."""
    if _observes(body, cluster):
        return [error for error in body.errors if error.concern in ("design", "identity")]
    return list(body.errors)


def propose(plan: Plan, summary: str, risks: list[str], touches: Any = None) -> None:
    move(plan, Plan.State.PROPOSED, expires_at=timezone.now() + REVIEW_TIME)
    text = f"put {plan} up for review: {summary}"
    event = record(None, "plan", text, plan, touches=touches, digest=plan.digest, risks=risks)
    if plan.approvals_needed:
        queue_notice(event)


def _store(plan: Plan, body: api.Plan, estimate: api.Estimate | None) -> None:
    created = {item.address for item in body.changes if item.action in ("create", "replace")}
    plan.blocks = {s.name: s.cidr for s in body.subnets if s.cidr and s.address in created}
    plan.vpc_id, plan.networks = body.vpc_id or "", list(body.networks)
    findings = (*clashes(plan, body), *accepted_drift(plan, body), *body.findings)
    body = body.model_copy(update={"findings": findings})
    counts = Counter(item.action for item in body.changes)
    plan.creates, plan.updates = counts["create"], counts["update"]
    plan.replaces, plan.deletes = counts["replace"], counts["delete"]
    plan.risk_topics = sorted({risk.topic for item in body.changes for risk in item.risks})
    plan.needs_typed_name = (
        plan.destroy or "data loss" in plan.risk_topics or _loses_api_address(plan, body)
    )
    plan.digest, plan.planned_at = body.digest, timezone.now()
    if plan.purpose == Plan.Purpose.IMPORT and not body.observed:
        plan.purpose = Plan.Purpose.CHANGE
    plan.save()
    PlanBody.objects.create(
        plan=plan,
        data=body.model_dump(mode="json"),
        estimate=estimate.model_dump(mode="json") if estimate else None,
    )


def _loses_api_address(plan: Plan, body: api.Plan) -> bool:
    now = plan.cluster.picture if plan.cluster.built else None
    removes = plan.applies_revision and (plan.deletes or plan.replaces)
    return bool(removes and now and now.endpoints.api not in (None, body.endpoints.api))


def _conclude(plan: Plan, body: api.Plan) -> None:
    cluster = plan.cluster
    observed, errors = _observes(body, cluster), blocking(body, cluster)
    # A failed read shows nothing, and so mustn't turn an observed cluster into one of ours.
    if observed or not errors:
        cluster.observed = observed
        cluster.save(update_fields=["observed"])
    if not cluster.built:
        pictures.show(cluster, body)
    touches = pictures.touched(body.changes)
    if observed and (plan.purpose == Plan.Purpose.IMPORT or not cluster.built):
        move(plan, Plan.State.IMPORTED)
        pictures.adopt(plan, body)
        pictures.note_drift(cluster, body, errors)
        text = f"found that another tool built {cluster}, and only observes it"
        record(None, "plan", text, plan, touches=[item.id for item in body.resources])
    elif errors:
        move(plan, Plan.State.BLOCKED)
        why = " ".join(error.message for error in errors[:5])
        record(None, "plan", f"blocked {plan}", plan, result=Event.Result.FAILED, why=why)
    elif body.changes or (observed and plan.revision != cluster.applied):
        risks = list(dict.fromkeys(risk.text for item in body.changes for risk in item.risks))
        propose(plan, plan.summary, risks, touches)
    elif accepted := [finding.message for finding in plan.accepts_drift]:
        propose(plan, "accepts drift", accepted, accepted)
    elif not plan.applies_revision:
        move(plan, Plan.State.EMPTY)
        record(None, "plan", f"found no instance of {cluster} to replace", plan)
    else:
        move(plan, Plan.State.EMPTY)
        pictures.adopt(plan, body)
        gone = cluster.state == Cluster.State.DESTROYED
        found = (
            f"nothing left of {cluster}" if gone else f"that the account matches {plan.revision}"
        )
        record(None, "plan", f"found {found}", plan)
