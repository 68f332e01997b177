"""Template tags that draw a plan: its map, address layout, changes, diffs and cost."""

from collections.abc import Iterable
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from django import template
from django.contrib.staticfiles import finders
from django.utils.safestring import SafeString, mark_safe

from clusters.changes import free_space, reserved_cidrs
from clusters.web.charts import architecture, changes, diffs, subnets
from clusters.web.charts.map.connections import Connections, console_link
from clusters.web.charts.map.page import Map
from clusters.web.wizard import adopt_drift, subnet_chart
from clusters.web.wizard.draft_design import DraftDesign
from planner.api import Item, Plan

register = template.Library()
register.filter("show", diffs.show)
register.filter("show_whole", diffs.show_whole)
register.filter("field_diff", diffs.field_diff)
register.filter("with_neighbours", free_space.with_neighbours)
register.filter("cause", changes.cause)
register.filter("side_by_side", diffs.side_by_side)
register.filter("short_name", architecture.short_name)
register.filter("adopted_drift", adopt_drift.adopted)
register.simple_tag(console_link)

Context = dict[str, Any]


@register.inclusion_tag("charts/map.html")
def architecture_map(
    plan: Plan, lazy: bool = False, narrow: bool = False, drift: bool = False
) -> Context:
    """With `lazy`, a card opens in the page's drawer, and a long table is fetched when it opens."""
    return {"plan": plan, "map": Map(plan, narrow=narrow, drift=drift), "lazy": lazy}


@register.simple_tag
@cache
def action_mark(action: str) -> SafeString:
    """The shape that stands for an action on every page, to embed in a drawing."""
    svg = Path(str(finders.find(f"marks/{action}.svg"))).read_text()
    return mark_safe(
        svg.replace('"#000"', '"currentColor"').replace("<svg ", '<svg width="13" height="13" ')
    )


@register.inclusion_tag("charts/_connections.html")
def rules_and_routes(plan: Plan, item: Item) -> Context:
    return {"connections": Connections(plan, item), "plan": plan}


@register.inclusion_tag("charts/subnets.html")
def subnet_layout(plan: Plan, table_open: bool = False) -> Context:
    layout = subnets.lay_out(plan, reserved_cidrs.in_order())
    return {"plan": plan, "layout": layout, "table_open": table_open}


@register.inclusion_tag("charts/subnets.html")
def draft_subnet_layout(design: DraftDesign, movable: bool = False) -> Context:
    return {"plan": design.plan, "layout": subnet_chart.lay_out(design, movable=movable)}


@register.inclusion_tag("charts/changes.html")
def change_list(
    plan: Plan, items: Iterable[Item] | None = None, linked: bool = False, lazy: bool = False
) -> Context:
    """With `linked`, a change opens in the page's drawer and its cause links to the manifest."""
    sections = changes.sections(plan.changes if items is None else items)
    return {"plan": plan, "sections": sections, "linked": linked, "lazy": lazy}


@register.inclusion_tag("charts/diff.html")
def text_diff(before: str | None, after: str, anchors: bool = False) -> Context:
    hunks = diffs.text_diff(before or "", after)
    return {"hunks": hunks, "numbered": True, "anchors": anchors}


@register.simple_tag
def diff_lines(lines: list[diffs.Line], anchors: bool = False) -> SafeString:
    """Not a template's loop, which takes half a second over a long manifest."""
    html = []
    for line in lines:
        tag = {"added": "ins", "removed": "del", "same": "span"}[line.side]
        anchor = f' id="L{line.number}"' if anchors and tag != "del" else ""
        html.append(f'<{tag} data-line="{line.number or ""}"{anchor}>{escape(line.text)}</{tag}>')
    whole = len(html) - len(html) % 100
    hundreds = [
        f'<div class="hundred">{"".join(html[n : n + 100])}</div>' for n in range(0, whole, 100)
    ]
    return mark_safe("".join(hundreds + html[whole:]))
