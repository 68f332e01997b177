"""A security group's rules: one resource, compared as sets and written in one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from ipaddress import IPv4Network, ip_network
from typing import Any, NamedTuple, Self

from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.aws.reader import filters, tag_list, tag_map
from planner.engine.fields import InPlace, NotCompared, Tags
from planner.engine.ownership import created_by_controller, owned_tags, rule_users, shared_tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext, with_refs
from planner.kinds.ec2.base import rows
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.plans import Risk

# How the cloud controller and the load balancer controller describe the rules that they add.
CONTROLLER_RULES = ("kubernetes.io/rule/", "elbv2.k8s.aws/")
OTHER_RULES = " (not this cluster's)"
PROTOCOLS = {"-1": "all", "1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}
WITH_PORTS = ("tcp", "udp", "icmp", "icmpv6")


@dataclass(frozen=True)
class Rule:
    """In the form in which a wanted and a found one are equal."""

    protocol: str
    ports: tuple[int, int] | None  # for ICMP, its type and code
    peer: Ref[SecurityGroup] | str  # or a CIDR, or a prefix list
    egress: bool = False
    id: str = field(default="", compare=False)  # of a found one
    # Of a found one that Sheerplan created: the clusters that need it.
    users: frozenset[str] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, row: Reply, tags: Tags) -> Self:
        protocol: str = PROTOCOLS.get(row["IpProtocol"]) or row["IpProtocol"]
        ports = (row.get("FromPort", -1), row.get("ToPort", -1)) if protocol in WITH_PORTS else None
        peer: Ref[SecurityGroup] | str
        if group_id := row.get("ReferencedGroupInfo", {}).get("GroupId"):
            peer = SecurityGroup.with_id(group_id)
        else:
            block = row.get("CidrIpv4") or row.get("CidrIpv6")
            peer = _canonical(block) if block else row["PrefixListId"]
        users = rule_users(tags)
        return cls(protocol, ports, peer, row["IsEgress"], row["SecurityGroupRuleId"], users)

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

    def permission(self, ctx: WriteContext) -> dict[str, Any]:
        permission: dict[str, Any] = {"IpProtocol": self.protocol.replace("all", "-1")}
        if self.protocol != "all":
            permission["FromPort"], permission["ToPort"] = self.ports or (-1, -1)
        if isinstance(self.peer, Ref):
            return permission | {"UserIdGroupPairs": [{"GroupId": ctx.id(self.peer)}]}
        if self.peer.startswith("pl-"):
            return permission | {"PrefixListIds": [{"PrefixListId": self.peer}]}
        if ":" in self.peer:
            return permission | {"Ipv6Ranges": [{"CidrIpv6": self.peer}]}
        return permission | {"IpRanges": [{"CidrIp": self.peer}]}

    def admits_tcp(self, port: int) -> bool:
        low, high = self.ports or (0, 65535)
        return self.protocol in ("tcp", "all") and low <= port <= high

    def admits(self, other: "Rule") -> bool:
        if (self.protocol, self.ports) != (other.protocol, other.ports):
            return False
        try:
            return ip_network(str(other.peer)).subnet_of(ip_network(str(self.peer)))  # type: ignore[arg-type]
        except (ValueError, TypeError):  # a group, a prefix list, or the other IP version
            return False


ALL_OUT = Rule("all", None, "0.0.0.0/0", egress=True)


@dataclass(frozen=True, kw_only=True)
class SecurityGroupRules(Resource, stored_name="SecurityGroupRules"):
    """All rules of an owned security group but the controllers'; in a shared one, only ours.

    AWS allows a rule only once, so clusters share it: each tags it, and the last one revokes it.
    """

    group: Ref[SecurityGroup]
    ingress: InPlace[frozenset[Rule]] = frozenset()
    egress: InPlace[frozenset[Rule]] = frozenset()
    cluster: NotCompared[str] = ""

    label = "Security group rules"
    deleted_with_parent = True
    part_of = ("SecurityGroup",)
    tool_specific = ("egress",)
    reads = "ec2:DescribeSecurityGroups ec2:DescribeSecurityGroupRules"
    writes = (
        "ec2:AuthorizeSecurityGroupIngress ec2:AuthorizeSecurityGroupEgress "
        "ec2:RevokeSecurityGroupIngress ec2:RevokeSecurityGroupEgress "
        "ec2:CreateTags ec2:DeleteTags"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        if not ctx.cluster:
            return
        listed = rows(ctx, "describe_security_group_rules", "SecurityGroupRules")
        groups = {found.id: found for found in SecurityGroup.discover(ctx)}
        sets: dict[tuple[str, str], tuple[_Creator, list[Rule]]] = {
            # An owned group has its set even with no rule left in it.
            (group.id, ""): (_Creator("", group.tags, group.aws_name), [])
            for group in groups.values()
            if ctx.is_owned(group.tags) and not created_by_controller(group)
        }
        for row, rule_tags in listed:
            group = groups.get(row["GroupId"])
            peer = groups.get(row.get("ReferencedGroupInfo", {}).get("GroupId"))
            if group and (creator := _creator(ctx, row, rule_tags, group, peer)):
                rule = ctx.aws.parsed(Rule.of, row, rule_tags)
                sets.setdefault((group.id, creator.suffix), (creator, []))[1].append(rule)
        for (group_id, suffix), (creator, rules) in sets.items():
            group = groups[group_id]
            found = cls(
                name=(group.aws_name if _is_own(ctx, group) else group_id) + suffix,
                group=SecurityGroup.with_id(group_id),
                ingress=frozenset(rule for rule in rules if not rule.egress),
                egress=frozenset(rule for rule in rules if rule.egress),
                cluster=ctx.cluster,
            )
            # Under a shared group's own ID, a destroy would list that ID as deleted and as kept.
            found_id = (
                group_id + suffix if suffix or _is_own(ctx, group) else f"rules in {group_id}"
            )
            yield Found(found, found_id, creator.tags, aws_name=creator.aws_name)

    def create(self, ctx: WriteContext) -> str:
        """Rules exist only in their security group, so `update` does the work."""
        return ctx.id(self.group)

    def state_after_create(self) -> Self:
        """A new security group lets all IPv4 traffic out."""
        return replace(self, ingress=frozenset(), egress=self.egress & {ALL_OUT})

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        for direction in ("ingress", "egress"):
            had, wanted = getattr(old, direction), getattr(self, direction)
            surplus = had - wanted
            # Adding first leaves no gap, unless the group is too full to hold both for a moment.
            try:
                self._authorize(ctx, direction, wanted - had)
            except AwsError as error:
                if error.code != "RulesPerSecurityGroupLimitExceeded" or not surplus:
                    raise
                self._revoke(ctx, direction, surplus)
                self._authorize(ctx, direction, wanted - had)
            else:
                self._revoke(ctx, direction, surplus)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        self._revoke(ctx, "ingress", self.ingress)
        self._revoke(ctx, "egress", self.egress)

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
        for rule in sorted(had - new.ingress if new else had, key=str):
            if old and (others := sorted((rule.users or frozenset()) - {old.cluster})):
                text = f"The rule {rule} stays in {old.group}, for {' and '.join(others)}."
                yield Risk(topic="shared", text=text)

    def _authorize(self, ctx: WriteContext, direction: str, rules: frozenset[Rule]) -> None:
        if rules and self.group.is_id:
            rules = self._share_existing(ctx, rules)
        if not rules:
            return
        tags = [{"ResourceType": "security-group-rule", "Tags": tag_list(owned_tags(self.cluster))}]
        try:
            ctx.aws.write(
                "ec2",
                f"authorize_security_group_{direction}",
                GroupId=ctx.id(self.group),
                IpPermissions=[rule.permission(ctx) for rule in sorted(rules, key=str)],
                TagSpecifications=tags,
            )
        except AwsError as error:
            if error.code != "InvalidPermission.Duplicate":
                raise
            # One rule that is there already fails the whole call. It stays whose it was.
            missing = self._share_existing(ctx, rules)
            for rule in missing if len(rules) > 1 else ():
                self._authorize(ctx, direction, frozenset([rule]))

    def _share_existing(self, ctx: WriteContext, rules: frozenset[Rule]) -> frozenset[Rule]:
        """Tags those that Sheerplan added for another cluster. Returns those that don't exist."""
        wanted = {
            with_refs(rule, lambda ref: ref.kind.with_id(ctx.id(ref))): rule for rule in rules
        }
        found = [rule for rule in self._listed(ctx) if rule in wanted]
        if ids := [r.id for r in found if r.users is not None and self.cluster not in r.users]:
            tags = tag_list(shared_tags(self.cluster))
            ctx.aws.write("ec2", "create_tags", Resources=sorted(ids), Tags=tags)
        return rules - {wanted[rule] for rule in found}

    def _listed(self, ctx: WriteContext) -> list[Rule]:
        in_group = filters({"group-id": [ctx.id(self.group)]})
        reply = ctx.aws.describe("ec2", "describe_security_group_rules", Filters=in_group) or {}
        return [
            Rule.of(row, tag_map(row.get("Tags"))) for row in reply.get("SecurityGroupRules", [])
        ]

    def _revoke(self, ctx: WriteContext, direction: str, rules: frozenset[Rule]) -> None:
        """By ID: a rule made by hand may have host bits, or name another account's group."""
        ids = {rule.id for rule in rules}
        # Read again, since another cluster may have come to need one after this run planned.
        listed = (rule for rule in (self._listed(ctx) if ids else ()) if rule.id in ids)
        if shared := {r.id for r in listed if r.users and r.users - {self.cluster}}:
            keys = [{"Key": key} for key in shared_tags(self.cluster)]
            ctx.aws.write("ec2", "delete_tags", Resources=sorted(shared), Tags=keys)
        if ids - shared:
            ctx.aws.write(
                "ec2",
                f"revoke_security_group_{direction}",
                GroupId=ctx.id(self.group),
                SecurityGroupRuleIds=sorted(ids - shared),
            )


class _Creator(NamedTuple):
    """A group's rules fall into sets by who created them; a suffix tells the sets' names apart."""

    suffix: str
    tags: Tags
    aws_name: str = ""


def _is_own(ctx: DiscoveryContext, group: Found[SecurityGroup]) -> bool:
    """A controller's security group that the manifest names by ID counts as shared."""
    named = group.id in ctx.named_ids and created_by_controller(group)
    return ctx.is_owned(group.tags) and not named


@lru_cache(maxsize=1000)
def _canonical(cidr: str) -> str:
    return str(ip_network(cidr, strict=False))


def _creator(
    ctx: DiscoveryContext,
    row: Reply,
    rule_tags: Tags,
    group: Found[SecurityGroup],
    peer: Found[SecurityGroup] | None,
) -> _Creator | None:
    """None for a controller's rule that names no other security group: it blocks no delete."""
    users = rule_users(rule_tags) or frozenset()
    own_group = _is_own(ctx, group)
    own_rule = ctx.is_owned(rule_tags) or ctx.cluster in users
    described = row.get("Description", "").startswith(CONTROLLER_RULES)
    for_a_service = peer and _is_own(ctx, peer) and created_by_controller(peer)
    # In someone else's group, only a rule of the cloud controller's own form passes for its work.
    of_its_form = described or (row["IpProtocol"] == "-1" and not row["IsEgress"])
    if peer and for_a_service and not own_rule and (own_group or of_its_form):
        return _Creator(f" for {peer.aws_name}", peer.tags, peer.aws_name)
    if own_rule and not own_group:
        return _Creator("", owned_tags(ctx.cluster) if users else rule_tags)
    if not own_group:
        return _Creator(OTHER_RULES, {} if group.id in ctx.named_ids else group.tags or rule_tags)
    if users and not own_rule:  # another cluster uses this one's security group
        return _Creator(OTHER_RULES, rule_tags)
    if described or (created_by_controller(group) and not peer):
        return None
    return _Creator("", group.tags, group.aws_name)
