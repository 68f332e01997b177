"""Where each resource of a plan goes in the architecture map."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from planner.api import Item, NeighbourSubnet, Plan, PlannedSubnet

ACTIONS = ("delete", "replace", "update", "create")
RAIL = {"iam": "IAM", "dns": "DNS", "storage": "Storage"}
GROUP_SIZE = 6


def count_actions(items: Iterable[Item]) -> list[tuple[str, int]]:
    """Most destructive first."""
    counts = Counter[str](item.action for item in items if item.action)
    return [(action, counts[action]) for action in ACTIONS if counts[action]]


@dataclass
class Card:
    """A drawn resource, with the parts that are folded into it."""

    item: Item
    title: str
    parts: list[Item] = field(default_factory=list)
    needs: list[int] = field(default_factory=list)  # numbers of other cards
    number: int = 0

    @property
    def part_counts(self) -> list[tuple[str, int]]:
        return count_actions(self.parts)

    @property
    def tone(self) -> str:
        """A change to one of its parts shows as an update of the whole."""
        return self.item.action or ("update" if self.part_counts else "")

    @property
    def where(self) -> str:
        subnets = ", ".join(address.partition("/")[2] for address in self.item.subnets)
        return subnets or self.item.zone or RAIL.get(self.item.area, "VPC")


class CardGroup(list[Card]):
    """Cards that are drawn together. Of many, those that change show first and the rest fold."""

    room = GROUP_SIZE
    name = ""  # one of its own in the drawing

    @property
    def shown(self) -> list[Card]:
        return self._split[0]

    @property
    def folded(self) -> list[Card]:
        return self._split[1]

    @property
    def folded_counts(self) -> list[tuple[str, int]]:
        return count_actions(item for card in self.folded for item in (card.item, *card.parts))

    @cached_property
    def _split(self) -> tuple[list[Card], list[Card]]:
        if len(self) <= self.room + 1:
            return list(self), []
        ranked = sorted(self, key=_urgency)
        return ranked[: self.room], ranked[self.room :]


def _urgency(card: Card) -> int:
    counts = count_actions((card.item, *card.parts))
    return ACTIONS.index(counts[0][0]) if counts else len(ACTIONS)


@dataclass
class SubnetBox:
    card: Card
    planned: PlannedSubnet | None
    group: CardGroup = field(default_factory=CardGroup)

    @property
    def kind(self) -> str:
        return f"{self.planned.type} subnet" if self.planned else self.card.item.label


@dataclass
class Zone:
    name: str
    public: list[SubnetBox] = field(default_factory=list)
    private: list[SubnetBox] = field(default_factory=list)
    group: CardGroup = field(default_factory=CardGroup)
    neighbours: list[NeighbourSubnet] = field(default_factory=list)


@dataclass
class Diagram:
    cards: list[Card]
    frame: Card | None
    network: CardGroup
    zones: list[Zone]
    rail: list[tuple[str, CardGroup]]


def short_name(name: str, cluster: str) -> str:
    """Without the cluster's name, which nearly every resource repeats."""
    return name.replace(f".{cluster}", "") if cluster else name


def fold(plan: Plan) -> dict[str, Card]:
    """The card that stands for each address. A part without a parent gets a card of its own."""
    items = {item.address: item for item in plan.resources if item.area != "running"}
    roots = {address: _root(item, items) for address, item in items.items()}
    # In older plans a hosted zone has only its ID for a title. Its summary is its domain.
    known_as = {i.name: i.summary for i in plan.resources if i.area == "dns" and i.name == i.id}
    cards: dict[str, Card] = {}
    for address, item in items.items():
        if roots[address] == address:
            title = short_name(item.title, plan.cluster)
            for id, name in known_as.items():
                title = title.replace(id, name or id)
            cards[address] = Card(item, title, number=len(cards))
    holders = {address: cards[root] for address, root in roots.items()}
    for address, item in items.items():
        if address not in cards:
            holders[address].parts.append(item)
    for card in cards.values():
        needed = (need for item in (card.item, *card.parts) for need in item.needs)
        numbers = {holders[need].number for need in needed if need in holders}
        card.needs = sorted(numbers - {card.number})
    return holders


def _root(item: Item, items: dict[str, Item]) -> str:
    while item.area == "part" and item.parent in items:
        item = items[item.parent]
    return item.address


def draw(plan: Plan) -> Diagram:
    cards = [card for address, card in fold(plan).items() if card.item.address == address]
    planned = {subnet.address: subnet for subnet in plan.subnets}
    zones: dict[str, Zone] = {}

    def zone(name: str | None) -> Zone:
        name = name or "Zone not known yet"
        return zones.setdefault(name, Zone(name))

    boxes = {}
    for card in (card for card in cards if card.item.area == "subnet"):
        subnet = planned.get(card.item.address)
        card.title = subnet.name if subnet else card.title
        box = boxes[card.item.address] = SubnetBox(card, subnet)
        column = zone(card.item.zone or (subnet.zone if subnet else None))
        public = subnet is not None and subnet.type in ("Public", "Utility")
        (column.public if public else column.private).append(box)

    frame = next((card for card in cards if card.item.area == "frame"), None)
    network = CardGroup()
    network.room = 2 * GROUP_SIZE  # it is as wide as all zones
    rail: defaultdict[str, CardGroup] = defaultdict(CardGroup)
    for card in cards:
        item = card.item
        homes = [boxes[address].group for address in item.subnets if address in boxes]
        if card is frame or item.area == "subnet":
            continue
        if item.area in RAIL:
            homes = [rail[item.area]]
        elif item.area != "subnets" or not homes:
            homes = [zone(item.zone).group if item.area == "zone" and item.zone else network]
        for group in homes:
            group.append(card)
    for neighbour in plan.neighbours:
        if neighbour.zone in zones:
            zones[neighbour.zone].neighbours.append(neighbour)

    groups = [network, *rail.values(), *(box.group for box in boxes.values())]
    groups += [column.group for column in zones.values()]
    for number, group in enumerate(groups):
        group.name = f"group-{number}"

    return Diagram(
        cards=cards,
        frame=frame,
        network=network,
        zones=[zones[name] for name in sorted(zones)],
        rail=[(title, rail[area]) for area, title in RAIL.items() if area in rail],
    )
