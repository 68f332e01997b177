"""The map's arrows: the ways in, what load balancers forward, and each subnet's way out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from clusters.web.charts.architecture import Card
from clusters.web.charts.map.grid import Grid, Line, Point
from clusters.web.charts.map.outside import WAY_OUT, Outside, ports_label
from clusters.web.charts.map.shapes import Arrow, Label, Node
from clusters.web.charts.map.traffic import Flow
from planner.api import Topology

Hops = dict[tuple[str, str], set[str]]  # from and to: the sides of the plan that have it
BELOW_THE_GATEWAYS = 2  # the row
SHORT_LABEL = 4


def ways_out(cards: Iterable[Card], sides: Mapping[str, Topology]) -> tuple[Hops, dict[str, str]]:
    """All subnets' hops, and a remark for each subnet that has no way out to draw."""
    hops: Hops = defaultdict(set)
    remarks = {}
    for subnet in (card.item.address for card in cards if card.item.area == "subnet"):
        ways = {name: side.way_out(subnet) for name, side in sides.items() if subnet in side.items}
        for name, way in ways.items():
            for hop in way or ():
                hops[hop].add(name)
        if not any(ways.values()):
            remarks[subnet] = "Routes unknown" if None in ways.values() else "No way out"
    return hops, remarks


def _only(sides: set[str]) -> str:
    return min(sides) if len(sides) == 1 else ""


def _shown(*only: str) -> set[str]:
    """The sides on which all of these are drawn."""
    return {side for side in ("before", "after") if all(one in ("", side) for one in only)}


class Arrows:
    def __init__(
        self,
        grid: Grid,
        nodes: Mapping[str, Sequence[Node]],
        outside: Outside,
        sides: Mapping[str, Topology],
        hops: Hops,
    ) -> None:
        self.grid, self.nodes, self.outside, self.hops = grid, nodes, outside, hops
        self.forwards: dict[tuple[Node, int], dict[Node, set[str]]] = defaultdict(dict)
        for name, side in sides.items():
            for balancer, port, group in side.forwards():
                for start in self._nodes([balancer], name):
                    for end in self._nodes([group], name):
                        self.forwards[start, port].setdefault(end, set()).add(name)
        self.ends = {flow: self._nodes(flow.entrances, flow.only) for flow in outside.by_flow}
        outside.order({f: max((n.row for n in ends), default=0) for f, ends in self.ends.items()})

    def _nodes(self, addresses: Iterable[str], only: str) -> list[Node]:
        found = {node for address in addresses for node in self.nodes.get(address, ())}
        shown = (node for node in found if _shown(node.only, only))
        return sorted(shown, key=lambda node: (node.row, node.x))

    def draw(self) -> tuple[list[Arrow], list[Label]]:
        """Those that change come last, so that they lie on top."""
        self.labels: dict[tuple[Point, str], Label] = {}
        arrows = [arrow for flow in self.outside.by_flow for arrow in self._way_in(flow)]
        arrows += [*self._forwarded(), *self._ways_out()]
        arrows.sort(key=lambda arrow: "opened" in arrow.style or "closed" in arrow.style)
        return arrows, [*self.labels.values()]

    def _label(self, arrow: Arrow, text: str, at: Point) -> None:
        """Arrows that branch off one line share its label."""
        self.labels.setdefault((at, arrow.only), Label.on(arrow, text, at))

    def _way_in(self, flow: Flow) -> Iterator[Arrow]:
        source, ports = self.outside.by_flow[flow], ports_label(flow)
        style = f"in {flow.change}" if flow.internet else f"in connected {flow.change}"
        x, edge = source.center, self.grid.rows[1].y
        start = self.outside.gateways[0] if flow.internet else source
        first = Arrow(Line(source, start, [(x, source.bottom), (x, edge)]), style, flow.only)
        self._label(first, ports, (x, edge - 26))
        if flow.internet:
            yield first
        for line in self.grid.from_above(start, x, BELOW_THE_GATEWAYS, self.ends[flow], flow):
            assert isinstance(line.end, Node)
            yield (arrow := Arrow(line, style, flow.only or line.end.only, source))
            if len(ports) <= SHORT_LABEL:
                self._label(arrow, ports, line.label_at)

    def _forwarded(self) -> Iterator[Arrow]:
        for (start, port), ends in sorted(self.forwards.items(), key=lambda one: one[0][0].row):
            lines = self.grid.from_beside(start, [*ends], (start, port))
            for line, sides in zip(lines, ends.values(), strict=True):
                yield (arrow := Arrow(line, "in forward", _only(sides)))
                self._label(arrow, str(port), line.label_at)

    def _ways_out(self) -> Iterator[Arrow]:
        entries = [source.center for source in self.outside.sources]
        used: dict[Node, set[str]] = defaultdict(set)
        arrives: dict[Node, int] = {}
        for (start, end), sides in self.hops.items():
            for a in self._nodes([start], _only(sides)):
                for b in self._nodes([end], _only(sides)):
                    if not (shown := sides & _shown(a.only, b.only)):
                        continue
                    x = a.center
                    while b in self.outside.gateways and any(abs(x - e) < 20 for e in entries):
                        x += 10
                    only = _only(shown)
                    yield Arrow(line := self.grid.link(a, b, (b, only), x), "out", only)
                    arrives[b] = line.points[-1][0]
                    used[b] |= shown
        internet = self.outside.internet
        for gateway in (gateway for gateway in self.outside.gateways if gateway in used):
            x, only = arrives[gateway], _only(used[gateway])
            if any(source.covers(x, 12) for source in self.outside.sources):
                x = gateway.right - WAY_OUT // 2
            line = Line(gateway, internet, [(x, gateway.y), (x, internet.bottom)])
            yield Arrow(line, "out", only)
