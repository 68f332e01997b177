"""A diff as the plain data of a plan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from planner.engine import ownership
from planner.engine.diff import Change, Diff
from planner.engine.fields import Json, Lines
from planner.engine.graph import Graph, Used, Wanted
from planner.engine.live import LiveState
from planner.engine.ownership import MAKERS, Owner
from planner.engine.resource import Ref, Resource, compared_fields, plain, plain_fields, refs_in
from planner.findings import Place
from planner.plans import Area, Bystander, FieldChange, Item, Origin, Risk

NEVER_OURS = "Sheerplan never creates or deletes one of these."
SHAPES: tuple[tuple[type, Any], ...] = (
    (Json, "json"),
    (Lines, "text"),
    (frozenset, "set"),
    (Mapping, "map"),
)


def items(graph: Graph, live: LiveState, diff: Diff) -> Iterator[Item]:
    entries, removals = diff.entries, diff.removals
    sides = (
        {address: c.old for address, c in entries.items() if c.old},
        {address: c.resource for address, c in entries.items() if c.action != "delete"},
    )
    in_fields = {address: [*refs_in(change.resource)] for address, change in entries.items()}
    refs = {
        address: sorted(set(found), key=lambda ref: ref.address)
        for address, found in in_fields.items()
    }
    users: dict[str, list[str]] = defaultdict(list)
    for address, targets in refs.items():
        for ref in targets:
            users[ref.address].append(address)
    for used in graph.used.values():
        yield _shared_item(used, live)
    for address, change in entries.items():
        needs = [r for r in refs[address] if r.address in entries or r.address in graph.used]
        # In the order of the fields: a group's rules belong to it, not to the groups they admit.
        needed = set(needs)
        own = [ref.address for ref in in_fields[address] if ref in needed]
        related = own + users[address]
        parents = (
            a for kind in change.resource.part_of for a in related if a.startswith(f"{kind}/")
        )
        parent = next(parents, None)
        item = _item(change, needs, parent, graph, live, *sides)
        if change.resource.deleted_with_parent and address in removals and parent in removals:
            item = item.model_copy(update={"deleted_with": parent})
        yield item


def kept(of_a_destroy: Iterable[Item]) -> Iterator[Bystander]:
    for item in of_a_destroy:
        if not item.action:
            yield Bystander(label=item.label, name=item.title, id=item.id, reason=item.reason)


def _item(
    change: Change,
    needs: Sequence[Ref[Resource]],
    parent: str | None,
    graph: Graph,
    live: LiveState,
    before: Mapping[str, Resource],
    after: Mapping[str, Resource],
) -> Item:
    resource, one = change.resource, change.live
    owner = one.owner if one else Owner.OURS
    tags = dict(getattr(one.resource, "tags", {})) if one and change.action != "replace" else {}
    if change.new and change.action:
        gone = getattr(change.old, "tags", {})
        tags = {k: v for k, v in tags.items() if k not in gone} | getattr(change.new, "tags", {})
    reason = ownership.reason(owner, one.found.tags if one else tags, live.cluster)
    if not one and not tags and not resource.claimed:
        reason = "It is part of a resource that the cluster owns."
    if live.built_by_other_tool and ownership.may_delete(owner) and one:
        reason = ownership.DESTROY_REFUSED
    if resource.shared:
        reason = "It is shared, so a destroy removes only the cluster's own tag."
    subnets = tuple(ref.address for ref in needs if ref.kind.area == "subnet")
    return Item(
        kind=resource.stored_name,
        name=resource.name,
        label=resource.label,
        id=one.id if one else None,
        action=change.action,
        ownership="shared" if resource.shared or owner is Owner.NEIGHBOUR else "owned",
        made_by=MAKERS.get(owner, "someone else"),
        reason=(one and one.found.keep_because) or reason,
        fields=tuple(_field(change, name) for name in change.fields),
        values=plain_fields(resource),
        tags=dict(sorted(tags.items())),
        needs=tuple(ref.address for ref in needs),
        area=_area(resource, parent, subnets),
        parent=parent,
        zone=getattr(resource, "zone", None),
        subnets=subnets if resource.area == "subnets" else (),
        summary=resource.summary(),
        origin=_origin(_place_of_change(change, change.wanted)) if change.wanted else None,
        deleted_by_destroy=ownership.may_delete(owner)
        and not live.built_by_other_tool
        and not (resource.shared or (one and one.found.keep_because))
        and not (owner is Owner.ADDED and not change.new and parent in graph.used),
        risks=tuple(_risks(change, parent, graph)),
        usage_before=tuple(change.old.usage_with(before)) if change.old else (),
        usage_after=() if change.action == "delete" else tuple(resource.usage_with(after)),
    )


def _place_of_change(change: Change, wanted: Wanted) -> Place:
    places = (wanted.field_places[name] for name in change.fields if name in wanted.field_places)
    return next(places, wanted.place)


def _area(resource: Resource, parent: str | None, subnets: Sequence[str]) -> Area:
    if resource.area in ("part", "network"):
        return "part" if parent else "network"
    return "network" if resource.area == "subnets" and not subnets else resource.area


def _field(change: Change, name: str) -> FieldChange:
    before, after = getattr(change.old, name), getattr(change.new, name)
    sample = before if after is None else after
    return FieldChange(
        name=name,
        before=plain(before),
        after=plain(after),
        shape=next((shape for kind, shape in SHAPES if isinstance(sample, kind)), "value"),
        forces_replace="replace" in compared_fields(type(change.resource))[name],
    )


def _risks(change: Change, parent: str | None, graph: Graph) -> Iterator[Risk]:
    if not change.action:
        return
    resource = change.resource
    yield from resource.risks(change.old, change.new, change.action == "replace")
    if used := graph.used.get(parent or ""):
        verb = {"create": "Adds", "delete": "Removes"}.get(change.action, "Changes")
        what = _in_a_sentence(resource.label)
        if resource.shared:
            old, new = (getattr(side, "tags", {}).items() for side in (change.old, change.new))
            what += f" ({', '.join(sorted({key for key, _ in old ^ new}))})"
        where = f"{used.ref.name} ({used.summary})" if used.summary else used.ref.name
        where = f"{_in_a_sentence(used.ref.kind.label)} {where}"
        yield Risk(topic="shared", text=f"{verb} the cluster's {what} on the shared {where}.")


def _in_a_sentence(label: str) -> str:
    return label if label[1].isupper() else label.lower()


def _shared_item(used: Used, live: LiveState) -> Item:
    kind = used.ref.kind
    one = live.get(kind, used.ref.name)
    tags = one.found.tags if one else {}
    owner = one.owner if one else Owner.NEIGHBOUR
    whatever_its_tags = (one and one.found.keep_because) if kind.writes else NEVER_OURS
    return Item(
        kind=kind.stored_name,
        name=used.ref.name,
        label=kind.label,
        id=used.ref.name,
        ownership="shared",
        made_by="someone else",
        reason=whatever_its_tags or ownership.reason(owner, tags, live.cluster),
        tags=dict(sorted(tags.items())),
        area="network" if kind.area in ("part", "subnets") else kind.area,
        zone=used.zone,
        summary=used.summary or tags.get("Name", ""),
        origin=_origin(used.place),
    )


def _origin(place: Place) -> Origin:
    return Origin(document=place.document, path=place.path, line=place.line)
