from ipaddress import IPv4Network
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.inventory import SeenSubnet, SeenVpc
from planner.layout import lay_out
from planner.layout.allocation import allocate_cidr, free_blocks
from planner.manifest.editor import edit
from tests.planner.manifest.samples import changed, problems, reading

NEIGHBOUR = SeenSubnet(id="subnet-1", name="databases", zone="us-east-1a", cidr="172.20.0.0/24")
VPC = SeenVpc(id="vpc-1", cidrs=("172.20.0.0/16", "172.21.0.0/16"), owner="1", subnets=(NEIGHBOUR,))


def subnets(zones, *types):
    return [
        {"name": f"{type_}-{zone}", "zone": f"us-east-1{zone}", "type": type_}
        for type_ in types
        for zone in zones
    ]


def layout(fields, vpc=None, built=()):
    blocks = {name: IPv4Network(block) for name, block in dict(built).items()}
    return lay_out(reading(changed(fields)).manifest, vpc, blocks)


def thirds(result):
    """Blocks of 172.20/16 without those two numbers."""
    return " ".join(str(block).removeprefix("172.20.") for block in result.cidrs.values())


@pytest.mark.parametrize(
    ("zones", "types", "expected"),
    [
        ("a", ["Public"], "0.0/16"),
        ("ba", ["Public"], "128.0/17 0.0/17"),
        ("abc", ["Public"], "0.0/18 64.0/18 128.0/18"),
        ("a", ["Private", "Utility"], "128.0/17 0.0/20"),
        ("abc", ["Private", "Utility"], "64.0/18 128.0/18 192.0/18 0.0/21 8.0/21 16.0/21"),
    ],
)
def test_an_empty_vpc_is_laid_out_as_kops_does(zones, types, expected):
    assert thirds(layout({"subnets": subnets(zones, *types)})) == expected


def test_an_ipv6_only_subnet_gets_no_ipv4_cidr():
    three = subnets("a", "Private", "DualStack", "Utility")
    three = [subnet | {"ipv6CIDR": f"/64#{i}"} for i, subnet in enumerate(three)]
    result = layout({"subnets": three, "nonMasqueradeCIDR": "::/0"})
    assert thirds(result) == "None 64.0/18 0.0/21"
    assert (result.pod_range, result.findings) == (None, ())


def test_built_subnets_stay_when_a_zone_is_added():
    built = {"Private-b": "172.20.128.0/17", "Utility-b": "172.20.0.0/20"}
    result = layout({"subnets": subnets("ab", "Private", "Utility")}, built=built)
    assert thirds(result) == "64.0/18 128.0/17 16.0/21 0.0/20"


def test_a_half_built_cluster_keeps_its_first_layout():
    fields = {"subnets": subnets("abc", "Private", "Utility")}
    assert layout(fields, built={"Utility-b": "172.20.8.0/21"}).cidrs == layout(fields).cidrs


def test_a_shared_vpc_gives_its_cidrs_and_subnets():
    named = {"name": "old", "type": "Utility", "id": "subnet-1"}
    result = layout({"networkID": "vpc-1", "networkCIDR": None, "subnets[1]": named}, VPC)
    assert [str(network) for network in result.networks] == list(VPC.cidrs)
    assert (str(result.cidrs["old"]), result.zones["old"]) == (NEIGHBOUR.cidr, "us-east-1a")
    assert not result.cidrs["a"].overlaps(result.cidrs["old"])
    assert result.findings == ()


def test_pods_and_services_get_kops_defaults():
    result = layout({})
    assert (result.pod_range, result.service_range) == ("100.96.0.0/11", "100.64.0.0/13")


@pytest.mark.parametrize(
    ("networks", "taken", "prefix", "expected"),
    [
        ("10.0.0.0/16", "", 24, "10.0.0.0/24"),
        ("10.0.0.0/16", "10.0.200.0/24", 24, "10.0.201.0/24"),  # not out of the free /17
        ("10.0.0.0/16", "10.0.200.0/24 10.0.8.0/24", 24, "10.0.9.0/24"),
        ("10.0.0.0/16", "10.0.0.16/28", 24, "10.0.1.0/24"),
        ("10.1.0.0/16 10.0.0.0/24", "", 24, "10.1.0.0/24"),
        ("10.0.0.0/24 10.1.0.0/16", "10.0.0.0/28", 24, "10.1.0.0/24"),
        ("10.0.0.0/16", "10.0.0.0/8", 28, None),
        ("10.0.0.0/24", "", 16, None),
    ],
)
def test_a_cidr_comes_from_the_smallest_gap_of_the_first_network_with_room(
    networks, taken, prefix, expected
):
    found = allocate_cidr(
        map(IPv4Network, networks.split()), map(IPv4Network, taken.split()), prefix
    )
    assert found == (expected and IPv4Network(expected))


def test_free_blocks_are_the_largest_gaps():
    taken = [IPv4Network(block) for block in ("10.0.1.0/24", "10.0.1.0/25", "10.9.0.0/16")]
    free = free_blocks(IPv4Network("10.0.0.0/22"), taken)
    assert [str(block) for block in free] == ["10.0.0.0/24", "10.0.2.0/23"]
    assert free_blocks(IPv4Network("10.9.1.0/24"), taken) == []


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.integers(16, 25), st.integers(1, 6), st.sets(st.integers(0, 7), max_size=5))
def test_cidrs_are_valid_and_disjoint_whenever_there_is_room(prefix, zones, used):
    network = IPv4Network(f"10.0.0.0/{prefix}")
    eighths = list(network.subnets(3))
    others = [SeenSubnet(id=f"subnet-{i}", zone="z", cidr=str(eighths[i])) for i in used]
    vpc = SeenVpc(id="vpc-1", cidrs=(str(network),), owner="1", subnets=others)
    wanted = subnets("abcdef"[:zones], "Private", "Utility")
    result = layout({"networkID": "vpc-1", "networkCIDR": None, "subnets": wanted}, vpc)
    blocks = [block for block in result.cidrs.values() if block]
    room = (8 - len(used)) * eighths[0].num_addresses // 16
    assert len(blocks) == min(room, len(wanted))
    assert [f.code for f in result.findings] == ["no-room-for-subnet"] * (room < len(wanted))
    assert all(block.subnet_of(network) and block.prefixlen <= 28 for block in blocks)
    assert not any(a.overlaps(b) for a, b in combinations(blocks + [eighths[i] for i in used], 2))


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"networkCIDR": "10.0.0.0/8"}, "network-size", "10.0.0.0/16"),
        ({"networkCIDR": "169.254.0.0/16"}, "network-reserved", "169.254"),
        ({"additionalNetworkCIDRs": ["10.0.0.0/16"]}, "network-restricted", "10.0.0.0/16"),
        ({"additionalNetworkCIDRs": ["172.20.4.0/24"]}, "networks-overlap", "172.20.0.0/16"),
        ({"subnets[0].cidr": "172.21.0.0/24"}, "subnet-outside-network", "additionalNetworkCIDRs"),
        (
            {"serviceClusterIPRange": "172.20.128.0/20"},
            "service-range-overlaps-network",
            "subnet a",
        ),
        ({"podCIDR": "172.20.0.0/16"}, "pod-range-overlaps-network", "172.20.0.0/16"),
        ({"networkCIDR": "100.100.0.0/16"}, "pod-range-overlaps-network", "100.96.0.0/11"),
        ({"podCIDR": "100.64.0.0/10"}, "pod-and-service-ranges-overlap", "100.64.0.0/13"),
        ({"subnets[1].ipv6CIDR": "/64#100"}, "invalid-ipv6-cidr", "/56"),
        ({"subnets[1].ipv6CIDR": "2001:db8::/63"}, "invalid-ipv6-cidr", "/64"),
        (
            {
                "subnets[0].type": "DualStack",
                "subnets[0].ipv6CIDR": "/64#1",
                "subnets[1].ipv6CIDR": "/60#0",
            },
            "subnet-overlap",
            " a",
        ),
    ],
)
def test_an_invalid_cidr_is_one_error(fields, code, words):
    (problem,) = problems(changed(fields))
    assert (problem.severity, problem.code) == ("error", code)
    assert words in problem.message + problem.fix


@pytest.mark.parametrize("provider", [{"amazonvpc": {}}, {"cilium": {"ipam": "eni"}}])
def test_pods_may_share_the_vpc_under_providers_that_use_its_addresses(provider):
    assert problems(changed({"podCIDR": "172.20.0.0/16", "networking": provider})) == []


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"networkCIDR": "172.20.0.0/20"}, "network-not-in-vpc", "172.20.0.0/16"),
        ({"subnets[0].cidr": "172.20.0.0/20"}, "subnet-overlap", "subnet-1 (databases)"),
        ({"subnets[0].cidr": "10.0.0.0/20"}, "subnet-outside-network", "172.21.0.0/16"),
        ({"subnets[0].cidr": "172.20.9.0/29"}, "subnet-too-small", "172.20.9.0/28"),
        (
            {"subnets[0].cidr": "172.20.8.0/21", "subnets[1].cidr": "172.20.9.0/24"},
            "subnet-overlap",
            "the subnet a",
        ),
        (
            {"subnets[1].id": "subnet-1", "subnets[1].cidr": "172.20.1.0/24"},
            "subnet-cidr-differs",
            "172.20.0.0/24",
        ),
    ],
)
def test_the_suggested_cidr_fixes_the_manifest(fields, code, words):
    text = changed({"networkID": "vpc-1"} | fields)
    (problem,) = problems(text, VPC)
    assert (problem.severity, problem.code) == ("error", code)
    assert words in problem.message + problem.fix
    assert problems(edit(text, problem.edits), VPC) == []


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"subnets[1].id": "subnet-9"}, "subnet-not-in-vpc"),
        ({"subnets[1].id": "subnet-1", "subnets[1].zone": "us-east-1b"}, "subnet-zone-differs"),
        ({"subnets[1].ipv6CIDR": "/64#1"}, "vpc-without-ipv6"),
        ({"additionalNetworkCIDRs": ["172.22.0.0/16"]}, "network-not-in-vpc"),
    ],
)
def test_the_shared_vpc_must_have_what_the_manifest_says(fields, code):
    result = layout({"networkID": "vpc-1"} | fields, VPC)
    assert [(f.severity, f.code) for f in result.findings] == [("error", code)]


def test_a_subnet_too_small_for_its_instance_groups_gets_a_warning():
    (problem,) = problems(changed({"subnets[0].cidr": "172.20.0.0/28"}, {"maxSize": 11}))
    assert (problem.severity, problem.code) == ("warning", "subnet-too-crowded")
    assert problems(changed({"subnets[0].cidr": "172.20.0.0/28"}, {"maxSize": 9})) == []
