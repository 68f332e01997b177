"""The default bucket, and the cluster's own objects in whichever bucket it uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws.errors import AwsError
from planner.aws.store import CLAIMS, LEASE, Store
from planner.engine.fields import NotCompared
from planner.engine.ownership import owned_tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext

KEYS_PER_DELETE = 1000
KEPT = "Other clusters may keep their state in it too."
DELETE_ACTIONS = "s3:DeleteObject s3:DeleteObjectVersion s3:ListBucketVersions"


@dataclass(frozen=True, kw_only=True)
class Bucket(Resource, stored_name="Bucket"):
    """New buckets are private and encrypted by default."""

    label = "Bucket"
    shared = True
    area = "storage"
    foundation = True
    tool_specific = ("*",)
    reads = "s3:GetObject s3:ListBucket"
    writes = "s3:CreateBucket"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        store = ctx.store and ctx.store()
        if store and store.bucket_exists(ctx.aws):
            yield Found(cls(name=store.bucket), store.bucket, {}, keep_because=KEPT)

    def create(self, ctx: WriteContext) -> str:
        region = ctx.aws.region
        where = None if region == "us-east-1" else {"LocationConstraint": region}
        try:
            ctx.aws.write("s3", "create_bucket", Bucket=self.name, CreateBucketConfiguration=where)
        except AwsError as error:
            if error.code != "BucketAlreadyOwnedByYou":
                raise
        return self.name

    def wait_until_ready(self, ctx: WriteContext, resource_id: str) -> None:
        """Objects are consistent at once, but a new bucket isn't."""
        ctx.aws.wait_until(
            lambda: ctx.aws.describe("s3", "head_bucket", Bucket=self.name) is not None,
            "the bucket to become available",
        )


@dataclass(frozen=True, kw_only=True)
class StateObjects(Resource, stored_name="Records"):
    """Everything under `<configBase>/sheerplan/`. It exists once claims.json does."""

    bucket: NotCompared[Ref[Bucket] | None] = None
    store: NotCompared[Store]

    label = "Sheerplan's state"
    area = "storage"
    foundation = True
    tool_specific = ("*",)
    reads = "s3:GetObject s3:ListBucket"
    writes = f"s3:PutObject {DELETE_ACTIONS}"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        store = ctx.store and ctx.store()
        if store and (record := store.read_claims(ctx.aws)):
            yield Found(cls(name=store.url, store=store), store.url, owned_tags(record.cluster))

    def create(self, ctx: WriteContext) -> str:
        """Every run writes its claims before its first step, so there is nothing left to do."""
        return self.name

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        delete_all_versions(ctx, self.store, "")
        ctx.aws.write("s3", "delete_object", **self.store.at(CLAIMS))


def delete_all_versions(ctx: WriteContext, store: Store, folder: str) -> None:
    """With every old version, since a versioned bucket would keep keys, tokens and Secrets."""
    prefix = store.prefix + folder
    reply = ctx.aws.describe("s3", "list_object_versions", **store.in_bucket, Prefix=prefix) or {}
    last = (store.prefix + CLAIMS, store.prefix + LEASE)
    # Delete markers go last, or an interrupted run would bring the objects under them back.
    rows = [*reply.get("Versions", []), *reply.get("DeleteMarkers", [])]
    keys = [
        {"Key": row["Key"], "VersionId": row["VersionId"]}
        for row in rows
        if not (row["Key"] in last and row["IsLatest"])
    ]
    for start in range(0, len(keys), KEYS_PER_DELETE):
        batch = {"Objects": keys[start : start + KEYS_PER_DELETE], "Quiet": True}
        reply = ctx.aws.write("s3", "delete_objects", **store.in_bucket, Delete=batch)
        for error in reply.get("Errors", []):
            message = f"{error['Key']}: {error['Message']}"
            raise AwsError(error["Code"], message, "s3:DeleteObjectVersion")
