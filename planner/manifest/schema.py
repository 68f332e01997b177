"""Every field that kops has, with its type."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

SCHEMA_VERSION = "kops.k8s.io/v1alpha2 as of August 2026"
KINDS = ("Cluster", "InstanceGroup", "SSHCredential")

_DOCUMENT = "apiVersion kind metadata:object spec:object status:any"
_METADATA = (
    "name labels:{text} annotations:{text} clusterName creationTimestamp deletionTimestamp "
    "deletionGracePeriodSeconds:int finalizers:[text] generateName generation:int "
    "managedFields:any namespace ownerReferences:any resourceVersion selfLink uid"
)


@dataclass(frozen=True)
class Shape:
    type: str  # text, int, amount, bool, any, object, list or map
    path: str = ""  # of its row in the table
    item: "Shape | None" = None  # of a list or a map

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        """Of an object. Built on first use, since a manifest has few of kops' blocks."""
        row = _table().get(self.path, "") if self.type == "object" else ""
        entries = (entry.partition(":") for entry in row.split())
        return {name: _shape(f"{self.path}.{name}", type_ or "text") for name, _, type_ in entries}


ANY = Shape("any")


@cache
def shape_of(kind: str) -> Shape:
    return _shape(kind, "object")


def _shape(path: str, notation: str) -> Shape:
    if notation[0] in "[{":
        return Shape("list" if notation[0] == "[" else "map", path, _shape(path, notation[1:-1]))
    return Shape(notation, path)


@cache
def paths_by_name(kind: str) -> dict[str, list[tuple[str, Shape]]]:
    """The paths of all fields, by their name in lower case. A list's step is "[]"."""
    paths: dict[str, list[tuple[str, Shape]]] = {}
    for path, shape in _descend("", shape_of(kind)):
        paths.setdefault(path.rpartition(".")[2].lower(), []).append((path, shape))
    return paths


def _descend(path: str, shape: Shape) -> Iterator[tuple[str, Shape]]:
    if shape.type == "list" and shape.item:
        yield from _descend(f"{path}[]", shape.item)
    for name, child in shape.fields.items():
        inner = f"{path}.{name}" if path else name
        yield inner, child
        yield from _descend(inner, child)


@cache
def _table() -> dict[str, str]:
    lines = Path(__file__).with_name("kops_fields.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.partition(" ") for line in lines if not line.startswith("#"))
    table = {path: fields for path, _, fields in rows}
    return table | dict.fromkeys(KINDS, _DOCUMENT) | {f"{k}.metadata": _METADATA for k in KINDS}
