import json

from clusters.web.charts import subnets
from planner import api


def plan(*blocks, name="a", **fields):
    planned = [api.PlannedSubnet(name=name, zone="z", type="Private", cidr=c) for c in blocks]
    return api.Plan(networks=("10.0.0.0/16",), subnets=planned, **fields)


def trace(figure, name):
    return next(trace for trace in figure["data"] if trace.get("name") == name)


def test_bars_are_to_scale_and_what_is_left_is_free():
    neighbour = api.NeighbourSubnet(id="subnet-1", name="", zone="z", cidr="10.0.128.0/17")
    (network,) = subnets.lay_out(plan("10.0.32.0/19", neighbours=(neighbour,))).ranges

    figure = subnets.figure(network)

    assert [(str(block.network), block.use, block.usable) for block in network.blocks] == [
        ("10.0.0.0/19", "free", 8192),
        ("10.0.32.0/19", "private", 8187),
        ("10.0.64.0/18", "free", 16384),
        ("10.0.128.0/17", "neighbour", 32763),
    ]
    assert (trace(figure, "private")["base"], trace(figure, "private")["x"]) == ([8192], [8192])
    assert trace(figure, "free")["base"] == [0, 16384]
    assert figure["layout"]["xaxis"]["range"] == [0, 65536]


def test_a_subnet_with_no_block_or_outside_the_network_stays_in_the_table():
    layout = subnets.lay_out(plan(None, "192.168.0.0/24"))

    assert [block.usable for block in layout.outside] == [None, 251]


def test_pod_and_service_ranges_are_drawn_in_the_block_around_them():
    layout = subnets.lay_out(plan(pod_range="100.96.0.0/11", service_range="100.64.0.0/13"))

    assert str(layout.ranges[1].network) == "100.64.0.0/10"


def test_an_ipv6_service_range_is_listed_but_not_drawn():
    layout = subnets.lay_out(plan(service_range="fd00:5e4f:ce::/108"))

    assert len(layout.ranges) == 1
    assert [block.ipv6 for block in layout.outside] == ["fd00:5e4f:ce::/108"]


def test_markup_in_a_name_reaches_plotly_as_text():
    (network,) = subnets.lay_out(plan("10.0.0.0/24", name="<a href='x'>a&b</a>")).ranges

    figure = subnets.figure(network)

    assert "<a" not in json.dumps(figure)
    assert figure["layout"]["yaxis"]["ticktext"][0] == "&lt;a href='x'&gt;a&amp;b&lt;/a&gt;"


def test_many_neighbours_share_one_row():
    others = [
        api.NeighbourSubnet(id=f"subnet-{n}", name="", zone="z", cidr=f"10.0.{n}.0/24")
        for n in range(1, 101)
    ]
    (network,) = subnets.lay_out(plan("10.0.0.0/24", neighbours=others)).ranges

    assert subnets.figure(network)["layout"]["yaxis"]["ticktext"] == ["a", "100 neighbours", "Free"]
