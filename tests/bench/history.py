"""A long audit log with a valid chain, written straight into the table."""

import hashlib
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from clusters.models.events import GENESIS_HASH, HASHED_FIELDS

PER_PLAN = 50  # events, of which about six are the plan's own
SPAN = timedelta(days=730)
REASONS = (
    "More nodes for the end-of-month batch jobs",
    "Move the workers to a newer machine type",
    "Let the new office reach the API",
    "Scale down after the load test",
    "Add an instance group for the search indexers",
    "Larger root volumes, since image pulls fill them",
    "Roll out the patched image",
)
BLANK = dict.fromkeys(HASHED_FIELDS[1]) | {"version": 1, "result": "ok", "details": {}, "terms": ""}
BLANK |= {"actor_name": "Sheerplan", "token_name": "", "account_name": "", "cluster_name": ""}


@dataclass(frozen=True)
class Change:
    plan_id: int
    where: dict  # an event's account and cluster
    requester: dict  # an event's actor
    approver: dict | None
    applied: bool
    size: int  # of resources that it touches
    # As the plan's rows have them, or its evidence would be a mismatch.
    digest: str = "0" * 64
    manifest_sha256: str = "0" * 64
    summary: str = ""
    steps: list | None = None

    @property
    def reason(self):
        return f"{REASONS[self.plan_id % len(REASONS)]} (OPS-{self.plan_id + 1000})"


def resource_id(plan_id, number):
    return f"sg-{hashlib.sha256(f'{plan_id} {number}'.encode()).hexdigest()[:17]}"


def office(plan_id):
    return f"198.{18 + plan_id % 2}.{plan_id // 7 % 256}.0/24"


def _of_change(change):
    pk, name = change.plan_id, change.where["cluster_name"]
    ids = [resource_id(pk, number) for number in range(change.size)]
    opens = "office" in change.reason
    terms = "".join(f" {term} " for term in [*ids, *[office(pk)] * opens])
    digest = change.digest
    risks = [f"Opens port 22 to {office(pk)}."] if opens else []
    asked = {"reason": change.reason, "manifest_sha256": change.manifest_sha256}
    yield "request", f"asked for plan {pk}, to change {name}", change.requester, asked
    review = f"put plan {pk} up for review: {change.summary or f'{change.size} to update'}"
    yield "plan", review, {"terms": terms}, {"digest": digest, "risks": risks}
    if not change.applied:
        return
    yield "comment", f"commented on plan {pk}", change.requester, {"comment": "Tried in staging."}
    if change.approver:
        yield "approve", f"approved plan {pk}", change.approver, {"digest": digest, "confirmed": []}
    else:
        text = f"let plan {pk} go ahead with no second person, as the account's policy allows"
        yield "no_second_person", text, {}, {}
    started = change.requester | {"run_id": pk}
    allowed = {
        "digest": digest,
        "approvers": [change.approver["actor_name"]] if change.approver else [],
    }
    yield "apply", f"started run {pk}, to apply plan {pk}", started, allowed
    steps = change.steps or [
        {"address": f"Resource/{n}.{name}", "state": "done", "id": id, "request_ids": [digest[:36]]}
        for n, id in enumerate(ids)
    ]
    ended = {"why": "", "session_name": f"sheerplan-run-{pk}", "steps": steps}
    text = f"applied plan {pk} in run {pk}: {change.size} changes"
    yield "run", text, {"run_id": pk, "terms": terms}, ended


def _everyday(change, dice):
    who, where, name = change.requester, change.where, change.where["cluster_name"]
    if dice < 0.25:
        return "sign_in", "signed in", who, {}
    if dice < 0.75:
        return "download", f"downloaded the manifest of {name}", who | where, {}
    if dice < 0.9:
        return "kubeconfig", f"got a kubeconfig for {name}", who | where, {}
    if dice < 0.995:
        found = where | {"terms": f" {resource_id(change.plan_id, 0)} "}
        return "drift", f"found drift in {name}", found, {"resources": [f"Rules of nodes.{name}"]}
    why = {"why": "Deletion protection is on. Lifting it is an approved change of its own."}
    return (
        "plan_destroy",
        f"tried to plan to destroy {name}",
        who | where | {"result": "refused"},
        why,
    )


def _events(changes):
    dice = random.Random(1)
    for index, change in enumerate(changes):
        own = list(_of_change(change))
        for _ in range(PER_PLAN - len(own)):
            yield _everyday(changes[dice.randint(0, index)], dice.random())
        for action, text, fields, details in own:
            yield action, text, fields | change.where | {"plan_id": change.plan_id}, details


def _rows(changes):
    head, at, step = GENESIS_HASH, timezone.now() - SPAN, SPAN / (PER_PLAN * len(changes))
    canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
    for action, text, fields, details in _events(changes):
        at += step
        event = BLANK | fields | {"action": action, "text": text, "details": details}
        event |= {"previous": head, "at": at.isoformat(timespec="microseconds")}
        head = hashlib.sha256(canonical(event).encode()).hexdigest()
        event |= {"at": event["at"][:26].replace("T", " "), "details": canonical(details)}
        yield *event.values(), head


def write(changes):
    """Into an empty history."""
    columns = [*BLANK, "at", "hash"]
    table = f"clusters_event ({', '.join(columns)})"
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            marks = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", _rows(changes))
            return
        # Indexes are built several times faster than they are kept up.
        cursor.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'clusters_event' "
            "AND indexdef NOT LIKE 'CREATE UNIQUE %' ORDER BY indexname DESC"
        )
        indexes = dict(cursor.fetchall())
        cursor.execute(f"DROP INDEX {', '.join(indexes)}")
        with cursor.copy(f"COPY {table} FROM STDIN") as copy:
            for row in _rows(changes):
                copy.write_row(row)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(_build, indexes.values()))


def _build(index):
    with connection.cursor() as cursor:
        cursor.execute("SET maintenance_work_mem = '256MB'")
        cursor.execute(index)
    connection.close()
