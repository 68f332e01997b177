"""Security groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws.clients import Reply
from planner.engine.fields import NotCompared, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, WriteContext
from planner.kinds.ec2.base import Ec2Resource, rows
from planner.kinds.ec2.vpc import Vpc


@dataclass(frozen=True, kw_only=True)
class SecurityGroup(Ec2Resource, stored_name="SecurityGroup"):
    vpc: Ref[Vpc]
    description: NotCompared[str] = ""

    label = "Security group"
    reads = "ec2:DescribeSecurityGroups"
    writes = "ec2:CreateSecurityGroup ec2:DeleteSecurityGroup"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_security_groups", "SecurityGroups"):
            yield ctx.aws.parsed(cls._found, row, tags)

    @classmethod
    def _found(cls, row: Reply, tags: Tags) -> Found[Self]:
        name = row["GroupName"]
        group = cls(name=name, vpc=Vpc.with_id(row["VpcId"]), tags=tags)
        keep = "It is deleted only with its VPC." if name == "default" else ""
        return Found(group, row["GroupId"], tags, aws_name=name, keep_because=keep)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "create_security_group",
            GroupName=self.name,
            Description=self.description,
            VpcId=ctx.id(self.vpc),
            TagSpecifications=self.tagged_as("security-group"),
        )
        return str(reply["GroupId"])

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_security_group", GroupId=resource_id)

    def unique_name(self) -> object:
        return self.vpc, self.name.lower()
