"""Resources that the manifest names must exist, and be usable."""

from collections.abc import Iterator

from planner.builders.context import BuildContext
from planner.discovery.references import Missing, RouteTarget, Unread
from planner.engine.graph import Used
from planner.engine.live import LiveResource
from planner.engine.resource import Resource
from planner.findings import Finding
from planner.kinds import KINDS
from planner.kinds.ec2.gateways import ElasticIp, NatGateway, gateway_states
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.vpc import Vpc
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.elb.target_groups import TargetGroup
from planner.kinds.s3 import Bucket
from planner.manifest.suggestions import nearest
from planner.rules.account.usability import in_use

REPORTED_ELSEWHERE = (Vpc, Subnet)


def check(ctx: BuildContext) -> Iterator[Finding]:
    for used in ctx.graph.used.values():
        if used.ref.kind in KINDS and used.ref.kind not in REPORTED_ELSEWHERE:
            one = ctx.state.live.get(used.ref.kind, used.ref.name)
            yield from _usable(ctx, used, one) if one else _missing(ctx, used)
    for ref in ctx.state.looked_up:
        if isinstance(ref, Unread):
            yield ref.place.warning(
                "not-checked",
                f"The {ref.label} {ref.value} couldn't be checked. {ref.refusal}",
                ref.refusal.failure.fix,
            )
        elif isinstance(ref, RouteTarget):
            yield from _unreachable_target(ctx, ref)
        elif isinstance(ref, Missing):
            yield _not_found(ctx, ref)


def _not_found(ctx: BuildContext, ref: Missing) -> Finding:
    of_aws = ref.label == "SSL policy" or ":iam::aws:" in ref.value
    fix = "Correct the name." if of_aws else f"Correct it, or create the {ref.label} first."
    meant = nearest(ref.value, ref.alternatives, 0)
    finding = ref.place.finding(
        "warning" if in_use(ctx, ref) else "error",  # AWS withdraws policies, but detaches none
        "not-found",
        f"{'AWS' if of_aws else f'Account {ctx.account}'} has no {ref.label} {ref.value} in "
        f"{ctx.region}.",
        f"Did you mean {meant}?" if meant else fix,
    )
    return finding.fixed_by(ref.place.set_to(meant)) if len(ref.alternatives) == 1 else finding


def _unreachable_target(ctx: BuildContext, ref: RouteTarget) -> Iterator[Finding]:
    what = f"The {ref.label} {ref.value}"
    if ctx.vpc and ctx.vpc.id not in ref.vpcs:
        instance = ref.label == "instance"
        yield ref.place.error(
            "target-out-of-reach",
            f"{what} isn't {'running in' if instance else 'attached to'} {ctx.vpc.id}, so AWS "
            "rejects a route to it.",
            f"Use one in {ctx.vpc.id}." if instance else "Attach it first, or use another.",
        )
    elif not (ctx.vpc or ctx.spec.network_id):
        yield ref.place.warning(
            "target-out-of-reach",
            f"{what} isn't connected to the cluster's VPC, which doesn't exist yet. AWS rejects a "
            "route to it until it is.",
            "Apply without this route (or with egress: External), connect it, then add the route.",
        )


def _missing(ctx: BuildContext, used: Used) -> Iterator[Finding]:
    label, name = used.ref.kind.label, used.ref.name
    if used.ref.kind is Bucket:
        yield used.place.error(
            "bucket-not-found",
            f"The bucket {name} doesn't exist.",
            "Create it, or remove configBase to let Sheerplan create a private one.",
        )
    elif not (ctx.vpc_of_another_account and used.ref.kind is NatGateway):  # not visible there
        yield used.place.error(
            "not-found",
            f"{label} {name} doesn't exist in account {ctx.account}, {ctx.region}.",
            "Correct it, or create it first.",
        )


def _usable(ctx: BuildContext, used: Used, one: LiveResource[Resource]) -> Iterator[Finding]:
    live, resource = ctx.state.live, one.resource
    home = getattr(resource, "vpc", None)
    if isinstance(resource, NatGateway) and resource.subnet:
        subnet = live.get(Subnet, resource.subnet.name)
        home = subnet.resource.vpc if subnet else None
    if home and home.is_id and home.name != (ctx.vpc and ctx.vpc.id):
        yield used.place.error(
            "in-another-vpc",
            f"{resource.label} {one.id} is in {home}, not in the cluster's VPC.",
            f"Use one in the cluster's VPC, or set spec.networkID to {home}.",
        )
    if isinstance(resource, TargetGroup) and resource.target_type != "instance":
        yield used.place.error(
            "target-group-type",
            f"The target group {resource.name} has the target type {resource.target_type}, "
            "but Auto Scaling registers instances.",
            "Use a target group with the target type instance.",
        )
    if isinstance(resource, ElasticIp) and resource.interface:
        users = [*live.built(NatGateway).values(), *live.built(LoadBalancer).values()]
        assert ctx.state.discovery_ctx
        leaving = "deleting" in gateway_states(ctx.state.discovery_ctx, one.id)  # costs no call
        if not leaving and not any(one.id in user.resource.exclusive_keys() for user in users):
            yield used.place.error(
                "address-in-use",
                f"The Elastic IP {one.id} is in use by {resource.interface}.",
                "Use a free Elastic IP. To use an existing NAT gateway, set egress to its ID.",
            )
