"""Starting, resuming and stopping the apply of an approved plan."""

from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.changes.planning import renew, successor_for
from clusters.changes.runs import SILENT, end_run
from clusters.models import Plan, Run
from clusters.models.transitions import move
from clusters.permissions.actions import attempt, considering, require
from clusters.queue import enqueue


def started_by(user: User, plan: Plan) -> Run | None:
    """What the first click of a double click started."""
    return plan.runs.live().filter(starter=user).first()


def apply(user: User, plan: Plan) -> Run | Plan:
    with considering(user, "apply", plan):
        if run := started_by(user, plan):
            return run
        require(user, "apply", plan)
        return carry_out(user, plan)


def resume(user: User, plan: Plan) -> Run | Plan:
    """The rest of a failed run, under its approval while that holds; else a new plan to review."""
    with considering(user, "resume", plan):
        if begun := started_by(user, plan) or successor_for(user, plan):
            return begun
        require(user, "resume", plan)
        if plan.overdue or plan.approvals_missing():
            require(user, "plan_again", plan)
            return renew(user, plan)
        return carry_out(user, plan)


def carry_out(user: User, plan: Plan) -> Run | Plan:
    cluster, resuming = plan.cluster, plan.state == Plan.State.FAILED
    approvers = [approval.approver_name for approval in plan.valid_approvals()]
    if plan.purpose == Plan.Purpose.UNPROTECT:
        move(plan, Plan.State.APPLIED)
        cluster.protected = False
        cluster.save(update_fields=["protected"])
        text = f"lifted the deletion protection of {cluster}"
        record(user, "unprotect", text, plan, approvers=approvers)
        record_sole_decision(plan)
        return plan
    move(plan, Plan.State.APPLYING)
    run = plan.runs.create(
        cluster=cluster, resume=resuming, starter=user, starter_name=user.username
    )
    text = f"started {run}, to apply {'the rest of ' if resuming else ''}{plan}"
    record(user, "apply", text, run, digest=plan.digest, approvers=approvers)
    if not resuming:
        record_sole_decision(plan)
    enqueue("apply_run", run.pk)
    return run


def record_sole_decision(plan: Plan) -> None:
    if not any(approval.independent for approval in plan.valid_approvals()):
        text = f"let {plan} go ahead with no second person, as the account's policy allows"
        record(None, "no_second_person", text, plan)


def stop(user: User, run: Run) -> None:
    with attempt(user, "stop", run):
        run.stop_requested = True
        run.save(update_fields=["stop_requested"])
        record(user, "stop", f"asked to stop {run}", run)
        if run.state == Run.State.QUEUED:
            end_run(run, Run.State.STOPPED)
        elif run.is_silent:  # and perhaps no worker is left to sweep
            end_run(run, Run.State.INTERRUPTED, SILENT)
