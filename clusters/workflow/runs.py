"""Starting, following and ending a run."""

from django.contrib.auth.models import User
from django.db.models.functions import Now
from django.template.defaultfilters import pluralize
from django.utils import timezone

from clusters.models import Cluster, Event, Plan, Run, Step
from clusters.workflow import pictures, run_log
from clusters.workflow.approvals import approvals_missing, settle, valid_approvals
from clusters.workflow.audit import exclusively, record
from clusters.workflow.health import queue_health
from clusters.workflow.notices import queue_notice
from clusters.workflow.opening import renew, successor_for
from clusters.workflow.queue import enqueue
from clusters.workflow.readings import queue_check, queue_scan
from clusters.workflow.rules import attempt, considering, require, why_not_start
from clusters.workflow.transitions import move
from planner import api

SILENT = "Its worker stopped answering."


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
        if plan.overdue or approvals_missing(plan):
            require(user, "plan_again", plan)
            return renew(user, plan)
        return carry_out(user, plan)


def carry_out(user: User, plan: Plan) -> Run | Plan:
    cluster, resuming = plan.cluster, plan.state == Plan.State.FAILED
    approvers = [approval.approver_name for approval in valid_approvals(plan)]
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
    if not any(approval.independent for approval in valid_approvals(plan)):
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


def claim_run(pk: int) -> Run | None:
    with exclusively():
        run = Run.objects.filter(pk=pk, state=Run.State.QUEUED).first()
        if run is None:
            return None
        if reason := why_not_start(run):
            end_run(run, Run.State.REFUSED, reason)
            return None
        move(run, Run.State.RUNNING, started_at=timezone.now(), heartbeat_at=Now())
        run.refresh_from_db(fields=["heartbeat_at"])
        run_log.started(run)
        return run


def beat(run: Run) -> bool:
    """Say that the run is alive; False if it should stop, or the sweep has given up on it."""
    row = Run.objects.filter(pk=run.pk, state=Run.State.RUNNING)
    row.update(heartbeat_at=Now())
    return row.filter(stop_requested=False).exists()


def list_steps(run: Run, current: api.Plan) -> None:
    steps = [
        Step(run=run, address=i.address, action=i.action or "", label=i.label, name=i.name)
        for i in current.changes
    ]
    for step, item in zip(steps, current.changes, strict=True):
        step.area, step.zone, step.resource_id = item.area, item.zone or "", item.id or ""
    with exclusively():
        run.steps.filter(state=Step.State.PENDING).delete()
        Step.objects.bulk_create(steps, ignore_conflicts=True)


def note_step(run: Run, news: api.StepEvent) -> None:
    step, now = run.steps.get(address=news.address), timezone.now()
    step.state, step.detail = news.state, news.detail
    step.resource_id = news.id or step.resource_id
    step.failure = news.failure.model_dump(mode="json") if news.failure else None
    failed_call = [news.failure.request_id] if news.failure and news.failure.request_id else []
    step.request_ids = list(dict.fromkeys([*step.request_ids, *news.request_ids, *failed_call]))
    step.started_at = step.started_at or now
    step.ended_at = now if news.state in ("done", "failed") else None
    step.save()
    run_log.step(run, news)


def end_run(
    run: Run,
    state: str,
    error: str = "",
    *,
    moved: tuple[str, ...] = (),
    picture: api.Plan | None = None,
) -> None:
    with exclusively():
        run.refresh_from_db()
        run.steps.filter(state__in=["running", "waiting"]).update(
            state=Step.State.UNKNOWN, ended_at=timezone.now()
        )
        if not run.is_live:
            if run.state == Run.State.INTERRUPTED and state != run.state:
                _hear_late(run, state)
            return
        move(run, state, error=error, moved=list(moved))
        run_log.ended(run)
        plan, wrote = run.plan, run.steps.exclude(state=Step.State.PENDING).exists()
        if state == Run.State.DONE and picture:
            move(plan, Plan.State.APPLIED)
            if plan.applies_revision:
                pictures.adopt(plan, picture)
        elif state == Run.State.STALE:
            move(plan, Plan.State.STALE)
            queue_check(plan.cluster)  # what moved is probably drift
        elif wrote or run.resume or state in (Run.State.FAILED, Run.State.INTERRUPTED):
            move(plan, Plan.State.FAILED)
        else:
            move(plan, Plan.State.APPROVED)
            settle(plan)
        if wrote and not plan.applies_revision:
            Cluster.objects.filter(pk=run.cluster_id).update(changed_at=run.ended_at)
        elif wrote and state != Run.State.DONE:
            changed = {"state": Cluster.State.PARTIAL, "changed_at": run.ended_at}
            Cluster.objects.filter(pk=run.cluster_id).update(**changed)
        if wrote and plan.cluster.region:
            queue_scan(plan.cluster.account, plan.cluster.region)
        queue_health(Cluster.objects.get(pk=run.cluster_id))
        _announce_end(run, wrote=wrote)


def _hear_late(run: Run, state: str) -> None:
    """Its worker was taken for dead, but what it wrote belongs in the history."""
    _record_end(run, f"heard from {run} after it was given up: {state}", Event.Result.FAILED)


def _announce_end(run: Run, *, wrote: bool) -> None:
    if run.state == Run.State.DONE:
        did = f"destroyed {run.cluster}" if run.plan.destroy else f"applied {run.plan}"
        count = run.steps.count()
        _record_end(run, f"{did} in {run}: {count} change{pluralize(count)}", Event.Result.OK)
        return
    done = run.steps.filter(state=Step.State.DONE).count()
    extent = f"{done} of {run.steps.count()} changes were made" if wrote else "nothing was written"
    refused = run.state in (Run.State.STALE, Run.State.REFUSED)
    result = Event.Result.REFUSED if refused else Event.Result.FAILED
    event = _record_end(run, f"ended {run} as {run.state}: {extent}", result)
    if run.state != Run.State.STOPPED:
        queue_notice(event)


def _record_end(run: Run, text: str, result: str) -> Event:
    steps = list(run.steps.exclude(state=Step.State.PENDING))
    failures = [f"Couldn't {step}: {step.failure['message']}" for step in steps if step.failure]
    written = [
        {"address": s.address, "state": s.state, "id": s.resource_id, "request_ids": s.request_ids}
        for s in steps
    ]
    return record(
        None,
        "run",
        text,
        run,
        result=result,
        touches=[step.resource_id for step in steps],
        why=" ".join(filter(None, [run.error, *run.moved, *failures])),
        session_name=run.session_name,
        steps=written,
    )
