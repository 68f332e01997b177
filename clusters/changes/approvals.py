"""What a plan needs before it may be applied, and whether it has that."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from clusters.models import Plan
from clusters.models.transitions import transition

REVIEW_TIME = timedelta(days=7)
APPROVAL_TIME = timedelta(hours=24)


@dataclass(frozen=True)
class Confirmations:
    ticks: dict[str, str]  # key -> wording
    typed_name: str | None


def confirmations(plan: Plan) -> Confirmations:
    """What an approver must tick and type."""
    changes = plan.body.changes if plan.body else ()
    # A part that goes with its parent gets no box: too many would make ticking a reflex.
    destructive = [i for i in changes if i.action in ("delete", "replace") and not i.deleted_with]
    labels = {f"{item.action}:{item.kind}": item for item in destructive}
    counts = Counter(f"{item.action}:{item.kind}" for item in destructive)
    ticks = {
        key: f"{str(item.action).capitalize()} {counts[key]} × {item.label}"
        for key, item in sorted(labels.items())
    }
    return Confirmations(ticks, plan.cluster.name if plan.needs_typed_name else None)


def sync_approval_state(plan: Plan) -> None:
    """Bring a waiting plan's state and deadline in line with the approvals that it has."""
    missing = plan.approvals_missing()
    if plan.state == Plan.State.PROPOSED and not missing:
        deadline = min(approval.expires_at for approval in plan.valid_approvals())
        transition(plan, Plan.State.APPROVED, expires_at=deadline)
    elif plan.state == Plan.State.APPROVED and missing and not plan.is_expired:
        transition(
            plan, Plan.State.PROPOSED, expires_at=(plan.planned_at or plan.created_at) + REVIEW_TIME
        )
