"""Network load balancers, and the classic ones that the cloud controller creates for Services."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.aws.reader import tag_list, tag_map
from planner.engine.fields import InPlace, NotCompared, Replace, Tags
from planner.engine.resource import (
    DiscoveryContext,
    Found,
    Ref,
    Resource,
    WriteContext,
    once_per_reader,
)
from planner.kinds.ec2.base import name_in
from planner.kinds.ec2.gateways import Gateways, InternetGateway, gateways_held, wait_until_free
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.elb.base import ElbResource, attribute_list, read_tags
from planner.kinds.elb.subnet_moves import move
from planner.plans import Risk, Usage


@dataclass(frozen=True)
class FixedAddress:
    subnet: Ref[Subnet]
    value: str  # an Elastic IP's allocation ID, or a private address

    def __str__(self) -> str:
        return f"{self.value} in {self.subnet}"


@once_per_reader
def load_balancer_rows(ctx: DiscoveryContext) -> Sequence[tuple[Reply, Tags]]:
    rows = ctx.aws.read("elbv2", "describe_load_balancers")["LoadBalancers"]
    tags = read_tags(ctx, "elbv2", [row["LoadBalancerArn"] for row in rows])
    named = ({"DNSName": ""} | row for row in rows)  # a gateway load balancer has no name in DNS
    return [(row, tags[arn]) for row in named if (arn := row["LoadBalancerArn"]) in tags]


@dataclass(frozen=True, kw_only=True)
class LoadBalancer(ElbResource, stored_name="LoadBalancer"):
    scheme: Replace[str]
    subnets: InPlace[frozenset[Ref[Subnet]]]
    security_groups: InPlace[frozenset[Ref[SecurityGroup]]]
    fixed_addresses: Replace[frozenset[FixedAddress]] = frozenset()
    dualstack: InPlace[bool] = False
    cross_zone: InPlace[bool] = False
    access_logs: InPlace[str | None] = None  # "bucket/prefix"
    aws_name: NotCompared[str]
    dns_name: NotCompared[str] = ""
    gateways: NotCompared[Gateways] = frozenset()

    label = "Load balancer"
    area = "subnets"
    depends_on = (InternetGateway,)
    tool_specific = ("security_groups", "cross_zone")
    reads = (
        "elasticloadbalancing:DescribeLoadBalancers elasticloadbalancing:DescribeTags "
        "elasticloadbalancing:DescribeLoadBalancerAttributes"
    )
    writes = (
        "elasticloadbalancing:CreateLoadBalancer elasticloadbalancing:SetSubnets "
        "elasticloadbalancing:SetSecurityGroups elasticloadbalancing:SetIpAddressType "
        "elasticloadbalancing:ModifyLoadBalancerAttributes elasticloadbalancing:AddTags "
        "elasticloadbalancing:RemoveTags elasticloadbalancing:DeleteLoadBalancer "
        "iam:CreateServiceLinkedRole ec2:GetSecurityGroupsForVpc"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        listed = load_balancer_rows(ctx)
        described = [row["LoadBalancerArn"] for row, tags in listed if ctx.is_from_manifest(tags)]
        settings = dict(
            zip(described, ctx.aws.map(partial(_attributes, ctx), described), strict=True)
        )
        for row, tags in sorted(listed, key=lambda one: not ctx.is_owned(one[1])):
            gateways = gateways_held(ctx, row, tags, row.get("Scheme") == "internet-facing")
            attributes = tuple(settings.get(row["LoadBalancerArn"], {}).items())
            yield ctx.aws.parsed(cls._found, row, tags, gateways, attributes)

    @classmethod
    def _found(
        cls, row: Reply, tags: Tags, gateways: Gateways, attributes: Iterable[tuple[str, str]]
    ) -> Found[Self]:
        arn, zones = row["LoadBalancerArn"], row.get("AvailabilityZones", [])
        settings = dict(attributes)
        logs = "/".join(settings.get(f"access_logs.s3.{k}", "") for k in ("bucket", "prefix"))
        lb = cls(
            name=name_in(tags, row["LoadBalancerName"]),
            scheme=row.get("Scheme") or "internet-facing",
            subnets=frozenset(Subnet.with_id(zone["SubnetId"]) for zone in zones),
            security_groups=frozenset(map(SecurityGroup.with_id, row.get("SecurityGroups", []))),
            fixed_addresses=frozenset(
                FixedAddress(Subnet.with_id(zone["SubnetId"]), value)
                for zone in zones
                for address in zone.get("LoadBalancerAddresses", [])
                if (value := address.get("AllocationId") or address.get("PrivateIPv4Address"))
            ),
            dualstack=row.get("IpAddressType") == "dualstack",
            cross_zone=settings.get("load_balancing.cross_zone.enabled") == "true",
            access_logs=logs.strip("/")
            if settings.get("access_logs.s3.enabled") == "true"
            else None,
            aws_name=row["LoadBalancerName"],
            dns_name=row["DNSName"],
            gateways=gateways,
            tags=tags,
        )
        reported = any("LoadBalancerAddresses" in zone for zone in zones)
        return Found(lb, arn, tags, unreported=() if reported else ("fixed_addresses",))

    def create(self, ctx: WriteContext) -> str:
        for allocation in sorted(self.exclusive_keys()):  # its last holder may only just be deleted
            wait_until_free(ctx, allocation)
        reply = ctx.aws.write(
            "elbv2",
            "create_load_balancer",
            Name=self.aws_name,
            Type="network",
            Scheme=self.scheme,
            IpAddressType=self._address_type,
            SubnetMappings=self._mappings(ctx, self.subnets),
            SecurityGroups=ctx.id_list(self.security_groups),
            Tags=tag_list(self.tags),
        )
        return str(reply["LoadBalancers"][0]["LoadBalancerArn"])

    def state_after_create(self) -> Self:
        return replace(self, cross_zone=False, access_logs=None)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        def write(operation: str, **params: object) -> None:
            ctx.aws.write("elbv2", operation, LoadBalancerArn=resource_id, **params)

        # While it is dual-stack, it takes only subnets that are too.
        if old.dualstack and not self.dualstack:
            write("set_ip_address_type", IpAddressType="ipv4")
        if old.subnets != self.subnets:
            move(ctx, resource_id, old.subnets, self.subnets, partial(self._mappings, ctx))
        if old.security_groups != self.security_groups:
            write("set_security_groups", SecurityGroups=ctx.id_list(self.security_groups))
        if self.dualstack and not old.dualstack:
            write("set_ip_address_type", IpAddressType="dualstack")
        if (old.cross_zone, old.access_logs) != (self.cross_zone, self.access_logs):
            attributes: dict[str, str | bool] = {
                "load_balancing.cross_zone.enabled": self.cross_zone,
                "access_logs.s3.enabled": bool(self.access_logs),
            }
            if self.access_logs:
                bucket, _, prefix = self.access_logs.partition("/")
                attributes |= {"access_logs.s3.bucket": bucket, "access_logs.s3.prefix": prefix}
            write("modify_load_balancer_attributes", Attributes=attribute_list(attributes))

    def wait_until_ready(self, ctx: WriteContext, resource_id: str) -> None:
        def active() -> bool:
            state = describe_nlb(ctx, resource_id).get("State", {})
            if state.get("Code") == "failed":
                raise AwsError(
                    "LoadBalancerFailed", f"{self.name} failed. {state.get('Reason', '')}"
                )
            return str(state.get("Code")).startswith("active")

        ctx.aws.wait_until(active, "the load balancer to become active")

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("elbv2", "delete_load_balancer", LoadBalancerArn=resource_id)

    def is_protected(self, ctx: DiscoveryContext, found: Found[Resource]) -> bool:
        return _attributes(ctx, found.id).get("deletion_protection.enabled") == "true"

    def unique_name(self) -> object:
        return self.aws_name.lower()

    def exclusive_keys(self) -> list[str]:
        return [a.value for a in self.fixed_addresses if a.value.startswith("eipalloc-")]

    def summary(self) -> str:
        return self.scheme

    def usage(self) -> Iterator[Usage]:
        yield Usage(meter="balancer")
        if self.scheme != "internal":
            yield Usage(meter="address", quantity=len(self.subnets))

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and (replaced or not new):
            then = "The new NLB has another DNS name." if replaced else "Its DNS name is lost."
            yield Risk(topic="downtime", text=f"{old.name} stops answering. {then}")
        if old and new and not replaced and (left := old.subnets - new.subnets):
            text = (
                f"{new.name} leaves {', '.join(sorted(map(str, left)))}, which cuts the "
                "connections there. Targets in a zone get no traffic while it has no subnet there."
            )
            yield Risk(topic="downtime", text=text)
        if old and new and (old.scheme, new.scheme) == ("internal", "internet-facing"):
            yield Risk(topic="access", text=f"Makes {new.name} internet-facing.")

    @property
    def _address_type(self) -> str:
        return "dualstack" if self.dualstack else "ipv4"

    def _mappings(self, ctx: WriteContext, subnets: Iterable[Ref[Subnet]]) -> list[dict[str, str]]:
        fixed = {
            a.subnet: {
                "AllocationId" if a.value.startswith("eip") else "PrivateIPv4Address": a.value
            }
            for a in self.fixed_addresses
        }
        ordered = sorted(subnets, key=str)
        return [{"SubnetId": ctx.id(subnet), **fixed.get(subnet, {})} for subnet in ordered]


@dataclass(frozen=True, kw_only=True)
class ClassicLoadBalancer(Resource, stored_name="ClassicBalancer"):
    subnets: frozenset[Ref[Subnet]]
    security_groups: frozenset[Ref[SecurityGroup]]
    service: NotCompared[str] = ""
    gateways: NotCompared[Gateways] = frozenset()

    label = "Classic load balancer"
    area = "subnets"
    depends_on = (InternetGateway,)
    tool_specific = ("*",)
    reads = "elasticloadbalancing:DescribeLoadBalancers elasticloadbalancing:DescribeTags"
    writes = "elasticloadbalancing:DeleteLoadBalancer"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        rows = ctx.aws.read("elb", "describe_load_balancers")["LoadBalancerDescriptions"]
        all_tags = read_tags(ctx, "elb", [row["LoadBalancerName"] for row in rows])
        for row in (row for row in rows if row["LoadBalancerName"] in all_tags):
            tags = all_tags[row["LoadBalancerName"]]
            lb = cls(
                name=row["LoadBalancerName"],
                subnets=frozenset(map(Subnet.with_id, row.get("Subnets", []))),
                security_groups=frozenset(
                    map(SecurityGroup.with_id, row.get("SecurityGroups", []))
                ),
                service=tags.get("kubernetes.io/service-name", ""),
                gateways=gateways_held(ctx, row, tags, row.get("Scheme") == "internet-facing"),
            )
            yield Found(lb, lb.name, tags)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("elb", "delete_load_balancer", LoadBalancerName=resource_id)

    def summary(self) -> str:
        return self.service

    def usage(self) -> Iterator[Usage]:
        yield Usage(meter="classic")

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old:
            of = f" of the Service {old.service}" if old.service else ""
            yield Risk(topic="downtime", text=f"The load balancer {old.name}{of} stops answering.")


def _attributes(ctx: DiscoveryContext, arn: str) -> Tags:
    reply = ctx.aws.find("elbv2", "describe_load_balancer_attributes", LoadBalancerArn=arn)
    return tag_map(reply["Attributes"]) if reply else {}


def describe_nlb(ctx: WriteContext, arn: str) -> Reply:
    reply = ctx.aws.describe("elbv2", "describe_load_balancers", LoadBalancerArns=[arn]) or {}
    return next(iter(reply.get("LoadBalancers", [])), {})
