"""Reading the whole audit log in batches, and verifying its hash chain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from django.db.models import QuerySet

from clusters.models import Event
from clusters.models.events import GENESIS_HASH, HASHED_FIELDS

BATCH = 200  # events in memory at once


def in_batches(events: QuerySet[Event], most: int | None = None) -> Iterator[list[Event]]:
    """Oldest first. Only IDs go through the cursor, since PostgreSQL copies all that one holds."""
    ids = events.order_by("pk").values_list("pk", flat=True)[:most].iterator()
    while batch := list(islice(ids, BATCH)):
        yield list(Event.objects.filter(pk__in=batch).order_by("pk"))


@dataclass(frozen=True)
class VerificationResult:
    count: int = 0  # of verified events, from the first on
    head: str = GENESIS_HASH  # the hash of the last of those
    last: int | None = None  # and its ID
    problem: str = ""
    complete: bool = False  # if not, it says nothing of the events after `last`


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
        if fault := _fault(event, result.head):
            problem = f"Event {event.pk}, of {event.at:%Y-%m-%d %H:%M} UTC, {fault}."
            return replace(result, problem=problem, complete=True)
        result = VerificationResult(result.count + 1, event.hash, event.pk)
        found = found or event.hash == known
    if result.count - start.count == most:
        return result
    problem = "" if found else f"No event has the hash {known}: events were removed or rewritten."
    return replace(result, problem=problem, complete=True)


def _fault(event: Event, previous: str) -> str:
    if event.previous != previous:
        return "doesn't follow the one before it"
    if event.version not in HASHED_FIELDS:
        return f"has unknown version {event.version}: a newer release wrote it, or it was altered"
    if event.hash != event.compute_hash():
        return "was altered after it was written"
    return ""
