"""From a request to a plan that awaits review: opening it, and storing what was computed."""

import hashlib
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from clusters import backends
from clusters.audit.log import Actor, global_lock, record, user_of
from clusters.audit.notifications import queue_notification
from clusters.backends.base import Backend, Review
from clusters.changes import kops_plans
from clusters.changes.accepted_drift import accepted_drift
from clusters.changes.approvals import REVIEW_TIME, ticks_of, violations_of
from clusters.changes.change_sets.events import announce_review, record_join
from clusters.changes.cidr_reservations import overlap_findings
from clusters.changes.cluster_settings import protect_in_production
from clusters.changes.replacing import require_announced
from clusters.changes.rounds import sent_back, unapplied_authors
from clusters.inventory import destroy_previews, drift, kops, snapshots
from clusters.models import (
    AppliedBy,
    Cluster,
    Event,
    Member,
    Plan,
    PlanBody,
    Revision,
    Token,
)
from clusters.models.transitions import transition
from clusters.queue import enqueue
from planner import api

_CONCLUDED = ("applied", "empty", "imported", "exported")
_ENDED_BY_PLANNING = ("empty", "imported", "blocked", "error")


def pending_successor(user: User, plan: Plan) -> Plan | None:
    """What the first click of a double click opened, which a worker may have computed by now."""
    later = plan.cluster.plans.filter(pk__gt=plan.pk).last()
    same = later and later.requester == user and later.reason == plan.reason
    return later if later and same and later.pk == plan.cluster.latest_plan_id else None


def replan(user: User, plan: Plan, revision: Revision | None = None, purpose: str = "") -> Plan:
    authors = () if plan.state in _CONCLUDED else plan.authors.values_list("pk", flat=True)
    successor = open_plan(
        user,
        revision or plan.revision,
        plan.reason,
        purpose or plan.purpose,
        options=plan.options,
        authors=authors,
        afresh=revision in (None, plan.revision) and not purpose,
        seen_plan=plan.pk,
        git=plan.git if revision in (None, plan.revision) else None,
        ticket=plan.ticket,
    )
    member = Member.objects.filter(plan=plan).in_unended_set().first()
    if member and plan.state not in _CONCLUDED and successor != plan:
        member.plan, member.problem = successor, ""
        member.save(update_fields=["plan", "problem"])
        record_join(user, member.change_set, successor)
    return successor


def _is_repeated(actor: Actor, last: Plan, reason: str, seen_plan: int | None) -> bool:
    """Whether asking for what `last` does is a double click, or a CI job that ran twice."""
    waiting = last.state in Plan.NOT_BEGUN and not last.is_expired
    if isinstance(actor, Token):
        return waiting
    # A quick worker may have finished with the first click's plan.
    overtaken = last.state in _ENDED_BY_PLANNING and seen_plan not in (None, last.pk)
    return (waiting or overtaken) and (last.requester, last.reason) == (actor, reason)


def open_plan(
    actor: Actor,
    revision: Revision,
    reason: str,
    purpose: str = Plan.Purpose.CHANGE,
    *,
    options: dict[str, Any] | None = None,
    authors: Iterable[int] = (),
    afresh: bool = False,
    seen_plan: int | None = None,
    git: dict[str, str] | None = None,
    ticket: str = "",
    queued: bool = True,
) -> Plan:
    """Unless it is `queued`, the caller enqueues it together with others."""
    user, cluster = user_of(actor), Cluster.objects.get(pk=revision.cluster_id)
    last, asked = cluster.latest_plan, (revision, purpose, options or {})
    same = last and not afresh and (last.revision, last.purpose, last.options) == asked
    if last and same and _is_repeated(actor, last, reason, seen_plan):
        return last
    require_announced(actor, cluster, seen_plan)
    plan = cluster.plans.create(
        revision=revision,
        base=cluster.base,
        purpose=purpose,
        applied_by=cluster.applied_by,
        options=options or {},
        reason=reason,
        git=git,
        ticket=ticket,
        requester=user,
        requester_name=user.username,
        approvals_needed=cluster.account.approvals_for(destroy=purpose == Plan.Purpose.DESTROY),
        previous=last if last and last.state not in _CONCLUDED else None,
    )
    plan.authors.set({user.pk, *authors, *filter(None, unapplied_authors(revision).values())})
    cluster.head, cluster.latest_plan = revision, plan
    cluster.save(update_fields=["head", "latest_plan"])
    backend = backends.for_plan(plan)
    again = afresh and backend.editable
    text = f"planned {revision} of {cluster} again" if again else backend.requested
    sha256 = hashlib.sha256(revision.manifest.encode()).hexdigest()
    record(actor, "request", text, plan, reason=reason, manifest_sha256=sha256)
    if last and last.is_open:
        transition(last, Plan.State.SUPERSEDED)
        record(actor, "supersede", f"replaced {last} with {plan}", last)
        announce_review(last)
    if backend.applies_revision and not cluster.built:
        protect_in_production(cluster)
    if not backend.reads_aws:
        finish_plan(plan, backend.make_plan(cluster.account.access()), None)
    elif queued:
        enqueue("make_plan", plan.pk)
    return plan


def accepted_by(plan: Plan, body: api.Plan) -> list[api.Finding]:
    """The drift that it would accept. A plan with errors may lack resources that are there."""
    backend = backends.for_plan(plan)
    whole = backend.applies_revision and not backend.blocking_findings(body)
    return accepted_drift(plan, body) if whole and not backend.imports(body) else []


def _imports(plan: Plan, backend: Backend, body: api.Plan) -> bool:
    """An import needs no approval, so the state store must bear it out.

    Only the first may do without, since no edit can be planned until the store can be read.
    """
    confirmed = body.kops and body.kops.files and not api.unstored(plan.revision.sources, body.kops)
    unread = not (plan.cluster.built or (body.kops and body.kops.files))
    return backend.imports(body) and bool(confirmed or unread)


def fail_plan(plan: Plan, error: str) -> None:
    with global_lock():
        plan.refresh_from_db()
        if plan.state == Plan.State.PLANNING:
            transition(plan, Plan.State.ERROR, error=error)
            record(None, "plan", f"couldn't compute {plan}", plan, result="failed", why=error)
            announce_review(plan)


def finish_plan(plan: Plan, body: api.Plan, estimate: api.Estimate | None) -> None:
    with global_lock():
        plan.refresh_from_db()
        if plan.state != Plan.State.PLANNING:
            return
        _detect_kops(plan, body)
        backend = backends.for_plan(plan)
        if plan.cluster.built_by_kops:
            kops_plans.observe(plan, body)
            body = kops_plans.completed(plan, body, imports=backend.imports(body))
        _conclude(plan, backend, _store(plan, backend, body, estimate))
        announce_review(plan)


def _detect_kops(plan: Plan, body: api.Plan) -> None:
    """Planning finds out whether kops built the cluster. If it did, it goes on applying it."""
    cluster = plan.cluster
    if plan.purpose == Plan.Purpose.IMPORT and not body.observed:
        plan.purpose = Plan.Purpose.CHANGE
    # A stray resource of kops only blocks a cluster that Sheerplan built.
    if cluster.built and not cluster.built_by_kops:
        return
    if body.observed != cluster.built_by_kops and (body.observed or not body.errors):
        # A failed read proves nothing.
        cluster.built_by_kops = body.observed
        cluster.applied_by = AppliedBy.KOPS if body.observed else AppliedBy.SHEERPLAN
        cluster.save(update_fields=["built_by_kops", "applied_by"])
        plan.applied_by = cluster.applied_by


def _store(plan: Plan, backend: Backend, body: api.Plan, estimate: api.Estimate | None) -> api.Plan:
    created = {item.address for item in body.changes if item.action in ("create", "replace")}
    plan.subnet_cidrs = {s.name: s.cidr for s in body.subnets if s.cidr and s.address in created}
    plan.vpc_id, plan.vpc_cidrs = body.vpc_id or "", list(body.networks)
    findings = (*overlap_findings(plan, body), *accepted_by(plan, body), *body.findings)
    body = body.model_copy(update={"findings": findings})
    counts = backend.counts(body)
    plan.creates, plan.updates = counts["create"], counts["update"]
    plan.replaces, plan.deletes = counts["replace"], counts["delete"]
    plan.risk_topics = sorted({risk.topic for risk in body.risks})
    if body.setting_changes is not None:
        plan.changed_settings = len(body.setting_changes)
    loses_api = backend.applies_revision and _loses_api_address(plan, body)
    plan.needs_typed_name = plan.destroy or "data loss" in plan.risk_topics or loses_api
    plan.digest, plan.planned_at = body.digest, timezone.now()
    errors = tuple(f"{one.message} {one.fix}" for one in backend.blocking_findings(body)[:3])
    more = {"ticks": ticks_of(body), "errors": errors}
    plan.facts = plan.facts_of(body, estimate).model_copy(update=more)
    plan.facts_data = plan.facts.model_dump(mode="json")
    plan.save()
    PlanBody.objects.create(
        plan=plan,
        data=body.model_dump(mode="json"),
        estimate=estimate.model_dump(mode="json") if estimate else None,
    )
    plan.body = body
    return body


def _loses_api_address(plan: Plan, body: api.Plan) -> bool:
    removes = plan.cluster.built and (plan.deletes or plan.replaces)
    now = plan.cluster.latest_snapshot if removes else None
    return bool(now and now.endpoints.api not in (None, body.endpoints.api))


def _conclude(plan: Plan, backend: Backend, body: api.Plan) -> None:
    cluster, errors = plan.cluster, backend.blocking_findings(body)
    accepted = [finding.message for finding in plan.accepts_drift]
    if backend.applies_revision and not cluster.built:
        snapshots.save_latest(cluster, body)
    if plan.destroy:
        destroy_previews.save_preview(cluster.pk, body, plan.created_at)
    if _imports(plan, backend, body):
        transition(plan, Plan.State.IMPORTED)
        text = f"found that kops built {cluster}, and will only read it"
        if cluster.built:
            text = f"took {plan.revision} of {cluster} from its state store, without an approval"
        record(None, "plan", text, plan, touches=[i.id for i in body.resources], **_settings(plan))
        snapshots.mark_applied(plan, body)
        drift.save_drift(cluster, kops.drift_of(cluster, body), errors)
    elif errors:
        transition(plan, Plan.State.BLOCKED)
        why = " ".join(error.message for error in errors[:5])
        record(None, "plan", f"blocked {plan}", plan, result=Event.Result.FAILED, why=why)
        if cluster.built and body.kops and (cluster.unapproved_since or cluster.stored_id):
            drift.queue_check(cluster)
    elif review := backend.review(body):
        if accepted:
            review = Review(f"{review.summary}, and accepts drift", [*accepted, *review.risks])
        _propose(plan, review, [*snapshots.search_terms(body.changes), *accepted])
    elif accepted:
        _propose(plan, Review("accepts drift", accepted), accepted)
    elif backend.applies_revision and (rejected := sent_back(plan)):
        _propose(plan, Review(f"{plan.summary}, but {rejected} was sent back", []), None)
    else:
        transition(plan, Plan.State.EMPTY)
        if backend.applies_revision:
            snapshots.mark_applied(plan, body)
        if body.preview and body.changes:  # drift that kops doesn't mind
            drift.save_drift(cluster, body, errors)
        record(None, "plan", f"found that {backend.goal}", plan, **_settings(plan))


def _propose(plan: Plan, review: Review, touches: Any) -> None:
    deadline, needed = timezone.now() + REVIEW_TIME, plan.approvals_required
    transition(plan, Plan.State.PROPOSED, expires_at=deadline, approvals_needed=needed)
    text = f"put {plan} up for review: {review.summary}"
    details = {"digest": plan.digest, "risks": review.risks, **_settings(plan)}
    details |= violations_of(plan)
    event = record(None, "plan", text, plan, touches=touches, **details)
    if plan.approvals_needed and not Member.objects.filter(plan=plan, change_set__announced=False):
        queue_notification(event)


def _settings(plan: Plan) -> dict[str, Any]:
    changes = plan.body.setting_changes if plan.body else None
    return {"settings": [change.summary for change in changes]} if changes else {}
