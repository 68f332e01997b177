"""What makes a plan unsafe, whatever the kinds: other owners, taken names, immutable fields."""

from collections.abc import Iterator

from planner.engine import ownership
from planner.engine.diff import Diff
from planner.engine.graph import Graph
from planner.engine.in_use import title
from planner.engine.live import LiveState
from planner.engine.ownership import Owner
from planner.engine.resource import compared_fields, plain
from planner.findings import Finding, Place
from planner.names import MANAGED_TAG, REGION_TAG, cluster_tag


def other_owners(live: LiveState, place: Place) -> Iterator[Finding]:
    foreign = live.of_owner(Owner.OTHER_TOOL)
    if foreign:
        more = f" and {len(foreign) - 1} more" if len(foreign) > 1 else ""
        yield place.error(
            "built-by-another-tool",
            f"Another tool, such as kops, built {live.cluster}. "
            f"Found {title(foreign[0])}{more} tagged "
            f"{cluster_tag(live.cluster)}=owned without {MANAGED_TAG}.",
            "Change or delete it with the tool that built it, or give this cluster another name.",
        ).about("ownership")
    if one := next(iter(live.of_owner(Owner.OTHER_REGION)), None):
        region = one.found.tags[REGION_TAG]
        yield place.error(
            "name-used-in-another-region",
            f"A cluster called {live.cluster} exists in {region}: {title(one)} belongs to it.",
            f"Use zones in {region} if you mean that cluster, or give this one another name.",
        ).about("identity")
    for one in (one for one in live.all if ownership.is_owned(one.found.tags, live.cluster)):
        owners = ownership.owners(one.found.tags)
        if len(owners) > 1 and not one.found.claimable:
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


def _taken_names(live: LiveState, diff: Diff) -> Iterator[Finding]:
    creates = [change for change in diff.changes if change.action == "create"]
    taken = {
        (kind, name): one
        for kind in {type(change.resource) for change in creates}
        for one in live.of_kind(kind)
        if one.owner is Owner.NEIGHBOUR and (name := one.resource.unique_name())
    }
    for change in creates:
        holder = taken.get((type(change.resource), change.resource.unique_name()))
        if change.wanted and holder:
            why = ownership.reason(holder.owner, holder.found.tags, live.cluster)
            yield change.wanted.place.error(
                "name-taken",
                f"{title(holder)} already exists, and isn't owned by this cluster. "
                + ("Someone else created or changed it." if holder.resource.claimed else why),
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
