"""Verifying the audit log's hash chain."""

from dataclasses import dataclass, replace
from itertools import chain

from django.utils import timezone

from clusters.audit.reading import in_batches
from clusters.models import Event, Verification
from clusters.models.events import GENESIS_HASH, HASHED_FIELDS


@dataclass(frozen=True)
class VerificationResult:
    count: int = 0  # of verified events, from the first on
    head: str = GENESIS_HASH  # the hash of the last of those
    last: int | None = None  # and its ID
    problem: str = ""
    complete: bool = False  # if not, it says nothing of the events after `last`
    failed: int | None = None  # the ID of the event that has the problem


def verify(
    known: str = "", *, after: VerificationResult | None = None, most: int | None = None
) -> VerificationResult:
    """`known` is a hash noted earlier: only that shows a chain that was cut short or redone.

    With `most` it stops after so many events, and its result can be passed as `after` to go on.
    """
    start = after or VerificationResult()
    rest = Event.objects.all() if start.last is None else Event.objects.filter(pk__gt=start.last)
    result, found = start, not known
    for event in chain.from_iterable(in_batches(rest, most)):
        follows = event.previous == result.head or event.unreadable
        if why := fault(event) if follows else "doesn't follow the one before it":
            when = f", of {event.at:%Y-%m-%d %H:%M} UTC," if event.at else ""
            problem = f"Event {event.pk}{when} {why}."
            return replace(result, problem=problem, complete=True, failed=event.pk)
        result = VerificationResult(result.count + 1, event.hash, event.pk)
        found = found or event.hash == known
    if result.count - start.count == most:
        return result
    problem = "" if found else f"No event has the hash {known}: events were removed or rewritten."
    return replace(result, problem=problem, complete=True)


def fault(event: Event) -> str:
    """What is wrong with the event itself, whatever its place in the chain."""
    if event.unreadable:
        fields = " and ".join(f"“{name}”" for name in event.unreadable)
        return f"was altered after it was written, and its {fields} can't be read"
    if event.version not in HASHED_FIELDS:
        return f"has unknown version {event.version}: a newer release wrote it, or it was altered"
    if event.hash != event.compute_hash():
        return "was altered after it was written"
    return ""


def remember(result: VerificationResult) -> None:
    """For the pages. A known hash that wasn't found isn't kept, as it may have been mistyped."""
    if result.failed is not None or not result.problem:
        fields = {"count": result.count, "failed_event_id": result.failed, "at": timezone.now()}
        Verification.objects.update_or_create(fields | {"problem": result.problem}, pk=1)
