"""The values under `spec` in which two manifests differ."""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from planner.findings import Place
from planner.manifest.coercion import coerce
from planner.manifest.models import Manifest
from planner.manifest.reader import Source, read
from planner.manifest.report import Report
from planner.manifest.schema import shape_of
from planner.manifest.stored_form import as_stored
from planner.plans import Setting

# The lists whose order changes what instances do. That of the others doesn't count.
ORDERED = ("command", "args", "instances", "additionalUserData", "formatOptions")

Documents = dict[str, dict[str, Any]]  # by "Kind/name"


class Entry(NamedTuple):
    """A step into a list whose entries have names, such as the subnets."""

    name: str


@dataclass(frozen=True)
class Difference:
    """One value, or a whole document or named entry that only one side has."""

    place: Place  # with the indices of the new manifest or, for what that lacks, of the old one
    steps: tuple[str | Entry, ...]  # from `spec`
    before: Any
    after: Any

    @property
    def is_whole(self) -> bool:
        at_entry = not self.steps or isinstance(self.steps[-1], Entry)
        return at_entry and None in (self.before, self.after)

    @property
    def label(self) -> str:
        """Such as subnets[us-east-1a].cidr."""
        words = (f"[{s.name}]" if isinstance(s, Entry) else f".{s}" for s in self.steps)
        return "".join(words).removeprefix(".")

    def settings(self) -> Iterator[Setting]:
        inner = list(_within(self)) if self.is_whole else []
        for one in inner:
            yield from one.settings()
        if not inner:
            document, path = self.place.document, self.place.path
            yield Setting(document=document, path=path, before=self.before, after=self.after)


def documents(manifest: Manifest) -> Documents:
    """Typed as kops types them, so that 2 and "2" are the same. Invalid values have findings."""
    return {
        name: coerce(document, shape_of(name.partition("/")[0]), Place(), Report())
        for name, document in (manifest.raw or {}).items()
    }


def differences(old: Documents, new: Documents) -> Iterator[Difference]:
    for name in {**new, **old}:
        before, after = (
            side[name].get("spec", {}) if name in side else None for side in (old, new)
        )
        yield from _compare(Difference(Place(document=name, path="spec"), (), before, after))


def stored_differences(old: Documents, new: Documents) -> Iterator[Difference]:
    """Those that would still be there once kops had stored both. It keeps SSH keys elsewhere."""
    for one in differences(old, new):
        path = ".".join(["spec", *(step for step in one.steps if isinstance(step, str))])
        stored = replace(one, before=as_stored(path, one.before), after=as_stored(path, one.after))
        is_spec = one.place.document.startswith(("Cluster/", "InstanceGroup/"))
        if is_spec and (one.is_whole or not _is_same(stored)):
            yield one


def without(undone: Iterable[Difference], old: Documents, new: Documents) -> Manifest | None:
    """The new manifest as it would be without these differences."""
    result = deepcopy(new)
    for one in undone:
        name = one.place.document
        if one.steps:
            result[name]["spec"] = _set(result[name].get("spec"), one.steps, one.before)
        elif name in old:
            result[name] = old[name]
        else:
            del result[name]
    text = "\n---\n".join(json.dumps(document, ensure_ascii=False) for document in result.values())
    return read([Source("", text.encode())]).manifest


def _set(data: Any, steps: tuple[str | Entry, ...], value: Any) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, Entry):
        entries = {entry["name"]: entry for entry in data or ()}
        entries[step.name] = _set(entries.get(step.name), rest, value)
        return [entry for entry in entries.values() if entry is not None]
    fields = (data or {}) | {step: _set((data or {}).get(step), rest, value)}
    return {key: item for key, item in fields.items() if item is not None}


def _compare(one: Difference) -> Iterator[Difference]:
    if _is_same(one):
        return
    inner = [] if one.is_whole else list(_within(one))
    yield from inner
    both_maps = isinstance(one.before, dict) and isinstance(one.after, dict)
    both_named = _has_named_entries(one.before) and _has_named_entries(one.after)
    # A block that only comes or goes, such as `cilium: {}`, is a difference itself.
    if not inner and not both_maps and (not both_named or _is_ordered(one)):
        yield one


def _within(one: Difference) -> Iterator[Difference]:
    def below(index: str | int, step: str | Entry, before: Any, after: Any) -> Iterator[Difference]:
        place, steps = one.place / index, (*one.steps, step)
        return _compare(replace(one, place=place, steps=steps, before=before, after=after))

    sides = [side for side in (one.before, one.after) if side is not None]
    if all(isinstance(side, dict) for side in sides):
        old, new = one.before or {}, one.after or {}
        for key in {**new, **old}:
            yield from below(key, key, old.get(key), new.get(key))
    elif all(map(_has_named_entries, sides)):
        old, new = ({e["name"]: e for e in side or ()} for side in (one.before, one.after))
        indices = {name: index for side in (old, new) for index, name in enumerate(side)}
        for name in {**new, **old}:
            yield from below(indices[name], Entry(name), old.get(name), new.get(name))


def _is_same(one: Difference) -> bool:
    if one.before in (None, []) and one.after in (None, []):
        return True
    if isinstance(one.before, list) and isinstance(one.after, list) and not _is_ordered(one):
        return sorted(map(_as_text, one.before)) == sorted(map(_as_text, one.after))
    return bool(one.before == one.after)


def _is_ordered(one: Difference) -> bool:
    return bool(one.steps) and one.steps[-1] in ORDERED


def _as_text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _has_named_entries(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        return False
    names = [entry.get("name") for entry in value]
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
