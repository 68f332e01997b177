from ipaddress import IPv4Network

from clusters.web.charts import address_space
from clusters.web.charts.address_space import Block, Location, Range, Reservation

HERE = Location(1, "staging", "us-east-1")


def vpc(id, cidr, *blocks, clusters=(), foreign=False):
    network = IPv4Network(cidr)
    one = Range(int(network.network_address), network.prefixlen, HERE, id, id, foreign=foreign)
    return one, [Block(IPv4Network(block), "used", clusters=clusters) for block in blocks]


def ranges(vpcs, reservations):
    used = dict(vpcs)
    everything = address_space.ranges(used, reservations)
    for one in everything:
        address_space.fill(one, used.get(one, []), everything)
    return everything


def reservation(block, vpc_id="vpc-a"):
    return Reservation(7, "new.k8s.local", HERE, vpc_id, ("10.0.0.0/16",), {"a": block})


def test_free_blocks_avoid_what_is_used_and_what_a_plan_reserves():
    (one,) = ranges([vpc("vpc-a", "10.0.0.0/16", "10.0.0.0/28")], [reservation("10.0.16.0/20")])

    assert [str(free) for free in one.free if free.prefixlen <= 20] == [
        "10.0.32.0/19",
        "10.0.64.0/18",
        "10.0.128.0/17",
    ]


def test_reserving_a_used_block_is_a_conflict():
    (one,) = ranges([vpc("vpc-a", "10.0.0.0/16", "10.0.1.0/24")], [reservation("10.0.0.0/20")])

    assert [block.use for block in one.conflicting] == ["used", "planned"]


def test_a_subnet_that_the_plan_has_built_already_is_no_conflict():
    seen = vpc("vpc-a", "10.0.0.0/16", "10.0.0.0/20", clusters=("new.k8s.local",))

    (one,) = ranges([seen], [reservation("10.0.0.0/20")])

    assert [block.use for block in one.taken] == ["used"]


def test_a_planned_vpc_overlaps_one_that_exists():
    found = ranges(
        [vpc("vpc-a", "10.0.128.0/17"), vpc("vpc-b", "10.1.0.0/16")],
        [reservation("10.0.0.0/20", "")],
    )

    assert {one.name: [other.name for other in one.overlaps] for one in found} == {
        "new.k8s.local": ["vpc-a"],
        "vpc-a": ["new.k8s.local"],
        "vpc-b": [],
    }


def test_a_vpc_that_two_accounts_see_is_listed_once_as_its_owner_sees_it():
    seen = [vpc("vpc-a", "10.0.0.0/16", foreign=True), vpc("vpc-a", "10.0.0.0/16", "10.0.0.0/24")]

    (one,) = ranges(seen, [])

    assert (one.foreign, len(one.taken), one.overlaps) == (False, 1, [])


def test_a_tiny_block_stays_visible_and_zooming_puts_it_to_scale():
    (one,) = ranges([vpc("vpc-a", "10.0.0.0/16", "10.0.255.240/28")], [])

    (whole,) = address_space.segments(one, one.network)
    (zoomed,) = address_space.segments(one, IPv4Network("10.0.255.0/24"))

    assert (whole.start, whole.width) == ("99.600%", "0.400%")
    assert (zoomed.start, zoomed.width) == ("93.750%", "6.250%")
