"""Security groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.engine.resource import Aside, Found, Hands, Ref, Search
from planner.kinds.ec2.base import Ec2Resource, rows
from planner.kinds.ec2.vpc import Vpc


@dataclass(frozen=True, kw_only=True)
class SecurityGroup(Ec2Resource, stored_name="SecurityGroup"):
    vpc: Ref[Vpc]
    description: Aside[str] = ""

    label = "Security group"
    reads = "ec2:DescribeSecurityGroups"
    writes = "ec2:CreateSecurityGroup ec2:DeleteSecurityGroup"

    @classmethod
    def discover(cls, search: Search) -> Iterator[Found[Self]]:
        for row, tags in rows(search, "describe_security_groups", "SecurityGroups"):
            name = row["GroupName"]
            group = cls(name=name, vpc=Vpc.with_id(row["VpcId"]), tags=tags)
            keep = "It comes and goes with its VPC." if name == "default" else ""
            yield Found(group, row["GroupId"], tags, aws_name=name, keep_because=keep)

    def create(self, hands: Hands) -> str:
        reply = hands.aws.write(
            "ec2",
            "create_security_group",
            GroupName=self.name,
            Description=self.description,
            VpcId=hands.id(self.vpc),
            TagSpecifications=self.tagged_as("security-group"),
        )
        return str(reply["GroupId"])

    def delete(self, hands: Hands, resource_id: str) -> None:
        hands.aws.write("ec2", "delete_security_group", GroupId=resource_id)

    def unique_name(self) -> object:
        return self.vpc, self.name.lower()
