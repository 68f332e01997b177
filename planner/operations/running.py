"""Carrying an operation out: take the cluster's turn, and work under its lease."""

from collections.abc import Callable, Sequence
from contextlib import closing

from planner.applying import apply_under
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.lease import Lease
from planner.engine import review
from planner.engine.locking import plan_and_lock, with_error
from planner.manifest.reader import ManifestError, Source
from planner.operations import etcd
from planner.operations.kubernetes import Kubernetes
from planner.operations.models import Operation, Timeouts
from planner.operations.planning import Work, unread, work_out
from planner.operations.rolling import RollingUpdate
from planner.operations.session import Session, Stopped
from planner.operations.target import Target
from planner.planning import Request
from planner.plans import Outcome, Plan, StepEvent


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
    announce, report = on_plan or (lambda _: None), on_step or (lambda _: None)
    try:
        target = Target.of(request, access)
        locked = plan_and_lock(
            lambda: Lease(target.aws, target.store),
            lambda: work_out(request, target.again(), operation, approved),
            lambda plan: review.remainder(approved, plan) if approved else (),
            lambda work, _: bool(work.plan.changes),
            should_stop,
        )
    except (AwsError, ManifestError) as error:
        return Outcome(state="blocked", plan=unread(request, error))
    if isinstance(locked, Outcome):
        return locked

    plan, lease, state = locked.work.plan, locked.lease, "done"
    if not locked.has_lease:
        announce(plan)
        return Outcome(state="done", plan=plan)
    with lease.held(), closing(Kubernetes(target)) as kubernetes:
        announce(plan)
        session = Session(target, lease, kubernetes, timeouts or Timeouts(), report, should_stop)
        try:
            _carry_out(request, locked.work, session)
        except Stopped:
            state = "stopped"
        except AwsError as error:
            state = "failed"
            if not any(step.failure for step in session.steps.values()):
                plan = with_error(plan, "run-failed", error)
    return Outcome.model_validate(
        {"state": state, "plan": plan, "steps": [*session.steps.values()]}
    )


def _carry_out(request: Request, work: Work, session: Session) -> None:
    operation = work.operation
    if work.backup:
        etcd.back_up(session, work.backup.address)
    if work.restore:
        etcd.restore(session, work.restore.address, operation.backup, operation.cloud_only)
    if work.resources and work.resources.changes:
        _apply(request, work.resources, session)
    pending = {item.id: item.address for item in work.nodes if item.id}
    RollingUpdate(session, pending, operation.groups, operation.cloud_only, work.version).run()


def _apply(request: Request, resources: Plan, session: Session) -> None:
    outcome = apply_under(
        session.lease, request, session.target.aws, resources, session.report, session.should_stop
    )
    if outcome.state == "stopped":
        raise Stopped
    if outcome.state != "done":
        causes = [*outcome.moved, *(error.message for error in outcome.plan.errors)]
        message = " ".join([f"The changes to the account ended as {outcome.state}.", *causes])
        raise AwsError("NotApplied", message, fix="Run this again for the rest.")
