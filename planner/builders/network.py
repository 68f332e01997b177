"""The VPC and its subnets."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

from planner import names
from planner.builders.context import BuildContext
from planner.engine.resource import Ref, Resource
from planner.kinds.ec2.subnets import Subnet, SubnetTags, ipv6_slot
from planner.kinds.ec2.vpc import IPV6, DhcpOptions, Vpc, VpcCidrBlock, VpcDns
from planner.manifest import models

PUBLIC_ROLE, INTERNAL_ROLE = "kubernetes.io/role/elb", "kubernetes.io/role/internal-elb"


@dataclass(frozen=True)
class Network:
    vpc: Ref[Vpc]
    subnets: dict[str, Ref[Subnet]]  # by their names in the manifest


def build(ctx: BuildContext) -> Network:
    vpc = _vpc(ctx)
    return Network(vpc, {s.name: _subnet(ctx, vpc, s) for s in ctx.manifest.subnets.values()})


def dns_settings(ctx: BuildContext, network: Network, groups: Mapping[str, Ref[Resource]]) -> None:
    """Host names are made from IPv4 addresses, so they wait for groups that have none.

    AWS ends up the same either way, but moto can't launch such an instance once they are on.
    """
    if not network.vpc.is_id:
        without_ipv4 = frozenset(
            groups[group.name]
            for group in ctx.manifest.groups
            if not all(ctx.layout.cidrs.get(s.name) for s in ctx.manifest.subnets_of(group))
        )
        settings = VpcDns(name=f"DNS of {network.vpc}", vpc=network.vpc, after=without_ipv4)
        ctx.graph.add(settings, ctx.spec.place / "networkCIDR")


def _vpc(ctx: BuildContext) -> Ref[Vpc]:
    spec, graph, name = ctx.spec, ctx.graph, ctx.cluster
    if spec.network_id:
        ranges = ", ".join(map(str, ctx.layout.networks))
        return graph.shared(Vpc, spec.network_id, spec.place / "networkID", ranges)
    place = spec.place / "networkCIDR"
    primary, *further = ctx.layout.networks or [IPv4Network("0.0.0.0/0")]
    domain = "ec2.internal" if ctx.region == "us-east-1" else f"{ctx.region}.compute.internal"
    tags = ctx.naming_tags(name)
    options = graph.add(DhcpOptions(name=name, domain=domain, tags=tags), place)
    vpc = graph.add(
        Vpc(name=name, cidr=primary, dhcp_options=options, tags=tags), place, cidr=place
    )
    blocks = {str(block): spec.place / "additionalNetworkCIDRs" for block in further}
    if subnet := next((subnet for subnet in spec.subnets if subnet.ipv6_cidr), None):
        blocks[IPV6] = subnet.place / "ipv6CIDR"
    for block, asked_at in blocks.items():
        graph.add(VpcCidrBlock(name=f"{block} of {name}", vpc=vpc, cidr=block), asked_at)
    return vpc


def _subnet(ctx: BuildContext, vpc: Ref[Vpc], subnet: models.Subnet) -> Ref[Subnet]:
    cidr, zone = ctx.layout.cidrs.get(subnet.name), ctx.layout.zones.get(subnet.name, subnet.zone)
    roles = {} if ctx.spec.disable_subnet_tags else _role_tags(ctx, subnet)
    if subnet.id:
        ref = ctx.graph.shared(Subnet, subnet.id, subnet.place / "id", str(cidr or ""), zone)
        if not ctx.spec.disable_subnet_tags and not ctx.vpc_of_another_account:
            tags = {names.cluster_tag(ctx.cluster): "shared", **roles}
            ctx.graph.add(SubnetTags(name=subnet.id, subnet=ref, tags=tags), subnet.place / "id")
        return ref
    name = f"{subnet.name}.{ctx.cluster}"
    resource = Subnet(
        name=name,
        vpc=vpc,
        zone=zone,
        cidr=cidr,
        ipv6=_ipv6(ctx, subnet),
        dns64=cidr is None and subnet.ipv6_cidr is not None,
        tags=ctx.naming_tags(name, {"SubnetType": subnet.type, **roles}),
    )
    places = {"cidr": subnet.place / "cidr", "zone": subnet.place / "zone"}
    return ctx.graph.add(resource, subnet.place, **places)


def _ipv6(ctx: BuildContext, subnet: models.Subnet) -> str | None:
    try:
        return subnet.ipv6_cidr and ipv6_slot(
            subnet.ipv6_cidr, ctx.vpc.ipv6_cidr if ctx.vpc else None
        )
    except ValueError:  # the layout has reported it
        return None


def _role_tags(ctx: BuildContext, subnet: models.Subnet) -> dict[str, str]:
    """They tell Kubernetes where Services' load balancers go."""
    subnets = ctx.spec.subnets
    if subnet.public:
        no_private = all(other.public for other in subnets)
        return {PUBLIC_ROLE: "1"} | ({INTERNAL_ROLE: "1"} if no_private else {})
    has_better = any(other.type == "DualStack" and other.zone == subnet.zone for other in subnets)
    return {} if subnet.type == "Private" and has_better else {INTERNAL_ROLE: "1"}
