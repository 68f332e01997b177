"""Which step waits for which."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

from planner.engine.diff import Change
from planner.engine.resource import refs_in


class StepId(NamedTuple):
    """Either half of a change, or a barrier between two sets of steps, which saves n² edges."""

    verb: str  # "put", "delete" or "barrier"
    key: str


_barrier = partial(StepId, "barrier")


def order(changes: Sequence[Change]) -> dict[StepId, set[StepId]]:
    """Each step with those that must be done before it."""
    puts = {c.address: c for c in changes if c.action != "delete"}
    deletes = {c.address: c for c in changes if c.action in ("delete", "replace")}
    before: dict[StepId, set[StepId]] = defaultdict(set)
    holders = {held: a for a, c in deletes.items() if c.old for held in c.old.exclusive_keys()}
    deleted_first = {  # for each put, the deletes that make room for it
        address: {holders[held] for held in change.resource.exclusive_keys() if held in holders}
        | ({address} & deletes.keys())
        for address, change in puts.items()
    }
    late = {a for a, c in puts.items() if c.old and c.resource.updates_after_users(c.old)}

    for address, change in puts.items():
        step, kind = StepId("put", address), type(change.resource)
        needed = {ref.address for ref in refs_in(change.new) if ref.address in puts} - late
        before[step] |= {StepId("put", used) for used in needed}
        for used in {ref.address for ref in refs_in(change.old)} & late:
            before[StepId("put", used)].add(step)
        before[step] |= {_barrier(f"{k.stored_name} created") for k in kind.depends_on}
        before[_barrier(f"{kind.stored_name} created")].add(step)
        before[_barrier("all created")].add(step)
        if kind.foundation:
            before[_barrier("foundation created")].add(step)
        else:
            before[step].add(_barrier("foundation created"))
        before[step] |= {StepId("delete", old) for old in deleted_first[address]}

    for address, change in deletes.items():
        before.setdefault(StepId("delete", address), set())
        for ref in refs_in(change.old):
            if ref.address in deletes and ref.address != address:
                before[StepId("delete", ref.address)].add(StepId("delete", address))

    # What makes room is deleted first, and so is whatever uses it. Other deletes come last,
    # so that a failure leaves the old resources in place.
    early = [StepId("delete", old) for olds in deleted_first.values() for old in olds]
    for step in early:
        early += before[step] - set(early)
    for address, change in deletes.items():
        step, kind = StepId("delete", address), type(change.resource)
        if step in early:
            continue
        before[step] |= {_barrier("all created"), _barrier(f"{kind.stored_name} free")}
        for other in kind.depends_on:
            before[_barrier(f"{other.stored_name} free")].add(step)
        if kind.foundation:
            before[step].add(_barrier("all deleted"))
        else:
            before[_barrier("all deleted")].add(step)
    _prepare_replacements(before, deleted_first)
    return dict(before)


def _prepare_replacements(
    before: dict[StepId, set[StepId]], deleted_first: Mapping[str, Set[str]]
) -> None:
    """What a replacement needs is created first: if that fails, the old resource remains."""

    def deletes_nothing(step: StepId) -> bool:
        return step.verb != "delete" and all(map(deletes_nothing, before.get(step, ())))

    # Only steps that wait for no delete are added, so this can't close a cycle.
    for address, olds in deleted_first.items():
        for old in olds:
            before[StepId("delete", old)] |= set(
                filter(deletes_nothing, before[StepId("put", address)])
            )
