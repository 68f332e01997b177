"""Security groups, and who may reach whom."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from planner.build.network import Network
from planner.build.site import Site
from planner.engine.resource import Ref
from planner.findings import Place
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.security_rules import ALL_OUT, OTHER_RULES, Rule, SecurityGroupRules
from planner.manifest.group_spec import Role

Group = Ref[SecurityGroup]
SSH, HTTPS, PASSTHROUGH = 22, 443, 8443
TOO_BIG, TOO_BIG_V6 = (3, 4), (2, -1)  # the ICMP messages that path-MTU discovery needs
# Workers reach every port of the control plane but etcd's: 2380, 2381, 4001 and 4002.
PAST_ETCD = ((1, 2379), (2382, 4000), (4003, 65535))
STEMS = {"Master": "masters", "Node": "nodes", "Bastion": "bastion"}


@dataclass
class Firewall:
    site: Site
    network: Network
    of_instances: dict[str, Group] = field(default_factory=dict)  # by instance group
    api: Group | None = None
    bastion: Group | None = None
    rules: dict[Group, set[Rule]] = field(default_factory=lambda: defaultdict(set))
    places: dict[Group, Place] = field(default_factory=dict)

    def group(self, stem: str, place: Place, override: str | None = None) -> Group:
        site = self.site
        if override:
            ref = site.graph.shared(SecurityGroup, override, place / "securityGroupOverride")
        else:
            name = f"{stem}.{site.cluster}"
            group = SecurityGroup(
                name=name,
                vpc=self.network.vpc,
                description=f"Sheerplan: {stem}",
                tags=site.tags(name),
            )
            ref = site.graph.add(group, place)
        self.rules[ref] |= {ALL_OUT, Rule("all", None, "::/0", egress=True)}
        self.places.setdefault(ref, place)
        return ref

    def with_role(self, role: Role) -> set[Group]:
        return {self.of_instances[group.name] for group in self.site.manifest.with_role(role)}

    def allow(
        self,
        sources: Iterable[Group | str],
        targets: Iterable[Group],
        protocol: str,
        ports: tuple[int, int] | None = None,
    ) -> None:
        for target in targets:
            self.rules[target] |= {Rule(protocol, ports, source) for source in sources}

    def open(self, sources: Iterable[str], targets: set[Group], port: int, field_name: str) -> None:
        self.allow(sources, targets, "tcp", (port, port))
        self.places |= dict.fromkeys(targets, self.site.spec.place / field_name)

    def allow_path_mtu(self, sources: Iterable[str], targets: set[Group]) -> None:
        inventory = self.site.survey.inventory
        lists = {p.id for p in inventory.prefix_lists if p.family == "IPv6"} if inventory else set()
        ipv6 = {source for source in sources if ":" in source or source in lists}
        self.allow(set(sources) - ipv6, targets, "icmp", TOO_BIG)
        self.allow(ipv6, targets, "icmpv6", TOO_BIG_V6)

    def behind(self, balancer: Group, targets: set[Group], port: int) -> None:
        self.allow([balancer], targets, "tcp", (port, port))
        self.allow([balancer], targets, "icmp", TOO_BIG)
        self.allow(targets, [balancer], "icmp", TOO_BIG)


def build(site: Site, network: Network) -> Firewall:
    firewall = Firewall(site, network)
    for group in site.manifest.groups:
        spec = group.spec
        ref = firewall.group(STEMS[spec.role], spec.place, spec.security_group_override)
        firewall.of_instances[group.name] = ref
    _inside(firewall)
    _ssh(firewall)
    _api(firewall)
    _node_ports(firewall)
    tags = tuple(sorted(site.ownership_tags.items()))
    for ref, rules in firewall.rules.items():
        rules = rules - _theirs(site, ref)
        resource = SecurityGroupRules(
            name=ref.name,
            group=ref,
            ingress=frozenset(rule for rule in rules if not rule.egress),
            egress=frozenset(rule for rule in rules if rule.egress),
            rule_tags=tags,
        )
        if rules:
            site.graph.add(resource, firewall.places[ref])
    return firewall


def _theirs(site: Site, ref: Group) -> set[Rule]:
    """A shared group's egress is its owner's business, and so are rules that it has already."""
    if not ref.is_id:
        return set()
    one = site.survey.live.get(SecurityGroupRules, ref.name + OTHER_RULES)
    return {ALL_OUT, Rule("all", None, "::/0", egress=True), *(one.resource.ingress if one else ())}


def _inside(firewall: Firewall) -> None:
    control_plane, nodes = firewall.with_role("Master"), firewall.with_role("Node")
    networking = firewall.site.spec.networking
    firewall.allow(control_plane, control_plane | nodes, "all")
    firewall.allow(nodes, nodes, "all")
    if networking.amazonvpc:  # pods on the control plane listen on any port
        firewall.allow(nodes, control_plane, "all")
        return
    firewall.allow(nodes, control_plane, "udp", (1, 65535))
    for ports in PAST_ETCD:
        firewall.allow(nodes, control_plane, "tcp", ports)
    if networking.calico or networking.kuberouter:
        firewall.allow(nodes, control_plane, "4")  # IP in IP


def _ssh(firewall: Firewall) -> None:
    spec, bastions = firewall.site.spec, firewall.with_role("Bastion")
    instances = firewall.with_role("Master") | firewall.with_role("Node")
    if not bastions:
        firewall.open(spec.ssh_access, instances, SSH, "sshAccess")
        return
    firewall.bastion = firewall.group("bastion-elb", spec.place / "sshAccess")
    firewall.open(spec.ssh_access, {firewall.bastion}, SSH, "sshAccess")
    firewall.allow_path_mtu(spec.ssh_access, {firewall.bastion})
    firewall.behind(firewall.bastion, bastions, SSH)
    firewall.allow(bastions, instances, "tcp", (SSH, SSH))


def _api(firewall: Firewall) -> None:
    spec, control_plane = firewall.site.spec, firewall.with_role("Master")
    sources, balancer = spec.kubernetes_api_access, spec.api_balancer
    if balancer is None:
        firewall.open(sources, control_plane, HTTPS, "kubernetesApiAccess")
        return
    firewall.api = firewall.group("api-elb", balancer.place, balancer.security_group_override)
    for port in (HTTPS, PASSTHROUGH) if balancer.ssl_certificate else (HTTPS,):
        firewall.open(sources, {firewall.api}, port, "kubernetesApiAccess")
    firewall.allow_path_mtu(sources, {firewall.api})
    firewall.behind(firewall.api, control_plane, HTTPS)


def _node_ports(firewall: Firewall) -> None:
    spec = firewall.site.spec
    if ports := re.fullmatch(r"(\d+)-(\d+)", spec.kube_api_server.service_node_port_range):
        for protocol in ("tcp", "udp"):
            span = int(ports[1]), int(ports[2])
            firewall.allow(spec.node_port_access, firewall.with_role("Node"), protocol, span)
