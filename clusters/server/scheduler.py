"""Queues what clusters/jobs/schedule.py lists. Of several schedulers, only one is at work."""

import logging
import secrets
import signal
import time
from contextlib import suppress

from redis import Redis, RedisError
from rq.cron import CronScheduler

from clusters.queue import redis

LEADER = "sheerplan:scheduler"
TICK, TERM = 2, 15  # seconds: between beats, and until a silent leader is replaced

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
        # One name for all, so that RQ's registry has one entry: the leader's last beat.
        super().__init__(connection, name="sheerplan")
        self.token = secrets.token_hex(8).encode()
        self.status = ""

    def tick(self) -> None:
        try:
            self.connection.set(LEADER, self.token, nx=True, ex=TERM)
            if self._leads():
                self.connection.expire(LEADER, TERM)
                self.enqueue_jobs()
                self.heartbeat()
                self._log_change(logging.INFO, "Scheduling")
            else:
                self._log_change(
                    logging.WARNING, "Another scheduler is at work; this one stands by"
                )
        except RedisError as error:
            self._log_change(logging.ERROR, f"The scheduler can't reach the queue: {error}")

    def resign(self) -> None:
        with suppress(RedisError):
            if self._leads():
                self.connection.delete(LEADER)

    def _leads(self) -> bool:
        return bool(self.connection.get(LEADER) == self.token)

    def _log_change(self, level: int, status: str) -> None:
        if status != self.status:
            log.log(level, "%s", status)
        self.status = status
