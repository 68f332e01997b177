from ipaddress import IPv4Network

from planner.blueprint import clone
from planner.inventory import SeenSubnet, SeenVpc
from tests.planner.blueprint.helpers import HAND_MADE, NAME, SHARED, A, B, Parsed, made

COPY = "next.example.com"


def test_the_clone_of_a_cluster_with_its_own_vpc_gets_the_next_free_cidr():
    neighbour = SeenVpc(id="vpc-0def", owner=SHARED.account, cidrs=("10.21.0.0/16",))
    inventory = SHARED.model_copy(update={"vpcs": (neighbour,)})
    copy = Parsed(clone(HAND_MADE, COPY, inventory, ["10.22.4.0/24"]).manifest)
    assert copy.errors == []
    assert copy.spec["networkCIDR"] == "10.23.0.0/16"
    assert copy.subnets["data-a"]["cidr"] == "10.23.200.0/24"
    assert "# databases" in copy.text
    assert NAME not in copy.text


def test_the_clone_in_a_shared_vpc_takes_free_cidrs_of_it():
    blocks = {A: "10.50.16.0/20", B: "10.50.32.0/20"}
    original = made(SHARED, zones=(A, B), network_id="vpc-0abc", subnet_cidrs=blocks)
    copy = Parsed(clone(original.text, COPY, SHARED, ["10.50.128.0/17"]).manifest)
    assert copy.spec["networkID"] == "vpc-0abc"
    taken = [*blocks.values(), "10.50.128.0/17", "10.50.0.0/22"]
    for subnet in copy.subnets.values():
        assert not any(IPv4Network(subnet["cidr"]).overlaps(IPv4Network(t)) for t in taken)


def test_a_subnet_that_states_no_cidr_is_cloned_as_large_as_it_was_built():
    original = made(None, zones=(A,), network_id="vpc-0abc")
    built = SeenSubnet(id="subnet-0c", name=f"{A}.{NAME}", zone=A, cidr="10.50.16.0/21")
    vpc = SHARED.vpcs[0].model_copy(update={"subnets": (built,)})
    copy = Parsed(clone(original.text, COPY, SHARED.model_copy(update={"vpcs": (vpc,)})).manifest)
    assert copy.subnets[A]["cidr"] == "10.50.24.0/21"


def test_the_clone_in_a_shared_vpc_takes_other_ipv6_cidrs():
    original = made(SHARED, zones=(A, B), network_id="vpc-0abc", ipv6=True, topology="public")
    copy = Parsed(clone(original.text, COPY, SHARED).manifest)
    assert [subnet["ipv6CIDR"] for subnet in original.subnets.values()] == ["/64#0", "/64#1"]
    assert [subnet["ipv6CIDR"] for subnet in copy.subnets.values()] == ["/64#2", "/64#3"]


def test_the_clone_takes_neither_the_originals_storage_nor_its_traffic():
    text = HAND_MADE.replace(
        "  maxSize: 6\n", "  maxSize: 6\n  externalLoadBalancers: [{loadBalancerName: shop}]\n"
    ).replace("  networkCIDR:", "  masterPublicName: k8s.example.com\n  networkCIDR:")
    result = clone(text, COPY, None)
    (note,) = result.findings
    for field in ("configBase", "masterPublicName", "externalLoadBalancers"):
        assert field in note.message
        assert field not in result.manifest


def test_the_clone_needs_another_name():
    result = clone(HAND_MADE, NAME.upper(), None)
    assert (result.manifest, result.findings[0].path) == (None, "--name")
