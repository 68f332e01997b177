"""Writes, waits and step events for an operation. Its steps all run in the caller's thread."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from planner.aws.lease import Lease
from planner.aws.writer import Writer
from planner.engine.run import Run, Stopped
from planner.operations.kubernetes import Json, Kubernetes
from planner.operations.models import Timeouts
from planner.operations.target import Target
from planner.plans import PlannerError, StepEvent


class TimedOutError(PlannerError):
    def __init__(self, seconds: float, waiting_for: str, fix: str) -> None:
        super().__init__("TimedOut", f"Waited {duration(seconds)} for {waiting_for}", fix=fix)


@dataclass
class OperationContext:
    run: Run
    lease: Lease
    target: Target
    kubernetes: Kubernetes
    timeouts: Timeouts
    _open: dict[str, str | None] = field(default_factory=dict)  # address -> ID
    _request_ids: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @contextmanager
    def run_steps(self, ids: dict[str, str | None]) -> Iterator[dict[str, str | None]]:
        """Steps that go together, by address. An ID that is learnt on the way can be filled in."""
        self.check()
        self._open = ids
        self._report(state="running")
        try:
            yield ids
        except PlannerError as error:
            self._report(state="failed", failure=error.failure)
            raise
        else:
            self._report(state="done")
        finally:
            self._open = {}

    def write(self, service: str, operation: str, **params: Any) -> None:
        self.lease.require()
        aws = Writer(self.target.aws, set(), self.lease.lost)
        aws.write(service, operation, **params)
        for address in self._open:
            self._request_ids[address] += aws.request_ids

    def write_kubernetes(self, method: str, path: str, body: Json | None = None) -> None:
        self.lease.require()
        self.kubernetes.call(method, path, body)

    def wait(
        self,
        missing: Callable[[Target], str],
        fix: str,
        limit: float | None = None,
        *,
        stoppable: bool = True,
    ) -> None:
        """Polls until `missing`, which says what is still waited for, returns nothing."""
        limit = self.timeouts.ready if limit is None else limit
        deadline = time.monotonic() + limit
        while waiting_for := missing(self.target.fresh()):
            if time.monotonic() >= deadline:
                raise TimedOutError(limit, waiting_for.removesuffix(".") + ".", fix)
            self._report(state="waiting", detail=waiting_for.removesuffix("."))
            until = time.monotonic() + self.timeouts.poll
            self.check(stoppable)
            while (left := until - time.monotonic()) > 0:
                time.sleep(min(left, 1))
                self.check(stoppable)

    def check(self, stoppable: bool = True) -> None:
        if self.run.should_stop() and stoppable:
            raise Stopped
        self.lease.require()

    def _report(self, **fields: Any) -> None:
        for address, known_id in self._open.items():
            request_ids = tuple(self._request_ids[address])
            self.run.report(
                StepEvent(address=address, id=known_id, request_ids=request_ids, **fields)
            )


def duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:g} seconds"


def first_few(sentences: Sequence[str], most: int = 3) -> str:
    more = len(sentences) - most
    return " ".join(sentences[:most]) + (f" And {more} more." if more > 0 else "")
