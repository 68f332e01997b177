"""Edits of a built cluster that AWS would refuse halfway."""

from collections.abc import Iterator

from planner.builders.context import BuildContext
from planner.findings import Finding
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.rules.account.outages import zone_of


def check(ctx: BuildContext) -> Iterator[Finding]:
    yield from _only_subnet(ctx)


def _only_subnet(ctx: BuildContext) -> Iterator[Finding]:
    built = ctx.state.live.built(LoadBalancer)
    for new, place in ctx.graph.of_kind(LoadBalancer):
        if (one := built.get(new.name)) is None:
            continue
        old = one.resource
        readdressed = old.fixed_addresses != new.fixed_addresses and not one.found.unreported
        if old.subnets == new.subnets or old.scheme != new.scheme or readdressed:
            continue  # it stays where it is, or is replaced
        zones = {zone_of(ctx, subnet) for subnet in old.subnets | new.subnets}
        if len(zones) == len(old.subnets) == len(new.subnets) == 1:
            (had,), (wanted,) = old.subnets, new.subnets
            yield (place / "subnets").error(
                "only-subnet-swapped",
                f"The load balancer {new.name} can't move from {had} to {wanted}: AWS can change a "
                "zone's subnet only while the load balancer has another zone.",
                f"Keep {had}, or give the load balancer a subnet in a second zone too. You can "
                "remove that one afterwards.",
            )
