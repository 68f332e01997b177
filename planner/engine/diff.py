"""Compares the wanted resources with those found. A destroy is a diff with nothing wanted."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Network
from typing import Any

from planner.engine.claims import our_view
from planner.engine.graph import Graph, Wanted
from planner.engine.live import LiveResource, LiveState
from planner.engine.ownership import OF_THE_CLUSTER, Owner
from planner.engine.resource import Resource, compared_fields, parents_of, refs_in
from planner.plans import Action

# Tags that each tool sets in its own way.
TOOL_TAGS = ("sheerplan/", "k8s.io/", "kops.k8s.io/", "kubernetes.io/", "KubernetesCluster", "Name")


@dataclass(frozen=True)
class Change:
    """With no action, a resource that stays as it is."""

    action: Action | None
    new: Resource | None
    old: Resource | None = None  # as found, without what others added
    live: LiveResource[Resource] | None = None
    fields: tuple[str, ...] = ()
    wanted: Wanted | None = None

    @property
    def resource(self) -> Resource:
        resource = self.new or self.old
        assert resource is not None
        return resource

    @property
    def address(self) -> str:
        return self.resource.address


@dataclass
class Diff:
    entries: dict[str, Change] = field(default_factory=dict)  # by address, unchanged ones too
    duplicates: list[list[LiveResource[Resource]]] = field(default_factory=list)
    postponed: list[Resource] = field(default_factory=list)  # no longer wanted, but still in use

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.entries.values() if change.action]

    @property
    def removals(self) -> dict[str, Change]:
        return {c.address: c for c in self.changes if c.action in ("delete", "replace")}


def compare(
    graph: Graph, live: LiveState, destroy: bool, networks: Sequence[IPv4Network] = ()
) -> Diff:
    diff, other_tool = Diff(), live.built_by_other_tool
    at_address: dict[str, list[LiveResource[Resource]]] = defaultdict(list)
    for one in live.all:
        if one.owner in OF_THE_CLUSTER or one.found.claimable:
            at_address[one.resource.address].append(one)

    replaced: set[str] = set()
    for address, wanted in ({} if destroy else graph.wanted).items():
        matches = at_address.pop(address, [])
        if len(matches) > 1:
            diff.duplicates.append(matches)
        if matches:
            change = _compare_one(wanted.resource, matches[0], live, replaced, other_tool, networks)
        elif other_tool and "*" in wanted.resource.tool_specific:
            continue
        else:
            change = Change("create", wanted.resource)
        if change.action == "replace":
            replaced.add(address)
        diff.entries[address] = replace(change, wanted=wanted)

    for change in _no_longer_wanted(at_address, live, destroy):
        if change.live and change.resource.with_id(change.live.id).address in graph.used:
            continue  # the manifest names it by ID, so it is never deleted
        if change.address in diff.entries and change.live:  # duplicates are told apart by their IDs
            duplicate = replace(change.resource, name=f"{change.resource.name} ({change.live.id})")
            change = replace(change, old=duplicate)
        diff.entries[change.address] = change
    _delete_additions_with_parent(diff)
    return diff


def _compare_one(
    new: Resource,
    one: LiveResource[Resource],
    live: LiveState,
    replaced: Container[str],
    other_tool: bool,
    networks: Sequence[IPv4Network],
) -> Change:
    old = our_view(one.resource, new, live.cluster, live.claims)
    old = replace(old, **{name: getattr(new, name) for name in one.found.unreported})
    if other_tool:
        old, new = _without_tool_specifics(old, new, networks)
    markers = compared_fields(type(new))
    fields = tuple(
        name
        for name in markers
        if getattr(old, name) != getattr(new, name)
        or (replaced and any(ref.address in replaced for ref in refs_in(getattr(new, name))))
    )
    forced = any("replace" in markers[name] for name in fields)
    return Change("replace" if forced else "update" if fields else None, new, old, one, fields)


def _without_tool_specifics(
    old: Resource, new: Resource, networks: Sequence[IPv4Network]
) -> tuple[Resource, Resource]:
    """In another tool's cluster, leave out what comes only from how that tool works."""
    skipped = compared_fields(type(new)) if "*" in new.tool_specific else new.tool_specific
    same: dict[str, Any] = {name: getattr(old, name) for name in skipped}
    if "tags" in compared_fields(type(new)) and "tags" not in same:
        old_tags, new_tags = (getattr(resource, "tags") for resource in (old, new))  # noqa: B009
        same["tags"] = old_tags | {k: v for k, v in new_tags.items() if not k.startswith(TOOL_TAGS)}
    return old.comparable(networks), replace(new, **same).comparable(networks)


def _no_longer_wanted(
    at_address: dict[str, list[LiveResource[Resource]]], live: LiveState, destroy: bool
) -> Iterator[Change]:
    """What the cluster has and the manifest doesn't ask for."""
    for one in (one for matches in at_address.values() for one in matches):
        resource, found = one.resource, one.found
        if one.owner not in OF_THE_CLUSTER:
            continue
        if resource.shared:
            if one.owner is Owner.OURS:
                bare: dict[str, Any] = {"tags": {}}
                change = _compare_one(replace(resource, **bare), one, live, (), False, ())
                yield from [change] if change.action else []
            continue
        match one.owner:
            case Owner.OURS:
                delete = destroy or not found.destroy_only
            case Owner.KUBERNETES:
                delete = destroy
            case Owner.OTHER_TOOL:  # shown as what that tool would do; it is never applied
                from_manifest = not (found.claimable or found.destroy_only)
                delete = not destroy and from_manifest and "*" not in resource.tool_specific
            case _:
                delete = False
        yield Change("delete" if delete and not found.keep_because else None, None, resource, one)


def _delete_additions_with_parent(diff: Diff) -> None:
    """What others added inside a resource can't outlive it, so the plan lists it too."""
    removals = diff.removals
    for address, change in diff.entries.items():
        one = change.live
        added = one and one.owner is Owner.ADDED and not one.found.keep_because
        if added and not change.new and removals.keys() & parents_of(change.resource):
            diff.entries[address] = replace(change, action="delete")
