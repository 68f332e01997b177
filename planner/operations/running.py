"""Running an operation: its backup, restore, resource changes and rolling update, in order."""

from collections.abc import Callable, Sequence
from contextlib import closing

from planner.applying import Apply
from planner.aws.access import Access
from planner.aws.lease import Lease
from planner.engine import review
from planner.engine.run import Run, Stopped
from planner.manifest.reader import ManifestError, Source
from planner.operations import etcd, preflight
from planner.operations.context import OperationContext
from planner.operations.kubernetes import Kubernetes
from planner.operations.models import Operation, Timeouts
from planner.operations.planning import OperationPlan, make_plan, unreadable
from planner.operations.rolling_update import RollingUpdate
from planner.operations.target import Target
from planner.planning import Request, plan_with_account
from planner.plans import Outcome, Plan, PlannerError, StepEvent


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
    on_wait: Callable[[str], None] | None = None,
) -> Outcome:
    """As `apply`. Instances come and go, so an approval always covers what is left of its plan."""
    request, run = Request.of(sources), Run(on_plan, on_step, should_stop, on_wait)
    try:
        target = Target.of(request, access)
        locked = run.plan_and_lock(
            lambda: Lease(target.aws, target.store),
            lambda: make_plan(request, target.fresh(), operation, approved),
            lambda plan: review.remainder(approved, plan) if approved else (),
            lambda work, _: bool(work.plan.changes),
        )
    except (PlannerError, ManifestError) as error:
        return Outcome(state="blocked", plan=unreadable(request, error))
    if isinstance(locked, Outcome):
        return locked
    work, lease = locked

    def steps() -> Plan:
        if lease:
            with closing(Kubernetes(target)) as kubernetes:
                ctx = OperationContext(run, lease, target, kubernetes, timeouts or Timeouts())
                _run_steps(ctx, request, work)
        return work.plan

    return run.perform(work.plan, lease, steps)


def _run_steps(ctx: OperationContext, request: Request, work: OperationPlan) -> None:
    operation = work.operation
    if work.download:
        preflight.try_download(ctx, work.download)
    if work.backup:
        etcd.back_up(ctx, work.backup.address)
    if work.restore:
        etcd.restore(ctx, work.restore.address, operation.backup, operation.cloud_only)
    if work.resources and work.resources.changes:
        _apply(ctx, request, work.resources)
    pending = {item.id: item.address for item in work.nodes if item.id}
    RollingUpdate(ctx, pending, operation.groups, operation.cloud_only, work.version).run()


def _apply(ctx: OperationContext, request: Request, approved: Plan) -> None:
    """An upgrade's resource changes. They are planned again, since the backup took a while."""
    result = plan_with_account(request, ctx.target.aws.fresh(), approved.pins)
    plan = result.plan
    moved = () if plan.errors else review.differences(approved, plan)
    if not (plan.errors or moved):
        plan = Apply(ctx.run, result).execute(ctx.lease)
    if ctx.run.errors:
        raise PlannerError(
            "NotApplied", "No instance was replaced.", fix="Run this again to resume."
        )
    if plan.errors or moved or ctx.run.has_failed:
        causes = [*moved, *(error.message for error in plan.errors)]
        message = " ".join(["The changes to AWS resources were not all applied.", *causes])
        raise PlannerError("NotApplied", message, fix="Run this again to resume.")
    if not ctx.run.has_finished(plan):
        raise Stopped
