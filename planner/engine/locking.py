"""A writer's turn: wait for the lease, plan again, compare with the approval, take the lease."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from planner.aws import lease as leasing
from planner.aws.errors import AwsError
from planner.aws.lease import Lease
from planner.findings import Place, ordered
from planner.plans import Outcome, Plan


class Planned(Protocol):
    @property
    def plan(self) -> Plan: ...


W = TypeVar("W", bound=Planned)
Differences = Callable[[Plan], tuple[str, ...]]  # from what was approved, in words


@dataclass(frozen=True)
class LockedPlan(Generic[W]):
    work: W
    lease: Lease
    has_lease: bool  # if not, nothing that needs the lease may be written


def plan_and_lock(
    find_lease: Callable[[], Lease],
    plan_again: Callable[[], W],
    differences: Differences,
    wants_lease: Callable[[W, Lease], bool],
    should_stop: Callable[[], bool],
) -> LockedPlan[W] | Outcome:
    """An Outcome if the turn doesn't come."""
    deadline = time.monotonic() + leasing.LONGEST_WAIT
    while True:
        # The lease is looked at first: taking it then proves that nobody wrote since the plan.
        try:
            lease = find_lease()
            seen = lease.once_free(deadline, should_stop)
        except AwsError as error:
            plan = plan_again().plan  # it may meet the same error, and others too
            unread = plan if plan.errors else with_error(plan, "not-read", error)
            return Outcome(state="blocked", plan=unread)
        work = plan_again()
        if seen.holder:
            return Outcome(state="stopped" if should_stop() else "busy", plan=work.plan)
        if refused := refusal(work.plan, differences):
            return refused
        if not wants_lease(work, lease):
            return LockedPlan(work, lease, has_lease=False)
        try:
            if lease.take(seen):
                return LockedPlan(work, lease, has_lease=True)
        except AwsError as error:
            return Outcome(state="failed", plan=with_error(work.plan, "records-not-written", error))
        if time.monotonic() > deadline:
            return Outcome(state="busy", plan=work.plan)


def refusal(plan: Plan, differences: Differences) -> Outcome | None:
    if plan.errors:
        return Outcome(state="blocked", plan=plan)
    moved = differences(plan)
    return Outcome(state="stale", plan=plan, moved=moved) if moved else None


def with_error(plan: Plan, code: str, error: AwsError) -> Plan:
    finding = Place().error(code, error.failure.message, error.failure.fix).about("identity")
    return plan.model_copy(update={"findings": ordered([*plan.findings, finding])})
