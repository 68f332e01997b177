"""Rules that need the account, or the graph that was built for it."""

from collections.abc import Iterator
from dataclasses import replace

from planner.builders.context import BuildContext
from planner.engine.diff import Diff
from planner.findings import Finding
from planner.plans import Risk
from planner.reachability import Reachability
from planner.rules import control_plane, endpoints
from planner.rules.account import (
    addresses,
    compute,
    delegation,
    exposure,
    launches,
    network,
    outages,
    private_zones,
    protections,
    quotas,
    references,
    running_cluster,
    subnet_users,
    updates,
    usability,
)


def check_account(ctx: BuildContext) -> Iterator[Finding]:
    yield from quotas.check(ctx)
    yield from usability.check(ctx)
    if ctx.state.inventory:
        yield from _as_laid_out(ctx)
        yield from network.check(ctx)
        yield from addresses.check(ctx)
    if ctx.state.discovery_ctx:
        yield from references.check(ctx)
        yield from delegation.check(ctx)
        yield from compute.check(ctx)
        yield from launches.check(ctx)
        yield from private_zones.check(ctx)
    if ctx.state.discovery_ctx or ctx.state.live.all:  # or what an earlier manifest builds
        yield from updates.check(ctx)
        yield from running_cluster.check(ctx)


def check_changes(ctx: BuildContext, diff: Diff) -> Iterator[Finding]:
    """What an edit does to whatever is running."""
    yield from subnet_users.check(ctx, diff)
    yield from outages.check(ctx, diff)


def risks_of_changes(
    ctx: BuildContext, diff: Diff, before: Reachability, after: Reachability
) -> dict[str, list[Risk]]:
    """By address: the risks of an edit that no kind can see in one resource alone."""
    risks: dict[str, list[Risk]] = {}
    for address, risk in (
        *exposure.risks(diff, before, after),
        *protections.risks(ctx, diff),
        *subnet_users.risks(ctx, diff),
        *outages.risks(ctx, diff),
    ):
        risks.setdefault(address, []).append(risk)
    return risks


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
