"""Starting, resuming and stopping the apply of an approved plan."""

from collections.abc import Collection

from django.contrib.auth.models import User

from clusters import backends
from clusters.audit.log import record
from clusters.changes.approvals import confirmations
from clusters.changes.planning import pending_successor, replan
from clusters.changes.runs import WORKER_LOST, end_run
from clusters.inventory.drift import queue_check
from clusters.models import Plan, Run
from clusters.models.change_sets import wake_change_sets
from clusters.permissions.actions import audited_action, require


def already_started(user: User, plan: Plan, seen_run: int | None) -> Run | Plan | None:
    """What the first click of a double click led to, even if that has ended by now.

    `seen_run` is the ID of the plan's latest run as the page knew it, or 0 if it had none.
    """
    since = None if seen_run is None else plan.runs.filter(starter=user, pk__gt=seen_run).first()
    return since or backends.for_plan(plan).already_applied(user)


def apply(user: User, plan: Plan, *, seen_run: int | None = None) -> Run | Plan:
    with audited_action(user, "apply", plan):
        if started := already_started(user, plan, seen_run):
            return started
        require(user, "apply", plan)
        return start_apply(user, plan)


def resume(
    user: User,
    plan: Plan,
    ticks: Collection[str] = (),
    typed_name: str = "",
    *,
    seen_run: int | None = None,
) -> Run | Plan:
    """The rest of a failed run, under its approval while that holds; else a new plan to review."""
    with audited_action(user, "resume", plan):
        if started := already_started(user, plan, seen_run) or pending_successor(user, plan):
            return started
        require(user, "resume", plan)
        if not plan.is_covered:
            return replan(user, plan)
        if plan.needs_typed_name:
            confirmations(plan).require(ticks, typed_name)
        return start_apply(user, plan)


def start_apply(user: User, plan: Plan) -> Run | Plan:
    approvals, resuming = plan.valid_approvals(), plan.state == Plan.State.FAILED
    Plan.objects.filter(pk=plan.pk).update(apply_at=None, scheduler=None)
    started = backends.for_plan(plan).apply(user, [each.approver_name for each in approvals])
    if resuming:
        wake_change_sets(plan.cluster_id)
    if plan.waits_for_kops:  # its script is made from a fresh read of the state store
        queue_check(plan.cluster)
    if not resuming and not any(each.independent or each.emergency for each in approvals):
        text = f"let {plan} go ahead without an approval, as the account's policy allows"
        record(None, "no_second_person", text, plan)
    return started


def stop(user: User, run: Run) -> None:
    with audited_action(user, "stop", run):
        if run.stop_requested and not run.is_unresponsive:
            return  # a double click
        require(user, "stop", run)
        run.stop_requested = True
        run.save(update_fields=["stop_requested"])
        record(user, "stop", f"asked to stop {run}", run)
        if run.state == Run.State.QUEUED:
            end_run(run, Run.State.STOPPED)
        elif run.is_unresponsive:  # and perhaps no worker is left to notice
            end_run(run, Run.State.INTERRUPTED, WORKER_LOST)
