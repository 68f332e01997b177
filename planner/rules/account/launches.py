"""Instances that AWS fails to launch. These are warnings, since this plan may be the fix."""

from collections.abc import Iterator

from planner.builders.context import BuildContext
from planner.findings import Finding
from planner.kinds.autoscaling import AutoscalingGroup


def check(ctx: BuildContext) -> Iterator[Finding]:
    for group, place in ctx.graph.of_kind(AutoscalingGroup):
        found = ctx.state.short_groups.get(group.name)
        if found is None or "Launch" in group.suspended:
            continue
        if found.reason:
            error = found.as_error()
            yield place.warning("launch-failed", str(error), error.fix)
        elif found.unread:
            yield place.warning("launch-not-checked", *found.not_checked)
