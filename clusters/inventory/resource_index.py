"""Each cluster's resources as rows, so that search and the Ownership page load no plans."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from clusters.audit.log import global_lock
from clusters.models import (
    Cluster,
    ClusterResource,
    ClusterTag,
    DestroyPreview,
    HealthCheck,
    TaggedResource,
)
from planner import api

LONGEST = 300  # of a value to search by; longer ones are scripts and keys
COLUMNS = [field.attname for field in ClusterResource._meta.concrete_fields if field.name != "id"]


def preview_of(cluster: Cluster) -> DestroyPreview:
    """A blank one if it has none."""
    stored = DestroyPreview.objects.filter(cluster=cluster).first() if cluster.built else None
    preview = stored or DestroyPreview()
    preview.cluster = cluster
    return preview


def deleted_or_kept(destroy: api.Plan) -> list[api.Item]:
    """Its other changes only take the cluster's tag off something that is kept."""
    return [item for item in destroy.resources if item.action in (None, "delete")]


def previewed() -> QuerySet[ClusterResource]:
    """The rows that say what a destroy does, unless their cluster has changed since."""
    current = Q(cluster__changed_at=None) | Q(read_at__gte=F("cluster__changed_at"))
    previews = DestroyPreview.objects.filter(current, error="", cluster__removed_at=None)
    rows = ClusterResource.objects.filter(cluster__in=previews.values("pk"))
    return rows.exclude(deleted_by_destroy=None)


def update(cluster_id: int) -> None:
    with global_lock():
        cluster = Cluster.objects.get(pk=cluster_id)
        rows = [ClusterResource(cluster=cluster, **fields) for fields in _rows(cluster)]
        stored = ClusterResource.objects.filter(cluster=cluster)
        wanted = {tuple(getattr(row, column) for column in COLUMNS): row for row in rows}
        known = {tuple(values): pk for pk, *values in stored.values_list("pk", *COLUMNS)}
        stored.filter(pk__in=[pk for values, pk in known.items() if values not in wanted]).delete()
        ClusterResource.objects.bulk_create(row for key, row in wanted.items() if key not in known)


def index_missing() -> None:
    """Index the clusters that have no rows, such as those of an older release."""
    clusters = Cluster.objects.listed().exclude(state=Cluster.State.DESTROYED)
    for pk in clusters.filter(resources=None).values_list("pk", flat=True):
        update(pk)


def correct_tags(tags: QuerySet[ClusterTag]) -> None:
    """A scan judges by tags alone. A preview also knows the manifest, so its answer stands."""
    answers = previewed().filter(
        in_preview=True,
        aws_id=OuterRef("resource__aws_id"),
        label=OuterRef("resource__label"),
        cluster__name=OuterRef("cluster"),
        cluster__account=OuterRef("resource__scan__account"),
    )
    other = answers.exclude(
        deleted_by_destroy=OuterRef("deleted_by_destroy"), reason=OuterRef("reason")
    )[:1]
    fields = {"answer": other.values("deleted_by_destroy"), "why": other.values("reason")}
    for tag in tags.filter(Exists(other)).annotate(**fields):
        tag.deleted_by_destroy, tag.reason = tag.answer, tag.why  # type: ignore[attr-defined]
        tag.save()
        by_any = ClusterTag.objects.filter(resource=tag.resource_id, deleted_by_destroy=True)
        TaggedResource.objects.filter(pk=tag.resource_id).update(deleted_by_destroy=by_any.exists())


def _rows(cluster: Cluster) -> Iterator[dict[str, Any]]:
    snapshot, destroy = cluster.latest_snapshot, preview_of(cluster).plan
    answered = deleted_or_kept(destroy) if destroy else []
    wanted = {item.address: item for item in (snapshot.resources if snapshot else ())}
    for item in answered:
        answer = {"deleted_by_destroy": item.deleted_by_destroy, "reason": item.reason}
        yield (
            _of_item(cluster, item, wanted.pop(item.address, item)) | answer | {"in_preview": True}
        )
    for item in wanted.values():
        yield _of_item(cluster, item, item)
    if snapshot:
        listed = {item.address for item in snapshot.resources}
        for item in (item for item in snapshot.added if item.address not in listed):
            yield _row(item.label, item.title, "drift", item.id or "")
        for label, host in (("API", snapshot.endpoints.api), ("Bastion", snapshot.endpoints.ssh)):
            yield from [_row(f"{label} host name", host, "overview")] if host else ()
        yield from _of_outputs(outputs) if (outputs := cluster.outputs) else ()
        for group in snapshot.groups:
            yield _row("Instance group", group.name, "overview")
        for image in dict.fromkeys(group.image for group in snapshot.groups if group.image):
            yield _row("Image", image.name, "overview", image.id)
    check = HealthCheck.objects.filter(cluster=cluster).first() if cluster.built else None
    if check and check.health:
        for node in check.health.nodes:
            reason = f"It is terminated with its instance group, {node.group}."
            answer = {"ownership": "owned", "made_by": "sheerplan", "deleted_by_destroy": True}
            yield (
                _row("EC2 instance", node.instance, "health", node.instance)
                | answer
                | {"reason": reason}
            )
        for backup in check.health.backups:
            yield _row("etcd backup", backup.name, "health")


def _of_outputs(outputs: api.Outputs) -> Iterator[dict[str, Any]]:
    """Those that aren't a resource's name or ID."""
    for label, values in (
        ("Role ARN", outputs.role_arns.values()),
        ("OIDC issuer", filter(None, [outputs.oidc_issuer])),
        ("NAT address", outputs.nat_addresses or ()),
    ):
        yield from (_row(label, value, "outputs") for value in values)


def _row(label: str, name: str, tab: str, aws_id: str = "", *other_names: str) -> dict[str, Any]:
    text = " ".join(dict.fromkeys([label, name, aws_id, *other_names])).lower()
    return {"label": label, "name": name, "tab": tab, "aws_id": aws_id[:2048], "text": text}


def _of_item(cluster: Cluster, item: api.Item, wanted: api.Item) -> dict[str, Any]:
    short = item.title.replace(f".{cluster.name}", "")  # as pages show it
    values = [item.summary, item.tags.get("Name"), *item.values.values(), *wanted.values.values()]
    return _row(item.label, item.title, "ownership", item.id or "", item.name, short) | {
        "address": item.address,
        "ownership": item.ownership,
        "made_by": item.made_by,
        "values_text": " ".join(dict.fromkeys(_strings(values))).lower(),
    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
    elif isinstance(value, str) and len(value) <= LONGEST:
        yield value
