"""The SSH key pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from planner.engine.fields import NotCompared, Tags
from planner.engine.resource import DiscoveryContext, Found, WriteContext
from planner.kinds.ec2.base import Ec2Resource, rows


@dataclass(frozen=True, kw_only=True)
class KeyPair(Ec2Resource, stored_name="KeyPair"):
    """Its name ends in the key's fingerprint, so another key is another key pair."""

    public_key: NotCompared[str] = ""

    label = "Key pair"
    area = "iam"
    tool_specific = ("*",)
    reads = "ec2:DescribeKeyPairs"
    writes = "ec2:ImportKeyPair ec2:DeleteKeyPair"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        # Launch templates know a key pair only by its name, so that serves as its ID.
        for row, tags in rows(ctx, "describe_key_pairs", "KeyPairs"):
            yield Found(cls(name=row["KeyName"], tags=tags), row["KeyName"], tags)

    def create(self, ctx: WriteContext) -> str:
        ctx.aws.write(
            "ec2",
            "import_key_pair",
            KeyName=self.name,
            PublicKeyMaterial=self.public_key.encode(),
            TagSpecifications=self.tagged_as("key-pair"),
        )
        return self.name

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        pairs = ctx.aws.reader.page("ec2", "describe_key_pairs", KeyNames=[resource_id])
        super().retag(ctx, pairs["KeyPairs"][0]["KeyPairId"], add, remove)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_key_pair", KeyName=resource_id)

    def unique_name(self) -> object:
        return self.name
