"""Starting, resuming and stopping the apply of an approved plan."""

from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.changes.planning import pending_successor, replan
from clusters.changes.runs import WORKER_LOST, end_run
from clusters.models import Plan, Run
from clusters.models.transitions import transition
from clusters.permissions.actions import audited_action, authorized, require
from clusters.queue import enqueue


def started_by(user: User, plan: Plan) -> Run | None:
    """What the first click of a double click started."""
    return plan.runs.active().filter(starter=user).first()


def apply(user: User, plan: Plan) -> Run | Plan:
    with audited_action(user, "apply", plan):
        if run := started_by(user, plan):
            return run
        require(user, "apply", plan)
        return start_apply(user, plan)


def resume(user: User, plan: Plan) -> Run | Plan:
    """The rest of a failed run, under its approval while that holds; else a new plan to review."""
    with audited_action(user, "resume", plan):
        if begun := started_by(user, plan) or pending_successor(user, plan):
            return begun
        require(user, "resume", plan)
        if plan.is_expired or plan.approvals_missing():
            require(user, "plan_again", plan)
            return replan(user, plan)
        return start_apply(user, plan)


def start_apply(user: User, plan: Plan) -> Run | Plan:
    cluster, resuming = plan.cluster, plan.state == Plan.State.FAILED
    approvers = [approval.approver_name for approval in plan.valid_approvals()]
    if plan.purpose == Plan.Purpose.UNPROTECT:
        transition(plan, Plan.State.APPLIED)
        cluster.protected = False
        cluster.save(update_fields=["protected"])
        text = f"lifted the deletion protection of {cluster}"
        record(user, "unprotect", text, plan, approvers=approvers)
        record_if_unreviewed(plan)
        return plan
    transition(plan, Plan.State.APPLYING)
    run = plan.runs.create(
        cluster=cluster, resume=resuming, starter=user, starter_name=user.username
    )
    text = f"started {run}, to apply {'the rest of ' if resuming else ''}{plan}"
    record(user, "apply", text, run, digest=plan.digest, approvers=approvers)
    if not resuming:
        record_if_unreviewed(plan)
    enqueue("apply_run", run.pk)
    return run


def record_if_unreviewed(plan: Plan) -> None:
    if not any(approval.independent for approval in plan.valid_approvals()):
        text = f"let {plan} go ahead with no second person, as the account's policy allows"
        record(None, "no_second_person", text, plan)


def stop(user: User, run: Run) -> None:
    with authorized(user, "stop", run):
        run.stop_requested = True
        run.save(update_fields=["stop_requested"])
        record(user, "stop", f"asked to stop {run}", run)
        if run.state == Run.State.QUEUED:
            end_run(run, Run.State.STOPPED)
        elif run.is_unresponsive:  # and perhaps no worker is left to sweep
            end_run(run, Run.State.INTERRUPTED, WORKER_LOST)
