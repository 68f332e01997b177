"""Security groups, and who may reach whom."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from planner.builders.context import BuildContext
from planner.builders.network import Network
from planner.builders.own_resources import by_name
from planner.engine.resource import Ref
from planner.findings import Place
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.security_rules import ALL_OUT, OTHER_RULES, Rule, SecurityGroupRules
from planner.manifest.group_spec import Role

Group = Ref[SecurityGroup]
SSH, HTTPS, PASSTHROUGH = 22, 443, 8443
TOO_BIG, TOO_BIG_V6 = (3, 4), (2, -1)  # the ICMP messages that path-MTU discovery needs
# Workers reach every port of the control plane but etcd's: 2380, 2381, 4001 and 4002.
NOT_ETCD = ((1, 2379), (2382, 4000), (4003, 65535))
STEMS = {"Master": "masters", "Node": "nodes", "Bastion": "bastion"}


@dataclass
class SecurityGroups:
    ctx: BuildContext
    network: Network
    of_instances: dict[str, Group] = field(default_factory=dict)  # by instance group
    api: Group | None = None
    bastion: Group | None = None
    rules: dict[Group, set[Rule]] = field(default_factory=lambda: defaultdict(set))
    places: dict[Group, Place] = field(default_factory=dict)

    def group(self, stem: str, place: Place, override: str | None = None) -> Group:
        ctx = self.ctx
        if override:
            ref = ctx.graph.shared(SecurityGroup, override, place / "securityGroupOverride")
        else:
            name = f"{stem}.{ctx.cluster}"
            group = SecurityGroup(
                name=name,
                vpc=self.network.vpc,
                description=f"Sheerplan: {stem}",
                tags=ctx.tags(name),
            )
            ref = ctx.graph.add(group, place)
        self.rules[ref] |= {ALL_OUT, Rule("all", None, "::/0", egress=True)}
        self.places.setdefault(ref, place)
        return ref

    def with_role(self, role: Role) -> set[Group]:
        return {self.of_instances[group.name] for group in self.ctx.manifest.with_role(role)}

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
        self.places |= dict.fromkeys(targets, self.ctx.spec.place / field_name)

    def allow_path_mtu(self, sources: Iterable[str], targets: set[Group]) -> None:
        inventory = self.ctx.state.inventory
        lists = {p.id for p in inventory.prefix_lists if p.family == "IPv6"} if inventory else set()
        ipv6 = {source for source in sources if ":" in source or source in lists}
        self.allow(set(sources) - ipv6, targets, "icmp", TOO_BIG)
        self.allow(ipv6, targets, "icmpv6", TOO_BIG_V6)

    def behind(self, nlb: Group, targets: set[Group], port: int) -> None:
        self.allow([nlb], targets, "tcp", (port, port))
        self.allow([nlb], targets, "icmp", TOO_BIG)
        self.allow(targets, [nlb], "icmp", TOO_BIG)


def build(ctx: BuildContext, network: Network) -> SecurityGroups:
    security = SecurityGroups(ctx, network)
    for group in ctx.manifest.groups:
        spec = group.spec
        ref = security.group(STEMS[spec.role], spec.place, spec.security_group_override)
        security.of_instances[group.name] = ref
    _within_cluster(security)
    _ssh(security)
    _api(security)
    _node_ports(security)
    _merge_own_groups(security)
    for ref, rules in security.rules.items():
        rules = rules - _owners_rules(ctx, ref)
        resource = SecurityGroupRules(
            name=ref.name,
            group=ref,
            ingress=frozenset(rule for rule in rules if not rule.egress),
            egress=frozenset(rule for rule in rules if rule.egress),
            cluster=ctx.cluster,
        )
        if rules:
            ctx.graph.add(resource, security.places[ref])
    return security


def _merge_own_groups(security: SecurityGroups) -> None:
    """An override may name one of the cluster's own security groups, which then gets its rules."""
    for ref in [*security.rules]:
        if (own := by_name(security.ctx, ref)) != ref:
            security.rules[own] |= security.rules.pop(ref)


def _owners_rules(ctx: BuildContext, ref: Group) -> set[Rule]:
    """A shared security group's egress is left to its owner, and so are the owner's rules.

    A rule that Sheerplan added for another cluster stays wanted, or it would go with that cluster.
    """
    if not ref.is_id:
        return set()
    one = ctx.state.live.get(SecurityGroupRules, ref.name + OTHER_RULES)
    theirs = (rule for rule in (one.resource.ingress if one else ()) if rule.users is None)
    return {ALL_OUT, Rule("all", None, "::/0", egress=True), *theirs}


def _within_cluster(security: SecurityGroups) -> None:
    control_plane, nodes = security.with_role("Master"), security.with_role("Node")
    networking = security.ctx.spec.networking
    security.allow(control_plane, control_plane | nodes, "all")
    security.allow(nodes, nodes, "all")
    if networking.amazonvpc:  # pods on the control plane listen on any port
        security.allow(nodes, control_plane, "all")
        return
    security.allow(nodes, control_plane, "udp", (1, 65535))
    for ports in NOT_ETCD:
        security.allow(nodes, control_plane, "tcp", ports)
    if networking.calico or networking.kuberouter:
        security.allow(nodes, control_plane, "4")  # IP in IP


def _ssh(security: SecurityGroups) -> None:
    spec, bastions = security.ctx.spec, security.with_role("Bastion")
    instances = security.with_role("Master") | security.with_role("Node")
    if not bastions:
        security.open(spec.ssh_access, instances, SSH, "sshAccess")
        return
    security.bastion = security.group("bastion-elb", spec.place / "sshAccess")
    security.open(spec.ssh_access, {security.bastion}, SSH, "sshAccess")
    security.allow_path_mtu(spec.ssh_access, {security.bastion})
    security.behind(security.bastion, bastions, SSH)
    security.allow(bastions, instances, "tcp", (SSH, SSH))


def _api(security: SecurityGroups) -> None:
    spec, control_plane = security.ctx.spec, security.with_role("Master")
    sources, nlb = spec.kubernetes_api_access, spec.api_balancer
    if nlb is None:
        security.open(sources, control_plane, HTTPS, "kubernetesApiAccess")
        return
    security.api = security.group("api-elb", nlb.place, nlb.security_group_override)
    for port in (HTTPS, PASSTHROUGH) if nlb.ssl_certificate else (HTTPS,):
        security.open(sources, {security.api}, port, "kubernetesApiAccess")
    security.allow_path_mtu(sources, {security.api})
    security.behind(security.api, control_plane, HTTPS)


def _node_ports(security: SecurityGroups) -> None:
    spec = security.ctx.spec
    if ports := re.fullmatch(r"(\d+)-(\d+)", spec.kube_api_server.service_node_port_range):
        for protocol in ("tcp", "udp"):
            span = int(ports[1]), int(ports[2])
            security.allow(spec.node_port_access, security.with_role("Node"), protocol, span)
