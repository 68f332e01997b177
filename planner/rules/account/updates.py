"""Edits of a built cluster that AWS would refuse halfway."""

from collections.abc import Iterator

from planner.aws.errors import AwsError
from planner.builders.context import BuildContext
from planner.engine.ownership import Owner
from planner.findings import Finding
from planner.inventory import SeenZone
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.route53 import ZoneAssociation
from planner.rules.account.outages import zone_of


def check(ctx: BuildContext) -> Iterator[Finding]:
    yield from _only_subnet(ctx)
    yield from _second_zone_of_one_name(ctx)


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
        if len(zones) == len(new.subnets) == 1:
            (had,), (wanted,) = old.subnets, new.subnets
            yield (place / "subnets").error(
                "only-subnet-swapped",
                f"The load balancer {new.name} can't move from {had} to {wanted}: AWS can change a "
                "zone's subnet only while the load balancer has another zone.",
                f"Keep {had}, or give the load balancer a subnet in a second zone too. You can "
                "remove that one afterwards.",
            )


def _second_zone_of_one_name(ctx: BuildContext) -> Iterator[Finding]:
    """The cluster's own association is removed first. Any other is a conflict."""
    live, discovery_ctx = ctx.state.live, ctx.state.discovery_ctx
    assert discovery_ctx
    for link, place in ctx.graph.of_kind(ZoneAssociation):
        if ctx.vpc is None or live.get(ZoneAssociation, link.name):
            continue
        for other in _zones_with_same_name(ctx):
            try:  # discovery skips these, since only a new association needs them
                zone = discovery_ctx.aws.find("route53", "get_hosted_zone", Id=other.id) or {}
            except AwsError as error:
                yield place.error("not-read", error.failure.message, error.failure.fix)
                return
            if ctx.vpc.id not in (vpc["VPCId"] for vpc in zone.get("VPCs", [])):
                continue
            one = live.get(ZoneAssociation, f"{other.id} with {link.vpc}")
            ours = one and one.owner is Owner.OURS
            if why := one.found.keep_because if one and ours else "Sheerplan didn't associate it.":
                yield place.error(
                    "zone-name-taken",
                    f"{ctx.vpc.id} has the private hosted zone {other.id}, which is also named "
                    f"{other.name}, and can't have both. {why}",
                    f"Set dnsZone to {other.id}, or disassociate the VPC from that zone first.",
                ).fixed_by(place.set_to(other.id))


def _zones_with_same_name(ctx: BuildContext) -> list[SeenZone]:
    assert ctx.state.inventory
    (wanted,), zones = ctx.state.zones, ctx.state.inventory.hosted_zones
    return [z for z in zones if z.private and z.name == wanted.name and z.id != wanted.id]
