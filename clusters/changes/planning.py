"""From a request to a plan that awaits review: opening it, and the job that works it out."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.audit.notifications import queue_notification
from clusters.changes.accepted_drift import accepted_drift
from clusters.changes.approvals import REVIEW_TIME
from clusters.changes.cidr_reservations import overlap_findings
from clusters.inventory import drift, snapshots
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Cluster, Event, Plan, PlanBody, Revision
from clusters.models.plans import PlanQuerySet
from clusters.models.transitions import transition
from clusters.queue import enqueue
from planner import api

_CONCLUDED = ("applied", "empty", "imported", "exported")

CLAIM_TIME = timedelta(minutes=1)


def pending_successor(user: User, plan: Plan) -> Plan | None:
    """What the first click of a double click opened."""
    later = plan.cluster.plans.filter(pk__gt=plan.pk, state=Plan.State.PLANNING, requester=user)
    return later.filter(purpose=plan.purpose, reason=plan.reason).first()


def replan(user: User, plan: Plan, revision: Revision | None = None) -> Plan:
    authors = () if plan.state in _CONCLUDED else plan.authors.values_list("pk", flat=True)
    return open_plan(
        user,
        revision or plan.revision,
        plan.reason,
        plan.purpose,
        options=plan.options,
        authors=authors,
        afresh=revision in (None, plan.revision),
    )


def _authors(revision: Revision) -> set[int]:
    """Whoever wrote this revision or one that it builds on, back to the last one applied."""
    rows = revision.cluster.revisions.filter(applied_at=None).values_list("pk", "parent", "author")
    unapplied = {pk: (parent, author) for pk, parent, author in rows}
    authors, pk = set(), revision.pk
    while pk in unapplied:
        pk, author = unapplied[pk]
        authors.add(author)
    return authors - {None}


def open_plan(
    user: User,
    revision: Revision,
    reason: str,
    purpose: str = Plan.Purpose.CHANGE,
    *,
    options: dict[str, Any] | None = None,
    authors: Iterable[int] = (),
    afresh: bool = False,
) -> Plan:
    cluster = Cluster.objects.get(pk=revision.cluster_id)
    last = cluster.latest_plan
    waiting = last and last.state in ("planning", "proposed", "approved") and not last.is_expired
    asked = (revision, purpose, options or {})
    if last and waiting and not afresh and (last.revision, last.purpose, last.options) == asked:
        return last  # a double click, or a CI job that ran twice
    plan = cluster.plans.create(
        revision=revision,
        base=cluster.applied,
        purpose=purpose,
        options=options or {},
        reason=reason,
        requester=user,
        requester_name=user.username,
        approvals_needed=cluster.account.approvals_for(destroy=purpose == Plan.Purpose.DESTROY),
        previous=last if last and last.state not in _CONCLUDED else None,
    )
    plan.authors.set({user.pk, *authors, *_authors(revision)})
    cluster.head, cluster.latest_plan = revision, plan
    cluster.save(update_fields=["head", "latest_plan"])
    words = {
        "change": f"submitted {revision} of {cluster}",
        "import": f"imported {cluster} as {revision}",
        "revert": f"asked to revert the drift of {cluster}",
        "destroy": f"asked to destroy {cluster}",
        "unprotect": f"asked to lift the deletion protection of {cluster}",
        "rolling-update": f"asked for a rolling update of {cluster}",
        "upgrade": f"asked to upgrade {cluster} with {revision}",
        "restore": f"asked to restore etcd in {cluster}",
    }[purpose]
    sha256 = hashlib.sha256(revision.manifest.encode()).hexdigest()
    text = (
        f"planned {revision} of {cluster} again"
        if afresh and not (plan.destroy or plan.operation)
        else words
    )
    record(user, "request", text, plan, reason=reason, manifest_sha256=sha256)
    if last and last.is_open:
        transition(last, Plan.State.SUPERSEDED)
        record(user, "supersede", f"replaced {last} with {plan}", last)
    if purpose == Plan.Purpose.UNPROTECT:
        _propose_unprotect(plan)
    else:
        enqueue("make_plan", plan.pk)
    return plan


def _propose_unprotect(plan: Plan) -> None:
    """It changes nothing in AWS, so there is nothing for a job to work out."""
    cluster = plan.cluster
    body = api.Plan(cluster=cluster.name, account=cluster.account.aws_id, region=cluster.region)
    PlanBody.objects.create(plan=plan, data=body.model_dump(mode="json"))
    plan.digest = hashlib.sha256(f"unprotect {plan.pk} {body.digest}".encode()).hexdigest()
    plan.planned_at = timezone.now()
    plan.save()
    propose(plan, "lifts deletion protection", ["The cluster can then be destroyed."])


def make_plan(pk: int) -> None:
    if not (plan := claim_plan(pk)):
        return
    access = plan.cluster.account.access(f"sheerplan-plan-{pk}")
    try:
        if plan.operation:
            body = api.plan_operation(plan.revision.sources, plan.operation, access)
        else:
            body = api.plan(plan.revision.sources, access, destroy=plan.destroy)
        prices = _prices(access, body) if plan.applies_revision else None
        retry_on_outage(_finish_plan)(plan, body, prices)
    except Exception as error:
        retry_on_outage(fail_plan)(plan, error_message(error))


def _finish_plan(plan: Plan, body: api.Plan, prices: api.Prices | None) -> None:
    body = api.explain(body, plan.cluster.baseline, plan.cluster.latest_snapshot)
    finish_plan(plan, body, api.estimate(body, prices) if plan.applies_revision else None)


def _prices(access: api.Access, body: api.Plan) -> api.Prices | None:
    if access.sandbox_url or body.errors:
        return None
    try:
        return api.fetch_prices(access, body)
    except api.AwsError:
        return None  # the estimate then names the built-in table as its source


def unclaimed() -> PlanQuerySet:
    """Planning only reads, so a second worker may take over from one that seems to be gone."""
    free = Q(claimed_at=None) | Q(claimed_at__lt=Now() - CLAIM_TIME)
    return Plan.objects.filter(free, state=Plan.State.PLANNING)


def claim_plan(pk: int) -> Plan | None:
    claimed = unclaimed().filter(pk=pk).update(claimed_at=Coalesce("claimed_at", Now()))
    return Plan.objects.get(pk=pk) if claimed else None


def fail_plan(plan: Plan, error: str) -> None:
    with global_lock():
        plan.refresh_from_db()
        if plan.state == Plan.State.PLANNING:
            transition(plan, Plan.State.ERROR, error=error)
            record(None, "plan", f"couldn't work out {plan}", plan, result="failed", why=error)


def finish_plan(plan: Plan, body: api.Plan, estimate: api.Estimate | None) -> None:
    with global_lock():
        plan.refresh_from_db()
        if plan.state != Plan.State.PLANNING:
            return
        _store(plan, body, estimate)
        _conclude(plan, plan.body or body)


def propose(plan: Plan, summary: str, risks: list[str], touches: Any = None) -> None:
    transition(plan, Plan.State.PROPOSED, expires_at=timezone.now() + REVIEW_TIME)
    text = f"put {plan} up for review: {summary}"
    event = record(None, "plan", text, plan, touches=touches, digest=plan.digest, risks=risks)
    if plan.approvals_needed:
        queue_notification(event)


def _store(plan: Plan, body: api.Plan, estimate: api.Estimate | None) -> None:
    created = {item.address for item in body.changes if item.action in ("create", "replace")}
    plan.blocks = {s.name: s.cidr for s in body.subnets if s.cidr and s.address in created}
    plan.vpc_id, plan.networks = body.vpc_id or "", list(body.networks)
    findings = (*overlap_findings(plan, body), *accepted_drift(plan, body), *body.findings)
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
    now = plan.cluster.latest_snapshot if plan.cluster.built else None
    removes = plan.applies_revision and (plan.deletes or plan.replaces)
    return bool(removes and now and now.endpoints.api not in (None, body.endpoints.api))


def _conclude(plan: Plan, body: api.Plan) -> None:
    cluster = plan.cluster
    observed, errors = drift.observes(body, cluster), drift.blocking(body, cluster)
    # A failed read shows nothing, and so mustn't turn an observed cluster into one of ours.
    if observed or not errors:
        cluster.observed = observed
        cluster.save(update_fields=["observed"])
    if not cluster.built:
        snapshots.save_latest(cluster, body)
    touches = snapshots.search_terms(body.changes)
    if observed and (plan.purpose == Plan.Purpose.IMPORT or not cluster.built):
        transition(plan, Plan.State.IMPORTED)
        snapshots.mark_applied(plan, body)
        drift.save_drift(cluster, body, errors)
        text = f"found that another tool built {cluster}, and only observes it"
        record(None, "plan", text, plan, touches=[item.id for item in body.resources])
    elif errors:
        transition(plan, Plan.State.BLOCKED)
        why = " ".join(error.message for error in errors[:5])
        record(None, "plan", f"blocked {plan}", plan, result=Event.Result.FAILED, why=why)
    elif body.changes or (observed and plan.revision != cluster.applied):
        risks = list(dict.fromkeys(risk.text for item in body.changes for risk in item.risks))
        propose(plan, plan.summary, risks, touches)
    elif accepted := [finding.message for finding in plan.accepts_drift]:
        propose(plan, "accepts drift", accepted, accepted)
    elif not plan.applies_revision:
        transition(plan, Plan.State.EMPTY)
        record(None, "plan", f"found no instance of {cluster} to replace", plan)
    else:
        transition(plan, Plan.State.EMPTY)
        snapshots.mark_applied(plan, body)
        gone = cluster.state == Cluster.State.DESTROYED
        found = (
            f"nothing left of {cluster}" if gone else f"that the account matches {plan.revision}"
        )
        record(None, "plan", f"found {found}", plan)
