"""What the drawing is made of, with each text cut to the room that it has."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from clusters.web.charts.architecture import ACTIONS, Card
from clusters.web.charts.map.grid import Box, Line, Point
from planner.api import icon_of

# The width of a common letter in each font, since the server can't measure text.
NAME, DETAIL, MONO = 8.1, 6.6, 7.25
THIN, WIDE = re.compile(r"[ .,·:/'1fijlrt-]"), re.compile(r"[mwA-Z…]")
ENDS_IN_A_ZONE = re.compile(r"(.+?-)[a-z]{2}-[a-z-]+-(\d[a-z])")
TEXT_X, ACTION = 38, 66
TWO_LINES, ONE_LINE = 40, 30


@lru_cache(maxsize=4096)
def width_of(text: str, font: float) -> int:
    letters = len(text) - 0.45 * len(THIN.findall(text)) + 0.35 * len(WIDE.findall(text))
    return int(letters * font)


def fit(text: str, room: float, font: float, *, middle: bool = False) -> str:
    """Names are cut in the middle, since they differ at both ends."""
    if width_of(text, font) <= room:
        return text
    zoned = ENDS_IN_A_ZONE.fullmatch(text)
    if zoned and width_of(short := f"{zoned[1][:-1]}…{zoned[2]}", font) <= room:
        return short
    for kept in range(min(len(text) - 1, int(room / font * 1.5)), 1, -1):
        tail = kept // 2 if middle else 0
        short = f"{text[: kept - tail].rstrip(' ·,')}…{text[len(text) - tail :]}"
        if width_of(short, font) <= room:
            return short
    return ""


class Texts(NamedTuple):
    name: str
    label: str
    summary: str
    note: str


@dataclass(eq=False, kw_only=True)
class Node(Box):
    """A card, or the heading of the VPC or a subnet."""

    name: str
    label: str = ""
    short_label: str = ""
    summary: str = ""
    note: str = ""  # at its right end
    icon: str
    style: str = ""  # CSS classes
    only: str = ""  # "before" or "after"
    card: Card | None = None
    folded: list[Card] = field(default_factory=list)  # what a "12 more" card stands for
    action: str = ""
    panel: "Node | None" = None  # the heading that takes its arrows

    @classmethod
    def of(cls, card: Card, style: str = "") -> "Node":
        item = card.item
        return cls(
            name=card.title,
            label=item.label,
            summary="" if item.summary == card.title else item.summary,
            icon=icon_of(item),
            style=f"{style} shared" if item.ownership == "shared" else style,
            only={"create": "after", "delete": "before"}.get(item.action or "", ""),
            card=card,
            action=card.tone,
        )

    @property
    def cards(self) -> list[Card]:
        return [self.card] if self.card else self.folded

    @property
    def description(self) -> str:
        shared = "shared" if self.card and self.card.item.ownership == "shared" else ""
        counts = self.card.part_counts if self.card else ()
        parts = (f"{count} part{'s' * (count > 1)} to {action}" for action, count in counts)
        words = (f"{self.label} {self.name}", self.summary, self.note, shared, self.action, *parts)
        return ", ".join(filter(None, words)).strip()

    @property
    def one_line(self) -> bool:
        return self.height == ONE_LINE

    @property
    def mark_is_below(self) -> bool:
        """Where that spares the name from being cut."""
        room, detail = self.width - TEXT_X - 8 - ACTION, self.summary or self.label
        crowded = width_of(self.name, NAME) > room >= width_of(detail + self.note, DETAIL)
        return bool(self.action) and crowded and not self.one_line

    @property
    def mark_at(self) -> Point:
        y = 9 if self.one_line else 21 if self.mark_is_below else 6
        return self.width - 25 - width_of(self.action.title(), DETAIL), y

    @property
    def note_at(self) -> Point:
        beside_mark = self.action and (self.one_line or self.mark_is_below)
        return self.width - (ACTION + 16 if beside_mark else 10), 19 if self.one_line else 32

    @property
    def texts(self) -> Texts:
        """A label, which the icon repeats, makes way for a summary."""
        room, mark = self.width - TEXT_X - 8, ACTION if self.action else 0
        room += 10 * ("heading" in self.style)  # it has no border to keep clear of
        note = fit(self.note, room * 0.5, DETAIL)
        noted = width_of(note, DETAIL) + 12 if note else 0
        if self.one_line:
            name = fit(self.name, room - mark - noted, NAME, middle=True)
            room -= mark + noted + width_of(name, NAME) + 8
        else:
            below = mark * self.mark_is_below
            name = fit(self.name, room - mark + below, NAME, middle=True)
            room -= noted + below
        label, summary = self.label, self.summary
        for words in filter(None, (label, self.short_label)) if summary else ():
            if width_of(f"{words} · {summary}", DETAIL) <= room:
                return Texts(name, words, f" · {summary}", note)
        if summary and room > 40:
            return Texts(name, "", fit(summary, room, DETAIL), note)
        return Texts(name, label if width_of(label, DETAIL) <= room else "", "", note)


@dataclass(eq=False, kw_only=True)
class Source(Box):
    """CIDR blocks and prefix lists that reach the same things."""

    lines: list[str]
    description: str
    change: str
    words: str  # for the change
    only: str

    @property
    def rows(self) -> list[tuple[int, str]]:
        top = 34 if self.words else self.height // 2 + 12 - 8 * len(self.lines)
        return [(top + 16 * n, text) for n, text in enumerate(self.lines)]


@dataclass(eq=False, kw_only=True)
class Area(Box):
    """A background: the internet, the VPC, a zone or a subnet."""

    style: str
    title: str = ""
    icon: str = ""
    note: str = ""
    only: str = ""


@dataclass
class Arrow:
    line: Line
    style: str
    only: str = ""
    source: Source | None = None  # of its traffic, where the line starts at the gateway

    @property
    def origin(self) -> Box:
        return self.source or self.line.start


@dataclass(eq=False, kw_only=True)
class Label(Box):
    """Ports, on an arrow."""

    text: str
    arrow: Arrow

    @classmethod
    def on(cls, arrow: Arrow, text: str, at: Point) -> "Label":
        width = label_width(text)
        return cls(
            text=text, arrow=arrow, x=at[0] - width // 2, y=at[1] - 8, width=width, height=16
        )


def label_width(text: str) -> int:
    return int(len(text) * 6.6) + 12


@dataclass
class Drawing:
    width: int
    height: int
    areas: list[Area]
    sources: list[Source]
    nodes: list[Node]
    arrows: list[Arrow]
    labels: list[Label]
    marks = ACTIONS

    @property
    def icons(self) -> list[str]:
        used = {node.icon for node in self.nodes} | {area.icon for area in self.areas}
        return sorted(used - {""})

    @property
    def differs(self) -> bool:
        """Whether there is a before to show, and it isn't the same."""
        only = [n.only for n in self.nodes if n.card and n.card.item.ownership == "owned"]
        changed = any(only) or any(arrow.only for arrow in self.arrows)
        return changed and set(only) != {"after"}
