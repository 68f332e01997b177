"""Edits that leave a subnet in place, but take its routes or its IPv6 CIDR from what runs in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from planner.builders.context import BuildContext
from planner.builders.routing import ANYWHERE, ANYWHERE_V6, NAT64
from planner.engine import ownership
from planner.engine.diff import Change, Diff
from planner.engine.in_use import Holder, entry_of, other_cluster, title
from planner.engine.live import LiveState
from planner.engine.ownership import OF_THE_CLUSTER
from planner.engine.resource import Ref, Resource, refs_in
from planner.findings import Finding
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.dependents import NetworkInterface
from planner.kinds.ec2.gateways import InternetGateway, NatGateway
from planner.kinds.ec2.instances import Instances
from planner.kinds.ec2.routing import Route, RouteTableAssociation
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.elb.load_balancers import ClassicLoadBalancer, LoadBalancer
from planner.manifest.report import listed
from planner.plans import Risk

ROUTING = (Route, RouteTableAssociation, NatGateway)
USERS = (Instances, NetworkInterface, LoadBalancer, ClassicLoadBalancer)
TO_THE_INTERNET = (ANYWHERE, ANYWHERE_V6, NAT64)
NAMED_USERS = 3
Target = Ref[Resource] | str


def are_affected(diff: Diff) -> bool:
    """Whether the plan needs to know what runs in each subnet."""
    return any(_reroutes(change) or _loses_ipv6(change) for change in diff.changes)


def _reroutes(change: Change) -> bool:
    return isinstance(change.old, ROUTING) and change.fields != ("tags",)


def _loses_ipv6(change: Change) -> bool:
    return isinstance(change.old, Subnet) and bool(change.old.ipv6) and "ipv6" in change.fields


class Routing:
    """Where each subnet's traffic goes, before or after a plan."""

    def __init__(self, resources: Iterable[Resource], deleted: Iterable[str] = ()) -> None:
        self.deleted = set(deleted)
        self.tables: dict[Ref[Subnet], Ref[Resource]] = {}
        self.routes: dict[Ref[Resource], dict[str, Target]] = defaultdict(dict)
        self.gateways: dict[str, Ref[Subnet] | None] = {}
        for resource in resources:
            if isinstance(resource, RouteTableAssociation):
                self.tables[resource.subnet] = resource.table
            elif isinstance(resource, Route):
                self.routes[resource.table][resource.destination] = resource.target
            elif isinstance(resource, NatGateway):
                self.gateways[resource.address] = resource.subnet

    def of(self, subnet: Ref[Subnet] | None) -> Mapping[str, Target]:
        routes = self.routes[self.tables[subnet]] if subnet in self.tables else {}
        return {
            destination: target
            for destination, target in routes.items()
            if not (isinstance(target, Ref) and target.address in self.deleted)
        }

    def gateway_is_public(self, target: Target) -> bool:
        """Whether it is a NAT gateway whose own subnet has a route to the internet gateway."""
        subnet = self.gateways.get(target.address) if isinstance(target, Ref) else None
        return _is_internet_gateway(self.of(subnet).get(ANYWHERE))


def _is_internet_gateway(target: Target | None) -> bool:
    return isinstance(target, Ref) and target.kind is InternetGateway


@dataclass(frozen=True)
class Loss:
    subnet: Ref[Subnet]
    what: str  # completes "Subnet NAME ..."
    cause: Change
    cut_off: bool  # from the internet, and not merely for a moment


def _losses(live: LiveState, diff: Diff) -> Iterator[Loss]:
    causes = [change for change in diff.changes if _reroutes(change)]
    if not causes:
        return
    unplanned = [
        one.resource
        for one in live.all
        if one.owner not in OF_THE_CLUSTER and not isinstance(one.resource, NatGateway)
    ]
    before = Routing([*unplanned, *(c.old for c in diff.entries.values() if c.old)])
    deleted = [change.address for change in diff.changes if change.action == "delete"]
    staying = (c.resource for c in diff.entries.values() if c.action != "delete")
    after = Routing([*unplanned, *staying], deleted)
    for subnet in sorted(before.tables, key=str):
        if subnet.address in deleted:
            continue
        old, new = before.of(subnet), after.of(subnet)
        # The change to blame: the subnet's association, else a route, else a NAT gateway.
        near = [subnet, before.tables[subnet], *old.values()]
        blamed = (c for one in near for c in causes if _is_about(c, one))
        cause = next(blamed, causes[0])
        for destination, target in sorted(old.items()):
            if what := _lost(destination, target, new.get(destination), before, after):
                yield Loss(subnet, what, cause, cut_off=destination in TO_THE_INTERNET)
            elif target != new[destination] and before.tables[subnet] != after.tables[subnet]:
                what = f"gets another route to {destination}, which cuts open connections"
                yield Loss(subnet, what, cause, cut_off=False)


def _is_about(change: Change, target: Target) -> bool:
    if isinstance(change.old, RouteTableAssociation):
        return change.old.subnet == target
    if isinstance(change.old, Route):
        return change.old.table == target
    return isinstance(target, Ref) and change.address == target.address


def _lost(
    destination: str, old: Target, new: Target | None, before: Routing, after: Routing
) -> str:
    if new is None:
        return f"loses its route to {destination} through {old}"
    if destination in TO_THE_INTERNET and _is_internet_gateway(old) != _is_internet_gateway(new):
        if _is_internet_gateway(old):
            return "becomes private, so public addresses in it stop working"
        return "becomes public, so whatever has no public address can't reach the internet"
    if old == new and before.gateway_is_public(old) and not after.gateway_is_public(new):
        return f"can't reach {destination}, since the NAT gateway {old} loses its own route"
    return ""


def _users(live: LiveState, diff: Diff, subnet: Ref[Subnet]) -> tuple[list[Holder], list[str]]:
    """What of the cluster's stays in the subnet, and the titles of what others have there."""
    own, others = [], []
    for one in live.all:
        resource = one.resource
        if not isinstance(resource, (*USERS, AutoscalingGroup, NatGateway)):
            continue
        entry = entry_of(one, diff)
        if entry is None and subnet in refs_in(resource):
            cluster = other_cluster(one, live)
            others.append(f"the cluster {cluster}" if cluster else title(one))
        elif entry and entry.action != "delete" and isinstance(resource, USERS):
            afterwards = resource if resource.dependent else entry.resource
            own += [one] if subnet in refs_in(resource) and subnet in refs_in(afterwards) else []
    found = live.get(Subnet, subnet.name) or live.built(Subnet).get(subnet.name)
    clusters = ownership.cluster_tags(found.found.tags) if found else {}
    others += [f"the cluster {name}" for name in clusters if name != live.cluster]
    return own, sorted(set(others))


def _some(titles: list[str]) -> str:
    more = len(titles) - NAMED_USERS
    return listed([*titles[:NAMED_USERS], *([f"{more} more"] if more > 0 else [])])


def risks(ctx: BuildContext, diff: Diff) -> Iterator[tuple[str, Risk]]:
    """Each with the address of the change that it belongs to."""
    for loss in _losses(ctx.state.live, diff):
        own, others = _users(ctx.state.live, diff, loss.subnet)
        if users := sorted(map(title, own)) + others:
            text = f"Subnet {loss.subnet} {loss.what}. It is in use by: {_some(users)}."
            yield loss.cause.address, Risk(topic="downtime", text=text)


def check(ctx: BuildContext, diff: Diff) -> Iterator[Finding]:
    live = ctx.state.live
    for loss in _losses(live, diff):
        if loss.cut_off and (others := _users(live, diff, loss.subnet)[1]):
            wanted = ctx.graph.wanted.get(loss.subnet.address)
            yield (wanted.place if wanted else ctx.spec.place / "subnets").error(
                "route-in-use",
                f"Subnet {loss.subnet} {loss.what}. Others depend on that route: {_some(others)}.",
                "Move them to another subnet first, or leave this one as it is and add a new one "
                "for the cluster. For egress: External, first associate the subnet with a route "
                "table of your own, whose gateway isn't the cluster's, and then plan again.",
            )
    for change in filter(_loses_ipv6, diff.changes):
        assert change.wanted
        subnet = Ref(Subnet, change.resource.name)
        if users := sorted(title(one) for one in live.all if _has_ipv6_in(subnet, one, diff)):
            yield (change.wanted.place / "ipv6CIDR").error(
                "still-in-use",
                f"AWS can't take the IPv6 CIDR from subnet {subnet} while addresses in it are in "
                f"use by: {_some(users)}.",
                "Keep ipv6CIDR for now. Add a subnet as you want it, move the instance groups and "
                "load balancers there, and apply. Then replace the instances with a rolling "
                "update, and remove or change this subnet.",
            )


def _has_ipv6_in(subnet: Ref[Subnet], one: Holder, diff: Diff) -> bool:
    """What the plan deletes counts too, as deletes come last."""
    resource = one.resource
    if isinstance(resource, LoadBalancer):
        entry = entry_of(one, diff)
        wanted = diff.entries[subnet.address].resource
        goes_first = entry and isinstance(wanted, Subnet) and not wanted.ipv6
        sides = [resource, entry.resource] if entry and goes_first else [resource]
        return all(
            isinstance(side, LoadBalancer) and side.dualstack and subnet in side.subnets
            for side in sides
        )
    if isinstance(resource, NetworkInterface):
        return resource.has_ipv6 and resource.subnet == subnet
    return isinstance(resource, Instances) and subnet in resource.ipv6_subnets
