"""From files to a plan: read, survey, lay out, build, check and compare."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Any

from planner import discovery
from planner.aws.access import Access
from planner.aws.reader import Reader
from planner.builders import build_graph
from planner.builders.context import BuildContext
from planner.discovery import AccountState, UnreadableError
from planner.engine import conflicts, plan_items
from planner.engine.diff import Diff, compare
from planner.engine.ownership import is_owned
from planner.findings import Finding, ordered
from planner.inventory import Inventory, SeenVpc
from planner.kinds.ec2.base import name_in
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.route53 import DnsRecord
from planner.layout import lay_out
from planner.manifest.models import Manifest
from planner.manifest.reader import Source, read
from planner.plans import (
    STOP_A_DESTROY,
    Endpoints,
    Group,
    GroupRole,
    NeighbourSubnet,
    Pins,
    Plan,
    PlannedSubnet,
)
from planner.rules import check_manifest
from planner.rules.account import check_account

ROLES: dict[str, GroupRole] = {"Master": "control-plane", "Node": "node", "Bastion": "bastion"}


@dataclass(frozen=True)
class Request:
    """The files, read and checked as far as that goes without an account."""

    manifest: Manifest | None
    blank: Plan

    @classmethod
    def of(cls, sources: Sequence[Source], destroy: bool = False) -> "Request":
        reading = read(sources)
        manifest, findings = reading.manifest, [*reading.findings]
        findings += check_manifest(manifest) if manifest else ()
        blank = Plan(
            cluster=manifest.name if manifest else "",
            region=manifest.cluster.region if manifest else None,
            destroy=destroy,
            manifest_sha256=hashlib.sha256(b"\0".join(s.data for s in sources)).hexdigest(),
            kubernetes_version=manifest.spec.kubernetes_version if manifest else None,
            findings=ordered(findings),
        )
        return cls(manifest, blank)

    def reader(self, access: Access) -> Reader | None:
        """None if the files leave in doubt which cluster, or which region, is meant."""
        ambiguous = any(finding.concern == "identity" for finding in self.blank.errors)
        return Reader(access, self.blank.region) if self.blank.region and not ambiguous else None


@dataclass(frozen=True)
class PlanResult:
    """A plan with the values behind it, which are never stored."""

    plan: Plan
    build_ctx: BuildContext | None = None
    diff: Diff | None = None


def check(sources: Sequence[Source], inventory: Inventory | None = None) -> Plan:
    request = Request.of(sources)
    if request.manifest is None:
        return request.blank
    return _work_out(request, discovery.from_inventory(request.manifest, inventory), Pins()).plan


def plan(sources: Sequence[Source], access: Access | None = None, *, destroy: bool = False) -> Plan:
    request = Request.of(sources, destroy)
    return against_account(request, request.reader(access or Access()), Pins()).plan


def plan_each(
    manifests: Iterable[Sequence[Source]], access: Access | None = None
) -> Iterator[Plan]:
    """A plan for each, in order. A region is listed once, so all show it as the first found it."""
    readers: dict[str, Reader] = {}
    for sources in manifests:
        request = Request.of(sources)
        aws = request.reader(access or Access())
        yield against_account(request, aws and readers.setdefault(aws.region, aws), Pins()).plan


def against_account(request: Request, aws: Reader | None, pins: Pins) -> PlanResult:
    manifest, destroy = request.manifest, request.blank.destroy
    if manifest is None:
        return PlanResult(request.blank)
    if aws is None:
        return _unread(request, [] if request.blank.errors else [_no_region(manifest)])
    try:
        seen = discovery.take(aws, manifest, destroy, pins.images)
        result = _work_out(request, seen, pins)
        if not destroy and result.diff and discovery.may_have_dependents(result.diff):
            result = _work_out(request, discovery.with_dependents(seen), pins)
    except UnreadableError as unreadable:
        place = manifest.cluster.place
        failures = (error.failure for error in unreadable.errors)
        return _unread(request, [place.error("not-read", f.message, f.fix) for f in failures])
    return result


def _no_region(manifest: Manifest) -> Finding:
    return (manifest.spec.place / "subnets").error(
        "no-region",
        "No subnet has a zone, so the cluster's region is unknown.",
        "Give each subnet its zone, such as us-east-1a.",
    )


def _unread(request: Request, causes: list[Finding]) -> PlanResult:
    """The design, without changes: what the account has is unknown, and that isn't "nothing"."""
    preview = _work_out(request, AccountState(), Pins()).plan
    resources = tuple(
        item.model_copy(update={"action": None, "risks": ()}) for item in preview.resources
    )
    findings = ordered([*preview.findings, *(cause.about("identity") for cause in causes)])
    return PlanResult(preview.model_copy(update={"resources": resources, "findings": findings}))


def _work_out(request: Request, seen: AccountState, pins: Pins) -> PlanResult:
    manifest, destroy = request.manifest, request.blank.destroy
    assert manifest
    vpc, built = _vpc_and_own_subnets(manifest, seen.inventory)
    layout = lay_out(manifest, vpc, {k: IPv4Network(v) for k, v in pins.cidrs.items()} | built)
    ctx = BuildContext(manifest, seen, layout, vpc)
    build_graph(ctx)
    graph, live = ctx.graph, seen.live
    diff = compare(graph, live, destroy, layout.networks)
    in_the_way = [] if live.observed else conflicts.in_the_way(live, diff)

    name = manifest.cluster.metadata.place / "name"
    findings = [*request.blank.findings, *conflicts.other_owners(live, name), *_other_records(ctx)]
    findings += conflicts.blocked_deletes(in_the_way, name)
    findings += () if live.observed else conflicts.refused_deletes(live, diff, name)
    if destroy:
        findings = [finding for finding in findings if finding.concern in STOP_A_DESTROY]
    else:
        findings += [
            *layout.findings,
            *check_account(ctx),
            *conflicts.in_changes(graph, live, diff),
        ]

    planned = request.blank.model_copy(
        update={
            "account": seen.inventory.account if seen.inventory and seen.discovery_ctx else None,
            "observed": live.observed,
            "findings": ordered(findings),
            "resources": tuple(plan_items.items(graph, live, diff)),
            "kept": tuple(plan_items.kept(graph, live, diff)) if destroy else (),
            "in_the_way": tuple(in_the_way),
            "endpoints": endpoints(ctx),
            **_design(ctx),
        }
    )
    return PlanResult(planned, ctx, diff)


def _vpc_and_own_subnets(
    manifest: Manifest, inventory: Inventory | None
) -> tuple[SeenVpc | None, dict[str, IPv4Network]]:
    """The cluster's VPC with only the neighbours' subnets in it, and the blocks of its own."""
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


def _other_records(ctx: BuildContext) -> Iterator[Finding]:
    record, store = ctx.state.record, ctx.state.store
    if record and store and (record.cluster, record.region) != (ctx.cluster, ctx.region):
        yield (
            (ctx.spec.place / "configBase")
            .error(
                "records-of-another-cluster",
                f"{store.url} holds the records of {record.cluster} in {record.region}.",
                "Give each cluster a configBase of its own.",
            )
            .about("identity")
        )


def _design(ctx: BuildContext) -> dict[str, Any]:
    manifest, layout, vpc = ctx.manifest, ctx.layout, ctx.vpc
    used = {subnet.id for subnet in ctx.spec.subnets}
    return {
        "vpc_id": vpc.id if vpc else ctx.spec.network_id,
        "networks": tuple(map(str, layout.networks)),
        "pod_range": layout.pod_range,
        "service_range": layout.service_range,
        "subnets": tuple(
            PlannedSubnet(
                name=subnet.name,
                zone=layout.zones.get(subnet.name, subnet.zone),
                type=subnet.type,
                cidr=str(cidr) if (cidr := layout.cidrs.get(subnet.name)) else None,
                ipv6_cidr=subnet.ipv6_cidr,
                id=subnet.id,
                address=f"Subnet/{subnet.id or f'{subnet.name}.{ctx.cluster}'}",
            )
            for subnet in ctx.spec.subnets
        ),
        "neighbours": tuple(
            NeighbourSubnet(id=subnet.id, name=subnet.name, zone=subnet.zone, cidr=subnet.cidr)
            for subnet in (vpc.subnets if vpc else ())
            if subnet.cidr and subnet.id not in used
        ),
        "groups": tuple(
            Group(
                name=group.name,
                role=ROLES[group.spec.role],
                machine_type=group.spec.machine_types[0],
                min_size=group.spec.sizes[0],
                max_size=group.spec.sizes[1],
                subnets=group.spec.subnets,
            )
            for group in manifest.groups
        ),
        "pins": Pins(
            images={name: image.id for name, image in ctx.state.images.items() if image},
            cidrs={
                subnet.name: str(cidr)
                for subnet in ctx.spec.subnets
                if not (subnet.id or subnet.cidr) and (cidr := layout.cidrs.get(subnet.name))
            },
        ),
    }


def endpoints(ctx: BuildContext, balancers: dict[str, str] | None = None) -> Endpoints:
    """A record's name or, without one, the load balancer's own."""
    if balancers is None:
        built = ctx.state.live.built(LoadBalancer)
        balancers = {name: one.resource.dns_name for name, one in built.items()}
    hosts = {str(record.balancer): record.host for record, _ in ctx.graph.of_kind(DnsRecord)}
    wanted = {balancer.name for balancer, _ in ctx.graph.of_kind(LoadBalancer)}
    api, ssh = (
        hosts.get(name) or balancers.get(name) if name in wanted else None
        for name in (f"api.{ctx.cluster}", f"bastion.{ctx.cluster}")
    )
    return Endpoints(api=api, ssh=ssh)
