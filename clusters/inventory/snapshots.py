"""What is stored of a cluster's resources: as last read, and as last applied."""

from collections.abc import Iterable
from typing import Any

from django.utils import timezone

from clusters.audit.log import record
from clusters.audit.notifications import queue_notification
from clusters.inventory import open_ports, resource_index
from clusters.inventory.destroy_previews import queue_previews
from clusters.models import Cluster, Plan, Revision, Rollout, Snapshot
from planner import api


def save_latest(cluster: Cluster, body: api.Plan) -> None:
    data = body.model_dump(mode="json")
    Snapshot.objects.update_or_create(cluster=cluster, defaults={"latest": data})
    nodes = [group for group in body.groups if group.role != "bastion"]
    cluster.nodes_min = sum(group.min_size for group in nodes) if nodes else None
    cluster.nodes_max = sum(group.max_size for group in nodes) if nodes else None
    if not (body.kops and cluster.kubernetes_version):  # for those, it follows the instances
        cluster.kubernetes_version = body.kubernetes_version or ""
    cluster.vpc_id = body.vpc_id or ""
    cluster.pod_range, cluster.service_range = body.pod_range or "", body.service_range or ""
    cluster.region = body.region or cluster.region
    open_ports.update(cluster, body)
    cluster.save()
    resource_index.update(cluster.pk)


def mark_applied(plan: Plan, body: api.Plan) -> None:
    """The AWS resources now match the plan."""
    cluster, now = plan.cluster, timezone.now()
    if plan.destroy:
        cluster.state, cluster.applied = Cluster.State.DESTROYED, None
        gone = dict.fromkeys(("resources", "added", "groups", "subnets"), ())
        body = body.model_copy(update={**gone, "endpoints": api.Endpoints()})
    else:
        cluster.state, cluster.applied = Cluster.State.LIVE, plan.revision
        Revision.objects.filter(pk=plan.revision_id, applied_at=None).update(applied_at=now)
    if cluster.built_by_kops:
        cluster.stored = cluster.unapproved_since = None
        earlier = Rollout.objects.filter(plan__cluster=cluster, plan__lt=plan.pk, applied_at=None)
        earlier.update(followed=False)
    if plan.state != Plan.State.EMPTY or not cluster.changed_at:
        cluster.changed_at = now
    cluster.checked_at, cluster.check_error = now, ""
    save_latest(cluster, body)
    list_drift(cluster, body.added, complete=True)  # an apply leaves what others added
    if not plan.destroy:
        queue_previews([cluster.pk])
    baseline = None if plan.destroy else body.model_dump(mode="json")
    Snapshot.objects.filter(cluster=cluster).update(baseline=baseline)


def list_drift(cluster: Cluster, items: Iterable[api.Item], *, complete: bool) -> None:
    """Store it, and announce what is new. An incomplete list clears none of the known drift."""
    found = {item.address: item for item in items}
    known = {drift.address: drift.item for drift in cluster.drift.all()}
    if complete:
        cluster.drift.exclude(address__in=found).delete()
    for address, item in found.items():
        data = item.model_dump(mode="json")
        cluster.drift.update_or_create(address=address, defaults={"data": data})
    drifted = [item for item in (found if complete else known | found).values() if _is_drift(item)]
    cluster.drift_count = len(drifted)
    cluster.save(update_fields=["drift_count"])
    if new := [item for item in drifted if _effect(item) != _effect(known.get(item.address))]:
        names = [f"{item.label} {item.name}" for item in new]
        text = f"found drift in {cluster}"
        event = record(None, "drift", text, cluster, touches=search_terms(new), resources=names)
        queue_notification(event)


def _is_drift(item: api.Item) -> bool:
    """Also listed, but not counted: a new default, and an addition that widens nothing."""
    return (item.drift or not item.new_default) if item.action else bool(item.risks)


def _effect(item: api.Item | None) -> Any:
    include = {"action", "fields"} if item and item.action else {"values"}
    return item and item.model_dump(mode="json", include=include)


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
