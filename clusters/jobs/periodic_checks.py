"""The scheduled scans, drift checks and health checks."""

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from clusters.audit.log import global_lock
from clusters.inventory.drift import queue_checks
from clusters.inventory.health import queue_health_checks
from clusters.inventory.scans import queue_scan
from clusters.models import Account, Cluster, HealthCheck


def refresh() -> None:
    """Scan each region, and check each built cluster's drift and health, unless just done."""
    with global_lock():
        recent = timezone.now() - settings.DRIFT_INTERVAL / 2
        queue_checks(Cluster.objects.exclude(checked_at__gte=recent))
        examined = HealthCheck.objects.filter(Q(checked_at__gte=recent) | ~Q(requested_at=None))
        ours = Cluster.objects.listed().filter(state__in=["partial", "live"], built_by_kops=False)
        due = ours.exclude(pk__in=examined.values("cluster")).values_list("pk", flat=True)
        queue_health_checks(list(due), scheduled=True)
        for account in Account.objects.active():
            fresh = account.scans.filter(Q(scanned_at__gte=recent) | ~Q(requested_at=None))
            for region in set(account.regions) - set(fresh.values_list("region", flat=True)):
                queue_scan(account, region)
