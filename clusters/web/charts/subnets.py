"""A plan's CIDR blocks as table rows, and as bars drawn to scale."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from ipaddress import IPv4Network, ip_network
from typing import Literal

from clusters.changes.free_space import PLANNED
from clusters.models import ReservedCidr
from planner.api import Plan, free_blocks

Use = Literal["private", "public", "neighbour", "reserved", "free", "kubernetes"]

RESERVED_BY_AWS = 5
MOST_NEIGHBOUR_ROWS = 8
THINNEST = 0.4  # percent of a bar, so that a /28 shows in a /16
SHORTAGES = ("subnet-too-crowded", "subnet-nearly-full", "pod-range-too-small")


@dataclass(frozen=True)
class Block:
    name: str
    use: Use
    network: IPv4Network | None
    kind: str = ""
    zone: str = ""
    ipv6: str = ""
    address: str | None = None  # of its resource
    needed: int | None = None  # with every instance group at its maximum
    free_now: int | None = None  # as AWS counts them
    short: bool = False  # a finding says that its addresses don't last
    movable: bool = False

    @property
    def usable(self) -> int | None:
        if self.network is None:
            return None
        kept = RESERVED_BY_AWS if self.is_own or self.use == "neighbour" else 0
        return max(self.network.num_addresses - kept, 0)

    @property
    def is_own(self) -> bool:
        return self.use in ("private", "public")

    @property
    def needed_share(self) -> str:
        return f"{min(100 * (self.needed or 0) / (self.usable or 1), 100):.1f}%"


@dataclass(frozen=True)
class Bar:
    block: Block
    start: str  # in percent, as SVG wants them
    width: str


@dataclass(frozen=True)
class Row:
    name: str
    bars: list[Bar]

    @property
    def only(self) -> Block | None:
        return self.bars[0].block if len(self.bars) == 1 else None


@dataclass(frozen=True)
class Range:
    title: str
    network: IPv4Network
    blocks: list[Block]  # in address order, the free ones too
    in_vpc: bool = True

    @property
    def free(self) -> int:
        return sum(block.usable or 0 for block in self.blocks if block.use == "free")

    @property
    def uses(self) -> set[Use]:
        return {block.use for block in self.blocks}

    @property
    def movable(self) -> bool:
        return any(block.movable for block in self.blocks)

    @property
    def quarters(self) -> list[IPv4Network]:
        return list(self.network.subnets(2)) if self.network.prefixlen <= 30 else []

    @property
    def rows(self) -> list[Row]:
        """One for each block, but one for all that is free, and one for many neighbours.

        The cluster's own come first, so that a row stays where it is when its subnet moves.
        """
        bars: dict[Use, list[Bar]] = {"neighbour": [], "reserved": [], "free": []}
        own: list[Bar] = []
        for block in self.blocks:
            start, width = placed(block.network or self.network, self.network)
            bars.get(block.use, own).append(Bar(block, f"{start:.3f}%", f"{width:.3f}%"))
        if self.movable:
            own.sort(key=lambda bar: bar.block.name)
        rows = [Row(bar.block.name, [bar]) for bar in own]
        others: dict[Use, str] = {"neighbour": "neighbours", "reserved": "reserved"}
        for use, words in others.items():
            if len(bars[use]) > MOST_NEIGHBOUR_ROWS:
                rows.append(Row(f"{len(bars[use])} {words}", bars[use]))
            else:
                rows += [Row(bar.block.name, [bar]) for bar in bars[use]]
        return [*rows, Row("Free", bars["free"])] if bars["free"] else rows


@dataclass(frozen=True)
class Layout:
    ranges: list[Range]
    outside: list[Block]  # with no IPv4 block, or in none of the ranges
    pods_short: bool = False

    @property
    def blocks(self) -> list[Block]:
        return [*(block for one in self.ranges for block in one.blocks), *self.outside]

    @property
    def draws_pods(self) -> bool:
        return not all(one.in_vpc for one in self.ranges)

    @property
    def counted_by_aws(self) -> bool:
        return any(block.free_now is not None for block in self.blocks)


def lay_out(
    plan: Plan, reserved: Iterable[ReservedCidr] = (), movable: Collection[str] = ()
) -> Layout:
    short = {
        f.path.removesuffix(".cidr").removesuffix(".id")
        for f in plan.findings
        if f.code in SHORTAGES
    }
    blocks = [
        Block(
            subnet.name,
            "public" if subnet.type in ("Public", "Utility") else "private",
            _ipv4(subnet.cidr),
            subnet.type,
            subnet.zone,
            subnet.ipv6_cidr or "",
            subnet.address,
            needed=subnet.needed_addresses,
            free_now=subnet.free_addresses,
            short=f"spec.subnets[{index}]" in short,
            movable=subnet.name in movable,
        )
        for index, subnet in enumerate(plan.subnets)
    ]
    blocks += [
        Block(
            other.name or other.id,
            "neighbour",
            _ipv4(other.cidr),
            "Reserved by a plan" if other.id == PLANNED else "Neighbour",
            other.zone,
        )
        for other in plan.neighbours
    ]
    set_aside = [Block(each.name, "reserved", each.network, "Reserved") for each in reserved]
    ranges = [_range(IPv4Network(network), blocks, set_aside) for network in plan.networks]
    inner = [
        Block(name, "kubernetes", _ipv4(cidr), "Kubernetes", ipv6="" if _ipv4(cidr) else cidr)
        for name, cidr in (("Pods", plan.pod_range), ("Services", plan.service_range))
        if cidr
    ]
    if around := _around([block.network for block in inner if block.network]):
        drawn = [block for block in inner if block.network]
        ranges.append(Range("Inside Kubernetes", around, drawn, in_vpc=False))
    drawn_blocks = {block for one in ranges for block in one.blocks}
    return Layout(
        ranges,
        [block for block in (*blocks, *inner) if block not in drawn_blocks],
        "spec.podCIDR" in short,
    )


def _ipv4(cidr: str | None) -> IPv4Network | None:
    network = ip_network(cidr, strict=False) if cidr else None
    return network if isinstance(network, IPv4Network) else None


def _around(networks: list[IPv4Network]) -> IPv4Network | None:
    """The smallest block that holds them all, unless they lie too far apart to draw."""
    if not networks:
        return None
    around = networks[0]
    while not all(network.subnet_of(around) for network in networks):
        around = around.supernet()
    return around if around.prefixlen >= 8 else None


def _range(network: IPv4Network, blocks: list[Block], reserved: list[Block]) -> Range:
    inside = [block for block in blocks if block.network and block.network.subnet_of(network)]
    inside += [block for block in reserved if block.network and block.network.overlaps(network)]
    taken = [block.network for block in inside if block.network]
    inside += [Block("Free", "free", free) for free in free_blocks(network, taken)]
    return Range("VPC CIDR", network, sorted(inside, key=lambda block: block.network or network))


def placed(network: IPv4Network, window: IPv4Network) -> tuple[float, float]:
    """The start and the width of its bar, in percent of the window."""
    offset = max(int(network.network_address) - int(window.network_address), 0)
    width = min(max(100 * network.num_addresses / window.num_addresses, THINNEST), 100)
    return min(100 * offset / window.num_addresses, 100 - width), width
