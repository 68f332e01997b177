"""Writes choices into a manifest: all of them into a new one, the changed ones into a user's."""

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
from planner.blueprint.manifest_tree import ManifestTree, branch, name_of, text, words
from planner.blueprint.network import write_blocks, write_network
from planner.blueprint.nodes import node_groups_of, write_nodes
from planner.blueprint.overrides import write_overrides
from planner.blueprint.settings import write_key, write_settings
from planner.blueprint.validation import check_choices, shared_vpc, tidy
from planner.findings import Finding
from planner.inventory import Inventory, SeenVpc
from planner.manifest.reader import ManifestError
from planner.manifest.report import shown

NETWORK_CHOICES = (
    *("all_zones", "private", "ipv6", "network_id", "network_cidr"),
    *("subnets", "utility_subnets", "subnet_cidrs"),
)


def new(blueprint: Blueprint, inventory: Inventory | None = None) -> Design:
    """The manifest that kops would make for the same choices. `inventory` shows a shared VPC."""
    choices = _with_vpc(tidy(blueprint), inventory)
    diff = BlueprintDiff(None, choices)
    findings = list(check_choices(diff, inventory))
    if _refused(findings):
        return Design(None, tuple(findings))
    tree, vpc = ManifestTree.blank(), shared_vpc(choices, inventory)
    _write(tree, diff, vpc)
    findings += [*_unknown_subnets(tree, choices), *write_overrides(tree, choices)]
    if _refused(findings):
        return Design(None, tuple(findings))
    try:
        write_blocks(tree, vpc)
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
    """Change only what the changed choices reach; all else stays byte for byte.

    In an `unbuilt` cluster, a change of zones lays out subnets and the control plane anew.
    """
    before, after = tidy(before), tidy(after)
    if before == after:
        return Design(manifest)
    if BlueprintDiff(before, after).touches("subnets", "utility_subnets"):
        after = _with_vpc(after, inventory)
    diff = BlueprintDiff(before, _followed_through(before, after), unbuilt)
    findings = list(check_choices(diff, inventory))
    if _refused(findings):
        return Design(None, tuple(findings))
    vpc = shared_vpc(diff.after, inventory)
    try:
        tree = ManifestTree.of(manifest)
        # If a built subnet's block isn't written out, only a plan can tell what is free.
        blocks_known = unbuilt or all("cidr" in s or "id" in s for s in tree.subnets)
        _write(tree, diff, vpc)
        if diff.touches("sets", "unsets"):
            findings += write_overrides(tree, diff.after)
        if diff.touches(*NETWORK_CHOICES) and blocks_known:
            write_blocks(tree, vpc)
        return Design(None if _refused(findings) else tree.spliced_into(manifest), tuple(findings))
    except ManifestError as error:
        return Design(None, error.findings)


def _refused(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _with_vpc(choices: Blueprint, inventory: Inventory | None) -> Blueprint:
    vpc = shared_vpc(choices, inventory)
    return choices.model_copy(update={"network_id": vpc.id}) if vpc else choices


def _followed_through(before: Blueprint, after: Blueprint) -> Blueprint:
    """Let go of the unchanged choices that only described what has now changed."""
    follows: dict[str, Any] = {}
    if after.network_id != before.network_id:
        follows |= {"network_cidr": (), "subnets": (), "utility_subnets": ()}
    if after.zones != before.zones:
        gone = set(before.zones) - set(after.zones)
        follows["control_plane_zones"] = tuple(
            zone for zone in after.control_plane_zones if zone not in gone
        )
    if len(after.control_plane_zones) > (after.control_plane_count or 0):
        follows["control_plane_count"] = None
    if before.private and not after.private:
        follows |= {"utility_subnets": (), "bastion": False}
        follows["egress"] = tuple(target for target in after.egress[:1] if target == "External")
    if before.bastion and not after.bastion:
        follows["bastion_image"] = ""
    if after.image != before.image:
        follows |= {"control_plane_image": "", "node_image": "", "bastion_image": ""}
    unchanged = {k: v for k, v in follows.items() if getattr(before, k) == getattr(after, k)}
    return after.model_copy(update=unchanged)


def _write(tree: ManifestTree, diff: BlueprintDiff, vpc: SeenVpc | None) -> None:
    subnets_before = {text(subnet, "name") for subnet in tree.subnets}
    control_plane = {name_of(g): "".join(tree.zones_of(g)[:1]) for g in tree.groups("Master")}
    nodes = node_groups_of(tree)

    write_settings(tree, diff)
    write_network(tree, diff, vpc)
    subnets = {text(subnet, "name") for subnet in tree.subnets}
    for group in tree.of_kind("InstanceGroup"):
        homes = words(group, "spec.subnets")
        if gone := set(homes) & (subnets_before - subnets):
            branch(group, "spec")["subnets"] = [name for name in homes if name not in gone]
    write_group_settings(tree, diff)
    write_control_plane(tree, diff, control_plane)
    write_etcd(tree, diff, set(control_plane))
    write_nodes(tree, diff, nodes)
    write_bastion(tree, diff, subnets - subnets_before)
    write_key(tree, diff)


def _unknown_subnets(tree: ManifestTree, choices: Blueprint) -> Iterator[Finding]:
    names = [text(subnet, "name") for subnet in tree.subnets]
    for name in choices.subnet_cidrs:
        if name not in names:
            message = f"There is a block for {shown(name)}, but no subnet of that name."
            fix = f"The subnets are {', '.join(names)}."
            yield place_of("subnet_cidrs").error("invalid-choice", message, fix)
