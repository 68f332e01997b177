"""The plan of a cluster that kops built: the manifest against AWS, and against the state store."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from ipaddress import ip_network
from typing import Any

from planner.comparing import with_settings
from planner.discovery import AccountState
from planner.discovery.kops import KopsFacts
from planner.findings import Finding, ordered
from planner.kops import edits
from planner.kops.progress import state_of
from planner.kops.specs import groups_in
from planner.manifest.differences import documents
from planner.manifest.models import Manifest
from planner.manifest.report import listed
from planner.planning import PlanResult, Request
from planner.plans import AccessPath, FieldChange, Item, Plan

# By kind, the fields that each tool sets in its own way, and that an edit can change all the same.
FROM_MANIFESTS = {
    "AutoscalingGroup": ("target_groups", "classic_balancers"),
    "LaunchTemplate": ("user_data", "instance_tags", "key_pair", "metadata_hops"),
    "Listener": ("ssl_policy",),
    "LoadBalancer": ("security_groups", "cross_zone"),
    "OidcProvider": ("audiences",),
    "Role": ("trust", "boundary"),
    "RolePolicy": ("document",),
    "Volume": ("size", "volume_type", "iops", "throughput"),
}
CREATED_FROM_MANIFESTS = ("OidcProvider", "Role", "RolePolicy", "Volume")
# kops leaves any other resource in the account when it leaves the manifest.
DELETED_BY_KOPS = (
    *("AutoscalingGroup", "LaunchTemplate", "Listener", "VpcRange"),
    *("Role", "RolePolicy", "PolicyAttachment", "InstanceProfile"),
)
INSIDE_VPC = "sources inside the VPC"
_CLUSTER_RANGES = (
    *("service-range-overlaps-network", "pod-range-overlaps-network"),
    *("cluster-range-overlaps-network", "pod-and-service-ranges-overlap"),
)


def review(request: Request, result: PlanResult) -> Plan:
    manifest, ctx = request.manifest, result.build_ctx
    assert manifest
    assert ctx
    facts = ctx.state.kops
    assert facts
    stored = Request.of(facts.sources) if facts.files else None
    problem = facts.unreadable or _not_this_cluster(stored, manifest, facts)
    plan = _without_unmodelled_groups(result.plan, manifest)
    if problem or not (stored and stored.manifest):
        plan = _with_findings(plan, [_not_read(manifest, *problem or ("", ""))])
        facts = KopsFacts(facts.url, instances=facts.instances)
    else:
        plan = _with_edit(plan, edits.step_between(stored, request, facts.completed), manifest)
        running = [config.version for config in facts.node_configs.values()]
        oldest = min(running, key=_numbers, default=None)
        if stored.manifest.spec.kubernetes_version != manifest.spec.kubernetes_version:
            plan = _with_findings(plan, [*edits.version_findings(manifest, oldest)])
    plan = _as_kops_would(plan, manifest)
    plan = _with_findings(plan, [*_not_checked(ctx.state, manifest)])
    state = state_of(facts, stored.manifest if stored and facts.files else None)
    return plan.model_copy(update={"kops": state})


def _numbers(version: str) -> list[str]:
    return [part.zfill(4) for part in version.split(".")]


def _with_findings(plan: Plan, findings: list[Finding]) -> Plan:
    return plan.model_copy(update={"findings": ordered([*plan.findings, *findings])})


def _not_this_cluster(
    stored: Request | None, manifest: Manifest, facts: KopsFacts
) -> tuple[str, str] | None:
    found = stored.manifest if stored else None
    if stored and found is None:
        first = stored.base_plan.findings[0]
        return f"{first.file}: {first.message}", first.fix
    if found and (found.name, (found.spec.config_base or "").rstrip("/")) != (
        manifest.name,
        facts.url,
    ):
        message = f"It holds {found.name}, with the configBase {found.spec.config_base}."
        return message, "Use the configBase that kops get cluster -o yaml shows."
    return None


def _not_read(manifest: Manifest, cause: str, fix: str) -> Finding:
    message = f"kops' state store can't be read, so what the edit changes is unknown. {cause}"
    place = manifest.spec.place / "configBase"
    return place.error("state-store-not-read", message, fix).about("identity")


def _not_checked(state: AccountState, manifest: Manifest) -> Iterator[Finding]:
    place = manifest.cluster.metadata.place / "name"
    for label, error in state.denied.items():
        message = f"The cluster's {label}s weren't read, so they aren't listed."
        yield place.note("not-checked", message, error.failure.fix)
    for credential in manifest.credentials[:1]:
        yield credential.place.note(
            "not-checked",
            "kops keeps the SSH key under pki/, which Sheerplan neither reads nor writes.",
            "To change the key, use kops delete sshpublickey and kops create sshpublickey.",
        )


def _without_unmodelled_groups(plan: Plan, manifest: Manifest) -> Plan:
    """kops gives these other resources than an ordinary group, or none."""
    odd = [
        name
        for name, spec in groups_in(documents(manifest)).items()
        if spec.get("manager") == "Karpenter" or spec.get("role") == "APIServer"
    ]
    if not odd:
        return plan
    suffixes = (manifest.name, f"apiservers.{manifest.name}")
    theirs = {f"{name}.{suffix}" for name in (*odd, "") for suffix in suffixes} | {suffixes[1]}
    resources = tuple(
        _unchanged(item) if item.name in theirs else item
        for item in plan.resources
        if item.id or item.name not in theirs
    )
    note = manifest.cluster.place.note(
        "not-checked",
        f"The AWS resources of {listed(odd)} aren't compared: Karpenter manages such a group, or "
        "it has the role APIServer. Its settings are.",
        "Read kops' preview for what follows from an edit of such a group.",
    )
    return _with_findings(plan.model_copy(update={"resources": resources}), [note])


def _unchanged(item: Item) -> Item:
    usage = item.usage_before
    return item.model_copy(update={"action": None, "fields": (), "risks": (), "usage_after": usage})


def _with_edit(plan: Plan, step: Plan, manifest: Manifest) -> Plan:
    """Adds what only the two manifests show to what differs from the account."""
    step = _without_unmodelled_groups(step, manifest)
    items = {item.address: item for item in plan.resources}
    for change in step.changes:
        if merged := _merged(items.get(change.address), change, plan):
            items[change.address] = merged
    opened, closed = (_from_inside(paths, plan) for paths in (step.opened, step.closed))
    # A running cluster can't move its pods and Services, so advice to do that would only mislead.
    settled = {f.code for f in step.findings if f.old and f.code in _CLUSTER_RANGES}
    new = (f for f in step.findings if f.code in edits.OF_A_STEP or f.code.startswith("version-"))
    templates = edits.templates_of(plan)
    rolled = {g for g, a in templates.items() if a in items and items[a].action == "update"}
    plan = plan.model_copy(
        update={
            "resources": tuple(items.values()),
            "findings": ordered([*(f for f in plan.findings if f.code not in settled), *new]),
            "replaces_nodes": tuple(sorted({*step.replaces_nodes, *rolled})),
            "access": (*(plan.access or ()), *opened),
            "opened": (*plan.opened, *opened),
            "closed": (*plan.closed, *closed),
        }
    )
    return with_settings(plan, step)


def _from_inside(paths: tuple[AccessPath, ...], plan: Plan) -> list[AccessPath]:
    return [path for path in paths if _is_inside(path.source, plan)]


def _is_inside(source: str, plan: Plan) -> bool:
    """Such rules aren't compared with AWS, as each tool has its own for health checks."""
    if "/" not in source or ":" in source:
        return False
    block: Any = ip_network(source)
    return any(block.subnet_of(ip_network(network)) for network in plan.networks)


def _merged(found: Item | None, change: Item, plan: Plan) -> Item | None:
    if found is None:
        if change.action != "create" or change.kind not in CREATED_FROM_MANIFESTS:
            return None
        text = change.model_dump_json().replace(":ACCOUNT:", f":{plan.account}:")
        return Item.model_validate(json.loads(text))
    if change.action == "delete" and not found.action:
        return found.model_copy(
            update={"action": "delete", "risks": change.risks, "usage_after": ()}
        )
    if found.action not in (None, "update") or not (fields := [*_fields(found, change, plan)]):
        return None
    update = {"action": "update", "fields": (*found.fields, *fields)}
    risks = tuple(dict.fromkeys([*found.risks, *change.risks]))
    usage = change.usage_after if change.kind == "Volume" else found.usage_after
    return found.model_copy(update=update | {"risks": risks, "usage_after": usage})


def _fields(found: Item, change: Item, plan: Plan) -> Iterator[FieldChange]:
    """From what the account has now. A created resource that is there already counts as updated."""
    for field in change.fields:
        if field.name == "ingress":
            before, after = (
                [rule for rule in side if any(_is_inside(word, plan) for word in _cidrs(rule))]
                for side in (field.before, field.after)
            )
            if before != after:
                yield FieldChange(name=INSIDE_VPC, before=before, after=after, shape="set")
        elif field.name in FROM_MANIFESTS.get(change.kind, ()):
            now = found.values.get(field.name)
            if now != (after := _edited(now, field)):
                yield field.model_copy(update={"before": now, "after": after})


def _cidrs(rule: str) -> list[str]:
    return [word for word in rule.split() if word[0].isdigit() and "/" in word]


def _edited(now: Any, field: FieldChange) -> Any:
    if field.shape == "set":
        gone, added = set(field.before) - set(field.after), set(field.after) - set(field.before)
        return sorted(set(now or ()) - gone | added)
    if field.shape == "map":
        kept = {k: v for k, v in (now or {}).items() if k in field.after or k not in field.before}
        return kept | {k: v for k, v in field.after.items() if field.before.get(k) != v}
    return field.after


def _as_kops_would(plan: Plan, manifest: Manifest) -> Plan:
    place = manifest.cluster.metadata.place / "name"
    left = [i for i in plan.changes if i.action == "delete" and i.kind not in DELETED_BY_KOPS]
    findings = [
        place.error(
            "fixed-field",
            f"{item.label} {item.name} would have to be replaced, and kops doesn't do that.",
            "Keep it as it is, or add another under a new name and move to that.",
        )
        for item in plan.changes
        if item.action == "replace" and item.kind in ("Subnet", "Vpc")
    ]
    if named := [f"{item.label} {item.name}" for item in left if not item.deleted_with]:
        message = f"The manifest doesn't have {listed(named)}, and kops leaves such resources."
        fix = "Delete them yourself once nothing uses them. Until then they may be billed."
        findings.append(place.warning("left-by-kops", message, fix))
    addresses = {item.address for item in left}
    resources = tuple(
        _unchanged(item) if item.address in addresses else _as_created_by_kops(item)
        for item in plan.resources
    )
    changed = {item.address for item in resources if item.action}
    settings = plan.setting_changes and tuple(
        one.model_copy(update={"changes": tuple(a for a in one.changes if a in changed)})
        for one in plan.setting_changes
    )
    findings += [_for_a_review(finding) for finding in plan.findings]
    update = {"resources": resources, "setting_changes": settings, "findings": ordered(findings)}
    return plan.model_copy(update=update)


def _for_a_review(finding: Finding) -> Finding:
    if finding.code != "built-by-another-tool":
        return finding
    return replace(finding, fix="Apply this plan with kops. Sheerplan itself never writes to it.")


def _as_created_by_kops(item: Item) -> Item:
    if item.action == "update" and item.kind == edits.TEMPLATE:
        risks = tuple(dict.fromkeys([*item.risks, edits.rolling_risk(item)]))
        return item.model_copy(update={"risks": risks})
    if item.action != "create":
        return item
    values = {name: _without_own_tags(value) for name, value in item.values.items()}
    if "user_data" in values:
        values["user_data"] = "(kops writes it)"
    return item.model_copy(
        update={
            "values": values,
            "tags": _without_own_tags(item.tags),
            "made_by": "another tool",
            "deleted_by_destroy": False,
            "reason": "kops will create it, so Sheerplan never deletes it.",
        }
    )


def _without_own_tags(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {key: item for key, item in value.items() if not key.startswith("sheerplan/")}
