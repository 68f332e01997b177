"""The job that carries out a run: its heartbeat, its steps and its end."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from django.db import Error, connection
from django.db.models.functions import Now
from django.template.defaultfilters import pluralize
from django.utils import timezone

from clusters import backends
from clusters.audit.log import global_lock, record
from clusters.audit.notifications import queue_notification, queue_progress
from clusters.changes import run_log
from clusters.changes.approvals import sync_approval_state
from clusters.inventory import kops, snapshots
from clusters.inventory.drift import queue_check
from clusters.inventory.health import queue_health_check
from clusters.inventory.scans import queue_scan
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Cluster, Event, Plan, Rollout, Run, Step
from clusters.models.change_sets import is_in_running_set, wake_change_sets
from clusters.models.transitions import transition
from clusters.permissions.actions import why_not_start
from planner import api

WORKER_LOST = "Its worker stopped answering."

BUSY = "Another process, such as the CLI, has locked this cluster. Apply again once it is done."
KILLED = "Its process was killed, perhaps for lack of memory."
HEARTBEAT_SECONDS = 15.0


def apply_run(pk: int) -> None:
    if not (run := claim_run(pk)):
        return
    with _sending_heartbeats(run):
        try:
            retry_on_outage(_conclude)(run, _apply(run))
        except Exception as error:
            retry_on_outage(end_run)(run, Run.State.FAILED, error_message(error))


def interrupt(pk: int) -> None:
    if run := Run.objects.filter(pk=pk, state=Run.State.RUNNING).first():
        end_run(run, Run.State.INTERRUPTED, KILLED)


@contextmanager
def _sending_heartbeats(run: Run) -> Iterator[None]:
    """In a thread, since a read that AWS throttles can hold the run up for minutes."""
    over = threading.Event()

    def send_heartbeats() -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            with suppress(Error), closing(connection):
                heartbeat(run)

    threading.Thread(target=send_heartbeats, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _apply(run: Run) -> api.Outcome:
    """No step starts before its row says so. While the database is down, the run waits."""
    return backends.for_run(run).execute(
        run,
        approved=run.plan.body,
        on_plan=partial(retry_on_outage(create_steps), run),
        on_step=partial(retry_on_outage(save_step), run),
        on_wait=partial(retry_on_outage(save_lease_holder), run),
        should_stop=lambda: not retry_on_outage(heartbeat)(run),
    )


def _conclude(run: Run, outcome: api.Outcome) -> None:
    errors = " ".join(f"{error.message} {error.fix}" for error in outcome.plan.errors[:5])
    reviewed = {finding.message for finding in run.plan.body.findings} if run.plan.body else ()
    new = (
        f for f in outcome.plan.findings if f.severity == "warning" and f.message not in reviewed
    )
    Run.objects.filter(pk=run.pk).update(warnings=[f"{f.message} {f.fix}" for f in new])
    if outcome.state == "done":
        # kops' run is read back afterwards, and that read can fail.
        applied = run.plan.body if outcome.plan.errors and run.plan.body else outcome.plan
        end_run(run, Run.State.DONE, snapshot=_after_apply(run, applied))
    elif outcome.state == "stale":
        end_run(run, Run.State.STALE, moved=outcome.moved)
    elif outcome.state in ("blocked", "busy"):
        end_run(run, Run.State.REFUSED, errors or BUSY)
    else:
        end_run(run, outcome.state, errors)


def _after_apply(run: Run, applied: api.Plan) -> api.Plan:
    """The plan with its changes made. Read back at once, AWS might not show them all yet."""
    ids = dict(run.steps.exclude(resource_id="").values_list("address", "resource_id"))
    made = {"action": None, "fields": (), "risks": (), "drift": False}
    resources = tuple(
        item.model_copy(
            update=made | {"id": ids.get(item.address, item.id), "usage_before": item.usage_after}
        )
        for item in applied.resources
        if item.action != "delete" and not item.is_operation_step
    )
    vpc_id = next((item.id for item in resources if item.is_vpc), None)
    done: dict[str, object] = {
        "resources": resources,
        "vpc_id": applied.vpc_id or vpc_id,
        "opened": (),
        "closed": (),
    }
    changed = {item.address for item in applied.changes}
    done["subnets"] = tuple(
        one.model_copy(update={"nat_address": None}) if one.default_route in changed else one
        for one in applied.subnets
    )
    return applied.model_copy(update=done)


def claim_run(pk: int) -> Run | None:
    with global_lock():
        if not (run := Run.objects.filter(pk=pk, state=Run.State.QUEUED).first()):
            return None
        if reason := why_not_start(run):
            end_run(run, Run.State.REFUSED, reason)
            return None
        transition(run, Run.State.RUNNING, started_at=timezone.now(), heartbeat_at=Now())
        run.refresh_from_db(fields=["heartbeat_at"])
        run_log.started(run)
        return run


def heartbeat(run: Run) -> bool:
    """Say that the run is alive; False if it should stop, or the sweep has given up on it."""
    row = Run.objects.filter(pk=run.pk, state=Run.State.RUNNING)
    row.update(heartbeat_at=Now())
    return row.filter(stop_requested=False).exists()


def save_lease_holder(run: Run, holder: str) -> None:
    Run.objects.filter(pk=run.pk).update(lease_holder=holder)


def create_steps(run: Run, current: api.Plan) -> None:
    steps = [
        Step(run=run, address=i.address, action=i.verb, label=i.label, name=i.title)
        for i in current.steps
    ]
    for step, item in zip(steps, current.steps, strict=True):
        step.area, step.zone, step.resource_id = item.area, item.zone or "", item.id or ""
    with global_lock():
        run.steps.filter(state=Step.State.PENDING).delete()
        Step.objects.bulk_create(steps, ignore_conflicts=True)


def save_step(run: Run, event: api.StepEvent) -> None:
    step, now = run.steps.get(address=event.address), timezone.now()
    step.state, step.detail = event.state, event.detail
    step.resource_id = event.id or step.resource_id
    step.failure = event.failure.model_dump(mode="json") if event.failure else None
    failed_call = [event.failure.request_id] if event.failure and event.failure.request_id else []
    step.request_ids = list(dict.fromkeys([*step.request_ids, *event.request_ids, *failed_call]))
    step.started_at = step.started_at or now
    step.ended_at = now if event.state in ("done", "failed") else None
    step.save()
    run_log.step(run, event)


def end_run(
    run: Run,
    state: str,
    error: str = "",
    *,
    moved: tuple[str, ...] = (),
    snapshot: api.Plan | None = None,
) -> None:
    with global_lock():
        run.refresh_from_db()
        run.steps.filter(state__in=["running", "waiting"]).update(
            state=Step.State.UNKNOWN, ended_at=timezone.now()
        )
        if not run.is_active:
            if run.state == Run.State.INTERRUPTED and state != run.state:
                # Its worker was taken for dead, but what it wrote belongs in the audit log.
                text = f"heard from {run} after it was given up: {state}"
                _record_end(run, text, Event.Result.FAILED)
            return
        transition(run, state, error=error, moved=list(moved))
        run_log.ended(run)
        plan, wrote = run.plan, run.steps.exclude(state=Step.State.PENDING).exists()
        applies_revision = backends.for_plan(plan).applies_revision
        if state == Run.State.DONE and snapshot:
            transition(plan, Plan.State.APPLIED)
            if rollout := Rollout.objects.filter(plan=plan).first():
                rollout.plan = plan
                kops.mark_run_applied(rollout, snapshot)
            elif applies_revision:
                snapshots.mark_applied(plan, snapshot)
        elif state == Run.State.STALE:
            transition(plan, Plan.State.STALE)
            queue_check(plan.cluster)  # what changed is probably drift
        elif wrote or run.resume or state in (Run.State.FAILED, Run.State.INTERRUPTED):
            transition(plan, Plan.State.FAILED)
        else:
            transition(plan, Plan.State.APPROVED)
            sync_approval_state(plan)
        if plan.cluster.built_by_kops:  # its state store says how far the run got
            queue_check(plan.cluster)
        if wrote and (plan.cluster.built_by_kops or not applies_revision):
            Cluster.objects.filter(pk=run.cluster_id).update(changed_at=run.ended_at)
        elif wrote and state != Run.State.DONE:
            changed = {"state": Cluster.State.PARTIAL, "changed_at": run.ended_at}
            Cluster.objects.filter(pk=run.cluster_id).update(**changed)
        if wrote and plan.cluster.region:
            queue_scan(plan.cluster.account, plan.cluster.region)
        queue_health_check(Cluster.objects.get(pk=run.cluster_id))
        _announce_end(run, wrote=wrote)
        wake_change_sets(run.cluster_id)


def _announce_end(run: Run, *, wrote: bool) -> None:
    if run.state == Run.State.DONE:
        did = f"destroyed {run.cluster}" if run.plan.destroy else f"applied {run.plan}"
        count, noun = run.steps.count(), "kops command" if run.cluster.built_by_kops else "change"
        text = f"{did} in {run}: {count} {noun}{pluralize(count)}"
        event = _record_end(run, text, Event.Result.OK)
        if not is_in_running_set(run.plan):
            queue_progress(event)
        return
    done = run.steps.filter(state=Step.State.DONE).count()
    if wrote:
        extent = f"{done} of {run.steps.count()} changes were made"
    elif earlier := run.plan.runs.that_wrote().first():
        extent = f"it wrote nothing, and what {earlier} changed stays"
    else:
        extent = "nothing was written"
    refused = run.state in (Run.State.STALE, Run.State.REFUSED)
    result = Event.Result.REFUSED if refused else Event.Result.FAILED
    event = _record_end(run, f"ended {run} as {run.state}: {extent}", result)
    if run.state != Run.State.STOPPED and not is_in_running_set(run.plan):
        queue_notification(event)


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
