"""Rules that need the account, or the graph that was built for it."""

from collections.abc import Iterator
from dataclasses import replace

from planner.build.site import Site
from planner.findings import Finding
from planner.rules import control_plane, endpoints
from planner.rules.account import boot, existing, limits, machines, moves, network


def check_site(site: Site) -> Iterator[Finding]:
    yield from limits.check(site)
    if site.survey.inventory:
        yield from _as_laid_out(site)
        yield from network.check(site)
    if site.survey.search:
        yield from existing.check(site)
        yield from machines.check(site)
        yield from moves.check(site)
        yield from boot.check(site)


def _as_laid_out(site: Site) -> Iterator[Finding]:
    """Rules that pass over a subnet without a zone or a block, again now that it has them."""
    layout, cluster = site.layout, site.manifest.cluster
    subnets = tuple(
        s.model_copy(
            update={"zone": s.zone or layout.zones[s.name], "cidr": s.cidr or layout.cidrs[s.name]}
        )
        for s in site.spec.subnets
    )
    if subnets != site.spec.subnets:
        spec = site.spec.model_copy(update={"subnets": subnets})
        manifest = replace(site.manifest, cluster=cluster.model_copy(update={"spec": spec}))
        yield from endpoints.check(manifest)
        yield from control_plane.check(manifest)
