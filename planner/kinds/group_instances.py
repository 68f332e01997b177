"""The instances of the cluster's groups, which keep the security groups that they began with."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.engine.resource import DiscoveryContext, Found, Ref, Resource
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.dependents import MEMBER_TAG, groups_in, living_instances
from planner.kinds.ec2.security_groups import SecurityGroup


@dataclass(frozen=True, kw_only=True)
class GroupInstances(Resource, stored_name="Members"):
    group: Ref[AutoscalingGroup]
    security_groups: frozenset[Ref[SecurityGroup]]

    label = "Running instances"
    part_of = ("AutoscalingGroup",)
    dependent = True
    way_out = (
        "First change those instances' security groups in the EC2 console, or move the workload "
        "to a new instance group and remove this one."
    )
    reads = "ec2:DescribeInstances"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        held: dict[str, frozenset[Ref[SecurityGroup]]] = defaultdict(frozenset)
        for row, tags in living_instances(ctx):
            if MEMBER_TAG in tags and ctx.is_owned(tags):
                held[tags[MEMBER_TAG]] |= groups_in(row.get("SecurityGroups", []))
        for name, groups in held.items():
            members = cls(name=name, group=AutoscalingGroup.with_id(name), security_groups=groups)
            yield Found(members, name, {})  # no plan lists them: they come and go with their group
