"""Guesses which field was meant by a name that kops doesn't have."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from itertools import takewhile

from planner.findings import Place
from planner.manifest.report import generic, listed
from planner.manifest.schema import KINDS, Shape, homes_of

# Names from kops' flags and from its other API versions.
_OTHER_NAMES = {
    "adminaccess": "kubernetesApiAccess",
    "controlplanekubelet": "masterKubelet",
    "instancetype": "machineType",
    "members": "etcdMembers",
    "providerid": "id",
    "vpc": "networkID",
    "vpcid": "networkID",
}


@dataclass(frozen=True)
class Guess:
    advice: str
    target: Place | None = None
    shape: Shape | None = None
    sure: bool = False


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    return _nearest(word[:64].strip().lower(), tuple(choices), cutoff)


@lru_cache(maxsize=256)  # groups are copies of each other, mistakes and labels included
def _nearest(word: str, choices: tuple[str, ...], cutoff: float) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word, by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def guess_field(name: str, shape: Shape, parent: Place) -> Guess:
    kind = parent.document.partition("/")[0]
    if name != name.lstrip():
        return Guess("It is indented with non-breaking spaces. Use ordinary spaces.")
    if _OTHER_NAMES.get(name.lower()) in shape.fields:
        return _renamed(_OTHER_NAMES[name.lower()], shape, parent, sure=True)
    if sibling := nearest(name, shape.fields, 0.9):
        return _renamed(sibling, shape, parent, sure=True)
    if name.lower() in homes_of(kind):
        return _moved(homes_of(kind)[name.lower()], parent, sure=True)
    if sibling := nearest(name, shape.fields, 0.8):
        return _renamed(sibling, shape, parent, sure=False)
    for other in KINDS:
        if homes := homes_of(other).get(name.lower()):
            path = min((path for path, _ in homes), key=len)
            return Guess(f"It belongs in the {other} document, at {path}.")
    if distant := nearest(name, homes_of(kind), 0.88):
        return _moved(homes_of(kind)[distant], parent, sure=False)
    if sibling := nearest(name, shape.fields, 0.0):
        return Guess(f"Remove it, or correct its name. The nearest field here is {sibling}.")
    return Guess("Remove it: this block takes no fields.")


def _renamed(name: str, shape: Shape, parent: Place, *, sure: bool) -> Guess:
    return Guess(f"Did you mean {name}?", parent / name, shape.fields[name], sure)


def _moved(homes: list[tuple[str, Shape]], parent: Place, *, sure: bool) -> Guess:
    """Wrong indentation is the usual cause, so the homes nearest in the tree come first."""
    here = generic(parent.path).split(".") if parent.path else []

    def shared(path: str) -> int:
        steps = zip(here, path.split(".")[:-1], strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], steps)))

    def distance(path: str) -> int:
        return len(here) + path.count(".") - 2 * shared(path)

    least = min(distance(path) for path, _ in homes)
    closest = [(path, shape) for path, shape in homes if distance(path) == least]
    advice = f"It belongs at {listed((path for path, _ in closest), 'or', most=5)}."
    path, shape = closest[0]
    steps = parent.path.split(".")[: shared(path)] + path.split(".")[shared(path) :]
    if len(closest) > 1 or "[]" in ".".join(steps):
        return Guess(advice)
    return Guess(advice, replace(parent, path=".".join(steps)), shape, sure)
