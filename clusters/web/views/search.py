"""Ctrl-K: jump to a cluster, a plan, a resource ID, an IP address or a CIDR."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db.models import Q
from django.db.models.functions import Length
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from clusters.models import Account, Cluster, ClusterResource, Plan, Scan, TaggedResource, VpcCidr
from clusters.templatetags.ui import NAVIGATION
from clusters.web.charts.address_space import touching
from clusters.web.views.access import current_user
from clusters.web.views.addresses import as_network, fill, ranges_for
from clusters.web.views.helpers import is_htmx_target, query_text, with_fragments
from clusters.web.views.scans import freshness, scans_for

MOST = 6
SHORTEST = 3  # of a search through resources
WHOLE_LISTS = {
    "Clusters": "fleet",
    "Addresses": "addresses",
    "In clusters": "ownership",
    "Resources": "ownership",
}
COPIED = re.compile(r"(?:https://|ssh \S+@)([^\s/:]+)\S*")  # as a cluster's page copies its hosts


@dataclass(frozen=True)
class Hit:
    icon: str
    title: str
    note: str
    url: str


def _link(route: str, query: str) -> str:
    return f"{reverse(route)}?{urlencode({'q': query})}"


def _clusters(user: User, query: str) -> Iterator[Hit]:
    clusters = Cluster.objects.visible_to(user).listed().select_related("account")
    # The shortest first, so that a whole name leads to its own cluster.
    nearest = clusters.order_by(Length("name") if query else "name", "name")
    for cluster in nearest.filter(name__icontains=query)[: MOST + 1]:
        note = f"{cluster.account} · {cluster.account.environment} · {cluster.region}"
        yield Hit("boxes", cluster.name, note, cluster.get_absolute_url())


def _plans(user: User, query: str) -> Iterator[Hit]:
    if number := re.fullmatch(r"(?:plan ?|#)?([0-9]{1,9})", query):
        for plan in Plan.objects.visible_to(user).filter(pk=int(number[1])):
            note = f"{plan.cluster} · {plan.get_state_display()}"
            yield Hit("clipboard-check", f"Plan {plan.pk}", note, plan.get_absolute_url())


def _addresses(user: User, scans: list[Scan], query: str) -> Iterator[Hit]:
    if sought := as_network(query):
        url = _link("addresses", query)
        fill(holding := touching(ranges_for(user, scans), sought)[:MOST], [])
        for one in holding:
            for block in one.taken:
                if block.network.overlaps(sought):
                    yield Hit("chart-gantt", block.name, f"{block.network} in {one.name}", url)
        yield Hit("search", f"Look up {query}", "in the address space", url)


def _in_clusters(user: User, query: str) -> Iterator[Hit]:
    """By their own names first, and then by their fields, such as an image's ID."""
    if len(query) < SHORTEST:
        return
    clusters = Cluster.objects.visible_to(user).listed()
    rows = ClusterResource.objects.filter(cluster__in=clusters).select_related("cluster")
    named = Q(*(Q(text__contains=word) for word in query.split()))
    found = list(rows.filter(named).order_by(Length("text"), "pk")[: MOST + 1])
    if not found:
        found = list(rows.filter(values_text__contains=query).order_by("pk")[:MOST])
    for row in found:
        yield Hit("box", row.name, f"{row.label} · {row.cluster}", row.get_absolute_url())


def _accounts(user: User, query: str) -> Iterator[Hit]:
    accounts = Account.objects.visible_to(user) if query else Account.objects.none()
    for account in accounts.filter(Q(alias__icontains=query) | Q(aws_id=query))[:MOST]:
        yield Hit("cloud", account.alias, account.aws_id, account.get_absolute_url())


def _resources(scans: list[Scan], query: str) -> Iterator[Hit]:
    """What carries a cluster's tag, and then the VPCs and subnets that don't."""
    accounts = {scan.pk: scan.account for scan in scans}
    tagged = TaggedResource.objects.filter(scan__in=scans, text__contains=query).order_by()
    rows = tagged.values_list("aws_id", "label", "name", "scan")[: MOST + 1]
    found = {id: (label, name, scan, "ownership") for id, label, name, scan in rows}
    for row in VpcCidr.objects.filter(scan__in=scans, text__contains=query)[:MOST]:
        subnets = [("Subnet", name, id) for _, name, id, *_ in row.subnets]
        for label, name, id in (("VPC", row.name, row.vpc_id), *subnets):
            if query in f"{id} {name}".lower():
                found.setdefault(id, (label, name, row.scan_id, "addresses"))
    for id in sorted(found, key=lambda id: id.lower() != query):
        label, name, scan, route = found[id]
        yield Hit("tags", name or id, f"{label} · {accounts[scan]}", _link(route, id))


def _pages(query: str) -> Iterator[Hit]:
    for _, links in NAVIGATION:
        for route, label, icon in links:
            if query in label.lower():
                yield Hit(icon, label, "", reverse(route))


@with_fragments
def search(request: HttpRequest) -> HttpResponse:
    user, text = current_user(request), query_text(request, "q")[:200]
    query = host[1] if (host := COPIED.fullmatch(text.lower())) else text.lower()
    scans = scans_for(user) if len(query) >= SHORTEST else []
    found = {
        "Plans": _plans(user, query),
        "Clusters": _clusters(user, query),
        "Addresses": _addresses(user, scans, query),
        "Pages": _pages(query),
        "Accounts": _accounts(user, query),
        "In clusters": _in_clusters(user, query),
        "Resources": _resources(scans, query),
    }
    groups = {title: hits for title, all in found.items() if (hits := list(islice(all, MOST + 1)))}
    for title, route in WHOLE_LISTS.items():
        if len(groups.get(title, ())) > MOST:
            groups[title][-1] = Hit("ellipsis", "All that match", "", _link(route, text))
    context: dict[str, object] = {"groups": groups, "query": text}
    if not groups and len(query) >= SHORTEST:
        context |= freshness(user, scans)
    if is_htmx_target(request, "palette-results"):
        return render(request, "search/_results.html", context)
    if groups and request.GET.get("jump"):
        return redirect(next(iter(groups.values()))[0].url)
    return render(request, "search/page.html", context)
