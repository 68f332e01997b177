"""Recovering from lost jobs, dead workers and a restored database, and expiring old plans."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.changes import schedules
from clusters.changes.plan_job import unclaimed
from clusters.changes.planning import fail_plan
from clusters.changes.runs import WORKER_LOST, end_run
from clusters.inventory.drift import in_batches, queue_checks
from clusters.models import (
    Account,
    ChangeSet,
    Cluster,
    DestroyPreview,
    HealthCheck,
    Kubeconfig,
    Notification,
    Plan,
    Preview,
    Rollout,
    Run,
    Scan,
    StateStoreLookup,
)
from clusters.models.transitions import transition
from clusters.queue import enqueue, pending_ids
from planner import api

PLANNING_TIME = timedelta(minutes=20)  # more than the queue's own limit
TRYING_TIME = timedelta(hours=1)  # for a request whose job is lost again and again
# After a hand-over, kops is likely to run soon. Later the usual drift checks follow it.
CLOSELY_FOLLOWED, FOLLOWED_EVERY = timedelta(hours=4), timedelta(minutes=3)
GIVEN_UP = "No worker finished this within an hour. Look at the workers' log, and try again."

RESTORED = (
    "Sheerplan's database was restored from a backup that was taken before this run ended. "
    "It may have made more changes than are listed."
)


def sweep() -> None:
    with global_lock():
        now = timezone.now()
        for run in Run.objects.unresponsive():
            end_run(run, Run.State.INTERRUPTED, WORKER_LOST)
        for plan in Plan.objects.filter(state="planning", claimed_at__lt=Now() - PLANNING_TIME):
            fail_plan(plan, "The worker stopped before it had the plan. Plan again.")
        schedules.start_due()
        waiting = Plan.objects.filter(state__in=Plan.WAITING, expires_at__lte=now)
        for plan in waiting:
            what = f"the approval of {plan}" if plan.state == "approved" else f"{plan} unreviewed"
            transition(plan, Plan.State.EXPIRED)
            record(None, "expire", f"let {what} expire", plan)
        under_way = Rollout.objects.filter(followed=True, created_at__gt=now - CLOSELY_FOLLOWED)
        due = Cluster.objects.filter(pk__in=under_way.values("plan__cluster"))
        queue_checks(due.exclude(checked_at__gt=now - FOLLOWED_EVERY))
        StateStoreLookup.objects.filter(created_at__lt=now - timedelta(days=1)).delete()
        Kubeconfig.objects.filter(created_at__lt=now - Kubeconfig.KEPT).delete()
        Preview.objects.filter(created_at__lt=now - Preview.KEPT).delete()
    lost = _lost()  # outside the lock, since Redis may be slow to answer
    with global_lock():
        _give_up(lost)
        _requeue(lost)


def _lost() -> dict[str, QuerySet[Any]]:
    """For each job, the rows that wait for it though the queue doesn't have it."""
    waiting: dict[str, QuerySet[Any]] = {
        "apply_run": Run.objects.filter(state=Run.State.QUEUED),
        "make_plan": unclaimed(),
        "make_preview": Preview.objects.filter(state=Preview.State.PLANNING),
        "advance_change_set": ChangeSet.objects.filter(state=ChangeSet.State.RUNNING),
        "read_store": StateStoreLookup.objects.filter(finished_at=None),
        "try_connection": Account.objects.exclude(test_requested_at=None),
        "check_drift": Cluster.objects.exclude(check_requested_at=None),
        "check_health": HealthCheck.objects.exclude(requested_at=None),
        "preview_destroy": DestroyPreview.objects.exclude(requested_at=None),
        "sign_kubeconfig": Kubeconfig.objects.filter(finished_at=None),
        "scan": Scan.objects.exclude(requested_at=None),
        "send_notice": Notification.objects.filter(due_at__lte=timezone.now()),
    }
    return {job: rows.exclude(pk__in=pending_ids(job)) for job, rows in waiting.items()}


def _give_up(lost: dict[str, QuerySet[Any]]) -> None:
    now = timezone.now()
    old = now - TRYING_TIME
    lost["read_store"].filter(created_at__lt=old).update(finished_at=now, error=GIVEN_UP)
    lost["make_preview"].filter(created_at__lt=old).update(state="error", error=GIVEN_UP)
    lost["try_connection"].filter(test_requested_at__lt=old).update(
        test_requested_at=None, tested_at=now, test_error=GIVEN_UP
    )
    lost["check_drift"].filter(check_requested_at__lt=old).update(
        check_requested_at=None, check_error=GIVEN_UP
    )
    lost["check_health"].filter(requested_at__lt=old).update(
        requested_at=None, checked_at=now, data=api.Health(reason=GIVEN_UP).model_dump(mode="json")
    )
    lost["preview_destroy"].filter(requested_at__lt=old).update(
        requested_at=None, read_at=now, data=None, error=GIVEN_UP
    )
    lost["scan"].filter(requested_at__lt=old).update(requested_at=None, error=GIVEN_UP)
    for run in lost["apply_run"].filter(created_at__lt=old):
        end_run(run, Run.State.REFUSED, GIVEN_UP)


def _requeue(lost: dict[str, QuerySet[Any]]) -> None:
    for first, *rest in in_batches(lost.pop("check_drift")):
        # Alone, since it may be what killed the batch's worker.
        enqueue("check_drift", first, scheduled=True)
        if rest:
            enqueue("check_drift", *rest, scheduled=True)
    for job, rows in lost.items():
        for pk in rows.order_by("pk").values_list("pk", flat=True):
            enqueue(job, pk, scheduled=job in ("check_health", "preview_destroy"))


def finish_restore() -> list[Run]:
    """The sweep would start what is queued or scheduled, which may since be stopped or done."""
    with global_lock():
        text = "was restored from a backup, which lacks all later events"
        record(None, "backup", text, about="everyone")
        runs = list(Run.objects.active().order_by("pk"))
        for run in runs:
            end_run(run, Run.State.INTERRUPTED, RESTORED)
        ChangeSet.objects.filter(state=ChangeSet.State.RUNNING).update(
            state=ChangeSet.State.STOPPED
        )
        Plan.objects.exclude(apply_at=None).update(apply_at=None, scheduler=None)
    return runs
