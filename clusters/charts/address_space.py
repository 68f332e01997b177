"""Every VPC range of every account: what is used, planned, free and overlapping."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Network
from itertools import combinations
from typing import Literal

from clusters.charts.architecture import short_name
from clusters.charts.subnets import KEPT_BY_AWS
from planner.api import SeenVpc, free_blocks

PRIVATE_SPACE = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
THINNEST = 0.4  # percent of a bar, so that a /28 shows in a /16
LETTER = 0.52  # percent of a bar that a letter of a name takes, on a laptop


@dataclass(frozen=True)
class Where:
    account_id: int
    account: str
    region: str


@dataclass(frozen=True)
class Wish:
    """What an open plan would take. Without a VPC's ID, it would make one of `networks`."""

    plan_id: int
    cluster: str
    where: Where
    vpc_id: str
    networks: tuple[str, ...]
    blocks: dict[str, str]


@dataclass
class Block:
    network: IPv4Network
    use: Literal["used", "planned", "free"]
    name: str = ""
    id: str = ""
    zone: str = ""
    clusters: tuple[str, ...] = ()
    plan_id: int | None = None
    clashes: list[str] = field(default_factory=list)

    @property
    def short_name(self) -> str:
        return short_name(self.name, next(iter(self.clusters), ""))

    @property
    def usable(self) -> int:
        return max(self.network.num_addresses - (0 if self.use == "free" else KEPT_BY_AWS), 0)


@dataclass(eq=False)
class Range:
    network: IPv4Network
    where: Where
    name: str
    vpc_id: str = ""
    plan_id: int | None = None  # of the plan that would add this range
    foreign: bool = False  # another account shares the VPC
    taken: list[Block] = field(default_factory=list)
    overlaps: list["Range"] = field(default_factory=list)

    @cached_property
    def free(self) -> list[IPv4Network]:
        return free_blocks(self.network, [block.network for block in self.taken])

    @property
    def blocks(self) -> list[Block]:
        free = [Block(network, "free", "Free") for network in self.free]
        return sorted([*self.taken, *free], key=lambda block: block.network)

    @property
    def free_percent(self) -> int:
        return 100 * sum(block.num_addresses for block in self.free) // self.network.num_addresses

    @property
    def text(self) -> str:
        subnets = (f"{block.name} {block.id} {block.clusters}" for block in self.taken)
        return f"{self.name} {self.vpc_id} {self.network} {' '.join(subnets)}".lower()

    @property
    def clashing(self) -> list[Block]:
        return [block for block in self.taken if block.clashes]


@dataclass(frozen=True)
class Segment:
    block: Block
    start: str  # in percent, as SVG wants them
    width: str
    roomy: bool  # wide enough for its name


def ranges(vpcs: Iterable[tuple[Where, SeenVpc, bool]], wishes: Iterable[Wish]) -> list[Range]:
    """`vpcs` says of each whether another account owns it; the owner's view of it wins."""
    found: dict[tuple[str, IPv4Network], Range] = {}
    for where, vpc, foreign in sorted(vpcs, key=lambda seen: seen[2]):
        for network in map(IPv4Network, vpc.cidrs):
            taken = [block for block in _used(vpc) if block.network.subnet_of(network)]
            seen = Range(network, where, vpc.name or vpc.id, vpc.id, foreign=foreign, taken=taken)
            found.setdefault((vpc.id, network), seen)
    for wish in wishes:
        for network in map(IPv4Network, wish.networks):
            new = Range(network, wish.where, wish.cluster, wish.vpc_id, wish.plan_id)
            _claim(found.setdefault((wish.vpc_id or f"plan {wish.plan_id}", network), new), wish)

    everything = sorted(found.values(), key=lambda one: (one.network, one.name))
    for one, other in combinations(everything, 2):
        if one.network.overlaps(other.network):
            one.overlaps.append(other)
            other.overlaps.append(one)
    return everything


def _used(vpc: SeenVpc) -> list[Block]:
    prefix = "kubernetes.io/cluster/"
    return [
        Block(
            IPv4Network(subnet.cidr),
            "used",
            subnet.name or subnet.id,
            subnet.id,
            subnet.zone,
            tuple(key.removeprefix(prefix) for key in subnet.tags if key.startswith(prefix)),
        )
        for subnet in vpc.subnets
        if subnet.cidr
    ]


def _claim(within: Range, wish: Wish) -> None:
    for name, cidr in wish.blocks.items():
        block = Block(
            IPv4Network(cidr), "planned", name, clusters=(wish.cluster,), plan_id=wish.plan_id
        )
        rivals = [other for other in within.taken if other.network.overlaps(block.network)]
        # A run that is under way, or has failed, has built some of its plan's subnets already.
        built = any(o.network == block.network and wish.cluster in o.clusters for o in rivals)
        if built or not block.network.subnet_of(within.network):
            continue
        for other in rivals:
            if wish.cluster not in other.clusters:
                block.clashes.append(f"{other.name} ({other.network})")
                other.clashes.append(f"{name} ({cidr}) of plan {wish.plan_id}")
        within.taken.append(block)


def first_fit(free: Iterable[IPv4Network], prefix: int) -> IPv4Network | None:
    block = next((block for block in sorted(free) if block.prefixlen <= prefix), None)
    return block and IPv4Network((block.network_address, prefix))


def next_free_network(everything: list[Range], prefix: int) -> IPv4Network | None:
    """A private block that no VPC and no open plan touches."""
    taken = [one.network for one in everything]
    return first_fit(
        (block for space in PRIVATE_SPACE for block in free_blocks(space, taken)), prefix
    )


def segments(within: Range, window: IPv4Network) -> list[Segment]:
    """Small blocks come last, so that they are drawn on top."""
    drawn = []
    for block in sorted(within.taken, key=lambda block: block.network.prefixlen):
        if block.network.overlaps(window):
            offset = max(int(block.network.network_address) - int(window.network_address), 0)
            share = 100 * block.network.num_addresses / window.num_addresses
            width = min(max(share, THINNEST), 100)
            start = min(100 * offset / window.num_addresses, 100 - width)
            roomy = width > LETTER * (len(block.short_name) + 2)
            drawn.append(Segment(block, f"{start:.3f}%", f"{width:.3f}%", roomy))
    return drawn
