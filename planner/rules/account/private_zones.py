"""A VPC can't be associated with two private hosted zones of one name."""

from collections.abc import Iterator

from planner.aws.errors import DENIED, AwsError
from planner.aws.reader import Reader
from planner.builders.context import BuildContext
from planner.discovery import dns
from planner.engine.ownership import Owner
from planner.findings import Finding, Place
from planner.inventory import SeenZone
from planner.kinds.route53 import ZoneAssociation


def check(ctx: BuildContext) -> Iterator[Finding]:
    """Discovery skips these reads, since only a new association needs them."""
    for link, place in ctx.graph.of_kind(ZoneAssociation):
        if ctx.vpc and not ctx.state.live.get(ZoneAssociation, link.name):
            try:
                yield from _conflicts(ctx, link, ctx.vpc.id, place)
            except AwsError as error:
                yield place.error("not-read", error.failure.message, error.failure.fix)


def _conflicts(
    ctx: BuildContext, link: ZoneAssociation, vpc_id: str, place: Place
) -> Iterator[Finding]:
    """The cluster's own association is removed first. Any other is a conflict."""
    assert ctx.state.discovery_ctx
    assert ctx.state.inventory
    aws, (wanted,) = ctx.state.discovery_ctx.aws, ctx.state.zones
    in_account = {z.id for z in ctx.state.inventory.hosted_zones if _is_namesake(z, wanted)}
    try:
        others = {z.id for z in dns.zones_of_vpc(aws, vpc_id) if _is_namesake(z, wanted)}
    except AwsError as error:
        if not error.matches(DENIED):
            raise
        message = f"{vpc_id} wasn't checked for other accounts' zones named {wanted.name}. {error}"
        yield place.warning("not-checked", message, error.failure.fix)
        others = {zone_id for zone_id in in_account if _has_vpc(aws, zone_id, vpc_id)}
    for zone_id in sorted(others):
        one = ctx.state.live.get(ZoneAssociation, f"{zone_id} with {link.vpc}")
        ours = one and one.owner is Owner.OURS
        why = one.found.keep_because if one and ours else "Sheerplan didn't associate it."
        message = (
            f"{vpc_id} has the private hosted zone {zone_id}, which is also named {wanted.name}, "
            "and can't have both."
        )
        if zone_id not in in_account:
            fix = "Disassociate the VPC from that zone first, or use a zone of another name."
            yield place.error("zone-name-taken", f"{message} Another account owns it.", fix)
        elif why:
            fix = f"Set dnsZone to {zone_id}, or disassociate the VPC from that zone first."
            finding = place.error("zone-name-taken", f"{message} {why}", fix)
            yield finding.fixed_by(place.set_to(zone_id))


def _is_namesake(zone: SeenZone, wanted: SeenZone) -> bool:
    return zone.private and zone.name == wanted.name and zone.id != wanted.id


def _has_vpc(aws: Reader, zone_id: str, vpc_id: str) -> bool:
    zone = aws.find("route53", "get_hosted_zone", Id=zone_id) or {}
    return any(vpc["VPCId"] == vpc_id for vpc in zone.get("VPCs", []))
