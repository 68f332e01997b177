"""What follows from the choices that were typed, for those that were not."""

from collections.abc import Mapping
from typing import Any

from planner import api

CIDRS = "subnet_cidrs"


def chosen(
    before: api.Blueprint, changes: Mapping[str, Any], seen: api.Inventory | None, *, preset: bool
) -> api.Blueprint:
    """Without the subnets' CIDR blocks, which are typed over those that the rest gives."""
    changes = {name: value for name, value in changes.items() if name != CIDRS}
    after = before.model_copy(update=changes)
    after = after.model_copy(update=(_implied(changes, after, seen) if seen else {}) | changes)
    # In the manifest's order, which is the one that Egress follows.
    had = () if preset else before.zones
    zones = sorted(after.zones, key=lambda zone: ((*had, zone).index(zone), zone))
    follows: dict[str, Any] = {"zones": tuple(zones)}
    if preset and before.node_count:
        follows["node_count"] = before.node_count // len(before.zones) * len(zones)
    return after.model_copy(update=follows)


def _implied(
    changes: Mapping[str, Any], after: api.Blueprint, seen: api.Inventory
) -> dict[str, Any]:
    """Picked subnets settle the zones, and a picked hosted zone the kind of DNS."""
    implied: dict[str, Any] = {}
    vpc, picked = seen.vpc(after.network_id), changes.get("subnets", ())
    if vpc and (zones := {each.zone for each in vpc.subnets if each.id in picked}):
        implied["zones"] = tuple(zones)
    for zone in seen.hosted_zones:
        if zone.id == changes.get("dns_zone"):
            implied["dns"] = "private" if zone.private else "public"
    return implied


def merged_cidrs(
    now: Mapping[str, str], then: Mapping[str, str], typed: Mapping[str, str]
) -> dict[str, str]:
    """The lines that were changed from `then` stay as typed, while their subnets exist."""
    touched = {name for name, _ in typed.items() ^ then.items()}
    gone = then.keys() - now.keys()
    untouched = {name: cidr for name, cidr in now.items() if name not in touched}
    return untouched | {name: cidr for name, cidr in typed.items() if name in touched - gone}
