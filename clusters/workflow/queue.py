"""Handing work to RQ. The database is the truth: the sweep enqueues again whatever is lost."""

import logging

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
    "check_drift": "upkeep",
    "scan": "upkeep",
    "send_notice": "upkeep",
}


def enqueue(job: str, pk: int, *, unless_queued: bool = False) -> None:
    """Once the transaction commits, enqueue a function of `clusters.jobs` for one row."""

    def send() -> None:
        queue, name = django_rq.get_queue(QUEUE_OF[job]), f"{job}-{pk}"
        try:
            known = queue.fetch_job(name) if unless_queued else None
            if known and (known.is_started or name in queue.job_ids):
                return
            queue.enqueue(f"clusters.jobs.{job}", pk, job_id=name, result_ttl=0)
        except RedisError as error:
            log.warning("%s is left to the sweep, since the queue is unreachable: %s", name, error)

    transaction.on_commit(send)


def workers(queue: str) -> int | None:
    """How many workers serve a queue; None if the queue can't be reached."""
    try:
        return Worker.count(queue=django_rq.get_queue(queue))
    except RedisError:
        return None
