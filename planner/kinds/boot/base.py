"""What the kinds that live under `<configBase>/sheerplan/` share."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from planner.aws.errors import newer_format
from planner.aws.store import STAMP, Store
from planner.boot.node.codec import FORMAT
from planner.engine.resource import Aside, Found, Hands, Ref, Resource, Search
from planner.kinds.s3 import Records
from planner.names import MANAGED_TAG, cluster_tag
from planner.plans import Area

INDEX = "settings.json"

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True, kw_only=True)
class Stored(Resource):
    """Objects have no tags, so these are the cluster's if the records beside them are."""

    store: Aside[Store]
    records: Aside[Ref[Records]]

    area: ClassVar[Area] = "part"
    part_of: ClassVar[tuple[str, ...]] = ("Records",)
    # So instances start only once these exist, and have ended before these go.
    foundation = True
    tool_specific = ("*",)
    reads = "s3:GetObject s3:ListBucket"
    writes = "s3:PutObject s3:DeleteObject"

    def put(self, hands: Hands, key: str, body: bytes) -> None:
        hands.aws.write("s3", "put_object", **self.store.at(key), Body=body, Metadata=STAMP)

    def remove(self, hands: Hands, key: str) -> None:
        hands.aws.write("s3", "delete_object", **self.store.at(key))


def store_in(search: Search) -> Store:
    assert search.store
    return search.store()


def place_in(search: Search) -> dict[str, Any]:
    store = store_in(search)
    return {"store": store, "records": Ref(Records, store.url)}


def listing(search: Search) -> frozenset[str]:
    """The one listing that all of these kinds read. It starts after backups/, which is long."""
    if not search.store:
        return frozenset()
    store = search.store()
    where = {"Prefix": store.prefix, "StartAfter": store.prefix + "c"}
    reply = search.aws.find("s3", "list_objects_v2", **store.in_bucket, **where) or {}
    return frozenset(row["Key"].removeprefix(store.prefix) for row in reply.get("Contents", []))


def body(search: Search, key: str) -> bytes | None:
    reply = search.store and search.aws.find("s3", "get_object", **search.store().at(key))
    return reply["Body"] if reply else None


def document(search: Search, key: str) -> dict[str, Any] | None:
    """None if it is missing. A damaged one reads as empty, so that the plan writes it anew."""
    data = body(search, key)
    try:
        stored = None if data is None else dict(json.loads(data))
        newer = stored and stored.get("format", FORMAT) > FORMAT
    except (ValueError, TypeError, RecursionError):
        return {}
    if newer:
        raise newer_format(store_in(search).url + key)
    return stored


def found(search: Search, resource: R) -> Found[R]:
    record = store_in(search).record(search.aws)
    owner = record.cluster if record else (document(search, INDEX) or {}).get("cluster")
    tags = {cluster_tag(owner or search.cluster): "owned", MANAGED_TAG: "true"}
    return Found(resource, resource.name, tags)
