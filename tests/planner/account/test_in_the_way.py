"""What AWS would refuse halfway through a delete is named before the first write."""

import pytest

from planner.aws.errors import AwsError
from planner.aws.reader import tag_list
from tests.planner.account.designs import NAME, PRIVATE, PUBLIC, design
from tests.planner.emulated import IMAGE

OWNED = {f"kubernetes.io/cluster/{NAME}": "owned"}
SPARE = {"name": "b", "zone": "us-east-1a", "type": "Public", "cidr": "172.20.64.0/19"}


def vpn_gateway(aws, subnet):
    gateway = aws.ec2.create_vpn_gateway(Type="ipsec.1")["VpnGateway"]["VpnGatewayId"]
    aws.ec2.attach_vpn_gateway(VpnGatewayId=gateway, VpcId=subnet["VpcId"])
    return gateway


def network_acl(aws, subnet):
    return aws.ec2.create_network_acl(VpcId=subnet["VpcId"])["NetworkAcl"]["NetworkAclId"]


def transit_gateway_attachment(aws, subnet):
    reply = aws.ec2.create_transit_gateway_vpc_attachment(
        TransitGatewayId=aws.ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"],
        VpcId=subnet["VpcId"],
        SubnetIds=[subnet["SubnetId"]],
    )
    return reply["TransitGatewayVpcAttachment"]["TransitGatewayAttachmentId"]


def endpoint_service(aws, subnet):
    arns = [row["LoadBalancerArn"] for row in aws.elbv2.describe_load_balancers()["LoadBalancers"]]
    reply = aws.ec2.create_vpc_endpoint_service_configuration(NetworkLoadBalancerArns=arns)
    return reply["ServiceConfiguration"]["ServiceId"]


def instance_with_the_etcd_volume(aws, subnet):
    reply = aws.ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1)
    instance = reply["Instances"][0]["InstanceId"]
    volume = aws.named("volumes", f"a.etcd-main.{NAME}")["VolumeId"]
    aws.ec2.attach_volume(VolumeId=volume, InstanceId=instance, Device="/dev/xvdf")
    return instance


@pytest.mark.parametrize(
    "create",
    [
        vpn_gateway,
        network_acl,
        transit_gateway_attachment,
        endpoint_service,
        instance_with_the_etcd_volume,
    ],
)
def test_a_destroy_names_what_would_block_it(aws, create):
    aws.given(design())
    blocker = create(aws, aws.named("subnets", f"a.{NAME}"))
    (finding,) = aws.refused(design(), destroy=True)
    assert (finding.code, blocker in finding.message) == ("in-the-way", True)


def test_of_what_is_in_a_subnet_only_an_attachment_stops_its_delete(aws):
    aws.given(design(subnets=[*PUBLIC, SPARE]))
    subnet = aws.named("subnets", f"b.{NAME}")
    vpn_gateway(aws, subnet)
    network_acl(aws, subnet)
    attachment = transit_gateway_attachment(aws, subnet)
    assert [one.id for one in aws.plan(design()).in_the_way] == [attachment]
    assert ("ec2", "describe_vpn_gateways") not in aws.calls


def test_a_cidr_block_with_someones_subnet_stays(aws):
    aws.given(design(additionalNetworkCIDRs=["172.21.0.0/16", "172.22.0.0/16"]))
    vpc = aws.named("vpcs", NAME)["VpcId"]
    subnet = aws.ec2.create_subnet(VpcId=vpc, CidrBlock="172.21.0.0/24")["Subnet"]["SubnetId"]
    (finding,) = aws.refused(design(additionalNetworkCIDRs=["172.22.0.0/16"]))
    assert [word in finding.message for word in (subnet, "172.21.0.0/16")] == [True, True]
    aws.apply(design(additionalNetworkCIDRs=["172.21.0.0/16"]))


def node_of_karpenter(aws):
    tags = tag_list(OWNED | {"karpenter.sh/nodepool": "default"})
    reply = aws.ec2.run_instances(
        ImageId=IMAGE,
        MinCount=1,
        MaxCount=1,
        SubnetId=aws.named("subnets", f"a.{NAME}")["SubnetId"],
        TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
    )
    return reply["Instances"][0]["InstanceId"]


def test_protection_on_what_kubernetes_created_stops_a_destroy(aws):
    aws.given(design())
    node_of_karpenter(aws)
    instance = node_of_karpenter(aws)
    aws.ec2.modify_instance_attribute(InstanceId=instance, DisableApiTermination={"Value": True})
    (front,) = aws.elbv2.create_load_balancer(
        Name="k8s-front",
        Type="network",
        Subnets=[aws.named("subnets", f"a.{NAME}")["SubnetId"]],
        Tags=tag_list(OWNED | {"kubernetes.io/service-name": "shop/front"}),
    )["LoadBalancers"]
    aws.elbv2.modify_load_balancer_attributes(
        LoadBalancerArn=front["LoadBalancerArn"],
        Attributes=tag_list({"deletion_protection.enabled": "true"}),
    )
    first, second = aws.refused(design(), destroy=True)
    assert {first.code, second.code} == {"deletion-protected"}
    assert (instance in first.message, "k8s-front" in second.message) == (True, True)


def test_guardduty_is_named_as_the_owner_of_its_endpoint_and_security_group(aws):
    aws.given(design())
    subnet = aws.named("subnets", f"a.{NAME}")
    vpc = subnet["VpcId"]
    group = aws.ec2.create_security_group(
        GroupName=f"GuardDutyManagedSecurityGroup-{vpc}", Description="GuardDuty", VpcId=vpc
    )["GroupId"]
    endpoint = aws.ec2.create_vpc_endpoint(
        VpcId=vpc,
        VpcEndpointType="Interface",
        ServiceName="com.amazonaws.us-east-1.guardduty-data",
        SubnetIds=[subnet["SubnetId"]],
        SecurityGroupIds=[group],
    )["VpcEndpoint"]["VpcEndpointId"]
    findings = aws.refused(design(), destroy=True)
    assert all("GuardDuty Runtime Monitoring" in finding.fix for finding in findings)
    assert all(any(name in f.message for f in findings) for name in (group, endpoint))


@pytest.mark.parametrize(
    ("operation", "action"),
    [
        ("describe_network_acls", "ec2:DescribeNetworkAcls"),
        ("describe_instance_attribute", "ec2:DescribeInstanceAttribute"),
    ],
)
def test_a_read_that_older_policies_lack_is_a_warning_only_if_it_is_denied(aws, operation, action):
    aws.given(design())
    node_of_karpenter(aws)

    def plan_with(code):
        def failing(service, called, send):
            if called == operation:
                raise AwsError(code, "No.", action)
            return send()

        aws.intercept = failing
        return aws.plan(design(), destroy=True)

    plan = plan_with("UnauthorizedOperation")
    assert [(f.code, action in f.fix) for f in plan.findings] == [("not-checked", True)]
    assert (plan.errors, bool(plan.changes)) == ((), True)
    assert [finding.code for finding in plan_with("InvalidAction").errors] == ["not-read"]


def test_interfaces_and_instances_are_listed_with_a_filter(aws, tamper):
    aws.given(design())
    asked = {}

    def note(operation, params, send):
        if operation in ("describe_network_interfaces", "describe_instances"):
            asked.setdefault(operation, []).append(params.get("Filters"))
        return send()

    tamper(note)
    aws.plan(design(), destroy=True)
    vpc = aws.named("vpcs", NAME)["VpcId"]
    assert asked["describe_network_interfaces"] == [[{"Name": "vpc-id", "Values": [vpc]}]]
    assert all(asked["describe_instances"])


def test_a_services_public_load_balancer_holds_the_internet_gateway(aws):
    internal = {"loadBalancer": {"type": "Internal"}}
    aws.given(design(subnets=PRIVATE, api=internal))
    aws.elbv2.create_load_balancer(
        Name="k8s-front",
        Type="network",
        Scheme="internet-facing",
        Subnets=[aws.named("subnets", f"utility-a.{NAME}")["SubnetId"]],
        Tags=tag_list(OWNED | {"kubernetes.io/service-name": "shop/front"}),
    )
    external = [subnet | {"egress": "External"} for subnet in PRIVATE]
    (finding,) = aws.refused(design(subnets=external, api=internal))
    assert (finding.code, "uses Internet gateway" in finding.message) == ("in-the-way", True)
