"""All that a page shows of the map: the drawing, and its twin as tables."""

from dataclasses import dataclass
from functools import cached_property

from clusters.web.charts import architecture
from clusters.web.charts.architecture import Card
from clusters.web.charts.map import traffic
from clusters.web.charts.map.layout import Layout
from planner.api import AccessPath, Plan, Topology

OF_A_PLAN = {"before": "Before", "after": "After", "opened": "Opens", "closed": "Closes"}
# A cluster's page shows the plan that would undo its drift, and nobody has asked for that yet.
OF_DRIFT = {
    "before": "In AWS",
    "after": "In the manifest",
    "opened": "Only in the manifest",
    "closed": "Only in AWS",
}


@dataclass(frozen=True)
class WayIn:
    """A row of the table: one source and port, to everything that it reaches alike."""

    way: traffic.Way
    words: str
    targets: list[str]

    @property
    def path(self) -> AccessPath:
        return self.way.path


class Map:
    def __init__(self, plan: Plan, *, narrow: bool = False, drift: bool = False) -> None:
        self.plan, self.drift, self.words = plan, drift, OF_DRIFT if drift else OF_A_PLAN
        self.narrow = narrow
        self._holders = architecture.fold(plan)
        self.cards = [card for at, card in self._holders.items() if card.item.address == at]
        self._sides = {"before": Topology(plan, before=True), "after": Topology(plan)}
        self._ways = traffic.ways_in(plan)
        flows = traffic.flows(self._ways, **self._sides)
        self.drawing = Layout(plan, self.cards, self._sides, flows, self.words, narrow).draw()

    @property
    def smallest_width(self) -> int:
        """Any smaller, its text couldn't be read, so it scrolls. A preview would rather fit."""
        return int(self.drawing.width * (0.6 if self.narrow else 0.75))

    @cached_property
    def changes(self) -> set[str]:
        return {way.change for way in self._ways}

    @property
    def has_connected(self) -> bool:
        return any(not way.path.internet for way in self._ways)

    @property
    def ways_in(self) -> list[WayIn]:
        rows: dict[object, WayIn] = {}
        for way in self._ways:
            path = way.path
            key = (way.only, way.change, path.source, path.traffic, path.internet)
            words = self.words.get(way.change) or self.words.get(way.only, "")
            row = rows.setdefault((key, path.load_balancer), WayIn(way, words, []))
            row.targets.append(path.target)
        return [*rows.values()]

    @property
    def resources(self) -> list[tuple[Card, str]]:
        """Each with where it is."""
        names = {card.item.address: card.title for card in self.cards}
        return [
            (card, ", ".join(names.get(one, one) for one in card.item.subnets) or card.where)
            for card in self.cards
        ]

    @property
    def ways_out(self) -> list[tuple[str, str, str]]:
        """Each subnet's name, its way out, and the one before if that differs."""
        subnets = (card for card in self.cards if card.item.area == "subnet")
        rows = []
        for card in subnets:
            address, sides = card.item.address, self._sides.values()
            ways = [self._way_out(side, address) for side in sides if address in side.items]
            rows.append((card.title, ways[-1], ways[0] if ways[0] != ways[-1] else ""))
        return rows

    def _way_out(self, side: Topology, subnet: str) -> str:
        if (hops := side.way_out(subnet)) is None:
            return "Unknown"
        cards = (self._holders.get(end) or Card(side.route_target(end), end) for _, end in hops)
        names = [f"{card.item.label} {card.title}" for card in cards]
        if not side.route_table(subnet):
            return names[0] if names else "No default route"
        return f"{names[0]} → {', '.join(dict.fromkeys(names[1:])) or 'no default route'}"
