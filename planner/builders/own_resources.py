"""The cluster's own resources that its manifest also names by ID, such as one NAT gateway."""

from planner.builders.context import BuildContext
from planner.engine.ownership import Owner
from planner.engine.resource import R_co, Ref
from planner.kinds.ec2.gateways import EgressOnlyGateway, InternetGateway, NatGateway
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.elb.target_groups import TargetGroup
from planner.kinds.iam.roles import InstanceProfile

# An Elastic IP serves one resource, and a subnet that is named by ID would be tagged as shared.
CAN_SERVE_TWICE = (
    NatGateway,
    InternetGateway,
    EgressOnlyGateway,
    SecurityGroup,
    TargetGroup,
    InstanceProfile,
)


def resolve(ctx: BuildContext) -> None:
    graph = ctx.graph
    refs = {used.ref: by_name(ctx, used.ref) for used in graph.used.values()}
    graph.redirect({by_id: own for by_id, own in refs.items() if own != by_id})


def by_name(ctx: BuildContext, ref: Ref[R_co]) -> Ref[R_co]:
    """The ref by name if the ID is that of a resource which the graph wants, or else `ref`."""
    one = ctx.state.live.get(ref.kind, ref.name) if ref.is_id else None
    if one and ref.kind in CAN_SERVE_TWICE and one.owner in (Owner.OURS, Owner.OTHER_TOOL):
        own = Ref(ref.kind, one.resource.name)
        return own if own.address in ctx.graph.wanted else ref
    return ref
