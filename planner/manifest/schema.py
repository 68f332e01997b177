"""Every field that kops has, with its type."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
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
    item: "Shape | None" = None  # of a list or a map
    fields: dict[str, "Shape"] = field(default_factory=dict)  # of an object


ANY = Shape("any")


@cache
def shape_of(kind: str) -> Shape:
    table = _table() | {kind: _DOCUMENT, f"{kind}.metadata": _METADATA}

    def build(path: str, notation: str) -> Shape:
        if notation[0] in "[{":
            return Shape("list" if notation[0] == "[" else "map", build(path, notation[1:-1]))
        entries = (entry.partition(":") for entry in table.get(path, "").split())
        fields = {name: build(f"{path}.{name}", type_ or "text") for name, _, type_ in entries}
        return Shape(notation, fields=fields)

    return build(kind, "object")


@cache
def homes_of(kind: str) -> dict[str, list[tuple[str, Shape]]]:
    """The paths at which each name stands, by the name in lower case. A list's step is "[]"."""
    homes: dict[str, list[tuple[str, Shape]]] = {}
    for path, shape in _descend("", shape_of(kind)):
        homes.setdefault(path.rpartition(".")[2].lower(), []).append((path, shape))
    return homes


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
    return {path: fields for path, _, fields in rows}
