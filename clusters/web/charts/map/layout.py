"""Lays a plan out from the top: sources, gateways, the VPC with its zones, and the rest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from clusters.web.charts.architecture import RAIL, Card
from clusters.web.charts.map.arrows import Arrows, ways_out
from clusters.web.charts.map.grid import CLEARANCE, LANE, Grid
from clusters.web.charts.map.outside import GATEWAY, Outside
from clusters.web.charts.map.rail import RAIL_WIDTH, add_rail
from clusters.web.charts.map.shapes import ONE_LINE, TWO_LINES, Area, Drawing, Node
from clusters.web.charts.map.traffic import Flow
from clusters.web.charts.map.zones import (
    GAP,
    PADDING,
    UNKNOWN_ZONE,
    Span,
    Tier,
    Zones,
    common_side,
    fold,
    on_each_side,
)
from planner.api import Plan, Topology

WIDE, NARROW = 1160, 700
LOAD_BALANCER, BASTION, CONTROL_PLANE, NODE, OTHER, WAY_OUT = range(6)  # the rows of a subnet
RANKS = {"bastion": BASTION, "control-plane": CONTROL_PLANE, "node": NODE}
ROLES = {
    BASTION: ("Bastion", ""),
    CONTROL_PLANE: ("Control plane", ""),
    NODE: ("Worker nodes", "Nodes"),
}
NEIGHBOURS = 3  # in each zone


class Layout:
    def __init__(
        self,
        plan: Plan,
        cards: Sequence[Card],
        sides: Mapping[str, Topology],
        flows: Sequence[Flow],
        words: Mapping[str, str],
        narrow: bool,
    ) -> None:
        self.plan, self.sides, self.flows, self.narrow = plan, sides, flows, narrow
        self.unplaced = {card.item.address: card for card in cards}
        self.planned = {subnet.address: subnet for subnet in plan.subnets}
        self.hops, self.unknown = ways_out(cards, sides)
        self.outside = Outside(plan, flows, words)
        self.nodes: dict[str, list[Node]] = defaultdict(list)  # by address, or by a target's ID
        self.places: dict[str, tuple[Tier, int]] = {}  # of subnets, with their zones
        self.panels: list[tuple[Node, list[Node]]] = []

        left = CLEARANCE + LANE * len(flows) - PADDING + 2 if flows else 12
        forwards = {one[0] for side in sides.values() for one in side.forwards()}
        right = self.margin = CLEARANCE + LANE * len(forwards) - PADDING if forwards else 12
        more_gateways = sum(map(Topology.is_egress_only, self.unplaced))
        least = self.outside.least_width + more_gateways * GATEWAY
        width = max(NARROW if narrow else WIDE - RAIL_WIDTH - 16, least)
        zoned = (card for card in cards if card.item.area in ("subnet", "zone"))
        self.zones = Zones(map(self._zone_of, zoned), left, width - left - right)
        self.grid = Grid(left + PADDING, self.zones.right - PADDING)
        self.load_balancers = forwards.union(*(flow.entrances for flow in flows))

    def draw(self) -> Drawing:
        grid, zones = self.grid, self.zones
        frame = next((c for c in self.unplaced.values() if c.item.area == "frame"), None)
        tiers = self._tiers()
        gateways = self._gateways()
        self.outside.place(grid, gateways, zones.right + self.margin - 24)
        heading = self._heading(frame)
        first_zone_row = self._subnets(tiers, heading)
        last_zone_row = self._rest_of_zones()
        others = [self._take(a) for a, c in [*self.unplaced.items()] if c.item.area not in RAIL]
        self._tiles(others)

        arrows = Arrows(grid, self.nodes, self.outside, self.sides, self.hops)
        arrows.draw()
        grid.settle()
        drawn, labels = arrows.draw()

        top = grid.rows[1].y + grid.rows[1].boxes[0].height // 2
        width, bottom = grid.outer_right, grid.rows[-1].bottom + 16
        bottom += 12 * (last_zone_row == len(grid.rows) - 1)
        shared = " shared" if frame and frame.item.ownership == "shared" else ""
        areas = self.outside.areas(width)
        areas.append(Area(style=f"vpc{shared}", y=top, width=width, height=bottom - top))
        if tiers or first_zone_row <= last_zone_row:
            areas += zones.areas(
                tiers, grid.rows[first_zone_row].y, grid.rows[last_zone_row].bottom
            )
        areas += (_panel(heading, nodes) for heading, nodes in self.panels)
        nodes = [box for row in grid.rows for box in row.boxes if isinstance(box, Node)]
        drawing = Drawing(width, bottom, areas, self.outside.sources, nodes, drawn, labels)
        add_rail(
            drawing, self.unplaced.values(), below=self.narrow or width > WIDE - RAIL_WIDTH + 48
        )
        for number, box in enumerate((*drawing.sources, *drawing.nodes), 1):
            box.number = number
        return drawing

    def _zone_of(self, card: Card) -> str:
        planned = self.planned.get(card.item.address)
        return card.item.zone or (planned and planned.zone) or UNKNOWN_ZONE

    def _take(self, address: str, style: str = "") -> Node:
        """A route's target that isn't among the resources gets a card too."""
        card = self.unplaced.pop(address, None)
        node = Node.of(card or Card(Topology.route_target(address), address), style)
        node.card = card
        self.nodes[address].append(node)
        return node

    def _gateways(self) -> list[Node]:
        """The internet gateway comes first."""
        known = dict.fromkeys([*self.unplaced, *(to for _, to in self.hops)])
        nodes = [self._take(one, "gateway") for one in known if Topology.is_internet_gateway(one)]
        if not nodes and any(flow.internet for flow in self.flows):
            nodes = [self._take("igw-", "gateway")]  # that of a shared VPC, without the account
            nodes[0].name = "Not read"
        nodes += [self._take(one, "gateway") for one in known if Topology.is_egress_only(one)]
        for node in nodes:
            node.summary = "" if node.name == self.plan.cluster else node.name
            node.name, node.label = node.label, ""
        return nodes

    def _heading(self, frame: Card | None) -> Node:
        node = (
            self._take(frame.item.address, "heading") if frame else Node(name="VPC", icon="cloud")
        )
        node.style, node.summary = "heading", ", ".join(self.plan.networks) or node.summary
        if frame and frame.item.ownership == "shared":
            node.label = "Shared VPC"
        node.x, node.width = (
            self.zones.left,
            min(300, (self.zones.right - self.zones.left) // 2 - 16),
        )
        return node

    def _tiers(self) -> list[Tier]:
        """Public subnets stand above private ones."""
        tiers: list[Tier] = []
        for address, card in [*self.unplaced.items()]:
            if card.item.area != "subnet":
                continue
            planned, zone = self.planned.get(address), self.zones.names.index(self._zone_of(card))
            if planned:
                public = planned.type in ("Public", "Utility")
            else:  # the manifest no longer has it
                hops = self.sides["before"].way_out(address) or ()
                public = any(Topology.is_internet_gateway(end) for _, end in hops)
            node = self.zones.across(self._take(address, "heading"), (zone, zone))
            node.style += " public" if public else " private"
            node.note = self.unknown.get(address, "")
            if planned:
                node.label, node.short_label = f"{planned.type} subnet", planned.type
                node.summary = planned.cidr or node.summary
            free = (one for one in tiers if one.public == public and zone not in one.headings)
            if (tier := next(free, None)) is None:
                tiers.append(tier := Tier(public))
            tier.headings[zone] = node
            self.places[address] = tier, zone
        tiers.sort(key=lambda tier: not tier.public)
        self._fill(tiers)
        return tiers

    def _fill(self, tiers: list[Tier]) -> None:
        before, after = self.sides["before"], self.sides["after"]
        names = {address: name for side in (before, after) for name, address in side.groups.items()}
        roles = {group.name: RANKS[group.role] for group in self.plan.groups}
        ranks = dict.fromkeys(self.load_balancers, LOAD_BALANCER)
        ranks |= {to: WAY_OUT for _, to in self.hops}
        ranks |= {address: roles.get(name, NODE) for address, name in names.items()}
        for address, card in [*self.unplaced.items()]:
            item = card.item
            if item.area != "subnets" or not any(one in self.places for one in item.subnets):
                continue
            del self.unplaced[address]
            self.nodes[address] = []  # until its row is known
            rank = ranks.get(address, OTHER)
            reached = (n for n, flow in enumerate(self.flows) if address in flow.entrances)
            kind = (rank, tuple(reached) if rank == NODE else ())
            for node, subnets in on_each_side(card, before.subnets(item), item.subnets):
                if known := [one for one in subnets if one in self.places]:
                    node.style += " exit" if rank == WAY_OUT else " entry" * (rank < OTHER)
                    if names.get(address) in roles:
                        node.label, node.short_label = ROLES[rank]
                    level, span = self._place(node, known, tiers)
                    tiers[level].cards[kind].append((span, node))

    def _place(self, node: Node, subnets: list[str], tiers: list[Tier]) -> tuple[int, Span]:
        """In the highest of its subnets. A note names them unless the drawing shows just those."""
        places = [self.places[subnet] for subnet in subnets]
        levels = {next(n for n, one in enumerate(tiers) if one is tier) for tier, _ in places}
        zones = sorted({zone for _, zone in places})
        if len(levels) > 1 or zones[-1] - zones[0] >= len(zones):
            node.note = "In " + ", ".join(tier.headings[zone].name for tier, zone in places)
        elif len(zones) > 1:
            node.note = f"{len(zones)} zones"
        return min(levels), (zones[0], zones[-1])

    def _subnets(self, tiers: list[Tier], heading: Node) -> int:
        """Returns the zones' first row. Each route table stands above its first subnets."""
        grid = self.grid
        above = self._routing(tiers[0]) if tiers else []
        beside = above[0][0].x - 12 - heading.x if above else 0
        if beside >= 170:
            heading.width = min(beside, heading.width)
            grid.add([heading, *above.pop(0)], gap=18)
        else:
            grid.add([heading], gap=18)
        for row in above:
            grid.add(row, gap=22)
        first = len(grid.rows)
        for number, tier in enumerate(tiers):
            routing = self._routing(tier) if number else []
            for row in routing:
                grid.add(row, gap=30 if row is routing[0] else 22)
            headings = [tier.headings[zone] for zone in sorted(tier.headings)]
            grid.add(headings, gap=22 if routing else 20, lead=0 if number else 22)
            for (rank, flows), placed in sorted(tier.cards.items()):
                self._cards(placed, rank, len(flows), first=grid.rows[-1].boxes[0] is headings[0])
            tier.last_row = grid.rows[-1]
        return first

    def _cards(self, placed: list[tuple[Span, Node]], rank: int, flows: int, first: bool) -> None:
        """Many groups that the same traffic reaches stand on one panel, which takes the arrows."""
        zones, gap = self.zones, 2 if first else 6
        shown = zones.folded(placed)
        rows = (
            zones.centered(shown) if rank == WAY_OUT else zones.rows(shown, rank == LOAD_BALANCER)
        )
        nodes, panel = [node for _, node in shown], None
        if flows and len(rows) > 2:
            panel = Node(name=f"{len(placed)} instance groups", icon="layers", style="entry panel")
            panel.summary, panel.height = "The same traffic reaches each", max(ONE_LINE, 18 * flows)
            panel.only = common_side(nodes)
            zones.across(panel, (min(s[0] for s, _ in shown), max(s[1] for s, _ in shown)))
            self.grid.add([panel], gap=gap + 6)
            self.panels.append((panel, nodes))
            gap = 6
        for row in rows:
            addresses = {card.item.address for card in row[0].cards}
            if not panel and sum(bool(addresses & flow.entrances) for flow in self.flows) > 1:
                row[0].height = TWO_LINES  # room for two arrows at its side
            self.grid.add(row, gap=gap if row is rows[0] else 6)
        if panel:
            self.grid.rows[-1].trail = 6
        for node in nodes:
            node.panel = panel
            for card in node.cards:
                self.nodes[card.item.address].append(panel or node)

    def _routing(self, tier: Tier) -> list[list[Node]]:
        """The tier's route tables, and above them any target that stands in no known subnet."""
        zones = {a: [zone] for a, (one, zone) in self.places.items() if one is tier}
        rows: list[list[Node]] = []
        while zones:
            users: dict[str, list[int]] = defaultdict(list)
            for start, end in self.hops:
                if start in zones and end not in self.nodes:
                    users[end] += zones[start]
            placed = [((min(z), max(z)), self._take(end, "exit")) for end, z in users.items()]
            rows, zones = [*self.zones.centered(placed), *rows], users
        return rows

    def _rest_of_zones(self) -> int:
        """Volumes and others' subnets. Returns the zones' last row."""
        zones = self.zones
        own, others = defaultdict(list), defaultdict(list)
        for address, card in [*self.unplaced.items()]:
            if card.item.area == "zone":
                own[zones.names.index(self._zone_of(card))].append(self._take(address, "minor"))
        for one in (one for one in self.plan.neighbours if one.zone in zones.names):
            node = Node(name=one.name or one.id, summary=one.cidr, icon="lock", style="foreign")
            node.label, node.short_label = "Someone else's subnet", "Someone else's"
            others[zones.names.index(one.zone)].append(node)
        placed = [((z, z), node) for z in own for node in fold(own[z], 4 * zones.slots)]
        for zone, nodes in others.items():
            if len(nodes) > NEIGHBOURS:
                name = f"{len(nodes) - NEIGHBOURS + 1} more"
                more = Node(name=name, label="Subnets of others", icon="lock", style="foreign more")
                nodes[NEIGHBOURS - 1 :] = [more]
            placed += [((zone, zone), node) for node in nodes]
        for number, row in enumerate(zones.rows(placed)):
            self.grid.add(row, gap=6 if number else 18)
        return len(self.grid.rows) - 1

    def _tiles(self, nodes: list[Node]) -> None:
        """What belongs to the VPC as a whole, such as security groups."""
        left, count = self.zones.left, max(len(self.zones.names), 1) * self.zones.slots
        step = (self.zones.right - left + GAP) // count
        shown = sorted(fold(nodes, 4 * count), key=lambda node: (not node.card, node.label))
        for number, node in enumerate(shown):
            node.x, node.width = left + step * (number % count), step - GAP
            node.style += " minor"
        for start in range(0, len(shown), count):
            self.grid.add(shown[start : start + count], gap=6 if start else 28)


def _panel(heading: Node, nodes: Sequence[Node]) -> Area:
    x, y, bottom = heading.x - 4, heading.y - 4, max(node.bottom for node in nodes) + 4
    return Area(
        style="panel", only=heading.only, x=x, y=y, width=heading.width + 8, height=bottom - y
    )
