"""Who can reach what. The expected paths follow from AWS's rules for routes and addresses."""

import pytest

from planner import api
from tests.planner.account.designs import BASTION, PRIVATE, PUBLIC, design, in_company_vpc
from tests.planner.emulated import sources

OFFICE, ANYONE = "198.51.100.0/24", "0.0.0.0/0"


def check(**spec):
    return api.check(sources(design(**spec)))


def ssh(paths):
    return {(p.source, p.target, p.internet) for p in paths if p.from_port == 22}


def access_risks(plan):
    return [risk.text for risk in plan.risks if risk.topic == "access"]


@pytest.mark.parametrize(
    ("spec", "exposed"),
    [
        ({}, True),
        ({"subnets": PRIVATE}, False),
        ({"nodes": {"associatePublicIp": False}}, False),
        ({"sshAccess": ["10.0.0.0/8"]}, False),
        ({"sshAccess": ["100.64.0.0/16"]}, False),
        ({"sshAccess": ["10.0.0.0/7"]}, True),
        ({"sshAccess": ["pl-0123456789abcdef0"]}, True),
        ({"sshAccess": ["::/0"]}, False),
        ({"sshAccess": ["::/0"], "subnets": [PUBLIC[0] | {"ipv6CIDR": "/64#1"}]}, True),
        ({"subnets": [PUBLIC[0] | {"egress": "External"}]}, True),
    ],
)
def test_the_internet_needs_a_public_source_an_address_and_a_route(spec, exposed):
    (path,) = (path for path in check(**spec).access if path.target == "nodes")
    assert (path.protocol, path.from_port, path.to_port, path.internet) == ("tcp", 22, 22, exposed)


def test_replies_that_take_a_more_specific_route_dont_reach_the_internet():
    routed = [
        PUBLIC[0] | {"additionalRoutes": [{"cidr": OFFICE, "target": "tgw-0123456789abcdef0"}]}
    ]
    paths = ssh(check(subnets=routed, sshAccess=[OFFICE, ANYONE]).access)
    assert {(OFFICE, "nodes", False), (ANYONE, "nodes", True)} <= paths


@pytest.mark.parametrize(("scheme", "exposed"), [("Public", True), ("Internal", False)])
def test_a_load_balancer_forwards_only_its_listeners_ports(scheme, exposed):
    topology = {"bastion": {"loadBalancer": {"type": scheme}}}
    nlb = {"loadBalancer": {"type": scheme}}
    plan = check(subnets=PRIVATE, groups=BASTION, topology=topology, api=nlb)
    found = [(p.source, p.target, p.protocol, p.from_port, p.internet) for p in plan.access]
    assert found == [(OFFICE, "api", "tcp", 443, exposed), (OFFICE, "bastion", "tcp", 22, exposed)]


def test_without_a_load_balancer_the_api_is_reached_on_the_control_plane():
    plan = check(name="demo.example.com", api={"dns": {}})
    assert [(p.target, p.internet) for p in plan.access if p.from_port == 443] == [("cp", True)]


def test_the_risk_says_whether_the_internet_can_use_a_rule():
    opens = "Opens port 22 to 0.0.0.0/0 on nodes.demo.k8s.local."
    public, private = (check(subnets=subnets, sshAccess=[ANYONE]) for subnets in (PUBLIC, PRIVATE))
    assert f"{opens} That reaches the instance group nodes from the internet." in access_risks(
        public
    )
    (risk,) = (text for text in access_risks(private) if text.startswith(opens))
    assert "The internet has no path to the instance group nodes" in risk


def test_a_path_that_opens_without_a_new_rule_is_a_risk():
    old = design(subnets=PRIVATE, sshAccess=[ANYONE])
    new = design(subnets=PRIVATE, sshAccess=[ANYONE], nodes={"subnets": ["utility-a"]})
    plan = api.diff(sources(old), sources(new))
    assert "SecurityGroupRules" not in {item.kind for item in plan.changes}
    assert (ssh(plan.widened), plan.narrowed) == ({(ANYONE, "nodes", True)}, ())
    assert (
        "No rule changes, but 0.0.0.0/0 can now reach port 22 of the instance group nodes from the "
        "internet."
    ) in access_risks(plan)


def test_new_instance_groups_that_are_reached_alike_share_one_risk():
    groups = {name: {"role": "Node", "subnets": ["a"]} for name in "xyz"}
    (risk,) = access_risks(api.diff(sources(design()), sources(design(groups=groups))))
    assert "port 22 of the instance groups x, y and z from the internet" in risk


def test_a_narrower_source_is_no_risk():
    plan = api.diff(sources(design(sshAccess=[ANYONE])), sources(design(sshAccess=[OFFICE])))
    assert ssh(plan.closed) == {(ANYONE, "cp", True), (ANYONE, "nodes", True)}
    assert access_risks(plan) == []


def test_each_subnet_has_its_way_out():
    external = {"name": "x", "zone": "us-east-1b", "type": "Private", "egress": "External"}
    assert {s.name: s.default_route for s in check(subnets=[*PRIVATE, external]).subnets} == {
        "a": "NatGateway/us-east-1a.demo.k8s.local",
        "utility-a": "InternetGateway/demo.k8s.local",
        "x": None,
    }


def test_a_security_group_that_was_not_read_is_named():
    plan = check(nodes={"additionalSecurityGroups": ["sg-0123456789abcdef0"]})
    assert plan.unread_security_groups == ("sg-0123456789abcdef0",)


def test_the_accounts_own_routes_and_rules_count(aws):
    ids = aws.company_vpc()
    group = aws.ec2.create_security_group(GroupName="ops", Description="ops", VpcId=ids["vpc"])
    aws.ec2.authorize_security_group_ingress(
        GroupId=group["GroupId"], IpProtocol="-1", CidrIp=ANYONE
    )
    nodes = {"subnets": ["utility-a"], "additionalSecurityGroups": [group["GroupId"]]}
    plan = aws.plan(in_company_vpc(ids, nodes=nodes))
    assert "0.0.0.0/0 to nodes, all traffic, from the internet" in map(str, plan.access)
    assert any(text.startswith("No rule changes, but 0.0.0.0/0") for text in access_risks(plan))
    assert plan.unread_security_groups == ()
    inner = plan.subnets[0]
    assert (inner.default_route, inner.free_addresses) == (ids["nat"], 4091)


def test_a_rule_added_by_hand_is_closed_and_nothing_else_changes(aws):
    aws.given(text := design())
    built = aws.plan(text)
    assert (built.opened, built.closed, built.replaces_nodes) == ((), (), ())
    assert built.access == check().access
    group = aws.named("security_groups", "nodes.demo.k8s.local")["GroupId"]
    rule = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": ANYONE}
    aws.ec2.authorize_security_group_ingress(GroupId=group, **rule)
    assert ssh(aws.plan(text).closed) == {(ANYONE, "nodes", True)}
