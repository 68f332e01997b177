"""Who can reach the API, the bastion and each instance group, and each subnet's way out.

It follows security groups, routes, public addresses and load balancers. It leaves out network ACLs,
Kubernetes' own Services, and the security groups that `unread_security_groups` names.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from ipaddress import ip_network
from itertools import chain
from typing import NamedTuple, TypeVar

from planner.builders.context import BuildContext
from planner.engine.diff import Diff
from planner.engine.resource import Ref, Resource
from planner.inventory import SeenSubnet
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.gateways import InternetGateway
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.routing import Route, RouteTableAssociation
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.security_rules import Rule, SecurityGroupRules
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.elb.target_groups import Listener, TargetGroup
from planner.names import GROUP_TAG
from planner.plans import AccessPath

R = TypeVar("R", bound=Resource)
Routes = dict[str, Ref[Resource] | str]  # each destination's target
Table = frozenset[tuple[str, Ref[Resource] | str]]  # the same, as a key

ANYWHERE = "0.0.0.0/0"
EVERY_PORT = (0, 65535)
# Not ipaddress's is_private, which also counts the blocks that are reserved for documentation.
PRIVATE = tuple(
    map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"))
)


@lru_cache(maxsize=4096)
def is_private(source: str) -> bool:
    """A prefix list's entries aren't read, so it may hold public addresses."""
    if source.startswith("pl-"):
        return False
    block = ip_network(source)
    return any(block.version == one.version and block.subnet_of(one) for one in PRIVATE)  # type: ignore[arg-type]


class _Cause(NamedTuple):
    """The addresses of the resources that make a path. Many paths share one."""

    rules: str
    others: list[str]


class Reachability:
    """Of the cluster's resources, either before a plan or after it."""

    def __init__(self, ctx: BuildContext, diff: Diff, resources: Iterable[Resource | None]) -> None:
        vpcs = ctx.state.inventory.vpcs if ctx.state.inventory else ()
        self._seen = {subnet.id: subnet for vpc in vpcs for subnet in vpc.subnets}
        self._subnet_ids = {name: one.id for name, one in ctx.state.live.built(Subnet).items()}
        self._resources = {resource.address: resource for resource in resources if resource}
        self._rules: dict[Ref[SecurityGroup], set[Rule]] = defaultdict(set)
        others = (one.resource for one in ctx.state.live.of_kind(SecurityGroupRules))
        untouched = [rules for rules in others if rules.address not in diff.entries]
        for rules in (*self._all(SecurityGroupRules), *untouched):
            self._rules[rules.group] |= {r for r in rules.ingress if isinstance(r.peer, str)}
        tables: dict[str, Routes] = defaultdict(dict)
        for route in self._all(Route):
            tables[route.table.address][route.destination] = route.target
        self._routes = {
            link.subnet: tables[link.table.address]
            for link in self._all(RouteTableAssociation)
            # Without the account, a shared VPC's internet gateway is unknown, and has no route.
            if ANYWHERE in tables[link.table.address] or ctx.vpc or not ctx.spec.network_id
        }
        self.paths: dict[AccessPath, list[_Cause]] = defaultdict(list)
        for path, cause in chain(self._to_instances(), self._to_load_balancers()):
            self.paths[path].append(cause)

    @classmethod
    def before(cls, ctx: BuildContext, diff: Diff) -> "Reachability":
        return cls(ctx, diff, (change.old for change in diff.entries.values()))

    @classmethod
    def after(cls, ctx: BuildContext, diff: Diff) -> "Reachability":
        staying = (change for change in diff.entries.values() if change.action != "delete")
        return cls(ctx, diff, (change.resource for change in staying))

    def depends_on(self, path: AccessPath) -> list[str]:
        return [address for cause in self.paths[path] for address in (cause.rules, *cause.others)]

    def paths_by_rules(self) -> dict[str, list[AccessPath]]:
        """By the address of the security group's rules that allow them."""
        allowed = defaultdict(list)
        for path, causes in self.paths.items():
            for rules in {cause.rules for cause in causes}:
                allowed[rules].append(path)
        return allowed

    def default_route(self, subnet: Ref[Subnet]) -> str | None:
        """The address or ID of its target. Empty if the subnet has none, and None if unknown."""
        if (routes := self._routes_of(subnet)) is None:
            return None
        target = routes.get(ANYWHERE, "")
        return target.address if isinstance(target, Ref) else target

    def as_seen(self, subnet: Ref[Subnet]) -> SeenSubnet | None:
        return self._seen.get(self._subnet_ids.get(subnet.name, subnet.name))

    def _routes_of(self, subnet: Ref[Subnet]) -> Routes | None:
        if subnet in self._routes:
            return self._routes[subnet]
        seen = self.as_seen(subnet)
        if seen is None or seen.egress is None:
            return None
        # Of a subnet that others route, only the IPv4 default route is known.
        destinations = (ANYWHERE, "::/0") if seen.public else (ANYWHERE,)
        return dict.fromkeys(destinations, seen.egress) if seen.egress else {}

    def _to_instances(self) -> Iterator[tuple[AccessPath, _Cause]]:
        for group in self._all(AutoscalingGroup):
            if not (template := self._get(group.template)):
                continue
            name = group.tags.get(GROUP_TAG, group.name)
            through = [template.address, group.address, *self._routing(group.subnets)]
            of_subnets = map(self._routes_of, group.subnets)
            tables = {None if one is None else frozenset(one.items()) for one in of_subnets}
            for security_group in sorted(template.security_groups, key=str):
                cause = _Cause(_rules_address(security_group), through)
                for rule in self._rules[security_group]:
                    exposed = _is_exposed(template, tables, str(rule.peer))
                    ports = EVERY_PORT if rule.protocol == "all" else rule.ports
                    yield _path(rule, name, rule.protocol, ports, exposed), cause

    def _to_load_balancers(self) -> Iterator[tuple[AccessPath, _Cause]]:
        for listener in self._all(Listener):
            if not (nlb := self._get(listener.balancer)):
                continue
            groups, port = nlb.security_groups, listener.port
            if not groups and (target := self._get(listener.target)):
                # It passes the client's address on, so the instances' own rules decide.
                groups, port = self._security_groups_behind(target), target.port
            name, ports = nlb.name.partition(".")[0], (listener.port, listener.port)
            for security_group in sorted(groups, key=str):
                for rule in self._rules[security_group]:
                    has_address = nlb.dualstack or ":" not in str(rule.peer)
                    if rule.admits_tcp(port) and has_address:
                        path = _path(rule, name, "tcp", ports, nlb.scheme == "internet-facing")
                        path = path.model_copy(update={"load_balancer": nlb.address})
                        through = [nlb.address, listener.address]
                        yield path, _Cause(_rules_address(security_group), through)

    def _security_groups_behind(self, target: TargetGroup) -> frozenset[Ref[SecurityGroup]]:
        return frozenset(
            security_group
            for group in self._all(AutoscalingGroup)
            if target.address in {ref.address for ref in group.target_groups}
            and (template := self._get(group.template))
            for security_group in template.security_groups
        )

    def _routing(self, subnets: Iterable[Ref[Subnet]]) -> Iterator[str]:
        for subnet in sorted(subnets, key=str):
            link = self._get(Ref(RouteTableAssociation, f"table of {subnet}"))
            if link:
                yield link.address
                yield from (
                    Route.of(link.table, to, "").address for to in self._routes.get(subnet, ())
                )

    def _all(self, kind: type[R]) -> list[R]:
        return [resource for resource in self._resources.values() if isinstance(resource, kind)]

    def _get(self, ref: Ref[R] | None) -> R | None:
        resource = ref and self._resources.get(ref.address)
        return resource if ref and isinstance(resource, ref.kind) else None


def in_order(paths: Iterable[AccessPath]) -> tuple[AccessPath, ...]:
    return tuple(
        sorted(
            paths, key=lambda p: (not p.internet, p.target, p.protocol, p.from_port or 0, str(p))
        )
    )


def unread_security_groups(ctx: BuildContext) -> tuple[str, ...]:
    """Those that the manifest names by ID, and whose other rules are unknown."""
    named = (used.ref for used in ctx.graph.used.values() if used.ref.kind is SecurityGroup)
    return tuple(sorted(ref.name for ref in named if not ctx.state.live.get(ref.kind, ref.name)))


def _path(
    rule: Rule, target: str, protocol: str, ports: tuple[int, int] | None, exposed: bool
) -> AccessPath:
    low, high = ports or (None, None)
    source = str(rule.peer)
    return AccessPath(
        source=source,
        target=target,
        protocol=protocol,
        from_port=low,
        to_port=high,
        internet=exposed and not is_private(source),
    )


def _rules_address(group: Ref[SecurityGroup]) -> str:
    return Ref(SecurityGroupRules, group.name).address


def _is_exposed(template: LaunchTemplate, tables: set[Table | None], source: str) -> bool:
    has_address = template.ipv6 if ":" in source else template.public_ip
    # Only subnets that the manifest calls public give out public addresses.
    return bool(has_address) and any(
        template.public_ip if table is None else _has_way_back(table, source) for table in tables
    )


@lru_cache(maxsize=4096)
def _has_way_back(table: Table, source: str) -> bool:
    """Replies take the most specific route, which must lead to an internet gateway."""

    def to_internet(target: Ref[Resource] | str) -> bool:
        return (
            target.kind is InternetGateway if isinstance(target, Ref) else target.startswith("igw-")
        )

    block = ip_network(ANYWHERE if source.startswith("pl-") else source)
    blocks = ((ip_network(to), target) for to, target in table if "/" in to)
    overlapping = [(b, t) for b, t in blocks if b.version == block.version and b.overlaps(block)]
    for route, target in sorted(overlapping, key=lambda pair: -pair[0].prefixlen):
        if to_internet(target):
            return True
        if route.prefixlen <= block.prefixlen:  # it takes all replies to this source
            return False
    return False
