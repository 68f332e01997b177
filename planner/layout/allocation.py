"""Allocates IPv4 CIDRs: kops' layout, and a tighter one for where that doesn't fit."""

from collections.abc import Iterable, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network, summarize_address_range

from planner.manifest.models import Subnet

LARGEST, SMALLEST = 16, 28  # prefix lengths that AWS accepts, for a VPC and for a subnet
_RESERVED = 5  # addresses that AWS keeps in each subnet
_UTILITY_BITS = 3  # a utility subnet is an eighth of another


def usable(block: IPv4Network) -> int:
    return block.num_addresses - _RESERVED


def free_blocks(network: IPv4Network, taken: Iterable[IPv4Network]) -> list[IPv4Network]:
    """The largest CIDR blocks of the network that overlap none of `taken`, in order of address."""
    used = sorted(block for block in taken if block.overlaps(network))
    spans = [(int(block.network_address), int(block.broadcast_address)) for block in used]
    start, beyond = int(network.network_address), int(network.broadcast_address) + 1
    free: list[IPv4Network] = []
    for first, last in [*spans, (beyond, beyond)]:
        if start < first:
            free += summarize_address_range(IPv4Address(start), IPv4Address(first - 1))
        start = max(start, last + 1)
    return free


def allocate_cidr(
    networks: Iterable[IPv4Network], taken: Iterable[IPv4Network], prefix: int
) -> IPv4Network | None:
    """A free CIDR with this prefix length, from the first network that has room for one.

    It is cut from the smallest gap that fits, and the lowest of those, so large gaps stay whole.
    """
    taken = list(taken)
    for network in networks:
        if gaps := [gap for gap in free_blocks(network, taken) if gap.prefixlen <= prefix]:
            return next(max(gaps, key=lambda gap: gap.prefixlen).subnets(new_prefix=prefix))
    return None


def allocate_cidrs(
    networks: Sequence[IPv4Network], taken: Sequence[IPv4Network], prefixes: Mapping[str, int]
) -> dict[str, IPv4Network]:
    """A free CIDR of each named prefix length. All are halved until they fit; empty if none do."""
    for halvings in range(SMALLEST - LARGEST + 1):
        blocks: dict[str, IPv4Network] = {}
        for name in sorted(prefixes, key=prefixes.__getitem__):
            prefix = min(max(prefixes[name], LARGEST) + halvings, SMALLEST)
            if not (block := allocate_cidr(networks, [*taken, *blocks.values()], prefix)):
                break
            blocks[name] = block
        else:
            return blocks
    return {}


def assign(
    networks: Sequence[IPv4Network],
    subnets: Sequence[Subnet],
    unassigned: Sequence[Subnet],
    taken: Sequence[IPv4Network],
) -> dict[str, IPv4Network]:
    """CIDRs for the unassigned subnets, or for as many as there is room for."""
    if not networks or not unassigned:
        return {}
    unassigned = sorted(unassigned, key=lambda subnet: (subnet.type == "Utility", subnet.zone))
    inside = [s for s in subnets if not s.cidr or s.cidr.overlaps(networks[0])]
    has_utility = any(subnet.type == "Utility" for subnet in inside)
    slices = sum(subnet.type != "Utility" for subnet in inside) + has_utility
    prefix = max(networks[0].prefixlen + (slices - 1).bit_length(), LARGEST)
    blocks = _as_kops(networks[0], prefix, has_utility, unassigned, taken)
    # Only the primary CIDR is used while it has room: others may be meant for other purposes.
    for usable_networks in (networks[:1], networks):
        for size in range(min(prefix, SMALLEST), SMALLEST + 1):
            if len(blocks) == len(unassigned):
                return blocks
            blocks = _packed(usable_networks, size, unassigned, taken)
    return blocks


def _as_kops(
    network: IPv4Network,
    prefix: int,
    has_utility: bool,
    unassigned: Sequence[Subnet],
    taken: Sequence[IPv4Network],
) -> dict[str, IPv4Network]:
    """Equal slices in order of zone; the first is cut up again for the utility subnets."""
    if prefix > SMALLEST:
        return {}
    gaps = (gap for gap in free_blocks(network, taken) if gap.prefixlen <= prefix)
    slices = (block for gap in gaps for block in gap.subnets(new_prefix=prefix))
    blocks: dict[str, IPv4Network] = {}
    if has_utility and (first := next(slices, None)):
        small = first.subnets(new_prefix=min(prefix + _UTILITY_BITS, SMALLEST))
        blocks.update(zip((s.name for s in unassigned if s.type == "Utility"), small, strict=False))
    blocks.update(zip((s.name for s in unassigned if s.type != "Utility"), slices, strict=False))
    return blocks


def _packed(
    networks: Sequence[IPv4Network],
    prefix: int,
    unassigned: Sequence[Subnet],
    taken: Sequence[IPv4Network],
) -> dict[str, IPv4Network]:
    blocks: dict[str, IPv4Network] = {}
    for subnet in unassigned:
        size = min(prefix + _UTILITY_BITS * (subnet.type == "Utility"), SMALLEST)
        if not (block := allocate_cidr(networks, [*taken, *blocks.values()], size)):
            break
        blocks[subnet.name] = block
    return blocks
