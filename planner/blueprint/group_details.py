"""An instance group's Spot mix, taints, labels, root volume, image and subnets."""

from collections.abc import Iterator

from planner.blueprint.choices import GroupDetails
from planner.blueprint.diff import BlueprintDiff, place_of
from planner.blueprint.manifest_tree import (
    ManifestTree,
    YamlMap,
    branch,
    get,
    name_of,
    number,
    pairs,
    put,
    text,
    words,
)
from planner.blueprint.nodes import machine_types, relabel
from planner.blueprint.settings import MIXED, all_spot, mixed_policy
from planner.findings import Finding
from planner.manifest.report import listed, shown

KEYS = {
    "max_price": "maxPrice",
    "taints": "taints",
    "volume_size": "rootVolumeSize",
    "volume_type": "rootVolumeType",
    "image": "image",
    "subnets": "subnets",
}
POLICY_KEYS = {"on_demand_base": "onDemandBase", "on_demand_above_base": "onDemandAboveBase"}


def group_details_of(manifest: str) -> dict[str, GroupDetails]:
    """By the name of each instance group of nodes. Raises ManifestError as `blueprint_of` does."""
    groups = ManifestTree.of(manifest).groups("Node")
    return {name_of(group): _read(branch(group, "spec")) for group in groups}


def _read(spec: YamlMap) -> GroupDetails:
    base, above_base = (number(spec, f"{MIXED}.{key}") for key in POLICY_KEYS.values())
    return GroupDetails(
        on_demand_base=base,
        on_demand_above_base=0 if all_spot(spec) else above_base,
        max_price=text(spec, KEYS["max_price"]),
        taints=words(spec, KEYS["taints"]),
        labels=pairs(spec, "nodeLabels"),
        volume_size=number(spec, KEYS["volume_size"]),
        volume_type=text(spec, KEYS["volume_type"]),
        image=text(spec, KEYS["image"]),
        subnets=words(spec, KEYS["subnets"]),
    )


def write_group_details(tree: ManifestTree, diff: BlueprintDiff) -> Iterator[Finding]:
    groups = {name_of(group): group for group in tree.groups("Node")}
    subnets = [text(subnet, "name") for subnet in tree.subnets]
    for name, details in diff.after.group_details.items():
        if name not in groups:
            message = f"There is no instance group of nodes named {shown(name)}."
            yield place_of("node_groups").error("invalid-choice", message, "Add it first.")
        elif other := [subnet for subnet in details.subnets if subnet not in subnets]:
            message = f"{shown(name)} uses the subnet {shown(other[0])}, which the cluster lacks."
            fix = f"Use {listed(subnets, 'or')}."
            yield place_of("node_groups").error("choices-clash", message, fix)
        else:
            _write(groups[name], details)


def _write(group: YamlMap, details: GroupDetails) -> None:
    spec = branch(group, "spec")
    had = _read(spec)
    for name, key in KEYS.items():
        value = getattr(details, name)
        if name in details.model_fields_set and value != getattr(had, name):
            put(spec, key, list(value) or None if isinstance(value, tuple) else value)
    if "labels" in details.model_fields_set and details.labels != had.labels:
        # An unchanged value keeps its spelling, such as an unquoted `true`.
        same = (key for key, value in had.labels.items() if details.labels.get(key) == value)
        kept = {key: spec["nodeLabels"][key] for key in same}
        put(spec, "nodeLabels", details.labels | kept or None)
        if details.copy_of:
            relabel(group, details.copy_of)
    _write_mix(group, details)


def _write_mix(group: YamlMap, details: GroupDetails) -> None:
    spec = group["spec"]
    for name, key in POLICY_KEYS.items():
        value = getattr(details, name)
        if name not in details.model_fields_set or value == getattr(_read(spec), name):
            continue
        if get(spec, MIXED) is None and (types := machine_types(group)):
            mixed_policy(spec)["instances"] = list(types)
        put(mixed_policy(spec), key, value)
