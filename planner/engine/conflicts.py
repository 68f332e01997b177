"""What makes a plan unsafe, whatever the kinds: other owners, taken names, immutable fields."""

from collections.abc import Iterator, Mapping

from planner.engine import ownership
from planner.engine.diff import Change, Diff
from planner.engine.graph import Graph
from planner.engine.live import LiveResource, LiveState
from planner.engine.ownership import OF_THE_CLUSTER, Owner
from planner.engine.resource import Resource, compared_fields, parents_of, plain, refs_in
from planner.findings import Finding, Place
from planner.names import MANAGED_TAG, REGION_TAG, cluster_tag
from planner.plans import Bystander


def title(one: LiveResource[Resource]) -> str:
    name = one.resource.name
    return f"{one.resource.label} {name}" + ("" if one.id == name else f" ({one.id})")


def other_owners(live: LiveState, place: Place) -> Iterator[Finding]:
    foreign = [one for one in live.all if one.owner is Owner.OTHER_TOOL]
    if foreign:
        more = f" and {len(foreign) - 1} more" if len(foreign) > 1 else ""
        yield place.error(
            "built-by-another-tool",
            f"Another tool, such as kops, built {live.cluster}. "
            f"Found {title(foreign[0])}{more} tagged "
            f"{cluster_tag(live.cluster)}=owned without {MANAGED_TAG}.",
            "Change or delete it with the tool that built it, or give this cluster another name.",
        ).about("ownership")
    if one := next((one for one in live.all if one.owner is Owner.OTHER_REGION), None):
        region = one.found.tags[REGION_TAG]
        yield place.error(
            "name-used-in-another-region",
            f"A cluster called {live.cluster} exists in {region}: {title(one)} belongs to it.",
            f"Use zones in {region} if you mean that cluster, or give this one another name.",
        ).about("identity")
    for one in live.all:
        owners = ownership.owners(one.found.tags)
        if live.cluster in owners and len(owners) > 1 and not one.found.claimable:
            yield place.error(
                "two-owners",
                f"{title(one)} is tagged as owned by {' and by '.join(owners)}.",
                "For the cluster that only uses it, change the tag's value to shared.",
            ).about("ownership")


def in_changes(graph: Graph, live: LiveState, diff: Diff) -> Iterator[Finding]:
    for duplicates in diff.duplicates:
        resource = duplicates[0].resource
        yield graph.wanted[resource.address].place.error(
            "two-resources-one-name",
            f"{resource.label} {resource.name} exists more than once: "
            f"{', '.join(sorted(one.id for one in duplicates))}.",
            "Delete the duplicate, or remove its cluster tags.",
        )
    yield from _taken_names(live, diff)
    yield from _fixed_fields(diff)
    for used in graph.used.values():
        one = live.get(used.ref.kind, used.ref.name)
        if one and one.owner is Owner.OURS:
            yield used.place.error(
                "own-resource-named-by-id",
                f"{title(one)} is owned by this cluster. Named by its ID, it would count as "
                "shared, and the owned one as removed from the manifest.",
                f"Remove {used.place.path}.",
            ).fixed_by(used.place.set_to(None))


def _taken_names(live: LiveState, diff: Diff) -> Iterator[Finding]:
    taken = {
        (type(one.resource), name): one
        for one in live.all
        if one.owner is Owner.NEIGHBOUR and (name := one.resource.unique_name())
    }
    for change in diff.changes:
        holder = taken.get((type(change.resource), change.resource.unique_name()))
        if change.action == "create" and change.wanted and holder:
            yield change.wanted.place.error(
                "name-taken",
                f"{title(holder)} already exists, and isn't owned by this cluster. "
                + ownership.reason(holder.owner, holder.found.tags, live.cluster),
                "Choose another name, or delete that resource. Sheerplan never takes one over.",
            )


def _fixed_fields(diff: Diff) -> Iterator[Finding]:
    for change in diff.changes:
        for name in change.fields if change.wanted and change.action == "update" else ():
            if compared_fields(type(change.resource))[name] or not change.wanted:
                continue
            before, after = (plain(getattr(side, name)) for side in (change.old, change.new))
            own_place = change.wanted.field_places.get(name)
            finding = (own_place or change.wanted.place).error(
                "fixed-field",
                f"{change.resource.label} {change.resource.name} has {name.replace('_', ' ')} "
                f"{before}, which AWS can't change to {after}.",
                f"Keep {before}, or create a new one under another name and migrate to it.",
            )
            yield finding.fixed_by(own_place.set_to(before)) if own_place else finding


def in_the_way(live: LiveState, diff: Diff) -> list[Bystander]:
    """Whatever stays, isn't in the manifest, and uses something that the plan deletes."""
    removals, found = diff.removals, []
    for one in live.all if removals else ():
        if one.owner in OF_THE_CLUSTER:
            entry = diff.entries.get(one.resource.address)
            if one.owner is not Owner.KUBERNETES or (entry and entry.action):
                continue
        used = _used_by(one.resource, removals)
        if used and not (one.found.keep_because or one.resource.in_use_fix):
            clusters = [c for c in ownership.cluster_tags(one.found.tags) if c != live.cluster]
            found.append(
                Bystander(
                    label=one.resource.label,
                    name=one.resource.name,
                    id=one.id,
                    reason=f"It uses {used[0].label} {used[0].name}.",
                    cluster=clusters[0] if clusters else None,
                )
            )
    # A cluster that has tagged one of ours as shared depends on it, even with nothing running.
    for change in diff.changes:
        tags = change.live.found.tags if change.live and change.action == "delete" else {}
        for cluster in ownership.cluster_tags(tags):
            if cluster != live.cluster and "tags" in compared_fields(type(change.resource)):
                reason = f"It has tagged {change.resource.label} {change.resource.name} as shared."
                found.append(
                    Bystander(label="Cluster", name=cluster, reason=reason, cluster=cluster)
                )
    return sorted(found, key=lambda bystander: (bystander.label, bystander.name, bystander.reason))


def _used_by(resource: Resource, removals: Mapping[str, Change]) -> list[Resource]:
    addresses = sorted(ref.address for ref in refs_in(resource) if not ref.is_id)
    return [removals[address].resource for address in addresses if address in removals]


def refused_deletes(live: LiveState, diff: Diff, place: Place) -> Iterator[Finding]:
    """Deletes that AWS would refuse only once others had been applied."""
    removals = diff.removals
    for one in (change.live for change in removals.values() if change.live):
        if one.found.protected:
            yield place.error(
                "deletion-protected",
                f"{title(one)} has deletion protection, and this plan would delete it.",
                "Turn its deletion protection off, and plan again.",
            ).about("ownership")
    for resource in (one.resource for one in live.all if one.resource.in_use_fix):
        used = _used_by(resource, removals)
        if used and parents_of(resource) & (diff.entries.keys() - removals.keys()):
            yield place.error(
                "still-in-use",
                f"{resource.label} of {resource.name} use {used[0].label} {used[0].name}, "
                "which this plan would delete.",
                resource.in_use_fix,
            )


def blocked_deletes(bystanders: list[Bystander], place: Place) -> Iterator[Finding]:
    for cluster in sorted({b.cluster for b in bystanders if b.cluster}):
        first = next(b for b in bystanders if b.cluster == cluster)
        yield place.error(
            "another-cluster-in-the-way",
            f"The cluster {cluster} depends on what this plan would delete. "
            f"{first.label} {first.name}: {first.reason}",
            f"Destroy or move {cluster} first.",
        ).about("ownership")
    for other in (b for b in bystanders if not b.cluster):
        known_as = other.name if other.id == other.name else f"{other.name} ({other.id})"
        yield place.error(
            "in-the-way",
            f"{other.label} {known_as} isn't managed by Sheerplan. {other.reason}",
            "Delete it, or move it elsewhere, and plan again.",
        ).about("ownership")
