"""Keeping a scan's inventory, and the rows that pages read in its place."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from ipaddress import IPv4Network
from typing import Any

from django.utils import timezone
from pydantic_core import to_json

from clusters.audit.log import global_lock
from clusters.inventory import destroy_previews, resource_index
from clusters.models import Cluster, ClusterTag, Scan, ScanSummary, TaggedResource, VpcCidr
from planner import api

CLUSTER_TAG = "kubernetes.io/cluster/"


def store(scan: Scan, inventory: api.Inventory) -> None:
    with global_lock():  # each region of an account leaves out what the others list
        now, data = timezone.now(), inventory.model_dump(mode="json")
        if Scan.objects.filter(pk=scan.pk).update(data=data, scanned_at=now):
            _index(scan.pk, scan.account_id, inventory, now)
            destroy_previews.renew_after_scan(scan.account_id, inventory)


def index_missing() -> None:
    """Index the scans and the clusters that have no rows, such as those of an older release."""
    for scan in Scan.objects.filter(summary=None).exclude(data=None).iterator(chunk_size=1):
        if scan.inventory and scan.scanned_at:
            with global_lock():
                _index(scan.pk, scan.account_id, scan.inventory, scan.scanned_at)
    resource_index.index_missing()


def _index(scan_id: int, account_id: int, inventory: api.Inventory, at: datetime) -> None:
    # IAM and DNS are global, so each region's scan has them.
    others = TaggedResource.objects.filter(scan__account=account_id).exclude(scan=scan_id)
    elsewhere = set(others.order_by().values_list("label", "aws_id"))
    gone = _deleted_clusters(account_id, inventory, at)
    resources = [
        (resource, [*resource.conflicts, *_leftovers(resource, gone)])
        for resource in inventory.tagged
        if (resource.label, resource.id) not in elsewhere
    ]
    ranges = list(_ranges(inventory))
    sha256 = hashlib.sha256(to_json([resources, ranges])).hexdigest()
    if not ScanSummary.objects.filter(scan=scan_id, sha256=sha256).exists():
        _replace_resources(scan_id, resources)
        resource_index.correct_tags(ClusterTag.objects.filter(resource__scan=scan_id))
        VpcCidr.objects.filter(scan=scan_id).delete()
        VpcCidr.objects.bulk_create(VpcCidr(scan_id=scan_id, **fields) for fields in ranges)
    _count_free_addresses(scan_id, inventory)
    claims = [claim for resource in inventory.tagged for claim in resource.claims]
    ScanSummary(
        scan_id=scan_id,
        vpcs=len(inventory.vpcs),
        resources=len(resources),
        flagged=sum(bool(flags) for _, flags in resources),
        clusters=sorted({claim.cluster for claim in claims}),
        owners=sorted({claim.cluster for claim in claims if claim.ownership == "owned"}),
        unread=[{"message": finding.message, "fix": finding.fix} for finding in inventory.unread],
        sha256=sha256,
    ).save()


def _count_free_addresses(scan_id: int, inventory: api.Inventory) -> None:
    """Apart from the rest, since these change with every instance that starts."""
    free = {subnet.id: subnet.free_addresses for vpc in inventory.vpcs for subnet in vpc.subnets}
    changed = []
    for row in VpcCidr.objects.filter(scan=scan_id).only("subnets", "free_addresses"):
        counts = {id: free[id] for _, _, id, _, _ in row.subnets if free[id] is not None}
        if counts != row.free_addresses:
            row.free_addresses = counts
            changed.append(row)
    VpcCidr.objects.bulk_update(changed, ["free_addresses"], batch_size=200)


def _deleted_clusters(account_id: int, inventory: api.Inventory, at: datetime) -> dict[str, str]:
    """The clusters that tags name and that no longer exist, each with how that is known."""
    claims = [claim for resource in inventory.tagged for claim in resource.claims]
    # What Kubernetes made, and tags on shared things, outlive a cluster that was deleted elsewhere.
    existing = {c.cluster for c in claims if c.ownership == "owned" and c.made_by != "kubernetes"}
    existing |= {c.cluster for it in inventory.tagged if it.id.startswith("i-") for c in it.claims}
    # After a denied read, a cluster's resources may only be out of sight.
    unseen = set() if inventory.unread else {claim.cluster for claim in claims} - existing
    gone = dict.fromkeys(unseen, "seems gone: it has no instances here")
    known = Cluster.objects.filter(account=account_id).order_by("pk")
    for name, state, changed_at in known.values_list("name", "state", "changed_at"):
        if state == Cluster.State.DESTROYED and (changed_at or at) <= at:
            gone[name] = "was destroyed"
        else:
            gone.pop(name, None)
    return gone


def _leftovers(resource: api.TaggedResource, gone: dict[str, str]) -> Iterator[str]:
    for claim in resource.claims:
        if claim.cluster in gone:
            what = "Left over from" if claim.ownership == "owned" else "Still tagged for"
            yield f"{what} {claim.cluster}, which {gone[claim.cluster]}."


def _replace_resources(scan_id: int, resources: list[tuple[api.TaggedResource, list[str]]]) -> None:
    TaggedResource.objects.filter(scan=scan_id).only("pk").delete()
    rows = TaggedResource.objects.bulk_create(_row(scan_id, *each) for each in resources)
    ClusterTag.objects.bulk_create(
        ClusterTag(resource_id=row.pk, **claim.model_dump())
        for row, (resource, _) in zip(rows, resources, strict=True)
        for claim in resource.claims
    )


def _row(scan_id: int, it: api.TaggedResource, flags: list[str]) -> TaggedResource:
    clusters = [c.cluster for c in sorted(it.claims, key=lambda c: c.ownership != "owned")]
    legacy = it.legacy_cluster or ""
    return TaggedResource(
        scan_id=scan_id,
        label=it.label,
        name=it.name,
        aws_id=it.id,
        legacy_cluster=legacy,
        flags=flags,
        flagged=bool(flags),
        deleted_by_destroy=any(claim.deleted_by_destroy for claim in it.claims),
        sharers=len(clusters),
        cluster=next(iter(clusters), ""),
        text=" ".join(dict.fromkeys([it.label, it.name, it.id, *clusters, legacy])).lower(),
    )


def _ranges(inventory: api.Inventory) -> Iterator[dict[str, Any]]:
    for vpc in inventory.vpcs:
        for network in map(IPv4Network, vpc.cidrs):
            inside = [s for s in vpc.subnets if s.cidr and IPv4Network(s.cidr).subnet_of(network)]
            words = [vpc.name, vpc.id, str(network)]
            words += [word for s in inside for word in (s.name, s.id, *_clusters_of(s))]
            yield {
                "vpc_id": vpc.id,
                "name": vpc.name or vpc.id,
                "start": int(network.network_address),
                "prefix": network.prefixlen,
                "foreign": vpc.owner != inventory.account,
                "subnets": [
                    [s.cidr, s.name or s.id, s.id, s.zone, _clusters_of(s)] for s in inside
                ],
                "text": " ".join(dict.fromkeys(words)).lower(),
            }


def _clusters_of(subnet: api.SeenSubnet) -> list[str]:
    return [key.removeprefix(CLUSTER_TAG) for key in subnet.tags if key.startswith(CLUSTER_TAG)]
