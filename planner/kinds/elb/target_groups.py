"""Target groups, and the listeners that forward to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from planner.aws.clients import Reply
from planner.aws.reader import tag_list, tag_map
from planner.engine.fields import InPlace, NotCompared, Replace, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.ec2.base import name_in
from planner.kinds.ec2.vpc import Vpc
from planner.kinds.elb.base import ElbResource, attribute_list, read_tags
from planner.kinds.elb.load_balancers import LoadBalancer, load_balancer_rows
from planner.plans import Risk

DELAY = "deregistration_delay.timeout_seconds"


@dataclass(frozen=True, kw_only=True)
class TargetGroup(ElbResource, stored_name="TargetGroup"):
    vpc: Ref[Vpc] | None
    protocol: str
    port: int
    deregistration_delay: InPlace[int] = 30
    target_type: NotCompared[str] = "instance"

    label = "Target group"
    deleted_with_parent = True
    part_of = ("Listener",)
    tool_specific = ("*",)
    reads = (
        "elasticloadbalancing:DescribeTargetGroups elasticloadbalancing:DescribeTags "
        "elasticloadbalancing:DescribeTargetGroupAttributes"
    )
    writes = (
        "elasticloadbalancing:CreateTargetGroup elasticloadbalancing:ModifyTargetGroupAttributes "
        "elasticloadbalancing:DeleteTargetGroup"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        rows = ctx.aws.read("elbv2", "describe_target_groups")["TargetGroups"]
        tags = read_tags(ctx, "elbv2", [row["TargetGroupArn"] for row in rows])

        def delay(arn: str) -> int:
            reply = ctx.aws.read("elbv2", "describe_target_group_attributes", TargetGroupArn=arn)
            return int(tag_map(reply["Attributes"]).get(DELAY, 300))

        ours = [arn for arn in tags if ctx.is_from_manifest(tags[arn])]
        delays = dict(zip(ours, ctx.aws.map(delay, ours), strict=True))
        for row in (row for row in rows if row["TargetGroupArn"] in tags):
            arn = row["TargetGroupArn"]
            group = cls(
                name=row["TargetGroupName"],
                vpc=Vpc.with_id(row["VpcId"]) if row.get("VpcId") else None,
                protocol=row.get("Protocol", ""),
                port=row.get("Port", 0),
                target_type=row.get("TargetType", "instance"),
                deregistration_delay=delays.get(arn, 0),
                tags=tags[arn],
            )
            yield Found(group, arn, tags[arn])

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "elbv2",
            "create_target_group",
            Name=self.name,
            VpcId=self.vpc and ctx.id(self.vpc),
            Protocol=self.protocol,
            Port=self.port,
            HealthCheckProtocol="TCP",
            HealthCheckIntervalSeconds=10,
            HealthCheckTimeoutSeconds=5,
            HealthyThresholdCount=2,
            UnhealthyThresholdCount=2,
            Tags=tag_list(self.tags),
        )
        return str(reply["TargetGroups"][0]["TargetGroupArn"])

    def state_after_create(self) -> Self:
        return replace(self, deregistration_delay=300)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        ctx.aws.write(
            "elbv2",
            "modify_target_group_attributes",
            TargetGroupArn=resource_id,
            Attributes=attribute_list({DELAY: str(self.deregistration_delay)}),
        )

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("elbv2", "delete_target_group", TargetGroupArn=resource_id)

    def unique_name(self) -> object:
        return self.name.lower()

    def summary(self) -> str:
        return f"{self.protocol} {self.port}"


@dataclass(frozen=True, kw_only=True)
class Listener(Resource, stored_name="Listener"):
    balancer: Replace[Ref[LoadBalancer]]
    port: int
    protocol: InPlace[str]
    target: InPlace[Ref[TargetGroup] | None]
    certificate: InPlace[str | None] = None
    ssl_policy: InPlace[str | None] = None

    label = "Listener"
    deleted_with_parent = True
    part_of = ("LoadBalancer",)
    claimed = True
    tool_specific = ("target", "ssl_policy")
    reads = "elasticloadbalancing:DescribeListeners"
    writes = (
        "elasticloadbalancing:CreateListener elasticloadbalancing:ModifyListener "
        "elasticloadbalancing:DeleteListener"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        def listeners(lb: tuple[Reply, Tags]) -> list[Reply]:
            arn = lb[0]["LoadBalancerArn"]
            reply = ctx.aws.find("elbv2", "describe_listeners", LoadBalancerArn=arn) or {}
            return list(reply.get("Listeners", []))

        lbs = [(row, tags) for row, tags in load_balancer_rows(ctx) if ctx.is_from_manifest(tags)]
        for (lb, tags), rows in zip(lbs, ctx.aws.map(listeners, lbs), strict=True):
            for row in rows:
                target = next((a.get("TargetGroupArn") for a in row["DefaultActions"]), None)
                secure = row["Protocol"] == "TLS"
                listener = cls(
                    name=f"{name_in(tags, lb['LoadBalancerName'])}:{row['Port']}",
                    balancer=LoadBalancer.with_id(lb["LoadBalancerArn"]),
                    port=row["Port"],
                    protocol=row["Protocol"],
                    target=TargetGroup.with_id(target) if target else None,
                    certificate=row["Certificates"][0]["CertificateArn"] if secure else None,
                    ssl_policy=row.get("SslPolicy") if secure else None,
                )
                yield Found(listener, row["ListenerArn"], tags, claimable=True)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "elbv2",
            "create_listener",
            LoadBalancerArn=ctx.id(self.balancer),
            **self._settings(ctx),
        )
        return str(reply["Listeners"][0]["ListenerArn"])

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        ctx.aws.write("elbv2", "modify_listener", ListenerArn=resource_id, **self._settings(ctx))

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("elbv2", "delete_listener", ListenerArn=resource_id)

    def summary(self) -> str:
        return f"{self.protocol} {self.port}"

    def risks_if_added(self) -> Iterator[Risk]:
        text = f"The load balancer {self.balancer} also listens on port {self.port}."
        yield Risk(topic="access", text=text)

    def _settings(self, ctx: WriteContext) -> dict[str, Any]:
        target = self.target and ctx.id(self.target)
        return {
            "Port": self.port,
            "Protocol": self.protocol,
            "DefaultActions": [{"Type": "forward", "TargetGroupArn": target}],
            "Certificates": self.certificate and [{"CertificateArn": self.certificate}],
            "SslPolicy": self.ssl_policy,
        }
