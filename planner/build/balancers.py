"""The load balancers in front of the API and of the bastion, and their DNS records."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from planner import names
from planner.build.firewall import HTTPS, PASSTHROUGH, SSH, Firewall
from planner.build.network import Network
from planner.build.site import Site
from planner.engine.resource import Ref
from planner.findings import Place
from planner.kinds.ec2.gateways import ElasticIp
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.elb.balancers import FixedAddress, LoadBalancer
from planner.kinds.elb.targets import Listener, TargetGroup
from planner.kinds.route53 import DnsRecord, HostedZone, ZoneAssociation
from planner.manifest.group_spec import Role
from planner.manifest.models import ApiBalancer, BastionBalancer, Subnet
from planner.manifest.report import entries
from planner.survey import dns

DEFAULT_SSL_POLICY = "ELBSecurityPolicy-2016-08"
LOCAL_ZONE = re.compile(r".*-\d+-")  # us-west-2-lax-1a


def build(site: Site, network: Network, firewall: Firewall) -> dict[Role, set[Ref[TargetGroup]]]:
    """Returns the target groups that each role's instances join."""
    targets: dict[Role, set[Ref[TargetGroup]]] = defaultdict(set)
    zone = _hosted_zone(site, network)
    if (api := site.spec.api_balancer) and firewall.api:
        balancer = _api(site, network, api, firewall.api)
        listeners = [(HTTPS, "TCP")]
        if api.ssl_certificate:
            # The balancer then ends TLS, so client certificates need a way past.
            listeners = [(HTTPS, "TLS"), (PASSTHROUGH, "TCP")]
        for port, protocol in listeners:
            target = _target_group(site, network, protocol.lower(), protocol, HTTPS, api.place)
            secure = protocol == "TLS"
            listener = Listener(
                name=f"{balancer.name}:{port}",
                balancer=balancer,
                port=port,
                protocol=protocol,
                target=target,
                certificate=api.ssl_certificate if secure else None,
                ssl_policy=(api.ssl_policy or DEFAULT_SSL_POLICY) if secure else None,
            )
            site.graph.add(listener, api.place)
            targets["Master"].add(target)
        _records(
            site, zone, dns.api_host(site.manifest), balancer, site.spec.place / "masterPublicName"
        )
    if firewall.bastion:
        place = site.manifest.with_role("Bastion")[0].spec.place
        balancer = _bastion(site, network, firewall.bastion, place)
        target = _target_group(site, network, "bastion", "TCP", SSH, place)
        name = f"{balancer.name}:{SSH}"
        listener = Listener(name=name, balancer=balancer, port=SSH, protocol="TCP", target=target)
        site.graph.add(listener, place)
        targets["Bastion"].add(target)
        if host := dns.bastion_host(site.manifest):
            place = site.spec.topology.place / "bastion" / "bastionPublicName"
            _records(site, zone, host, balancer, place)
    return targets


def _api(
    site: Site, network: Network, api: ApiBalancer, group: Ref[SecurityGroup]
) -> Ref[LoadBalancer]:
    known = site.manifest.subnets
    stated = [entry for entry in api.subnets if entry.name in known]
    name, log = f"api.{site.cluster}", api.access_log
    subnets = [known[entry.name] for entry in stated]
    subnets = subnets or _one_a_zone(site, network, name, api.type, "Master")
    for entry in (entry for entry in stated if entry.allocation_id):
        site.graph.shared(ElasticIp, entry.allocation_id or "", entry.place / "allocationId")
    balancer = LoadBalancer(
        name=name,
        aws_name=names.balancer_name(site.cluster, "api"),
        scheme=_scheme(api),
        subnets=frozenset(network.subnets[subnet.name] for subnet in subnets),
        security_groups=frozenset([group, *_additional_groups(site, api)]),
        fixed_addresses=frozenset(
            FixedAddress(network.subnets[entry.name], value)
            for entry in stated
            if (value := entry.allocation_id or entry.private_ipv4_address)
        ),
        dualstack=_all_have_ipv6(subnets),
        cross_zone=api.cross_zone_load_balancing,
        access_logs=f"{log.bucket}/{log.bucket_prefix}".strip("/") if log else None,
        tags=site.naming_tags(name),
    )
    return site.graph.add(balancer, api.place)


def _bastion(
    site: Site, network: Network, group: Ref[SecurityGroup], place: Place
) -> Ref[LoadBalancer]:
    bastion = site.spec.topology.bastion
    settings = bastion.load_balancer if bastion else BastionBalancer()
    name = f"bastion.{site.cluster}"
    subnets = _one_a_zone(site, network, name, settings.type, "Bastion")
    balancer = LoadBalancer(
        name=name,
        aws_name=names.balancer_name(site.cluster, "bastion"),
        scheme=_scheme(settings),
        subnets=frozenset(network.subnets[subnet.name] for subnet in subnets),
        security_groups=frozenset([group, *_additional_groups(site, settings)]),
        dualstack=_all_have_ipv6(subnets),
        # One bastion serves several zones, and without this only its own zone's address answers.
        cross_zone=len(subnets) > 1,
        tags=site.naming_tags(name),
    )
    return site.graph.add(balancer, place)


def _one_a_zone(
    site: Site, network: Network, name: str, balancer_type: str, role: Role
) -> list[Subnet]:
    """A balancer keeps the subnet that it has in a zone. Else, as in kops, the instances' own."""
    built = site.survey.live.built(LoadBalancer).get(name)
    standing = built.resource.subnets if built else frozenset()
    own = {subnet.name for subnet in _subnets_of(site, role)}
    usable = [
        subnet
        for subnet in site.manifest.subnets.values()
        if site.layout.cidrs.get(subnet.name) or (subnet.id and not site.vpc)
    ]
    fitting = [subnet for subnet in usable if subnet.public == (balancer_type == "Public")]
    if balancer_type == "Internal" and not fitting:
        fitting = usable
    # AWS refuses a balancer that mixes Local Zones with the region's own.
    fitting = [s for s in fitting if not LOCAL_ZONE.match(site.layout.zones[s.name])] or fitting

    def rank(subnet: Subnet) -> tuple[bool, int, str]:
        score = (subnet.name in own) + {"DualStack": 2, "Utility": 1}.get(subnet.type, 0)
        return network.subnets[subnet.name] not in standing, -score, subnet.name

    best: dict[str | None, Subnet] = {}
    for subnet in sorted(fitting, key=rank):
        best.setdefault(site.layout.zones.get(subnet.name), subnet)
    return list(best.values())


def _subnets_of(site: Site, role: Role) -> list[Subnet]:
    return [s for group in site.manifest.with_role(role) for s in site.manifest.subnets_of(group)]


def _scheme(settings: ApiBalancer | BastionBalancer) -> str:
    return "internal" if settings.type == "Internal" else "internet-facing"


def _all_have_ipv6(subnets: Sequence[Subnet]) -> bool:
    return bool(subnets) and all(subnet.ipv6_cidr for subnet in subnets)


def _additional_groups(
    site: Site, settings: ApiBalancer | BastionBalancer
) -> Iterable[Ref[SecurityGroup]]:
    stated_at = settings.place / "additionalSecurityGroups"
    for place, group_id in entries(site.manifest, stated_at, settings.additional_security_groups):
        yield site.graph.shared(SecurityGroup, group_id, place)


def _target_group(
    site: Site, network: Network, stem: str, protocol: str, port: int, place: Place
) -> Ref[TargetGroup]:
    name = names.balancer_name(site.cluster, stem)
    group = TargetGroup(
        name=name, vpc=network.vpc, protocol=protocol, port=port, tags=site.tags(name)
    )
    return site.graph.add(group, place)


def _hosted_zone(site: Site, network: Network) -> Ref[HostedZone] | None:
    if not site.manifest.cluster.uses_route53:
        return None
    place, zones = site.spec.place / "dnsZone", site.survey.zones
    if len(zones) != 1:  # for a preview, what the manifest calls it
        name = site.spec.dns_zone or site.cluster.partition(".")[2]
        return None if site.survey.search else site.graph.shared(HostedZone, name, place)
    zone = site.graph.shared(HostedZone, zones[0].id, place, zones[0].name)
    if zones[0].private and not site.guest_in_vpc:
        name = f"{zone.name} with {network.vpc.name}"
        link = ZoneAssociation(name=name, hosted_zone=zone, vpc=network.vpc)
        found = site.survey.live.get(ZoneAssociation, name)
        if not (found and network.vpc.is_id) or link.address in site.survey.live.claims:
            site.graph.add(link, place)
    return zone


def _records(
    site: Site, zone: Ref[HostedZone] | None, host: str, balancer: Ref[LoadBalancer], place: Place
) -> None:
    wanted = site.graph.wanted[balancer.address].resource
    dualstack = isinstance(wanted, LoadBalancer) and wanted.dualstack
    for record_type in ("A", "AAAA") if dualstack else ("A",):
        if zone:
            name = DnsRecord.name_for(host, record_type, zone.name)
            record = DnsRecord(
                name=name,
                takes_over=f"LeaderRecord/{name}" in site.survey.live.claims,
                hosted_zone=zone,
                host=host,
                record_type=record_type,
                balancer=balancer,
            )
            site.graph.add(record, place)
