"""A plan's CIDR blocks as table rows, and as Plotly figures drawn to scale."""

from dataclasses import dataclass
from html import escape
from ipaddress import IPv4Network, ip_network
from typing import Any, Literal

from clusters.changes.free_space import PLANNED
from planner.api import Plan, free_blocks

Use = Literal["private", "public", "neighbour", "free", "kubernetes"]

RESERVED_BY_AWS = 5
ROW_HEIGHT = 28
AXIS_HEIGHT = 28
MOST_NEIGHBOUR_ROWS = 8
# The page's script swaps each variable for the colour of the current theme.
COLOURS: dict[Use, str] = {
    "private": "var(--accent)",
    "public": "var(--teal)",
    "neighbour": "var(--input)",
    "free": "var(--line-strong)",
    "kubernetes": "var(--muted)",
}


@dataclass(frozen=True)
class Block:
    name: str
    use: Use
    network: IPv4Network | None
    kind: str = ""
    zone: str = ""
    ipv6: str = ""
    address: str | None = None  # of its resource

    @property
    def usable(self) -> int | None:
        if self.network is None:
            return None
        kept = 0 if self.use in ("free", "kubernetes") else RESERVED_BY_AWS
        return max(self.network.num_addresses - kept, 0)


@dataclass(frozen=True)
class Range:
    title: str
    network: IPv4Network
    blocks: list[Block]  # in address order, the free ones too
    in_vpc: bool = True

    @property
    def free(self) -> int:
        return sum(block.usable or 0 for block in self.blocks if block.use == "free")


@dataclass(frozen=True)
class Layout:
    ranges: list[Range]
    outside: list[Block]  # with no IPv4 block, or in none of the ranges

    @property
    def blocks(self) -> list[Block]:
        return [*(block for one in self.ranges for block in one.blocks), *self.outside]


def lay_out(plan: Plan) -> Layout:
    blocks = [
        Block(
            subnet.name,
            "public" if subnet.type in ("Public", "Utility") else "private",
            _ipv4(subnet.cidr),
            subnet.type,
            subnet.zone,
            subnet.ipv6_cidr or "",
            subnet.address,
        )
        for subnet in plan.subnets
    ]
    blocks += [
        Block(
            other.name or other.id,
            "neighbour",
            _ipv4(other.cidr),
            "Reserved by a plan" if other.id == PLANNED else "Neighbour",
            other.zone,
        )
        for other in plan.neighbours
    ]
    ranges = [_range(IPv4Network(network), blocks) for network in plan.networks]
    inner = [
        Block(name, "kubernetes", _ipv4(cidr), "Kubernetes", ipv6="" if _ipv4(cidr) else cidr)
        for name, cidr in (("Pods", plan.pod_range), ("Services", plan.service_range))
        if cidr
    ]
    if around := _around([block.network for block in inner if block.network]):
        drawn = [block for block in inner if block.network]
        ranges.append(Range("Inside Kubernetes", around, drawn, in_vpc=False))
    placed = {block for one in ranges for block in one.blocks}
    return Layout(ranges, [block for block in (*blocks, *inner) if block not in placed])


def _ipv4(cidr: str | None) -> IPv4Network | None:
    network = ip_network(cidr, strict=False) if cidr else None
    return network if isinstance(network, IPv4Network) else None


def _around(networks: list[IPv4Network]) -> IPv4Network | None:
    """The smallest block that holds them all, unless they lie too far apart to draw."""
    if not networks:
        return None
    around = networks[0]
    while not all(network.subnet_of(around) for network in networks):
        around = around.supernet()
    return around if around.prefixlen >= 8 else None


def _range(network: IPv4Network, blocks: list[Block]) -> Range:
    inside = [block for block in blocks if block.network and block.network.subnet_of(network)]
    taken = [block.network for block in inside if block.network]
    inside += [Block("Free", "free", free) for free in free_blocks(network, taken)]
    return Range("VPC CIDR", network, sorted(inside, key=lambda block: block.network or network))


def _rows(blocks: list[Block]) -> list[tuple[str, list[Block]]]:
    neighbours = [block for block in blocks if block.use == "neighbour"]
    crowded = len(neighbours) > MOST_NEIGHBOUR_ROWS
    rows = [
        (block.name, [block])
        for block in blocks
        if block.use != "free" and not (crowded and block.use == "neighbour")
    ]
    if crowded:
        rows.append((f"{len(neighbours)} neighbours", neighbours))
    if free := [block for block in blocks if block.use == "free"]:
        rows.append(("Free", free))
    return rows


def _plain(text: str, limit: int = 200) -> str:
    """Plotly reads a subset of HTML in every label."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"
    return escape(text, quote=False)


def figure(of: Range) -> dict[str, Any]:
    """One row a subnet: a bar at its offset, on a track as wide as the whole range."""
    rows = _rows(of.blocks)
    start, size = of.network.network_address, of.network.num_addresses
    numbers = list(range(len(rows)))
    bar = {"type": "bar", "orientation": "h", "width": 0.56}
    track = {"x": [size] * len(rows), "y": numbers, "marker": {"color": "var(--hover)"}}
    data = [bar | track | {"hoverinfo": "skip"}]
    for use, colour in COLOURS.items():
        placed = [
            (number, block, block.network)
            for number, (_, blocks) in enumerate(rows)
            for block in blocks
            if block.use == use and block.network
        ]
        if not placed:
            continue
        # An outline in the fill colour keeps a /28 visible in a /16.
        marker: dict[str, Any] = {"color": colour, "line": {"color": colour, "width": 2}}
        if use == "free":
            marker["line"] = {"color": "var(--card)", "width": 1}
        if use == "neighbour":
            hatch = {"shape": "/", "size": 5, "bgcolor": "var(--card)", "fgcolor": colour}
            marker["pattern"] = hatch
        trace = {
            "name": use,
            "y": [number for number, _, _ in placed],
            "base": [int(network.network_address) - int(start) for _, _, network in placed],
            "x": [network.num_addresses for _, _, network in placed],
            "hovertext": [
                f"{_plain(block.name)}<br>{network}<br>{block.usable:,} usable addresses"
                for _, block, network in placed
            ],
            "hoverinfo": "text",
            "marker": marker,
        }
        data.append(bar | trace)
    notes = [
        {
            "text": f"{blocks[0].network}" if len(blocks) == 1 else f"{len(blocks)} blocks",
            "xref": "paper",
            "x": 1,
            "xanchor": "left",
            "xshift": 6,
            "y": number,
            "showarrow": False,
            "font": {"family": "JetBrains Mono", "size": 11, "color": "var(--muted)"},
        }
        for number, (_, blocks) in enumerate(rows)
    ]
    ticks = sorted({size * quarter // 4 for quarter in range(4)})
    fixed = {"fixedrange": True, "zeroline": False}
    layout = {
        "height": len(rows) * ROW_HEIGHT + AXIS_HEIGHT,
        "margin": {"l": 148, "r": 128, "t": 0, "b": AXIS_HEIGHT, "pad": 6},
        "barmode": "overlay",
        "showlegend": False,
        "hovermode": "closest",
        "paper_bgcolor": "var(--card)",
        "plot_bgcolor": "var(--card)",
        "font": {"family": "Inter", "size": 12, "color": "var(--text)"},
        "hoverlabel": {
            "bgcolor": "var(--card)",
            "bordercolor": "var(--input)",
            "font": {"family": "Inter", "color": "var(--text)"},
        },
        "annotations": notes,
        "xaxis": fixed
        | {
            "range": [0, size],
            "tickvals": ticks,
            "ticktext": [str(start + tick) for tick in ticks],
            "tickangle": 0,
            "tickfont": {"family": "JetBrains Mono", "size": 10, "color": "var(--muted)"},
            "gridcolor": "var(--line)",
        },
        "yaxis": fixed
        | {
            "range": [len(rows) - 0.5, -0.5],
            "tickvals": numbers,
            "ticktext": [_plain(name, 22) for name, _ in rows],
            "showgrid": False,
        },
    }
    return {"data": data, "layout": layout}
