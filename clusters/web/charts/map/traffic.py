"""A plan's ways in, merged into as few arrows as say the same."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from planner.api import AccessPath, Plan, Topology


@dataclass(frozen=True)
class Way:
    """One path, and what the plan does to it."""

    path: AccessPath
    only: str = ""  # "before" or "after", if it exists on just that side of the plan
    change: str = ""  # "opened" or "closed"


@dataclass(frozen=True)
class Flow:
    """Each of the sources reaches each of the entrances on each of the ports."""

    internet: bool
    only: str
    change: str
    entrances: frozenset[str]
    ports: tuple[str, ...]
    sources: tuple[str, ...]


def ways_in(plan: Plan) -> list[Way]:
    """Those that change come first. A preview has no actions, and so nothing that changes."""
    if not plan.changes:
        return [Way(path) for path in plan.access or ()]
    opened, widened, narrowed = set(plan.opened), set(plan.widened), set(plan.narrowed)
    ways = [Way(path, "after", "opened" * (path in widened)) for path in plan.opened]
    ways += [Way(path, "before", "closed" * (path in narrowed)) for path in plan.closed]
    return ways + [Way(path) for path in plan.access or () if path not in opened]


def ports_of(path: AccessPath) -> str:
    return path.traffic.replace("ports ", "").replace("port ", "").replace(" traffic", "")


def flows(ways: Iterable[Way], before: Topology, after: Topology) -> list[Flow]:
    Kind = tuple[bool, str, str]
    entrances: dict[tuple[Kind, str, str], set[str]] = defaultdict(set)
    for way in ways:
        path, side = way.path, before if way.only == "before" else after
        if entrance := side.entrance(path):
            kind = (path.internet, way.only, way.change)
            entrances[kind, path.source, ports_of(path)].add(entrance)
    ports: dict[tuple[Kind, frozenset[str], str], list[str]] = defaultdict(list)
    for (kind, source, port), reached in entrances.items():
        ports[kind, frozenset(reached), source].append(port)
    sources: dict[tuple[Kind, frozenset[str], tuple[str, ...]], list[str]] = defaultdict(list)
    for (kind, same, source), listed in ports.items():
        sources[kind, same, tuple(sorted(listed, key=lambda p: (len(p), p)))].append(source)
    return [Flow(*kind, same, on, tuple(froms)) for (kind, same, on), froms in sources.items()]
