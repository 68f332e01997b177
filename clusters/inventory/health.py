"""Health checks of running clusters."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.inventory import resource_index
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Cluster, HealthCheck
from clusters.models.change_sets import wake_change_sets
from clusters.permissions.actions import authorized
from clusters.queue import enqueue
from planner import api


def request_health_check(user: User, cluster: Cluster) -> None:
    with authorized(user, "check_health", cluster):
        queue_health_check(cluster)


def queue_health_check(cluster: Cluster) -> None:
    if cluster.built and not cluster.built_by_kops:
        queue_health_checks([cluster.pk])
    else:
        HealthCheck.objects.filter(cluster=cluster).delete()
        if not cluster.built:
            _count_instances(cluster.pk, api.Health())


def queue_health_checks(clusters: Sequence[int], *, scheduled: bool = False) -> None:
    asked = [HealthCheck(cluster_id=pk, requested_at=timezone.now()) for pk in clusters]
    HealthCheck.objects.bulk_create(
        asked, update_conflicts=True, unique_fields=["cluster"], update_fields=["requested_at"]
    )
    for pk in clusters:
        enqueue("check_health", pk, scheduled=scheduled)


def check_health(pk: int) -> None:
    if not (health_check := HealthCheck.objects.filter(pk=pk).exclude(requested_at=None).first()):
        return
    cluster = health_check.cluster
    try:
        health = api.health(cluster.sources, cluster.account.access("sheerplan-health"))
    except Exception as error:
        health = api.Health(reason=error_message(error))
    retry_on_outage(finish_health)(health_check, health)


def finish_health(health_check: HealthCheck, health: api.Health) -> None:
    """If it was asked for again meanwhile, the answer is that later job's."""
    row = HealthCheck.objects.filter(pk=health_check.pk, requested_at=health_check.requested_at)
    if row.update(
        data=health.model_dump(mode="json"), checked_at=timezone.now(), requested_at=None
    ):
        _count_instances(health_check.pk, health)
        wake_change_sets(health_check.pk)
    if _names(health) != _names(health_check.health or api.Health()):
        resource_index.update(health_check.pk)


def _count_instances(pk: int, health: api.Health) -> None:
    """For the fleet's list. Both are unknown if the instances weren't read."""
    every, old = (len(health.nodes), len(health.outdated)) if health.nodes else (None, None)
    Cluster.objects.filter(pk=pk).update(instance_count=every, old_instance_count=old)


def _names(health: api.Health) -> set[str]:
    return {node.instance for node in health.nodes} | {backup.name for backup in health.backups}
