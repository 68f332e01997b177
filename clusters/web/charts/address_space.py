"""Every VPC CIDR block of every account: what is used, planned, free and overlapping."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Network
from typing import Literal

from clusters.changes.free_space import Location, Reservation
from clusters.models import ReservedCidr
from clusters.web.charts.architecture import short_name
from clusters.web.charts.subnets import RESERVED_BY_AWS, placed
from planner.api import free_blocks

Use = Literal["used", "planned", "reserved", "free"]

LETTER = 0.52  # percent of a bar that a letter of a name takes, on a laptop


@dataclass
class Block:
    network: IPv4Network
    use: Use
    name: str = ""
    id: str = ""
    zone: str = ""
    clusters: tuple[str, ...] = ()
    plan_id: int | None = None
    conflicts: list[str] = field(default_factory=list)
    free_now: int | None = None  # as AWS counts them
    needs: dict[str, int] = field(default_factory=dict)  # by cluster, at its groups' maximum

    @property
    def is_subnet(self) -> bool:
        return self.use in ("used", "planned")

    @property
    def needed(self) -> int:
        return sum(self.needs.values())

    @property
    def lacks_a_need(self) -> bool:
        return not self.needs.keys() >= set(self.clusters)

    @property
    def short_name(self) -> str:
        return short_name(self.name, next(iter(self.clusters), ""))

    @property
    def usable(self) -> int:
        return max(self.network.num_addresses - (RESERVED_BY_AWS if self.is_subnet else 0), 0)


@dataclass(eq=False)
class Range:
    """In numbers, since a fleet has thousands to compare. `fill` sets the last three fields."""

    start: int
    prefix: int
    where: Location
    name: str
    vpc_id: str = ""
    plan_id: int | None = None  # of the plan that would add this range
    foreign: bool = False  # another account shares the VPC
    row: int | None = None  # of the stored range that has its subnets
    reservations: list[Reservation] = field(default_factory=list)
    taken: list[Block] = field(default_factory=list)
    reserved: list[Block] = field(default_factory=list)  # by administrators
    overlaps: list["Range"] = field(default_factory=list)

    @cached_property
    def network(self) -> IPv4Network:
        return IPv4Network((self.start, self.prefix))

    @property
    def not_free(self) -> list[Block]:
        return [*self.reserved, *self.taken]

    @cached_property
    def free(self) -> list[IPv4Network]:
        return free_blocks(self.network, [block.network for block in self.not_free])

    @property
    def blocks(self) -> list[Block]:
        free = [Block(network, "free", "Free") for network in self.free]
        return sorted([*self.not_free, *free], key=lambda block: block.network)

    @property
    def free_percent(self) -> int:
        return 100 * sum(block.num_addresses for block in self.free) // self.network.num_addresses

    @property
    def planned_text(self) -> str:
        words = (
            f"{w.cluster} {w.vpc_id} {self.network} {' '.join(w.blocks)}" for w in self.reservations
        )
        return " ".join(words).lower()

    @property
    def conflicting(self) -> list[Block]:
        return [block for block in self.taken if block.conflicts]


@dataclass(frozen=True)
class Segment:
    block: Block
    start: str  # in percent, as SVG wants them
    width: str
    roomy: bool  # wide enough for its name


def ranges(seen: Iterable[Range], reservations: Iterable[Reservation]) -> list[Range]:
    """Of a VPC that several accounts see, the owner's view wins."""
    found: dict[tuple[str, int, int], Range] = {}
    for one in sorted(seen, key=lambda one: one.foreign):
        found.setdefault((one.vpc_id, one.start, one.prefix), one)
    for reservation in reservations:
        for network in map(IPv4Network, reservation.networks):
            span = int(network.network_address), network.prefixlen
            vpc_id, plan_id = reservation.vpc_id, reservation.plan_id
            new = Range(*span, reservation.where, reservation.cluster, vpc_id, plan_id)
            one = found.setdefault(
                (vpc_id or f"{reservation.where} {reservation.cluster}", *span), new
            )
            one.reservations.append(reservation)
    return sorted(found.values(), key=lambda one: (one.start, one.prefix, one.name))


def touching(everything: Iterable[Range], network: IPv4Network) -> list[Range]:
    first, last = int(network.network_address), int(network.broadcast_address)
    return [o for o in everything if o.start <= last and first < o.start + (1 << 32 - o.prefix)]


def fill(
    one: Range,
    used: list[Block],
    everything: Iterable[Range],
    reserved: Iterable[ReservedCidr] = (),
) -> None:
    one.taken = used
    inside = (each for each in reserved if each.network.overlaps(one.network))
    one.reserved = [Block(each.network, "reserved", each.name) for each in inside]
    for reservation in one.reservations:
        _reserve(one, reservation)
    one.overlaps = [other for other in touching(everything, one.network) if other is not one]


def _reserve(within: Range, reservation: Reservation) -> None:
    cluster, plan_id = reservation.cluster, reservation.plan_id
    for name, cidr in reservation.blocks.items():
        use: Use = "planned" if plan_id else "used"
        block = Block(IPv4Network(cidr), use, name, clusters=(cluster,), plan_id=plan_id)
        overlapping = [other for other in within.taken if other.network.overlaps(block.network)]
        # A run that is under way, or has failed, has built some of its plan's subnets already.
        same = (other for other in overlapping if other.network == block.network)
        built = any(not plan_id or cluster in other.clusters for other in same)
        if built or not block.network.subnet_of(within.network):
            continue
        for other in overlapping:
            if plan_id and cluster not in other.clusters:
                block.conflicts.append(f"{other.name} ({other.network})")
                other.conflicts.append(f"{name} ({cidr}) of plan {plan_id}")
        within.taken.append(block)


def segments(within: Range, window: IPv4Network) -> list[Segment]:
    """Small blocks and reserved ones come last, so that they are drawn on top."""
    drawn = []
    for block in sorted(within.not_free, key=lambda b: (not b.is_subnet, b.network.prefixlen)):
        if block.network.overlaps(window):
            start, width = placed(block.network, window)
            roomy = block.is_subnet and width > LETTER * (len(block.short_name) + 2)
            drawn.append(Segment(block, f"{start:.3f}%", f"{width:.3f}%", roomy))
    return drawn
