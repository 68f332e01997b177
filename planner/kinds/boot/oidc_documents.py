"""The two public OIDC documents with which AWS checks a service account's token, for IRSA."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from planner.aws.errors import AwsError, newer_format
from planner.aws.store import FORMAT, FORMAT_KEY, FORMAT_METADATA
from planner.boot import pki
from planner.boot.node.settings import PKI
from planner.engine.fields import InPlace, NotCompared
from planner.engine.ownership import owned_tags
from planner.engine.resource import DiscoveryContext, Found, Ref, WriteContext
from planner.kinds.boot.base import StoredObjects, body, place_in
from planner.kinds.boot.keys import Pki
from planner.kinds.iam.oidc import OidcProvider

KEY_SET, DISCOVERY = "openid/v1/jwks", ".well-known/openid-configuration"
BUCKET = re.compile(r"[-a-z0-9.]{3,63}")


@dataclass(frozen=True, kw_only=True)
class IssuerDocuments(StoredObjects, stored_name="IssuerDocuments"):
    """Its name is the issuer's URL without "https://". They are ours if they hold our key."""

    files: InPlace[frozenset[str]] = frozenset([KEY_SET, DISCOVERY])
    keys: NotCompared[Ref[Pki]]

    label = "OIDC discovery documents"
    area = "iam"
    deleted_with_parent = False
    part_of = ("OidcProvider",)
    claimed = True

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for host in sorted({*ctx.known_names(cls), *ctx.known_names(OidcProvider)}):
            if BUCKET.fullmatch(_where(host, KEY_SET)["Bucket"]):  # a bad one has its finding
                yield from cls._at(ctx, host)

    @classmethod
    def _at(cls, ctx: DiscoveryContext, host: str) -> Iterator[Found[Self]]:
        def read(file: str) -> bytes | None:
            if file.startswith(PKI):
                return body(ctx, file)
            reply = ctx.aws.find("s3", "get_object", **_where(host, file)) or {}
            stamp = reply.get("Metadata", {}).get(FORMAT_KEY, "")
            if stamp.isdecimal() and int(stamp) > FORMAT:
                raise newer_format(f"https://{host}/{file}")
            return reply.get("Body")

        key_set, discovery, own_key = ctx.aws.map(read, (KEY_SET, DISCOVERY, PKI + "sa.pub"))
        if key_set is not None:
            files = frozenset([KEY_SET, DISCOVERY] if discovery else [KEY_SET])
            documents = cls(name=host, files=files, keys=Ref(Pki, PKI), **place_in(ctx))
            ours = own_key and pki.key_id(own_key).encode() in key_set
            yield Found(documents, host, owned_tags(ctx.cluster) if ours else {})

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.reader.fresh().read("s3", "get_object", **self.store.at(PKI + "sa.pub"))
        discovery = {
            "issuer": f"https://{self.name}",
            "jwks_uri": f"https://{self.name}/{KEY_SET}",
            "authorization_endpoint": "urn:kubernetes:programmatic_authorization",
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "claims_supported": ["sub", "iss"],
        }
        for file, content in ((KEY_SET, pki.key_set(reply["Body"])), (DISCOVERY, discovery)):
            data = {"Body": json.dumps(content).encode(), "ContentType": "application/json"}
            ctx.aws.write(
                "s3", "put_object", **_where(self.name, file), **data, Metadata=FORMAT_METADATA
            )
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        self.create(ctx)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        for file in (DISCOVERY, KEY_SET):
            ctx.aws.write("s3", "delete_object", **_where(self.name, file))

    def unique_name(self) -> object:
        return self.name


def bucket_missing(ctx: DiscoveryContext, host: str) -> bool:
    """Costs no call: discovery has asked the same."""
    try:
        ctx.aws.read("s3", "get_object", **_where(host, KEY_SET))
    except AwsError as error:
        return error.code == "NoSuchBucket"
    return False


def _where(host: str, file: str) -> dict[str, Any]:
    domain, _, folder = host.partition("/")
    bucket = re.sub(r"\.s3\.[-a-z0-9]+\.amazonaws\.com(\.cn)?$", "", domain)
    return {"Bucket": bucket, "Key": f"{folder}/{file}".lstrip("/")}
