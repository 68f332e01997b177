"""Queues what clusters/jobs/schedule.py lists. Of several schedulers, only one is active."""

import logging
import signal
import time
from contextlib import suppress

from redis import Redis, RedisError
from rq.cron import CronScheduler

from clusters.queue import redis

LEADER = "sheerplan:scheduler"
TICK, LOCK_TIMEOUT = 2, 15  # seconds: between heartbeats, and until a silent leader is replaced

log = logging.getLogger(__name__)


def run() -> None:
    scheduler = Scheduler(redis())
    scheduler.load_config_from_file("clusters.jobs.schedule")
    with suppress(KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        while True:
            scheduler.tick()
            time.sleep(TICK)
    scheduler.resign()


class Scheduler(CronScheduler):
    def __init__(self, connection: Redis) -> None:
        # One name for all, so that RQ's registry has one entry: the leader's last heartbeat.
        super().__init__(connection, name="sheerplan")
        self.lock = connection.lock(LEADER, timeout=LOCK_TIMEOUT)
        self.status = ""

    def tick(self) -> None:
        try:
            if self.lock.reacquire() if self.lock.owned() else self.lock.acquire(blocking=False):
                self.enqueue_jobs()
                self.heartbeat()
                self._log_change(logging.INFO, "Scheduling")
            else:
                self._log_change(
                    logging.WARNING, "Another scheduler is running; this one is on standby"
                )
        except RedisError as error:
            self._log_change(logging.ERROR, f"The scheduler can't reach the queue: {error}")

    def resign(self) -> None:
        with suppress(RedisError):  # which includes LockError, for a scheduler on standby
            self.lock.release()

    def _log_change(self, level: int, status: str) -> None:
        if status != self.status:
            log.log(level, "%s", status)
        self.status = status
