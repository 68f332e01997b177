"""What a manifest names by ID is never deleted, and may be one of the cluster's own."""

import pytest

from planner.aws.reader import tag_list
from tests.planner.account.designs import NAME, PRIVATE, design, in_company_vpc
from tests.planner.emulated import changed, errors

FOR_CONTROLLER = {"elbv2.k8s.aws/cluster": NAME}
BY_CONTROLLER = FOR_CONTROLLER | {"service.k8s.aws/stack": "shop/web"}
OWNED = {f"kubernetes.io/cluster/{NAME}": "owned"}


def target_group(aws, vpc, name, tags):
    reply = aws.elbv2.create_target_group(
        Name=name, Protocol="TCP", Port=80, VpcId=vpc, Tags=tag_list(tags)
    )
    return reply["TargetGroups"][0]["TargetGroupArn"]


def security_group(aws, vpc, name, tags):
    group = aws.ec2.create_security_group(GroupName=name, Description="d", VpcId=vpc)["GroupId"]
    aws.ec2.authorize_security_group_ingress(
        GroupId=group, IpProtocol="tcp", FromPort=80, ToPort=80, CidrIp="192.0.2.0/24"
    )
    aws.tag(group, **tags)
    return group


@pytest.mark.parametrize("tags", [BY_CONTROLLER, BY_CONTROLLER | OWNED])
def test_a_controllers_resources_that_the_manifest_names_outlive_the_cluster(aws, tags):
    ids = aws.company_vpc()
    target = target_group(aws, ids["vpc"], "shop", tags)
    group = security_group(aws, ids["vpc"], "shop", tags)
    before = aws.everything()
    nodes = {"externalLoadBalancers": [{"targetGroupArn": target}], "securityGroupOverride": group}
    text = in_company_vpc(ids, nodes=nodes, api={"dns": {}}, DisableSubnetTags=True)
    aws.apply(text)

    plan = aws.destroy(text)
    reasons = {kept.id: kept.reason for kept in plan.kept}
    assert reasons[target] == reasons[group] == "The manifest names it by ID."
    assert not reasons.keys() & {item.id for item in plan.changes if item.action == "delete"}
    assert aws.everything() == before


def test_a_controllers_network_interface_that_is_a_routes_target_is_kept(aws):
    ids = aws.company_vpc()
    interface = aws.ec2.create_network_interface(SubnetId=ids["inner"], Description="aws-K8S-i-1")
    interface_id = interface["NetworkInterface"]["NetworkInterfaceId"]
    aws.tag(interface_id, **{"cluster.k8s.amazonaws.com/name": NAME})

    def deleted(routes):
        subnet = {"name": "a", "zone": "us-east-1a", "type": "Public", "additionalRoutes": routes}
        plan = aws.plan(in_company_vpc(ids, subnets=[subnet]), destroy=True)
        return [item.id for item in plan.changes]

    assert deleted([]) == [interface_id]
    assert deleted([{"cidr": "192.0.2.0/24", "target": interface_id}]) == []


def test_the_tag_that_names_the_cluster_for_a_controller_needs_a_second_sign(aws):
    ids = aws.company_vpc()
    target_group(aws, ids["vpc"], "by-hand", FOR_CONTROLLER)
    security_group(aws, ids["vpc"], "by-hand", FOR_CONTROLLER)
    interface = aws.ec2.create_network_interface(SubnetId=ids["inner"])["NetworkInterface"]
    aws.tag(interface["NetworkInterfaceId"], **{"cluster.k8s.amazonaws.com/name": NAME})
    created = target_group(aws, ids["vpc"], "k8s-shop", BY_CONTROLLER)
    assert [item.id for item in aws.plan(in_company_vpc(ids), destroy=True).changes] == [created]


def two_zones(a=None, b=None):
    subnets = [
        PRIVATE[0] | ({"egress": a} if a else {}),
        PRIVATE[1],
        {"name": "b", "zone": "us-east-1b", "type": "Private"} | ({"egress": b} if b else {}),
        {"name": "utility-b", "zone": "us-east-1b", "type": "Utility"},
    ]
    return design(subnets=subnets, api={"dns": {}})


def test_one_nat_gateway_of_the_cluster_serves_all_zones(aws):
    before = aws.everything()
    aws.given(two_zones())
    gateway = aws.named("nat_gateways", f"us-east-1a.{NAME}")["NatGatewayId"]
    plan = aws.apply(two_zones(b=gateway))
    assert {address for action, address in changed(plan) if action == "delete"} == {
        f"NatGateway/us-east-1b.{NAME}",
        f"ElasticIp/us-east-1b.{NAME}",
    }
    routes = aws.named("route_tables", f"private-us-east-1b.{NAME}")["Routes"]
    assert gateway in [route.get("NatGatewayId") for route in routes]
    assert gateway not in [kept.id for kept in aws.destroy(two_zones(b=gateway)).kept]
    assert aws.everything() == before


def test_an_own_resource_named_by_id_is_neither_dropped_replaced_nor_used_twice(aws):
    aws.given(two_zones())
    row = aws.named("nat_gateways", f"us-east-1a.{NAME}")
    gateway, address = row["NatGatewayId"], row["NatGatewayAddresses"][0]["AllocationId"]
    spare = aws.ec2.allocate_address(Domain="vpc")["AllocationId"]
    for text, index in (
        (two_zones(a=gateway), 0),
        (two_zones(a=spare, b=gateway), 2),
        (two_zones(b=address), 2),
    ):
        expected = ("own-resource-named-by-id", f"spec.subnets[{index}].egress")
        assert expected in errors(aws.plan(text))

    plan = aws.plan(two_zones(a=gateway), destroy=True)
    assert ("own-resource-named-by-id", "spec.subnets[0].egress") in errors(plan)
    assert gateway not in [item.id for item in plan.changes]


def test_an_instance_group_names_the_clusters_own_security_group_and_profile(aws):
    before = aws.everything()
    aws.given(design())
    nodes = aws.named("security_groups", f"nodes.{NAME}")["GroupId"]
    extra = {
        "role": "Node",
        "subnets": ["a"],
        "securityGroupOverride": nodes,
        "iam": {"profile": f"arn:aws:iam::123456789012:instance-profile/nodes.{NAME}"},
    }
    cp = {"role": "Master", "subnets": ["a"], "additionalSecurityGroups": [nodes]}
    text = design(groups={"extra": extra, "cp": cp})
    plan = aws.apply(text)
    assert not [item for item in plan.changes if item.kind.startswith("SecurityGroup")]
    for name in (f"extra.{NAME}", f"cp.masters.{NAME}"):
        reply = aws.ec2.describe_launch_template_versions(
            LaunchTemplateName=name, Versions=["$Latest"]
        )
        data = reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]
        assert nodes in data["NetworkInterfaces"][0]["Groups"]
    aws.destroy(text)
    assert aws.everything() == before
