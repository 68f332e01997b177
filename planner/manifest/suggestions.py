"""Suggests which field was meant by a name that kops doesn't have."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from itertools import takewhile

from planner.findings import Place
from planner.manifest.report import listed, without_indices
from planner.manifest.schema import KINDS, Shape, paths_by_name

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
class Suggestion:
    fix: str
    target: Place | None = None
    shape: Shape | None = None
    sure: bool = False


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    return _nearest(word[:64].strip().lower(), tuple(choices), cutoff)


@lru_cache(maxsize=256)  # instance groups tend to repeat the same labels and typos
def _nearest(word: str, choices: tuple[str, ...], cutoff: float) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word, by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest_field(name: str, shape: Shape, parent: Place) -> Suggestion:
    kind = parent.document.partition("/")[0]
    if name != name.lstrip():
        return Suggestion("It is indented with non-breaking spaces. Use ordinary spaces.")
    if _OTHER_NAMES.get(name.lower()) in shape.fields:
        return _renamed(_OTHER_NAMES[name.lower()], shape, parent, sure=True)
    if sibling := nearest(name, shape.fields, 0.9):
        return _renamed(sibling, shape, parent, sure=True)
    if name.lower() in paths_by_name(kind):
        return _moved(paths_by_name(kind)[name.lower()], parent, sure=True)
    if sibling := nearest(name, shape.fields, 0.8):
        return _renamed(sibling, shape, parent, sure=False)
    for other in KINDS:
        if paths := paths_by_name(other).get(name.lower()):
            path = min((path for path, _ in paths), key=len)
            return Suggestion(f"It belongs in the {other} document, at {path}.")
    if distant := nearest(name, paths_by_name(kind), 0.88):
        return _moved(paths_by_name(kind)[distant], parent, sure=False)
    if sibling := nearest(name, shape.fields, 0.0):
        return Suggestion(f"Remove it, or correct its name. The closest match is {sibling}.")
    return Suggestion("Remove it: no fields are allowed here.")


def _renamed(name: str, shape: Shape, parent: Place, *, sure: bool) -> Suggestion:
    return Suggestion(f"Did you mean {name}?", parent / name, shape.fields[name], sure)


def _moved(paths: list[tuple[str, Shape]], parent: Place, *, sure: bool) -> Suggestion:
    """Wrong indentation is the usual cause, so the paths nearest in the tree come first."""
    here = without_indices(parent.path).split(".") if parent.path else []

    def shared(path: str) -> int:
        steps = zip(here, path.split(".")[:-1], strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], steps)))

    def distance(path: str) -> int:
        return len(here) + path.count(".") - 2 * shared(path)

    least = min(distance(path) for path, _ in paths)
    closest = [(path, shape) for path, shape in paths if distance(path) == least]
    fix = f"It belongs at {listed((path for path, _ in closest), 'or', most=5)}."
    path, shape = closest[0]
    steps = parent.path.split(".")[: shared(path)] + path.split(".")[shared(path) :]
    if len(closest) > 1 or "[]" in ".".join(steps):
        return Suggestion(fix)
    return Suggestion(fix, replace(parent, path=".".join(steps)), shape, sure)
