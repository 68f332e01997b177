"""The default bucket, and the cluster's own objects in whichever bucket it uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws.errors import AwsError
from planner.aws.store import CLAIMS, LEASE, Store
from planner.engine.resource import Aside, Found, Hands, Ref, Resource, Search
from planner.names import MANAGED_TAG, cluster_tag

KEYS_A_DELETE = 1000
KEPT = "Other clusters may keep their records in it too."


@dataclass(frozen=True, kw_only=True)
class Bucket(Resource):
    """AWS makes every new bucket private and encrypted."""

    label = "Bucket"
    borrowed = True
    area = "storage"
    foundation = True
    tool_specific = ("*",)
    reads = "s3:GetObject s3:ListBucket"
    writes = "s3:CreateBucket"

    @classmethod
    def discover(cls, search: Search) -> Iterator[Found[Self]]:
        store = search.store and search.store()
        if store and store.bucket_exists(search.aws):
            yield Found(cls(name=store.bucket), store.bucket, {}, keep_because=KEPT)

    def create(self, hands: Hands) -> str:
        region = hands.aws.region
        where = None if region == "us-east-1" else {"LocationConstraint": region}
        try:
            hands.aws.write(
                "s3", "create_bucket", Bucket=self.name, CreateBucketConfiguration=where
            )
        except AwsError as error:
            if error.code != "BucketAlreadyOwnedByYou":
                raise
        return self.name


@dataclass(frozen=True, kw_only=True)
class Records(Resource):
    """Everything under `<configBase>/sheerplan/`. It exists once claims.json does."""

    bucket: Aside[Ref[Bucket] | None] = None
    store: Aside[Store]

    label = "Sheerplan's records"
    area = "storage"
    foundation = True
    tool_specific = ("*",)
    reads = "s3:GetObject s3:ListBucket"
    writes = "s3:PutObject s3:DeleteObject"

    @classmethod
    def discover(cls, search: Search) -> Iterator[Found[Self]]:
        store = search.store and search.store()
        if store and (record := store.record(search.aws)):
            tags = {cluster_tag(record.cluster): "owned", MANAGED_TAG: "true"}
            yield Found(cls(name=store.url, store=store), store.url, tags)

    def create(self, hands: Hands) -> str:
        """Every run writes its claims before its first step, so there is nothing left to do."""
        return self.name

    def delete(self, hands: Hands, resource_id: str) -> None:
        store = self.store
        reply = (
            hands.aws.look("s3", "list_objects_v2", **store.in_bucket, Prefix=store.prefix) or {}
        )
        last = (store.prefix + CLAIMS, store.prefix + LEASE)
        keys = [{"Key": row["Key"]} for row in reply.get("Contents", []) if row["Key"] not in last]
        for start in range(0, len(keys), KEYS_A_DELETE):
            batch = {"Objects": keys[start : start + KEYS_A_DELETE], "Quiet": True}
            reply = hands.aws.write("s3", "delete_objects", **store.in_bucket, Delete=batch)
            for error in reply.get("Errors", []):
                raise AwsError(
                    error["Code"], f"{error['Key']}: {error['Message']}", "s3:DeleteObject"
                )
        hands.aws.write("s3", "delete_object", **store.at(CLAIMS))
