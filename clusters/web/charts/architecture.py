"""The resources that the architecture map draws as cards, and the parts that fold into them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from planner.api import Item, Plan

ACTIONS = ("delete", "replace", "update", "create")
RAIL = {"iam": "IAM", "dns": "DNS", "storage": "Storage"}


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

    @cached_property
    def part_counts(self) -> list[tuple[str, int]]:
        return count_actions(self.parts)

    @property
    def tone(self) -> str:
        """A change to one of its parts shows as an update of the whole."""
        return self.item.action or ("update" if self.part_counts else "")

    @property
    def where(self) -> str:
        return self.item.zone or RAIL.get(self.item.area, "VPC")


def short_name(name: str, cluster: str) -> str:
    """Without the cluster's name, which nearly every resource repeats."""
    return name.replace(f".{cluster}", "") if cluster else name


def fold(plan: Plan) -> dict[str, Card]:
    """The card that stands for each address. A part without a parent gets a card of its own."""
    items = {item.address: item for item in plan.resources if item.area != "running"}
    roots = {address: _root(item, items) for address, item in items.items()}
    # In older plans a hosted zone has only its ID for a title. Its summary is its domain.
    known_as = {i.name: i.summary for i in plan.resources if i.area == "dns" and i.name == i.id}
    # Subnets and instance groups go by their names in the manifest.
    stated = {subnet.address: subnet.name for subnet in plan.subnets}
    stated |= {group.address: group.name for group in plan.groups}
    cards: dict[str, Card] = {}
    for address, item in items.items():
        if roots[address] == address:
            title = stated.get(address) or short_name(item.title, plan.cluster)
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
