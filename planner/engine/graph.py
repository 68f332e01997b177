"""The resources that a manifest asks for, and the existing ones that it uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from planner.engine.resource import Ref, Resource, refs_in, with_refs
from planner.findings import Place

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class Wanted:
    resource: Resource
    place: Place
    field_places: Mapping[str, Place]


@dataclass(frozen=True)
class Used:
    """Someone else's resource, which the manifest names."""

    ref: Ref[Resource]
    place: Place
    summary: str = ""
    zone: str | None = None


@dataclass
class Graph:
    wanted: dict[str, Wanted] = field(default_factory=dict)
    used: dict[str, Used] = field(default_factory=dict)
    own_by_id: list[Used] = field(default_factory=list)  # wanted, and named by ID too

    def add(self, resource: R, place: Place, **field_places: Place) -> Ref[R]:
        """The first resource at an address stands; a manifest that asks twice has its finding."""
        for ref in refs_in(resource):
            if ref.address not in (self.used if ref.is_id else self.wanted):
                raise LookupError(f"{resource.address} refers to {ref.address}, not in the graph")
        self.wanted.setdefault(resource.address, Wanted(resource, place, field_places))
        return Ref(type(resource), resource.name)

    def shared(
        self, kind: type[R], aws_id: str, place: Place, summary: str = "", zone: str | None = None
    ) -> Ref[R]:
        ref = kind.with_id(aws_id)
        self.used.setdefault(ref.address, Used(ref, place, summary, zone))
        return ref

    def redirect(self, own: Mapping[Ref[Resource], Ref[Resource]]) -> None:
        """Turns these refs by ID into refs to the wanted resources that have those IDs."""
        self.own_by_id += [self.used.pop(ref.address) for ref in own]
        for address, wanted in self.wanted.items() if own else ():
            resource = with_refs(wanted.resource, lambda ref: own.get(ref, ref))
            self.wanted[address] = replace(wanted, resource=resource)

    def of_kind(self, kind: type[R]) -> list[tuple[R, Place]]:
        pairs = ((wanted.resource, wanted.place) for wanted in self.wanted.values())
        return [(resource, place) for resource, place in pairs if isinstance(resource, kind)]
