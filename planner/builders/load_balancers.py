"""The network load balancers (NLBs) of the API and of the bastion, and their DNS records."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from planner import names
from planner.builders.context import BuildContext
from planner.builders.network import Network
from planner.builders.security_groups import HTTPS, PASSTHROUGH, SSH, SecurityGroups
from planner.discovery import dns
from planner.engine.resource import Ref
from planner.findings import Place
from planner.kinds.ec2.gateways import ElasticIp
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.elb.load_balancers import FixedAddress, LoadBalancer
from planner.kinds.elb.target_groups import Listener, TargetGroup
from planner.kinds.route53 import DnsRecord, HostedZone, ZoneAssociation
from planner.manifest.group_spec import Role
from planner.manifest.models import ApiLoadBalancer, BastionLoadBalancer, Subnet
from planner.manifest.report import entries

DEFAULT_SSL_POLICY = "ELBSecurityPolicy-2016-08"
LOCAL_ZONE = re.compile(r".*-\d+-")  # us-west-2-lax-1a


def build(
    ctx: BuildContext, network: Network, security: SecurityGroups
) -> dict[Role, set[Ref[TargetGroup]]]:
    """Returns the target groups that each role's instances join."""
    targets: dict[Role, set[Ref[TargetGroup]]] = defaultdict(set)
    zone = _hosted_zone(ctx, network)
    if (api := ctx.spec.api_balancer) and security.api:
        nlb = _api(ctx, network, api, security.api)
        listeners = [(HTTPS, "TCP")]
        if api.ssl_certificate:
            # The NLB then terminates TLS, so client certificates need a TCP listener.
            listeners = [(HTTPS, "TLS"), (PASSTHROUGH, "TCP")]
        for port, protocol in listeners:
            target = _target_group(ctx, network, protocol.lower(), protocol, HTTPS, api.place)
            secure = protocol == "TLS"
            listener = Listener(
                name=f"{nlb.name}:{port}",
                balancer=nlb,
                port=port,
                protocol=protocol,
                target=target,
                certificate=api.ssl_certificate if secure else None,
                ssl_policy=(api.ssl_policy or DEFAULT_SSL_POLICY) if secure else None,
            )
            ctx.graph.add(listener, api.place)
            targets["Master"].add(target)
        _records(ctx, zone, dns.api_host(ctx.manifest), nlb, ctx.spec.place / "masterPublicName")
    if security.bastion:
        place = ctx.manifest.with_role("Bastion")[0].spec.place
        nlb = _bastion(ctx, network, security.bastion, place)
        target = _target_group(ctx, network, "bastion", "TCP", SSH, place)
        name = f"{nlb.name}:{SSH}"
        listener = Listener(name=name, balancer=nlb, port=SSH, protocol="TCP", target=target)
        ctx.graph.add(listener, place)
        targets["Bastion"].add(target)
        if host := dns.bastion_host(ctx.manifest):
            place = ctx.spec.topology.place / "bastion" / "bastionPublicName"
            _records(ctx, zone, host, nlb, place)
    return targets


def _api(
    ctx: BuildContext, network: Network, api: ApiLoadBalancer, group: Ref[SecurityGroup]
) -> Ref[LoadBalancer]:
    known = ctx.manifest.subnets
    stated = [entry for entry in api.subnets if entry.name in known]
    name, log = f"api.{ctx.cluster}", api.access_log
    subnets = [known[entry.name] for entry in stated]
    subnets = subnets or _one_subnet_per_zone(ctx, network, name, api.type, "Master")
    for entry in (entry for entry in stated if entry.allocation_id):
        ctx.graph.shared(ElasticIp, entry.allocation_id or "", entry.place / "allocationId")
    nlb = LoadBalancer(
        name=name,
        aws_name=names.elb_name(ctx.cluster, "api"),
        scheme=_scheme(api),
        subnets=frozenset(network.subnets[subnet.name] for subnet in subnets),
        security_groups=frozenset([group, *_additional_groups(ctx, api)]),
        fixed_addresses=frozenset(
            FixedAddress(network.subnets[entry.name], value)
            for entry in stated
            if (value := entry.allocation_id or entry.private_ipv4_address)
        ),
        dualstack=_all_have_ipv6(subnets),
        cross_zone=api.cross_zone_load_balancing,
        access_logs=f"{log.bucket}/{log.bucket_prefix}".strip("/") if log else None,
        tags=ctx.naming_tags(name),
    )
    return ctx.graph.add(nlb, api.place)


def _bastion(
    ctx: BuildContext, network: Network, group: Ref[SecurityGroup], place: Place
) -> Ref[LoadBalancer]:
    bastion = ctx.spec.topology.bastion
    settings = bastion.load_balancer if bastion else BastionLoadBalancer()
    name = f"bastion.{ctx.cluster}"
    subnets = _one_subnet_per_zone(ctx, network, name, settings.type, "Bastion")
    nlb = LoadBalancer(
        name=name,
        aws_name=names.elb_name(ctx.cluster, "bastion"),
        scheme=_scheme(settings),
        subnets=frozenset(network.subnets[subnet.name] for subnet in subnets),
        security_groups=frozenset([group, *_additional_groups(ctx, settings)]),
        dualstack=_all_have_ipv6(subnets),
        # One bastion serves several zones, and without this only its own zone's address answers.
        cross_zone=len(subnets) > 1,
        tags=ctx.naming_tags(name),
    )
    return ctx.graph.add(nlb, place)


def _one_subnet_per_zone(
    ctx: BuildContext, network: Network, name: str, nlb_type: str, role: Role
) -> list[Subnet]:
    """An NLB keeps the subnet that it has in a zone. Else, as in kops, the instances' own."""
    built = ctx.state.live.built(LoadBalancer).get(name)
    current = built.resource.subnets if built else frozenset()
    own = {subnet.name for subnet in _subnets_of(ctx, role)}
    usable = [
        subnet
        for subnet in ctx.manifest.subnets.values()
        if ctx.layout.cidrs.get(subnet.name) or (subnet.id and not ctx.vpc)
    ]
    fitting = [subnet for subnet in usable if subnet.public == (nlb_type == "Public")]
    if nlb_type == "Internal" and not fitting:
        fitting = usable
    # AWS refuses an NLB that mixes Local Zones with the region's own.
    fitting = [s for s in fitting if not LOCAL_ZONE.match(ctx.layout.zones[s.name])] or fitting

    def rank(subnet: Subnet) -> tuple[bool, int, str]:
        score = (subnet.name in own) + {"DualStack": 2, "Utility": 1}.get(subnet.type, 0)
        return network.subnets[subnet.name] not in current, -score, subnet.name

    best: dict[str | None, Subnet] = {}
    for subnet in sorted(fitting, key=rank):
        best.setdefault(ctx.layout.zones.get(subnet.name), subnet)
    return list(best.values())


def _subnets_of(ctx: BuildContext, role: Role) -> list[Subnet]:
    return [s for group in ctx.manifest.with_role(role) for s in ctx.manifest.subnets_of(group)]


def _scheme(settings: ApiLoadBalancer | BastionLoadBalancer) -> str:
    return "internal" if settings.type == "Internal" else "internet-facing"


def _all_have_ipv6(subnets: Sequence[Subnet]) -> bool:
    return bool(subnets) and all(subnet.ipv6_cidr for subnet in subnets)


def _additional_groups(
    ctx: BuildContext, settings: ApiLoadBalancer | BastionLoadBalancer
) -> Iterable[Ref[SecurityGroup]]:
    stated_at = settings.place / "additionalSecurityGroups"
    for place, group_id in entries(ctx.manifest, stated_at, settings.additional_security_groups):
        yield ctx.graph.shared(SecurityGroup, group_id, place)


def _target_group(
    ctx: BuildContext, network: Network, stem: str, protocol: str, port: int, place: Place
) -> Ref[TargetGroup]:
    name = names.elb_name(ctx.cluster, stem)
    group = TargetGroup(
        name=name, vpc=network.vpc, protocol=protocol, port=port, tags=ctx.tags(name)
    )
    return ctx.graph.add(group, place)


def _hosted_zone(ctx: BuildContext, network: Network) -> Ref[HostedZone] | None:
    if not ctx.manifest.cluster.uses_route53:
        return None
    place, zones = ctx.spec.place / "dnsZone", ctx.state.zones
    if len(zones) != 1:  # for a preview, what the manifest calls it
        name = ctx.spec.dns_zone or ctx.cluster.partition(".")[2]
        return None if ctx.state.discovery_ctx else ctx.graph.shared(HostedZone, name, place)
    zone = ctx.graph.shared(HostedZone, zones[0].id, place, zones[0].name)
    if zones[0].private and not ctx.vpc_of_another_account:
        name = f"{zone.name} with {network.vpc.name}"
        link = ZoneAssociation(
            name=name, hosted_zone=zone, vpc=network.vpc, zone_name=zones[0].name
        )
        found = ctx.state.live.get(ZoneAssociation, name)
        if not (found and network.vpc.is_id) or link.address in ctx.state.live.claims:
            ctx.graph.add(link, place)
    return zone


def _records(
    ctx: BuildContext,
    zone: Ref[HostedZone] | None,
    host: str,
    nlb: Ref[LoadBalancer],
    place: Place,
) -> None:
    wanted = ctx.graph.wanted[nlb.address].resource
    dualstack = isinstance(wanted, LoadBalancer) and wanted.dualstack
    for record_type in ("A", "AAAA") if dualstack else ("A",):
        if zone:
            name = DnsRecord.name_for(host, record_type, zone.name)
            record = DnsRecord(
                name=name,
                takes_over=f"LeaderRecord/{name}" in ctx.state.live.claims,
                hosted_zone=zone,
                host=host,
                record_type=record_type,
                balancer=nlb,
            )
            ctx.graph.add(record, place)
