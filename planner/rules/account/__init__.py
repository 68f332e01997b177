"""Rules that need the account, or the graph that was built for it."""

from collections.abc import Iterator
from dataclasses import replace

from planner.builders.context import BuildContext
from planner.findings import Finding
from planner.rules import control_plane, endpoints
from planner.rules.account import (
    compute,
    launches,
    network,
    quotas,
    references,
    running_cluster,
    updates,
)


def check_account(ctx: BuildContext) -> Iterator[Finding]:
    yield from quotas.check(ctx)
    if ctx.state.inventory:
        yield from _as_laid_out(ctx)
        yield from network.check(ctx)
    if ctx.state.discovery_ctx:
        yield from references.check(ctx)
        yield from compute.check(ctx)
        yield from launches.check(ctx)
        yield from updates.check(ctx)
        yield from running_cluster.check(ctx)


def _as_laid_out(ctx: BuildContext) -> Iterator[Finding]:
    """Repeats the rules that skip a subnet without a zone or a CIDR, now that it has both."""
    layout, cluster = ctx.layout, ctx.manifest.cluster
    subnets = tuple(
        s.model_copy(
            update={"zone": s.zone or layout.zones[s.name], "cidr": s.cidr or layout.cidrs[s.name]}
        )
        for s in ctx.spec.subnets
    )
    if subnets != ctx.spec.subnets:
        spec = ctx.spec.model_copy(update={"subnets": subnets})
        manifest = replace(ctx.manifest, cluster=cluster.model_copy(update={"spec": spec}))
        yield from endpoints.check(manifest)
        yield from control_plane.check(manifest)
