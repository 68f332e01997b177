"""Waiting for listings that lag: AWS may leave out a new resource that another already uses."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from planner.aws import timeouts
from planner.aws.errors import AwsError
from planner.engine.graph import Graph, Wanted
from planner.engine.live import LiveState
from planner.engine.ownership import OF_THE_CLUSTER, Owner
from planner.engine.resource import DiscoveryContext, Ref, Resource, refs_in


@dataclass(frozen=True)
class Unlisted:
    """An ID that one of the cluster's resources refers to, and that its listing lacks."""

    user: Wanted
    ref: Ref[Resource]


def unlisted(graph: Graph, live: LiveState) -> Iterator[Unlisted]:
    """Only where the manifest wants a resource of that kind there, and the cluster has none."""
    present = {one.resource.address for one in live.all if one.owner in OF_THE_CLUSTER}
    absent = graph.wanted.keys() - present
    for one in live.all if absent else ():
        wanted = graph.wanted.get(one.resource.address)
        if wanted is None or one.owner is not Owner.OURS:
            continue
        needed = {ref for ref in refs_in(wanted.resource) if ref.address in absent}
        kinds = {ref.kind for ref in needed}
        for ref in {ref for ref in refs_in(one.resource) if ref.is_id and ref.kind in kinds}:
            target = live.get(ref.kind, ref.name)
            # Tags may be listed later than their resource.
            untagged = target and not target.found.tags
            if target is None or (untagged and Ref(ref.kind, target.resource.name) in needed):
                yield Unlisted(wanted, ref)


def appeared(ctx: DiscoveryContext, graph: Graph, live: LiveState) -> bool:
    """Waits for the unlisted resources, and says whether any came. The others were deleted."""
    missing = {one.ref for one in unlisted(graph, live)}
    waiting = set(missing)
    for pause in timeouts.polls(timeouts.LISTING_LAG) if missing else ():
        time.sleep(pause)
        fresh = replace(ctx, aws=ctx.aws.fresh())
        for kind in {ref.kind for ref in waiting}:
            with suppress(AwsError):  # the next poll asks again, and the plan names what is left
                waiting -= {kind.with_id(one.id) for one in kind.discover(fresh) if one.tags}
        if not waiting:
            break
    return waiting != missing
