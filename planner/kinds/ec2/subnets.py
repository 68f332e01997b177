"""The cluster's subnets, and its tags on shared subnets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Self

from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.engine.fields import InPlace, NotCompared, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, WriteContext
from planner.kinds.ec2.base import Ec2Resource, name_in, rows
from planner.kinds.ec2.vpc import (
    Vpc,
    VpcCidrBlock,
    ipv4_blocks,
    ipv6_blocks,
    is_associated,
    state_of,
)


@dataclass(frozen=True, kw_only=True)
class Subnet(Ec2Resource, stored_name="Subnet"):
    vpc: Ref[Vpc]
    zone: str
    cidr: IPv4Network | None
    # "/64#3", counted within the VPC's block, since that isn't known before the VPC has one.
    ipv6: InPlace[str | None] = None
    dns64: InPlace[bool] = False
    # Of someone else's subnet in the cluster's VPC: the VPC's CIDR blocks that it lies in.
    blocks: NotCompared[frozenset[Ref[VpcCidrBlock]]] = frozenset()

    label = "Subnet"
    area = "subnet"
    depends_on = (VpcCidrBlock,)
    tool_specific = ("dns64",)
    reads = "ec2:DescribeSubnets"
    writes = (
        "ec2:CreateSubnet ec2:ModifySubnetAttribute ec2:AssociateSubnetCidrBlock "
        "ec2:DisassociateSubnetCidrBlock ec2:DeleteSubnet"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        subnets = rows(ctx, "describe_subnets", "Subnets")
        vpc_blocks = {
            row["VpcId"]: block["Ipv6CidrBlock"]
            for row, _ in rows(ctx, "describe_vpcs", "Vpcs")
            for block in ipv6_blocks(row)[:1]
        }
        own_vpcs = {
            row["VpcId"]: row
            for row, tags in rows(ctx, "describe_vpcs", "Vpcs")
            if ctx.is_owned(tags)
        }
        for row, tags in subnets:
            vpc = {} if ctx.is_owned(tags) else own_vpcs.get(row["VpcId"], {})
            blocks = frozenset(_blocks_around(row, vpc))
            yield ctx.aws.parsed(cls._found, row, tags, vpc_blocks.get(row["VpcId"]), blocks)

    @classmethod
    def _found(
        cls, row: Reply, tags: Tags, ipv6_of_vpc: str | None, blocks: frozenset[Ref[VpcCidrBlock]]
    ) -> Found[Self]:
        ipv6 = next((block["Ipv6CidrBlock"] for block in ipv6_blocks(row)), None)
        subnet = cls(
            name=name_in(tags, row["SubnetId"]),
            vpc=Vpc.with_id(row["VpcId"]),
            zone=row["AvailabilityZone"],
            cidr=IPv4Network(row["CidrBlock"], strict=False) if row.get("CidrBlock") else None,
            ipv6=ipv6 and ipv6_slot(ipv6, ipv6_of_vpc),
            dns64=row.get("EnableDns64", False),
            blocks=blocks,
            tags=tags,
        )
        unreported = () if "EnableDns64" in row else ("dns64",)
        return Found(subnet, row["SubnetId"], tags, unreported=unreported)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "create_subnet",
            VpcId=ctx.id(self.vpc),
            AvailabilityZone=self.zone,
            CidrBlock=self.cidr and str(self.cidr),
            Ipv6CidrBlock=self._ipv6_block(ctx),
            Ipv6Native=None if self.cidr else True,
            TagSpecifications=self.tagged_as("subnet"),
        )
        return str(reply["Subnet"]["SubnetId"])

    def state_after_create(self) -> Self:
        return replace(self, dns64=False)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        write = ctx.aws.write

        def row() -> Reply:
            reply = ctx.aws.describe("ec2", "describe_subnets", SubnetIds=[resource_id]) or {}
            return next(iter(reply.get("Subnets", [])), {})

        def disassociated() -> bool:
            return "disassociating" not in map(
                state_of, row().get("Ipv6CidrBlockAssociationSet", [])
            )

        for block in ipv6_blocks(row()) if old.ipv6 and old.ipv6 != self.ipv6 else ():
            write("ec2", "disassociate_subnet_cidr_block", AssociationId=block["AssociationId"])
        if self.ipv6 and old.ipv6 != self.ipv6:
            ctx.aws.wait_until(disassociated, "the old IPv6 CIDR to be disassociated")
            new = self._ipv6_block(ctx)
            reply = write(
                "ec2", "associate_subnet_cidr_block", SubnetId=resource_id, Ipv6CidrBlock=new
            )
            link = reply["Ipv6CidrBlockAssociation"]
            if state_of(link) == "associating":
                ctx.aws.wait_until(
                    lambda: is_associated(row(), link["AssociationId"]), f"{new} to be associated"
                )
        if old.dns64 != self.dns64:
            setting = {"Value": self.dns64}
            write("ec2", "modify_subnet_attribute", SubnetId=resource_id, EnableDns64=setting)

    def updates_after_users(self, old: Self) -> bool:
        """A load balancer must stop being dual-stack before its subnet does."""
        return bool(old.ipv6) and not self.ipv6

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_subnet", SubnetId=resource_id)

    def summary(self) -> str:
        return ", ".join(str(block) for block in (self.cidr, self.ipv6) if block)

    def _ipv6_block(self, ctx: WriteContext) -> str | None:
        if not self.ipv6 or "#" not in self.ipv6:
            return self.ipv6
        vpc_id = ctx.id(self.vpc)
        blocks: list[Reply] = []

        def associated() -> bool:
            """Until it is associated, Amazon's block has no addresses."""
            reply = ctx.aws.describe("ec2", "describe_vpcs", VpcIds=[vpc_id]) or {}
            blocks[:] = (block for row in reply.get("Vpcs", []) for block in ipv6_blocks(row))
            return state_of(blocks[0]) == "associated" if blocks else not ctx.aws.is_new(vpc_id)

        ctx.aws.wait_until(associated, "the VPC's IPv6 CIDR block")
        if not blocks:
            raise AwsError("NoIpv6Block", f"{vpc_id} has no IPv6 CIDR block.", fix="Plan again.")
        length, index = self.ipv6.removeprefix("/").split("#")
        start = IPv6Network(blocks[0]["Ipv6CidrBlock"], strict=False).network_address
        return f"{start + (int(index, 16) << (128 - int(length)))}/{length}"


@dataclass(frozen=True, kw_only=True)
class SubnetTags(Ec2Resource, stored_name="SubnetTags"):
    subnet: Ref[Subnet]

    label = "Tags"
    deleted_with_parent = True
    part_of = ("Subnet",)
    claimed = True
    shared = True
    tool_specific = ("*",)
    reads = "ec2:DescribeSubnets"
    writes = "ec2:CreateTags ec2:DeleteTags"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_subnets", "Subnets"):
            if ctx.cluster and not ctx.is_owned(tags):
                subnet_id = row["SubnetId"]
                found = cls(name=subnet_id, subnet=Subnet.with_id(subnet_id), tags=tags)
                yield Found(found, subnet_id, tags, claimable=True)


def _blocks_around(subnet: Reply, vpc: Reply) -> Iterator[Ref[VpcCidrBlock]]:
    cidrs = [subnet.get("CidrBlock"), *(block["Ipv6CidrBlock"] for block in ipv6_blocks(subnet))]
    for block in [*ipv4_blocks(vpc)[1:], *ipv6_blocks(vpc)]:
        # Amazon's IPv6 block has no CIDR while it is being associated.
        whole = block.get("CidrBlock") or block.get("Ipv6CidrBlock", "")
        for cidr in filter(None, cidrs) if whole else ():
            if ip_network(cidr, strict=False).overlaps(ip_network(whole, strict=False)):
                yield VpcCidrBlock.with_id(block["AssociationId"])


def ipv6_slot(block: str, vpc_block: str | None) -> str:
    """The one way to write an IPv6 block, given in either of kops' forms."""
    if "#" in block:
        length, index = block.removeprefix("/").split("#")
        return f"/{int(length)}#{int(index, 16):x}"
    network = IPv6Network(block, strict=False)
    vpc = IPv6Network(vpc_block, strict=False) if vpc_block else None
    if vpc is None or not network.subnet_of(vpc):
        return str(network)
    offset = int(network.network_address) - int(vpc.network_address)
    return f"/{network.prefixlen}#{offset // network.num_addresses:x}"
