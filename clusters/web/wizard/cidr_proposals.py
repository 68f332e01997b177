"""Where the wizard puts a new VPC and new subnets."""

from functools import cached_property
from ipaddress import IPv4Network

from clusters.changes import free_space, reserved_cidrs
from clusters.models import Cluster, Draft
from planner import api

KOPS_DEFAULT = "172.20.0.0/16"


class CidrProposals:
    """For one request, so that all of it counts with the same reservations."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._vpcs: dict[tuple[int | None, str], api.SeenVpc] = {}

    @cached_property
    def vpc_cidrs_taken(self) -> set[IPv4Network]:
        return free_space.vpc_cidrs_taken(self.draft.owner)

    def network(self, last: str) -> str:
        """A new VPC's CIDR: the one that was proposed last, for as long as it is free."""
        if any(map(IPv4Network(last).overlaps, self.vpc_cidrs_taken)):
            return str(free_space.next_free_network(self.vpc_cidrs_taken) or last)
        return last

    def with_reservations(self, seen: api.Inventory, vpc_id: str) -> api.Inventory:
        if not (vpc := seen.vpc(vpc_id)):
            return seen
        draft, key = self.draft, (self.draft.account_id, vpc_id)
        if key not in self._vpcs:
            others = Cluster.objects.filter(account=draft.account).exclude(pk=draft.cluster_id or 0)
            if draft.form.get("imported"):
                others = others.exclude(name=draft.name)
            self._vpcs[key] = free_space.with_reserved_subnets(vpc, others)
        return _replaced(seen, self._vpcs[key])


def is_free(vpc: api.SeenVpc, block: IPv4Network) -> bool:
    inside = any(block.subnet_of(IPv4Network(cidr)) for cidr in vpc.cidrs)
    return inside and not any(block.overlaps(IPv4Network(s.cidr)) for s in vpc.subnets if s.cidr)


def without_reserved(seen: api.Inventory | None, vpc_id: str) -> api.Inventory | None:
    """As if subnets filled what administrators have reserved. For allocating, not for checking."""
    if not (seen and (vpc := seen.vpc(vpc_id))):
        return seen
    blocks = (
        api.SeenSubnet(id="reserved", zone="", cidr=str(n)) for n in reserved_cidrs.networks()
    )
    return _replaced(seen, vpc.model_copy(update={"subnets": (*vpc.subnets, *blocks)}))


def confined(seen: api.Inventory | None, vpc_id: str, block: str) -> api.Inventory | None:
    """As if only this block of the VPC were free, provided that it is, and nothing reserved."""
    seen = without_reserved(seen, vpc_id)
    vpc, wanted = seen and seen.vpc(vpc_id), IPv4Network(block) if block else None
    if not (seen and vpc and wanted and is_free(vpc, wanted)):
        return seen
    rest = (each for cidr in vpc.cidrs for each in api.free_blocks(IPv4Network(cidr), [wanted]))
    outside = (api.SeenSubnet(id="outside", zone="", cidr=str(each)) for each in rest)
    return _replaced(seen, vpc.model_copy(update={"subnets": (*vpc.subnets, *outside)}))


def _replaced(seen: api.Inventory, vpc: api.SeenVpc) -> api.Inventory:
    vpcs = tuple(vpc if each.id == vpc.id else each for each in seen.vpcs)
    return seen.model_copy(update={"vpcs": vpcs})
