"""Steps that are tried until they work, jobs that repeat, and the status that tells of both."""

import logging
import re
import threading
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from typing import TypeVar

from planner.boot.node.host import Trouble
from planner.boot.node.records import STATUS, Status
from planner.boot.node.store import Store

T = TypeVar("T")

HEARTBEAT, LONGEST_PAUSE = 300, 15  # seconds
LONGEST_ERROR = 1000
# PEM blocks, bootstrap tokens, and runs of base64 that are longer than a SHA-256.
SECRETS = re.compile(
    r"-----BEGIN.*?(-----END[A-Z ]*-----|$)|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|[A-Za-z0-9+/=]{120,}",
    re.DOTALL,
)

log = logging.getLogger("sheerplan-node")


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def explain(error: Exception) -> str:
    text = str(error) if isinstance(error, Trouble) else f"{type(error).__name__}: {error}"
    return SECRETS.sub("[hidden]", text)[:LONGEST_ERROR]


class Progress:
    def __init__(self, store: Store, instance: str, group: str) -> None:
        self.store = store
        self.status = Status(instance=instance, group=group, step="start", updated="")
        self._sent: Status | None = None
        self._sent_at = 0.0
        self._lock = threading.Lock()

    def step(self, name: str, action: Callable[[], T]) -> T:
        self.enter(name)
        for attempt in count(1):
            try:
                return action()
            except Exception as error:
                self.enter(name, explain(error))
                time.sleep(min(attempt, LONGEST_PAUSE))
        raise AssertionError

    def enter(self, step: str, error: str | None = None) -> None:
        with self._lock:
            if (step, error) != (self.status.step, self.status.error):
                log.info("%s%s", step, f": {error}" if error else "")
            self.status = replace(self.status, step=step, error=error)
        self.send()

    @contextmanager
    def job(self, name: str) -> Iterator[None]:
        """A failure is reported until the job next works, and stops nothing else."""
        problem = None
        try:
            yield
        except Exception as error:
            problem = explain(error)
        with self._lock:
            problems = dict(self.status.problems)
            if problems.pop(name, None) != problem:
                log.info("%s: %s", name, problem or "works again")
            self.status = replace(
                self.status, problems=problems | ({name: problem} if problem else {})
            )
        self.send()

    def forget(self, prefix: str, but: Container[str] = ()) -> None:
        """Drop the problems of jobs that are no longer this node's."""
        with self._lock:
            problems = self.status.problems.items()
            kept = {job: text for job, text in problems if job in but or not job.startswith(prefix)}
            self.status = replace(self.status, problems=kept)

    def repeat(self, name: str, action: Callable[[], object], pause: Callable[[], float]) -> None:
        """In a thread of its own, so that a slow chart can't hold up a token or a backup."""

        def loop() -> None:
            while True:
                with self.job(name):
                    action()
                time.sleep(pause())

        threading.Thread(target=loop, name=name, daemon=True).start()

    def send(self) -> None:
        with self._lock:
            if self.status == self._sent and time.monotonic() - self._sent_at < HEARTBEAT:
                return
            try:
                stamped = replace(self.status, updated=now().isoformat())
                self.store.put(STATUS + stamped.instance, stamped)
                self._sent, self._sent_at = self.status, time.monotonic()
            except Exception as error:
                log.warning("The status wasn't written: %s", explain(error))
