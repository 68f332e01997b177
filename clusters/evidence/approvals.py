"""A plan's approvals as its events have them, and which of them count."""

from datetime import datetime

from django.utils import timezone

from clusters.changes import approvals
from clusters.evidence.records import ApprovalRecord
from clusters.evidence.sources import Sources
from clusters.models import Approval, Event, Plan

_FIELDS = ("approver_name", "digest", "confirmed", "independent", "emergency")
_WHAT = "the approvals"


def approvals_of(plan: Plan, state: str, sources: Sources) -> list[ApprovalRecord]:
    runs = _replay(sources)
    given = list(runs)
    judged: dict[Approval, str] = sources.load(_WHAT, plan.judged_approvals, {})
    match = sources.agrees(_WHAT, list(map(_compared, judged)), list(map(_compared, given)))
    if approvals.is_settled(state):
        starts = sources.done(*approvals.STARTS)
        approvers = starts[-1].details["approvers"] if starts else []
        void = [each.void for each in approvals.settled_standing(state, given, approvers)]
    else:
        if given:  # that depends on the time and on today's roles
            sources.not_covered["whether the approvals still hold, while the plan is open"] = None
        void = list(judged.values()) if match else [_why_void(a, timezone.now()) for a in given]
    return [
        ApprovalRecord(
            **{name: getattr(approval, name) for name in (*_FIELDS, "created_at", "withdrawn_at")},
            void=bool(why),
            void_reason=why,
            runs=runs[approval],
        )
        for approval, why in zip(given, void, strict=True)
    ]


def _compared(approval: Approval) -> list[object]:
    return [approvals.recorded_reason(approval), *(getattr(approval, name) for name in _FIELDS)]


def _why_void(approval: Approval, at: datetime) -> str:
    return approvals.recorded_reason(approval) or (
        "it expired" if approval.expires_at <= at else ""
    )


def _replay(sources: Sources) -> dict[Approval, list[int]]:
    """Approvals that are never saved, each with the runs that were started under it."""
    runs: dict[Approval, list[int]] = {}
    for event in sources.done("approve", "withdraw_approval", "void_approval", "apply"):
        if event.action == "approve":
            runs[_given(event)] = []
        elif event.action == "withdraw_approval":
            for approval in _held(list(runs), event.actor_name, event.at):
                approval.withdrawn_at = event.at
        elif event.action == "void_approval":
            for approval in _held(list(runs), event.details["approver"], event.at)[:1]:
                approval.void_reason = event.details["why"]
        elif event.run_id:
            latest = {approval.approver_name: started for approval, started in runs.items()}
            for name in latest.keys() & event.details["approvers"]:
                latest[name].append(event.run_id)
    return runs


def _given(event: Event) -> Approval:
    stated = event.details.get("expires_at")
    return Approval(
        pk=event.pk,
        approver_name=event.actor_name,
        digest=event.details["digest"],
        confirmed=event.details["confirmed"],
        independent=event.text.startswith("approved"),
        created_at=event.at,
        emergency=event.details.get("emergency", False),
        expires_at=datetime.fromisoformat(stated) if stated else event.at + approvals.APPROVAL_TIME,
    )


def _held(given: list[Approval], name: str, at: datetime) -> list[Approval]:
    """A user's last approval and, if it still holds, a confirmation that came before it."""
    theirs = [approval for approval in given if approval.approver_name == name]
    return [a for a in theirs[:-1] if not (a.independent or _why_void(a, at))] + theirs[-1:]
