"""The control plane, its etcd members and the bastion."""

from collections import Counter
from copy import deepcopy
from itertools import count
from os.path import commonprefix

from planner.blueprint.choices import Blueprint
from planner.blueprint.diff import BlueprintDiff
from planner.blueprint.manifest_tree import (
    ManifestTree,
    YamlMap,
    branch,
    entries,
    get,
    merge,
    name_of,
    put,
    text,
    type_of,
    words,
    zone_of,
)
from planner.blueprint.network import MAIN, first_in_each_zone
from planner.blueprint.settings import group_settings, write_instance_types


def write_group_settings(tree: ManifestTree, diff: BlueprintDiff) -> None:
    if diff.before is None:
        return
    for role in ("Master", "Node", "Bastion"):
        before, after = group_settings(diff.before, role), group_settings(diff.after, role)
        for group in tree.groups(role):
            merge(branch(group, "spec"), before, after)
    if diff.touches("control_plane_size"):
        for group in tree.groups("Master"):
            write_instance_types(branch(group, "spec"), diff.after.control_plane_size)


def add_group(
    tree: ManifestTree,
    choices: Blueprint,
    role: str,
    name: str,
    subnets: list[str],
    template: YamlMap | None,
) -> YamlMap:
    """Add an instance group of size one, or a copy of `template`, and return its spec."""
    if template:
        spec = deepcopy(branch(template, "spec"))
        spec.pop("zones", None)
        if isinstance(labels := spec.get("nodeLabels"), dict):
            labels |= {key: name for key, value in labels.items() if value == name_of(template)}
    else:
        spec = {"role": role, "machineType": "t3.micro", "minSize": 1, "maxSize": 1}
        if role == "Master":
            write_instance_types(spec, choices.control_plane_size)
        spec |= group_settings(choices, role)
    spec["subnets"] = subnets
    tree.add("InstanceGroup", name, spec)
    return spec


def write_control_plane(
    tree: ManifestTree, diff: BlueprintDiff, zones_before: dict[str, str]
) -> None:
    """`zones_before` has each instance group's zone from before subnets were removed."""
    choices = diff.after
    groups = tree.groups("Master")
    template = groups[0] if groups else None
    types = ("DualStack",) if choices.ipv6 and choices.private else (*MAIN, "DualStack")
    subnets = first_in_each_zone(tree.subnets, types)
    subnet_names = {zone_of(subnet): text(subnet, "name") for subnet in subnets}
    if diff.touches("private", "ipv6"):
        for group in groups:
            if subnet_name := subnet_names.get(zones_before[name_of(group)]):
                branch(group, "spec")["subnets"] = [subnet_name]
    if not diff.touches("control_plane_count", "control_plane_zones", "zones"):
        return

    wanted = _control_plane_zones(diff, [zones_before[name_of(group)] for group in groups])
    missing = Counter(wanted)
    for group in groups:
        zone = zones_before[name_of(group)]
        missing[zone] -= 1
        if missing[zone] < 0:
            tree.remove(group)
    for zone in wanted:
        if missing[zone] > 0:
            missing[zone] -= 1
            name = _free_name(tree, zone, numbered=len(wanted) > len(set(wanted)))
            add_group(tree, choices, "Master", name, [subnet_names.get(zone, zone)], template)


def _control_plane_zones(diff: BlueprintDiff, present: list[str]) -> list[str]:
    """A zone for each node: in turn, but a node that runs stays where it is if it can."""
    choices = diff.after
    zones = choices.control_plane_zones or choices.zones
    size = choices.control_plane_count or len(choices.control_plane_zones) or 1
    if diff.unbuilt or diff.touches("control_plane_zones"):
        return [zones[index % len(zones)] for index in range(size)]
    if not diff.touches("control_plane_count"):
        size = len(present)
    placed = [zone for zone in present if zone not in diff.removed_zones][:size]
    while len(placed) < size:
        placed.append(min(zones, key=placed.count))
    return placed


def _free_name(tree: ManifestTree, zone: str, *, numbered: bool) -> str:
    taken = {name_of(group) for group in tree.of_kind("InstanceGroup")}
    plain = f"control-plane-{zone}"
    if not numbered and plain not in taken:
        return plain
    return next(name for index in count(1) if (name := f"{plain}-{index}") not in taken)


def write_etcd(tree: ManifestTree, diff: BlueprintDiff, groups_before: set[str]) -> None:
    choices = diff.after
    groups = [name_of(group) for group in tree.groups("Master")]
    had = _etcd_names(diff.before) if diff.before else []
    wanted = _etcd_names(choices)
    clusters = entries(tree.spec, "etcdClusters")
    clusters = [c for c in clusters if text(c, "name") in wanted or text(c, "name") not in had]
    present = [text(cluster, "name") for cluster in clusters]
    clusters += [{"name": name} for name in wanted if name not in had and name not in present]
    for cluster in clusters:
        members = entries(cluster, "etcdMembers")
        if diff.before:
            for member in members:
                merge(member, _volume_settings(diff.before), _volume_settings(choices))
        template = members[0] if members else _volume_settings(choices)
        gone = groups_before - set(groups)
        members = [member for member in members if text(member, "instanceGroup") not in gone]
        for group, name in zip(groups, _member_names(groups), strict=True):
            if group not in groups_before or text(cluster, "name") not in present:
                taken = any(text(member, "name") == name for member in members)
                own = {"name": group if taken else name, "instanceGroup": group}
                members.append(own | deepcopy(template) | own)
        if members != entries(cluster, "etcdMembers"):
            cluster["etcdMembers"] = members
    if clusters != entries(tree.spec, "etcdClusters"):
        tree.spec["etcdClusters"] = clusters


def _etcd_names(choices: Blueprint) -> list[str]:
    extra = ["cilium"] if choices.networking == "cilium-etcd" else []
    return list(dict.fromkeys([*choices.etcd_clusters, *extra]))


def _volume_settings(choices: Blueprint) -> YamlMap:
    settings: YamlMap = {"encryptedVolume": choices.encrypt_etcd_storage}
    put(settings, "volumeType", choices.etcd_storage_type)
    return settings


def _member_names(groups: list[str]) -> list[str]:
    """The suffixes that differ: "a" and "b", or "etcd-1" and "etcd-2" within one zone."""
    names = [group.removeprefix("control-plane-").removeprefix("master-") for group in groups]
    prefix = commonprefix(names)  # noqa: RUF071 (letter by letter is what kops does)
    shared = min(len(prefix), min(map(len, names), default=1) - 1)
    tails = [name[shared:] for name in names]
    return [f"etcd-{tail}" if tail[:1].isdigit() else tail for tail in tails]


def write_bastion(tree: ManifestTree, diff: BlueprintDiff, added_subnets: set[str]) -> None:
    choices = diff.after
    types = ("DualStack",) if choices.ipv6 and choices.private else MAIN
    subnet_names = [text(s, "name") for s in tree.subnets if type_of(s) in types]
    groups = tree.groups("Bastion")
    if diff.touches("bastion") and not choices.bastion:
        for group in groups:
            tree.remove(group)
        if isinstance(topology := get(tree.spec, "topology"), dict):
            topology.pop("bastion", None)
            put(tree.spec, "topology", topology or None)
    elif diff.touches("bastion") and not groups:
        add_group(tree, choices, "Bastion", tree.free_name("bastions"), subnet_names, None)
    elif added_subnets or diff.touches("all_zones", "private", "ipv6"):
        for group in groups:
            present = words(group, "spec.subnets")
            in_all_subnets = set(subnet_names) - added_subnets <= set(present)
            if not present or in_all_subnets or diff.touches("ipv6"):
                branch(group, "spec")["subnets"] = subnet_names
