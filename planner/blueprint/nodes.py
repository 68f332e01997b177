"""The instance groups of worker nodes."""

from copy import deepcopy

from planner.blueprint.choices import Blueprint, GroupDetails, NodeGroup, Words
from planner.blueprint.control_plane import add_group
from planner.blueprint.diff import BlueprintDiff
from planner.blueprint.manifest_tree import (
    ManifestTree,
    YamlMap,
    branch,
    name_of,
    number,
    pairs,
    put,
    text,
    type_of,
    words,
    zone_of,
)
from planner.blueprint.network import MAIN
from planner.blueprint.settings import write_instance_types
from planner.manifest.identity import CLUSTER_LABEL
from planner.names import GROUP_TAG


def node_groups_of(tree: ManifestTree) -> tuple[NodeGroup, ...]:
    every_zone = {zone_of(subnet) for subnet in tree.subnets}
    groups = []
    for group in tree.groups("Node"):
        name, zones = name_of(group), tree.zones_of(group)
        low, high = _sizes(group)
        spans_all = set(zones) == every_zone and not name.endswith(zones)
        groups.append(
            NodeGroup(
                name=name,
                machine_types=machine_types(group),
                min_size=low,
                max_size=high,
                zones=() if spans_all else zones,
            )
        )
    return tuple(groups)


def _sizes(group: YamlMap) -> tuple[int, int]:
    """With kops' defaults."""
    low, high = number(group, "spec.minSize"), number(group, "spec.maxSize")
    low = 2 if low is None else low
    return low, max(low, 2) if high is None else high


def machine_types(group: YamlMap) -> Words:
    named = (name.strip() for name in text(group, "spec.machineType").split(","))
    mixed = words(group, "spec.mixedInstancesPolicy.instances")
    return tuple(dict.fromkeys(filter(None, [*named, *mixed])))


def write_nodes(tree: ManifestTree, diff: BlueprintDiff, present: tuple[NodeGroup, ...]) -> None:
    """`present` is what the manifest had before subnets were removed."""
    choices = diff.after
    before = {group.name: group for group in _chosen_before(diff, present)}
    wanted = {group.name: group for group in _wanted(diff, tuple(before.values()))}
    documents = {name_of(group): group for group in tree.groups("Node")}
    originals = {name: _original(documents, each) for name, each in choices.group_details.items()}
    for name in before.keys() - wanted.keys():
        if name in documents:
            tree.remove(documents[name])
    for name, group in wanted.items():
        if original := originals.get(name):
            if name in documents:
                tree.remove(documents[name])
            _add_copy(tree, choices, group, original)
        elif name in documents:
            _update(tree, diff, documents[name], before.get(name, NodeGroup(name=name)), group)
        elif name not in before:
            _add(tree, choices, group)
    if before and (wanted or not diff.touches("node_groups")):
        _fill_added_zones(tree, diff, documents)
    total = choices.node_count if diff.touches("node_count") else None
    if before and total is not None and choices.node_groups in (None, tuple(before.values())):
        spread = _spread(list(node_groups_of(tree)), total)
        for document, group in zip(tree.groups("Node"), spread, strict=True):
            _resize(document, group)
    if diff.touches("instance_manager"):
        _write_manager(tree, diff)


def _add(tree: ManifestTree, choices: Blueprint, group: NodeGroup) -> None:
    spec = add_group(tree, choices, "Node", group.name, _subnets_for(tree, group, choices), None)
    write_instance_types(spec, group.machine_types or choices.node_size)
    spec.update(minSize=group.min_size, maxSize=group.max_size)
    if choices.instance_manager == "karpenter":
        spec["manager"] = "Karpenter"


def _original(documents: dict[str, YamlMap], details: GroupDetails) -> YamlMap | None:
    """A copy of the document that a duplicate starts from, before any edit reaches it."""
    if details.copy_from and details.copy_of not in documents:
        documents = {name_of(g): g for g in ManifestTree.of(details.copy_from).groups("Node")}
    return deepcopy(documents.get(details.copy_of)) if details.copy_of else None


def _add_copy(tree: ManifestTree, choices: Blueprint, group: NodeGroup, document: YamlMap) -> None:
    original, metadata, spec = name_of(document), document["metadata"], branch(document, "spec")
    metadata["name"] = group.name
    for key in ("creationTimestamp", "generation"):
        metadata.pop(key, None)
    if CLUSTER_LABEL in pairs(metadata, "labels"):
        metadata["labels"][CLUSTER_LABEL] = tree.name
    relabel(document, original)
    if group.machine_types and group.machine_types != machine_types(document):
        write_instance_types(spec, group.machine_types)
    _resize(document, group)
    subnets = _updated_subnets(tree, document, group, choices)
    if tuple(subnets) != words(spec, "subnets"):
        spec.pop("zones", None)
        spec["subnets"] = subnets
    tree.documents.append(document)


def relabel(duplicate: YamlMap, original: str) -> None:
    """kops' label names a node's own instance group."""
    if pairs(duplicate, "spec.nodeLabels").get(GROUP_TAG) == original:
        duplicate["spec"]["nodeLabels"][GROUP_TAG] = name_of(duplicate)


def _update(
    tree: ManifestTree, diff: BlueprintDiff, document: YamlMap, old: NodeGroup, group: NodeGroup
) -> None:
    choices, spec = diff.after, branch(document, "spec")
    if group.machine_types != old.machine_types:
        write_instance_types(spec, group.machine_types or choices.node_size)
    if (group.min_size, group.max_size) != (old.min_size, old.max_size):
        _resize(document, group)
    moved = set(group.zones or choices.zones) != set(old.zones or _zones_before(diff))
    if moved or (diff.touches("private", "ipv6", "network_cidr") and not spec.get("subnets")):
        spec["subnets"] = _updated_subnets(tree, document, group, choices)


def _resize(document: YamlMap, group: NodeGroup) -> None:
    """Only the size that differs, and in turn, as an absent maxSize follows minSize."""
    if _sizes(document)[0] != group.min_size:
        branch(document, "spec")["minSize"] = group.min_size
    if _sizes(document)[1] != group.max_size:
        branch(document, "spec")["maxSize"] = group.max_size


def _fill_added_zones(
    tree: ManifestTree, diff: BlueprintDiff, documents: dict[str, YamlMap]
) -> None:
    """Give nodes to each added zone that no instance group reaches."""
    choices = diff.after
    reached = {zone for group in tree.groups("Node") for zone in tree.zones_of(group)}
    # Only a zone's general group is copied: another may have taints or a purpose of its own.
    sibling = next((documents[name] for name in _zonal_names(diff) if name in documents), None)
    for zone in diff.added_zones:
        if zone in reached or zone not in choices.zones:
            continue
        group = NodeGroup(name=tree.free_name(f"nodes-{zone}"), zones=(zone,))
        if sibling is None:
            _add(tree, choices, group)
            continue
        subnets = _subnets_for(tree, group, choices)
        spec = add_group(tree, choices, "Node", group.name, subnets, sibling)
        if _sizes(sibling)[1] == 0:
            spec.update(minSize=1, maxSize=1)


def _zones_before(diff: BlueprintDiff) -> Words:
    return diff.before.zones if diff.before else ()


def _zonal_names(diff: BlueprintDiff) -> list[str]:
    return [f"nodes-{zone}" for zone in _zones_before(diff)]


def _chosen_before(diff: BlueprintDiff, present: tuple[NodeGroup, ...]) -> tuple[NodeGroup, ...]:
    chosen = diff.before.node_groups if diff.before else ()
    return present if chosen is None else chosen


def _wanted(diff: BlueprintDiff, before: tuple[NodeGroup, ...]) -> list[NodeGroup]:
    choices = diff.after
    rows_chosen = choices.node_groups is not None and (
        diff.before is None or choices.node_groups != before
    )
    if not (before or rows_chosen) and diff.touches("node_count"):
        return _default_groups(choices)
    groups = list(before if choices.node_groups is None else choices.node_groups)
    groups = [
        group.model_copy(update={"zones": zones})
        for group in groups
        if (zones := tuple(z for z in group.zones if z not in diff.removed_zones))
        or not group.zones
    ]
    if diff.before is None:
        return groups
    if diff.touches("node_size"):
        had = {group.name: group.machine_types for group in before}
        groups = [
            g.model_copy(update={"machine_types": choices.node_size})
            if g.machine_types == had.get(g.name)
            else g
            for g in groups
        ]
    return groups


def _default_groups(choices: Blueprint) -> list[NodeGroup]:
    total = len(choices.zones) if choices.node_count is None else choices.node_count
    if choices.instance_manager == "karpenter":
        return [NodeGroup(name="nodes", min_size=total, max_size=total)]
    groups = [NodeGroup(name=f"nodes-{zone}", zones=(zone,)) for zone in choices.zones]
    return _spread(groups, total) if total else []


def _spread(groups: list[NodeGroup], total: int) -> list[NodeGroup]:
    """Divide the nodes evenly, with any remainder first. A maxSize above minSize is kept."""
    spread = []
    for index, group in enumerate(groups):
        size = total // len(groups) + (index < total % len(groups))
        high = max(size, group.max_size) if group.max_size > group.min_size else size
        spread.append(group.model_copy(update={"min_size": size, "max_size": high}))
    return spread


def _subnets_for(tree: ManifestTree, group: NodeGroup, choices: Blueprint) -> list[str]:
    """Where a zone has subnets in secondary CIDRs, its nodes use only those."""
    names = []
    for zone in group.zones or choices.all_zones:
        subnets = [s for s in tree.subnets if zone_of(s) == zone and type_of(s) in MAIN]
        wanted_type = [s for s in subnets if (type_of(s) == "Private") == choices.private]
        secondary = [s for s in subnets if text(s, "cidr") in choices.network_cidr[1:]]
        chosen = secondary if secondary and group.zones else (wanted_type or subnets)
        names += [text(subnet, "name") for subnet in chosen]
    return names


def _updated_subnets(
    tree: ManifestTree, document: YamlMap, group: NodeGroup, choices: Blueprint
) -> list[str]:
    zones_by_name = {text(subnet, "name"): zone_of(subnet) for subnet in tree.subnets}
    zones = group.zones or choices.all_zones
    kept = [name for name in words(document, "spec.subnets") if zones_by_name.get(name) in zones]
    covered = {zones_by_name[name] for name in kept}
    wanted = _subnets_for(tree, group, choices)
    return kept + [name for name in wanted if zones_by_name[name] not in covered]


def _write_manager(tree: ManifestTree, diff: BlueprintDiff) -> None:
    choices = diff.after
    karpenter = choices.instance_manager == "karpenter"
    for group in tree.groups("Node"):
        spec = branch(group, "spec")
        put(spec, "manager", "Karpenter" if karpenter else None)
        if karpenter and diff.before is None and choices.node_groups is None:
            put(spec, "minSize", choices.node_count or None)  # Karpenter chooses the rest
            put(spec, "maxSize", None)
