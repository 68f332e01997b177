"""The map's drawing. What each arrow should be is written out from the manifests in shapes.py."""

import re
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest
from django.template import Context, Template

from clusters.templatetags.ui import icon
from clusters.web.charts.map.page import Map
from clusters.web.charts.map.shapes import Node
from planner import api
from planner.icons import ICONS
from planner.kinds import KINDS
from tests.clusters import examples
from tests.clusters.charts.shapes import ANYONE, OFFICE, SHAPES, planned


def name_of(box):
    return ", ".join(box.lines) if hasattr(box, "lines") else getattr(box, "name", "Internet")


def arrows(plan, way, side="after"):
    drawn = (a for a in Map(plan).drawing.arrows if way in a.style.split() and a.only in ("", side))
    return {(name_of(arrow.origin), name_of(arrow.line.end)) for arrow in drawn}


def node(plan, name):
    inside = (one for one in Map(plan).drawing.nodes if "minor" not in one.style)
    (found,) = (one for one in inside if one.name == name)
    return found


def html(plan, options=""):
    template = Template("{% load charts %}{% architecture_map plan " + options + " %}")
    return template.render(Context({"plan": plan}))


def destroy(plan):
    deleted = tuple(examples.doing("delete", item) for item in plan.resources)
    update = {"resources": deleted, "access": (), "opened": (), "closed": plan.access}
    return plan.model_copy(update=update)


def overlap(a, b):
    """Of two rectangles, as left, top, right and bottom. Edges that only touch don't."""
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def edges(box):
    return box.x, box.y, box.right, box.bottom


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("shape", [*SHAPES, "destroy"])
def test_no_line_crosses_a_card_and_nothing_overlaps(shape, narrow):
    plan = destroy(planned("private")) if shape == "destroy" else planned(shape)
    drawing = Map(plan, narrow=narrow).drawing
    cards = [*drawing.sources, *drawing.nodes]

    assert drawing.arrows
    for arrow in drawing.arrows:
        line = arrow.line
        for (x1, y1), (x2, y2) in pairwise(line.points):
            assert (x1 == x2) != (y1 == y2)
            segment = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
            assert [name_of(card) for card in cards if overlap(segment, edges(card))] == []
            assert 0 < x1 < drawing.width
        for box, (x, y) in ((line.start, line.points[0]), (line.end, line.points[-1])):
            assert box.x <= x <= box.right
            assert box.y <= y <= box.bottom
    for a, b in combinations([*cards, *drawing.labels], 2):
        assert not overlap(edges(a), edges(b)) or (a in drawing.labels and edges(a) == edges(b))
    assert all(0 <= c.x < c.right <= drawing.width and c.bottom <= drawing.height for c in cards)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_resource_has_a_card_or_is_counted_on_one(shape):
    shown = Map(planned(shape))
    drawn = {card.item.address for one in shown.drawing.nodes for card in one.cards}

    assert drawn == {card.item.address for card in shown.cards}


def test_a_private_cluster_is_reached_through_its_load_balancers_and_leaves_through_nat():
    plan, gateway = planned("private"), "Internet gateway"

    assert arrows(plan, "in") == {
        *((source, gateway) for source in (ANYONE, OFFICE)),
        (ANYONE, "api"),
        (OFFICE, "bastion"),
        ("bastion", "bastions"),
        *(("api", f"cp-{zone}") for zone in "abc"),
    }
    assert arrows(plan, "out") == {
        *((zone, f"private-us-east-1{zone}") for zone in "abc"),
        *((f"private-us-east-1{zone}", f"us-east-1{zone}") for zone in "abc"),
        *((f"utility-{zone}", plan.cluster) for zone in "abc"),
        (plan.cluster, gateway),
        (gateway, "Internet"),
    }
    ports = {(name_of(one.arrow.origin), one.text) for one in Map(plan).drawing.labels}
    assert ports == {(ANYONE, "443"), (OFFICE, "22"), ("api", "443"), ("bastion", "22")}


def test_what_the_internet_cannot_take_passes_no_gateway():
    assert arrows(planned("internal"), "connected") == {
        (OFFICE, name) for name in ("api", "cp", "nodes")
    }
    assert "No way in was found" in html(planned("internal"))


def test_what_spans_zones_is_drawn_once_across_them_and_names_a_gap():
    plan = planned("two tiers")
    first, last = node(plan, "a"), node(plan, "c")

    for name in ("api", "nodes", "ends"):
        assert (node(plan, name).x, node(plan, name).right) == (first.x, last.right)
    assert (node(plan, "nodes").note, node(plan, "ends").note) == ("3 zones", "In a, c")
    assert node(plan, "utility-a").y < node(plan, "api").y < first.y < node(plan, "nodes").y


def test_an_edit_marks_what_it_opens_and_closes_and_has_a_before():
    plan = planned("opens SSH")

    assert arrows(plan, "opened") == {(ANYONE, "Internet gateway"), (ANYONE, "bastion")}
    assert arrows(plan, "closed", "before") == {(OFFICE, "Internet gateway"), (OFFICE, "bastion")}
    assert not arrows(plan, "opened", "before")
    assert not arrows(plan, "closed", "after")
    assert 'data-view="before"' in html(plan)
    assert 'data-view="before"' not in html(planned("private"))


def test_a_group_that_moves_to_a_public_subnet_is_drawn_in_both_and_closes_nothing():
    plan = planned("moves to public")
    places = {one.only: one.y for one in Map(plan).drawing.nodes if one.name == "nodes"}

    assert places["after"] < node(plan, "a").y < places["before"]
    assert (OFFICE, "nodes") in arrows(plan, "opened")
    assert not arrows(plan, "closed", "before")


def test_a_changed_route_is_drawn_as_it_was_and_as_it_will_be():
    plan, table = planned("changes its way out"), "private-us-east-1c"
    before, after = (dict(arrows(plan, "out", side)) for side in ("before", "after"))

    assert (before[table], after[table]) == ("us-east-1c", "tgw-0123456789abcdef0")
    assert (
        "c",
        f"Route table {table} → Transit gateway tgw-0123456789abcdef0",
        f"Route table {table} → NAT gateway us-east-1c",
    ) in Map(plan).ways_out


def test_a_path_to_a_deleted_group_closes():
    assert (OFFICE, "team-0") in arrows(planned("drops a group"), "closed", "before")


def test_drift_is_not_called_closed_while_it_is_open_in_aws():
    page = html(planned("opens SSH"), "drift=True")

    assert "Only in AWS" in page
    assert "Closes" not in page


def test_many_groups_that_the_same_traffic_reaches_share_their_arrows():
    plan = planned("30 public groups")
    panel = node(plan, "31 instance groups")

    assert {(OFFICE, panel.name), ("10.0.0.0/8", panel.name)} <= arrows(plan, "in")
    assert node(plan, "team-0").panel.name == panel.name
    assert node(plan, "cp-a").panel is None
    assert len(Map(plan).drawing.arrows) < 25


def test_a_crowded_subnet_shows_its_delete_and_folds_what_is_unchanged():
    groups = [examples.GROUP.model_copy(update={"name": f"g{n}"}) for n in range(80)]
    plan = examples.body(*groups[:-1], examples.doing("delete", groups[-1]))

    (more,) = (one for one in Map(plan).drawing.nodes if one.folded)
    assert node(plan, "g79").action == "delete"
    assert more.name == f"{len(more.folded)} more"


def test_the_subnets_of_others_that_have_no_room_are_in_the_table_which_their_card_opens():
    others = [
        api.NeighbourSubnet(id=f"subnet-{n}", name="", zone="us-east-1a", cidr=f"10.0.{n}.0/24")
        for n in range(20, 26)
    ]
    drawing, _, table = html(examples.body(neighbours=others)).partition('id="map-table"')

    assert 'data-unfold=""><title>Subnets of others 4 more' in drawing
    assert all(other.cidr in table for other in others)


def test_a_deleted_public_subnet_stays_among_the_public_ones():
    assert "public" in node(planned("drops a subnet"), "edge-b").style


def test_what_is_unknown_is_said_so():
    released, shared = html(examples.body()), planned("shared VPC")

    assert "Ways in are unknown" in released
    assert "No way in" not in released
    assert node(shared, "a").note == "Routes unknown"
    assert node(shared, "Internet gateway").summary == "Not read"
    unread = shared.model_copy(update={"unread_security_groups": ("sg-0abc",)})
    assert "The rules of sg-0abc weren't read" in html(unread)


def test_a_resource_whose_place_is_gone_is_still_drawn():
    orphan = api.Item(kind="Part", name="orphan", label="Part", area="part", parent="Table/gone")
    homeless = examples.GROUP.model_copy(update={"name": "homeless", "subnets": ("Subnet/gone",)})

    for plan in (examples.body(orphan, homeless), api.Plan(resources=(orphan, homeless))):
        assert {"orphan", "homeless"} <= {one.name for one in Map(plan).drawing.nodes}


def test_names_stay_text_in_well_formed_svg():
    name = '<script>"&'
    page = html(examples.body(examples.GROUP.model_copy(update={"name": name})), "lazy=True")
    svg = page[page.index('<svg class="drawing"') :].rpartition("</svg>")[0]

    assert name in ElementTree.fromstring(f"{svg}</svg>").itertext()


def test_each_kind_with_a_card_has_an_icon_that_no_other_has():
    assert {kind.stored_name for kind in KINDS if not kind.part_of} <= set(ICONS)
    assert len({icon(name) for name in ICONS.values()}) == len(ICONS)


def test_a_long_name_is_cut_in_the_middle():
    def cut(name):
        return Node(name=name, icon="box", width=170).texts.name

    assert cut("control-plane-us-east-1a") == "control-plane…1a"
    assert re.fullmatch(r"payment\S*…\S*arm64", cut("payments-batch-workers-large-arm64"))
