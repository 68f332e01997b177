"""Opening a plan for a revision, in place of the cluster's last one."""

import hashlib
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.models import Cluster, Plan, PlanBody, Revision
from clusters.workflow.audit import record
from clusters.workflow.planning import propose
from clusters.workflow.queue import enqueue
from clusters.workflow.transitions import move
from planner import api

_CONCLUDED = ("applied", "empty", "imported", "exported")


def successor_for(user: User, plan: Plan) -> Plan | None:
    """What the first click of a double click opened."""
    later = plan.cluster.plans.filter(pk__gt=plan.pk, state=Plan.State.PLANNING, requester=user)
    return later.filter(purpose=plan.purpose, reason=plan.reason).first()


def renew(user: User, plan: Plan, revision: Revision | None = None) -> Plan:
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
    waiting = last and last.state in ("planning", "proposed", "approved") and not last.overdue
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
        move(last, Plan.State.SUPERSEDED)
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
