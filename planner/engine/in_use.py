"""What running resources hold, and what that means for a plan that would delete it.

What the cluster's own instances hold is kept until they are replaced or, where that can't work,
the plan is refused. Whatever anyone else holds is in the way.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from planner.aws.errors import DENIED, AwsError
from planner.engine import ownership
from planner.engine.diff import Change, Diff
from planner.engine.live import LiveResource, LiveState
from planner.engine.ownership import OF_THE_CLUSTER, Owner
from planner.engine.resource import DiscoveryContext, Resource, parents_of, refs_in
from planner.findings import Finding, Place
from planner.plans import Bystander

Holder = LiveResource[Resource]


def title(one: Holder) -> str:
    name = one.resource.name
    if one.resource.dependent and one.resource.part_of:
        return f"{one.resource.label} of {name}"
    return f"{one.resource.label} {name}" + ("" if one.id in name else f" ({one.id})")


def entry_of(one: Holder, diff: Diff) -> Change | None:
    """What the plan does with it; None for someone else's. Instances share their group's fate."""
    if one.owner in OF_THE_CLUSTER:
        return diff.entries.get(one.resource.address)
    refs = refs_in(one.resource) if one.resource.dependent else ()
    parents = (r for r in refs if r.kind.stored_name in one.resource.part_of and not r.is_id)
    return next((diff.entries.get(parent.address) for parent in parents), None)


def other_cluster(one: Holder, live: LiveState) -> str | None:
    return next((c for c in ownership.cluster_tags(one.found.tags) if c != live.cluster), None)


def _own_and_running(live: LiveState, diff: Diff) -> Iterator[tuple[Holder, Change]]:
    for one in live.all:
        entry = entry_of(one, diff) if one.resource.dependent else None
        if entry and entry.action not in ("delete", "replace"):
            yield one, entry


def postpone_deletes(live: LiveState, diff: Diff, place: Place) -> list[Finding]:
    """Takes the deletes that can wait out of the diff, and says so."""
    deletes = {c.address: c for c in diff.changes if c.action == "delete"}
    findings, kept = [], set()
    for one, entry in _own_and_running(live, diff):
        for address in sorted({r.address for r in one.resource.postponed_deletes()} & {*deletes}):
            used = deletes[address].resource
            kept.add(address)
            findings.append(
                (entry.wanted.place if entry.wanted else place).warning(
                    "kept-while-in-use",
                    f"{used.label} {used.name} is no longer in the manifest, but stays for now. "
                    f"It is in use by: {title(one)}.",
                    "Replace those instances with a rolling update. The first plan after that "
                    "deletes it, unless the new instances need it too.",
                )
            )
    while more := _needed_by(kept, deletes) - kept:
        kept |= more
    for address in sorted(kept):
        diff.entries[address] = replace(deletes[address], action=None)
        diff.postponed.append(deletes[address].resource)
    return findings


def _needed_by(kept: set[str], deletes: Mapping[str, Change]) -> set[str]:
    """What they refer to, such as a profile's role, and their parts, such as its policies."""
    needed = {ref.address for address in kept for ref in refs_in(deletes[address].resource)}
    parts = {address for address, c in deletes.items() if parents_of(c.resource) & kept}
    return (needed & deletes.keys()) | parts


def still_in_use(live: LiveState, diff: Diff, place: Place) -> Iterator[Finding]:
    removals = diff.removals
    for one, entry in _own_and_running(live, diff):
        for used in _used_by(one.resource, removals) if one.owner is not Owner.KUBERNETES else ():
            yield (entry.wanted.place if entry.wanted else place).error(
                "still-in-use",
                f"This plan would delete {used.label} {used.name}, which is in use by: "
                f"{title(one)}.",
                one.resource.in_use_fix(used),
            )


def in_the_way(live: LiveState, diff: Diff) -> list[Bystander]:
    """Whatever stays, isn't in the manifest, and uses something that the plan deletes."""
    removals, holders = diff.removals, []
    for one in live.all if removals else ():
        entry = entry_of(one, diff)
        left_alone = one.owner is Owner.KUBERNETES and not (entry and entry.action)
        foreign = entry is None and one.owner not in OF_THE_CLUSTER
        if (foreign or left_alone) and not one.found.keep_because:
            holders += [(one, used) for used in _used_by(one.resource, removals)[:1]]
    named = {one.resource.address for one, _ in holders}
    found = [
        Bystander(
            label=one.resource.label,
            name=one.resource.name,
            id=one.id,
            reason=f"It uses {used.label} {used.name}.",
            cluster=other_cluster(one, live),
        )
        for one, used in holders
        if not (one.resource.dependent and parents_of(one.resource) & named)
    ]
    # A cluster that has tagged one of ours as shared depends on it, even with nothing running.
    for change in diff.changes:
        tags = change.live.found.tags if change.live and change.action == "delete" else {}
        for cluster in ownership.cluster_tags(tags):
            if cluster != live.cluster and hasattr(change.resource, "tags"):
                reason = f"It has tagged {change.resource.label} {change.resource.name} as shared."
                found.append(
                    Bystander(label="Cluster", name=cluster, reason=reason, cluster=cluster)
                )
    return sorted(found, key=lambda bystander: (bystander.label, bystander.name, bystander.reason))


def _used_by(resource: Resource, removals: Mapping[str, Change]) -> list[Resource]:
    """In the order of its fields, which puts what it uses most plainly first."""
    by_field = (sorted(refs_in(value), key=str) for value in vars(resource).values())
    addresses = dict.fromkeys(ref.address for refs in by_field for ref in refs if not ref.is_id)
    return [removals[address].resource for address in addresses if address in removals]


def blocked_deletes(
    bystanders: list[Bystander], live: LiveState, advice: Mapping[str, str], place: Place
) -> Iterator[Finding]:
    """`advice` has the fix for particular resources, by ID."""
    for cluster in sorted({b.cluster for b in bystanders if b.cluster}):
        first = next(b for b in bystanders if b.cluster == cluster)
        yield place.error(
            "another-cluster-in-the-way",
            f"The cluster {cluster} depends on what this plan would delete. "
            f"{first.label} {first.name}: {first.reason}",
            f"Destroy or move {cluster} first.",
        ).about("ownership")
    fixes = {one.resource.label: one.resource.in_the_way_fix for one in live.all}
    for other in (b for b in bystanders if not b.cluster):
        known_as = other.name if other.id == other.name else f"{other.name} ({other.id})"
        yield place.error(
            "in-the-way",
            f"{other.label} {known_as} isn't managed by Sheerplan. {other.reason}",
            advice.get(other.id or "") or fixes[other.label],
        ).about("ownership")


def protected_deletes(ctx: DiscoveryContext, diff: Diff, place: Place) -> list[Finding]:
    """AWS would refuse these only once other deletes had been applied."""

    def check(one: Holder) -> Finding | None:
        try:
            if not one.resource.is_protected(ctx, one.found):
                return None
        except AwsError as error:
            message = f"{title(one)} wasn't checked for deletion protection. {error}"
            if error.matches(DENIED):
                return place.warning("not-checked", message, error.failure.fix)
            return place.error("not-read", message, error.failure.fix)
        return place.error(
            "deletion-protected",
            f"{title(one)} has deletion or termination protection, and this plan would delete it.",
            "Turn the protection off, and plan again. If Kubernetes created it, do that in the "
            "object that asks for it, such as a Service's annotation, or it is turned on again.",
        )

    deleted = [change.live for change in diff.removals.values() if change.live]
    return [finding.about("ownership") for finding in ctx.aws.map(check, deleted) if finding]
