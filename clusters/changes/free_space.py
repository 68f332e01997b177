"""What is taken of the address space, with what the last scan can't show.

The wizard, clones, the address page and a cluster's own chart all count from this.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Network

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q

from clusters.changes import reserved_cidrs
from clusters.changes.revisions import read_manifest
from clusters.models import Account, Cluster, Plan, Scan, Snapshot, VpcCidr
from clusters.models.clusters import ClusterQuerySet
from planner import api

# In the order in which they are tried. AWS advises against Docker's default bridge for a VPC.
PRIVATE_SPACE = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
DOCKER_BRIDGE = IPv4Network("172.17.0.0/16")
PLANNED = "planned subnet"  # in place of an ID
_LOCATION = ("cluster__account", "cluster__account__alias", "cluster__region")


@dataclass(frozen=True)
class Location:
    account_id: int
    account: str
    region: str


@dataclass(frozen=True)
class Reservation:
    """What an open plan would take. Without a VPC's ID, it would make one of `networks`."""

    plan_id: int | None  # None for a cluster that was built or imported since the last scan
    cluster: str
    where: Location
    vpc_id: str
    networks: tuple[str, ...]
    blocks: dict[str, str]


def reservations(clusters: ClusterQuerySet) -> list[Reservation]:
    return [*_unscanned(clusters.listed()), *_planned(clusters), *_being_planned(clusters)]


def _planned(clusters: ClusterQuerySet) -> Iterator[Reservation]:
    plans = Plan.objects.filter(cluster__in=clusters).reserving_cidrs().order_by("pk")
    columns = ("pk", "cluster__name", "vpc_id", "vpc_cidrs", "subnet_cidrs", *_LOCATION)
    for pk, name, vpc_id, networks, blocks, *where in plans.values_list(*columns):
        yield Reservation(pk, name, Location(*where), vpc_id, tuple(networks), blocks)


def _being_planned(clusters: ClusterQuerySet) -> Iterator[Reservation]:
    """Until a new cluster's plan is computed, only its manifest tells."""
    plans = Plan.objects.filter(cluster__in=clusters, state=Plan.State.PLANNING).order_by("pk")
    plans = plans.filter(cluster__state__in=(Cluster.State.NEW, Cluster.State.DESTROYED))
    columns = ("pk", "cluster__name", "revision__manifest", *_LOCATION)
    for pk, name, manifest, *where in plans.values_list(*columns):
        yield Reservation(pk, name, Location(*where), *_stated_in(manifest))


@lru_cache(maxsize=256)  # each keystroke in the wizard asks again
def _stated_in(text: str) -> tuple[str, tuple[str, ...], dict[str, str]]:
    if not (manifest := read_manifest(text).manifest):
        return "", (), {}
    spec = manifest.spec
    networks = tuple(str(n) for n in (spec.network_cidr, *spec.additional_network_cidrs) if n)
    blocks = {each.name: str(each.cidr) for each in spec.subnets if each.cidr and not each.id}
    return spec.network_id or "", networks, blocks


def _unscanned(clusters: ClusterQuerySet) -> Iterator[Reservation]:
    later_scan = Scan.objects.filter(
        account=OuterRef("account"),
        region=OuterRef("region"),
        scanned_at__gte=OuterRef("changed_at"),
    )
    seen = Exists(later_scan) & Q(vpc_id__in=VpcCidr.objects.values("vpc_id"))
    built = clusters.filter(state__in=(Cluster.State.LIVE, Cluster.State.PARTIAL)).exclude(seen)
    columns = ("cluster__name", "cluster__vpc_id", "latest__networks", "latest__subnets")
    rows = Snapshot.objects.filter(cluster__in=built).order_by("pk")
    for name, vpc_id, networks, subnets, *where in rows.values_list(*columns, *_LOCATION):
        blocks = {each["name"]: each["cidr"] for each in subnets or () if each.get("cidr")}
        yield Reservation(None, name, Location(*where), vpc_id, tuple(networks or ()), blocks)


def vpc_cidrs_taken(user: User) -> set[IPv4Network]:
    """What is reserved, and the VPCs of all the user's accounts: overlaps can't be peered."""
    clusters = Cluster.objects.visible_to(user)
    scanned = VpcCidr.objects.filter(scan__account__in=Account.objects.visible_to(user))
    # A cluster whose plan is blocked or was sent back will most likely be planned again.
    waiting = clusters.listed().filter(state=Cluster.State.NEW)
    stated = [
        *(each.networks for each in reservations(clusters)),
        *waiting.values_list("latest_plan__vpc_cidrs", flat=True),
    ]
    return {
        *map(IPv4Network, scanned.values_list("start", "prefix").distinct()),
        *map(IPv4Network, {cidr for networks in stated for cidr in networks or ()}),
        *reserved_cidrs.networks(),
    }


def next_free_network(taken: Iterable[IPv4Network]) -> IPv4Network | None:
    """A /16 for a new VPC."""
    # CIDR blocks that lie in one /16 rule out the same block.
    spans = {each.supernet(new_prefix=min(each.prefixlen, 16)) for each in taken}
    return api.allocate_cidr(PRIVATE_SPACE, {*spans, DOCKER_BRIDGE}, 16)


def with_reserved_subnets(vpc: api.SeenVpc, clusters: ClusterQuerySet) -> api.SeenVpc:
    """The VPC, with what these clusters reserve in it as further subnets."""
    known = {subnet.cidr for subnet in vpc.subnets}
    reserved = {
        cidr: api.SeenSubnet(
            id=PLANNED if each.plan_id else "subnet",
            name=f"{name}.{each.cluster}",
            zone="",
            cidr=cidr,
        )
        for each in reversed(reservations(clusters))
        if each.vpc_id == vpc.id
        for name, cidr in each.blocks.items()
        if cidr not in known
    }
    return vpc.model_copy(update={"subnets": (*vpc.subnets, *reserved.values())})


def vpc_as_read(body: api.Plan, owner: str) -> api.SeenVpc:
    """The VPC of a plan or a snapshot, without that cluster's own subnets."""
    neighbours = tuple(api.SeenSubnet(**each.model_dump()) for each in body.neighbours)
    return api.SeenVpc(id=body.vpc_id or "", cidrs=body.networks, owner=owner, subnets=neighbours)


def with_neighbours(body: api.Plan, of: Cluster | Plan) -> api.Plan:
    """For a chart of a snapshot or a plan: what else takes up its VPC now."""
    cluster = of if isinstance(of, Cluster) else of.cluster
    past = isinstance(of, Plan) and not of.is_open and of.state != Plan.State.BLOCKED
    if past or not body.vpc_id:
        return body
    vpc = vpc_as_read(body, cluster.account.aws_id)
    others = Cluster.objects.filter(account=cluster.account_id)
    if isinstance(of, Plan):
        others = others.exclude(pk=cluster.pk)
    else:
        vpc = vpc.model_copy(update={"subnets": tuple(_scanned_subnets(vpc, cluster))})
        body = with_free_addresses(body, vpc.subnets)
    subnets = with_reserved_subnets(vpc, others).subnets
    return body.model_copy(update={"neighbours": tuple(_not_own(subnets, body, cluster))})


def with_free_addresses(body: api.Plan, seen: Iterable[api.SeenSubnet]) -> api.Plan:
    """With a scan's counts for the cluster's subnets, where it has them."""
    free = {(key, s.cidr): s.free_addresses for s in seen for key in (s.id, s.name)}
    subnets = []
    for subnet in body.subnets:
        count = free.get((subnet.id or f"{subnet.name}.{body.cluster}", subnet.cidr))
        subnets.append(subnet.model_copy(update={} if count is None else {"free_addresses": count}))
    return body.model_copy(update={"subnets": tuple(subnets)})


def _scanned_subnets(vpc: api.SeenVpc, cluster: Cluster) -> Iterable[api.SeenSubnet]:
    """Those of the scan, and the snapshot's too unless the scan is newer."""
    rows = VpcCidr.objects.filter(scan__account=cluster.account_id, vpc_id=vpc.id)
    found = {subnet.cidr: subnet for subnet in vpc.subnets}
    scanned = {}
    for at, subnets, free in rows.values_list("scan__scanned_at", "subnets", "free_addresses"):
        if newer := at and cluster.checked_at and at > cluster.checked_at:
            found = {}
        for cidr, name, id, zone, _ in subnets:
            scanned[cidr] = api.SeenSubnet(
                id=id,
                name=name,
                zone=zone,
                cidr=cidr,
                free_addresses=free.get(id) if newer else None,
            )
    return (found | scanned).values()


def _not_own(
    subnets: Iterable[api.SeenSubnet], body: api.Plan, cluster: Cluster
) -> Iterator[api.NeighbourSubnet]:
    own = {subnet.cidr: subnet for subnet in body.subnets}
    for each in subnets:
        same = own.get(each.cidr)
        if not (same and (same.id or cluster.built or each.name == f"{same.name}.{cluster}")):
            yield api.NeighbourSubnet(id=each.id, name=each.name, zone=each.zone, cidr=each.cidr)
