"""Internet, egress-only and NAT gateways, and Elastic IPs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.engine.fields import InPlace, NotCompared, Replace, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, WriteContext, once_per_reader
from planner.kinds.ec2.base import Ec2Resource, name_in, rows
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.vpc import Vpc
from planner.plans import Risk, Usage


@dataclass(frozen=True, kw_only=True)
class InternetGateway(Ec2Resource, stored_name="InternetGateway"):
    vpc: InPlace[Ref[Vpc] | None]

    label = "Internet gateway"
    reads = "ec2:DescribeInternetGateways"
    writes = (
        "ec2:CreateInternetGateway ec2:AttachInternetGateway ec2:DetachInternetGateway "
        "ec2:DeleteInternetGateway"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_internet_gateways", "InternetGateways"):
            gateway_id = row["InternetGatewayId"]
            vpc = next((Vpc.with_id(link["VpcId"]) for link in row.get("Attachments", [])), None)
            yield Found(cls(name=name_in(tags, gateway_id), vpc=vpc, tags=tags), gateway_id, tags)

    def create(self, ctx: WriteContext) -> str:
        tags = self.tagged_as("internet-gateway")
        reply = ctx.aws.write("ec2", "create_internet_gateway", TagSpecifications=tags)
        return str(reply["InternetGateway"]["InternetGatewayId"])

    def state_after_create(self) -> Self:
        return replace(self, vpc=None)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        old._link(ctx, "detach_internet_gateway", resource_id)
        self._link(ctx, "attach_internet_gateway", resource_id)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        self._link(ctx, "detach_internet_gateway", resource_id)
        ctx.aws.write("ec2", "delete_internet_gateway", InternetGatewayId=resource_id)

    def _link(self, ctx: WriteContext, operation: str, gateway_id: str) -> None:
        if self.vpc:
            ctx.aws.write("ec2", operation, InternetGatewayId=gateway_id, VpcId=ctx.id(self.vpc))


Gateways = frozenset[Ref[InternetGateway]]


def gateways_held(ctx: DiscoveryContext, row: Reply, tags: Tags, public: object) -> Gateways:
    """AWS won't detach a VPC's internet gateway while anything in the VPC has a public address.

    Empty for what a manifest describes, since `depends_on` puts that in order.
    """
    return frozenset() if ctx.is_from_manifest(tags) or not public else gateways_of(ctx, row)


def gateways_of(ctx: DiscoveryContext, row: Reply) -> Gateways:
    """The cluster's internet gateway, if it is attached to the VPC of this row."""
    vpc = row.get("VpcId") or row.get("VPCId", "")
    attached = _gateways_by_vpc(ctx).get(vpc, ()) if ctx.cluster else ()
    return frozenset(InternetGateway.with_id(one.id) for one in attached if ctx.is_owned(one.tags))


@once_per_reader
def _gateways_by_vpc(ctx: DiscoveryContext) -> Mapping[str, list[Found[InternetGateway]]]:
    by_vpc = defaultdict(list)
    for one in InternetGateway.discover(ctx):
        if one.resource.vpc:
            by_vpc[one.resource.vpc.name].append(one)
    return by_vpc


@dataclass(frozen=True, kw_only=True)
class EgressOnlyGateway(Ec2Resource, stored_name="EgressOnlyGateway"):
    vpc: Ref[Vpc] | None

    label = "Egress-only gateway"
    reads = "ec2:DescribeEgressOnlyInternetGateways"
    writes = "ec2:CreateEgressOnlyInternetGateway ec2:DeleteEgressOnlyInternetGateway"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        listing = "describe_egress_only_internet_gateways", "EgressOnlyInternetGateways"
        for row, tags in rows(ctx, *listing):
            gateway_id = row["EgressOnlyInternetGatewayId"]
            vpc = next((Vpc.with_id(link["VpcId"]) for link in row.get("Attachments", [])), None)
            yield Found(cls(name=name_in(tags, gateway_id), vpc=vpc, tags=tags), gateway_id, tags)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "create_egress_only_internet_gateway",
            VpcId=self.vpc and ctx.id(self.vpc),
            TagSpecifications=self.tagged_as("egress-only-internet-gateway"),
        )
        return str(reply["EgressOnlyInternetGateway"]["EgressOnlyInternetGatewayId"])

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write(
            "ec2", "delete_egress_only_internet_gateway", EgressOnlyInternetGatewayId=resource_id
        )


@dataclass(frozen=True, kw_only=True)
class ElasticIp(Ec2Resource, stored_name="ElasticIp"):
    public_ip: NotCompared[str] = ""
    interface: NotCompared[str] = ""  # that has it now

    label = "Elastic IP"
    part_of = ("NatGateway",)
    reads = "ec2:DescribeAddresses"
    writes = "ec2:AllocateAddress ec2:ReleaseAddress"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_addresses", "Addresses"):
            if row.get("ServiceManaged"):  # a load balancer's own, which counts against no quota
                continue
            address = cls(
                name=name_in(tags, row["AllocationId"]),
                public_ip=row.get("PublicIp", ""),
                interface=row.get("NetworkInterfaceId", ""),
                tags=tags,
            )
            yield Found(address, row["AllocationId"], tags)

    def create(self, ctx: WriteContext) -> str:
        tags = self.tagged_as("elastic-ip")
        reply = ctx.aws.write("ec2", "allocate_address", Domain="vpc", TagSpecifications=tags)
        return str(reply["AllocationId"])

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "release_address", AllocationId=resource_id)

    def summary(self) -> str:
        return self.public_ip

    def usage(self) -> Iterator[Usage]:
        yield Usage(meter="address")


@dataclass(frozen=True, kw_only=True)
class NatGateway(Ec2Resource, stored_name="NatGateway"):
    subnet: Replace[Ref[Subnet] | None]  # a regional gateway has none
    elastic_ip: Replace[Ref[ElasticIp] | None]
    gateways: NotCompared[Gateways] = frozenset()

    label = "NAT gateway"
    area = "subnets"
    depends_on = (InternetGateway,)
    reads = "ec2:DescribeNatGateways"
    writes = "ec2:CreateNatGateway ec2:DeleteNatGateway"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_nat_gateways", "NatGateways"):
            if row["State"] in ("pending", "available"):
                addresses = row.get("NatGatewayAddresses", [])
                primary = (a.get("AllocationId") for a in addresses if a.get("IsPrimary", True))
                allocation = next(primary, None)
                gateways = gateways_held(ctx, row, tags, allocation)
                yield ctx.aws.parsed(cls._found, row, tags, allocation, gateways)

    @classmethod
    def _found(
        cls, row: Reply, tags: Tags, allocation: str | None, gateways: Gateways
    ) -> Found[Self]:
        gateway = cls(
            name=name_in(tags, row["NatGatewayId"]),
            subnet=Subnet.with_id(row["SubnetId"]) if row.get("SubnetId") else None,
            elastic_ip=ElasticIp.with_id(allocation) if allocation else None,
            gateways=gateways,
            tags=tags,
        )
        return Found(gateway, row["NatGatewayId"], tags)

    def create(self, ctx: WriteContext) -> str:
        allocation = self.elastic_ip and ctx.id(self.elastic_ip)
        # With an address that is taken AWS accepts the call, and the gateway fails minutes later.
        if allocation:
            wait_until_free(ctx, allocation)
        reply = ctx.aws.write(
            "ec2",
            "create_nat_gateway",
            SubnetId=self.subnet and ctx.id(self.subnet),
            AllocationId=allocation,
            TagSpecifications=self.tagged_as("natgateway"),
        )
        return str(reply["NatGateway"]["NatGatewayId"])

    def wait_until_ready(self, ctx: WriteContext, resource_id: str) -> None:
        def available() -> bool:
            row = _row(ctx, resource_id)
            if row.get("State") in ("failed", "deleting", "deleted"):
                raise AwsError(
                    row.get("FailureCode") or "NatGatewayFailed",
                    f"{resource_id} is {row['State']}. {row.get('FailureMessage', '')}",
                )
            return row.get("State") == "available"

        ctx.aws.wait_until(available, "the NAT gateway to become available")

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_nat_gateway", NatGatewayId=resource_id)
        ctx.aws.wait_until(
            lambda: _row(ctx, resource_id).get("State") in ("deleted", "failed", None),
            "the NAT gateway to be deleted",
        )

    def exclusive_keys(self) -> list[str]:
        return [self.elastic_ip.name] if self.elastic_ip else []

    def usage(self) -> Iterator[Usage]:
        yield Usage(meter="nat")

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and replaced:
            text = f"Private subnets behind {old.name} can't reach the internet for some minutes."
            yield Risk(topic="downtime", text=text)


def _row(ctx: WriteContext, gateway_id: str) -> Reply:
    reply = ctx.aws.describe("ec2", "describe_nat_gateways", NatGatewayIds=[gateway_id]) or {}
    return next(iter(reply.get("NatGateways", [])), {})


def gateway_states(ctx: DiscoveryContext, allocation: str) -> set[str]:
    """Of the NAT gateways that have this address, or had it within the last hour."""
    return {
        row["State"]
        for row, _ in rows(ctx, "describe_nat_gateways", "NatGateways")
        if allocation in (one.get("AllocationId") for one in row.get("NatGatewayAddresses", []))
    }


def wait_until_free(ctx: WriteContext, allocation: str) -> None:
    if not ctx.aws.is_new(allocation):
        ctx.aws.wait_until(lambda: _is_free(ctx, allocation), f"{allocation} to be free")


def _is_free(ctx: WriteContext, allocation: str) -> bool:
    discovery_ctx = DiscoveryContext(ctx.aws.reader.fresh())
    if states := gateway_states(discovery_ctx, allocation):
        return states <= {"deleted", "failed"}
    # A deleted load balancer isn't listed, but keeps its addresses for some minutes.
    listed = rows(discovery_ctx, "describe_addresses", "Addresses", AllocationIds=[allocation])
    return not any(row.get("AssociationId") for row, _ in listed)
