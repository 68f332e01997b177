"""The VPC, its secondary CIDR blocks and its DHCP options."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from ipaddress import IPv4Network
from typing import Self

from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.engine.fields import InPlace, NotCompared
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.ec2.base import Ec2Resource, name_if_ours, name_in, rows

IPV6 = "IPv6"


@dataclass(frozen=True, kw_only=True)
class DhcpOptions(Ec2Resource, stored_name="DhcpOptions"):
    domain: str

    label = "DHCP options"
    deleted_with_parent = True
    part_of = ("Vpc",)
    reads = "ec2:DescribeDhcpOptions"
    writes = "ec2:CreateDhcpOptions ec2:DeleteDhcpOptions ec2:CreateTags ec2:DeleteTags"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_dhcp_options", "DhcpOptions"):
            settings = {s["Key"]: s["Values"] for s in row.get("DhcpConfigurations", [])}
            domain = " ".join(value["Value"] for value in settings.get("domain-name", []))
            name = name_in(tags, row["DhcpOptionsId"])
            yield Found(cls(name=name, domain=domain, tags=tags), row["DhcpOptionsId"], tags)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "create_dhcp_options",
            DhcpConfigurations=[
                {"Key": "domain-name", "Values": [self.domain]},
                {"Key": "domain-name-servers", "Values": ["AmazonProvidedDNS"]},
            ],
            TagSpecifications=self.tagged_as("dhcp-options"),
        )
        return str(reply["DhcpOptions"]["DhcpOptionsId"])

    def state_after_create(self) -> Self:
        """Tagged a second time, for endpoints that drop the tags of this one create call."""
        return replace(self, tags={})

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_dhcp_options", DhcpOptionsId=resource_id)

    def summary(self) -> str:
        return self.domain


@dataclass(frozen=True, kw_only=True)
class Vpc(Ec2Resource, stored_name="Vpc"):
    cidr: IPv4Network
    dhcp_options: InPlace[Ref[DhcpOptions] | None] = None

    label = "VPC"
    area = "frame"
    reads = "ec2:DescribeVpcs"
    writes = "ec2:CreateVpc ec2:AssociateDhcpOptions ec2:DeleteVpc"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_vpcs", "Vpcs"):
            vpc_id, options = row["VpcId"], row.get("DhcpOptionsId", "default")
            vpc = cls(
                name=name_in(tags, vpc_id),
                cidr=IPv4Network(row["CidrBlock"], strict=False),
                dhcp_options=None if options == "default" else DhcpOptions.with_id(options),
                tags=tags,
            )
            yield Found(vpc, vpc_id, tags)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2", "create_vpc", CidrBlock=str(self.cidr), TagSpecifications=self.tagged_as("vpc")
        )
        return str(reply["Vpc"]["VpcId"])

    def state_after_create(self) -> Self:
        return replace(self, dhcp_options=None)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        if self.dhcp_options:
            options = ctx.id(self.dhcp_options)
            ctx.aws.write("ec2", "associate_dhcp_options", VpcId=resource_id, DhcpOptionsId=options)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_vpc", VpcId=resource_id)

    def summary(self) -> str:
        return str(self.cidr)


@dataclass(frozen=True, kw_only=True)
class VpcCidrBlock(Resource, stored_name="VpcRange"):
    """A secondary IPv4 CIDR block, or the IPv6 block that Amazon chooses."""

    vpc: Ref[Vpc]
    cidr: str

    label = "VPC CIDR block"
    deleted_with_parent = True
    part_of = ("Vpc",)
    claimed = True
    reads = "ec2:DescribeVpcs"
    writes = "ec2:AssociateVpcCidrBlock ec2:DisassociateVpcCidrBlock"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_vpcs", "Vpcs"):
            vpc, vpc_name = Vpc.with_id(row["VpcId"]), name_if_ours(ctx, tags, row["VpcId"])
            blocks = [(b["CidrBlock"], b) for b in ipv4_blocks(row)[1:]]
            blocks += [(IPV6, block) for block in ipv6_blocks(row)[:1]]
            for cidr, block in blocks if ctx.is_owned(tags) else ():
                found = cls(name=f"{cidr} of {vpc_name}", vpc=vpc, cidr=cidr)
                yield Found(found, block["AssociationId"], tags, claimable=True)

    def create(self, ctx: WriteContext) -> str:
        block = (
            {"AmazonProvidedIpv6CidrBlock": True} if self.cidr == IPV6 else {"CidrBlock": self.cidr}
        )
        reply = ctx.aws.write("ec2", "associate_vpc_cidr_block", VpcId=ctx.id(self.vpc), **block)
        link = reply["Ipv6CidrBlockAssociation" if self.cidr == IPV6 else "CidrBlockAssociation"]
        return str(link["AssociationId"])

    def wait_until_ready(self, ctx: WriteContext, resource_id: str) -> None:
        def associated() -> bool:
            reply = ctx.aws.describe("ec2", "describe_vpcs", VpcIds=[ctx.id(self.vpc)]) or {}
            return any(is_associated(row, resource_id) for row in reply.get("Vpcs", []))

        ctx.aws.wait_until(associated, f"the CIDR block {self.cidr} to be associated")

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "disassociate_vpc_cidr_block", AssociationId=resource_id)

    def summary(self) -> str:
        return self.cidr


@dataclass(frozen=True, kw_only=True)
class VpcDns(Resource, stored_name="VpcDns"):
    vpc: Ref[Vpc]
    resolution: InPlace[bool] = True
    host_names: InPlace[bool] = True
    after: NotCompared[frozenset[Ref[Resource]]] = frozenset()

    label = "DNS settings"
    deleted_with_parent = True
    part_of = ("Vpc",)
    reads = "ec2:DescribeVpcs ec2:DescribeVpcAttribute"
    writes = "ec2:ModifyVpcAttribute"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for vpc in (vpc for vpc in Vpc.discover(ctx) if ctx.is_owned(vpc.tags)):
            resolution, host_names = dns_settings(ctx, vpc.id)
            name, ref = f"DNS of {vpc.resource.name}", Vpc.with_id(vpc.id)
            settings = cls(name=name, vpc=ref, resolution=resolution, host_names=host_names)
            yield Found(settings, vpc.id, vpc.tags)

    def create(self, ctx: WriteContext) -> str:
        """A VPC has them from the start, so `update` does the work."""
        return ctx.id(self.vpc)

    def state_after_create(self) -> Self:
        return replace(self, resolution=True, host_names=False)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        for attribute, was, wanted in (
            ("EnableDnsSupport", old.resolution, self.resolution),
            ("EnableDnsHostnames", old.host_names, self.host_names),
        ):
            if was != wanted:
                setting = {attribute: {"Value": wanted}}
                ctx.aws.write("ec2", "modify_vpc_attribute", VpcId=resource_id, **setting)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        """They are deleted with the VPC."""


def dns_settings(ctx: DiscoveryContext, vpc_id: str) -> tuple[bool, bool]:
    support, hostnames = ctx.aws.map(
        lambda name: ctx.aws.read(
            "ec2", "describe_vpc_attribute", VpcId=vpc_id, Attribute=f"enable{name}"
        )[f"Enable{name}"]["Value"],
        ("DnsSupport", "DnsHostnames"),
    )
    return support, hostnames


def is_associated(vpc_or_subnet: Reply, association_id: str) -> bool:
    """Raises if it never will be."""
    lists = (vpc_or_subnet.get(f"{kind}CidrBlockAssociationSet", []) for kind in ("", "Ipv6"))
    block = next((b for one in lists for b in one if b["AssociationId"] == association_id), None)
    status = _status(block) if block else {}
    if status.get("State") in ("failing", "failed"):
        why = status.get("StatusMessage", "")
        raise AwsError("AssociationFailed", f"AWS couldn't associate the CIDR block. {why}")
    return status.get("State") == "associated"


def state_of(block: Reply) -> str:
    return str(_status(block)["State"])


def _status(block: Reply) -> Reply:
    return dict(block.get("CidrBlockState") or block["Ipv6CidrBlockState"])


def ipv4_blocks(vpc: Reply) -> list[Reply]:
    """The primary CIDR block first."""
    blocks = [b for b in vpc.get("CidrBlockAssociationSet", []) if _in_use(b)]
    return sorted(blocks, key=lambda block: block["CidrBlock"] != vpc["CidrBlock"])


def ipv6_blocks(vpc_or_subnet: Reply) -> list[Reply]:
    return [b for b in vpc_or_subnet.get("Ipv6CidrBlockAssociationSet", []) if _in_use(b)]


def _in_use(block: Reply) -> bool:
    return state_of(block) in ("associating", "associated")
