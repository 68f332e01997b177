"""The cluster's autoscaling groups that lack instances. A full group takes no call."""

from planner.aws.launches import Launches, is_short
from planner.aws.reader import tag_map
from planner.engine.resource import DiscoveryContext

READS = "autoscaling:DescribeScalingActivities"


def short_groups(ctx: DiscoveryContext) -> dict[str, Launches]:
    listing = ctx.aws.read("autoscaling", "describe_auto_scaling_groups", MaxRecords=100)
    short = [
        row
        for row in listing["AutoScalingGroups"]
        if ctx.is_owned(tag_map(row.get("Tags"))) and is_short(row) and not row.get("Status")
    ]
    return {one.name: one for one in ctx.aws.map(lambda row: Launches.read(ctx.aws, row), short)}
