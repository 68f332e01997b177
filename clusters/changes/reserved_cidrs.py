"""CIDR blocks that administrators keep clusters out of, such as an office's or another cloud's."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network

from django.contrib.auth.models import User

from clusters.audit.log import record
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


def findings(body: api.Plan, *, built: bool, own_vpc: bool) -> Iterator[api.Finding]:
    """Errors only for what a cluster that isn't built would create: the rest can't move."""
    reserved = in_order()
    for what, cidr, path, created in _blocks(body, own_vpc) if reserved else ():
        for other in reserved:
            if ":" not in cidr and IPv4Network(cidr).overlaps(other.network):
                movable = not built and not path.endswith(".id")
                yield api.Finding(
                    severity="error" if created and not built else "warning",
                    code=OVERLAPS_RESERVED,
                    message=f"{what} {cidr} overlaps {other.cidr}, which is reserved for "
                    f"“{other.name}”.",
                    fix="Choose another CIDR block, or ask an administrator to release that one."
                    if movable
                    else "Don't route between the two, or move the cluster to another CIDR block.",
                    document=f"Cluster/{body.cluster}",
                    path=path,
                )
                break


def _blocks(body: api.Plan, own_vpc: bool) -> Iterator[tuple[str, str, str, bool]]:
    """What each block is, its CIDR, its path, and whether the cluster creates it in AWS."""
    if own_vpc:
        for index, cidr in enumerate(body.networks):
            path = f"spec.additionalNetworkCIDRs[{index - 1}]" if index else "spec.networkCIDR"
            yield "The VPC's CIDR block", cidr, path, True
    else:
        for index, subnet in enumerate(body.subnets):
            if subnet.cidr:
                path = f"spec.subnets[{index}].{'id' if subnet.id else 'cidr'}"
                yield f"Subnet {subnet.name} at", subnet.cidr, path, not subnet.id
    if body.pod_range:
        yield "The pod CIDR", body.pod_range, "spec.podCIDR", False
    if body.service_range:
        yield "The service CIDR", body.service_range, "spec.serviceClusterIPRange", False
