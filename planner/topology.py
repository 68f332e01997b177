"""How a plan's resources are connected, before it is applied or after. It needs only the plan."""

from collections import defaultdict
from typing import Any

from planner.names import GROUP_TAG
from planner.plans import AccessPath, Item, Plan

DEFAULT_DESTINATIONS = ("0.0.0.0/0", "::/0")
TO_THE_INTERNET = ("InternetGateway/", "igw-")
ONLY_OUT = ("EgressOnlyGateway/", "eigw-")
# By the prefix of its ID: the kind of a route's target, and that in words.
TARGETS = {
    "eigw": ("EgressOnlyGateway", "Egress-only gateway"),
    "eni": ("NetworkInterface", "Network interface"),
    "i": ("Instance", "Instance"),
    "igw": ("InternetGateway", "Internet gateway"),
    "nat": ("NatGateway", "NAT gateway"),
    "pcx": ("PeeringConnection", "Peering connection"),
    "tgw": ("TransitGateway", "Transit gateway"),
    "vgw": ("VpnGateway", "VPN gateway"),
}


class Topology:
    """Resources are given by address. A route's target that the plan lacks is given by its ID."""

    def __init__(self, plan: Plan, *, before: bool = False) -> None:
        self._before, absent = before, "create" if before else "delete"
        self.items = {item.address: item for item in plan.resources if item.action != absent}
        self._by_kind: dict[str, list[Item]] = defaultdict(list)
        for item in self.items.values():
            self._by_kind[item.kind].append(item)
        self._by_id = {i.id: a for a, i in self.items.items() if i.id and i.area != "part"}
        self._planned = {subnet.address: subnet for subnet in plan.subnets}
        self._tables = {
            f"Subnet/{self._value(link, 'subnet')}": f"RouteTable/{self._value(link, 'table')}"
            for link in self._by_kind["Association"]
        }
        # By the instance group's name: its Auto Scaling group.
        self.groups = {
            item.tags.get(GROUP_TAG, item.name): item.address
            for item in self._by_kind["AutoscalingGroup"]
        }

    def subnets(self, item: Item) -> tuple[str, ...]:
        for field in item.fields if self._before else ():
            if field.name in ("subnet", "subnets") and field.before:
                names = field.before if field.name == "subnets" else [field.before]
                return tuple(f"Subnet/{name}" for name in names)
        return item.subnets

    def route_table(self, address: str) -> str | None:
        """The one that a subnet uses, or that the resource is or belongs to."""
        if address not in self.items:
            return None
        item = self.items[address]
        related = (self._tables.get(address), address, item.parent)
        tables = (a for a in related if a in self.items and self.items[a].kind == "RouteTable")
        return next(tables, None)

    def routes(self, table: str) -> dict[str, str]:
        """Each destination's target."""
        return {
            self._value(route, "destination"): self._target(route)
            for route in self._by_kind["Route"]
            if f"RouteTable/{self._value(route, 'table')}" == table
        }

    def way_out(self, subnet: str) -> list[tuple[str, str]] | None:
        """The hops of a subnet's default routes, as from and to. None if they are unknown."""
        planned = self._planned.get(subnet)
        default = planned.default_route if planned else None
        if table := self.route_table(subnet):
            routes = self.routes(table)
            targets = [routes[to] for to in DEFAULT_DESTINATIONS if to in routes]
            return [(subnet, table), *((table, target) for target in targets)]
        if default is None:
            return None
        return [(subnet, self._by_id.get(default, default))] if default else []

    @staticmethod
    def route_target(aws_id: str) -> Item:
        """All that its ID tells of a target that isn't among the plan's resources."""
        kind, label = TARGETS.get(aws_id.partition("-")[0], ("RouteTarget", "Route target"))
        return Item(kind=kind, name=aws_id, label=label, ownership="shared")

    @staticmethod
    def is_internet_gateway(target: str) -> bool:
        return target.startswith(TO_THE_INTERNET)

    @staticmethod
    def is_egress_only(target: str) -> bool:
        return target.startswith(ONLY_OUT)

    def entrance(self, path: AccessPath) -> str | None:
        """The load balancer or Auto Scaling group at which a path arrives."""
        return path.load_balancer or self.groups.get(path.target)

    def forwards(self) -> list[tuple[str, int, str]]:
        """Load balancer, the instances' port, and Auto Scaling group."""
        members = defaultdict(list)
        for group in self._by_kind["AutoscalingGroup"]:
            for name in self._value(group, "target_groups") or ():
                members[name].append(group.address)
        return [
            (f"LoadBalancer/{self._value(listener, 'balancer')}", self._value(target, "port"), asg)
            for listener in self._by_kind["Listener"]
            if (target := self.items.get(f"TargetGroup/{self._value(listener, 'target')}"))
            for asg in members[target.name]
        ]

    def security_groups(self, address: str) -> list[str]:
        """Those that the resource uses, is or belongs to."""
        if not (item := self.items.get(address)):
            return []
        if item.kind in ("SecurityGroup", "SecurityGroupRules"):
            return [item.parent or address]
        user = self.items.get(f"LaunchTemplate/{self._value(item, 'template')}", item)
        return [f"SecurityGroup/{name}" for name in self._value(user, "security_groups") or ()]

    def rules(self, group: str) -> list[tuple[str, str, str]] | None:
        """Direction, traffic and peer. None if the plan has none of this group's rules."""
        found = [item for item in self._by_kind["SecurityGroupRules"] if item.parent == group]
        rules = [
            (direction, rule.partition(word)[0], rule.partition(word)[2])
            for direction, field, word in (("In", "ingress", " from "), ("Out", "egress", " to "))
            for item in found
            for rule in self._value(item, field) or ()
        ]
        return rules if found else None

    def _value(self, item: Item, name: str) -> Any:
        for field in item.fields if self._before and item.action != "delete" else ():
            if field.name == name:
                return field.before
        return item.values.get(name)

    def _target(self, route: Item) -> str:
        name = str(self._value(route, "target"))
        # A route that changes needs only its new target, and gateways of two kinds share a name.
        gateways = [f"{kind}/{name}" for kind in ("NatGateway", "InternetGateway")]
        needed = [need for need in route.needs if need != route.parent]
        named = (a for a in (*needed, *gateways) if a in self.items and self.items[a].name == name)
        return next(named, self._by_id.get(name, name))
