"""Appending to the history, reading all of it, and checking its hash chain."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import QuerySet

from clusters.models import Account, Cluster, Event, Plan, Run
from clusters.models.events import FIRST, HASHED

Subject = Account | Cluster | Plan | Run

LONGEST_PAUSE = "60s"  # of the lock's holder, whose machine may have vanished
BATCH = 200  # events in memory at once
_LOCK = int.from_bytes(b"sheerpln")
_TERM = re.compile(
    r"\b[a-z]+(?:-[a-z]+)?-[0-9a-f]{8,17}\b"  # sg-0123abcd
    r"|\b\d{1,3}(?:\.\d{1,3}){3}(?:/\d{1,2})?"
    r"|(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}/\d{1,3}"
)


@contextmanager
def exclusively() -> Iterator[None]:
    """One change of state at a time, as the hash chain needs. SQLite's BEGIN IMMEDIATE is that."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT set_config('idle_in_transaction_session_timeout', %s, true), "
                    "pg_advisory_xact_lock(%s)",
                    [LONGEST_PAUSE, _LOCK],
                )
        yield


def token_of(user: User | None) -> str:
    """The name of the API token through which this user acts, if any."""
    return getattr(user, "token_name", "")


def record(
    actor: User | None,
    action: str,
    text: str,
    subject: Subject | None = None,
    *,
    result: str = Event.Result.OK,
    touches: Any = None,
    **details: Any,
) -> Event:
    """No actor means Sheerplan itself. IDs and CIDRs anywhere in `touches` become searchable."""
    run = subject if isinstance(subject, Run) else None
    plan = run.plan if run else subject if isinstance(subject, Plan) else None
    cluster = plan.cluster if plan else subject if isinstance(subject, Cluster) else None
    account = cluster.account if cluster else subject if isinstance(subject, Account) else None
    event = Event(
        action=action,
        result=result,
        text=text,
        actor_id=actor.pk if actor else None,
        actor_name=actor.username if actor else "Sheerplan",
        token_name=token_of(actor),
        account_id=account.pk if account else None,
        account_name=account.alias if account else "",
        cluster_id=cluster.pk if cluster else None,
        cluster_name=cluster.name if cluster else "",
        plan_id=plan.pk if plan else None,
        run_id=run.pk if run else None,
        details=details,
        terms="".join(f" {term} " for term in sorted(set(_TERM.findall(json.dumps(touches))))),
    )
    with exclusively():
        event.previous = Event.objects.values_list("hash", flat=True).first() or FIRST
        event.hash = event.work_out_hash()
        event.save()
    return event


def record_download(user: User, subject: Subject | None, what: str) -> None:
    record(user, "download", f"downloaded {what}", subject)


def in_batches(events: QuerySet[Event], most: int | None = None) -> Iterator[list[Event]]:
    """Oldest first. Only IDs go through the cursor, since PostgreSQL copies all that one holds."""
    ids = events.order_by("pk").values_list("pk", flat=True)[:most].iterator()
    while batch := list(islice(ids, BATCH)):
        yield list(Event.objects.filter(pk__in=batch).order_by("pk"))


@dataclass(frozen=True)
class Verdict:
    count: int = 0  # of events that hold, from the first on
    head: str = FIRST  # the hash of the last of those
    last: int | None = None  # and its ID
    problem: str = ""
    complete: bool = False  # if not, it says nothing of the events after `last`


def verify(known: str = "", *, after: Verdict | None = None, most: int | None = None) -> Verdict:
    """`known` is a hash noted earlier: only that shows a chain that was cut short or redone.

    With `most` it stops after so many events, and its verdict can be passed as `after` to go on.
    """
    start = after or Verdict()
    rest = Event.objects.all() if start.last is None else Event.objects.filter(pk__gt=start.last)
    verdict, found = start, not known
    for event in chain.from_iterable(in_batches(rest, most)):
        if fault := _fault(event, verdict.head):
            problem = f"Event {event.pk}, of {event.at:%Y-%m-%d %H:%M} UTC, {fault}."
            return replace(verdict, problem=problem, complete=True)
        verdict = Verdict(verdict.count + 1, event.hash, event.pk)
        found = found or event.hash == known
    if verdict.count - start.count == most:
        return verdict
    problem = "" if found else f"No event has the hash {known}: events were removed or rewritten."
    return replace(verdict, problem=problem, complete=True)


def _fault(event: Event, previous: str) -> str:
    if event.previous != previous:
        return "doesn't follow the one before it"
    if event.version not in HASHED:
        return f"has unknown version {event.version}: a newer release wrote it, or it was altered"
    if event.hash != event.work_out_hash():
        return "was altered after it was written"
    return ""
