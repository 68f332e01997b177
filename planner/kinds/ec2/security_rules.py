"""A security group's rules: one resource, compared as sets and written in one call."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Network, ip_network
from typing import Any, Self

from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.aws.reader import tag_list
from planner.engine.ownership import made_by_controller
from planner.engine.resource import Aside, Found, Hands, InPlace, Ref, Resource, Search, Tags
from planner.kinds.ec2.base import rows
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.names import MANAGED_TAG
from planner.plans import Risk

PROTOCOLS = {"-1": "all", "1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}
WITH_PORTS = ("tcp", "udp", "icmp", "icmpv6")
# How the cloud controller and the load balancer controller describe the rules that they add.
CONTROLLER_RULES = ("kubernetes.io/rule/", "elbv2.k8s.aws/")
OTHER_RULES = " (not this cluster's)"


@dataclass(frozen=True)
class Rule:
    protocol: str
    ports: tuple[int, int] | None  # for ICMP, its type and code
    peer: Ref[SecurityGroup] | str  # or an address block, or a prefix list
    egress: bool = False

    def __str__(self) -> str:
        return f"{self.traffic} {'to' if self.egress else 'from'} {self.peer}"

    @property
    def traffic(self) -> str:
        if self.ports is None:
            return self.protocol if self.protocol.isalpha() else f"protocol {self.protocol}"
        low, high = self.ports
        if self.protocol.startswith("icmp"):
            return self.protocol + "".join(
                f" {word} {value}" for word, value in (("type", low), ("code", high)) if value >= 0
            )
        return f"{self.protocol} {low}" if low == high else f"{self.protocol} {low}-{high}"

    def permission(self, hands: Hands) -> dict[str, Any]:
        permission: dict[str, Any] = {"IpProtocol": self.protocol.replace("all", "-1")}
        if self.protocol != "all":
            permission["FromPort"], permission["ToPort"] = self.ports or (-1, -1)
        if isinstance(self.peer, Ref):
            return permission | {"UserIdGroupPairs": [{"GroupId": hands.id(self.peer)}]}
        if self.peer.startswith("pl-"):
            return permission | {"PrefixListIds": [{"PrefixListId": self.peer}]}
        if ":" in self.peer:
            return permission | {"Ipv6Ranges": [{"CidrIpv6": self.peer}]}
        return permission | {"IpRanges": [{"CidrIp": self.peer}]}


ALL_OUT = Rule("all", None, "0.0.0.0/0", egress=True)


@dataclass(frozen=True, kw_only=True)
class SecurityGroupRules(Resource):
    """In an owned group, every rule but the controllers'. In a shared one, those tagged as ours."""

    group: Ref[SecurityGroup]
    ingress: InPlace[frozenset[Rule]] = frozenset()
    egress: InPlace[frozenset[Rule]] = frozenset()
    rule_tags: Aside[tuple[tuple[str, str], ...]] = ()

    label = "Security group rules"
    area = "part"
    part_of = ("SecurityGroup",)
    tool_specific = ("egress",)
    reads = "ec2:DescribeSecurityGroups ec2:DescribeSecurityGroupRules"
    writes = (
        "ec2:AuthorizeSecurityGroupIngress ec2:AuthorizeSecurityGroupEgress "
        "ec2:RevokeSecurityGroupIngress ec2:RevokeSecurityGroupEgress"
    )

    @classmethod
    def discover(cls, search: Search) -> Iterator[Found[Self]]:
        if not search.cluster:
            return
        listed = list(rows(search, "describe_security_group_rules", "SecurityGroupRules"))
        groups = {found.id: found for found in SecurityGroup.discover(search)}
        # A group's rules fall into sets by who made them; a suffix tells the sets' names apart.
        sets: dict[tuple[str, str], list[Rule]] = defaultdict(list)
        makers: dict[tuple[str, str], tuple[Tags, str]] = {}
        for row, rule_tags in listed:
            group = groups.get(row["GroupId"])
            if group is None:
                continue
            rule = _rule(row)
            peer = groups.get(rule.peer.name) if isinstance(rule.peer, Ref) else None
            by_controller = row.get("Description", "").startswith(CONTROLLER_RULES)
            of_ours = peer and search.concerns(peer.tags) and not search.concerns(rule_tags)
            if peer and of_ours and _of_a_controller(peer):
                suffix, maker = f" for {peer.aws_name}", (peer.tags, peer.aws_name)
            elif by_controller and search.concerns(group.tags):
                continue
            elif search.concerns(group.tags):
                if _of_a_controller(group) and not peer:
                    continue
                suffix, maker = "", (group.tags, group.aws_name)
            elif search.concerns(rule_tags):
                suffix, maker = "", (rule_tags, "")
            else:
                suffix, maker = OTHER_RULES, (group.tags or rule_tags, "")
            sets[group.id, suffix].append(rule)
            makers[group.id, suffix] = maker
        for group in groups.values():  # an owned group has its set even with no rule left in it
            if search.concerns(group.tags) and not _of_a_controller(group):
                sets.setdefault((group.id, ""), [])
                makers[group.id, ""] = group.tags, group.aws_name
        for (group_id, suffix), rules in sets.items():
            group, (tags, aws_name) = groups[group_id], makers[group_id, suffix]
            found = cls(
                name=(group.aws_name if search.concerns(group.tags) else group_id) + suffix,
                group=SecurityGroup.with_id(group_id),
                ingress=frozenset(rule for rule in rules if not rule.egress),
                egress=frozenset(rule for rule in rules if rule.egress),
            )
            yield Found(found, group_id + suffix, tags, aws_name=aws_name)

    def create(self, hands: Hands) -> str:
        """Rules aren't made apart from their group, so `update` does the work."""
        return hands.id(self.group)

    def fresh(self) -> Self:
        """A new group lets all IPv4 traffic out."""
        return replace(self, ingress=frozenset(), egress=self.egress & {ALL_OUT})

    def update(self, hands: Hands, resource_id: str, old: Self) -> None:
        for direction in ("ingress", "egress"):
            had, wanted = getattr(old, direction), getattr(self, direction)
            surplus = had - wanted
            # Adding first leaves no gap, unless the group is too full to hold both for a moment.
            try:
                self._authorize(hands, direction, wanted - had)
            except AwsError as error:
                if error.code != "RulesPerSecurityGroupLimitExceeded" or not surplus:
                    raise
                self._send(hands, f"revoke_security_group_{direction}", surplus)
                self._authorize(hands, direction, wanted - had)
            else:
                self._send(hands, f"revoke_security_group_{direction}", surplus)

    def delete(self, hands: Hands, resource_id: str) -> None:
        self._send(hands, "revoke_security_group_ingress", self.ingress)
        self._send(hands, "revoke_security_group_egress", self.egress)

    def comparable(self, networks: Sequence[IPv4Network]) -> Self:
        """Who may come in from outside: the rest is how a tool wires its own nodes."""

        def from_outside(rule: Rule) -> bool:
            if isinstance(rule.peer, Ref) or rule.protocol not in ("tcp", "udp"):
                return False
            block = None if rule.peer.startswith("pl-") else ip_network(rule.peer)
            return not (isinstance(block, IPv4Network) and any(map(block.subnet_of, networks)))

        return replace(self, ingress=frozenset(filter(from_outside, self.ingress)))

    def summary(self) -> str:
        return f"{len(self.ingress)} in, {len(self.egress)} out"

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        had = old.ingress if old else frozenset()
        opened: dict[str, list[str]] = defaultdict(list)
        for rule in sorted(new.ingress - had if new else (), key=str):
            outside = isinstance(rule.peer, str) and not rule.protocol.startswith("icmp")
            if outside and not any(_admits(earlier, rule) for earlier in had):
                opened[rule.traffic].append(str(rule.peer))
        for traffic, sources in opened.items() if new else ():
            what = traffic.replace("tcp ", "port ").replace("udp ", "UDP port ")
            yield Risk(
                topic="access",
                text=f"Opens {what} to {', '.join(sources)} on {new and new.group}.",
            )

    def _authorize(self, hands: Hands, direction: str, rules: frozenset[Rule]) -> None:
        operation = f"authorize_security_group_{direction}"
        tags = [{"ResourceType": "security-group-rule", "Tags": tag_list(dict(self.rule_tags))}]
        try:
            self._send(hands, operation, rules, TagSpecifications=tags)
        except AwsError as error:
            if error.code != "InvalidPermission.Duplicate":
                raise
            # One rule that is there already fails the whole call. It stays whose it was.
            for rule in rules if len(rules) > 1 else ():
                self._authorize(hands, direction, frozenset([rule]))

    def _send(self, hands: Hands, operation: str, rules: Iterable[Rule], **more: Any) -> None:
        if permissions := [rule.permission(hands) for rule in sorted(rules, key=str)]:
            group_id = hands.id(self.group)
            hands.aws.write("ec2", operation, GroupId=group_id, IpPermissions=permissions, **more)


def _of_a_controller(group: Found[SecurityGroup]) -> bool:
    return made_by_controller(group) and MANAGED_TAG not in group.tags


def _rule(row: Reply) -> Rule:
    protocol = PROTOCOLS.get(row["IpProtocol"], row["IpProtocol"])
    ports = (row.get("FromPort", -1), row.get("ToPort", -1)) if protocol in WITH_PORTS else None
    peer: Ref[SecurityGroup] | str
    if group_id := row.get("ReferencedGroupInfo", {}).get("GroupId"):
        peer = SecurityGroup.with_id(group_id)
    else:
        block = row.get("CidrIpv4") or row.get("CidrIpv6")
        peer = str(ip_network(block, strict=False)) if block else row["PrefixListId"]
    return Rule(protocol, ports, peer, row["IsEgress"])


def _admits(wide: Rule, narrow: Rule) -> bool:
    if (wide.protocol, wide.ports) != (narrow.protocol, narrow.ports):
        return False
    try:
        return ip_network(str(narrow.peer)).subnet_of(ip_network(str(wide.peer)))  # type: ignore[arg-type]
    except (ValueError, TypeError):  # a group, a prefix list, or the other IP version
        return False
