"""Handing work to RQ. The database is the truth: the sweep enqueues again whatever is lost."""

import logging
import secrets
from collections.abc import Iterable

import django_rq
from django.db import transaction
from redis import RedisError
from rq import Worker

log = logging.getLogger(__name__)

QUEUE_OF = {
    "apply_run": "apply",
    "make_plan": "plan",
    "read_store": "plan",
    "try_connection": "plan",
    "sign_kubeconfig": "plan",
    "check_health": "upkeep",
    "check_drift": "upkeep",
    "scan": "upkeep",
    "send_notice": "upkeep",
}


def enqueue(job: str, pk: int) -> None:
    """Once the transaction commits, enqueue a function of `clusters.jobs` for one row."""

    def send() -> None:
        try:
            django_rq.get_queue(QUEUE_OF[job]).enqueue(
                f"clusters.jobs.{job}",
                pk,
                job_id=f"{job}-{pk}-{secrets.token_hex(4)}",
                result_ttl=0,
                at_front=job == "send_notice",  # not behind a whole fleet's drift checks
            )
        except RedisError as error:
            log.warning("Couldn't enqueue %s %s: %s", job, pk, error)

    transaction.on_commit(send)


def enqueue_lost(job: str, waiting: Iterable[int]) -> None:
    queue = django_rq.get_queue(QUEUE_OF[job])
    ids = [*queue.job_ids, *queue.started_job_registry.get_job_ids()]
    known = {job_id.rpartition("-")[0] for job_id in ids}
    for pk in waiting:
        if f"{job}-{pk}" not in known:
            enqueue(job, pk)


def workers(queue: str) -> int | None:
    """How many workers serve a queue; None if the queue can't be reached."""
    try:
        return Worker.count(queue=django_rq.get_queue(queue))
    except RedisError:
        return None
