"""Fields by their names, for a change that is the same in many manifests."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from planner.findings import Edit, Place
from planner.manifest import syntax
from planner.manifest.coercion import coerce
from planner.manifest.differences import documents
from planner.manifest.models import Manifest
from planner.manifest.reader import ManifestError, Source, read
from planner.manifest.report import Report
from planner.manifest.schema import Shape, paths_by_name, shape_of
from planner.manifest.suggestions import nearest

KINDS = ("Cluster", "InstanceGroup")


def field_values(sources: Sequence[Source]) -> dict[tuple[str, str], tuple[str, ...]]:
    """As text, by instance group ("" for the Cluster) and field, such as subnets[a].cidr.

    A list of plain values is one field. A manifest that can't be read has none.
    """
    manifest = read(sources).manifest
    return {
        (name.partition("/")[2] if name.startswith("InstanceGroup/") else "", field): texts
        for name, document in (documents(manifest) if manifest else {}).items()
        if name.partition("/")[0] in KINDS
        for field, texts in _flat("", document.get("spec", {}))
    }


def _flat(path: str, value: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    if isinstance(value, dict) and (value or not path):
        for key, item in value.items():
            yield from _flat(f"{path}.{key}" if path else key, item)
    elif isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
        for index, entry in enumerate(value):
            yield from _flat(f"{path}[{(entry or {}).get('name', index)}]", entry)
    elif entries := [
        one for one in (value if isinstance(value, list) else [value]) if one is not None
    ]:
        yield path, tuple(one if isinstance(one, str) else json.dumps(one) for one in entries)


def is_field(path: str) -> bool:
    """Whether kops has it under `spec` of a Cluster or an InstanceGroup, as in subnets.cidr."""
    return any(_has(shape_of(kind).fields["spec"], path) for kind in KINDS)


def _has(shape: Shape, path: str) -> bool:
    if shape.type == "list" and shape.item:
        return _has(shape.item, path)
    name, dot, rest = path.partition(".")
    if shape.type == "map" or name not in shape.fields:
        return shape.type == "map" and bool(path)
    return _has(shape.fields[name], rest) if dot else True


def _field_names(kind: str) -> list[str]:
    paths = (path for alike in paths_by_name(kind).values() for path, _ in alike)
    return [path.removeprefix("spec.") for path in paths if path.startswith("spec.")]


@dataclass(frozen=True, kw_only=True)
class FieldEdit:
    """Raises ManifestError unless kops has the field, and the value has its type."""

    action: Literal["set", "unset", "add", "remove"]  # the last two are of a list's entry
    field: str
    value: str = ""  # YAML, unless the field takes text
    kind: Literal["Cluster", "InstanceGroup"] = "Cluster"
    role: str = ""  # only instance groups of this role, as the manifest has it
    group: str = ""  # only those with such a name, in which * is any text

    def __post_init__(self) -> None:
        self._typed()

    def __str__(self) -> str:
        named = f" named {self.group}" if self.group else ""
        of = f" of {self.role or 'all'} instance groups{named}" if self.kind != "Cluster" else ""
        value = " ".join(self.value.split())
        return {
            "set": f"Set {self.field}{of} to {value}",
            "unset": f"Remove {self.field}{of}",
            "add": f"Add {value} to {self.field}{of}",
            "remove": f"Remove {value} from {self.field}{of}",
        }[self.action]

    def edits(self, manifest: Manifest) -> list[Edit] | None:
        """Empty if the manifest matches already, and None if it has no such instance group."""
        if not (names := self._documents(manifest)):
            return None
        (steps, value), typed = self._typed(), documents(manifest)
        edits: list[Edit] = []
        for name in names:
            now = typed[name].get("spec")
            for step in steps:
                now = now.get(step) if isinstance(now, dict) else None
            edits += (
                Edit(name, f"spec.{self.field}{at}", to) for at, to in self._steps(now, value)
            )
        return edits

    def _steps(self, now: Any, value: Any) -> Iterator[tuple[str, Any]]:
        if self.action == "remove":
            found = [index for index, entry in enumerate(now or ()) if entry == value]
            if found and len(found) == len(now):
                yield "", []  # without the field, kops may fall back on a default
            else:
                yield from ((f"[{index}]", None) for index in reversed(found))
        elif self.action == "add":
            if value not in (now or ()):
                yield (f"[{len(now)}]", value) if now else ("", [value])
        elif now != value:
            yield "", value

    def _documents(self, manifest: Manifest) -> list[str]:
        if self.kind == "Cluster":
            return [manifest.cluster.place.document]
        return [
            group.place.document
            for group in manifest.groups
            if self.role in ("", group.spec.role) and fnmatchcase(group.name, self.group or "*")
        ]

    def _typed(self) -> tuple[list[str], Any]:
        steps, shape = self._shape()
        place = Place(path=f"spec.{self.field}")
        if self.action == "unset":
            return steps, None
        if self.action != "set":
            if shape.type != "list" or shape.item is None:
                raise _refusal(f"{self.field} isn't a list.", "Set it instead.")
            shape = shape.item
        if not self.value.strip():
            raise _refusal("The value is empty.", "Write one, or remove the field.")
        is_plain = shape.type in ("text", "amount", "int", "bool")
        given = self.value.strip() if is_plain else _parsed(self.value)
        value = coerce(given, shape, place, report := Report())
        if problems := [one for one in report.findings if one.severity == "error"]:
            raise ManifestError(*problems)
        return steps, value

    def _shape(self) -> tuple[list[str], Shape]:
        shape, steps, rest = shape_of(self.kind).fields["spec"], list[str](), self.field
        while rest or not steps:
            if shape.type == "map" and shape.item:  # whose keys may hold dots
                return [*steps, rest], shape.item
            name, _, rest = rest.partition(".")
            if shape.type == "list" or "[" in name:
                raise _refusal("A field inside a list's entry can't be set.", "Edit each cluster.")
            if name not in shape.fields:
                raise _refusal(f"{self.kind} has no field {self.field}.", self._hint())
            shape = shape.fields[name]
            steps.append(name)
        return steps, shape

    def _hint(self) -> str:
        (other,) = set(KINDS) - {self.kind}
        if self.field in _field_names(other):
            return f"It is a field of {other}."
        near = nearest(self.field, _field_names(self.kind))
        return f"Did you mean {near}?" if near else "Write its path under spec."


def _parsed(text: str) -> Any:
    roots = syntax.parse("", text)
    if len(roots) != 1:
        raise _refusal("The value isn't one YAML value.", "Write one, such as [a, b].")
    return syntax.to_data(roots[0], Place(), {}, [])


def _refusal(message: str, fix: str) -> ManifestError:
    return ManifestError(Place().error("invalid-value", message, fix))
