"""A change's earlier rounds of review."""

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q

from clusters.changes.accepted_drift import last_built
from clusters.models import Approval, Comment, Plan, Revision


def unapplied_authors(revision: Revision) -> dict[int, int | None]:
    """By ID, of this revision and those that it builds on, back to the last one applied."""
    rows = revision.cluster.revisions.filter(applied_at=None).values_list("pk", "parent", "author")
    unapplied = {pk: (parent, author) for pk, parent, author in rows}
    authors: dict[int, int | None] = {}
    pk = revision.pk
    while pk in unapplied:
        parent, authors[pk] = unapplied[pk]
        pk = parent
    return authors


def sent_back(plan: Plan) -> Plan | None:
    """A rejected plan whose revision this one would make the applied one, perhaps edited."""
    cluster, revision = plan.cluster, plan.revision
    if plan.destroy or revision.pk == cluster.applied_id:
        return None
    rejected = Plan.objects.filter(
        cluster__account=cluster.account_id,
        cluster__name=cluster.name,
        state=Plan.State.REJECTED,
        revision__applied_at=None,
    )
    # With nothing applied to compare with, any revision may be the rejected one in other words.
    if (last := last_built(cluster)) and last.applied_id:
        same = Q(revision__manifest=revision.manifest)
        rejected = rejected.filter(same | Q(revision__in=list(unapplied_authors(revision))))
    return rejected.first()


def earlier_round(plan: Plan, user: User) -> tuple[Plan | None, bool]:
    """The latest round that this user decided on, else that anybody did; and whether they did."""
    if not plan.previous_id:
        return None, False
    objections = Comment.objects.filter(plan=OuterRef("pk"), asks_for_changes=True)
    approvals = Approval.objects.filter(plan=OuterRef("pk"))
    others = plan.cluster.plans.filter(pk__lt=plan.pk, purpose=plan.purpose)
    rows = others.annotate(
        mine=Exists(objections.filter(author=user)) | Exists(approvals.filter(approver=user)),
        decided=Exists(objections) | Exists(approvals),
    ).values_list("pk", "previous", "mine", "decided")
    rounds = {pk: rest for pk, *rest in rows}
    pk, by_anybody = plan.previous_id, None
    while pk in rounds:
        previous, mine, decided = rounds[pk]
        if mine:
            return others.get(pk=pk), True
        by_anybody = by_anybody or (pk if decided else None)
        pk = previous
    return (others.get(pk=by_anybody) if by_anybody else None), False
