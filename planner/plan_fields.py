"""What a plan says of the cluster as a whole: its subnets, instance groups, access and hosts."""

from collections.abc import Iterator, Mapping
from typing import Any

from planner import names, reachability
from planner.builders.context import BuildContext
from planner.engine.resource import Ref
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.gateways import ElasticIp, NatGateway
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.route53 import DnsRecord
from planner.layout import capacity
from planner.manifest.models import InstanceGroup
from planner.plans import Endpoints, Group, GroupRole, NeighbourSubnet, Pins, PlannedSubnet
from planner.reachability import Reachability

ROLES: dict[str, GroupRole] = {"Master": "control-plane", "Node": "node", "Bastion": "bastion"}


def of_access(ctx: BuildContext, before: Reachability, after: Reachability) -> dict[str, Any]:
    return {
        "access": reachability.in_order(after.paths),
        "opened": reachability.in_order(after.paths.keys() - before.paths.keys()),
        "closed": reachability.in_order(before.paths.keys() - after.paths.keys()),
        "unread_security_groups": reachability.unread_security_groups(ctx),
    }


def of_layout(ctx: BuildContext, after: Reachability) -> dict[str, Any]:
    manifest, layout, vpc = ctx.manifest, ctx.layout, ctx.vpc
    used = {subnet.id for subnet in ctx.spec.subnets}
    built = {name: one.resource for name, one in ctx.state.live.built(AutoscalingGroup).items()}
    return {
        "vpc_id": vpc.id if vpc else ctx.spec.network_id,
        "networks": tuple(map(str, layout.networks)),
        "pod_range": layout.pod_range,
        "service_range": layout.service_range,
        "nodes_allowed": capacity.nodes_allowed(manifest, layout.pod_range),
        "subnets": tuple(_subnets(ctx, after)),
        "neighbours": tuple(
            NeighbourSubnet(id=subnet.id, name=subnet.name, zone=subnet.zone, cidr=subnet.cidr)
            for subnet in (vpc.subnets if vpc else ())
            if subnet.cidr and subnet.id not in used
        ),
        "groups": tuple(_group(ctx, group, built) for group in manifest.groups),
        "pins": Pins(
            images={name: image.id for name, image in ctx.state.images.items() if image},
            cidrs={
                subnet.name: str(cidr)
                for subnet in ctx.spec.subnets
                if not (subnet.id or subnet.cidr) and (cidr := layout.cidrs.get(subnet.name))
            },
        ),
    }


def _subnets(ctx: BuildContext, after: Reachability) -> Iterator[PlannedSubnet]:
    needs, addresses = capacity.needs(ctx.manifest), dict(_nat_addresses(ctx))
    for subnet in ctx.spec.subnets:
        ref = (
            Subnet.with_id(subnet.id) if subnet.id else Ref(Subnet, f"{subnet.name}.{ctx.cluster}")
        )
        seen = after.as_seen(ref)
        yield PlannedSubnet(
            name=subnet.name,
            zone=ctx.layout.zones.get(subnet.name, subnet.zone),
            type=subnet.type,
            cidr=str(cidr) if (cidr := ctx.layout.cidrs.get(subnet.name)) else None,
            ipv6_cidr=subnet.ipv6_cidr,
            id=subnet.id,
            address=ref.address,
            default_route=(route := after.default_route(ref)),
            nat_address=addresses.get(route or ""),
            free_addresses=seen.free_addresses if seen else None,
            needed_addresses=needs[subnet.name].total,
        )


def _nat_addresses(ctx: BuildContext) -> Iterator[tuple[str, str]]:
    """By each NAT gateway's address in a plan, and by its ID."""
    live = ctx.state.live
    names = {one.id: name for name, one in live.built(NatGateway).items()}
    for gateway in live.of_kind(NatGateway):
        held = gateway.as_read.elastic_ip
        if held and (found := live.get(ElasticIp, held.name)):
            yield gateway.id, found.resource.public_ip
            if gateway.id in names:
                yield Ref(NatGateway, names[gateway.id]).address, found.resource.public_ip


def _group(ctx: BuildContext, group: InstanceGroup, built: Mapping[str, AutoscalingGroup]) -> Group:
    name = names.asg_name(ctx.cluster, group.name, group.spec.role)
    return Group(
        name=group.name,
        role=ROLES[group.spec.role],
        machine_type=group.spec.machine_types[0],
        min_size=group.spec.sizes[0],
        max_size=group.spec.sizes[1],
        subnets=group.spec.subnets,
        address=Ref(AutoscalingGroup, name).address,
        running=built[name].desired if name in built else None,
        image=image.seen if (image := ctx.state.images.get(group.name)) else None,
    )


def endpoints(ctx: BuildContext, dns_names: dict[str, str] | None = None) -> Endpoints:
    """A record's name or, without one, the load balancer's own."""
    if dns_names is None:
        built = ctx.state.live.built(LoadBalancer)
        dns_names = {name: one.resource.dns_name for name, one in built.items()}
    hosts = {str(record.balancer): record.host for record, _ in ctx.graph.of_kind(DnsRecord)}
    wanted = {nlb.name for nlb, _ in ctx.graph.of_kind(LoadBalancer)}
    api, ssh = (
        hosts.get(name) or dns_names.get(name) if name in wanted else None
        for name in (f"api.{ctx.cluster}", f"bastion.{ctx.cluster}")
    )
    return Endpoints(api=api, ssh=ssh)
