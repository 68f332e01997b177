"""The runner of every apply, destroy and operation: the lease, step events and the outcome."""

import time
from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import Protocol, TypeVar

from planner.aws import lease as leasing
from planner.aws.errors import AwsError
from planner.aws.lease import Lease
from planner.findings import Finding, Place, ordered
from planner.plans import Outcome, Plan, PlannerError, RunState, StepEvent


class HasPlan(Protocol):
    @property
    def plan(self) -> Plan: ...


P = TypeVar("P", bound=HasPlan)
Differences = Callable[[Plan], tuple[str, ...]]  # from the approved plan, as sentences


class Stopped(Exception):
    """The caller asked the run to stop."""


class Run:
    def __init__(
        self,
        on_plan: Callable[[Plan], None] | None,
        on_step: Callable[[StepEvent], None] | None,
        should_stop: Callable[[], bool] | None,
        on_wait: Callable[[str], None] | None = None,
    ) -> None:
        self._on_plan, self._on_step = on_plan or (lambda _: None), on_step or (lambda _: None)
        self._on_wait = on_wait or (lambda _: None)
        self.should_stop = should_stop or bool
        self._steps: dict[str, StepEvent] = {}  # the last event of each, by address
        self._announced: Plan | None = None
        self._findings: list[Finding] = []  # made on the way, for the outcome's plan
        self._retracted: set[tuple[str, str]] = set()  # of the plan's findings: document and code

    def plan_and_lock(
        self,
        find_lease: Callable[[], Lease],
        plan_again: Callable[[], P],
        differences: Differences,
        needs_lease: Callable[[P, Lease], bool],
    ) -> tuple[P, Lease | None] | Outcome:
        """Wait for the lease, plan again, compare with the approved plan, and take the lease.

        Returns an Outcome if the run can't start.
        """
        deadline = time.monotonic() + leasing.MAX_WAIT
        while True:
            # The lease is read first: taking it then proves that nobody has written since.
            try:
                lease = find_lease()
                seen = lease.wait_until_free(deadline, self.should_stop, self._on_wait)
            except AwsError as error:
                plan = plan_again().plan  # it may meet the same error, and others too
                unread = plan if plan.errors else with_error(plan, "not-read", error)
                return self._outcome("blocked", unread)
            planned = plan_again()
            plan = planned.plan
            if seen.holder:
                return self._outcome("stopped" if self.should_stop() else "busy", plan)
            if plan.errors:
                return self._outcome("blocked", plan)
            if moved := differences(plan):
                return self._outcome("stale", plan, moved)
            if not needs_lease(planned, lease):
                return planned, None
            try:
                if lease.take(seen):
                    return planned, lease
            except AwsError as error:
                return self._outcome("failed", with_error(plan, "records-not-written", error))
            if time.monotonic() > deadline:
                return self._outcome("busy", plan)

    def perform(self, plan: Plan, lease: Lease | None, steps: Callable[[], Plan]) -> Outcome:
        """Run `steps` while the lease is renewed. They return the plan for the outcome."""
        with lease.held() if lease else nullcontext():
            self.announce(plan)
            try:
                plan = steps()
            except Stopped:
                return self._outcome("stopped", plan)
            except PlannerError as error:
                shown = plan if self.has_failed else with_error(plan, "run-failed", error)
                return self._outcome("failed", shown)
        if plan.errors or self.errors or self.has_failed:
            return self._outcome("failed", plan)
        return self._outcome("done" if self.has_finished(plan) else "stopped", plan)

    def announce(self, plan: Plan) -> None:
        """A second plan follows only if another writer came between the bucket and the lease."""
        if plan is not self._announced:
            self._announced = plan
            self._on_plan(plan)

    def report(self, event: StepEvent) -> None:
        if self._steps.get(event.address) != event:
            self._steps[event.address] = event
            self._on_step(event)

    def add_finding(self, finding: Finding) -> None:
        """An error fails the run."""
        self._findings.append(finding)

    def retract(self, place: Place, codes: Collection[str]) -> None:
        """Leaves findings of the plan out of the outcome, as the run has learnt better."""
        self._retracted.update([(place.document, code) for code in codes])

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self._findings if finding.severity == "error"]

    def is_done(self, address: str) -> bool:
        return address in self._steps and self._steps[address].state == "done"

    def has_finished(self, plan: Plan) -> bool:
        return all(self.is_done(item.address) for item in plan.steps)

    @property
    def has_failed(self) -> bool:
        return any(event.failure for event in self._steps.values())

    def _outcome(self, state: RunState, plan: Plan, moved: tuple[str, ...] = ()) -> Outcome:
        if self._findings or self._retracted:
            kept = (f for f in plan.findings if (f.document, f.code) not in self._retracted)
            plan = plan.model_copy(update={"findings": ordered([*kept, *self._findings])})
        return Outcome(state=state, plan=plan, steps=tuple(self._steps.values()), moved=moved)


def with_error(plan: Plan, code: str, error: PlannerError) -> Plan:
    finding = Place().error(code, error.failure.message, error.failure.fix).about("identity")
    return plan.model_copy(update={"findings": ordered([*plan.findings, finding])})
