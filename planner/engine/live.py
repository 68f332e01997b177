"""The resources found in the account, each with its owner. Refs to the cluster's become names."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from planner.engine.ownership import OF_THE_CLUSTER, Owner, classify
from planner.engine.resource import Found, R_co, Ref, Resource, with_refs
from planner.names import MANAGED_TAG

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True, slots=True)
class LiveResource(Generic[R_co]):
    found: Found[R_co]
    owner: Owner
    as_read: R_co  # with refs by ID, which tell duplicates apart

    @property
    def resource(self) -> R_co:
        return self.found.resource

    @property
    def id(self) -> str:
        return self.found.id


class LiveState:
    def __init__(
        self,
        found: Iterable[Found[Resource]] = (),
        cluster: str = "",
        region: str = "",
        claims: frozenset[str] = frozenset(),
        named_ids: Container[str] = (),
    ) -> None:
        self.cluster, self.region, self.claims = cluster, region, claims
        self._named_ids = named_ids
        classified = [(one, self.owner_of(one)) for one in found]
        self.names = {
            (type(one.resource), one.id): one.resource.name
            for one, owner in classified
            if owner in OF_THE_CLUSTER
        }
        self.all = [LiveResource(self.named(one), owner, one.resource) for one, owner in classified]
        self._by_id: dict[tuple[type[Resource], str], LiveResource[Any]] = {}
        self._by_kind: dict[type[Resource], list[LiveResource[Any]]] = {}
        self._by_owner: dict[Owner, list[LiveResource[Resource]]] = {}
        for one in self.all:
            self._by_owner.setdefault(one.owner, []).append(one)
            self._by_id[kind := type(one.as_read), one.found.id] = one
            self._by_kind.setdefault(kind, []).append(one)

    def owner_of(self, found: Found[Resource]) -> Owner:
        return classify(found, self.cluster, self.region, self.claims, self._named_ids)

    def named(self, found: Found[R]) -> Found[R]:
        if self.names.keys().isdisjoint(found.referenced_ids):  # as is most of an account
            return found
        return replace(found, resource=with_refs(found.resource, self._named_ref))

    def _named_ref(self, ref: Ref[Resource]) -> Ref[Resource]:
        name = self.names.get((ref.kind, ref.name)) if ref.is_id else None
        return ref if name is None else Ref(ref.kind, name)

    def get(self, kind: type[R], aws_id: str) -> LiveResource[R] | None:
        return self._by_id.get((kind, aws_id))

    def of_kind(self, kind: type[R]) -> list[LiveResource[R]]:
        return [*self._by_kind.get(kind, ())]

    def of_owner(self, owner: Owner) -> list[LiveResource[Resource]]:
        return [*self._by_owner.get(owner, ())]

    def built(self, kind: type[R]) -> dict[str, LiveResource[R]]:
        """The cluster's own, by name, whichever tool built them."""
        mine = (Owner.OURS, Owner.OTHER_TOOL)
        return {one.resource.name: one for one in self.of_kind(kind) if one.owner in mine}

    @property
    def built_by_other_tool(self) -> bool:
        return Owner.OTHER_TOOL in self._by_owner

    @cached_property
    def built_by_kops(self) -> bool:
        """Not if only a stray resource of another tool is among Sheerplan's own."""
        ours = self.of_owner(Owner.OURS)
        return self.built_by_other_tool and not any(MANAGED_TAG in one.found.tags for one in ours)
