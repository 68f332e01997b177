"""What is built and found from an inventory alone, with no emulator."""

import json

import pytest
import yaml

from planner import api
from planner.builders import build_graph
from planner.builders.context import BuildContext
from planner.discovery import AccountState
from planner.inventory import Inventory, SeenSubnet, SeenVpc, SeenZone
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.gateways import InternetGateway, NatGateway
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.routing import Route
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.layout import lay_out
from tests.planner.account.designs import BASTION, NAME, PRIVATE, PUBLIC, design
from tests.planner.emulated import errors, sources

ACCOUNT = "123456789012"
INTERNAL = {"loadBalancer": {"type": "Internal"}}


def graph_of(text):
    manifest = api.read(sources(text)).manifest
    ctx = BuildContext(manifest, AccountState(), lay_out(manifest, None, {}), None)
    build_graph(ctx)
    return ctx.graph


def built(text, kind):
    return {resource.name: resource for resource, _ in graph_of(text).of_kind(kind)}


def subnet(name, zone, kind, **more):
    return {"name": name, "zone": f"us-east-1{zone}", "type": kind, **more}


def seen(name, zone, third, **more):
    cidr = f"172.20.{third}.0/24"
    fields = {"zone": f"us-east-1{zone}", "cidr": cidr, "egress": "igw-1"} | more
    return SeenSubnet(id=f"subnet-{name}", **fields)


def vpc(*subnets, **more):
    fields = {"id": "vpc-1", "owner": ACCOUNT, "internet_gateway": "igw-1"} | more
    return SeenVpc(cidrs=("172.20.0.0/16",), subnets=subnets, **fields)


def account(*vpcs, **more):
    return Inventory(account=ACCOUNT, region="us-east-1", vpcs=vpcs, **more)


@pytest.mark.parametrize(
    ("more", "gateways"),
    [({}, 1), ({"api": INTERNAL}, 0), ({"api": INTERNAL, "groups": BASTION}, 1)],
)
def test_a_public_nlb_gets_its_gateway_though_all_routes_are_external(more, gateways):
    text = design(subnets=[s | {"egress": "External"} for s in PRIVATE], **more)
    assert len(built(text, InternetGateway)) == gateways
    assert built(text, Route) == {}


def test_a_nat_gateway_is_placed_in_a_routed_subnet_whatever_the_order():
    homes = [
        subnet("u1", "a", "Utility", egress="External"),
        subnet("u2", "a", "Utility"),
        subnet("u3", "a", "Utility"),
    ]
    for order in (homes, homes[::-1]):
        (gateway,) = built(design(subnets=[PRIVATE[0], *order]), NatGateway).values()
        assert gateway.subnet.name == f"u2.{NAME}"


def test_an_nlb_stays_out_of_local_zones():
    text = design(subnets=[*PUBLIC, subnet("edge", "-bos-1a", "Public")])
    (balancer,) = built(text, LoadBalancer).values()
    assert [ref.name for ref in balancer.subnets] == [f"a.{NAME}"]


def test_several_types_with_a_price_ask_for_spot_in_the_group_alone():
    text = design(nodes={"machineType": "m5.large,m6i.large", "maxPrice": "0.1"})
    policy = json.loads(built(text, AutoscalingGroup)[f"nodes.{NAME}"].mixed_instances)
    assert policy["InstancesDistribution"]["OnDemandPercentageAboveBaseCapacity"] == 0
    assert not built(text, LaunchTemplate)[f"nodes.{NAME}"].spot


def test_entries_keep_their_places_after_one_that_was_dropped():
    balancer = {"type": "Public", "additionalSecurityGroups": ["", "sg-1"]}
    text = design(api={"loadBalancer": balancer}, nodes={"additionalSecurityGroups": ["", "sg-2"]})
    used = graph_of(text).used
    for group in ("sg-1", "sg-2"):
        assert used[f"SecurityGroup/{group}"].place.path.endswith("additionalSecurityGroups[1]")


def test_one_elastic_ip_serves_one_gateway():
    other_zone = [subnet("b", "b", "Private", egress="eipalloc-1"), subnet("ub", "b", "Utility")]
    text = design(subnets=[PRIVATE[0] | {"egress": "eipalloc-1"}, PRIVATE[1], *other_zone])
    assert errors(api.check(sources(text))) == [("address-in-use", "spec.subnets[2].egress")]


@pytest.mark.parametrize("field", ["sshAccess", "kubernetesApiAccess", "nodePortAccess"])
def test_too_many_rules_are_blamed_on_the_longest_list(field):
    text = design(api={"dns": {}}, **{field: [f"192.0.2.{n}/32" for n in range(61)]})
    assert set(errors(api.check(sources(text)))) == {("too-many-rules", f"spec.{field}")}


def test_zones_that_only_the_account_knows_are_checked():
    subnets = [
        subnet("a", "a", "Public", id="subnet-a"),
        {"name": "b", "type": "Public", "id": "subnet-b"},
    ]
    spanning = {"cp": {"role": "Master", "subnets": ["a", "b"]}}
    text = sources(design(networkID="vpc-1", subnets=subnets, groups=spanning))
    assert errors(api.check(text, account(vpc(seen("a", "a", 1), seen("b", "a", 2))))) == []
    assert errors(api.check(text, account(vpc(seen("a", "a", 1), seen("b", "b", 2))))) == [
        ("control-plane-zones", "spec.subnets")
    ]


@pytest.mark.parametrize(
    ("stated", "actual", "expected"),
    [
        ({}, {"free_addresses": 8}, []),
        ({}, {"free_addresses": 7}, [("subnet-too-small", "spec.subnets[0].id")]),
        ({"ipv6CIDR": "/64#1"}, {}, [("subnet-cidr-differs", "spec.subnets[0].ipv6CIDR")]),
    ],
)
def test_an_existing_subnet_must_have_the_addresses_that_are_needed(stated, actual, expected):
    text = design(networkID="vpc-1", subnets=[subnet("a", "a", "Public", id="subnet-a", **stated)])
    assert errors(api.check(sources(text), account(vpc(seen("a", "a", 1, **actual))))) == expected


def test_a_nat_gateway_needs_the_shared_vpcs_internet_gateway():
    subnets = [PRIVATE[0], PRIVATE[1] | {"egress": "External"}]
    text = design(networkID="vpc-1", subnets=subnets, api=INTERNAL)
    assert errors(api.check(sources(text), account(vpc(internet_gateway=None)))) == [
        ("no-internet-gateway", "spec.networkID")
    ]


def test_a_zone_of_the_other_type_is_pointed_out():
    zone = SeenZone(id="Z1", name="example.com", private=True)
    plan = api.check(sources(design("demo.example.com")), account(hosted_zones=(zone,)))
    (finding,) = plan.errors
    assert "spec.topology.dns.type to Private" in finding.fix


@pytest.mark.parametrize(("count", "warned"), [(4, False), (5, True), (6, False)])
def test_a_region_at_the_default_quota_of_vpcs_is_a_warning(count, warned):
    plan = api.check(sources(design()), account(*(vpc(id=f"vpc-{n}") for n in range(count))))
    assert ("vpc-quota" in [finding.code for finding in plan.findings]) == warned


def test_a_new_cluster_takes_ipv6_cidrs_that_the_neighbours_left():
    neighbour = seen("n", "a", 1, ipv6_cidr="2001:db8:0:1::/64")
    inventory = account(vpc(neighbour, ipv6_cidr="2001:db8::/56"))
    choices = api.Blueprint(name=NAME, zones=("us-east-1a",), ipv6=True, network_id="vpc-1")
    cluster = next(yaml.safe_load_all(api.new(choices, inventory).manifest))
    assert [s["ipv6CIDR"] for s in cluster["spec"]["subnets"]] == ["/64#0", "/64#2", "/64#3"]
