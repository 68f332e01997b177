"""Other teams' resources in the example accounts. Each is created only if it is missing."""

from typing import Any

from clusters.sandbox.aws import REGION, tagged, where


def hosted_zone(route53: Any, name: str, vpc_id: str | None = None) -> None:
    if not any(zone["Name"] == f"{name}." for zone in route53.list_hosted_zones()["HostedZones"]):
        private = {
            "VPC": {"VPCId": vpc_id, "VPCRegion": REGION},
            "HostedZoneConfig": {"PrivateZone": True},
        }
        route53.create_hosted_zone(Name=name, CallerReference=name, **(private if vpc_id else {}))


def office_prefix_list(ec2: Any) -> str:
    lists = ec2.describe_managed_prefix_lists()["PrefixLists"]
    found = next((each for each in lists if each["PrefixListName"] == "offices"), None)
    found = (
        found
        or ec2.create_managed_prefix_list(
            PrefixListName="offices",
            AddressFamily="IPv4",
            MaxEntries=4,
            Entries=[{"Cidr": "198.51.100.0/24"}, {"Cidr": "203.0.113.0/24"}],
        )["PrefixList"]
    )
    return str(found["PrefixListId"])


def shared_vpc(ec2: Any) -> str:
    """Two zones of public and private subnets, with room to spare and a secondary CIDR."""
    if found := ec2.describe_vpcs(Filters=where("tag:Name", "shared-services"))["Vpcs"]:
        return str(found[0]["VpcId"])
    vpc = ec2.create_vpc(CidrBlock="10.40.0.0/16")["Vpc"]["VpcId"]
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    ec2.associate_vpc_cidr_block(VpcId=vpc, CidrBlock="10.41.0.0/20")
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    public = _subnets(ec2, vpc, "public", ["10.40.0.0/23", "10.40.2.0/23"], GatewayId=gateway)
    address = ec2.allocate_address()["AllocationId"]
    nat = ec2.create_nat_gateway(SubnetId=public[0], AllocationId=address)["NatGateway"]
    cidrs = ["10.40.16.0/20", "10.40.32.0/20"]
    _subnets(ec2, vpc, "private", cidrs, NatGatewayId=nat["NatGatewayId"])
    ec2.get_waiter("nat_gateway_available").wait(
        NatGatewayIds=[nat["NatGatewayId"]], WaiterConfig={"Delay": 1}
    )
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Name", "Value": "shared-services"}])
    return str(vpc)


def _subnets(ec2: Any, vpc: str, name: str, cidrs: list[str], **route_target: str) -> list[str]:
    table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **route_target)
    subnets = []
    for letter, cidr in zip("ab", cidrs, strict=True):
        subnet = ec2.create_subnet(
            VpcId=vpc,
            CidrBlock=cidr,
            AvailabilityZone=REGION + letter,
            TagSpecifications=tagged("subnet", {"Name": f"shared-{name}-{letter}"}),
        )["Subnet"]["SubnetId"]
        ec2.associate_route_table(RouteTableId=table, SubnetId=subnet)
        subnets.append(subnet)
    return subnets
