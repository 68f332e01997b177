"""The account's networks and zones, as inventory data."""

from collections import defaultdict

from planner.aws.clients import Reply
from planner.aws.reader import Reader
from planner.engine.fields import Tags
from planner.engine.resource import DiscoveryContext, once_per_reader
from planner.inventory import SeenPrefixList, SeenSubnet, SeenVpc, SeenZone
from planner.kinds.ec2.base import rows
from planner.kinds.ec2.routing import destination_of, is_main, target_of
from planner.kinds.ec2.vpc import ipv4_blocks, ipv6_blocks

READS = (
    "ec2:DescribeAvailabilityZones ec2:DescribeManagedPrefixLists route53:ListHostedZones "
    "sts:GetCallerIdentity"
)


def availability_zones(aws: Reader) -> tuple[str, ...]:
    listed = aws.read("ec2", "describe_availability_zones")["AvailabilityZones"]
    return tuple(sorted(zone["ZoneName"] for zone in listed))


def hosted_zones(aws: Reader) -> tuple[SeenZone, ...]:
    return tuple(
        SeenZone(
            id=zone["Id"].rpartition("/")[2],
            name=zone["Name"].lower().rstrip("."),
            private=zone.get("Config", {}).get("PrivateZone", False),
        )
        for zone in aws.read("route53", "list_hosted_zones")["HostedZones"]
    )


def prefix_lists(aws: Reader) -> tuple[SeenPrefixList, ...]:
    # AWS's own lists report no size. Most weigh 1; the few heavier ones are refused when applied.
    return tuple(
        SeenPrefixList(
            id=row["PrefixListId"],
            name=row.get("PrefixListName", ""),
            family="IPv6" if row.get("AddressFamily") == "IPv6" else "IPv4",
            weight=row.get("MaxEntries") or 1,
        )
        for row in aws.read("ec2", "describe_managed_prefix_lists")["PrefixLists"]
        if not row.get("State", "").startswith("delete")
    )


@once_per_reader
def vpcs(ctx: DiscoveryContext) -> tuple[SeenVpc, ...]:
    listings = (
        ("describe_vpcs", "Vpcs"),
        ("describe_subnets", "Subnets"),
        ("describe_route_tables", "RouteTables"),
        ("describe_internet_gateways", "InternetGateways"),
    )
    networks, subnets, tables, gateways = ctx.aws.map(lambda listing: rows(ctx, *listing), listings)
    gateway_of = {
        link["VpcId"]: row["InternetGatewayId"]
        for row, _ in gateways
        for link in row.get("Attachments", [])
    }
    egress_of = {}  # by subnet or, for a main table, by VPC
    for table, _ in tables:
        users = [link["SubnetId"] for link in table.get("Associations", []) if link.get("SubnetId")]
        for user in users + ([table["VpcId"]] if is_main(table) else []):
            egress_of[user] = _default_target(table)
    subnets_of: dict[str, list[SeenSubnet]] = defaultdict(list)
    for row, tags in sorted(subnets, key=lambda subnet: subnet[0]["SubnetId"]):
        egress = egress_of.get(row["SubnetId"], egress_of.get(row["VpcId"]))
        subnets_of[row["VpcId"]].append(_subnet(row, tags, egress))
    return tuple(
        SeenVpc(
            id=row["VpcId"],
            name=tags.get("Name", ""),
            cidrs=tuple(block["CidrBlock"] for block in ipv4_blocks(row)) or (row["CidrBlock"],),
            ipv6_cidr=next((block["Ipv6CidrBlock"] for block in ipv6_blocks(row)), None),
            owner=row.get("OwnerId") or ctx.aws.account(),
            internet_gateway=gateway_of.get(row["VpcId"]),
            subnets=tuple(subnets_of[row["VpcId"]]),
            tags=tags,
        )
        for row, tags in networks
    )


def _default_target(table: Reply) -> str:
    live = [route for route in table.get("Routes", []) if route.get("State") != "blackhole"]
    targets = {destination_of(route): target_of(route) for route in live}
    return targets.get("0.0.0.0/0") or targets.get("::/0") or ""


def _subnet(row: Reply, tags: Tags, egress: str | None) -> SeenSubnet:
    return SeenSubnet(
        id=row["SubnetId"],
        name=tags.get("Name", ""),
        zone=row["AvailabilityZone"],
        cidr=row.get("CidrBlock"),
        ipv6_cidr=next((block["Ipv6CidrBlock"] for block in ipv6_blocks(row)), None),
        free_addresses=row.get("AvailableIpAddressCount"),
        egress=egress,
        tags=tags,
    )
