"""What a plan needs before it may be applied, and whether it has that."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from clusters.audit import reading
from clusters.audit.log import record
from clusters.models import Account, Approval, Event, Plan
from clusters.models.transitions import transition
from clusters.permissions.errors import Refused
from planner import api

REVIEW_TIME = timedelta(days=7)
APPROVAL_TIME = timedelta(hours=24)
LATE_START = timedelta(hours=2)  # for which approvals outlast the time that a plan is scheduled for

STARTS = ("apply", "hand_over", "unprotect")  # the events that name the approvers who counted
_CARRIED_OUT = (Plan.State.APPLYING, Plan.State.APPLIED, Plan.State.EXPORTED)
_CLOSED: dict[str, str] = {
    Plan.State.REJECTED: "the plan was sent back",
    Plan.State.WITHDRAWN: "the plan was withdrawn",
    Plan.State.SUPERSEDED: "the plan was superseded",
    Plan.State.EXPIRED: "the plan expired",
    Plan.State.STALE: "the plan went stale",
}


@dataclass(frozen=True)
class Confirmations:
    ticks: dict[str, str]  # key -> wording
    typed_name: str | None

    def require(self, ticks: Collection[str], typed_name: str) -> None:
        if unticked := "; ".join(words for key, words in self.ticks.items() if key not in ticks):
            raise Refused(f"Tick each kind of delete or replace. Not ticked: {unticked}.")
        if self.typed_name and typed_name.strip() != self.typed_name:
            raise Refused(f"Type the cluster's name, {self.typed_name}, to confirm.")


def confirmations(plan: Plan) -> Confirmations:
    """What an approver must tick and type."""
    ticks = ticks_of(plan.body) if plan.body else {}
    return Confirmations(ticks, plan.cluster.name if plan.needs_typed_name else None)


def ticks_of(body: api.Plan) -> dict[str, str]:
    changes = body.changes
    # A part that goes with its parent gets no box: too many would make ticking a reflex.
    destructive = [i for i in changes if i.action in ("delete", "replace") and not i.deleted_with]
    labels = {f"{item.action}:{item.kind}": item for item in destructive}
    counts = Counter(f"{item.action}:{item.kind}" for item in destructive)
    ticks = {
        key: f"{str(item.action).capitalize()} {counts[key]} × {item.label}"
        for key, item in sorted(labels.items())
    }
    preview = body.preview
    deleted = Counter(c.kind for c in (preview.changes if preview else ()) if c.action == "delete")
    ticks |= {f"kops:{kind}": f"Delete {count} × {kind}" for kind, count in sorted(deleted.items())}
    return ticks


class Standing(NamedTuple):
    approval: Approval
    void: str  # why it doesn't count; empty if it does


def standing(plan: Plan) -> list[Standing]:
    """Which approvals count: now or, of a plan that was carried out, when that began."""
    if not is_settled(plan.state):
        return [Standing(*judged) for judged in plan.judged_approvals().items()]
    starts = Event.objects.filter(plan_id=plan.pk, action__in=STARTS, result=Event.Result.OK)
    last = reading.read(starts.only("details")[:1])
    approvers = last[0].details.get("approvers", ()) if last else ()
    return settled_standing(plan.state, list(plan.approvals.all()), approvers)


def is_settled(state: str) -> bool:
    """Whether time and today's roles no longer bear on the approvals of such a plan."""
    return state in _CLOSED or state in _CARRIED_OUT


def settled_standing(state: str, given: list[Approval], approvers: Iterable[str]) -> list[Standing]:
    """`approvers` are those that the plan's last event among `STARTS` names."""
    if state in _CLOSED:
        return [Standing(a, recorded_reason(a) or _CLOSED[state]) for a in given]
    latest = {approval.approver_name: approval for approval in given}
    counted = {latest.get(name) for name in approvers}
    lapsed = "it no longer held when the plan was applied"
    return [Standing(a, "" if a in counted else recorded_reason(a) or lapsed) for a in given]


def recorded_reason(approval: Approval) -> str:
    return "it was withdrawn" if approval.withdrawn_at else approval.void_reason


def _record_void_approvals(plan: Plan) -> None:
    judged = plan.judged_approvals()
    for approval in plan.approvals.current():
        if why := judged[approval]:
            approval.void_reason = why
            approval.save(update_fields=["void_reason"])
            name = approval.approver_name
            text, pk = f"voided the approval of {plan} by {name}", approval.approver_id
            record(None, "void_approval", text, plan, approver=name, approver_id=pk, why=why)


def sync_approval_state(plan: Plan) -> None:
    """Bring a waiting plan's state and deadline in line with the approvals that it has."""
    _record_void_approvals(plan)
    missing = plan.approvals_missing()
    if plan.state == Plan.State.PROPOSED and not missing:
        valid = plan.valid_approvals()
        deadline = min(one.expires_at for one in [a for a in valid if a.emergency] or valid)
        transition(plan, Plan.State.APPROVED, expires_at=deadline)
    elif plan.state == Plan.State.APPROVED and missing and not plan.is_expired:
        transition(
            plan, Plan.State.PROPOSED, expires_at=(plan.planned_at or plan.created_at) + REVIEW_TIME
        )


def tighten(account: Account) -> None:
    """A stricter policy or guardrail holds for open plans too; a looser one only for new plans."""
    for plan in Plan.objects.filter(state__in=Plan.OPEN, cluster__account=account):
        plan.approvals_needed = plan.approvals_required
        plan.save(update_fields=["approvals_needed"])
        sync_approval_state(plan)


def violations_of(plan: Plan) -> dict[str, Any]:
    """For an event's details. The guardrails may change between a plan's events."""
    by_text = {f"{one.effect}: {one.text}": one for one in plan.violations}
    forbidden_by = {text: one.rule for text, one in by_text.items() if one.forbids}
    return {"guardrails": [*by_text], "forbidden_by": forbidden_by} if by_text else {}
