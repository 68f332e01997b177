"""Subnets' names and zones, and how each reaches the internet. `layout` checks the CIDRs."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network, ip_network

from planner.findings import Finding
from planner.layout.vpc_cidrs import declared, is_shared
from planner.manifest.models import NAT_GATEWAY_ZONE, AdditionalRoute, Manifest, Subnet
from planner.manifest.report import listed, shown, subnet_was_dropped, was_dropped
from planner.names import REGION, ZONE
from planner.rules.common import check_id, is_id, is_ipv4, no_effect, repeats

_EGRESS = ("nat", "eipalloc", "i", "tgw")
_TARGETS = ("pcx", "i", "nat", "tgw", "igw", "eigw")


def check(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    yield from check_id(spec.network_id, spec.place / "networkID", "a VPC", "vpc")
    yield from _names(manifest)
    yield from _zones(manifest)
    for subnet in spec.subnets:
        yield from _existing(manifest, subnet)
        yield from _egress(subnet, spec.ipv6_only)
        yield from _routes(manifest, subnet)
    for zone in dict.fromkeys(subnet.zone for subnet in spec.subnets if subnet.zone):
        yield from _zone_routing(manifest, zone)
    yield from _one_nat_gateway(manifest)
    yield from _route_conflicts(manifest)
    yield from _ipv6(manifest)
    yield from _ipv6_only_subnets(manifest)


def _has_own_table(subnet: Subnet) -> bool:
    return not subnet.id and subnet.egress != "External"


def _why_no_private_route(subnet: Subnet) -> str | None:
    """Why the subnet isn't on its zone's private route table, if it isn't."""
    if subnet.id:
        return f"{subnet.id} is an existing subnet, and keeps its own routes"
    if subnet.egress == "External":
        return "with egress: External, Sheerplan creates no routes"
    return f"a {subnet.type} subnet uses the internet gateway" if subnet.public else None


def _names(manifest: Manifest) -> Iterator[Finding]:
    subnets, place = manifest.spec.subnets, manifest.spec.place / "subnets"
    if not subnets and not was_dropped(manifest, place):
        message = "The cluster has no subnets, and so no region."
        fix = "Add one with a name, a zone and a type to spec.subnets."
        yield place.error("missing-field", message, fix).about("identity")
    for subnet in repeats(subnets, lambda subnet: subnet.name):
        message = f"Two subnets are named {shown(subnet.name)}."
        yield (subnet.place / "name").error("duplicate-subnet", message, "Rename one of them.")
    for subnet in repeats((s for s in subnets if s.id), lambda subnet: subnet.id):
        message = f"{subnet.id} is listed twice."
        yield (subnet.place / "id").error("duplicate-subnet", message, "Keep one entry for it.")
    for subnet in subnets:
        if not re.fullmatch(r"[-\w.]{1,100}", subnet.name, re.ASCII):
            message = f"{shown(subnet.name)} isn't a valid subnet name."
            fix = "Use up to 100 letters, digits, dots and hyphens."
            yield (subnet.place / "name").error("invalid-name", message, fix)


def _zones(manifest: Manifest) -> Iterator[Finding]:
    region = manifest.cluster.region
    for subnet in manifest.spec.subnets:
        place, match = subnet.place / "zone", ZONE.fullmatch(subnet.zone)
        if match and match[1] != region:
            message = f"{subnet.zone} is in {match[1]}, but the subnets before it are in {region}."
            fix = "Use availability zones of one region only."
            yield place.error("several-regions", message, fix).about("identity")
        elif not match and subnet.zone:
            is_region = re.fullmatch(REGION, subnet.zone)
            what = "is a region, not a zone" if is_region else "isn't an availability zone"
            fix = f"Write a name such as {region or 'us-east-1'}a."
            finding = place.error("invalid-zone", f"{shown(subnet.zone)} {what}.", fix)
            yield finding if region else finding.about("identity")
        elif not (match or (subnet.id and region) or was_dropped(manifest, place)):
            fix = f"Add its zone, such as {region or 'us-east-1'}a. The region is derived from it."
            finding = place.error("missing-field", f"The subnet {subnet.name} has no zone.", fix)
            yield finding if region else finding.about("identity")


def _existing(manifest: Manifest, subnet: Subnet) -> Iterator[Finding]:
    yield from check_id(subnet.id, subnet.place / "id", "a subnet", "subnet")
    if is_shared(manifest):
        return
    fix = "Set spec.networkID to the VPC that it is in."
    if subnet.id:
        message = f"{subnet.id} is an existing subnet, but Sheerplan would create a new VPC."
        yield (subnet.place / "id").error("network-id-missing", message, fix)
    elif is_id(subnet.egress or "", "nat", "i"):
        message = f"{subnet.egress} must be in the cluster's VPC, but Sheerplan creates a new one."
        yield (subnet.place / "egress").warning("network-id-missing", message, fix)


def _egress(subnet: Subnet, ipv6_only: bool) -> Iterator[Finding]:
    nat64 = ipv6_only and subnet.type == "Public" and subnet.ipv6_cidr and _has_own_table(subnet)
    place, reason = subnet.place / "egress", None if nat64 else _why_no_private_route(subnet)
    if subnet.egress and subnet.egress != "External":
        if not is_id(subnet.egress, *_EGRESS):
            fix = (
                "Use a NAT gateway (nat-), an Elastic IP (eipalloc-), a NAT instance (i-), "
                "a transit gateway (tgw-) or External."
            )
            message = f"{shown(subnet.egress)} isn't a valid egress."
            yield place.error("invalid-egress", message, fix)
        elif subnet.id:  # kops itself writes this down for the subnets that it is given
            yield place.note("field-without-effect", f"egress has no effect: {reason}.", "Keep it.")
        elif reason:
            yield no_effect(place, reason, "Move it to the zone's Private subnet.")
    if subnet.public_ip:
        place = subnet.place / "publicIP"
        if not is_ipv4(subnet.public_ip):
            fix = "Use the address of an Elastic IP, or put its eipalloc- ID in egress."
            message = f"{shown(subnet.public_ip)} isn't an IPv4 address."
            yield place.error("invalid-address", message, fix)
        if reason or subnet.egress:
            yield no_effect(place, reason or "egress is set")


def _one_nat_gateway(manifest: Manifest) -> Iterator[Finding]:
    cluster = manifest.cluster
    zone = cluster.metadata.annotations.get(NAT_GATEWAY_ZONE)
    if zone is None or subnet_was_dropped(manifest):
        return
    place = cluster.metadata.place / "annotations" / NAT_GATEWAY_ZONE
    private = [subnet for subnet in manifest.spec.subnets if subnet.needs_nat_gateway]
    if not cluster.nat_gateway_subnet:
        zones = dict.fromkeys(subnet.zone for subnet in private)
        yield place.error(
            "invalid-value",
            f"{NAT_GATEWAY_ZONE} is {shown(zone)}, where the cluster creates no NAT gateway.",
            f"Name one of {listed(zones)}." if zones else "Remove the annotation.",
        )
    elif others := {s.zone for s in private if cluster.uses_nat_gateway_of(s).zone != s.zone}:
        yield place.warning(
            "single-nat-gateway",
            f"If {zone} fails, the private subnets in {listed(sorted(others))} lose the internet "
            "too, since they use its NAT gateway. AWS also bills their traffic between zones.",
            "For production, give each zone its own NAT gateway.",
        )


def _zone_routing(manifest: Manifest, zone: str) -> Iterator[Finding]:
    """A zone's private subnets share one route table and one NAT gateway."""
    subnets = [subnet for subnet in manifest.spec.subnets if subnet.zone in (zone, "")]
    private = [subnet for subnet in subnets if subnet.zone and not _why_no_private_route(subnet)]
    places = (subnet.place / name for subnet in private for name in ("egress", "id", "publicIP"))
    if not private or was_dropped(manifest, *places):
        return
    first = private[0]
    for subnet in private[1:]:
        if (subnet.egress, subnet.public_ip) != (first.egress, first.public_ip):
            field = "publicIP" if subnet.egress == first.egress else "egress"
            yield (subnet.place / field).error(
                "egress-differs-in-zone",
                f"{first.name} and {subnet.name} share the route table of {zone}, but differ in "
                "egress or publicIP.",
                "Use the same egress and publicIP for both.",
            )
    creates_gateway = not first.egress or is_id(first.egress, "eipalloc")
    creates_gateway &= manifest.cluster.uses_nat_gateway_of(first).zone == zone
    incomplete = subnet_was_dropped(manifest) or not ZONE.fullmatch(zone)
    if creates_gateway and not incomplete and not any(subnet.public for subnet in subnets):
        end = manifest.spec.place / "subnets" / len(manifest.spec.subnets)
        utility = {"name": f"utility-{zone}", "type": "Utility", "zone": zone}
        finding = first.place.error(
            "no-utility-subnet",
            f"{first.name} needs a NAT gateway, and {zone} has no Utility subnet to put it in.",
            f"Add a Utility subnet in {zone}, or set egress to an existing gateway or External.",
        )
        taken = utility["name"] in manifest.subnets
        yield finding if taken else finding.fixed_by(end.set_to(utility))


def _route_conflicts(manifest: Manifest) -> Iterator[Finding]:
    """Public subnets share one route table, and private ones have one for each zone."""
    targets: dict[tuple[str, str], str] = {}
    for subnet in filter(_has_own_table, manifest.spec.subnets):
        table = "the public subnets" if subnet.public else subnet.zone
        for route in subnet.additional_routes:
            if (first := targets.setdefault((table, route.cidr), route.target)) != route.target:
                message = f"The route table of {table} already routes {route.cidr} to {first}."
                yield (route.place / "cidr").error("duplicate-route", message, "Keep one of them.")


def _routes(manifest: Manifest, subnet: Subnet) -> Iterator[Finding]:
    if subnet.additional_routes and not _has_own_table(subnet):
        yield no_effect(subnet.place / "additionalRoutes", _why_no_private_route(subnet) or "")
        return
    for route in subnet.additional_routes:
        if not is_id(route.target, *_TARGETS):
            fix = f"Use an ID that starts with {listed((f'{p}-' for p in _TARGETS), 'or')}."
            message = f"{shown(route.target)} isn't a valid route target."
            yield (route.place / "target").error("invalid-id", message, fix)
        if not is_id(route.cidr, "pl"):
            yield from _destination(manifest, subnet, route)


def _destination(manifest: Manifest, subnet: Subnet, route: AdditionalRoute) -> Iterator[Finding]:
    place, block = route.place / "cidr", ip_network(route.cidr)
    routes_ipv6 = subnet.ipv6_cidr if subnet.public else manifest.spec.ipv6_only
    if not block.prefixlen and (block.version == 4 or routes_ipv6):
        message = "The subnet already has a default route."
        yield place.error("duplicate-route", message, "Remove this one, or set egress instead.")
    elif not isinstance(block, IPv4Network):
        return
    elif inside := [network for _, network in declared(manifest) if block.subnet_of(network)]:
        message = f"{block} is inside the VPC CIDR {inside[0]}, which is routed locally."
        yield place.error("route-inside-network", message, "Route only CIDRs outside the VPC.")
    elif is_id(route.target, "eigw"):
        message = f"An egress-only internet gateway carries only IPv6, not {block}."
        yield place.error("invalid-route", message, "Use a NAT gateway for IPv4.")


def _ipv6_only_subnets(manifest: Manifest) -> Iterator[Finding]:
    for group in manifest.groups:
        if group.spec.role == "Node" and manifest.spec.ipv6_only:
            continue
        for subnet in manifest.subnets_of(group):
            has_ipv4 = subnet.cidr or subnet.id or was_dropped(manifest, subnet.place / "cidr")
            if subnet.type == "Private" and subnet.ipv6_cidr and not has_ipv4:
                yield (group.spec.place / "subnets").warning(
                    "subnet-without-ipv4",
                    f"{subnet.name} has only IPv6, and {group.name} needs IPv4 addresses.",
                    "Put the instance group in a DualStack subnet, or set cidr on this one.",
                )


def _ipv6(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    cidrs = {"podCIDR": spec.pod_cidr, "serviceClusterIPRange": spec.service_cluster_ip_range}
    version = ip_network(spec.non_masquerade_cidr).version
    for name, block in cidrs.items():
        mixed = block and ip_network(block).version != version
        if mixed and not was_dropped(manifest, spec.place / "nonMasqueradeCIDR"):
            message = f"{block} isn't IPv{version}, but the cluster's nonMasqueradeCIDR is."
            fix = "Use one IP version. An IPv6 cluster has nonMasqueradeCIDR: ::/0."
            yield (spec.place / name).error("mixed-ip-versions", message, fix)
    if version == 6 and not spec.ipv6_only:
        place = spec.place / "nonMasqueradeCIDR"
        message = "An IPv6 cluster's nonMasqueradeCIDR is always ::/0."
        finding = place.error("invalid-cidr", message, "Write ::/0.")
        yield finding.fixed_by(place.set_to("::/0"))
    for subnet in manifest.spec.subnets:
        place = subnet.place / "ipv6CIDR"
        if subnet.ipv6_cidr or subnet.id or was_dropped(manifest, place):
            continue
        fix = 'Add ipv6CIDR: "/64#N", with a different N for each subnet.'
        if subnet.type == "DualStack":
            message = f"{subnet.name} is DualStack, but has no ipv6CIDR."
            yield place.error("missing-field", message, fix)
        elif manifest.spec.ipv6_only:
            message = f"The cluster is IPv6 (nonMasqueradeCIDR ::/0), but {subnet.name} isn't."
            yield place.warning("subnet-without-ipv6", message, fix)
