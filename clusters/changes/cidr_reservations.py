"""A CIDR block that looks free in AWS may be reserved by another plan. The first plan keeps it."""

from collections.abc import Collection, Iterator
from ipaddress import IPv4Network

from clusters import backends
from clusters.changes import reserved_cidrs
from clusters.models import Plan
from clusters.models.plans import CIDR_RESERVED
from clusters.permissions.errors import Refused
from planner import api


def overlap_findings(plan: Plan, body: api.Plan) -> Iterator[api.Finding]:
    if not plan.destroy and backends.for_plan(plan).applies_revision:
        built = plan.cluster.built or body.observed
        yield from reserved_cidrs.findings(body, plan.revision.manifest, built=built)
    reserved = _reserved(plan)
    if not (overlapping := _overlapping(plan, reserved)):
        return
    if _free_blocks(plan, body, _unavailable(reserved)):
        fix = "Press “Use free CIDR blocks”, or give the subnet another cidr."
    else:
        fix = f"{plan.vpc_id} has no room left. Use existing subnets, or another VPC."
    for subnet in body.subnets:
        if other := overlapping.get(subnet.name):
            holder = reserved[other]
            does = "is open and reserves" if holder.is_open else "has just built"
            yield api.Finding(
                severity="error",
                code=CIDR_RESERVED,
                message=f"Subnet {subnet.name} would take {plan.subnet_cidrs[subnet.name]}, but "
                f"{holder} of {holder.cluster} {does} {other} in {plan.vpc_id}.",
                fix=fix,
                document=f"Cluster/{body.cluster}",
                path=_path(body, subnet),
            )


def edits_to_free_blocks(plan: Plan, body: api.Plan) -> list[api.Edit]:
    """Sets every new subnet's CIDR, or the layout would shift the others into reserved ones."""
    reserved = _unavailable(_reserved(plan))
    overlapping, moved = _overlapping(plan, reserved), _free_blocks(plan, body, reserved)
    if overlapping and not moved:
        name = next(iter(overlapping))
        raise Refused(
            f"{body.vpc_id} has no free /{IPv4Network(plan.subnet_cidrs[name]).prefixlen} for "
            f"subnet {name}, and no smaller block. Use existing subnets, or another VPC."
        )
    cidrs = plan.subnet_cidrs | {name: str(block) for name, block in moved.items()}
    return [
        api.Edit(f"Cluster/{body.cluster}", _path(body, subnet), cidrs[subnet.name])
        for subnet in body.subnets
        if subnet.name in cidrs
    ]


def _overlapping(plan: Plan, reserved: Collection[IPv4Network]) -> dict[str, IPv4Network]:
    """The new subnets that overlap a reserved block, each with that block."""
    return {
        name: other
        for name, cidr in plan.subnet_cidrs.items()
        if (other := next(filter(IPv4Network(cidr).overlaps, reserved), None))
    }


def _free_blocks(
    plan: Plan, body: api.Plan, reserved: Collection[IPv4Network]
) -> dict[str, IPv4Network]:
    """For the overlapping subnets. The other new ones move too if that leaves those more room."""
    overlapping = _overlapping(plan, reserved)
    prefixes = {name: IPv4Network(cidr).prefixlen for name, cidr in plan.subnet_cidrs.items()}

    def moving(names: list[str]) -> dict[str, IPv4Network]:
        staying = [own.cidr for own in body.subnets if own.name not in names]
        staying += [other.cidr for other in body.neighbours]
        taken = [*reserved, *(IPv4Network(cidr) for cidr in staying if cidr)]
        networks = list(map(IPv4Network, body.networks))
        return api.allocate_cidrs(networks, taken, {name: prefixes[name] for name in names})

    def room(blocks: dict[str, IPv4Network]) -> int:
        return sum(block.num_addresses for name, block in blocks.items() if name in overlapping)

    return max(moving(list(overlapping)), moving(list(prefixes)), key=room)


def _unavailable(by_other_plans: Collection[IPv4Network]) -> list[IPv4Network]:
    return [*by_other_plans, *reserved_cidrs.networks()]


def _reserved(plan: Plan) -> dict[IPv4Network, Plan]:
    if not (plan.vpc_id and plan.subnet_cidrs):
        return {}
    # Anyone can name a VPC in a manifest, but only its own account can make subnets in it.
    plans = Plan.objects.filter(cluster__account=plan.cluster.account_id, vpc_id=plan.vpc_id)
    applied_since = plans.filter(state="applied", ended_at__gte=plan.created_at)
    holders = plans.reserving_cidrs() | applied_since
    return {
        IPv4Network(block): holder
        for holder in holders.exclude(cluster=plan.cluster).select_related("cluster")
        for block in holder.subnet_cidrs.values()
    }


def _path(body: api.Plan, subnet: api.PlannedSubnet) -> str:
    return f"spec.subnets[{body.subnets.index(subnet)}].cidr"
