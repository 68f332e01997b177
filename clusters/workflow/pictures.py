"""What a cluster's row remembers of the account: its picture, its baseline and its drift."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.utils import timezone

from clusters.models import Cluster, Plan, Revision, Snapshot
from clusters.workflow.audit import record
from clusters.workflow.notices import queue_notice
from planner import api


def show(cluster: Cluster, picture: api.Plan) -> None:
    data = picture.model_dump(mode="json")
    Snapshot.objects.update_or_create(cluster=cluster, defaults={"picture": data})
    nodes = [group for group in picture.groups if group.role != "bastion"]
    cluster.nodes_min = sum(group.min_size for group in nodes) if nodes else None
    cluster.nodes_max = sum(group.max_size for group in nodes) if nodes else None
    cluster.kubernetes_version = picture.kubernetes_version or ""
    cluster.vpc_id = picture.vpc_id or ""
    cluster.pod_range, cluster.service_range = picture.pod_range or "", picture.service_range or ""
    cluster.region = picture.region or cluster.region
    cluster.save()


def adopt(plan: Plan, picture: api.Plan) -> None:
    """The account now stands as the plan wanted."""
    cluster, now = plan.cluster, timezone.now()
    if plan.destroy:
        cluster.state, cluster.applied = Cluster.State.DESTROYED, None
        picture = picture.model_copy(
            update={"resources": (), "groups": (), "subnets": (), "endpoints": api.Endpoints()}
        )
    else:
        cluster.state, cluster.applied = Cluster.State.LIVE, plan.revision
        Revision.objects.filter(pk=plan.revision_id, applied_at=None).update(applied_at=now)
    if plan.state != Plan.State.EMPTY or not cluster.changed_at:
        cluster.changed_at = now
    cluster.checked_at, cluster.check_error, cluster.drift_count = now, "", 0
    cluster.drift.all().delete()
    show(cluster, picture)
    baseline = None if plan.destroy else picture.model_dump(mode="json")
    Snapshot.objects.filter(cluster=cluster).update(baseline=baseline)


def note_drift(cluster: Cluster, found: api.Plan, errors: Sequence[api.Finding]) -> None:
    """With errors the changes may be partial, so they add to the known drift and clear none."""
    changes = {item.address: item for item in found.changes}
    known = {drift.address: drift.item for drift in cluster.drift.all()}
    if not errors:
        cluster.drift.exclude(address__in=changes).delete()
        cluster.checked_at = timezone.now()
        show(cluster, found)
    for address, item in changes.items():
        data = item.model_dump(mode="json")
        cluster.drift.update_or_create(address=address, defaults={"data": data})
    standing = known | changes if errors else changes
    # What only a new default asks for is listed with the drift, but nobody changed the account.
    drifted = {key: item for key, item in standing.items() if item.drift or not item.new_default}
    had_drifted, cluster.drift_count = cluster.drift_count, len(drifted)
    cluster.check_error = " ".join(f"{error.message} {error.fix}" for error in errors[:3])
    cluster.save()
    if new := [item for key, item in drifted.items() if _gist(item) != _gist(known.get(key))]:
        names = [f"{item.label} {item.name}" for item in new]
        text = f"found drift in {cluster}"
        event = record(None, "drift", text, cluster, touches=touched(new), resources=names)
        queue_notice(event)
    elif had_drifted and not drifted:
        record(None, "drift", f"found {cluster} in sync again", cluster)


def _gist(item: api.Item | None) -> Any:
    return item and item.model_dump(mode="json", include={"action", "fields"})


def touched(changes: Iterable[api.Item]) -> list[Any]:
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
