"""The address space of all accounts: every VPC to scale, a look-up, the next free block."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.changes import free_space, reserved_cidrs
from clusters.changes.free_space import Location
from clusters.models import Cluster, ReservedCidr, Scan, Snapshot, VpcCidr
from clusters.web.charts import address_space
from clusters.web.charts.address_space import Block, Range, Segment
from clusters.web.views.access import current_user
from clusters.web.views.helpers import paginate, query_choice, query_text
from clusters.web.views.scans import freshness, rescan, scans_for
from planner import api

SIZES = ("20", *(str(prefix) for prefix in range(16, 29) if prefix != 20))
PAGE = 10


@dataclass(frozen=True)
class Bar:
    range: Range
    window: IPv4Network
    segments: list[Segment]
    quarters: list[IPv4Network]
    blocks: list[Block]
    next_free: IPv4Network | None


def as_network(text: str) -> IPv4Network | None:
    try:
        return IPv4Network(text, strict=False)
    except ValueError:
        return None


def ranges_for(user: User, scans: list[Scan]) -> list[Range]:
    """All of them, in outline. `fill` adds the blocks of the few that are shown."""
    places = {scan.pk: Location(scan.account_id, scan.account.alias, scan.region) for scan in scans}
    rows = VpcCidr.objects.filter(scan__in=scans).order_by("scan", "pk")
    seen = (
        Range(start, prefix, places[scan], name, vpc_id, foreign=foreign, row=pk)
        for pk, scan, start, prefix, name, vpc_id, foreign in rows.values_list(
            "pk", "scan", "start", "prefix", "name", "vpc_id", "foreign"
        )
    )
    return address_space.ranges(seen, free_space.reservations(Cluster.objects.visible_to(user)))


def fill(
    shown: list[Range], everything: list[Range], reserved: Sequence[ReservedCidr] = ()
) -> None:
    rows = VpcCidr.objects.filter(pk__in=[one.row for one in shown if one.row])
    stored = {pk: rest for pk, *rest in rows.values_list("pk", "subnets", "free_addresses")}
    for one in shown:
        subnets, free = stored.get(one.row or 0, ((), {}))
        used = [
            Block(IPv4Network(cidr), "used", name, id, zone, tuple(clusters), free_now=free.get(id))
            for cidr, name, id, zone, clusters in subnets
        ]
        address_space.fill(one, used, everything, reserved)


def _add_needs(user: User, shown: list[Range]) -> None:
    """From each cluster's snapshot, which has what the planner worked out."""
    planned = {each.cluster for one in shown for each in one.reservations}
    here = Q(vpc_id__in=[one.vpc_id for one in shown if one.vpc_id]) | Q(name__in=planned)
    clusters = Cluster.objects.visible_to(user).listed().filter(here)
    blocks = defaultdict(list)
    for one in shown:
        for block in one.taken:
            blocks[one.vpc_id or one.where.account_id, str(block.network)].append(block)
    columns = ("cluster__name", "cluster__vpc_id", "cluster__account", "latest__subnets")
    snapshots = Snapshot.objects.filter(cluster__in=clusters)
    for name, vpc_id, account, subnets in snapshots.values_list(*columns):
        for subnet in subnets or ():
            for block in blocks[vpc_id or account, subnet.get("cidr")]:
                uses_it = name in block.clusters or subnet.get("id") == block.id
                if uses_it and subnet.get("needed_addresses") is not None:
                    block.needs[name] = subnet["needed_addresses"]


def _bar(one: Range, sought: IPv4Network | None, size: int) -> Bar:
    zoomed = sought and sought.prefixlen <= 28 and sought.subnet_of(one.network)
    window = sought if sought and zoomed else one.network
    return Bar(
        one,
        window,
        address_space.segments(one, window),
        list(window.subnets(2)) if window.prefixlen <= 26 else [window],
        [block for block in one.blocks if block.network.overlaps(sought or one.network)],
        _next_free(one, window, size),
    )


def _next_free(one: Range, window: IPv4Network, size: int) -> IPv4Network | None:
    """Inside the block that was looked up, if it has room. A smaller free block is itself."""
    taken = [block.network for block in one.not_free]
    if window != one.network and window.prefixlen > size and not any(map(window.overlaps, taken)):
        return window
    return api.allocate_cidr([window, one.network], taken, size)


def _filtered(request: HttpRequest, scans: list[Scan], ranges: list[Range]) -> list[Range]:
    query, account = query_text(request, "q").lower(), query_text(request, "account")
    if sought := as_network(query):
        ranges = address_space.touching(ranges, sought)
    elif query:
        rows = VpcCidr.objects.filter(scan__in=scans, text__contains=query)
        found = set(rows.values_list("pk", flat=True))
        ranges = [one for one in ranges if one.row in found or query in one.planned_text]
    if query_text(request, "show") == "planned":
        ranges = [one for one in ranges if any(each.plan_id for each in one.reservations)]
    return [one for one in ranges if account in ("", one.where.account)]


def _inner(user: User, query: str) -> QuerySet[Cluster]:
    """The clusters whose pod and service CIDRs are listed."""
    clusters = Cluster.objects.visible_to(user).listed().exclude(state=Cluster.State.DESTROYED)
    clusters = clusters.exclude(pod_range="", service_range="")
    if not query:
        return clusters
    if not (sought := as_network(query)):
        return clusters.none()
    pairs = clusters.order_by().values_list("pod_range", "service_range").distinct()
    known = {cidr: as_network(cidr) for pair in pairs for cidr in pair}
    holding = [cidr for cidr, network in known.items() if network and network.overlaps(sought)]
    return clusters.filter(Q(pod_range__in=holding) | Q(service_range__in=holding))


def addresses(request: HttpRequest) -> HttpResponse:
    if response := rescan(request):
        return response
    user = current_user(request)
    scans = scans_for(user)
    everything = ranges_for(user, scans)
    query, size = query_text(request, "q"), query_choice(request, "size", SIZES)
    sought = as_network(query)
    page = paginate(request, _filtered(request, scans, everything), PAGE)
    reserved = reserved_cidrs.in_order()
    fill(list(page), everything, reserved)
    _add_needs(user, list(page))
    inner = paginate(request, _inner(user, query), PAGE, "inner")
    snapshots = Snapshot.objects.filter(cluster__in=[cluster.pk for cluster in inner])
    nodes_allowed = dict(snapshots.values_list("cluster", "latest__nodes_allowed"))
    context = freshness(user, scans) | {
        "total": len(everything),
        "page": page,
        "crowded": len(everything) > PAGE,
        "bars": [_bar(one, sought, int(size)) for one in page],
        "query": query,
        "sought": sought,
        "lazy": not sought,  # a look-up opens the folds
        "size": size,
        "sizes": sorted(SIZES),
        "next_network": not query
        and free_space.next_free_network(free_space.vpc_cidrs_taken(user)),
        "can_design": user.grants.filter(role="engineer").exists(),
        "inner": inner,
        "inner_rows": [(cluster, nodes_allowed.get(cluster.pk)) for cluster in inner],
        "reserved": reserved_cidrs.matching(reserved, sought, query),
    }
    return render(request, "addresses/page.html", context)
