"""Appending to the audit log, under the lock that orders all changes of state."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction

from clusters.audit import audience, plan_details, reading
from clusters.models import Account, Cluster, Event, Plan, Run, Token
from clusters.models.events import GENESIS_HASH

Actor = User | Token  # an API token acts for its owner
Subject = Account | Cluster | Plan | Run

LONGEST_PAUSE = "60s"  # of the lock's holder, whose host may have vanished
_LOCK = int.from_bytes(b"sheerpln")
_TERM = re.compile(
    r"\b[a-z]+(?:-[a-z]+)?-[0-9a-f]{8,17}\b"  # sg-0123abcd
    r"|\b\d{1,3}(?:\.\d{1,3}){3}(?:/\d{1,2})?"
    r"|(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}/\d{1,3}"
)


@contextmanager
def global_lock() -> Iterator[None]:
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


def user_of(actor: Actor) -> User:
    return actor.owner if isinstance(actor, Token) else actor


def record(
    actor: Actor | None,
    action: str,
    text: str,
    subject: Subject | None = None,
    *,
    result: str = Event.Result.OK,
    touches: Any = None,
    about: audience.About | None = None,
    **details: Any,
) -> Event:
    """No actor means Sheerplan itself. IDs and CIDRs anywhere in `touches` become searchable.

    `about` is the user whom it concerns, for events of users, their roles, tokens and sign-ins.
    """
    run = subject if isinstance(subject, Run) else None
    plan = run.plan if run else subject if isinstance(subject, Plan) else None
    cluster = plan.cluster if plan else subject if isinstance(subject, Cluster) else None
    account = cluster.account if cluster else subject if isinstance(subject, Account) else None
    user = user_of(actor) if actor else None
    event = Event(
        action=action,
        result=result,
        text=text,
        actor_id=user.pk if user else None,
        actor_name=user.username if user else "Sheerplan",
        token_name=actor.name if isinstance(actor, Token) else "",
        account_id=account.pk if account else None,
        account_name=account.alias if account else "",
        cluster_id=cluster.pk if cluster else None,
        cluster_name=cluster.name if cluster else "",
        plan_id=plan.pk if plan else None,
        run_id=run.pk if run else None,
        details=details,
        terms="".join(f" {term} " for term in sorted(set(_TERM.findall(json.dumps(touches))))),
    )
    with global_lock():
        event.details |= plan_details.for_event(event)
        event.previous = _head()
        event.hash = event.compute_hash()
        event.save()
        audience.settle(event, user, about)
    return event


def _head() -> str:
    """The newest hash. An altered one must not stop every action, so a stand-in takes its place."""
    for newest in reading.read(Event.objects.only("hash")[:1]):
        usable = newest.hash and not Event.objects.filter(previous=newest.hash).exists()
        return newest.hash if usable else f"the unknown hash of event {newest.pk}"
    return GENESIS_HASH


def record_download(actor: Actor, subject: Subject | None, what: str) -> None:
    record(actor, "download", f"downloaded {what}", subject)
