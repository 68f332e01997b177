"""Handing work to RQ. The database is the truth: the sweep enqueues again whatever is lost."""

import logging
import secrets

import django_rq
from django.db import transaction
from redis import Redis, RedisError
from rq import Worker

log = logging.getLogger(__name__)

QUEUE_OF = {
    "apply_run": "apply",
    "make_plan": "plan",
    "make_preview": "plan",
    "advance_change_set": "plan",
    "read_store": "plan",
    "try_connection": "plan",
    "sign_kubeconfig": "plan",
    "check_health": "upkeep",
    "check_drift": "upkeep",
    "preview_destroy": "upkeep",
    "scan": "upkeep",
    "send_notice": "upkeep",
}


def enqueue(job: str, *pks: int, scheduled: bool = False) -> None:
    """Once the transaction commits, enqueue a function of `clusters.jobs` for these rows."""

    def send() -> None:
        try:
            django_rq.get_queue(QUEUE_OF[job]).enqueue(
                f"clusters.jobs.{job}",
                *pks,
                job_id=f"{job}-{'_'.join(map(str, pks))}-{secrets.token_hex(4)}",
                result_ttl=0,
                # What somebody waits for doesn't queue behind a whole fleet's checks.
                at_front=QUEUE_OF[job] == "upkeep" and not scheduled,
            )
        except RedisError as error:
            log.warning("Couldn't enqueue %s for %s: %s", job, pks, error)

    transaction.on_commit(send)


def pending_ids(job: str) -> set[int]:
    """The rows for which this job is queued or running. A dead worker's lapse in 90 seconds."""
    queue = django_rq.get_queue(QUEUE_OF[job])
    ids = (each.split("-") for each in [*queue.job_ids, *queue.started_job_registry.get_job_ids()])
    return {int(pk) for parts in ids if parts[0] == job for pk in parts[1].split("_")}


def workers(queue: str) -> int | None:
    """How many workers serve a queue; None if the queue can't be reached."""
    try:
        return Worker.count(queue=django_rq.get_queue(queue))
    except RedisError:
        return None


def redis() -> Redis:
    client: Redis = django_rq.get_queue("upkeep").connection
    return client
