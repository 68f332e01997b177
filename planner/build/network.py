"""The VPC and its subnets."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

from planner import names
from planner.build.site import Site
from planner.engine.resource import Ref, Resource
from planner.kinds.ec2.subnets import Subnet, SubnetTags, ipv6_slot
from planner.kinds.ec2.vpc import IPV6, DhcpOptions, Vpc, VpcDns, VpcRange
from planner.manifest import models

PUBLIC_ROLE, INTERNAL_ROLE = "kubernetes.io/role/elb", "kubernetes.io/role/internal-elb"


@dataclass(frozen=True)
class Network:
    vpc: Ref[Vpc]
    subnets: dict[str, Ref[Subnet]]  # by their names in the manifest


def build(site: Site) -> Network:
    vpc = _vpc(site)
    return Network(vpc, {s.name: _subnet(site, vpc, s) for s in site.manifest.subnets.values()})


def dns_settings(site: Site, network: Network, groups: Mapping[str, Ref[Resource]]) -> None:
    """Host names are made from IPv4 addresses, so they wait for groups that have none.

    AWS ends up the same either way, but moto can't launch such an instance once they are on.
    """
    if not network.vpc.is_id:
        without_ipv4 = frozenset(
            groups[group.name]
            for group in site.manifest.groups
            if not all(site.layout.cidrs.get(s.name) for s in site.manifest.subnets_of(group))
        )
        settings = VpcDns(name=f"DNS of {network.vpc}", vpc=network.vpc, after=without_ipv4)
        site.graph.add(settings, site.spec.place / "networkCIDR")


def _vpc(site: Site) -> Ref[Vpc]:
    spec, graph, name = site.spec, site.graph, site.cluster
    if spec.network_id:
        ranges = ", ".join(map(str, site.layout.networks))
        return graph.shared(Vpc, spec.network_id, spec.place / "networkID", ranges)
    place = spec.place / "networkCIDR"
    primary, *further = site.layout.networks or [IPv4Network("0.0.0.0/0")]
    domain = "ec2.internal" if site.region == "us-east-1" else f"{site.region}.compute.internal"
    tags = site.naming_tags(name)
    options = graph.add(DhcpOptions(name=name, domain=domain, tags=tags), place)
    vpc = graph.add(
        Vpc(name=name, cidr=primary, dhcp_options=options, tags=tags), place, cidr=place
    )
    blocks = {str(block): spec.place / "additionalNetworkCIDRs" for block in further}
    if subnet := next((subnet for subnet in spec.subnets if subnet.ipv6_cidr), None):
        blocks[IPV6] = subnet.place / "ipv6CIDR"
    for block, asked_at in blocks.items():
        graph.add(VpcRange(name=f"{block} of {name}", vpc=vpc, cidr=block), asked_at)
    return vpc


def _subnet(site: Site, vpc: Ref[Vpc], subnet: models.Subnet) -> Ref[Subnet]:
    cidr, zone = site.layout.cidrs.get(subnet.name), site.layout.zones.get(subnet.name, subnet.zone)
    roles = {} if site.spec.disable_subnet_tags else _role_tags(site, subnet)
    if subnet.id:
        ref = site.graph.shared(Subnet, subnet.id, subnet.place / "id", str(cidr or ""), zone)
        if not site.spec.disable_subnet_tags and not site.guest_in_vpc:
            tags = {names.cluster_tag(site.cluster): "shared", **roles}
            site.graph.add(SubnetTags(name=subnet.id, subnet=ref, tags=tags), subnet.place / "id")
        return ref
    name = f"{subnet.name}.{site.cluster}"
    resource = Subnet(
        name=name,
        vpc=vpc,
        zone=zone,
        cidr=cidr,
        ipv6=_ipv6(site, subnet),
        dns64=cidr is None and subnet.ipv6_cidr is not None,
        tags=site.naming_tags(name, {"SubnetType": subnet.type, **roles}),
    )
    places = {"cidr": subnet.place / "cidr", "zone": subnet.place / "zone"}
    return site.graph.add(resource, subnet.place, **places)


def _ipv6(site: Site, subnet: models.Subnet) -> str | None:
    try:
        return subnet.ipv6_cidr and ipv6_slot(
            subnet.ipv6_cidr, site.vpc.ipv6_cidr if site.vpc else None
        )
    except ValueError:  # the layout has reported it
        return None


def _role_tags(site: Site, subnet: models.Subnet) -> dict[str, str]:
    """They tell Kubernetes where Services' load balancers go."""
    subnets = site.spec.subnets
    if subnet.public:
        no_private = all(other.public for other in subnets)
        return {PUBLIC_ROLE: "1"} | ({INTERNAL_ROLE: "1"} if no_private else {})
    has_better = any(other.type == "DualStack" and other.zone == subnet.zone for other in subnets)
    return {} if subnet.type == "Private" and has_better else {INTERNAL_ROLE: "1"}
