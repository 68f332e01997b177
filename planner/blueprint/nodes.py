"""The groups of worker nodes."""

from planner.blueprint.choices import Blueprint, NodeGroup, Words
from planner.blueprint.draft import Draft, Tree, branch, merge, name_of, number, put, text, words
from planner.blueprint.machines import add_group
from planner.blueprint.network import MAIN
from planner.blueprint.settings import machine_settings
from planner.blueprint.shift import Shift


def node_groups_of(draft: Draft) -> tuple[NodeGroup, ...]:
    every_zone = {text(subnet, "zone") for subnet in draft.subnets}
    groups = []
    for group in draft.groups("Node"):
        name, zones = name_of(group), draft.zones_of(group)
        low, high = number(group, "spec.minSize"), number(group, "spec.maxSize")
        low = 2 if low is None else low
        spans_all = set(zones) == every_zone and not name.endswith(zones)
        groups.append(
            NodeGroup(
                name=name,
                machine_types=machine_types(group),
                min_size=low,
                max_size=max(low, 2) if high is None else high,
                zones=() if spans_all else zones,
            )
        )
    return tuple(groups)


def machine_types(group: Tree) -> Words:
    named = (name.strip() for name in text(group, "spec.machineType").split(","))
    mixed = words(group, "spec.mixedInstancesPolicy.instances")
    return tuple(dict.fromkeys(filter(None, [*named, *mixed])))


def write_nodes(draft: Draft, shift: Shift, present: tuple[NodeGroup, ...]) -> None:
    """`present` is what the manifest had before subnets left."""
    choices = shift.after
    before = {group.name: group for group in _chosen_before(shift, present)}
    wanted = {group.name: group for group in _wanted(shift, tuple(before.values()))}
    documents = {name_of(group): group for group in draft.groups("Node")}
    sibling = next((documents[name] for name in _zonal_names(shift) if name in documents), None)
    for name in before.keys() - wanted.keys():
        if name in documents:
            draft.remove(documents[name])
    for name, group in wanted.items():
        types = group.machine_types or choices.node_size
        if name not in documents:
            if name not in before:
                like = sibling if name.removeprefix("nodes-") in shift.added_zones else None
                spec = add_group(draft, choices, "Node", name, _homes(draft, group, choices), like)
                merge(spec, {}, machine_settings(types))
                spec.update(minSize=group.min_size, maxSize=group.max_size)
            continue
        spec, old = branch(documents[name], "spec"), before.get(name, NodeGroup(name=name))
        if group.machine_types != old.machine_types:
            merge(spec, machine_settings(old.machine_types), machine_settings(types))
        if (group.min_size, group.max_size) != (old.min_size, old.max_size):
            spec.update(minSize=group.min_size, maxSize=group.max_size)
        moved = set(group.zones or choices.zones) != set(old.zones or _zones_before(shift))
        if moved or (shift.touches("private", "ipv6", "network_cidr") and not spec.get("subnets")):
            spec["subnets"] = _kept_and_new_homes(draft, documents[name], group, choices)
    if shift.touches("instance_manager"):
        _write_manager(draft, shift)


def _zones_before(shift: Shift) -> Words:
    return shift.before.zones if shift.before else ()


def _zonal_names(shift: Shift) -> list[str]:
    return [f"nodes-{zone}" for zone in _zones_before(shift)]


def _chosen_before(shift: Shift, present: tuple[NodeGroup, ...]) -> tuple[NodeGroup, ...]:
    chosen = shift.before.node_groups if shift.before else ()
    return present if chosen is None else chosen


def _wanted(shift: Shift, before: tuple[NodeGroup, ...]) -> list[NodeGroup]:
    choices = shift.after
    rows_chosen = choices.node_groups is not None and (
        shift.before is None or choices.node_groups != before
    )
    if not (before or rows_chosen) and shift.touches("node_count"):
        return _kops_groups(choices)
    groups = list(before if choices.node_groups is None else choices.node_groups)
    by_name = {group.name: group for group in groups}
    zonal = _zonal_names(shift)
    if zonal and all(name in by_name for name in zonal):
        groups += [
            by_name[zonal[0]].model_copy(update={"name": f"nodes-{zone}", "zones": (zone,)})
            for zone in shift.added_zones
            if zone in choices.zones and f"nodes-{zone}" not in by_name
        ]
    groups = [
        group.model_copy(update={"zones": zones})
        for group in groups
        if (zones := tuple(z for z in group.zones if z not in shift.removed_zones))
        or not group.zones
    ]
    if shift.before is None:
        return groups
    if shift.touches("node_size"):
        had = {group.name: group.machine_types for group in before}
        groups = [
            g.model_copy(update={"machine_types": choices.node_size})
            if g.machine_types == had.get(g.name)
            else g
            for g in groups
        ]
    if choices.node_count is not None and shift.touches("node_count") and not rows_chosen:
        return _spread(groups, choices.node_count)
    return groups


def _kops_groups(choices: Blueprint) -> list[NodeGroup]:
    total = len(choices.zones) if choices.node_count is None else choices.node_count
    if choices.instance_manager == "karpenter":
        return [NodeGroup(name="nodes", min_size=total, max_size=total)]
    groups = [NodeGroup(name=f"nodes-{zone}", zones=(zone,)) for zone in choices.zones]
    return _spread(groups, total) if total else []


def _spread(groups: list[NodeGroup], total: int) -> list[NodeGroup]:
    """Share the nodes out, the first groups taking any remainder. Room to grow stays."""
    spread = []
    for index, group in enumerate(groups):
        size = total // len(groups) + (index < total % len(groups))
        high = max(size, group.max_size) if group.max_size > group.min_size else size
        spread.append(group.model_copy(update={"min_size": size, "max_size": high}))
    return spread


def _homes(draft: Draft, group: NodeGroup, choices: Blueprint) -> list[str]:
    """The group's subnets. Where a zone has further ranges, its nodes take only those."""
    homes = []
    for zone in group.zones or choices.all_zones:
        subnets = [s for s in draft.subnets if text(s, "zone") == zone and text(s, "type") in MAIN]
        wanted_type = [s for s in subnets if (text(s, "type") == "Private") == choices.private]
        further = [s for s in subnets if text(s, "cidr") in choices.network_cidr[1:]]
        chosen = further if further and group.zones else (wanted_type or subnets)
        homes += [text(subnet, "name") for subnet in chosen]
    return homes


def _kept_and_new_homes(
    draft: Draft, document: Tree, group: NodeGroup, choices: Blueprint
) -> list[str]:
    zone_of = {text(subnet, "name"): text(subnet, "zone") for subnet in draft.subnets}
    zones = group.zones or choices.all_zones
    kept = [name for name in words(document, "spec.subnets") if zone_of.get(name) in zones]
    covered = {zone_of[name] for name in kept}
    return kept + [name for name in _homes(draft, group, choices) if zone_of[name] not in covered]


def _write_manager(draft: Draft, shift: Shift) -> None:
    choices = shift.after
    karpenter = choices.instance_manager == "karpenter"
    for group in draft.groups("Node"):
        spec = branch(group, "spec")
        put(spec, "manager", "Karpenter" if karpenter else None)
        if karpenter and shift.before is None and choices.node_groups is None:
            put(spec, "minSize", choices.node_count or None)  # Karpenter chooses the rest
            put(spec, "maxSize", None)
