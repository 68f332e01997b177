"""The cluster's autoscaling groups that lack instances. A full group takes no call."""

from planner.aws.launches import Launches, is_short
from planner.engine.resource import DiscoveryContext
from planner.kinds.autoscaling import group_rows

READS = "autoscaling:DescribeScalingActivities"


def short_groups(ctx: DiscoveryContext) -> dict[str, Launches]:
    short = [row for row, tags in group_rows(ctx) if ctx.is_owned(tags) and is_short(row)]
    return {one.name: one for one in ctx.aws.map(lambda row: Launches.read(ctx.aws, row), short)}
