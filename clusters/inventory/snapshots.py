"""What is stored of a cluster's resources: as last read, and as last applied."""

from collections.abc import Iterable
from typing import Any

from django.utils import timezone

from clusters.models import Cluster, Plan, Revision, Snapshot
from planner import api


def save_latest(cluster: Cluster, body: api.Plan) -> None:
    data = body.model_dump(mode="json")
    Snapshot.objects.update_or_create(cluster=cluster, defaults={"latest": data})
    nodes = [group for group in body.groups if group.role != "bastion"]
    cluster.nodes_min = sum(group.min_size for group in nodes) if nodes else None
    cluster.nodes_max = sum(group.max_size for group in nodes) if nodes else None
    cluster.kubernetes_version = body.kubernetes_version or ""
    cluster.vpc_id = body.vpc_id or ""
    cluster.pod_range, cluster.service_range = body.pod_range or "", body.service_range or ""
    cluster.region = body.region or cluster.region
    cluster.save()


def mark_applied(plan: Plan, body: api.Plan) -> None:
    """The AWS resources now match the plan."""
    cluster, now = plan.cluster, timezone.now()
    if plan.destroy:
        cluster.state, cluster.applied = Cluster.State.DESTROYED, None
        body = body.model_copy(
            update={"resources": (), "groups": (), "subnets": (), "endpoints": api.Endpoints()}
        )
    else:
        cluster.state, cluster.applied = Cluster.State.LIVE, plan.revision
        Revision.objects.filter(pk=plan.revision_id, applied_at=None).update(applied_at=now)
    if plan.state != Plan.State.EMPTY or not cluster.changed_at:
        cluster.changed_at = now
    cluster.checked_at, cluster.check_error, cluster.drift_count = now, "", 0
    cluster.drift.all().delete()
    save_latest(cluster, body)
    baseline = None if plan.destroy else body.model_dump(mode="json")
    Snapshot.objects.filter(cluster=cluster).update(baseline=baseline)


def search_terms(changes: Iterable[api.Item]) -> list[Any]:
    """The values to search a change by. Of a list, only the entries that come or go."""
    values: list[Any] = []
    for item in changes:
        values += [item.id, None if item.action == "update" else item.values]
        for field in item.fields:
            if field.shape == "set":
                values += set(field.before or ()) ^ set(field.after or ())
            else:
                values += [field.before, field.after]
    return values
