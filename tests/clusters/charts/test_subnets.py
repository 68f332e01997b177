from clusters.models import ReservedCidr
from clusters.web.charts import subnets
from planner import api


def plan(*blocks, name="a", **fields):
    planned = [api.PlannedSubnet(name=name, zone="z", type="Private", cidr=c) for c in blocks]
    return api.Plan(networks=("10.0.0.0/16",), subnets=planned, **fields)


def bars(network):
    return {row.name: [(bar.start, bar.width) for bar in row.bars] for row in network.rows}


def test_bars_are_to_scale_and_what_is_left_is_free():
    neighbour = api.NeighbourSubnet(id="subnet-1", name="", zone="z", cidr="10.0.128.0/17")
    (network,) = subnets.lay_out(plan("10.0.32.0/19", neighbours=(neighbour,))).ranges

    assert [(str(block.network), block.use, block.usable) for block in network.blocks] == [
        ("10.0.0.0/19", "free", 8192),
        ("10.0.32.0/19", "private", 8187),
        ("10.0.64.0/18", "free", 16384),
        ("10.0.128.0/17", "neighbour", 32763),
    ]
    assert bars(network) == {
        "a": [("12.500%", "12.500%")],
        "subnet-1": [("50.000%", "50.000%")],
        "Free": [("0.000%", "12.500%"), ("25.000%", "25.000%")],
    }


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


def test_many_neighbours_share_one_row():
    others = [
        api.NeighbourSubnet(id=f"subnet-{n}", name="", zone="z", cidr=f"10.0.{n}.0/24")
        for n in range(1, 101)
    ]
    (network,) = subnets.lay_out(plan("10.0.0.0/24", neighbours=others)).ranges

    assert [row.name for row in network.rows] == ["a", "100 neighbours", "Free"]


def test_a_reserved_block_is_not_free():
    office = ReservedCidr(cidr="10.0.0.0/8", name="Office")
    (network,) = subnets.lay_out(plan("10.0.255.240/28"), [office]).ranges

    assert bars(network) == {"a": [("99.600%", "0.400%")], "Office": [("0.000%", "100.000%")]}


def test_a_subnet_is_marked_where_a_finding_says_that_it_does_not_last():
    finding = api.Place(path="spec.subnets[1].id").warning("subnet-nearly-full", "", "")
    layout = subnets.lay_out(plan("10.0.0.0/24", "10.0.1.0/24", findings=(finding,)))

    assert [block.short for block in layout.blocks if block.is_own] == [False, True]
