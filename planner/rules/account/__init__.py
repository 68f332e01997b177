"""Rules that need the account, or the graph that was built for it."""

from collections.abc import Iterator

from planner.build.site import Site
from planner.findings import Finding
from planner.rules.account import boot, existing, limits, machines, network


def check_site(site: Site) -> Iterator[Finding]:
    yield from limits.check(site)
    if site.survey.inventory:
        yield from network.check(site)
    if site.survey.search:
        yield from existing.check(site)
        yield from machines.check(site)
        yield from boot.check(site)
