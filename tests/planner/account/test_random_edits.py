"""After any edit or change by hand, an apply is refused before it writes, or it breaks nothing.

The cluster owns its VPC, and a neighbour runs in two of its subnets. What instances have is read
with boto3 alone.
"""

from copy import deepcopy
from random import Random

import pytest

from planner.aws import timeouts
from planner.aws.reader import filters
from tests.planner.account.designs import NAME, design
from tests.planner.emulated import IMAGE, changed

NEIGHBOUR = "neighbour.k8s.local"
OWN_PROFILE = "arn:aws:iam::123456789012:instance-profile/own"
START = {
    "subnets": [
        {"name": "a", "zone": "us-east-1a", "type": "Private", "cidr": "172.20.32.0/20"},
        {"name": "b", "zone": "us-east-1b", "type": "Private", "cidr": "172.20.48.0/20"},
        {"name": "spare", "zone": "us-east-1a", "type": "Private", "cidr": "172.20.64.0/20"},
        {"name": "utility-a", "zone": "us-east-1a", "type": "Utility", "cidr": "172.20.0.0/22"},
        {"name": "utility-b", "zone": "us-east-1b", "type": "Utility", "cidr": "172.20.4.0/22"},
    ],
    "nodes": {},
    "groups": {"batch": {"role": "Node", "subnets": ["spare"], "minSize": 1, "maxSize": 1}},
}


def subnet(name, **fields):
    def edit(spec):
        spec["subnets"] = [
            each | fields if each["name"] == name else each for each in spec["subnets"]
        ]

    return edit


def without_subnets(*names):
    def edit(spec):
        spec["subnets"] = [each for each in spec["subnets"] if each["name"] not in names]
        for group in (spec["nodes"], *spec["groups"].values()):
            if set(group.get("subnets", ())) & set(names):
                group["subnets"] = ["a"]

    return edit


def nodes(**fields):
    return lambda spec: spec["nodes"].update(fields)


def cluster(**fields):
    return lambda spec: spec.update(fields)


def renamed_subnet(spec):
    without_subnets("spare", "renamed")(spec)
    spec["subnets"].append(START["subnets"][2] | {"name": "renamed"})


def renamed_group(spec):
    spec["groups"] = {f"{name}2": group for name, group in spec["groups"].items()}


HARMLESS = {
    "scale up": nodes(minSize=2, maxSize=4),
    "another machine type": nodes(machineType="m5.large"),
    "other SSH sources": cluster(sshAccess=["203.0.113.0/24"]),
    "a tag": cluster(cloudLabels={"team": "shop"}),
    "a second zone": nodes(subnets=["a", "b"]),
    "a group is removed": cluster(groups={}),
    "a group is renamed": renamed_group,
}
EDITS = HARMLESS | {
    "nodes move to another subnet": nodes(subnets=["spare"]),
    "a subnet with nodes is dropped": without_subnets("spare"),
    "the neighbour's subnet is dropped": without_subnets("b"),
    "the neighbour's zone is dropped": without_subnets("b", "utility-b"),
    "a subnet gets another CIDR": subnet("spare", cidr="172.20.80.0/20"),
    "a utility subnet gets another CIDR": subnet("utility-b", cidr="172.20.8.0/22"),
    "a subnet is renamed": renamed_subnet,
    "external egress": subnet("a", egress="External"),
    "external egress for the neighbour": subnet("b", egress="External"),
    "private to public": subnet("spare", type="Public"),
    "the neighbour's subnet goes public": subnet("b", type="Public"),
    "an instance profile": nodes(iam={"profile": OWN_PROFILE}),
    "no load balancer": cluster(api={"dns": {}}),
    "an internal load balancer": cluster(api={"loadBalancer": {"type": "Internal"}}),
    "spot": nodes(maxPrice="0.02"),
}


def untag(what, name, key):
    def change(aws):
        resource = aws.named(what, f"{name}.{NAME}" if name else NAME)
        tags = [{"Key": f"kubernetes.io/cluster/{NAME}"}]
        aws.ec2.delete_tags(Resources=[resource[key]], Tags=tags)

    return change


def delete_default_route(aws):
    table = aws.named("route_tables", f"private-us-east-1a.{NAME}")["RouteTableId"]
    aws.ec2.delete_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0")


def open_ssh(aws):
    group = aws.named("security_groups", f"nodes.{NAME}")["GroupId"]
    aws.ec2.authorize_security_group_ingress(
        GroupId=group, IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp="0.0.0.0/0"
    )


def launch_an_instance(aws):
    spare = aws.named("subnets", f"spare.{NAME}")["SubnetId"]
    aws.ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1, SubnetId=spare)


def scale_by_hand(aws):
    name = f"nodes.{NAME}"
    aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=name, MinSize=3, MaxSize=3)


BY_HAND = {
    "the internet gateway loses its tag": untag("internet_gateways", "", "InternetGatewayId"),
    "a NAT gateway loses its tag": untag("nat_gateways", "us-east-1b", "NatGatewayId"),
    "a subnet loses its tag": untag("subnets", "spare", "SubnetId"),
    "a default route is deleted": delete_default_route,
    "SSH is opened": open_ssh,
    "someone launches an instance": launch_an_instance,
    "a group is scaled": scale_by_hand,
}


def what_instances_have(aws):
    """For each running instance, those of its dependencies that exist and work."""
    ec2 = aws.ec2
    subnets = {each["SubnetId"] for each in ec2.describe_subnets()["Subnets"]}
    groups = {each["GroupId"] for each in ec2.describe_security_groups()["SecurityGroups"]}
    profiles = aws.iam.list_instance_profiles()["InstanceProfiles"]
    with_role = {each["Arn"] for each in profiles if each["Roles"]}
    nats = ec2.describe_nat_gateways()["NatGateways"]
    nats = {each["NatGatewayId"] for each in nats if each["State"] == "available"}
    behind_nat = {
        association.get("SubnetId")
        for table in ec2.describe_route_tables()["RouteTables"]
        for association in table["Associations"]
        if any(route.get("NatGatewayId") in nats for route in table["Routes"])
    }
    running = ec2.describe_instances(Filters=filters({"instance-state-name": ["running"]}))
    found = {}
    for instance in (each for row in running["Reservations"] for each in row["Instances"]):
        works = {
            "subnet": instance["SubnetId"] in subnets,
            "route": instance["SubnetId"] in behind_nat,  # no instance here has a public address
            "role": instance.get("IamInstanceProfile", {}).get("Arn") in with_role,
            **{each["GroupId"]: each["GroupId"] in groups for each in instance["SecurityGroups"]},
        }
        found[instance["InstanceId"]] = {what for what in works if works[what]}
    return found


@pytest.fixture
def neighbour(aws, monkeypatch):
    """Builds both clusters, and returns the neighbour's manifest."""
    for wait in ("IN_USE", "READY", "NEW_ID"):  # so that a fault fails the test, and soon
        monkeypatch.setattr(timeouts, wait, 3)
    aws.given(design(**START))
    subnets = [
        {"name": name, "zone": "us-east-1b", "type": kind, "id": row["SubnetId"]}
        for name, kind, row in (
            ("a", "Private", aws.named("subnets", f"b.{NAME}")),
            ("utility-a", "Utility", aws.named("subnets", f"utility-b.{NAME}")),
        )
    ]
    text = design(NEIGHBOUR, networkID=aws.named("vpcs", NAME)["VpcId"], subnets=subnets)
    aws.given(text)
    aws.iam.create_role(RoleName="own", AssumeRolePolicyDocument="{}")
    aws.iam.create_instance_profile(InstanceProfileName="own")
    aws.iam.add_role_to_instance_profile(InstanceProfileName="own", RoleName="own")
    return text


def refused_or_safe(aws, spec, neighbour):
    """Returns whether it was applied."""
    text, before = design(**spec), what_instances_have(aws)
    aws.calls.clear()
    outcome = aws.run(text)
    if outcome.state == "blocked":
        assert (bool(outcome.plan.errors), aws.writes) == (True, [])
        return False
    assert outcome.state == "done", [step.failure for step in outcome.steps if step.failure]
    for again in (aws.plan(text), aws.plan(neighbour)):
        assert (changed(again), again.errors) == (set(), ())
    lost = {
        instance: missing
        for instance, has in what_instances_have(aws).items()
        if (missing := before.get(instance, set()) - has)
    }
    risks = {risk.topic for item in outcome.plan.changes for risk in item.risks}
    assert not lost or "downtime" in risks
    return True


def test_the_instances_start_with_everything(aws, neighbour):
    """Or the other tests could pass by seeing nothing."""
    have = list(what_instances_have(aws).values())
    assert len(have) == 5
    assert all(has > {"subnet", "route", "role"} for has in have)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 16))]
)
def test_random_edits_and_changes_by_hand(aws, neighbour, seed):
    random, spec = Random(seed), START
    for name in random.sample(sorted(BY_HAND), random.choice([0, 1, 1, 2])):
        print(name)
        BY_HAND[name](aws)
    for _ in range(3):
        edited = deepcopy(spec)
        for name in random.sample(sorted(EDITS), random.choice([1, 1, 2])):
            print(name)
            EDITS[name](edited)
        if refused_or_safe(aws, edited, neighbour):
            spec = edited


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", [*EDITS, *BY_HAND])
def test_each_alone(aws, neighbour, name):
    spec = deepcopy(START)
    if name in EDITS:
        EDITS[name](spec)
    else:
        BY_HAND[name](aws)
    assert refused_or_safe(aws, spec, neighbour) or name not in HARMLESS
