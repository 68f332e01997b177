"""What happens because time passes."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from clusters.models import Account, Checkup, Cluster, Kubeconfig, Plan, Run, Scan, StoreLookup
from clusters.workflow.audit import exclusively, record
from clusters.workflow.health import queue_health
from clusters.workflow.planning import fail_plan
from clusters.workflow.queue import enqueue_lost
from clusters.workflow.readings import queue_check, queue_scan
from clusters.workflow.runs import end_run
from clusters.workflow.transitions import move

# A run is silent while it reads the account and waits for the lease, which may take a minute.
SILENCE = timedelta(minutes=5)
PLANNING_TIME = timedelta(minutes=20)  # more than the queue's own limit


def sweep() -> None:
    with exclusively():
        now = timezone.now()
        for run in Run.objects.filter(state=Run.State.RUNNING, heartbeat_at__lt=now - SILENCE):
            end_run(run, Run.State.INTERRUPTED, "Its worker stopped answering.")
        for plan in Plan.objects.filter(state="planning", claimed_at__lt=now - PLANNING_TIME):
            fail_plan(plan, "The worker stopped before it had the plan. Plan again.")
        waiting = Plan.objects.filter(state__in=["proposed", "approved"], expires_at__lte=now)
        for plan in waiting:
            what = f"the approval of {plan}" if plan.state == "approved" else f"{plan} unreviewed"
            move(plan, Plan.State.EXPIRED)
            record(None, "expire", f"let {what} expire", plan)
        StoreLookup.objects.filter(created_at__lt=now - timedelta(days=1)).delete()
        Kubeconfig.objects.filter(created_at__lt=now - Kubeconfig.KEPT).delete()
    _requeue()


def _requeue() -> None:
    waiting = {
        "apply_run": Run.objects.filter(state=Run.State.QUEUED),
        "make_plan": Plan.objects.filter(state=Plan.State.PLANNING, claimed_at=None),
        "read_store": StoreLookup.objects.filter(finished_at=None),
        "try_connection": Account.objects.exclude(test_requested_at=None),
        "check_drift": Cluster.objects.exclude(check_requested_at=None),
        "check_health": Checkup.objects.exclude(requested_at=None),
        "sign_kubeconfig": Kubeconfig.objects.filter(finished_at=None),
        "scan": Scan.objects.exclude(requested_at=None),
    }
    for job, rows in waiting.items():
        enqueue_lost(job, rows.values_list("pk", flat=True))


def refresh() -> None:
    """Scan each region, and check each built cluster's drift and health, unless just done."""
    with exclusively():
        recent = timezone.now() - settings.DRIFT_INTERVAL / 2
        idle = Cluster.objects.listed().filter(state=Cluster.State.LIVE, check_requested_at=None)
        for cluster in idle.filter(Q(checked_at=None) | Q(checked_at__lt=recent)):
            queue_check(cluster)
        examined = Checkup.objects.filter(Q(checked_at__gte=recent) | ~Q(requested_at=None))
        for cluster in Cluster.objects.listed().exclude(pk__in=examined.values("cluster")):
            queue_health(cluster)
        for account in Account.objects.all():
            fresh = account.scans.filter(Q(scanned_at__gte=recent) | ~Q(requested_at=None))
            for region in set(account.regions) - set(fresh.values_list("region", flat=True)):
                queue_scan(account, region)
