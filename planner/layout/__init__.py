"""Gives each subnet its CIDR, and checks all CIDRs of a cluster."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

from planner.findings import Finding, ordered
from planner.inventory import SeenVpc
from planner.layout.allocation import SMALLEST, assign
from planner.layout.capacity import check_capacity
from planner.layout.cluster_cidrs import check_cluster_cidrs, pod_and_service_cidrs
from planner.layout.ipv6 import check_ipv6
from planner.layout.subnets import check_existing, check_explicit_cidrs, other_subnets
from planner.layout.vpc_cidrs import check_networks, networks_of
from planner.manifest.models import Manifest, Subnet
from planner.manifest.report import listed, was_dropped


@dataclass(frozen=True)
class Layout:
    networks: tuple[IPv4Network, ...]  # the one that the manifest calls networkCIDR is first
    cidrs: dict[str, IPv4Network | None]
    zones: dict[str, str]
    pod_range: str | None
    service_range: str | None
    findings: tuple[Finding, ...]


def lay_out(manifest: Manifest, vpc: SeenVpc | None, built: Mapping[str, IPv4Network]) -> Layout:
    """`vpc` is without the cluster's own subnets, and `built` has the CIDRs of those."""
    subnets = manifest.subnets
    networks = networks_of(manifest, vpc)
    seen = {subnet.id: subnet for subnet in vpc.subnets} if vpc else {}
    cidrs: dict[str, IPv4Network | None] = {}
    zones: dict[str, str] = {}
    for name, subnet in subnets.items():
        if existing := seen.get(subnet.id or ""):
            cidrs[name] = IPv4Network(existing.cidr) if existing.cidr else None
        else:
            cidrs[name] = subnet.cidr
        zones[name] = existing.zone if existing else subnet.zone

    unassigned = [s for s in subnets.values() if not cidrs[s.name] and _needs_cidr(manifest, s)]
    others = other_subnets(manifest, vpc)
    cidrs |= _allocate(manifest, unassigned, cidrs, list(others), networks, built)
    pods, services = pod_and_service_cidrs(manifest)
    findings = [
        *check_networks(manifest, vpc),
        *check_existing(manifest, vpc),
        *check_explicit_cidrs(manifest, vpc, networks, cidrs, built),
        *_without_room([s for s in unassigned if not cidrs[s.name]], networks),
        *check_capacity(manifest, cidrs, str(pods) if pods else None),
        *check_cluster_cidrs(manifest, networks, cidrs),
        *check_ipv6(manifest, vpc),
    ]
    return Layout(
        networks=networks,
        cidrs=cidrs,
        zones=zones,
        pod_range=str(pods) if pods else None,
        service_range=str(services) if services else None,
        findings=ordered(findings),
    )


def _needs_cidr(manifest: Manifest, subnet: Subnet) -> bool:
    ipv6_only = subnet.type == "Private" and subnet.ipv6_cidr
    dropped = was_dropped(manifest, subnet.place / "cidr", subnet.place / "id")
    return not (subnet.id or ipv6_only or dropped)


def _allocate(
    manifest: Manifest,
    unassigned: list[Subnet],
    cidrs: Mapping[str, IPv4Network | None],
    others: list[IPv4Network],
    networks: tuple[IPv4Network, ...],
    built: Mapping[str, IPv4Network],
) -> dict[str, IPv4Network]:
    subnets = list(manifest.subnets.values())
    taken = [*others, *(block for block in cidrs.values() if block)]
    kept = {subnet.name: built[subnet.name] for subnet in unassigned if subnet.name in built}
    taken += [block for name, block in built.items() if name not in kept]
    # If a first apply stopped half-way, the rest still goes where that apply would have put it.
    fresh = assign(networks, subnets, unassigned, taken)
    if kept.items() <= fresh.items():
        return fresh
    rest = [subnet for subnet in unassigned if subnet.name not in kept]
    return kept | assign(networks, subnets, rest, [*taken, *kept.values()])


def _without_room(subnets: list[Subnet], networks: tuple[IPv4Network, ...]) -> Iterator[Finding]:
    if subnets and networks:
        yield subnets[0].place.error(
            "no-room-for-subnet",
            f"{listed(networks)} has no free /{SMALLEST}, AWS's smallest subnet, left for "
            f"{listed(subnet.name for subnet in subnets)}.",
            "Use a larger networkCIDR, add a CIDR to additionalNetworkCIDRs, or use fewer zones.",
        )
