"""An autoscaling group's instances, which don't follow an edit of the group or its template."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws.clients import Reply
from planner.engine.fields import Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource
from planner.kinds.autoscaling import AutoscalingGroup, group_rows
from planner.kinds.ec2.instances import (
    ASG_TAG,
    TEMPLATE_TAG,
    VERSION_TAG,
    Instances,
    held_by,
    live_instances,
)
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.subnets import Subnet
from planner.names import CLUSTER_TAG_PREFIX


@dataclass(frozen=True, kw_only=True)
class GroupInstances(Instances, stored_name="Members"):
    group: Ref[AutoscalingGroup]

    label = "Running instances"
    part_of = ("AutoscalingGroup",)

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        members: dict[str, dict[str, Reply]] = defaultdict(dict)
        for row, tags in live_instances(ctx):
            if ASG_TAG in tags:
                members[tags[ASG_TAG]][row["InstanceId"]] = row
        # The instances of a group that isn't listed are being terminated with it.
        for group, tags in group_rows(ctx):
            name = group["AutoScalingGroupName"]
            if listed := [*members[name].values(), *_just_launched(ctx, group, members[name])]:
                held = held_by(ctx, listed)
                instances = cls(name=name, group=AutoscalingGroup.with_id(name), **held)
                yield Found(instances, name, _other_clusters(ctx, tags))

    def in_use_fix(self, used: Resource) -> str:
        if isinstance(used, Subnet):
            return (
                "Keep the subnet in spec.subnets for now, take it out of the instance group's "
                "subnets, and apply. Then replace the instances with a rolling update, and remove "
                "the subnet."
            )
        if isinstance(used, SecurityGroup):
            return (
                "First change those instances' security groups in the EC2 console, or move the "
                "workload to a new instance group and remove this one."
            )
        return "Detach it from the instance, or replace the instances with a rolling update."


def _just_launched(ctx: DiscoveryContext, group: Reply, known: Container[str]) -> Iterator[Reply]:
    """What the group knows of its instances, since EC2 lists a new one only after a while."""
    in_group = group.get("VPCZoneIdentifier", "").replace(" ", "").split(",")
    subnets = ctx.aws.read("ec2", "describe_subnets")["Subnets"]
    for member in group.get("Instances", []):
        leaving = (
            "Terminat" in member["LifecycleState"] or member.get("HealthStatus") == "Unhealthy"
        )
        if leaving or member["InstanceId"] in known:
            continue
        link = member.get("LaunchTemplate", {})
        launch = {TEMPLATE_TAG: link.get("LaunchTemplateId"), VERSION_TAG: link.get("Version")}
        tags = [{"Key": key, "Value": value} for key, value in launch.items() if value]
        possible = [
            {"SubnetId": subnet["SubnetId"], "VpcId": subnet["VpcId"]}
            for subnet in subnets
            if subnet["SubnetId"] in in_group
            and subnet["AvailabilityZone"] == member["AvailabilityZone"]
        ]
        row = {"InstanceId": member["InstanceId"], "NetworkInterfaces": possible}
        row |= {"Tags": [*group.get("Tags", []), *tags], **next(iter(possible), {})}
        yield row


def _other_clusters(ctx: DiscoveryContext, tags: Tags) -> Tags:
    """None of this cluster's tags, so that no plan lists the instances beside their group."""
    return {
        key: value
        for key, value in tags.items()
        if key.startswith(CLUSTER_TAG_PREFIX) and key != CLUSTER_TAG_PREFIX + ctx.cluster
    }
