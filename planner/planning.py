"""From files to a plan: read, discover, lay out, build, check and compare."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import IPv4Network, ip_network
from typing import Any

from planner import discovery, plan_fields
from planner.aws.access import Access
from planner.aws.reader import Reader
from planner.builders import build_graph, destroy_items, readable_names
from planner.builders.context import BuildContext
from planner.discovery import AccountState, UnreadableError, lag
from planner.engine import conflicts, in_use, plan_items
from planner.engine.diff import Diff, compare
from planner.engine.ownership import is_owned
from planner.engine.resource import Resource
from planner.findings import Finding, Place, ordered
from planner.inventory import Inventory, SeenVpc
from planner.kinds import KINDS
from planner.kinds.ec2.base import name_in
from planner.kinds.ec2.subnets import Subnet
from planner.layout import lay_out
from planner.manifest.models import Manifest
from planner.manifest.reader import Source, read
from planner.plans import (
    STOP_A_DESTROY,
    Bystander,
    Item,
    Pins,
    Plan,
    Risk,
)
from planner.reachability import Reachability
from planner.rules import check_manifest, of_kops
from planner.rules.account import (
    additions,
    check_account,
    check_changes,
    guardduty,
    outages,
    ownership,
    risks_of_changes,
    subnet_users,
)


@dataclass(frozen=True)
class Request:
    """The files, read and checked as far as that goes without an account."""

    manifest: Manifest | None
    base_plan: Plan  # with their findings, and no resources yet

    @classmethod
    def of(cls, sources: Sequence[Source], destroy: bool = False) -> "Request":
        reading = read(sources)
        manifest, findings = reading.manifest, [*reading.findings]
        findings += check_manifest(manifest) if manifest else ()
        base_plan = Plan(
            cluster=manifest.name if manifest else "",
            region=manifest.cluster.region if manifest else None,
            destroy=destroy,
            manifest_sha256=hashlib.sha256(b"\0".join(s.data for s in sources)).hexdigest(),
            kubernetes_version=manifest.spec.kubernetes_version if manifest else None,
            findings=ordered(findings),
        )
        return cls(manifest, base_plan)

    def reader(self, access: Access) -> Reader | None:
        """None if the files leave in doubt which cluster, or which region, is meant."""
        ambiguous = any(finding.concern == "identity" for finding in self.base_plan.errors)
        region = self.base_plan.region
        return Reader(access, region) if region and not ambiguous else None


@dataclass(frozen=True)
class PlanResult:
    """A plan with the values behind it, which are never stored."""

    plan: Plan
    build_ctx: BuildContext | None = None
    diff: Diff | None = None


def check(
    sources: Sequence[Source], inventory: Inventory | None = None, *, built_by_kops: bool = False
) -> Plan:
    request = Request.of(sources)
    if request.manifest is None:
        return request.base_plan
    state = discovery.from_inventory(request.manifest, inventory)
    return plan_with_state(request, replace(state, for_kops=built_by_kops), Pins()).plan


def plan_with_account(
    request: Request, aws: Reader | None, pins: Pins, planned_with: Sequence[Manifest] = ()
) -> PlanResult:
    """`planned_with` are the other manifests that the same reader is used for."""
    manifest, destroy = request.manifest, request.base_plan.destroy
    if manifest is None:
        return PlanResult(request.base_plan)
    if aws is None:
        return _unreadable(request, [] if request.base_plan.errors else [_no_region(manifest)])
    try:
        state = discovery.read_account(aws, manifest, destroy, pins.images, planned_with)
        ctx, diff = _compare(request, state, pins)
        assert state.discovery_ctx
        if lag.appeared(state.discovery_ctx, ctx.graph, state.live):
            state = discovery.read_account(aws.fresh(), manifest, destroy, pins.images)
            ctx, diff = _compare(request, state, pins)
        if kinds := _dependents_to_read(diff, destroy):
            ctx, diff = _compare(request, discovery.with_dependents(state, kinds), pins)
    except UnreadableError as unreadable:
        place = manifest.cluster.place
        failures = (error.failure for error in unreadable.errors)
        return _unreadable(request, [place.error("not-read", f.message, f.fix) for f in failures])
    return _as_plan(request, ctx, diff)


def _dependents_to_read(diff: Diff, destroy: bool) -> list[type[Resource]]:
    taken = {type(change.resource) for change in diff.removals.values()}
    kinds = discovery.dependents_of(taken)
    if destroy:  # it deletes those that Kubernetes created, even if nothing else is left
        kinds += (kind for kind in KINDS if kind.dependent and kind.writes)
    elif subnet_users.are_affected(diff):
        kinds += (k for k in discovery.dependents_of([Subnet]) if issubclass(k, subnet_users.USERS))
    return list(dict.fromkeys(kinds))


def _no_region(manifest: Manifest) -> Finding:
    return (manifest.spec.place / "subnets").error(
        "no-region",
        "No subnet has a zone, so the cluster's region is unknown.",
        "Give each subnet its zone, such as us-east-1a.",
    )


def _unreadable(request: Request, causes: list[Finding]) -> PlanResult:
    """A preview without changes: what the account has is unknown, and that isn't "nothing"."""
    preview = plan_with_state(request, AccountState(), Pins()).plan
    resources = tuple(
        item.model_copy(update={"action": None, "risks": ()}) for item in preview.resources
    )
    findings = ordered([*preview.findings, *(cause.about("identity") for cause in causes)])
    update = {"resources": resources, "findings": findings, "opened": ()}
    return PlanResult(preview.model_copy(update=update))


def plan_with_state(request: Request, state: AccountState, pins: Pins) -> PlanResult:
    return _as_plan(request, *_compare(request, state, pins))


def build_and_check(
    request: Request, state: AccountState
) -> tuple[BuildContext, Sequence[Finding]]:
    """Without a plan's items, which the old side of an edit doesn't need."""
    ctx, diff = _compare(request, state, Pins())
    return ctx, _findings(request, ctx, diff)[0]


def _compare(request: Request, state: AccountState, pins: Pins) -> tuple[BuildContext, Diff]:
    assert request.manifest
    ctx = build(request.manifest, state, pins)
    return ctx, compare(ctx.graph, state.live, request.base_plan.destroy, ctx.layout.networks)


def build(manifest: Manifest, state: AccountState, pins: Pins) -> BuildContext:
    if state.kops and state.kops.completed:
        manifest = _with_ranges_of(state.kops.completed["spec"], manifest)
    vpc, built = _vpc_and_own_subnets(manifest, state.inventory)
    layout = lay_out(manifest, vpc, {k: IPv4Network(v) for k, v in pins.cidrs.items()} | built)
    ctx = BuildContext(manifest, state, layout, vpc)
    build_graph(ctx)
    return ctx


def _with_ranges_of(completed: Mapping[str, Any], manifest: Manifest) -> Manifest:
    """kops' defaults have changed over its releases, and a cluster keeps those that it got."""
    spec, ranges = manifest.spec, {}
    for name, key in (
        ("pod_cidr", "podCIDR"),
        ("service_cluster_ip_range", "serviceClusterIPRange"),
    ):
        with suppress(ValueError):
            ranges[name] = getattr(spec, name) or str(ip_network(str(completed.get(key))))
    cluster = manifest.cluster.model_copy(update={"spec": spec.model_copy(update=ranges)})
    return replace(manifest, cluster=cluster)


def _findings(
    request: Request, ctx: BuildContext, diff: Diff
) -> tuple[tuple[Finding, ...], list[Bystander]]:
    """Also what is in the way of its deletes. Those that can wait are taken out of `diff`."""
    state, graph, live, destroy = ctx.state, ctx.graph, ctx.state.live, request.base_plan.destroy
    name = ctx.manifest.cluster.metadata.place / "name"
    findings = [*request.base_plan.findings, *conflicts.other_owners(live, name)]
    findings += _foreign_config_base(ctx)
    in_the_way: list[Bystander] = []
    if state.discovery_ctx and not live.built_by_other_tool:
        findings += () if destroy else in_use.postpone_deletes(live, diff, name)
        in_the_way = in_use.in_the_way(live, diff)
        findings += in_use.blocked_deletes(in_the_way, live, guardduty.advice(live), name)
        findings += in_use.still_in_use(live, diff, name)
        findings += in_use.protected_deletes(state.discovery_ctx, diff, name)
        findings += _not_checked(state, name)
        findings += ownership.check(ctx, diff, destroy)
    if live.all and not (destroy or live.built_by_other_tool):
        findings += check_changes(ctx, diff)
    if destroy:
        findings = [finding for finding in findings if finding.concern in STOP_A_DESTROY]
    else:
        findings += [
            *ctx.layout.findings,
            *check_account(ctx),
            *conflicts.in_changes(graph, live, diff),
        ]

    if state.for_kops:
        findings = list(of_kops.that_hold(findings))
    if not destroy and (state.for_kops or live.built_by_other_tool):
        findings += of_kops.ignored_annotations(ctx.manifest)
    return ordered(findings), in_the_way


def _as_plan(request: Request, ctx: BuildContext, diff: Diff) -> PlanResult:
    state, live, destroy = ctx.state, ctx.state.live, request.base_plan.destroy
    findings, in_the_way = _findings(request, ctx, diff)
    names = readable_names.by_id(ctx)
    before, after = Reachability.before(ctx, diff), Reachability.after(ctx, diff)
    risks = {} if destroy else risks_of_changes(ctx, diff, before, after)
    items = tuple(readable_names.of_item(item, names) for item in _items(ctx, diff, destroy, risks))
    planned = request.base_plan.model_copy(
        update={
            "account": state.inventory.account if state.inventory and state.discovery_ctx else None,
            "observed": live.built_by_other_tool,
            "findings": findings,
            "resources": items,
            "kept": tuple(plan_items.kept(items)) if destroy and state.discovery_ctx else (),
            "in_the_way": tuple(readable_names.of_bystander(one, names) for one in in_the_way),
            "added": () if destroy else tuple(additions.find(ctx, diff, items)),
            "endpoints": plan_fields.endpoints(ctx),
            "replaces_nodes": outages.replaced_groups(diff),
            **plan_fields.of_layout(ctx, after),
            **plan_fields.of_access(ctx, before, after),
        }
    )
    return PlanResult(planned, ctx, diff)


def _items(
    ctx: BuildContext, diff: Diff, destroy: bool, risks: dict[str, list[Risk]]
) -> Iterable[Item]:
    items = plan_items.items(ctx.graph, ctx.state.live, diff)
    if destroy:
        return destroy_items.complete(ctx, items)
    return (
        item.model_copy(update={"risks": (*item.risks, *risks[item.address])})
        if item.address in risks
        else item
        for item in items
    )


def _not_checked(state: AccountState, place: Place) -> Iterator[Finding]:
    for label, error in state.denied.items():
        message = f"{label}s can block this plan's deletes, and weren't checked. {error}"
        yield place.warning("not-checked", message, error.failure.fix).about("ownership")


def _vpc_and_own_subnets(
    manifest: Manifest, inventory: Inventory | None
) -> tuple[SeenVpc | None, dict[str, IPv4Network]]:
    """The cluster's VPC with only the neighbours' subnets in it, and the CIDRs of its own."""
    vpcs = inventory.vpcs if inventory else ()
    if manifest.spec.network_id:
        vpc = next((vpc for vpc in vpcs if vpc.id == manifest.spec.network_id), None)
    else:
        vpc = next((vpc for vpc in vpcs if is_owned(vpc.tags, manifest.name)), None)
    if vpc is None:
        return None, {}
    wanted = {f"{s.name}.{manifest.name}": s.name for s in manifest.spec.subnets if not s.id}
    own = {
        wanted[name]: subnet
        for subnet in vpc.subnets
        if is_owned(subnet.tags, manifest.name)
        and (name := name_in(subnet.tags, subnet.id)) in wanted
    }
    others = tuple(subnet for subnet in vpc.subnets if subnet not in own.values())
    built = {name: IPv4Network(subnet.cidr) for name, subnet in own.items() if subnet.cidr}
    return vpc.model_copy(update={"subnets": others}), built


def _foreign_config_base(ctx: BuildContext) -> Iterator[Finding]:
    record, store = ctx.state.claims_file, ctx.state.store
    if record and store and (record.cluster, record.region) != (ctx.cluster, ctx.region):
        yield (
            (ctx.spec.place / "configBase")
            .error(
                "records-of-another-cluster",
                f"{store.url} holds the state of {record.cluster} in {record.region}.",
                "Give each cluster its own configBase.",
            )
            .about("identity")
        )
