"""Starting, resuming and stopping the apply of an approved plan."""

from django.contrib.auth.models import User

from clusters import backends
from clusters.audit.log import record
from clusters.changes.planning import pending_successor, replan
from clusters.changes.runs import WORKER_LOST, end_run
from clusters.models import Plan, Run
from clusters.permissions.actions import audited_action, authorized, require


def apply(user: User, plan: Plan) -> Run | Plan:
    with audited_action(user, "apply", plan):
        if started := backends.for_plan(plan).already_applied(user):
            return started
        require(user, "apply", plan)
        return start_apply(user, plan)


def resume(user: User, plan: Plan) -> Run | Plan:
    """The rest of a failed run, under its approval while that holds; else a new plan to review."""
    with audited_action(user, "resume", plan):
        started = backends.for_plan(plan).already_applied(user) or pending_successor(user, plan)
        if started:
            return started
        require(user, "resume", plan)
        if plan.is_expired or plan.approvals_missing():
            require(user, "plan_again", plan)
            return replan(user, plan)
        return start_apply(user, plan)


def start_apply(user: User, plan: Plan) -> Run | Plan:
    approvals, resuming = plan.valid_approvals(), plan.state == Plan.State.FAILED
    started = backends.for_plan(plan).apply(user, [each.approver_name for each in approvals])
    if not resuming and not any(each.independent for each in approvals):
        text = f"let {plan} go ahead without an approval, as the account's policy allows"
        record(None, "no_second_person", text, plan)
    return started


def stop(user: User, run: Run) -> None:
    with authorized(user, "stop", run):
        run.stop_requested = True
        run.save(update_fields=["stop_requested"])
        record(user, "stop", f"asked to stop {run}", run)
        if run.state == Run.State.QUEUED:
            end_run(run, Run.State.STOPPED)
        elif run.is_unresponsive:  # and perhaps no worker is left to notice
            end_run(run, Run.State.INTERRUPTED, WORKER_LOST)
