"""What a plan needs before it may be applied, and whether it has that."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from clusters.models import Approval, Grant, Plan, Role
from clusters.models.transitions import move

REVIEW_TIME = timedelta(days=7)
APPROVAL_TIME = timedelta(hours=24)


@dataclass(frozen=True)
class Confirmations:
    ticks: dict[str, str]  # key -> wording
    typed_name: str | None


def confirmations(plan: Plan) -> Confirmations:
    """What an approver must tick and type."""
    changes = plan.body.changes if plan.body else ()
    going = {item.address: item for item in changes if item.action in ("delete", "replace")}
    # A part that goes with its parent gets no box: too many would make ticking a reflex.
    destructive = [i for i in going.values() if not (i.area == "part" and i.parent in going)]
    labels = {f"{item.action}:{item.kind}": item for item in destructive}
    counts = Counter(f"{item.action}:{item.kind}" for item in destructive)
    ticks = {
        key: f"{str(item.action).capitalize()} {counts[key]} × {item.label}"
        for key, item in sorted(labels.items())
    }
    return Confirmations(ticks, plan.cluster.name if plan.needs_typed_name else None)


def valid_approvals(plan: Plan) -> list[Approval]:
    """Unexpired, for this very digest, and by people who could still give them now."""
    given = plan.approvals.standing().filter(digest=plan.digest)
    grants = Grant.objects.filter(account=plan.cluster.account_id, user__is_active=True)
    if plan.approvals_needed:
        approvers = grants.filter(role=Role.APPROVER).values("user")
        given = given.filter(approver__in=approvers, independent=True)
        return list(given.exclude(approver__in=plan.authors.all()))
    deciders = grants.filter(role__in=[Role.ENGINEER, Role.APPROVER]).values("user")
    return list(given.filter(approver__in=deciders))


def approvals_missing(plan: Plan) -> int:
    """Where the policy asks for no second person, somebody must still confirm the plan."""
    needed = max(plan.approvals_needed, plan.cluster.account.approvals_for(destroy=plan.destroy), 1)
    return max(needed - len(valid_approvals(plan)), 0)


def settle(plan: Plan) -> None:
    """Bring a waiting plan's state and deadline in line with the approvals that it has."""
    missing = approvals_missing(plan)
    if plan.state == Plan.State.PROPOSED and not missing:
        deadline = min(approval.expires_at for approval in valid_approvals(plan))
        move(plan, Plan.State.APPROVED, expires_at=deadline)
    elif plan.state == Plan.State.APPROVED and missing and not plan.overdue:
        move(
            plan, Plan.State.PROPOSED, expires_at=(plan.planned_at or plan.created_at) + REVIEW_TIME
        )
