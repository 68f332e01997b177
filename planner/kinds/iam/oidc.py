"""The OIDC provider through which service accounts assume IAM roles (IRSA)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws.reader import tag_list, tag_map
from planner.engine.fields import InPlace
from planner.engine.resource import DiscoveryContext, Found, WriteContext
from planner.kinds.iam.roles import IamResource


@dataclass(frozen=True, kw_only=True)
class OidcProvider(IamResource, stored_name="OidcProvider"):
    """Its name is the issuer's URL without "https://"."""

    audiences: InPlace[frozenset[str]]

    label = "OIDC provider"
    tagging = "open_id_connect_provider", "OpenIDConnectProviderArn"
    claimed = True
    tool_specific = ("*",)
    reads = "iam:ListOpenIDConnectProviders iam:GetOpenIDConnectProvider"
    writes = (
        "iam:CreateOpenIDConnectProvider iam:AddClientIDToOpenIDConnectProvider "
        "iam:RemoveClientIDFromOpenIDConnectProvider iam:TagOpenIDConnectProvider "
        "iam:UntagOpenIDConnectProvider iam:DeleteOpenIDConnectProvider"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        # The listing has no tags, and each provider takes a call, so only likely ones are read.
        listing = ctx.aws.read("iam", "list_open_id_connect_providers")
        for arn in (row["Arn"] for row in listing.get("OpenIDConnectProviderList", [])):
            name = arn.partition(":oidc-provider/")[2]
            if not ctx.cluster or not (ctx.cluster in name or name in ctx.known_names(cls)):
                continue
            row = ctx.aws.find("iam", "get_open_id_connect_provider", OpenIDConnectProviderArn=arn)
            if row:
                tags = tag_map(row.get("Tags"))
                provider = cls(name=name, audiences=frozenset(row["ClientIDList"]), tags=tags)
                yield Found(provider, arn, tags)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "iam",
            "create_open_id_connect_provider",
            Url=f"https://{self.name}",
            ClientIDList=sorted(self.audiences),
            Tags=tag_list(self.tags),
        )
        return str(reply["OpenIDConnectProviderArn"])

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        for operation, audiences in (
            ("add_client_id_to_open_id_connect_provider", self.audiences - old.audiences),
            ("remove_client_id_from_open_id_connect_provider", old.audiences - self.audiences),
        ):
            for audience in sorted(audiences):
                ctx.aws.write(
                    "iam", operation, OpenIDConnectProviderArn=resource_id, ClientID=audience
                )

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write(
            "iam", "delete_open_id_connect_provider", OpenIDConnectProviderArn=resource_id
        )


def issuer(discovery_store: str, region: str) -> str:
    """The store's public address, without "https://"."""
    bucket, _, path = discovery_store.removeprefix("s3://").partition("/")
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    return f"{bucket}.s3.{region}.{domain}/{path}".rstrip("/")
