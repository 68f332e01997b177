"""One security group rule, in the form in which a wanted and a found one are equal."""

from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Any, Self

from planner.aws.clients import Reply
from planner.engine.resource import Ref, WriteContext
from planner.kinds.ec2.security_groups import SecurityGroup

PROTOCOLS = {"-1": "all", "1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}
WITH_PORTS = ("tcp", "udp", "icmp", "icmpv6")


@dataclass(frozen=True)
class Rule:
    protocol: str
    ports: tuple[int, int] | None  # for ICMP, its type and code
    peer: Ref[SecurityGroup] | str  # or an address block, or a prefix list
    egress: bool = False
    id: str = field(default="", compare=False)  # of a found one

    @classmethod
    def of(cls, row: Reply) -> Self:
        protocol: str = PROTOCOLS.get(row["IpProtocol"]) or row["IpProtocol"]
        ports = (row.get("FromPort", -1), row.get("ToPort", -1)) if protocol in WITH_PORTS else None
        peer: Ref[SecurityGroup] | str
        if group_id := row.get("ReferencedGroupInfo", {}).get("GroupId"):
            peer = SecurityGroup.with_id(group_id)
        else:
            block = row.get("CidrIpv4") or row.get("CidrIpv6")
            peer = str(ip_network(block, strict=False)) if block else row["PrefixListId"]
        return cls(protocol, ports, peer, row["IsEgress"], row["SecurityGroupRuleId"])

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

    def admits(self, other: "Rule") -> bool:
        if (self.protocol, self.ports) != (other.protocol, other.ports):
            return False
        try:
            return ip_network(str(other.peer)).subnet_of(ip_network(str(self.peer)))  # type: ignore[arg-type]
        except (ValueError, TypeError):  # a group, a prefix list, or the other IP version
            return False
