"""Whether what AWS has left in a subnet lasts, when others take addresses there too."""

from collections import defaultdict
from collections.abc import Iterator

from planner import names
from planner.builders.context import BuildContext
from planner.findings import Finding
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.subnets import Subnet
from planner.layout import capacity
from planner.layout.allocation import usable


def check(ctx: BuildContext) -> Iterator[Finding]:
    inventory = ctx.state.inventory
    assert inventory
    claims = (claim for resource in inventory.tagged for claim in resource.claims)
    if not ctx.state.discovery_ctx and any(claim.cluster == ctx.cluster for claim in claims):
        return  # it is built, and only a plan reads how many instances it runs
    free = {subnet.id: subnet.free_addresses for vpc in inventory.vpcs for subnet in vpc.subnets}
    built, needs, held = ctx.state.live.built(Subnet), capacity.needs(ctx.manifest), _held(ctx)
    for subnet in ctx.spec.subnets:
        own = built.get(f"{subnet.name}.{ctx.cluster}")
        subnet_id = subnet.id or (own.id if own else "")
        left, block = free.get(subnet_id), ctx.layout.cidrs.get(subnet.name)
        need, has = needs[subnet.name].total, round(held[subnet_id])
        # A need beyond the whole subnet has its own finding.
        if left is not None and block and left + has < need <= usable(block):
            holds = f" They hold at most about {has} now." if has else ""
            yield (subnet.place / ("id" if subnet.id else "cidr")).warning(
                "subnet-nearly-full",
                f"{subnet.name} ({block}) has {left} free IP addresses, but its instance groups "
                f"need up to {need} there at their maximum.{holds}",
                "Free some addresses, lower maxSize, or give the instance groups another subnet.",
            )


def _held(ctx: BuildContext) -> dict[str, float]:
    """By subnet ID: the most that the running instances can hold, so that no warning is false."""
    live = ctx.state.live
    groups = live.built(AutoscalingGroup)
    ids = {name: one.id for name, one in live.built(Subnet).items()}
    held: dict[str, float] = defaultdict(float)
    for group in ctx.manifest.groups:
        if running := groups.get(names.asg_name(ctx.cluster, group.name, group.spec.role)):
            subnets = running.resource.subnets
            total = running.resource.desired * capacity.addresses_per_instance(ctx.manifest, group)
            for ref in subnets:
                held[ids.get(ref.name, ref.name)] += total / len(subnets)
    return held
