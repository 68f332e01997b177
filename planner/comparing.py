"""The step from one manifest to another: the settings that change, and what follows from each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from planner.builders.context import BuildContext
from planner.discovery import AccountState
from planner.engine.claims import claims_of
from planner.engine.diff import compare
from planner.engine.live import LiveState
from planner.engine.ownership import owned_tags
from planner.engine.resource import Found, Resource
from planner.engine.review import with_old_findings
from planner.findings import Finding, ordered
from planner.kinds.autoscaling import AutoscalingGroup
from planner.manifest.differences import (
    Difference,
    Documents,
    differences,
    documents,
    stored_differences,
    without,
)
from planner.manifest.models import Manifest
from planner.manifest.reader import Source
from planner.manifest.report import listed
from planner.planning import PlanResult, Request, build, build_and_check, plan_with_state
from planner.plans import Pins, Plan, Risk, SettingChange
from planner.rules.account.outages import replaced_groups

# Finding out what follows from a setting takes one more build of the graph.
MOST_TRACED = 20
LONGEST_VALUE = 60
# Of the add-ons that kops installs. Sheerplan's own get their risk from the resource listing them.
ADD_ON_SWITCH = re.compile(r"spec\.(?!kubeProxy)(\w+)\.enabled")
OWN_ADD_ONS = (
    *("awsLoadBalancerController", "certManager", "clusterAutoscaler", "metricsServer"),
    *("nodeTerminationHandler", "podIdentityWebhook"),
)
# Summaries go into notifications, so they name such a setting without its values.
MAY_BE_SECRET = re.compile(
    r"(?i)password|secret|credential|api.?key|token\b|\benv(ironment)?[.\[]|://[^/ ]*@"
)


def diff(old: Sequence[Source], new: Sequence[Source]) -> Plan:
    """A plan for `new`, as if `old` had been applied and nothing else had changed. Calls no AWS."""
    return compare_requests(Request.of(old), Request.of(new), for_kops=False)


def compare_requests(before: Request, after: Request, *, for_kops: bool) -> Plan:
    if refusals := list(_not_comparable(before, after)):
        return after.base_plan.model_copy(update={"findings": ordered(refusals)})
    built, known = build_and_check(before, AccountState(for_kops=for_kops))
    result = plan_with_state(after, _as_built(built), _pins(built))
    changes = tuple(_setting_changes(built.manifest, result))
    groups = tuple(group.model_copy(update={"running": None}) for group in result.plan.groups)
    resources = tuple(item.model_copy(update={"id": None}) for item in result.plan.resources)
    update = {
        "groups": groups,
        "resources": resources,
        "setting_changes": changes,
        "setting_risks": tuple(_add_on_risks(changes, for_kops)),
    }
    return with_old_findings(result.plan.model_copy(update=update), known)


def with_settings(plan: Plan, step: Plan) -> Plan:
    """Adds to a plan of the account what `diff` found for the same edit.

    The plan of a cluster that kops built has that already, from the state store.
    """
    if step.setting_changes is None or plan.kops:
        return plan
    old = {replace(finding, old=False) for finding in step.findings if finding.old}
    findings = tuple(replace(f, old=True) if f in old else f for f in plan.findings)
    plan = plan.model_copy(update={"setting_risks": step.setting_risks, "findings": findings})
    return plan.model_copy(update={"setting_changes": tuple(_as_planned(plan, step))})


def _as_planned(plan: Plan, step: Plan) -> Iterator[SettingChange]:
    """Only the consequences that the account bears out.

    That a setting has none is unknown if the account wasn't read, or if the plan has changes that
    take the account to work out, such as a DNS record: the setting may be their cause.
    """
    changed = {item.address for item in plan.changes}
    explained = {item.address for item in step.changes}
    explained |= {item.address for item in plan.changes if item.drift or item.new_default}
    explained |= {item.address for item in plan.changes if item.is_operation_step}
    complete = plan.account is not None and changed <= explained
    for one in step.setting_changes or ():
        changes = tuple(address for address in one.changes if address in changed)
        groups = tuple(name for name in one.replaces_nodes if name in plan.replaces_nodes)
        traced = one.traced and bool(complete or changes or groups)
        yield one.model_copy(
            update={"changes": changes, "replaces_nodes": groups, "traced": traced}
        )


def _not_comparable(old: Request, new: Request) -> Iterator[Finding]:
    if not (old.manifest and new.manifest):
        yield from (f for side in (old, new) if not side.manifest for f in side.base_plan.findings)
        return
    was, name = old.manifest.name, new.manifest.name
    had, region = old.base_plan.region, new.base_plan.region
    if was != name or (had and region and had != region):
        yield (new.manifest.cluster.metadata.place / "name").error(
            "another-cluster",
            f"The old manifest is of {was} in {had}, and the new one of {name} in {region}. A "
            "cluster can't be renamed, or moved to another region.",
            "Compare two manifests of one cluster. For a new cluster, run sheerplan check.",
        )


def _pins(built: BuildContext) -> Pins:
    """Subnets never move once they are built."""
    own = ((s.name, built.layout.cidrs.get(s.name)) for s in built.spec.subnets if not s.id)
    return Pins(cidrs={name: str(cidr) for name, cidr in own if cidr})


def _as_built(ctx: BuildContext) -> AccountState:
    """An account that has just what the manifest asks for, with each group at its minimum."""

    def found(resource: Resource) -> Found[Resource]:
        if isinstance(resource, AutoscalingGroup):
            resource = replace(resource, desired=resource.min_size)
        nobodys = resource.shared and not hasattr(resource, "tags")  # as the default bucket
        return Found(resource, resource.name, {} if nobodys else owned_tags(ctx.cluster))

    resources = [wanted.resource for wanted in ctx.graph.wanted.values()]
    claims = frozenset(claims_of(resources, ctx.cluster))
    live = LiveState(map(found, resources), ctx.cluster, ctx.region, claims)
    return AccountState(live=live, for_kops=ctx.state.for_kops)


def _setting_changes(old_manifest: Manifest, result: PlanResult) -> Iterator[SettingChange]:
    ctx, whole = result.build_ctx, result.diff
    assert ctx
    assert whole
    old, new = documents(old_manifest), documents(ctx.manifest)
    for_kops, swap = ctx.state.for_kops, _pod_network_swap(old, new)
    found = list(stored_differences(old, new) if for_kops else differences(old, new))
    alike = _grouped(found, swap, by_value=True)
    if len(alike) > MOST_TRACED:
        alike = _grouped(found, swap, by_value=False)
    changed, replaced = {change.address for change in whole.changes}, replaced_groups(whole)
    for key, same in alike.items():
        caused = whole if len(alike) == 1 else None
        if 1 < len(alike) <= MOST_TRACED and (undone := without(same, old, new)):
            state = _as_built(build(undone, AccountState(for_kops=for_kops), _pins(ctx)))
            caused = compare(ctx.graph, state.live, False, ctx.layout.networks)
        yield SettingChange(
            summary=swap if key == swap else _summary(same),
            settings=tuple(setting for one in same for setting in one.settings()),
            traced=caused is not None,
            changes=tuple(c.address for c in caused.changes if c.address in changed)
            if caused
            else (),
            replaces_nodes=tuple(g for g in replaced_groups(caused) if g in replaced)
            if caused
            else (),
        )


def _grouped(found: list[Difference], swap: str, *, by_value: bool) -> dict[str, list[Difference]]:
    """The same edit of several documents is one."""
    alike: dict[str, list[Difference]] = defaultdict(list)
    for one in found:
        sides = [side if by_value else side is None for side in (one.before, one.after)]
        key = json.dumps([one.place.document.partition("/")[0], one.label, sides], sort_keys=True)
        in_swap = swap and one.steps[:1] == ("networking",)  # half of one is no manifest to build
        alike[swap if in_swap else key].append(one)
    return alike


def _pod_network_swap(old: Documents, new: Documents) -> str:
    before, after = (
        [
            provider
            for name, document in side.items()
            if name.startswith("Cluster/")
            for provider in document.get("spec", {}).get("networking") or ()
        ]
        for side in (old, new)
    )
    swapped = len(before) == len(after) == 1 and before != after
    return f"Pod network {before[0]} → {after[0]}" if swapped else ""


def _summary(same: list[Difference]) -> str:
    """Such as "maxSize of nodes-a and nodes-b: 2 → 5"."""
    one = same[0]
    kind = one.place.document.partition("/")[0]
    names = listed([each.place.document.partition("/")[2] for each in same], most=3)
    subject = one.label if kind == "Cluster" else f"{one.label} of {names}"
    gone = "removed" if one.after is None else "added"
    if not one.steps:
        noun = "Instance group" if kind == "InstanceGroup" else kind
        return f"{noun}s {names} are {gone}" if len(same) > 1 else f"{noun} {names} is {gone}"
    if one.is_whole or {} in (one.before, one.after):
        return f"{subject} is {gone}"
    if any((each.before, each.after) != (one.before, one.after) for each in same):
        return f"{subject} changes"
    if subject == "kubernetesVersion":
        return f"Kubernetes {_shown(one.before)} → {_shown(one.after)}"
    before, after = _shown(one.before), _shown(one.after)
    is_switch = isinstance(one.before, bool) or isinstance(one.after, bool)
    hidden = not is_switch and MAY_BE_SECRET.search(f"{one.label} {before} {after}")
    sides: list[Any] = [[] if side is None else side for side in (one.before, one.after)]
    if not hidden and all(isinstance(side, list) for side in sides):
        return f"{subject}: {_list_change(*sides)}"
    if hidden or max(len(before), len(after)) > LONGEST_VALUE or "\n" in before + after:
        verb = "is set" if one.before is None else "is removed" if one.after is None else "changes"
        return f"{subject} {verb}"
    return f"{subject}: {before} → {after}"


def _list_change(before: list[Any], after: list[Any]) -> str:
    sides = (("adds", after, before), ("removes", before, after))
    entries = {verb: [_shown(e) for e in one if e not in other] for verb, one, other in sides}
    if any(len(entry) > LONGEST_VALUE * 2 for texts in entries.values() for entry in texts):
        return "its entries change"
    parts = [f"{verb} {listed(texts, most=4)}" for verb, texts in entries.items() if texts]
    return "; ".join(parts) or "the order or the repeats of its entries change"


def _shown(value: Any) -> str:
    if value is None:
        return "not set"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _add_on_risks(changes: Sequence[SettingChange], for_kops: bool) -> Iterator[Risk]:
    for setting in (setting for one in changes for setting in one.settings):
        match = ADD_ON_SWITCH.fullmatch(setting.path)
        is_kops = match and (for_kops or match[1] not in OWN_ADD_ONS)
        if match and is_kops and setting.before is True and not setting.after:
            yield Risk(topic="nodes", text=f"{match[1]} is turned off. What relies on it may fail.")
