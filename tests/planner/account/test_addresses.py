"""What is left of a subnet that others use, and one NAT gateway for all zones."""

import pytest
import yaml

from planner import api
from planner.kinds.ec2.gateways import ElasticIp, NatGateway
from planner.kinds.ec2.routing import Route
from tests.planner.account.designs import NAME, PRIVATE, design
from tests.planner.account.test_previews import account, built, seen, subnet, vpc
from tests.planner.emulated import sources

KEY = "sheerplan/nat-gateway-zone"
A, B, C = (f"us-east-1{letter}" for letter in "abc")
TWO_ZONES = [*PRIVATE, subnet("b", "b", "Private", cidr="172.20.64.0/19")]


def codes(plan):
    return [finding.code for finding in plan.findings]


@pytest.mark.parametrize(
    ("free", "size", "expected"),
    [
        (42, 40, []),
        (41, 40, ["subnet-nearly-full"]),
        (None, 40, []),
        (41, 300, ["subnet-too-crowded"]),
    ],
)
def test_a_new_cluster_needs_its_addresses_to_be_free(free, size, expected):
    subnets = [subnet("a", "a", "Public", id="subnet-a")]
    text = design(networkID="vpc-1", subnets=subnets, nodes={"maxSize": size})
    plan = api.check(sources(text), account(vpc(seen("a", "a", 1, free_addresses=free))))
    assert [code for code in codes(plan) if code.startswith("subnet-")] == expected


def test_a_built_cluster_counts_what_its_instances_hold(aws):
    def manifest(size):
        subnets = [subnet("a", "a", "Public", cidr="172.20.32.0/24")]
        return design(subnets=subnets, nodes={"maxSize": size})

    aws.apply(manifest(2))
    (planned,) = aws.plan(manifest(2)).subnets
    cidr = {"Name": "cidr-block", "Values": [planned.cidr]}
    (found,) = aws.ec2.describe_subnets(Filters=[cidr])["Subnets"]
    for _ in range(5):
        aws.ec2.create_network_interface(SubnetId=found["SubnetId"])
    free = aws.ec2.describe_subnets(Filters=[cidr])["Subnets"][0]["AvailableIpAddressCount"]

    # The control plane and one node run already, and the surge is one more.
    assert "subnet-nearly-full" not in codes(aws.plan(manifest(free)))
    assert "subnet-nearly-full" in codes(aws.plan(manifest(free + 1)))


def test_all_zones_route_through_the_named_zones_gateway():
    text = design(subnets=TWO_ZONES, annotations={KEY: A})

    assert list(built(text, NatGateway)) == list(built(text, ElasticIp)) == [f"{A}.{NAME}"]
    targets = {route.table.name: route.target.name for route in built(text, Route).values()}
    assert targets[f"private-{A}.{NAME}"] == targets[f"private-{B}.{NAME}"] == f"{A}.{NAME}"
    # The second zone needs no utility subnet any more.
    assert "single-nat-gateway" in codes(plan := api.check(sources(text)))
    assert not plan.errors
    assert "no-utility-subnet" in codes(api.check(sources(design(subnets=TWO_ZONES))))


def test_a_subnet_with_its_own_egress_keeps_it():
    subnets = [*PRIVATE, TWO_ZONES[2] | {"egress": "tgw-0123456789abcdef0"}]
    text = design(subnets=subnets, annotations={KEY: A})

    assert "single-nat-gateway" not in codes(api.check(sources(text)))
    assert any("tgw-" in str(route.target) for route in built(text, Route).values())


def test_a_zone_without_a_gateway_is_an_error():
    (error,) = api.check(sources(design(subnets=PRIVATE, annotations={KEY: C}))).errors
    assert (error.code, error.fix) == ("invalid-value", f"Name one of {A}.")


def test_a_built_cluster_changes_to_one_gateway_and_has_no_drift(aws):
    subnets = [*TWO_ZONES, subnet("utility-b", "b", "Utility", cidr="172.20.4.0/22")]
    aws.apply(design(subnets=subnets))
    single = design(subnets=subnets, annotations={KEY: A})

    changes = {(item.action, item.kind) for item in aws.plan(single).changes}
    aws.apply(single)

    assert changes == {("update", "Route"), ("delete", "NatGateway"), ("delete", "ElasticIp")}
    assert aws.plan(single).changes == ()


def revised(text, **changes):
    before = api.blueprint_of(text)
    return api.revise(text, before, before.model_copy(update=changes)).manifest


def zone_in(text):
    return next(yaml.safe_load_all(text))["metadata"].get("annotations", {}).get(KEY)


def test_the_choice_names_a_zone_and_keeps_it_while_it_can():
    plain = api.new(api.Blueprint(name=NAME, zones=(B, C), topology="private")).manifest
    single = revised(plain, single_nat_gateway=True)

    assert zone_in(single) == B
    assert zone_in(revised(single, zones=(A, B, C))) == B
    assert zone_in(revised(single, egress=("External", ""))) == C
    assert zone_in(revised(single, topology="public")) is None
    assert revised(single, single_nat_gateway=False) == plain


def test_the_choice_needs_a_nat_gateway():
    made = api.new(api.Blueprint(name=NAME, zones=(A, B), single_nat_gateway=True))
    assert [(f.code, f.path) for f in made.findings] == [("choices-clash", "--single-nat-gateway")]


def test_a_cluster_that_kops_built_keeps_a_gateway_in_each_zone(aws):
    subnets = [*TWO_ZONES, subnet("utility-b", "b", "Utility", cidr="172.20.4.0/22")]
    aws.apply(design(subnets=subnets))
    for tag in aws.ec2.describe_tags()["Tags"]:
        if tag["Key"].startswith("sheerplan/"):
            aws.ec2.delete_tags(Resources=[tag["ResourceId"]], Tags=[{"Key": tag["Key"]}])

    plan = aws.plan(design(subnets=subnets, annotations={KEY: A}))

    assert plan.observed
    assert not {"NatGateway", "Route"} & {item.kind for item in plan.changes}
    assert any("kops creates a NAT gateway in each zone" in f.message for f in plan.findings)
