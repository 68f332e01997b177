"""The VPC's CIDRs and subnets, named and ordered as kops does."""

from collections.abc import Iterator
from itertools import count

from planner.blueprint.choices import PATHS, Blueprint, Words
from planner.blueprint.diff import BlueprintDiff
from planner.blueprint.manifest_tree import (
    ManifestTree,
    YamlMap,
    branch,
    get,
    pairs,
    put,
    text,
    type_of,
    zone_of,
)
from planner.blueprint.settings import write_settings
from planner.engine.ownership import is_owned
from planner.inventory import SeenVpc
from planner.layout import lay_out
from planner.layout.ipv6 import taken_slots
from planner.layout.vpc_cidrs import DEFAULT_NETWORK
from planner.manifest.models import NAT_GATEWAY_ZONE
from planner.manifest.reader import Source, read

MAIN = ("Public", "Private")
VPC_TARGETS = ("nat-", "i-")  # egress that lies inside one VPC
KEY_ORDER = ("name", "zone", "type", "id", "cidr", "ipv6CIDR", "egress")


def write_network(tree: ManifestTree, diff: BlueprintDiff, vpc: SeenVpc | None) -> None:
    choices = diff.after
    had = diff.before.network_cidr[1:] if diff.before else ()
    if diff.touches("network_id", "network_cidr"):
        own = () if choices.network_id or choices.subnets else (str(DEFAULT_NETWORK),)
        vpc_cidrs = choices.network_cidr or (vpc.cidrs if vpc else own)
        put(tree.spec, PATHS["network_cidr"], vpc_cidrs[0] if vpc_cidrs else None)
        put(tree.spec, "additionalNetworkCIDRs", list(vpc_cidrs[1:]) or None)

    removed_cidrs = set(had) - set(choices.network_cidr)
    subnets = [
        subnet
        for subnet in tree.subnets
        if zone_of(subnet) not in diff.removed_zones and text(subnet, "cidr") not in removed_cidrs
    ]
    taken = {text(subnet, "name") for subnet in subnets}
    added = [s for s in _main_subnets(diff, had) if s["name"] not in taken]
    subnets += added
    topology_changed = diff.touches("private", "ipv6")
    if topology_changed:
        subnets = _change_topology(subnets, choices)
        for legacy in ("masters", "nodes"):
            if get(tree.spec, f"topology.{legacy}"):
                del tree.spec["topology"][legacy]
    subnets += _extra_subnets(subnets, subnets if topology_changed else added, choices)
    if subnets != tree.subnets:
        tree.spec["subnets"] = subnets
    new_subnets = [s for s in subnets if topology_changed or text(s, "name") not in taken]

    if diff.before and diff.touches("network_id"):
        _drop_ids(subnets)
    _reset_cidrs(tree, diff, vpc)
    _write_ids(tree, diff, vpc)
    _write_egress(diff, subnets if diff.touches("egress") else new_subnets)
    if diff.touches("single_nat_gateway", "all_zones", "private", "subnets", "egress"):
        _write_nat_gateway_zone(tree, choices.single_nat_gateway)
    if choices.ipv6:
        used = {text(subnet, "ipv6CIDR") for subnet in subnets} | taken_slots(vpc)
        free = (block for index in count() if (block := f"/64#{index:x}") not in used)
        for subnet in subnets if diff.touches("network_id") else new_subnets:
            if "ipv6CIDR" not in subnet:
                subnet["ipv6CIDR"] = next(free)


def _main_subnets(diff: BlueprintDiff, had: Words) -> Iterator[YamlMap]:
    """One for each new zone, and one that fills each new secondary CIDR, in the zones in turn."""
    choices = diff.after
    kind = "Private" if choices.private else "Public"
    for zone in diff.added_zones:
        yield {"name": zone, "zone": zone, "type": kind}
    for index, cidr in enumerate(choices.network_cidr[1:]):
        if cidr not in had:
            zone = choices.zones[index % len(choices.zones)]
            yield {"name": f"{zone}-{index + 1}", "zone": zone, "type": kind, "cidr": cidr}


def _change_topology(subnets: list[YamlMap], choices: Blueprint) -> list[YamlMap]:
    for subnet in subnets:
        if type_of(subnet) in MAIN:
            subnet["type"] = "Private" if choices.private else "Public"
        if not choices.private and text(subnet, "egress") != "External":
            subnet.pop("egress", None)
        if not choices.ipv6:
            subnet.pop("ipv6CIDR", None)
    return [s for s in subnets if type_of(s) in (*MAIN, *_extra_subnet_types(choices))]


def _extra_subnet_types(choices: Blueprint) -> Words:
    if not choices.private:
        return ()
    return ("DualStack", "Utility") if choices.ipv6 else ("Utility",)


def _extra_subnets(subnets: list[YamlMap], of: list[YamlMap], choices: Blueprint) -> list[YamlMap]:
    """The utility and dual-stack subnets that go with each private one."""
    present = {(zone_of(subnet), type_of(subnet)) for subnet in subnets}
    return [
        {"name": f"{kind.lower()}-{text(s, 'name')}", "zone": zone_of(s), "type": kind}
        for kind in _extra_subnet_types(choices)
        for s in of
        if type_of(s) == "Private" and (zone_of(s), kind) not in present
    ]


def _drop_ids(subnets: list[YamlMap]) -> None:
    """They are of the VPC that the cluster has left."""
    for subnet in subnets:
        if subnet.pop("id", None):
            subnet.pop("cidr", None)
            subnet.pop("ipv6CIDR", None)
        if text(subnet, "egress").lower().startswith(VPC_TARGETS):
            del subnet["egress"]


def _reset_cidrs(tree: ManifestTree, diff: BlueprintDiff, vpc: SeenVpc | None) -> None:
    """Write the chosen CIDRs, and remove those that must be allocated again after the change."""
    choices = diff.after
    had = diff.before.subnet_cidrs if diff.before else {}
    primary_moved = diff.before and diff.before.network_cidr[:1] != choices.network_cidr[:1]
    start_over = (
        primary_moved
        or diff.touches("network_id", "private", "ipv6")
        or (diff.unbuilt and diff.touches("all_zones") and _has_default_cidrs(diff, vpc))
    )
    for subnet in tree.subnets:
        name = text(subnet, "name")
        fills_secondary = text(subnet, "cidr") in choices.network_cidr[1:]
        if had.get(name) != choices.subnet_cidrs.get(name):
            put(subnet, "cidr", choices.subnet_cidrs.get(name))
        elif start_over and "id" not in subnet and not fills_secondary:
            subnet.pop("cidr", None)


def _has_default_cidrs(diff: BlueprintDiff, vpc: SeenVpc | None) -> bool:
    """Whether the CIDRs before the change were those that `new` gives, not a user's own."""
    if diff.before is None or not diff.before.zones:
        return True
    plain = BlueprintDiff(None, diff.before.model_copy(update={"subnet_cidrs": {}}))
    trial = ManifestTree.blank()
    write_settings(trial, plain)
    write_network(trial, plain, vpc)
    write_cidrs(trial, vpc)
    return own_cidrs(trial) == diff.before.subnet_cidrs


def own_cidrs(tree: ManifestTree) -> dict[str, str]:
    return {text(s, "name"): text(s, "cidr") for s in tree.subnets if "cidr" in s and "id" not in s}


def _write_ids(tree: ManifestTree, diff: BlueprintDiff, vpc: SeenVpc | None) -> None:
    seen = {subnet.id: subnet for subnet in vpc.subnets} if vpc else {}
    for choice, types in (("subnets", MAIN), ("utility_subnets", ("Utility",))):
        if not diff.touches(choice, "network_id"):
            continue
        ids: Words = getattr(diff.after, choice)
        # Without an inventory, the IDs are assumed to be in the zones' order.
        in_order = dict(zip(ids, diff.after.zones, strict=False))
        by_zone = {seen[id_].zone if id_ in seen else in_order.get(id_): id_ for id_ in ids}
        for subnet in first_in_each_zone(tree.subnets, types):
            id_ = by_zone.get(zone_of(subnet), "")
            if id_ != text(subnet, "id"):
                put(subnet, "id", id_)
                put(subnet, "cidr", seen[id_].cidr if id_ in seen else None)
                put(subnet, "ipv6CIDR", seen[id_].ipv6_cidr if id_ in seen else None)


def _write_egress(diff: BlueprintDiff, subnets: list[YamlMap]) -> None:
    egress = diff.after.egress
    for subnet in subnets:
        zone = zone_of(subnet)
        if len(egress) == 1:
            target = egress[0]
        elif diff.touches("egress"):
            target = dict(zip(diff.after.zones, egress, strict=False)).get(zone, "")
        else:
            continue
        inside = type_of(subnet) in ("Private", "DualStack")
        if inside or (not diff.after.private and target in ("External", "")):
            put(subnet, "egress", target)


def nat_zones(tree: ManifestTree) -> list[str]:
    """Those whose private subnets need a NAT gateway of the cluster's."""
    return [
        zone_of(subnet)
        for subnet in tree.subnets
        if type_of(subnet) in ("Private", "DualStack")
        and not text(subnet, "id")
        and text(subnet, "egress").partition("-")[0] in ("", "eipalloc")
    ]


def _write_nat_gateway_zone(tree: ManifestTree, single: bool) -> None:
    """kops has no field for this. The zone is named, so that a new zone moves no gateway."""
    metadata, zones = branch(tree.cluster, "metadata"), nat_zones(tree) if single else []
    had = pairs(metadata, "annotations").get(NAT_GATEWAY_ZONE)
    if zones and had not in zones:
        branch(metadata, "annotations")[NAT_GATEWAY_ZONE] = zones[0]
    elif not zones and had is not None:
        del metadata["annotations"][NAT_GATEWAY_ZONE]
        put(metadata, "annotations", metadata["annotations"] or None)


def first_in_each_zone(subnets: list[YamlMap], types: Words) -> list[YamlMap]:
    first: dict[str, YamlMap] = {}
    for subnet in subnets:
        if type_of(subnet) in types:
            first.setdefault(zone_of(subnet), subnet)
    return list(first.values())


def write_cidrs(tree: ManifestTree, vpc: SeenVpc | None) -> None:
    """Write a CIDR for each subnet that has none, where one can be allocated."""
    if get(tree.spec, PATHS["network_id"]) and vpc is None:
        return  # its free space is unknown until there is a plan
    manifest = read([Source("", ManifestTree([tree.cluster]).dump().encode())]).manifest
    if manifest is None:
        return
    if vpc:
        others = tuple(subnet for subnet in vpc.subnets if not is_owned(subnet.tags, tree.name))
        vpc = vpc.model_copy(update={"subnets": others})
    blocks = lay_out(manifest, vpc, {}).cidrs
    for subnet in tree.subnets:
        if "cidr" not in subnet and (block := blocks.get(text(subnet, "name"))):
            subnet["cidr"] = str(block)
        for key in KEY_ORDER:
            if key in subnet:
                subnet[key] = subnet.pop(key)
