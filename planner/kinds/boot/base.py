"""What the kinds that live under `<configBase>/sheerplan/` share."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from planner.aws.errors import newer_format
from planner.aws.store import FORMAT_METADATA, Store
from planner.boot.node.codec import FORMAT
from planner.engine.fields import NotCompared
from planner.engine.ownership import owned_tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.s3 import StateObjects

INDEX = "settings.json"

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True, kw_only=True)
class StoredObjects(Resource):
    """Objects have no tags, so these are the cluster's if claims.json beside them is."""

    store: NotCompared[Store]
    records: NotCompared[Ref[StateObjects]]

    deleted_with_parent: ClassVar[bool] = True
    part_of: ClassVar[tuple[str, ...]] = ("Records",)
    # So instances start only once these exist, and are terminated before these are deleted.
    foundation = True
    tool_specific = ("*",)
    reads = "s3:GetObject s3:ListBucket"
    writes = "s3:PutObject s3:DeleteObject"

    def put(self, ctx: WriteContext, key: str, body: bytes) -> None:
        ctx.aws.write("s3", "put_object", **self.store.at(key), Body=body, Metadata=FORMAT_METADATA)

    def remove(self, ctx: WriteContext, key: str) -> None:
        ctx.aws.write("s3", "delete_object", **self.store.at(key))


def store_in(ctx: DiscoveryContext) -> Store:
    assert ctx.store
    return ctx.store()


def place_in(ctx: DiscoveryContext) -> dict[str, Any]:
    store = store_in(ctx)
    return {"store": store, "records": Ref(StateObjects, store.url)}


def listing(ctx: DiscoveryContext) -> dict[str, str]:
    """The one listing that all of these kinds read: each object's ETag, by name."""
    return ctx.store().etags(ctx.aws, [store() for store in ctx.planned_with]) if ctx.store else {}


def body(ctx: DiscoveryContext, key: str) -> bytes | None:
    reply = ctx.store and ctx.aws.find("s3", "get_object", **ctx.store().at(key))
    return reply["Body"] if reply else None


def document(ctx: DiscoveryContext, key: str) -> dict[str, Any] | None:
    """None if it is missing. A damaged one reads as empty, so that the plan writes it anew."""
    data = body(ctx, key)
    try:
        stored = None if data is None else dict(json.loads(data))
        newer = stored and stored.get("format", FORMAT) > FORMAT
    except (ValueError, TypeError, RecursionError):
        return {}
    if newer:
        raise newer_format(store_in(ctx).url + key)
    return stored


def found(ctx: DiscoveryContext, resource: R) -> Found[R]:
    record = store_in(ctx).read_claims(ctx.aws)
    owner = record.cluster if record else (document(ctx, INDEX) or {}).get("cluster")
    return Found(resource, resource.name, owned_tags(owner or ctx.cluster))
