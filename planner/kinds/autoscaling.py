"""Autoscaling groups. Desired capacity is no field: it belongs to the autoscaler."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from planner import names
from planner.aws.clients import Reply
from planner.aws.errors import NOT_FOUND, AwsError
from planner.aws.reader import tag_map
from planner.engine.fields import CoManaged, InPlace, Json, NotCompared, Tags
from planner.engine.resource import (
    DiscoveryContext,
    Found,
    Ref,
    Resource,
    WriteContext,
    once_per_reader,
)
from planner.kinds.ec2.dependents import NetworkInterface
from planner.kinds.ec2.gateways import InternetGateway
from planner.kinds.ec2.instances import Instance
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.routing import Route, RouteTableAssociation
from planner.kinds.ec2.security_rules import SecurityGroupRules
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.volumes import Volume
from planner.kinds.elb.load_balancers import ClassicLoadBalancer, LoadBalancer
from planner.kinds.elb.target_groups import Listener, TargetGroup
from planner.kinds.iam.policies import PolicyAttachment, RolePolicy
from planner.kinds.iam.roles import InstanceProfile
from planner.kinds.mixed_instances import mixed_instances
from planner.plans import Meter, Risk, Usage

# AWS leaves a lifetime out of its reply in some cases; this tag then says what was last set.
LIFETIME_TAG = "sheerplan/max-instance-lifetime"
ATTACHMENTS_PER_CALL = 10


@dataclass(frozen=True)
class WarmPool:
    min_size: int
    max_size: int | None

    def __str__(self) -> str:
        return f"at least {self.min_size}" + (
            "" if self.max_size is None else f", at most {self.max_size}"
        )


@dataclass(frozen=True, kw_only=True)
class AutoscalingGroup(Resource, stored_name="AutoscalingGroup"):
    min_size: InPlace[int]
    max_size: InPlace[int]
    template: InPlace[Ref[LaunchTemplate] | None]
    template_version: InPlace[str] = "$Latest"
    subnets: InPlace[frozenset[Ref[Subnet]]]
    mixed_instances: InPlace[Json | None] = None
    target_groups: CoManaged[frozenset[Ref[TargetGroup]]] = frozenset()
    # The cluster's own, deleted in the console. While one is attached, every launch fails.
    deleted_target_groups: InPlace[frozenset[str]] = frozenset()
    classic_balancers: CoManaged[frozenset[Ref[ClassicLoadBalancer]]] = frozenset()
    suspended: InPlace[frozenset[str]] = frozenset()
    protected: InPlace[bool] = False
    capacity_rebalance: InPlace[bool] = False
    max_lifetime: InPlace[int] = 0  # seconds
    warm_pool: InPlace[WarmPool | None] = None
    tags: CoManaged[Tags] = field(default_factory=dict)
    warm_pool_deleting: NotCompared[bool] = False
    desired: NotCompared[int] = 0
    machine_type: NotCompared[str] = ""

    label = "Autoscaling group"
    area = "subnets"
    # Instances start once they have a network, permissions and volumes. They are terminated
    # first, so that no controller is left to recreate what a destroy has just deleted.
    depends_on = (
        *(InternetGateway, Route, RouteTableAssociation, SecurityGroupRules),
        *(InstanceProfile, RolePolicy, PolicyAttachment, Volume, Instance, NetworkInterface),
        *(Listener, LoadBalancer, ClassicLoadBalancer),
    )
    tool_specific = (
        "template_version",
        "target_groups",
        "deleted_target_groups",
        "classic_balancers",
    )
    reads = "autoscaling:DescribeAutoScalingGroups"
    writes = (
        "autoscaling:CreateAutoScalingGroup autoscaling:UpdateAutoScalingGroup "
        "autoscaling:AttachLoadBalancerTargetGroups autoscaling:DetachLoadBalancerTargetGroups "
        "autoscaling:AttachLoadBalancers autoscaling:DetachLoadBalancers "
        "autoscaling:SuspendProcesses autoscaling:ResumeProcesses autoscaling:PutWarmPool "
        "autoscaling:DeleteWarmPool autoscaling:CreateOrUpdateTags autoscaling:DeleteTags "
        "autoscaling:DeleteAutoScalingGroup ec2:RunInstances iam:PassRole "
        "iam:CreateServiceLinkedRole"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in group_rows(ctx):
            yield ctx.aws.parsed(cls._found, row, tags, _deleted_target_groups(ctx, row))

    @classmethod
    def _found(cls, row: Reply, tags: Tags, deleted: frozenset[str]) -> Found[Self]:
        policy = row.get("MixedInstancesPolicy")
        mixed = (policy or {}).get("LaunchTemplate", {})
        link = mixed.get("LaunchTemplateSpecification") or row.get("LaunchTemplate") or {}
        template_id = link.get("LaunchTemplateId")
        lifetime = tags.get(LIFETIME_TAG, "")
        subnets = filter(None, row.get("VPCZoneIdentifier", "").replace(" ", "").split(","))
        targets = frozenset(row.get("TargetGroupARNs", []))
        group = cls(
            name=row["AutoScalingGroupName"],
            min_size=row["MinSize"],
            max_size=row["MaxSize"],
            template=LaunchTemplate.with_id(template_id) if template_id else None,
            template_version=link.get("Version", "$Default"),
            subnets=frozenset(map(Subnet.with_id, subnets)),
            mixed_instances=policy
            and mixed_instances(
                mixed.get("Overrides", []), policy.get("InstancesDistribution", {})
            ),
            target_groups=frozenset(map(TargetGroup.with_id, targets - deleted)),
            deleted_target_groups=deleted,
            classic_balancers=frozenset(
                map(ClassicLoadBalancer.with_id, row.get("LoadBalancerNames", []))
            ),
            suspended=frozenset(p["ProcessName"] for p in row.get("SuspendedProcesses", [])),
            protected=row.get("NewInstancesProtectedFromScaleIn", False),
            capacity_rebalance=row.get("CapacityRebalance", False),
            max_lifetime=row.get(
                "MaxInstanceLifetime", int(lifetime) if lifetime.isdecimal() else 0
            ),
            warm_pool=_warm_pool(row.get("WarmPoolConfiguration")),
            warm_pool_deleting=bool(row.get("WarmPoolConfiguration", {}).get("Status")),
            tags=tags,
            desired=row["DesiredCapacity"],
        )
        unreported = () if "CapacityRebalance" in row else ("capacity_rebalance",)
        protected = row.get("DeletionProtection", "none") != "none"
        return Found(group, group.name, tags, unreported=unreported, protected=protected)

    def create(self, ctx: WriteContext) -> str:
        self._write(
            ctx,
            "create_auto_scaling_group",
            **self._settings(ctx) | {"MaxInstanceLifetime": self.max_lifetime or None},
            Tags=self._tag_rows(self.tags),
            TargetGroupARNs=ctx.id_list(self.target_groups) or None,
            LoadBalancerNames=ctx.id_list(self.classic_balancers) or None,
        )
        return self.name

    def state_after_create(self) -> Self:
        return replace(self, suspended=frozenset(), warm_pool=None)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        # A group can't take spot or mixed instances while it has a warm pool.
        if old.warm_pool and not self.warm_pool:
            self._write(ctx, "delete_warm_pool", ForceDelete=True)
        if old.warm_pool_deleting or (old.warm_pool and not self.warm_pool):
            ctx.aws.wait_until(
                lambda: not self._row(ctx).get("WarmPoolConfiguration"),
                "the warm pool to be deleted",
            )
        for arn in sorted(old.deleted_target_groups):
            try:
                self._write(ctx, "detach_load_balancer_target_groups", TargetGroupARNs=[arn])
            except AwsError as error:
                if not error.matches(NOT_FOUND):
                    raise
        if old._settings(ctx) != self._settings(ctx):
            self._write(ctx, "update_auto_scaling_group", **self._settings(ctx))
        for noun, parameter, had, wanted in (
            (
                "load_balancer_target_groups",
                "TargetGroupARNs",
                old.target_groups,
                self.target_groups,
            ),
            ("load_balancers", "LoadBalancerNames", old.classic_balancers, self.classic_balancers),
        ):
            for verb, refs in (("attach", wanted - had), ("detach", had - wanted)):
                ids = ctx.id_list(refs)
                for start in range(0, len(ids), ATTACHMENTS_PER_CALL):
                    batch = ids[start : start + ATTACHMENTS_PER_CALL]
                    self._write(ctx, f"{verb}_{noun}", **{parameter: batch})
        # Given no process, either call would mean all of them.
        if resumed := old.suspended - self.suspended:
            self._write(ctx, "resume_processes", ScalingProcesses=sorted(resumed))
        if self.suspended - old.suspended:
            self._write(ctx, "suspend_processes", ScalingProcesses=sorted(self.suspended))
        if self.warm_pool and old.warm_pool != self.warm_pool:
            most = -1 if self.warm_pool.max_size is None else self.warm_pool.max_size
            least = self.warm_pool.min_size
            self._write(ctx, "put_warm_pool", MinSize=least, MaxGroupPreparedCapacity=most)

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        if remove:
            rows = [{"Key": key, **self._tag_target} for key in remove]
            ctx.aws.write("autoscaling", "delete_tags", Tags=rows)
        if add:
            ctx.aws.write("autoscaling", "create_or_update_tags", Tags=self._tag_rows(add))

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        self._write(ctx, "delete_auto_scaling_group", ForceDelete=True)
        ctx.aws.wait_until(lambda: not self._row(ctx), "its instances to terminate")

    def unique_name(self) -> object:
        return self.name

    def summary(self) -> str:
        size = f"{self.min_size}" + (
            f" to {self.max_size}" if self.max_size > self.min_size else ""
        )
        return f"{self.machine_type}, {size}" if self.machine_type else f"size {size}"

    def usage_with(self, resources: Mapping[str, Resource]) -> Iterator[Usage]:
        template = resources.get(self.template.address) if self.template else None
        if not isinstance(template, LaunchTemplate):
            return
        sizes = (self.min_size, max(self.min_size, self.max_size))
        least, most = (self._billed_at(size, template) for size in sizes)
        for (meter, variant), quantity in most.items():
            if quantity:
                fewest = least[meter, variant]
                yield Usage(meter=meter, variant=variant, quantity=fewest, quantity_max=quantity)

    def _billed_at(self, size: int, template: LaunchTemplate) -> Counter[tuple[Meter, str]]:
        on_demand = 0 if template.spot else size
        if self.mixed_instances:
            spread = json.loads(self.mixed_instances)["InstancesDistribution"]
            base = min(spread["OnDemandBaseCapacity"], size)
            share = spread["OnDemandPercentageAboveBaseCapacity"]
            on_demand = base - (base - size) * share // 100
        billed: Counter[tuple[Meter, str]] = Counter()
        billed["instance", template.machine_type] = on_demand
        billed["spot", template.machine_type] = size - on_demand
        for disk in sorted(template.disks, key=str):
            billed["volume", disk.volume_type] += disk.size * size
        billed["address", ""] = size if template.public_ip else 0
        return billed

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        terminated = old.desired - (new.max_size if new else 0) if old else 0
        if old and terminated > 0:
            count = "1 instance" if terminated == 1 else f"{terminated} instances"
            text = f"AWS terminates {count} of {old.name}, without draining."
            yield Risk(topic="downtime", text=text)
        if old and new and old.subnets - new.subnets:
            text = f"Instances of {new.name} that stay in a removed subnet need a rolling update."
            yield Risk(topic="nodes", text=text)

    def _settings(self, ctx: WriteContext) -> dict[str, Any]:
        link = {
            "LaunchTemplateId": self.template and ctx.id(self.template),
            "Version": self.template_version,
        }
        launch: dict[str, Any] = {"LaunchTemplate": link}
        if self.mixed_instances:
            policy = json.loads(self.mixed_instances)
            overrides = {"LaunchTemplateSpecification": link, "Overrides": policy.pop("Overrides")}
            launch = {"MixedInstancesPolicy": {"LaunchTemplate": overrides, **policy}}
        return launch | {
            "MinSize": self.min_size,
            "MaxSize": self.max_size,
            "VPCZoneIdentifier": ",".join(ctx.id_list(self.subnets)),
            "NewInstancesProtectedFromScaleIn": self.protected,
            "CapacityRebalance": self.capacity_rebalance,
            "MaxInstanceLifetime": self.max_lifetime,
        }

    def _row(self, ctx: WriteContext) -> Reply:
        ask = {"AutoScalingGroupNames": [self.name]}
        reply = ctx.aws.describe("autoscaling", "describe_auto_scaling_groups", **ask) or {}
        return next(iter(reply.get("AutoScalingGroups", [])), {})

    def _write(self, ctx: WriteContext, operation: str, **params: Any) -> None:
        ctx.aws.write("autoscaling", operation, AutoScalingGroupName=self.name, **params)

    @property
    def _tag_target(self) -> dict[str, str]:
        return {"ResourceId": self.name, "ResourceType": "auto-scaling-group"}

    def _tag_rows(self, tags: Tags) -> list[dict[str, Any]]:
        return [
            {"Key": key, "Value": value, "PropagateAtLaunch": True, **self._tag_target}
            for key, value in sorted(tags.items())
        ]


@once_per_reader
def group_rows(ctx: DiscoveryContext) -> Sequence[tuple[Reply, Tags]]:
    reply = ctx.aws.read("autoscaling", "describe_auto_scaling_groups", MaxRecords=100)
    # Only a group that is being deleted has a status.
    staying = (row for row in reply["AutoScalingGroups"] if not row.get("Status"))
    return [(row, tag_map(row.get("Tags"))) for row in staying]


def _deleted_target_groups(ctx: DiscoveryContext, group: Reply) -> frozenset[str]:
    if not ((arns := group.get("TargetGroupARNs")) and ctx.cluster):
        return frozenset()
    if not (missing := frozenset(arns) - _target_group_arns(ctx)):
        return missing
    own = [f"/{names.elb_name(ctx.cluster, stem)}/" for stem in ("tcp", "tls", "bastion")]
    return frozenset(arn for arn in missing if any(name in arn for name in own))


@once_per_reader
def _target_group_arns(ctx: DiscoveryContext) -> frozenset[str]:
    rows = ctx.aws.read("elbv2", "describe_target_groups")["TargetGroups"]
    return frozenset(row["TargetGroupArn"] for row in rows)


def _warm_pool(pool: Reply | None) -> WarmPool | None:
    if not pool or pool.get("Status"):
        return None
    most = pool.get("MaxGroupPreparedCapacity", -1)
    return WarmPool(pool.get("MinSize", 0), None if most == -1 else most)
