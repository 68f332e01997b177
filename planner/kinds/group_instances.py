"""An autoscaling group's instances, which keep the security groups that they launched with."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.engine.resource import DiscoveryContext, Found, Ref, Resource
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.dependents import ASG_TAG, live_instances, security_group_refs
from planner.kinds.ec2.security_groups import SecurityGroup


@dataclass(frozen=True, kw_only=True)
class GroupInstances(Resource, stored_name="Members"):
    group: Ref[AutoscalingGroup]
    security_groups: frozenset[Ref[SecurityGroup]]

    label = "Running instances"
    part_of = ("AutoscalingGroup",)
    dependent = True
    in_use_fix = (
        "First change those instances' security groups in the EC2 console, or move the workload "
        "to a new instance group and remove this one."
    )
    reads = "ec2:DescribeInstances"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        in_use: dict[str, frozenset[Ref[SecurityGroup]]] = defaultdict(frozenset)
        for row, tags in live_instances(ctx):
            if ASG_TAG in tags and ctx.is_owned(tags):
                in_use[tags[ASG_TAG]] |= security_group_refs(row.get("SecurityGroups", []))
        for name, groups in in_use.items():
            instances = cls(name=name, group=AutoscalingGroup.with_id(name), security_groups=groups)
            yield Found(instances, name, {})  # without tags, so that no plan lists them
