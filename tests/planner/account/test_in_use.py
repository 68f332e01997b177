"""Edits that would take something from running instances, or from a neighbour."""

import json

import pytest

from planner.aws import timeouts
from planner.aws.reader import tag_list
from tests.planner.account.designs import NAME, PRIVATE, PUBLIC, design
from tests.planner.emulated import IMAGE, changed, downtime, errors

NODES = f"nodes.{NAME}"
SPARE = {"name": "b", "zone": "us-east-1a", "type": "Public", "cidr": "172.20.64.0/19"}
EXTERNAL = [PRIVATE[0] | {"egress": "External"}, PRIVATE[1]]
INTERNAL = {"loadBalancer": {"type": "Internal"}}
OTHER = {"kubernetes.io/cluster/other.k8s.local": "owned"}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(timeouts, "IN_USE", 1)


def replace_instances(aws, group=NODES):
    for instance in aws.instances(group):
        aws.autoscaling.terminate_instance_in_auto_scaling_group(
            InstanceId=instance["InstanceId"], ShouldDecrementDesiredCapacity=False
        )


def launch(aws, subnet, tags=None, **more):
    more["SubnetId"] = aws.named("subnets", f"{subnet}.{NAME}")["SubnetId"]
    if tags:
        more["TagSpecifications"] = [{"ResourceType": "instance", "Tags": tag_list(tags)}]
    reply = aws.ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1, **more)
    return reply["Instances"][0]["InstanceId"]


def company_profile(aws):
    aws.iam.create_role(RoleName="company", AssumeRolePolicyDocument='{"Statement": []}')
    reply = aws.iam.create_instance_profile(InstanceProfileName="company")
    aws.iam.add_role_to_instance_profile(InstanceProfileName="company", RoleName="company")
    return {"iam": {"profile": reply["InstanceProfile"]["Arn"]}}


def test_a_subnet_is_deleted_only_after_the_steps_that_the_refusal_names(aws):
    aws.given(design(subnets=[*PUBLIC, SPARE], nodes={"subnets": ["b"]}))
    (finding,) = aws.refused(design())
    assert (finding.code, finding.document) == ("still-in-use", "InstanceGroup/nodes")
    assert f"b.{NAME}" in finding.message

    aws.apply(design(subnets=[*PUBLIC, SPARE]))
    assert [f.code for f in aws.refused(design())] == ["still-in-use"]
    replace_instances(aws)
    assert ("delete", f"Subnet/b.{NAME}") in changed(aws.apply(design()))


def test_a_subnet_can_be_deleted_together_with_the_instance_group_in_it(aws):
    aws.given(design(subnets=[*PUBLIC, SPARE], nodes={"subnets": ["b"]}))
    plan = aws.apply(design(groups={"nodes": None, "new": {"role": "Node", "subnets": ["a"]}}))
    assert ("delete", f"Subnet/b.{NAME}") in changed(plan)


def test_an_instance_that_ec2_does_not_list_yet_holds_its_subnet(aws):
    aws.given(design(subnets=[*PUBLIC, SPARE], nodes={"subnets": ["b"]}))
    aws.intercept = lambda _, call, send: {} if call == "describe_instances" else send()
    assert [f.code for f in aws.refused(design())] == ["still-in-use"]


def test_a_detached_instance_of_the_cluster_holds_its_subnet(aws):
    aws.given(design(subnets=[*PUBLIC, SPARE], nodes={"subnets": ["b"]}))
    ours = {f"kubernetes.io/cluster/{NAME}": "owned", "sheerplan/managed": "true"}
    instance = launch(aws, "b", ours)
    (finding,) = aws.refused(design(groups={"nodes": None}))
    assert (finding.code, instance in finding.message) == ("still-in-use", True)


def test_a_role_stays_with_its_policies_until_its_instances_are_replaced(aws):
    aws.given(design())
    text = design(nodes=company_profile(aws))
    plan = aws.apply(text)
    assert "kept-while-in-use" in [finding.code for finding in plan.findings]
    assert downtime(plan) == []
    profile = aws.iam.get_instance_profile(InstanceProfileName=NODES)["InstanceProfile"]
    assert [role["RoleName"] for role in profile["Roles"]] == [NODES]
    assert aws.iam.list_role_policies(RoleName=NODES)["PolicyNames"] == [NODES]
    claims = aws.s3.get_object(Bucket="state", Key=f"{NAME}/sheerplan/claims.json")["Body"]
    assert f"RolePolicy/{NODES}" in json.load(claims)["claims"]
    assert ("delete", f"Role/{NODES}") in changed(aws.plan(text, destroy=True))

    replace_instances(aws)
    kinds = ("InstanceProfile", "Role", "RolePolicy")
    assert changed(aws.apply(text)) == {("delete", f"{kind}/{NODES}") for kind in kinds}


def test_someone_elses_instance_with_the_clusters_profile_stops_a_destroy(aws):
    aws.given(design())
    reply = aws.ec2.run_instances(
        ImageId=IMAGE, MinCount=1, MaxCount=1, IamInstanceProfile={"Name": NODES}
    )
    (finding,) = aws.refused(design(), destroy=True)
    assert (finding.code, "Instance profile" in finding.message) == ("in-the-way", True)
    assert reply["Instances"][0]["InstanceId"] in finding.message


def test_a_neighbours_instances_hold_a_subnet_that_their_group_has_left(aws):
    aws.given(design(subnets=[*PUBLIC, SPARE]))
    a, b = (aws.named("subnets", f"{name}.{NAME}")["SubnetId"] for name in "ab")
    aws.ec2.create_launch_template(
        LaunchTemplateName="theirs",
        LaunchTemplateData={"ImageId": IMAGE, "InstanceType": "t3.medium"},
    )
    group = {"AutoScalingGroupName": "theirs", "MinSize": 1, "MaxSize": 1}
    aws.autoscaling.create_auto_scaling_group(
        **group, LaunchTemplate={"LaunchTemplateName": "theirs"}, VPCZoneIdentifier=b
    )
    assert [one.label for one in aws.plan(design()).in_the_way] == ["Autoscaling group"]
    aws.autoscaling.update_auto_scaling_group(**group, VPCZoneIdentifier=a)
    assert [one.label for one in aws.plan(design()).in_the_way] == ["Running instances"]


@pytest.mark.parametrize(
    ("subnets", "words"),
    [
        (EXTERNAL, "loses its route to 0.0.0.0/0"),
        ([PRIVATE[0] | {"type": "Public"}, PRIVATE[1]], "becomes public"),
        ([PRIVATE[0], PRIVATE[1] | {"egress": "External"}], "loses its own route"),
    ],
)
def test_a_lost_route_is_downtime_for_the_cluster_and_an_error_with_a_neighbour(
    aws, subnets, words
):
    aws.given(design(subnets=PRIVATE))
    plan = aws.plan(design(subnets=subnets))
    assert errors(plan) == []
    assert [text for text in downtime(plan) if words in text and NODES in text]

    instance = launch(aws, "a")
    (finding,) = aws.refused(design(subnets=subnets))
    assert (finding.code, finding.path) == ("route-in-use", "spec.subnets[0]")
    assert instance in finding.message


def test_a_cluster_that_shares_a_subnet_keeps_its_route_until_the_user_gives_it_another(aws):
    aws.given(design(subnets=PRIVATE))
    subnet = aws.named("subnets", f"a.{NAME}")
    aws.tag(subnet["SubnetId"], **dict.fromkeys(OTHER, "shared"))
    (finding,) = aws.refused(design(subnets=EXTERNAL))
    assert (finding.code, "other.k8s.local" in finding.message) == ("route-in-use", True)

    (link,) = aws.named("route_tables", f"private-us-east-1a.{NAME}")["Associations"]
    table = aws.ec2.create_route_table(VpcId=subnet["VpcId"])["RouteTable"]["RouteTableId"]
    aws.ec2.replace_route_table_association(
        AssociationId=link["RouteTableAssociationId"], RouteTableId=table
    )
    address = aws.named("addresses", f"us-east-1a.{NAME}")["PublicIp"]
    plan = aws.apply(design(subnets=EXTERNAL))
    assert [risk.text for item in plan.changes for risk in item.risks if address in risk.text]
    (row,) = aws.ec2.describe_route_tables(RouteTableIds=[table])["RouteTables"]
    assert [link["SubnetId"] for link in row["Associations"]] == [subnet["SubnetId"]]


def test_an_empty_subnet_loses_its_route_without_downtime(aws):
    aws.given(design(subnets=[*PUBLIC, SPARE]))
    plan = aws.plan(design(subnets=[*PUBLIC, SPARE | {"egress": "External"}]))
    assert (changed(plan), downtime(plan)) == ({("delete", f"Association/table of b.{NAME}")}, [])


def test_the_internet_gateway_stays_while_instances_have_public_addresses(aws):
    aws.given(design(api=INTERNAL))
    plan = aws.apply(design(api=INTERNAL, subnets=[PUBLIC[0] | {"egress": "External"}]))
    assert "kept-while-in-use" in [finding.code for finding in plan.findings]
    assert aws.named("internet_gateways", NAME)["Attachments"]


@pytest.mark.parametrize("ipv6", [None, "/64#2"])
def test_an_ipv6_cidr_stays_while_instances_have_addresses_in_it(aws, ipv6):
    aws.given(design(subnets=[PUBLIC[0] | {"ipv6CIDR": "/64#1"}]))
    (finding,) = aws.refused(design(subnets=[PUBLIC[0] | {"ipv6CIDR": ipv6}]))
    assert (finding.code, finding.path) == ("still-in-use", "spec.subnets[0].ipv6CIDR")


def test_a_load_balancer_gives_up_ipv6_before_its_subnet_does(aws):
    aws.given(design(subnets=[PRIVATE[0], PRIVATE[1] | {"ipv6CIDR": "/64#1"}]))

    def dualstack(service, operation, send):
        if operation == "set_ip_address_type":
            aws.intercept = None
        assert operation != "disassociate_subnet_cidr_block"
        reply = send()
        for row in reply.get("LoadBalancers", []):
            row["IpAddressType"] = "dualstack"
        return reply

    aws.intercept = dualstack
    aws.apply(design(subnets=PRIVATE))
    calls = [operation for _, operation in aws.writes]
    assert calls.index("set_ip_address_type") < calls.index("disassociate_subnet_cidr_block")
