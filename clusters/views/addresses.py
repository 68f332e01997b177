"""The address space of all accounts: every VPC range to scale, a look-up, the next free block."""

from dataclasses import dataclass
from ipaddress import IPv4Network

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.charts import address_space
from clusters.charts.address_space import Block, Range, Segment, Where, Wish
from clusters.models import Cluster, Plan, PlanBody, Scan, Snapshot
from clusters.views.access import person
from clusters.views.pages import chosen
from clusters.views.scans import freshness, rescan, scans_for

SIZES = ("20", *(str(prefix) for prefix in range(16, 29) if prefix != 20))
VPC_SIZE = 16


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
        return IPv4Network(text.strip(), strict=False)
    except ValueError:
        return None


def ranges_for(user: User, scans: list[Scan]) -> list[Range]:
    vpcs = [
        (
            Where(scan.account_id, scan.account.alias, scan.region),
            vpc,
            vpc.owner != scan.inventory.account,
        )
        for scan in scans
        if scan.inventory
        for vpc in scan.inventory.vpcs
    ]
    plans = Plan.objects.visible_to(user).open().exclude(blocks={})
    networks = dict(PlanBody.objects.filter(plan__in=plans).values_list("plan", "data__networks"))
    wishes = [
        Wish(
            plan.pk,
            plan.cluster.name,
            Where(plan.cluster.account_id, plan.cluster.account.alias, plan.cluster.region),
            plan.vpc_id,
            tuple(networks.get(plan.pk, ())),
            plan.blocks,
        )
        for plan in plans.select_related("cluster__account").order_by("pk")
        if not plan.overdue
    ]
    return address_space.ranges(vpcs, wishes)


def _bar(one: Range, sought: IPv4Network | None, size: int) -> Bar:
    zoomed = sought and sought.prefixlen <= 28 and sought.subnet_of(one.network)
    window = sought if sought and zoomed else one.network
    return Bar(
        one,
        window,
        address_space.segments(one, window),
        list(window.subnets(2)) if window.prefixlen <= 26 else [window],
        [block for block in one.blocks if block.network.overlaps(sought or one.network)],
        address_space.first_fit(one.free, size),
    )


def addresses(request: HttpRequest) -> HttpResponse:
    if response := rescan(request):
        return response
    user = person(request)
    scans = scans_for(user)
    everything = ranges_for(user, scans)
    query, size = request.GET.get("q", "").strip(), chosen(request, "size", SIZES)
    sought = as_network(query)
    shown = [
        one
        for one in everything
        if request.GET.get("account", "") in ("", one.where.account)
        and (one.network.overlaps(sought) if sought else query.lower() in one.text)
    ]
    standing = Cluster.objects.visible_to(user).listed().exclude(state=Cluster.State.DESTROYED)
    inner = Snapshot.objects.filter(cluster__in=standing).order_by("cluster__name")
    context = freshness(user, scans) | {
        "total": len(everything),
        "bars": [_bar(one, sought, int(size)) for one in shown],
        "query": query,
        "sought": sought,
        "size": size,
        "sizes": sorted(SIZES),
        "next_network": address_space.next_free_network(everything, VPC_SIZE),
        "can_design": user.grants.filter(role="engineer").exists(),
        "inner": [
            row
            for row in inner.values_list(
                "cluster", "cluster__name", "picture__pod_range", "picture__service_range"
            )
            if not query or any(_holds(cidr, sought) for cidr in row[2:])
        ],
    }
    return render(request, "addresses/page.html", context)


def _holds(cidr: str | None, sought: IPv4Network | None) -> bool:
    network = as_network(cidr or "")
    return bool(network and sought and network.overlaps(sought))
