"""Gateways, route tables and routes for the subnets that the cluster creates."""

from collections import defaultdict
from collections.abc import Sequence

from planner.builders.context import BuildContext
from planner.builders.network import Network
from planner.engine.ownership import lost_cluster_tag
from planner.engine.resource import Ref, Resource
from planner.findings import Place
from planner.kinds.ec2.gateways import EgressOnlyGateway, ElasticIp, InternetGateway, NatGateway
from planner.kinds.ec2.routing import TARGETS, Route, RouteTable, RouteTableAssociation
from planner.manifest.models import Bastion, Subnet

ANYWHERE, ANYWHERE_V6, NAT64 = "0.0.0.0/0", "::/0", "64:ff9b::/96"
Target = Ref[Resource] | str


def build(ctx: BuildContext, network: Network) -> None:
    routed = [s for s in ctx.manifest.subnets.values() if not s.id and s.egress != "External"]
    gateway = _internet_gateway(ctx, network)
    tables: dict[str, list[Subnet]] = defaultdict(list)
    for subnet in routed:
        if not subnet.public:
            tables[f"private-{subnet.zone}"].append(subnet)
        elif ctx.spec.ipv6_only and subnet.type == "Public" and subnet.ipv6_cidr:
            tables[f"public-{subnet.zone}"].append(subnet)  # NAT64 goes to the zone's gateway
        else:
            tables["public"].append(subnet)
    for role, subnets in sorted(tables.items()):
        first = subnets[0]
        has_ipv6 = any(subnet.ipv6_cidr for subnet in subnets)
        routes: dict[str, Target | None]
        if first.public:
            routes = {ANYWHERE: gateway, ANYWHERE_V6: gateway if has_ipv6 else None}
            routes[NAT64] = _egress(ctx, network, first) if role != "public" else None
        else:
            routes = {ANYWHERE: _egress(ctx, network, first)}
            if ctx.spec.ipv6_only:
                routes |= {NAT64: routes[ANYWHERE], ANYWHERE_V6: _egress_only(ctx, network, first)}
        _table(ctx, network, role, subnets, routes)


def _table(
    ctx: BuildContext,
    network: Network,
    role: str,
    subnets: Sequence[Subnet],
    routes: dict[str, Target | None],
) -> None:
    graph, place = ctx.graph, subnets[0].place
    name = ctx.cluster if role == "public" else f"{role}.{ctx.cluster}"
    tags = ctx.naming_tags(name, {"kubernetes.io/kops/role": role})
    table = graph.add(RouteTable(name=name, vpc=network.vpc, tags=tags), place)
    for subnet in subnets:
        ref = network.subnets[subnet.name]
        graph.add(
            RouteTableAssociation(name=f"table of {ref}", subnet=ref, table=table), subnet.place
        )
        for route in subnet.additional_routes:
            if target := _existing(ctx, route.target, route.place / "target"):
                graph.add(Route.of(table, route.cidr, target), route.place)
    for destination, route_target in routes.items():
        if route_target:
            graph.add(Route.of(table, destination, route_target), place / "egress")


def _internet_gateway(ctx: BuildContext, network: Network) -> Target | None:
    if ctx.spec.network_id:
        found = ctx.vpc and ctx.vpc.internet_gateway
        return (
            ctx.graph.shared(InternetGateway, found, ctx.spec.place / "networkID")
            if found
            else None
        )
    unrouted = all(subnet.egress == "External" for subnet in ctx.spec.subnets)
    if unrouted and not _has_public_nlb(ctx):
        return None
    gateway = InternetGateway(name=ctx.cluster, vpc=network.vpc, tags=ctx.naming_tags(ctx.cluster))
    return ctx.graph.add(gateway, ctx.spec.place / "subnets")


def _has_public_nlb(ctx: BuildContext) -> bool:
    """AWS creates none in a VPC without an internet gateway, whoever manages the routes."""
    api, bastion = ctx.spec.api_balancer, ctx.spec.topology.bastion or Bastion()
    for_ssh = ctx.manifest.with_role("Bastion") and bastion.load_balancer.type == "Public"
    return bool(for_ssh or (api and api.type == "Public"))


def _egress_only(ctx: BuildContext, network: Network, subnet: Subnet) -> Target:
    live = ctx.state.live
    for one in live.of_kind(EgressOnlyGateway):  # a VPC can have only one
        was_ours = one.resource.name == ctx.cluster and lost_cluster_tag(one.found.tags)
        ours = was_ours or (EgressOnlyGateway, one.id) in live.names
        if one.resource.vpc == network.vpc and not ours:
            return ctx.graph.shared(EgressOnlyGateway, one.id, subnet.place)
    tags = ctx.naming_tags(ctx.cluster)
    return ctx.graph.add(
        EgressOnlyGateway(name=ctx.cluster, vpc=network.vpc, tags=tags), subnet.place
    )


def _egress(ctx: BuildContext, network: Network, subnet: Subnet) -> Target | None:
    if not ctx.state.live.built_by_other_tool:  # kops ignores the annotation
        subnet = ctx.manifest.cluster.uses_nat_gateway_of(subnet)
    graph, place = ctx.graph, subnet.place / "egress"
    if subnet.egress and not subnet.egress.startswith("eipalloc-"):
        return _existing(ctx, subnet.egress, place)
    name = f"{subnet.zone}.{ctx.cluster}"
    if not (nat_subnet := _nat_subnet(ctx, network, subnet.zone, name)):
        return None
    if subnet.egress:
        address = graph.shared(ElasticIp, subnet.egress, place)
    elif subnet.public_ip:
        addresses = {a.resource.public_ip: a.id for a in ctx.state.live.of_kind(ElasticIp)}
        allocation = addresses.get(subnet.public_ip, subnet.public_ip)
        address = graph.shared(ElasticIp, allocation, subnet.place / "publicIP", subnet.public_ip)
    else:
        address = graph.add(ElasticIp(name=name, tags=ctx.naming_tags(name)), place)
    ref, tags = network.subnets[nat_subnet.name], ctx.naming_tags(name)
    gateway = NatGateway(name=name, subnet=ref, elastic_ip=address, tags=tags)
    return graph.add(gateway, place)


def _nat_subnet(ctx: BuildContext, network: Network, zone: str, name: str) -> Subnet | None:
    """A gateway that was built stays where it is: to move is to be replaced."""
    built = ctx.state.live.built(NatGateway).get(name)

    def rank(subnet: Subnet) -> tuple[bool, bool, bool, str]:
        moves = not built or built.resource.subnet != network.subnets[subnet.name]
        return moves, subnet.egress == "External", subnet.type != "Utility", subnet.name

    candidates = [s for s in ctx.spec.subnets if s.public and ctx.layout.zones.get(s.name) == zone]
    return min(candidates, key=rank, default=None)


def _existing(ctx: BuildContext, target_id: str, place: Place) -> Target | None:
    if (prefix := target_id.partition("-")[0]) not in TARGETS:
        return None
    kind = TARGETS[prefix][1]
    return ctx.graph.shared(kind, target_id, place) if kind else target_id
