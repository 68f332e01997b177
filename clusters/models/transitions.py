"""Every change of state that a plan or a run may make."""

from typing import Any

from django.utils import timezone

from clusters.models import Plan, Run

_DROPPED = {"withdrawn", "superseded"}
TRANSITIONS: dict[type[Plan | Run], dict[str, set[str]]] = {
    Plan: {
        "planning": {"proposed", "empty", "imported", "blocked", "error", *_DROPPED},
        "proposed": {"approved", "rejected", "expired", "stale", *_DROPPED},
        "approved": {"applying", "applied", "exported", "proposed", "rejected", "expired"}
        | {"stale", *_DROPPED},
        "exported": {"applied", "stale", *_DROPPED},
        # Back to "approved" when its run ended before the first write.
        "applying": {"applied", "failed", "stale", "approved"},
        "failed": {"applying", "stale", *_DROPPED},
    },
    Run: {
        "queued": {"running", "stopped", "refused", "interrupted"},
        "running": {"done", "failed", "stopped", "interrupted", "stale", "refused"},
    },
}


def transition(row: Plan | Run, state: str, **fields: Any) -> None:
    """Callers hold the lock and have checked the rules, so a move that fails here is a bug."""
    model = type(row)
    table = TRANSITIONS[model]
    fields["state"] = state
    if state not in table:
        fields["ended_at"] = timezone.now()
    unmoved = model.objects.filter(pk=row.pk, state=row.state)
    if state not in table.get(row.state, ()) or not unmoved.update(**fields):
        raise RuntimeError(f"{row} can't go from {row.state} to {state}")
    for name, value in fields.items():
        setattr(row, name, value)
