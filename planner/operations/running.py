"""Carrying an operation out: plan again, compare with what was approved, take the lease, work."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing

from planner.applying import apply
from planner.aws import lease as leasing
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.lease import Lease
from planner.engine import review
from planner.findings import Place, ordered
from planner.manifest.reader import ManifestError, Source
from planner.operations import etcd
from planner.operations.kubernetes import Kubernetes
from planner.operations.model import Operation, Timeouts
from planner.operations.planning import Work, unread, work_out
from planner.operations.rolling import Roll
from planner.operations.session import Session, Stopped
from planner.operations.target import Target
from planner.planning import Request
from planner.plans import Outcome, Plan, StepEvent

AGAIN = "Run this again for the rest."


def operate(
    sources: Sequence[Source],
    operation: Operation,
    access: Access | None = None,
    *,
    approved: Plan | None = None,
    timeouts: Timeouts | None = None,
    on_plan: Callable[[Plan], None] | None = None,
    on_step: Callable[[StepEvent], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> Outcome:
    """As `apply`. Instances come and go, so an approval always covers what is left of its plan."""
    request, should_stop = Request.of(sources), should_stop or bool
    deadline = time.monotonic() + leasing.LONGEST_WAIT
    while True:
        try:
            target = Target.of(request, access)
            lease = Lease(target.aws, target.store)
            # The lease is looked at first: taking it then proves that nobody wrote since.
            seen = lease.once_free(deadline, should_stop)
            work = work_out(request, target.again(), operation, approved)
            plan = work.plan
            if seen.holder:
                return Outcome(state="stopped" if should_stop() else "busy", plan=plan)
            if plan.errors:
                return Outcome(state="blocked", plan=plan)
            if approved and (moved := review.remainder(approved, plan)):
                return Outcome(state="stale", plan=plan, moved=moved)
            if not plan.changes or lease.take(seen):
                break
        except (AwsError, ManifestError) as error:
            return Outcome(state="blocked", plan=unread(request, error))
        if time.monotonic() > deadline:
            return Outcome(state="busy", plan=plan)

    if on_plan:
        on_plan(plan)
    with closing(Kubernetes(target)) as kubernetes:
        report = on_step or (lambda _: None)
        session = Session(target, lease, kubernetes, timeouts or Timeouts(), report, should_stop)
        state = "done"
        try:
            if plan.changes:
                _carry_out(sources, work, session)
        except Stopped:
            state = "stopped"
        except AwsError as error:
            state = "failed"
            if not any(step.failure for step in session.steps.values()):
                finding = Place().error("run-failed", error.failure.message, error.failure.fix)
                plan = plan.model_copy(update={"findings": ordered([*plan.findings, finding])})
    return Outcome.model_validate(
        {"state": state, "plan": plan, "steps": [*session.steps.values()]}
    )


def _carry_out(sources: Sequence[Source], work: Work, session: Session) -> None:
    operation = work.operation
    pending = {item.id: item.address for item in work.nodes if item.id}
    roll = Roll(session, pending, operation.groups, operation.cloud_only, work.version)
    resources = work.resources if work.resources and work.resources.changes else None
    with session.lease.held():
        if work.backup:
            etcd.back_up(session, work.backup.address)
        if work.restore:
            etcd.restore(session, work.restore.address, operation.backup, operation.cloud_only)
        if not resources:
            roll.run()
            return
    _apply(sources, resources, session)
    with session.lease.held():
        roll.run()


def _apply(sources: Sequence[Source], resources: Plan, session: Session) -> None:
    """`apply` takes the lease itself, so this hands it over and takes it back."""
    aws, lease = session.target.aws, session.lease
    outcome = apply(
        sources,
        aws.clients.access,
        approved=resources,
        on_step=session.report,
        should_stop=session.should_stop,
    )
    if outcome.state == "stopped":
        raise Stopped
    if outcome.state != "done":
        causes = [*outcome.moved, *(error.message for error in outcome.plan.errors)]
        message = " ".join([f"The changes to the account ended as {outcome.state}.", *causes])
        raise AwsError("NotApplied", message, fix=AGAIN)
    seen = lease.look()
    if seen.holder or not lease.take(seen):
        raise AwsError("LeaseLost", "Another writer took the cluster's lease.", fix=AGAIN)
