"""The top of the map: where traffic comes from, and the gateways on the VPC's edge."""

from collections.abc import Mapping, Sequence

from clusters.web.charts.map.grid import Box, Grid
from clusters.web.charts.map.shapes import MONO, ONE_LINE, Area, Node, Source, label_width
from clusters.web.charts.map.traffic import Flow
from planner.api import Plan

MOST_LINES, MOST_PORTS = 4, 3
TITLE, PADDING, CONNECTED, WAY_OUT, GATEWAY = 32, 10, 176, 64, 250


def ports_label(flow: Flow) -> str:
    more = len(flow.ports) - MOST_PORTS
    return ", ".join(flow.ports[:MOST_PORTS]) + (f" and {more} more" if more > 0 else "")


class Outside:
    def __init__(self, plan: Plan, flows: Sequence[Flow], words: Mapping[str, str]) -> None:
        self.known = plan.access is not None
        self.by_flow = {flow: _source(flow, words) for flow in flows}
        self.gateways: list[Node] = []
        self.internet = Area(style="outside internet", title="Internet", icon="globe", row=0)
        private = sum(s.width + PADDING for flow, s in self.by_flow.items() if not flow.internet)
        public = sum(s.width + PADDING for flow, s in self.by_flow.items() if flow.internet)
        self.internet.x = max(private + PADDING, CONNECTED) + 12 if private else 0
        self.least_width = self.internet.x + max(public + 2 * WAY_OUT, 2 * GATEWAY)

    @property
    def sources(self) -> list[Source]:
        return list(self.by_flow.values())

    def place(self, grid: Grid, gateways: list[Node], right: int) -> None:
        """The first two rows of the grid. The gateway is as wide as all that comes through it."""
        self.gateways = gateways
        for source in self.sources:
            source.height = max(other.height for other in self.sources)
        grid.add([*self.sources] or [Box(height=4)], gap=TITLE)
        for number, node in reversed([*enumerate(gateways)]):
            node.x = right - GATEWAY if number else self.internet.x + 24
            node.width, node.height = right - node.x, ONE_LINE
            right = node.x - 12
        grid.add([*gateways] or [Box(height=ONE_LINE)], gap=54 if self.by_flow else 36)

    def order(self, depths: Mapping[Flow, int]) -> None:
        """Lines cross least if the one that goes deepest starts furthest left."""
        flows = sorted(self.by_flow, key=lambda flow: (flow.internet, -depths[flow]))
        self.by_flow = {flow: self.by_flow[flow] for flow in flows}
        x = PADDING
        for flow, source in self.by_flow.items():
            source.x = max(x, self.internet.x + PADDING) if flow.internet else x
            x = source.right + PADDING
        self.internet.height = TITLE + max((s.height + PADDING for s in self.sources), default=2)

    def areas(self, width: int) -> list[Area]:
        internet = self.internet
        internet.width = width - internet.x
        if not self.known:
            internet.note = "Ways in are unknown"
        elif not any(flow.internet for flow in self.by_flow):
            internet.note = "No way in was found"
        if not internet.x:
            return [internet]
        connected = Area(style="outside", title="Connected networks", icon="building-2")
        connected.width, connected.height = internet.x - 12, internet.height
        return [connected, internet]


def _source(flow: Flow, words: Mapping[str, str]) -> Source:
    lines = list(flow.sources)
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [f"and {len(lines) - MOST_LINES + 1} more"]
    change = words.get(flow.change, "")
    text = max(*(len(line) * MONO for line in lines), len(change) * 6.4 + 18)
    where = "the internet" if flow.internet else "connected networks only"
    description = f"{', '.join(flow.sources)} to {', '.join(flow.ports)}, from {where}"
    return Source(
        lines=lines,
        description=f"{change}: {description}" if change else description,
        change=flow.change,
        words=change,
        only=flow.only,
        width=max(int(text) + 20, label_width(ports_label(flow)), 96),
        height=12 + 16 * (len(lines) + bool(change)),
    )
