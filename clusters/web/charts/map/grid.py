"""Rows of boxes, and lines between them that never cross a box.

A line runs horizontally only in the gap above a row, on a track of its own, and vertically only
where no box is in its way, or else in a lane beside all boxes. So it needs no search for a path.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import copysign

Point = tuple[int, int]

TRACK, LANE, CORNER, ARROW = 16, 12, 8, 7
# Between the outermost boxes and the first lane: room for a port's label and an arrowhead.
CLEARANCE = 58


@dataclass(eq=False, kw_only=True)
class Box:
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 40
    row: int = -1
    number: int = 0  # by which the page's script knows it

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def center(self) -> int:
        return self.x + self.width // 2

    def covers(self, x: int, margin: int = 0) -> bool:
        return self.x - margin <= x <= self.right + margin


@dataclass(eq=False)
class Row:
    boxes: list[Box]
    gap: int = 6  # above it, without any track
    lead: int = 0  # more of that gap, below its tracks
    trail: int = 0  # room below its boxes
    y: int = 0
    tracks_y: int = 0
    tracks: list[Hashable] = field(default_factory=list)

    @property
    def bottom(self) -> int:
        return self.y + max(box.height for box in self.boxes) + self.trail


@dataclass
class Line:
    start: Box
    end: Box
    points: list[Point]
    label_at: Point = (0, 0)  # beside the zones, if it takes a lane

    @property
    def path(self) -> str:
        """With round corners, and stopping short of its arrowhead."""
        *points, tip = self.points
        points.append(_towards(tip, points[-1], ARROW - 1))
        path = ["M{} {}".format(*points[0])]
        for before, corner, after in zip(points, points[1:], points[2:], strict=False):
            size = min(CORNER, _length(before, corner) // 2, _length(corner, after) // 2)
            curve = (*_towards(corner, before, size), *corner, *_towards(corner, after, size))
            path.append("L{} {}Q{} {} {} {}".format(*curve))
        return "".join(path) + "L{} {}".format(*points[-1])

    @property
    def arrowhead(self) -> str:
        tip = self.points[-1]
        x, y = _towards(tip, self.points[-2], ARROW)
        dx, dy = (4, 0) if x == tip[0] else (0, 4)
        return f"M{tip[0]} {tip[1]}L{x - dx} {y - dy}L{x + dx} {y + dy}Z"


def _length(a: Point, b: Point) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


def _towards(a: Point, b: Point, distance: int) -> Point:
    if a[0] == b[0]:
        return a[0], a[1] + int(copysign(distance, b[1] - a[1]))
    return a[0] + int(copysign(distance, b[0] - a[0])), a[1]


class Grid:
    """Draw all lines once to claim their tracks, call `settle`, and draw them again."""

    def __init__(self, left: int, right: int) -> None:
        self.left, self.right = left, right  # of the boxes that lanes pass
        self.rows: list[Row] = []
        self._lanes: dict[bool, list[Hashable]] = {True: [], False: []}
        self._ports: dict[tuple[Box, str], list[Hashable]] = defaultdict(list)

    def add(self, boxes: Sequence[Box], gap: int = 6, lead: int = 0) -> None:
        for box in boxes:
            box.row = len(self.rows)
        if boxes:
            self.rows.append(Row(list(boxes), gap, lead))

    def settle(self) -> None:
        y = 0
        for row in self.rows:
            row.tracks_y = y + max(row.gap, 14 if row.tracks else 0)
            y = row.y = row.tracks_y + TRACK * len(row.tracks) + row.lead
            for box in row.boxes:
                box.y = y
            y = row.bottom

    @property
    def outer_right(self) -> int:
        lanes = len(self._lanes[False])
        return self.right + (CLEARANCE + LANE * lanes if lanes else 28)

    def link(self, start: Box, end: Box, key: Hashable, x: int | None = None) -> Line:
        """From the top or bottom of one box to the facing side of another. Equal keys merge."""
        x = start.center if x is None else x
        down = end.row > start.row
        first, last = (start.row + 1, end.row) if down else (start.row, end.row + 1)
        if end.row == start.row:
            down, last = True, first
        leaves = (x, start.bottom if end.row > start.row else start.y)
        to_x = x if end.width > 320 and end.covers(x, -16) else end.center
        arrives = (to_x, end.y if down else end.bottom)
        between = self.rows[min(first, last) : max(first, last)]
        if any(box.covers(x, 6) for row in between for box in row.boxes):
            lane = self._lane(key, left=False)
            out, back = self._track(first, key), self._track(last, key)
            turns = [(x, out), (lane, out), (lane, back), (to_x, back)]
        elif x != to_x:
            y = self._track(last, key)
            turns = [(x, y), (to_x, y)]
        else:
            turns = []
        return Line(start, end, [leaves, *turns, arrives])

    def from_above(
        self, start: Box, x: int, gap: int, ends: Sequence[Box], key: Hashable
    ) -> Iterator[Line]:
        """Down to the gap above that row, and then along a lane on the left."""
        lane, y = self._lane(key, left=True), self._track(gap, key)
        return self._branches(start, [(x, start.bottom), (x, y), (lane, y)], ends, key)

    def from_beside(self, start: Box, ends: Sequence[Box], key: Hashable) -> Iterator[Line]:
        """Along a lane on the right."""
        lane = self._lane(key, left=False)
        if self._is_outermost(start, left=False):
            y = self._beside(start, "right", key)
            return self._branches(start, [(start.right, y), (lane, y)], ends, key)
        x, y = start.center, self._track(start.row + 1, key)
        return self._branches(start, [(x, start.bottom), (x, y), (lane, y)], ends, key)

    def _branches(
        self, start: Box, trunk: list[Point], ends: Sequence[Box], key: Hashable
    ) -> Iterator[Line]:
        lane = trunk[-1][0]
        left = lane < self.left
        side, label_x = ("left", self.left - 31) if left else ("right", self.right + 31)
        for end in ends:
            alone = sum(other.row == end.row for other in ends) == 1
            taken = [other for other in self._ports[end, side] if other != key]
            has_room = key in self._ports[end, side] or len(taken) < end.height // 18
            if alone and has_room and self._is_outermost(end, left):
                y = self._beside(end, side, key)
                rest = [(end.x if left else end.right, y)]
            else:
                y = self._track(end.row, key)
                place = _place_in(self._ports[end, "top"], key)
                x = end.x + 20 + LANE * place % (end.width - 40)
                rest = [(x, y), (x, end.y)]
            points = [*trunk, (lane, y), *rest]
            distinct = [points[0], *(b for a, b in pairwise(points) if a != b)]
            yield Line(start, end, distinct, (label_x, y))

    def _is_outermost(self, box: Box, left: bool) -> bool:
        others = self.rows[box.row].boxes
        return all(other.x >= box.x if left else other.x <= box.x for other in others)

    def _beside(self, box: Box, side: str, key: Hashable) -> int:
        ports = self._ports[box, side]
        place = _place_in(ports, key)
        return box.y + box.height * (2 * place + 1) // (2 * len(ports))

    def _track(self, row: int, key: Hashable) -> int:
        return self.rows[row].tracks_y + TRACK * _place_in(self.rows[row].tracks, key)

    def _lane(self, key: Hashable, left: bool) -> int:
        """The first to ask gets the outermost."""
        lanes = self._lanes[left]
        place = _place_in(lanes, key)
        offset = CLEARANCE + LANE * (len(lanes) - 1 - place)
        return self.left - offset if left else self.right + offset


def _place_in(claims: list[Hashable], key: Hashable) -> int:
    if key not in claims:
        claims.append(key)
    return claims.index(key)
