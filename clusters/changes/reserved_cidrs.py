"""CIDR blocks that administrators keep clusters out of, such as an office's or another cloud's."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network

from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.changes.revisions import read_manifest
from clusters.models import ReservedCidr
from clusters.models.reserved_cidrs import OVERLAPS_RESERVED
from clusters.permissions.actions import as_administrator
from clusters.permissions.errors import Refused
from planner import api


def in_order() -> list[ReservedCidr]:
    return sorted(ReservedCidr.objects.all(), key=lambda each: each.network)


def networks() -> list[IPv4Network]:
    return [each.network for each in in_order()]


def matching(
    reserved: Iterable[ReservedCidr], sought: IPv4Network | None, query: str
) -> list[ReservedCidr]:
    if sought:
        return [each for each in reserved if each.network.overlaps(sought)]
    return [each for each in reserved if query.lower() in each.name.lower()]


def reserve(admin: User, cidr: str, name: str) -> None:
    with as_administrator(admin, f"reserve {cidr}"):
        defaults = {"name": name, "created_by_name": admin.username}
        reserved, created = ReservedCidr.objects.get_or_create(cidr=cidr, defaults=defaults)
        if created:
            record(admin, "reserve_cidr", f"reserved {reserved}", touches=cidr, about="everyone")
        elif reserved.name != name:  # and otherwise it was a double click
            raise Refused(f"{cidr} is already reserved for “{reserved.name}”.")


def release(admin: User, reserved: ReservedCidr) -> None:
    with as_administrator(admin, f"release {reserved.cidr}"):
        if ReservedCidr.objects.filter(pk=reserved.pk).delete()[0]:
            text = f"released {reserved.cidr}, which was reserved for “{reserved.name}”"
            record(admin, "release_cidr", text, touches=reserved.cidr, about="everyone")


def findings(body: api.Plan, text: str, *, built: bool) -> Iterator[api.Finding]:
    """Errors only for what a cluster that isn't built would create: the rest can't move."""
    reserved = in_order()
    stated = (*body.networks, *(s.cidr for s in body.subnets), body.pod_range, body.service_range)
    holders = {
        cidr: other
        for cidr in stated
        for other in reserved
        if cidr and ":" not in cidr and IPv4Network(cidr).overlaps(other.network)
    }
    if not (holders and (manifest := read_manifest(text).manifest)):
        return
    for what, cidr, place, created in _blocks(body, manifest):
        if other := holders.get(cidr or ""):
            yield place.finding(
                "error" if created and not built else "warning",
                OVERLAPS_RESERVED,
                f"{what} {cidr} overlaps {other.cidr}, which is reserved for “{other.name}”.",
                "Don't route between the two, or move the cluster to another CIDR block."
                if built
                else "Choose another CIDR block, or ask an administrator to release that one.",
            )


def _blocks(
    body: api.Plan, manifest: api.Manifest
) -> Iterator[tuple[str, str | None, api.Place, bool]]:
    """What each block is, its CIDR, its place, and whether the cluster creates it in AWS."""
    spec = manifest.spec.place
    if manifest.spec.network_id:
        for index, subnet in enumerate(body.subnets):
            place = spec / "subnets" / index / ("id" if subnet.id else "cidr")
            yield f"Subnet {subnet.name} at", subnet.cidr, place, not subnet.id
    else:
        for index, cidr in enumerate(body.networks):
            place = spec / "additionalNetworkCIDRs" / (index - 1) if index else spec / "networkCIDR"
            yield "The VPC's CIDR block", cidr, place, True
    yield "The pod CIDR", body.pod_range, spec / "podCIDR", False
    yield "The service CIDR", body.service_range, spec / "serviceClusterIPRange", False
