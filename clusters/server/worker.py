"""A worker's process: its start and its end, and each job's logs and counts."""

import gc
import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import rq
from django.db import Error, connection, connections
from django_rq.workers import get_worker
from redis import RedisError
from rq import worker_registration
from rq.exceptions import StopRequested
from rq.job import Job

from clusters import aws_call_counts
from clusters.changes.runs import interrupt
from clusters.server import logs
from clusters.server.preload import preload

# An idle worker sends about two heartbeats in this time. A killed one counts for a minute more.
WORKER_TTL = 30
PAUSE = 2  # seconds

log = logging.getLogger(__name__)


def run(queues: Sequence[str]) -> None:
    """Until SIGTERM, and then until the current job is done. A second SIGTERM drops the job."""
    prepare_to_fork()
    log.info("Working on the queues %s", ", ".join(queues))
    with suppress(StopRequested):
        while True:
            worker = None
            with suppress(RedisError):  # creating a worker talks to Redis too
                worker = get_worker(*queues, worker_ttl=WORKER_TTL, maintenance_interval=60)
                worker.work(logging_level="WARNING")
            if isinstance(worker, Worker) and worker.asked_to_stop:
                return
            log.warning("The worker lost its queue, and starts again in %s seconds", PAUSE)
            time.sleep(PAUSE)


def prepare_to_fork() -> None:
    preload("botocore.session")
    gc.set_threshold(100_000)  # a job holds an account's listings, and ends with its process
    connections.close_all()  # a fork must not share one


class Worker(rq.Worker):
    """RQ's worker, made to outlive a restart of Redis and to notice a killed job."""

    asked_to_stop = False
    max_connection_wait_time = 5.0

    def fork_work_horse(self, job: Job, queue: rq.Queue) -> None:
        connection.close()  # two processes can't share one
        super().fork_work_horse(job, queue)

    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        """An emptied Redis has forgotten this worker, and pages would say that none runs."""
        with suppress(RedisError):  # the wait for the next job has its own retries
            super().heartbeat(timeout, pipeline)
            if self.birth_date and not self.is_horse and pipeline is None:
                self.connection.hset(self.key, mapping=self.serialize())
                worker_registration.register(self)

    def maintain_heartbeats(self, job: Job, execution: Any) -> None:
        """RQ would quit, and in a container that kills the job too."""
        with suppress(RedisError):
            super().maintain_heartbeats(job, execution)
            self.heartbeat(self.job_monitoring_interval + 60)

    def handle_work_horse_killed(self, job: Job, *details: Any) -> None:
        super().handle_work_horse_killed(job, *details)  # type: ignore[no-untyped-call]
        if job.func_name == "clusters.jobs.apply_run":
            with suppress(Error), closing(connection):  # or else the sweep does it
                interrupt(*job.args)

    def handle_warm_shutdown_request(self) -> None:
        self.asked_to_stop = True
        log.info("Stopping once the current job is done" if self.horse_pid else "Stopping")

    def register_death(self) -> None:
        with suppress(RedisError):
            super().register_death()  # type: ignore[no-untyped-call]

    def perform_job(self, job: Job, *args: Any, **kwargs: Any) -> bool:
        """In the job's own process, which ends without any clean-up."""
        name = str(job.func_name).rpartition(".")[2]
        about = {"job": name} | ({"run_id": job.args[0]} if name == "apply_run" else {})
        with logs.about(about):
            try:
                return super().perform_job(job, *args, **kwargs)
            finally:
                aws_call_counts.flush()
                connections.close_all()
