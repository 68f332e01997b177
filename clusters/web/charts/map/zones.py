"""Which row and zone each card inside the VPC's zones gets."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from clusters.web.charts.architecture import ACTIONS, Card, count_actions
from clusters.web.charts.map.grid import Row
from clusters.web.charts.map.shapes import ONE_LINE, TWO_LINES, Area, Node

GAP, PADDING = 12, 16  # between zones, and from a zone's edge to its cards
SLOT, CENTERED = 210, 240  # a card's least width beside others, and its most on the way out
MOST_ROWS = 12  # of cards alike; the rest fold into one
UNKNOWN_ZONE = "Zone not known yet"

Span = tuple[int, int]  # the first zone and the last


@dataclass
class Tier:
    """Subnets side by side, at most one in each zone, and the rows of cards in them."""

    public: bool
    headings: dict[int, Node] = field(default_factory=dict)  # by zone
    # By rank, which orders the rows, and by the flows that reach them.
    cards: dict[tuple[int, tuple[int, ...]], list[tuple[Span, Node]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    last_row: Row | None = None


class Zones:
    def __init__(self, names: Iterable[str], left: int, width: int) -> None:
        self.names, self.left = sorted(set(names)), left
        count = max(len(self.names), 1)
        self.width = max((width + GAP) // count - GAP, 196)
        self.right = left + count * (self.width + GAP) - GAP
        self.slots = max((self.width - 2 * PADDING) // SLOT, 1)

    def x(self, zone: int) -> int:
        return self.left + zone * (self.width + GAP)

    def across(self, node: Node, span: Span) -> Node:
        node.x = self.x(span[0]) + PADDING
        node.width = self.x(span[1]) + self.width - PADDING - node.x
        return node

    def folded(self, placed: Iterable[tuple[Span, Node]]) -> list[tuple[Span, Node]]:
        """The widest first. Only cards that span the same zones fold into one."""
        by_span = defaultdict(list)
        for span, node in placed:
            by_span[span].append(node)
        return [
            (span, node)
            for span in sorted(by_span, key=lambda span: (span[0] - span[1], span))
            for node in fold(by_span[span], MOST_ROWS * (self.slots if span[0] == span[1] else 1))
        ]

    def centered(self, placed: Iterable[tuple[Span, Node]]) -> list[list[Node]]:
        """Each in the middle of its zones, so that the way out is a straight line."""
        rows = self.rows(placed, whole=True)
        for node in (node for row in rows for node in row):
            width, node.height = min(self.width - 2 * PADDING, CENTERED), TWO_LINES
            node.x, node.width = node.center - width // 2, width
        return rows

    def rows(self, placed: Iterable[tuple[Span, Node]], whole: bool = False) -> list[list[Node]]:
        """Each goes into the first row with room. Only a wide zone has cards side by side."""
        rows: list[tuple[set[int], list[Node]]] = []
        placed = list(placed)
        crowds = Counter(span for span, _ in placed)
        for (first, last), node in placed:
            self.across(node, (first, last))
            slots = range(first * self.slots, (last + 1) * self.slots)
            shares = first == last and not whole and crowds[first, last] > 1
            choices = [{slot} for slot in slots] if shares else [set(slots)]
            free = ((row, one) for row in rows for one in choices if not one & row[0])
            row, chosen = next(free, (None, choices[0]))
            if row is None:
                rows.append(row := (set(), []))
            if shares:
                step = (node.width + 6) // min(self.slots, crowds[first, last])
                node.x, node.width = node.x + step * (min(chosen) % self.slots), step - 6
            row[0].update(chosen)
            row[1].append(node)
        for _, nodes in rows:
            if all(node.width > 500 for node in nodes):
                for node in nodes:
                    node.height = ONE_LINE
        return [sorted(nodes, key=lambda node: node.x) for _, nodes in rows]

    def areas(self, tiers: Iterable[Tier], top: int, bottom: int) -> Iterator[Area]:
        """The zones and their subnets, around the cards between these two heights."""
        for zone, name in enumerate(self.names):
            x, y = self.x(zone), top - 28
            yield Area(style="zone", title=name, x=x, y=y, width=self.width, height=bottom + 16 - y)
        for tier in tiers:
            assert tier.last_row
            end = tier.last_row.bottom + 8 * bool(tier.cards)
            for node in tier.headings.values():
                style = node.style.replace("heading", "subnet")
                x, y, width = node.x - 8, node.y, node.width + 16
                yield Area(style=style, only=node.only, x=x, y=y, width=width, height=end - y)


def natural(name: str) -> str:
    """Numbers are padded, so that nodes-2 comes before nodes-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(8), name)


def fold(alike: Sequence[Node], room: int = MOST_ROWS) -> list[Node]:
    """Of too many, those that change the most are shown, and one card stands for the rest."""
    if len(alike) <= room:
        return sorted(alike, key=lambda node: natural(node.name))
    ranked = sorted(alike, key=lambda node: ((*ACTIONS, "").index(node.action), natural(node.name)))
    rest = ranked[room - 1 :]
    cards = [card for node in rest for card in node.cards]
    counts = count_actions(card.item for card in cards if card.item.action)
    updated = sum(bool(card.tone and not card.item.action) for card in cards)
    words = [f"{count} to {action}" for action, count in counts]
    words += [f"{updated} with changed parts"] * bool(updated)
    more = Node(
        name=f"{len(rest)} more",
        summary=", ".join(words) or "Listed in the table",
        icon="ellipsis",
        style="more",
        only=common_side(rest),
        folded=cards,
    )
    return [*ranked[: room - 1], more]


def common_side(nodes: Sequence[Node]) -> str:
    return nodes[0].only if len({node.only for node in nodes}) == 1 else ""


def on_each_side(
    card: Card, before: tuple[str, ...], after: tuple[str, ...]
) -> Iterator[tuple[Node, tuple[str, ...]]]:
    """What moves to other subnets is drawn where it was too."""
    node = Node.of(card)
    if not node.only and set(before) != set(after):
        yield replace(node, only="before", action="", style="moved", summary="Moves away"), before
        node.only = "after"
    yield node, after
