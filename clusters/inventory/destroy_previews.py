"""What a destroy of each built cluster would delete and keep.

A preview is a destroy plan, so it can't disagree with one. It takes as many reads too, and so is
renewed only when a run, a drift check or a scan shows that the cluster's resources have changed.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock
from clusters.inventory import resource_index
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Cluster, ClusterTag, DestroyPreview
from clusters.permissions.actions import authorized
from clusters.queue import enqueue
from planner import api

MAX_AGE = timedelta(days=1)  # neither scans nor drift checks list network interfaces


def request_preview(user: User, cluster: Cluster) -> None:
    with authorized(user, "preview_destroy", cluster):
        queue_previews([cluster.pk])


def queue_previews(clusters: Sequence[int], *, scheduled: bool = False) -> None:
    asked = [DestroyPreview(cluster_id=pk, requested_at=timezone.now()) for pk in clusters]
    DestroyPreview.objects.bulk_create(
        asked, update_conflicts=True, unique_fields=["cluster"], update_fields=["requested_at"]
    )
    for pk in clusters:
        enqueue("preview_destroy", pk, scheduled=scheduled)


def renew_after_scan(account_id: int, inventory: api.Inventory) -> None:
    clusters = Cluster.objects.listed().filter(account=account_id, region=inventory.region)
    built = clusters.filter(state__in=[Cluster.State.PARTIAL, Cluster.State.LIVE])
    stored = DestroyPreview.objects.filter(cluster__in=built).defer("data").in_bulk()
    tagged, changed, old = _tagged_by_cluster(inventory), [], []
    for cluster in built:
        preview = stored.get(cluster.pk) or DestroyPreview.objects.create(cluster=cluster)
        preview.cluster = cluster
        sha256 = hashlib.sha256(repr(sorted(tagged[cluster.name])).encode()).hexdigest()
        if not preview.read_at:
            old += [] if preview.requested_at else [cluster.pk]
        elif sha256 != preview.tagged_sha256 or not preview.is_current:
            changed.append(cluster.pk)
        elif not preview.requested_at and (preview.error or _is_old(preview.read_at)):
            old.append(cluster.pk)
        if sha256 != preview.tagged_sha256:
            DestroyPreview.objects.filter(pk=cluster.pk).update(tagged_sha256=sha256)
    queue_previews(changed)
    queue_previews(old, scheduled=True)


def _is_old(read_at: datetime) -> bool:
    return read_at < timezone.now() - MAX_AGE


def _tagged_by_cluster(inventory: api.Inventory) -> dict[str, list[tuple[str, ...]]]:
    """Without an Auto Scaling group's instances: they come and go, and no plan lists them."""
    tagged: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for resource in (each for each in inventory.tagged if not each.group):
        for claim in resource.claims:
            tagged[claim.cluster].append((resource.id, claim.ownership, claim.made_by))
    return tagged


def preview_destroy(pk: int) -> None:
    asked = DestroyPreview.objects.filter(pk=pk).exclude(requested_at=None).defer("data")
    if not (preview := asked.first()):
        return
    cluster, started_at = preview.cluster, timezone.now()
    try:
        access = cluster.account.access("sheerplan-preview")
        found: api.Plan | str = api.plan(cluster.sources, access, destroy=True)
    except Exception as error:
        found = error_message(error)
    retry_on_outage(_finish)(preview, found, started_at)


def _finish(preview: DestroyPreview, found: api.Plan | str, started_at: datetime) -> None:
    with global_lock():
        row = DestroyPreview.objects.filter(pk=preview.pk, requested_at=preview.requested_at)
        if row.update(requested_at=None):  # or else the answer is a later job's
            save_preview(preview.pk, found, started_at)


def save_preview(cluster_id: int, found: api.Plan | str, read_at: datetime) -> None:
    """`found` is a destroy plan, or why there is none. `read_at` is before its first read."""
    cluster = Cluster.objects.get(pk=cluster_id)
    if not cluster.built or cluster.runs.active().exists():
        return  # it may have seen a run at work; the scan after that run asks again
    if isinstance(found, api.Plan) and not found.account:
        found = " ".join(f"{error.message} {error.fix}" for error in found.errors[:3])
    data, error = (None, found) if isinstance(found, str) else (found.model_dump(mode="json"), "")
    fields = {"data": data, "error": error, "read_at": read_at}
    DestroyPreview.objects.update_or_create(cluster=cluster, defaults=fields)
    resource_index.update(cluster_id)
    resource_index.correct_tags(ClusterTag.objects.filter(cluster=cluster.name))
