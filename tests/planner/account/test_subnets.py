"""Changing the subnets of a cluster that runs."""

from tests.planner.account.designs import NAME, PRIVATE, design
from tests.planner.emulated import changed


def test_a_further_utility_subnet_moves_neither_gateway_nor_nlb(aws):
    offices = aws.ec2.create_managed_prefix_list(
        PrefixListName="offices", AddressFamily="IPv4", MaxEntries=1
    )["PrefixList"]["PrefixListId"]
    theirs = aws.ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"]
    aws.given(design(subnets=PRIVATE))
    aws.ec2.create_transit_gateway_vpc_attachment(
        TransitGatewayId=theirs,
        VpcId=aws.named("vpcs", NAME)["VpcId"],
        SubnetIds=[aws.named("subnets", f"a.{NAME}")["SubnetId"]],
    )
    first = PRIVATE[1] | {"name": "edge-a", "cidr": "172.20.4.0/22"}
    routed = PRIVATE[0] | {"additionalRoutes": [{"cidr": offices, "target": theirs}]}
    assert changed(aws.apply(design(subnets=[first, routed, PRIVATE[1]]))) == {
        ("create", f"Subnet/edge-a.{NAME}"),
        ("create", f"Association/table of edge-a.{NAME}"),
        ("create", f"Route/{offices} in private-us-east-1a.{NAME}"),
    }
