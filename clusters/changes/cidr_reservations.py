"""A CIDR block that looks free in AWS may be reserved by another plan. The first plan keeps it."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from clusters.models import Plan
from clusters.models.plans import CIDR_RESERVED
from clusters.permissions.errors import Refused
from planner import api


def overlap_findings(plan: Plan, body: api.Plan) -> Iterator[api.Finding]:
    reserved = _reserved(plan)
    for subnet in body.subnets:
        block = plan.subnet_cidrs.get(subnet.name)
        for other, holder in reserved.items() if block else ():
            if other.overlaps(IPv4Network(block)):
                does = "is open and reserves" if holder.is_open else "has just built"
                yield api.Finding(
                    severity="error",
                    code=CIDR_RESERVED,
                    message=f"Subnet {subnet.name} would take {block}, but {holder} of "
                    f"{holder.cluster} {does} {other} in {plan.vpc_id}.",
                    fix="Press “Use free CIDR blocks”, or give the subnet another cidr.",
                    document=f"Cluster/{body.cluster}",
                    path=_path(body, subnet),
                )
                break


def edits_to_free_blocks(plan: Plan, body: api.Plan) -> list[api.Edit]:
    """Sets every new subnet's CIDR, or the layout would shift the others into reserved ones."""
    reserved = list(_reserved(plan))
    used = [*(own.cidr for own in body.subnets), *(other.cidr for other in body.neighbours)]
    taken = [*reserved, *(IPv4Network(cidr) for cidr in used if cidr)]
    edits = []
    for subnet in (each for each in body.subnets if each.name in plan.subnet_cidrs):
        block = IPv4Network(plan.subnet_cidrs[subnet.name])
        if any(block.overlaps(other) for other in reserved):
            block = _free_block(body, subnet.name, block.prefixlen, taken)
            taken.append(block)
        edits.append(api.Edit(f"Cluster/{body.cluster}", _path(body, subnet), str(block)))
    return edits


def _free_block(body: api.Plan, name: str, prefix: int, taken: list[IPv4Network]) -> IPv4Network:
    if block := api.allocate_cidr(map(IPv4Network, body.networks), taken, prefix):
        return block
    raise Refused(
        f"{body.vpc_id} has no free /{prefix} for subnet {name}. "
        "Edit the manifest, and give it a smaller cidr."
    )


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
