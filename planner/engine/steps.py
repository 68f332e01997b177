"""Applying one step, and finding out what happened when a reply is lost."""

from dataclasses import dataclass, replace
from typing import Any

from planner.aws import timeouts
from planner.aws.errors import ALREADY_DONE, NOT_FOUND, AwsError, UncertainError
from planner.aws.writer import Writer
from planner.engine import ownership
from planner.engine.claims import our_view
from planner.engine.diff import Change
from planner.engine.live import LiveState
from planner.engine.ownership import OF_THE_CLUSTER
from planner.engine.resource import DiscoveryContext, Found, Resource, WriteContext, compared_fields

ATTEMPTS = 6


@dataclass
class ApplyContext:
    """What all steps of a run share."""

    discovery_ctx: DiscoveryContext
    live: LiveState
    ids: dict[str, str]  # address -> AWS ID
    new_ids: set[str]

    @classmethod
    def of(cls, discovery_ctx: DiscoveryContext, live: LiveState) -> "ApplyContext":
        ids = {one.resource.address: one.id for one in live.all if one.owner in OF_THE_CLUSTER}
        return cls(discovery_ctx, live, ids, set())

    def put(self, aws: Writer, change: Change) -> str:
        new, ctx = change.resource, WriteContext(aws, self.ids)
        old, resource_id, stale = None, "", set(change.fields)
        if change.action == "update" and change.live:
            if not ownership.may_update(change.live.found, change.live.owner):
                raise PermissionError(f"{change.address} isn't Sheerplan's to change")
            old, resource_id = change.old, change.live.id
        for attempt in range(1, ATTEMPTS + 1):
            try:
                if old is None:
                    resource_id = self._record_id(new, new.create(ctx))
                    old = new.state_after_create()
                _update(ctx, resource_id, old, new, stale)
                break
            except UncertainError:
                if attempt == ATTEMPTS:
                    raise
                if found := self._rediscover(aws, new, resource_id):
                    resource_id, stale = self._record_id(new, found.id), set()
                    old = our_view(found.resource, new, self.live.cluster, self.live.claims)
        if change.action != "update":
            new.wait_until_ready(ctx, resource_id)
        return resource_id

    def delete(self, aws: Writer, change: Change) -> str:
        one = change.live
        if one is None or one.resource.shared or not ownership.may_delete(one.owner):
            raise PermissionError(f"{change.address} isn't Sheerplan's to delete")
        resource = one.as_read
        for attempt in range(1, ATTEMPTS + 1):
            try:
                resource.delete(WriteContext(aws, self.ids), one.id)
                break
            except AwsError as error:
                transient = isinstance(error, UncertainError) or error.matches(NOT_FOUND)
                # Auto Scaling and Route 53 have no code of their own for "not found".
                if not (transient or error.matches(ALREADY_DONE)):
                    raise
                # "Not found" may be about a part of it, so only a listing can say that it is gone.
                aws.sleep(timeouts.FIRST_PAUSE * 2**attempt)
                found = next((f for f in self._find_by_name(resource) if f.id == one.id), None)
                if found is None:
                    break
                ours = ownership.may_delete(self.live.owner_of(found))
                if attempt == ATTEMPTS or not (transient and ours):
                    raise
                resource = found.resource
        # From now on, what still points at it differs from what points at its replacement.
        self.live.names.pop((type(resource), one.id), None)
        return one.id

    def _record_id(self, resource: Resource, resource_id: str) -> str:
        self.ids[resource.address] = resource_id
        self.new_ids.add(resource_id)
        self.live.names[type(resource), resource_id] = resource.name
        return resource_id

    def _rediscover(self, aws: Writer, new: Resource, known_id: str) -> Found[Resource] | None:
        """An update may have changed the ID, as that of a subnet's route table does."""
        pause, waited = timeouts.FIRST_PAUSE * 5, 0.0
        while waited < timeouts.LOST_REPLY:
            aws.sleep(pause)
            for found in sorted(self._find_by_name(new), key=lambda one: one.id != known_id):
                if found.id == known_id or ownership.may_update(found, self.live.owner_of(found)):
                    return self.live.named(found)
            pause, waited = pause * 2, waited + pause
        return None

    def _find_by_name(self, resource: Resource) -> list[Found[Resource]]:
        listing = resource.discover(replace(self.discovery_ctx, aws=self.discovery_ctx.aws.fresh()))
        return [found for found in listing if found.resource.name == resource.name]


def _update(
    ctx: WriteContext, resource_id: str, old: Resource, new: Resource, stale: set[str]
) -> None:
    """`stale` fields may look equal, yet point at a resource that was replaced."""
    names = [name for name in compared_fields(type(new)) if name != "tags"]
    if any(name in stale or getattr(old, name) != getattr(new, name) for name in names):
        new.update(ctx, resource_id, old)
    old_tags: Any = getattr(old, "tags", {})
    new_tags: Any = getattr(new, "tags", {})
    add = {key: value for key, value in new_tags.items() if old_tags.get(key) != value}
    remove = sorted(old_tags.keys() - new_tags.keys())
    if add or remove:
        new.retag(ctx, resource_id, add, remove)
