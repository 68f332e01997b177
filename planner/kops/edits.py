"""The step from one manifest to another, as kops would take it. It calls no AWS.

Both manifests are built as Sheerplan would build them, so what differs only between the tools is
the same on both sides. What is left is then put in the terms of kops.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from planner.boot.versions import Version
from planner.comparing import compare_requests
from planner.engine.diff import TOOL_TAGS
from planner.findings import Finding, ordered
from planner.kinds import KINDS
from planner.kinds.boot.api_dns_record import ApiDnsRecord
from planner.kinds.boot.base import StoredObjects
from planner.kinds.ec2.key_pairs import KeyPair
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.iam.policies import RolePolicy
from planner.kinds.s3 import Bucket, StateObjects
from planner.kops.rolling import Reach, reach_of
from planner.manifest.differences import documents
from planner.manifest.models import Manifest
from planner.manifest.reader import Source
from planner.names import IAM_PREFIXES
from planner.planning import Request
from planner.plans import FieldChange, Item, Plan, Risk, SettingChange

TEMPLATE = LaunchTemplate.stored_name
USER_DATA = FieldChange(
    name="user_data", before="(the present node configuration)", after="(kops writes a new one)"
)
_ONLY_SHEERPLANS = {
    kind.stored_name
    for kind in KINDS
    if issubclass(kind, StoredObjects | StateObjects | Bucket | ApiDnsRecord | KeyPair)
}
# The findings of a step that are as true of kops as of Sheerplan.
OF_A_STEP = ("pod-network-changed", "etcd-quorum-lost")
_GAINS_PERMISSIONS = re.compile(
    r"spec\.((awsLoadBalancerController|certManager|clusterAutoscaler|karpenter"
    r"|nodeTerminationHandler)\.enabled|awsLoadBalancerController\.enable\w+"
    r"|certManager\.hostedZoneIDs|iam\.(allowContainerRegistry|legacy"
    r"|useServiceAccountExternalPermissions))"
)


def kops_diff(old: Sequence[Source], new: Sequence[Source]) -> Plan:
    """As `diff`, for a cluster that kops built."""
    return step_between(Request.of(old), Request.of(new), None)


def step_between(old: Request, new: Request, completed: Mapping[str, Any] | None) -> Plan:
    step = compare_requests(old, new, for_kops=True)
    if step.setting_changes is None or not (old.manifest and new.manifest):
        return step
    before, after = documents(old.manifest), documents(new.manifest)
    reaches = [
        [reach_of(setting, before, after, completed) for setting in change.settings]
        for change in step.setting_changes
    ]
    templates = templates_of(step)
    rebooted = {templates.get(g) for each in reaches for g in _groups(each, certain=True)}
    items = [_in_kops_terms(item, item.address in rebooted) for item in step.resources]
    kept = {item.address: item for item in items if item}
    changes = tuple(
        _traced(change, each, kept, templates, step)
        for change, each in zip(step.setting_changes, reaches, strict=True)
    )
    rolled = {group for change in changes for group in change.replaces_nodes}
    rolled |= {g for g, a in templates.items() if a in kept and kept[a].action == "update"}
    findings = [
        f for f in step.findings if not f.code.startswith(("version-goes", "version-skips"))
    ]
    return step.model_copy(
        update={
            "observed": True,
            "resources": tuple(kept.values()),
            "setting_changes": changes,
            "setting_risks": tuple(dict.fromkeys(_risks(step, changes, kept, templates))),
            "replaces_nodes": tuple(sorted(rolled)),
            "findings": ordered(
                [
                    *(f for f in findings if f.code != "etcd-members-changed"),
                    *version_findings(new.manifest, old.manifest.spec.kubernetes_version),
                ]
            ),
        }
    )


def templates_of(plan: Plan) -> dict[str, str]:
    """The address of each instance group's launch template, which is named like its group."""
    return {
        group.name: f"{TEMPLATE}/{group.address.partition('/')[2]}"
        for group in plan.groups
        if group.address
    }


def version_findings(manifest: Manifest, present: str | None) -> Iterator[Finding]:
    """kops stores any version, and leaves the rest to the nodes."""
    place = manifest.spec.place / "kubernetesVersion"
    had, wanted = Version.of(present), Version.of(manifest.spec.kubernetes_version)
    if had and wanted and wanted.minor < had.minor:
        message = f"The cluster has Kubernetes {had}, and can't be downgraded to {wanted}."
        yield place.error("version-goes-back", message, f"Keep {had}.")
    elif had and wanted and wanted.minor > had.minor + 1:
        yield place.error(
            "version-skips-a-minor",
            f"The cluster has Kubernetes {had}, so {wanted} would skip a minor version.",
            f"Upgrade to 1.{had.minor + 1} first, and run a rolling update.",
        )


def _groups(reaches: list[Reach], *, certain: bool = False) -> set[str]:
    return {g for reach in reaches if reach.new_user_data or not certain for g in reach.groups}


def is_written_by_kops(item: Item) -> bool:
    """Whether kops has no such resource, or one whose content only kops knows."""
    if item.kind == RolePolicy.stored_name:
        role = item.values.get("role", "")
        return item.name == role and role.partition(".")[0] in IAM_PREFIXES.values()
    return item.kind in _ONLY_SHEERPLANS


def _in_kops_terms(item: Item, new_user_data: bool) -> Item | None:
    if is_written_by_kops(item):
        return None
    if item.action not in (None, "update"):
        return item
    fields = [field for field in item.fields if not _is_sheerplans(field)]
    fields += [USER_DATA] if new_user_data else []
    if not fields:
        return item.model_copy(update={"action": None, "fields": (), "risks": ()})
    risks = item.risks
    if item.kind == TEMPLATE:
        risks = (rolling_risk(item), *(risk for risk in risks if risk.topic != "nodes"))
    return item.model_copy(update={"action": "update", "fields": tuple(fields), "risks": risks})


def _is_sheerplans(field: FieldChange) -> bool:
    if field.name not in ("tags", "instance_tags"):
        return field.name in ("user_data", "compressed")
    return all(key.startswith(TOOL_TAGS) for key, _ in field.before.items() ^ field.after.items())


def rolling_risk(template: Item) -> Risk:
    """For kops any new version counts, even one that only has other tags."""
    text = f"The instances of {template.name} need a rolling update for the new launch template."
    return Risk(topic="nodes", text=text)


def _traced(
    change: SettingChange,
    reaches: list[Reach],
    kept: Mapping[str, Item],
    templates: Mapping[str, str],
    step: Plan,
) -> SettingChange:
    def stays(item: Item) -> bool:
        return bool(item.action) and item.fields != (USER_DATA,)

    addresses = [a for a in change.changes if a in kept and stays(kept[a])]
    if _groups(reaches):  # then Sheerplan's build has other user data, for its own reasons
        addresses = [a for a in addresses if not a.startswith(f"{TEMPLATE}/")]
    addresses += sorted(templates[group] for group in _groups(reaches, certain=True))
    groups = _groups(reaches) | {
        group
        for group, address in templates.items()
        if address in addresses and kept[address].action == "update"
    }
    swaps = any(f.code == "pod-network-changed" for f in step.findings)
    moving = ("spec.subnets", "spec.networking") if swaps else ("spec.subnets",)
    if any(setting.path.startswith(moving) for setting in change.settings):
        groups |= set(change.replaces_nodes)
    traced = change.traced or bool(groups)
    update = {"changes": tuple(addresses), "replaces_nodes": tuple(sorted(groups))}
    return change.model_copy(update=update | {"traced": traced})


def _risks(
    step: Plan,
    changes: Sequence[SettingChange],
    kept: Mapping[str, Item],
    templates: Mapping[str, str],
) -> Iterator[Risk]:
    yield from step.setting_risks
    dropped = (item for item in step.changes if item.address not in kept)
    yield from (r for item in dropped for r in item.risks if r.topic in ("downtime", "access"))
    for change in changes:
        if unmarked := [g for g in change.replaces_nodes if not kept[templates[g]].action]:
            text = f"kops is likely to want a rolling update of {', '.join(unmarked)}."
            yield Risk(topic="nodes", text=text)
        for setting in change.settings:
            if _GAINS_PERMISSIONS.fullmatch(setting.path) and setting.after:
                text = f"For {setting.path}, kops gives the cluster's IAM roles more permissions."
                yield Risk(topic="iam", text=text)
            if setting.path == "spec.authorization.alwaysAllow" and setting.after is not None:
                text = "The API server allows every request of every user and service account."
                yield Risk(topic="access", text=text)
    if any(finding.code == "etcd-members-changed" for finding in step.findings):
        text = "The etcd members change. Without kops' procedure for that, etcd can lose its data."
        yield Risk(topic="data loss", text=text)
