"""Writes choices into a manifest: all of them into a new one, the changed ones into a user's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from planner.blueprint.choices import Blueprint
from planner.blueprint.control_plane import (
    write_bastion,
    write_control_plane,
    write_etcd,
    write_group_settings,
)
from planner.blueprint.diff import BlueprintDiff, Design, place_of
from planner.blueprint.group_details import write_group_details
from planner.blueprint.manifest_tree import ManifestTree, branch, name_of, text, words
from planner.blueprint.network import VPC_TARGETS, nat_zones, write_cidrs, write_network
from planner.blueprint.nodes import node_groups_of, write_nodes
from planner.blueprint.overrides import write_overrides
from planner.blueprint.settings import write_key, write_settings
from planner.blueprint.validation import check_choices, normalise, shared_vpc
from planner.findings import Finding
from planner.inventory import Inventory, SeenVpc
from planner.manifest.reader import ManifestError
from planner.manifest.report import shown

NETWORK_CHOICES = (
    *("all_zones", "private", "ipv6", "network_id", "network_cidr"),
    *("subnets", "utility_subnets", "subnet_cidrs"),
)


def new(blueprint: Blueprint, inventory: Inventory | None = None) -> Design:
    """The manifest that kops would write for the same choices. `inventory` shows a shared VPC."""
    choices = _with_vpc(normalise(blueprint), inventory)
    diff = BlueprintDiff(None, choices)
    findings = list(check_choices(diff, inventory))
    if _has_errors(findings):
        return Design(None, tuple(findings))
    tree, vpc = ManifestTree.blank(), shared_vpc(choices, inventory)
    _write(tree, diff, vpc)
    findings += [*_misfits(tree, diff), *write_group_details(tree, diff)]
    findings += write_overrides(tree, choices)
    if _has_errors(findings):
        return Design(None, tuple(findings))
    try:
        write_cidrs(tree, vpc)
        return Design(tree.dump(), tuple(findings))
    except ManifestError as error:
        return Design(None, error.findings)


def revise(
    manifest: str,
    before: Blueprint,
    after: Blueprint,
    inventory: Inventory | None = None,
    *,
    unbuilt: bool = False,
) -> Design:
    """Change only the fields that the changed choices affect; all else stays byte for byte.

    In an `unbuilt` cluster, a change of zones lays out subnets and the control plane anew.
    """
    before, after = normalise(before), normalise(after)
    if before == after:
        return Design(manifest)
    if BlueprintDiff(before, after).touches("subnets", "utility_subnets"):
        after = _with_vpc(after, inventory)
    diff = BlueprintDiff(before, _clear_dependent_choices(before, after), unbuilt)
    findings = list(check_choices(diff, inventory))
    if _has_errors(findings):
        return Design(None, tuple(findings))
    vpc = shared_vpc(diff.after, inventory)
    try:
        tree = ManifestTree.of(manifest)
        # If a built subnet's CIDR isn't in the manifest, only a plan can tell what is free.
        cidrs_known = unbuilt or all("cidr" in s or "id" in s for s in tree.subnets)
        _write(tree, diff, vpc)
        findings += _misfits(tree, diff)
        if diff.touches("group_details"):
            findings += write_group_details(tree, diff)
        if diff.touches("sets", "unsets"):
            findings += write_overrides(tree, diff.after)
        if diff.touches(*NETWORK_CHOICES) and cidrs_known:
            write_cidrs(tree, vpc)
        revised = None if _has_errors(findings) else tree.spliced_into(manifest)
        return Design(revised, tuple(findings))
    except ManifestError as error:
        return Design(None, error.findings)


def _has_errors(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _with_vpc(choices: Blueprint, inventory: Inventory | None) -> Blueprint:
    vpc = shared_vpc(choices, inventory)
    return choices.model_copy(update={"network_id": vpc.id}) if vpc else choices


def _clear_dependent_choices(before: Blueprint, after: Blueprint) -> Blueprint:
    """Reset the unchanged choices that depended on one that has changed."""
    cleared: dict[str, Any] = {}
    if after.network_id != before.network_id:
        cleared |= {"network_cidr": (), "subnets": (), "utility_subnets": ()}
        if any(target.startswith(VPC_TARGETS) for target in after.egress):
            kept = tuple("" if each.startswith(VPC_TARGETS) else each for each in after.egress)
            cleared["egress"] = kept if any(kept) else ()
    if after.zones != before.zones:
        gone = set(before.zones) - set(after.zones)
        cleared["control_plane_zones"] = tuple(
            z for z in after.control_plane_zones if z not in gone
        )
    if len(after.control_plane_zones) > (after.control_plane_count or 0):
        cleared["control_plane_count"] = None
    if before.private and not after.private:
        cleared |= {"utility_subnets": (), "bastion": False}
        cleared["egress"] = tuple(target for target in after.egress[:1] if target == "External")
    if before.bastion and not after.bastion:
        cleared["bastion_image"] = ""
    if after.image != before.image:
        cleared |= {"control_plane_image": "", "node_image": "", "bastion_image": ""}
    unchanged = {k: v for k, v in cleared.items() if getattr(before, k) == getattr(after, k)}
    return after.model_copy(update=unchanged)


def _write(tree: ManifestTree, diff: BlueprintDiff, vpc: SeenVpc | None) -> None:
    subnets_before = {text(subnet, "name") for subnet in tree.subnets}
    control_plane = {name_of(g): "".join(tree.zones_of(g)[:1]) for g in tree.groups("Master")}
    nodes = node_groups_of(tree)

    write_settings(tree, diff)
    write_network(tree, diff, vpc)
    subnets = {text(subnet, "name") for subnet in tree.subnets}
    for group in tree.of_kind("InstanceGroup"):
        names = words(group, "spec.subnets")
        if gone := set(names) & (subnets_before - subnets):
            branch(group, "spec")["subnets"] = [name for name in names if name not in gone]
    write_group_settings(tree, diff)
    write_control_plane(tree, diff, control_plane)
    write_etcd(tree, diff, set(control_plane))
    write_nodes(tree, diff, nodes)
    write_bastion(tree, diff, subnets - subnets_before)
    write_key(tree, diff)


def _misfits(tree: ManifestTree, diff: BlueprintDiff) -> Iterator[Finding]:
    """The changed choices that don't fit the rest of the manifest."""
    before = diff.before or Blueprint()
    if diff.after.single_nat_gateway and not (before.single_nat_gateway or nat_zones(tree)):
        message = "The cluster creates no NAT gateway: only new private subnets get one."
        fix = "Turn this off, or use the private topology without existing subnets or egress."
        yield place_of("single_nat_gateway").error("choices-clash", message, fix)
    ids = {text(subnet, "name"): text(subnet, "id") for subnet in tree.subnets}
    for name, cidr in diff.after.subnet_cidrs.items():
        if before.subnet_cidrs.get(name) == cidr:
            continue
        if name not in ids:
            message = f"A CIDR is given for {shown(name)}, but no subnet has that name."
            fix = f"The subnets are {', '.join(ids)}."
            yield place_of("subnet_cidrs").error("invalid-choice", message, fix)
        elif ids[name] and diff.before:
            message = f"{shown(name)} is the existing {ids[name]}, whose CIDR block can't be set."
            yield place_of("subnet_cidrs").error("choices-clash", message, "Remove its entry.")
    names = Counter(name_of(group).lower() for group in tree.of_kind("InstanceGroup"))
    had = {group.name for group in before.node_groups or ()}
    for group in diff.after.node_groups or ():
        if group.name not in had and names[group.name.lower()] > 1:
            message = f"Another instance group is already named {shown(group.name)}."
            yield place_of("node_groups").error("duplicate-group", message, "Choose another name.")
