"""RQ's worker, made to outlive a restart of Redis and to notice a killed job."""

from contextlib import closing, suppress
from typing import Any

import rq
from django.db import Error, connection
from redis import RedisError
from rq import worker_registration
from rq.job import Job

from clusters.jobs.applying import interrupt


class Worker(rq.Worker):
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
