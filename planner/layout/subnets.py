"""Checks the subnet CIDRs that a manifest sets, and the subnets that it names by ID."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Network

from planner.findings import Finding
from planner.inventory import SeenSubnet, SeenVpc
from planner.layout.allocation import LARGEST, SMALLEST, allocate_cidr
from planner.layout.vpc_cidrs import is_shared, may_associate
from planner.manifest.models import Manifest, Subnet
from planner.manifest.report import listed, was_dropped


def other_subnets(manifest: Manifest, vpc: SeenVpc | None) -> dict[IPv4Network, str]:
    """The CIDR and a description of each subnet of the VPC that isn't this cluster's."""
    named = {subnet.id for subnet in manifest.spec.subnets}
    others = [subnet for subnet in vpc.subnets if subnet.id not in named] if vpc else []
    return {IPv4Network(subnet.cidr): describe(subnet) for subnet in others if subnet.cidr}


def describe(subnet: SeenSubnet) -> str:
    return f"the VPC's {subnet.id}" + (f" ({subnet.name})" if subnet.name else "")


def check_existing(manifest: Manifest, vpc: SeenVpc | None) -> Iterator[Finding]:
    if not (vpc and manifest.spec.network_id):
        return
    seen = {subnet.id: subnet for subnet in vpc.subnets}
    for subnet in manifest.spec.subnets:
        if not subnet.id:
            continue
        if not (found := seen.get(subnet.id)):
            choices = [f"{s.id} ({s.cidr})" for s in vpc.subnets if subnet.zone in ("", s.zone)]
            fix = f"Use {listed(choices, 'or', most=5)}, or" if choices else "Correct the ID, or"
            message = f"{vpc.id} has no {subnet.id}: it is in another VPC, or doesn't exist."
            fix += " remove id to create a new subnet."
            yield (subnet.place / "id").error("subnet-not-in-vpc", message, fix)
            continue
        if subnet.zone not in ("", found.zone):
            place = subnet.place / "zone"
            message = f"{subnet.id} is in {found.zone}, not {subnet.zone}."
            fix = f"Set zone to {found.zone}, or use a subnet in {subnet.zone}."
            finding = place.error("subnet-zone-differs", message, fix)
            yield finding.fixed_by(place.set_to(found.zone))
        if subnet.cidr and str(subnet.cidr) != found.cidr:
            place = subnet.place / "cidr"
            message = f"{subnet.id} has {found.cidr or 'no IPv4 CIDR'}, not {subnet.cidr}."
            fix = f"Set cidr to {found.cidr}." if found.cidr else "Remove cidr."
            finding = place.error("subnet-cidr-differs", message, fix)
            yield finding.fixed_by(place.set_to(found.cidr))


def check_explicit_cidrs(
    manifest: Manifest,
    vpc: SeenVpc | None,
    networks: Sequence[IPv4Network],
    cidrs: Mapping[str, IPv4Network | None],
    built: Mapping[str, IPv4Network],
) -> Iterator[Finding]:
    owners = other_subnets(manifest, vpc)
    for name, old in built.items():
        if name not in cidrs:
            owners[old] = f"this cluster's {name}, which is deleted only after new subnets exist"
    taken = [*owners, *built.values(), *(block for block in cidrs.values() if block)]
    # What exists comes first, so that an overlap is reported on the subnet that can still move.
    for subnet in sorted(manifest.subnets.values(), key=lambda s: not (s.id or s.name in built)):
        if not (block := cidrs[subnet.name]):
            continue
        if subnet.cidr and not (subnet.id and vpc):
            others = [other for other in taken if other is not block]
            overlaps = [f"{cidr} of {who}" for cidr, who in owners.items() if cidr.overlaps(block)]
            if not LARGEST <= block.prefixlen <= SMALLEST:
                yield _wrong_size(subnet, block, networks, others)
            elif not any(block.subnet_of(network) for network in networks):
                yield from _outside(manifest, subnet, block, vpc, networks, others)
            elif overlaps:
                message = f"{block} overlaps {listed(overlaps, most=4)}."
                size = block.prefixlen
                yield _with_free_cidr(subnet, "subnet-overlap", message, size, networks, others)
        owners.setdefault(block, f"the subnet {subnet.name}")


def _wrong_size(
    subnet: Subnet, block: IPv4Network, networks: Sequence[IPv4Network], taken: list[IPv4Network]
) -> Finding:
    size = min(max(block.prefixlen, LARGEST), SMALLEST)
    how = "small" if block.prefixlen > SMALLEST else "large"
    message = f"{block} is too {how}: AWS allows subnets from /{LARGEST} to /{SMALLEST}."
    resized = IPv4Network((block.network_address, size), strict=False)
    nearby = [resized] if any(resized.subnet_of(network) for network in networks) else []
    code = "subnet-too-small" if how == "small" else "subnet-too-large"
    return _with_free_cidr(subnet, code, message, size, [*nearby, *networks], taken)


def _outside(
    manifest: Manifest,
    subnet: Subnet,
    block: IPv4Network,
    vpc: SeenVpc | None,
    networks: Sequence[IPv4Network],
    taken: list[IPv4Network],
) -> Iterator[Finding]:
    spec, place, code = manifest.spec, subnet.place / "cidr", "subnet-outside-network"
    more = spec.place / "additionalNetworkCIDRs"
    if not networks or was_dropped(manifest, spec.place / "networkCIDR", more):
        return
    message = f"{block} is outside the VPC CIDR {listed(networks)}."
    if is_shared(manifest) and not vpc:
        fix = "If another CIDR of the VPC contains it, add that to spec.additionalNetworkCIDRs."
        yield place.warning(code, message, fix)
    elif (
        not is_shared(manifest)
        and may_associate(networks[0], block)
        and not any(block.overlaps(network) for network in networks)
    ):
        fix = f"Add {block} to spec.additionalNetworkCIDRs, or use a CIDR inside the VPC's."
        yield place.error(code, message, fix)
    else:
        yield _with_free_cidr(subnet, code, message, block.prefixlen, networks, taken)


def _with_free_cidr(
    subnet: Subnet,
    code: str,
    message: str,
    prefix: int,
    networks: Sequence[IPv4Network],
    taken: list[IPv4Network],
) -> Finding:
    place = subnet.place / "cidr"
    fits = (allocate_cidr(networks, taken, size) for size in range(prefix, SMALLEST + 1))
    free = next((block for block in fits if block), None)
    if subnet.id:
        return place.error(code, message, f"Remove cidr: it is read from {subnet.id}.")
    if not free:
        return place.error(code, message, "Make other subnets smaller, or add a CIDR to the VPC.")
    finding = place.error(code, message, f"Use {free}, which is free.")
    return finding.fixed_by(place.set_to(str(free)))
