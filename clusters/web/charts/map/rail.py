"""What stands outside the VPC: IAM, DNS and S3."""

from collections.abc import Collection

from clusters.web.charts.architecture import RAIL, Card
from clusters.web.charts.map.shapes import Area, Drawing, Node
from clusters.web.charts.map.zones import GAP, fold

RAIL_WIDTH = 216
MOST_CARDS = 8  # in each section


def add_rail(drawing: Drawing, cards: Collection[Card], below: bool) -> None:
    """Beside the VPC, or side by side below it."""
    sections = {
        title: fold(nodes, MOST_CARDS)
        for area, title in RAIL.items()
        if (nodes := [Node.of(card, "minor") for card in cards if card.item.area == area])
    }
    step, top = (drawing.width + GAP) // len(RAIL), drawing.height + 6
    x, y, width = drawing.width + 16, 0, step - GAP if below else RAIL_WIDTH
    for number, (title, nodes) in enumerate(sections.items()):
        if below:
            x, y = number * step, top
        drawing.areas.append(Area(style="rail", title=title, x=x - 8, y=y, width=width))
        y += 28
        for node in nodes:
            node.x, node.y, node.width = x, y, width
            y = node.bottom + 6
        drawing.nodes += nodes
        drawing.width, drawing.height = max(drawing.width, x + width), max(drawing.height, y)
