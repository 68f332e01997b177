"""What a cluster uses and doesn't own, and what others put inside what it owns."""

import json

import pytest

from planner import api
from tests.planner.account.designs import NAME, design, in_company_vpc
from tests.planner.emulated import REGION, sources

NODES = f"nodes.{NAME}"
OWNED = {f"kubernetes.io/cluster/{NAME}": "owned"}


def document(effect, action):
    statement = {"Effect": effect, "Action": action, "Resource": "*"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def managed_policy(aws, name):
    reply = aws.iam.create_policy(PolicyName=name, PolicyDocument=document("Allow", "*"))
    return reply["Policy"]["Arn"]


def added(plan):
    return {item.name: [risk.topic for risk in item.risks] for item in plan.added}


def test_a_destroy_keeps_all_that_the_cluster_uses_and_names_it(aws):
    ids = aws.company_vpc()
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="1")["HostedZone"]
    offices = aws.ec2.create_managed_prefix_list(
        PrefixListName="offices", AddressFamily="IPv4", MaxEntries=2
    )["PrefixList"]["PrefixListId"]
    group = aws.ec2.create_security_group(GroupName="ops", Description="d", VpcId=ids["vpc"])
    policy = managed_policy(aws, "audit")
    text = in_company_vpc(
        ids,
        "demo.example.com",
        sshAccess=[offices],
        externalPolicies={"node": [policy]},
        nodes={"additionalSecurityGroups": [group["GroupId"]]},
    )
    aws.given(text)

    plan = aws.plan(text, destroy=True)

    kept = {one.id: one.name for one in plan.kept}
    named = {zone["Id"].rpartition("/")[2]: "example.com", offices: "offices", policy: "audit"}
    assert (named | {group["GroupId"]: "ops"}).items() <= kept.items()
    assert {*ids.values(), "state"} <= kept.keys()
    assert [one.label for one in plan.kept].count("Route table") == 2
    assert "Internet gateway" in [one.label for one in plan.kept]
    assert len(kept) == len(plan.kept)
    deleted = [item for item in plan.resources if item.deleted_by_destroy]
    assert deleted == [item for item in plan.changes if item.action == "delete"]
    assert not kept.keys() & {item.id for item in deleted}
    assert "api.demo.example.com (A in example.com)" in [item.title for item in deleted]


def test_what_others_added_is_listed_with_its_risks_and_stays(aws):
    aws.given(text := design())
    assert aws.plan(text).added == ()
    admin = managed_policy(aws, "admin")
    aws.iam.attach_role_policy(RoleName=NODES, PolicyArn=admin)
    for name, effect in (("wide", "Allow"), ("narrow", "Deny")):
        aws.iam.put_role_policy(
            RoleName=NODES, PolicyName=name, PolicyDocument=document(effect, "s3:*")
        )
    vpc, table = aws.named("vpcs", NAME)["VpcId"], aws.named("route_tables", NAME)["RouteTableId"]
    aws.ec2.associate_vpc_cidr_block(VpcId=vpc, CidrBlock="172.21.0.0/16")
    gateway = aws.named("internet_gateways", NAME)["InternetGatewayId"]
    aws.ec2.create_route(RouteTableId=table, DestinationCidrBlock="8.0.0.0/8", GatewayId=gateway)
    node = aws.instances(NODES)[0]["InstanceId"]
    aws.ec2.create_route(RouteTableId=table, DestinationCidrBlock="100.96.1.0/24", InstanceId=node)
    reply = aws.elbv2.create_target_group(Name="theirs", Protocol="TCP", Port=80, VpcId=vpc)
    target = reply["TargetGroups"][0]["TargetGroupArn"]
    aws.autoscaling.attach_load_balancer_target_groups(
        AutoScalingGroupName=NODES, TargetGroupARNs=[target]
    )
    aws.elbv2.create_listener(
        LoadBalancerArn=aws.elbv2.describe_load_balancers()["LoadBalancers"][0]["LoadBalancerArn"],
        Protocol="TCP",
        Port=80,
        DefaultActions=[{"Type": "forward", "TargetGroupArn": target}],
    )

    plan = aws.apply(text)

    assert added(plan) == {
        f"{admin} on {NODES}": ["iam"],
        f"wide of {NODES}": ["iam"],
        f"narrow of {NODES}": [],
        f"172.21.0.0/16 of {NAME}": [],
        f"8.0.0.0/8 in {NAME}": ["access"],
        f"theirs on {NODES}": [],
        f"api.{NAME}:80": ["access"],
    }
    assert aws.writes == []
    adopted = aws.plan(design(externalPolicies={"node": [admin]}))
    assert f"{admin} on {NODES}" not in added(adopted)


def test_policies_added_to_a_role_that_kops_built_are_listed(aws):
    tags = [{"Key": key, "Value": value} for key, value in OWNED.items()]
    aws.iam.create_role(RoleName=NODES, AssumeRolePolicyDocument='{"Statement": []}', Tags=tags)
    for name in (NODES, f"additional.{NODES}", "by-hand"):
        aws.iam.put_role_policy(
            RoleName=NODES, PolicyName=name, PolicyDocument=document("Allow", "s3:*")
        )
    aws.iam.attach_role_policy(RoleName=NODES, PolicyArn=(admin := managed_policy(aws, "admin")))

    assert added(aws.plan(design())) == {
        f"by-hand of {NODES}": ["iam"],
        f"{admin} on {NODES}": ["iam"],
    }


def test_a_scan_lists_instances_and_knows_that_a_refused_destroy_deletes_nothing(aws):
    aws.given(design())
    node = aws.instances(NODES)[0]["InstanceId"]

    def claim():
        return next(one for one in api.scan(aws.access, REGION).tagged if one.id == node).claims[0]

    assert (claim().deleted_by_destroy, NODES in claim().reason) == (True, True)
    aws.tag(aws.ec2.create_vpc(CidrBlock="10.1.0.0/16")["Vpc"]["VpcId"], **OWNED)
    assert (claim().deleted_by_destroy, "refuses" in claim().reason) == (False, True)


@pytest.mark.parametrize("denied", [False, True])
def test_what_a_scan_could_not_read_is_not_reported_as_missing(denied):
    unread = (api.Place().warning("not-read", "Denied.", "Allow it."),) * denied
    inventory = api.Inventory(account="123456789012", region=REGION, unread=unread)
    text = design("demo.example.com", networkID="vpc-0a1b2c3d", sshAccess=["pl-0a1b2c3d"])

    codes = {finding.code for finding in api.check(sources(text), inventory).errors}

    missing = {"vpc-not-found", "prefix-list-not-found", "hosted-zone-not-found"}
    assert codes & missing == (set() if denied else missing)
