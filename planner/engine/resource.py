"""A resource is a frozen value. One class describes both what is wanted and what was found."""

import json
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, wraps
from ipaddress import IPv4Network
from typing import Any, ClassVar, Generic, Self, TypeVar, cast, get_args, get_type_hints

from planner.aws.reader import Reader
from planner.aws.store import Store
from planner.aws.writer import Writer
from planner.engine import ownership
from planner.engine.fields import Json, Tags
from planner.plans import Area, Risk, Usage

T = TypeVar("T")
R_co = TypeVar("R_co", bound="Resource", covariant=True)

Markers = dict[str, tuple[str, ...]]  # by field: the annotations from engine/fields.py
WITHOUT_REFS = (str, int, dict, type(None))  # most values are these, so they are ruled out first


@dataclass(frozen=True)
class Ref(Generic[R_co]):
    """An edge of the graph. Builders get one only from the graph, so none can dangle."""

    kind: type[R_co]
    name: str
    is_id: bool = False  # `name` is an AWS ID: the resource isn't one of the cluster's

    @property
    def address(self) -> str:
        return f"{self.kind.stored_name}/{self.name}"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Found(Generic[R_co]):
    resource: R_co
    id: str
    tags: Tags  # those that decide its owner: its own or, if it can have none, its parent's
    claimable: bool = False  # tags can't tell whether Sheerplan added it; a claim does
    destroy_only: bool = False  # no manifest asks for it, so only a destroy removes it
    aws_name: str = ""
    unreported: tuple[str, ...] = ()  # fields that AWS's reply left out
    keep_because: str = ""
    protected: bool = False  # deletion protection is on

    @cached_property
    def referenced_ids(self) -> frozenset[tuple[type["Resource"], str]]:
        return frozenset((ref.kind, ref.name) for ref in refs_in(self.resource) if ref.is_id)


@dataclass(frozen=True)
class DiscoveryContext:
    """What discovery may ask. Without a cluster it lists the account and reads no details."""

    aws: Reader
    cluster: str = ""
    store: Callable[[], Store] | None = None
    # Addresses that the manifest or the claims name, for kinds that are too costly to list.
    known_addresses: Callable[[], frozenset[str]] = frozenset
    # Those of them that the manifest still wants, which needn't be checked for a delete.
    wanted_addresses: Callable[[], frozenset[str]] = frozenset
    named_ids: frozenset[str] = frozenset()  # every value in the manifest that may be an ID
    # The stores of the clusters that are planned with this one, so that one call can ask for all.
    planned_with: Sequence[Callable[[], Store]] = ()

    def is_owned(self, tags: Tags) -> bool:
        return ownership.is_owned(tags, self.cluster)

    def is_from_manifest(self, tags: Tags) -> bool:
        return ownership.is_from_manifest(tags, self.cluster)

    def known_names(self, kind: type["Resource"]) -> list[str]:
        prefix = f"{kind.stored_name}/"
        return sorted(
            a.removeprefix(prefix) for a in self.known_addresses() if a.startswith(prefix)
        )


def once_per_reader(read: Callable[[DiscoveryContext], T]) -> Callable[[DiscoveryContext], T]:
    """For what is the same for all clusters. `read` isn't told which one is being planned."""

    @wraps(read)
    def shared(ctx: DiscoveryContext) -> T:
        return ctx.aws.once(read, lambda: read(DiscoveryContext(ctx.aws)))

    return shared


@dataclass(frozen=True)
class WriteContext:
    """A writer, and the AWS ID of each resource that exists so far, by address."""

    aws: Writer
    ids: Mapping[str, str]

    def id(self, ref: "Ref[Resource]") -> str:
        return ref.name if ref.is_id else self.ids[ref.address]

    def id_list(self, refs: "frozenset[Ref[Resource]]") -> list[str]:
        return sorted(map(self.id, refs))


@dataclass(frozen=True, kw_only=True)
class Resource:
    name: str

    stored_name: ClassVar[str]  # the kind in plans, claims.json and --json, so it never changes
    label: ClassVar[str]
    area: ClassVar[Area] = "network"  # where it is drawn; nothing else may depend on this
    part_of: ClassVar[tuple[str, ...]] = ()  # the kinds that can be its parent, best first
    # Whoever confirms the deletion of its parent needn't confirm this one separately.
    deleted_with_parent: ClassVar[bool] = False
    reads: ClassVar[str] = ""  # IAM actions, separated by spaces
    writes: ClassVar[str] = ""
    # Kinds that it needs without referring to them: created before it, and deleted after it.
    depends_on: ClassVar[tuple[type["Resource"], ...]] = ()
    foundation: ClassVar[bool] = False  # created before, and deleted after, every other kind
    claimed: ClassVar[bool] = False  # its address is recorded before it is created
    shared: ClassVar[bool] = False  # not the cluster's alone, so it is never deleted
    dependent: ClassVar[bool] = False  # read only to see what is in the way of a delete
    on_demand: ClassVar[bool] = False  # read only if the manifest or a claim names one
    # A dependent that older IAM policies don't allow to read: if that is denied, the plan warns.
    optional: ClassVar[bool] = False
    in_the_way_fix: ClassVar[str] = "Delete it, or move it elsewhere, and plan again."
    # In a cluster of another tool these differ by how that tool boots nodes; "*" is the whole kind.
    tool_specific: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, stored_name: str = "") -> None:
        """As an argument of the class, so that no kind inherits the name of another."""
        cls.stored_name = stored_name

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        """Everything of this kind in the region, whoever owns it, with refs by ID."""
        raise NotImplementedError

    @classmethod
    def with_id(cls, resource_id: str) -> Ref[Self]:
        return Ref(cls, resource_id, is_id=True)

    def create(self, ctx: WriteContext) -> str:
        """One write, which returns the ID. `update` does the rest, from `state_after_create`."""
        raise NotImplementedError

    def state_after_create(self) -> Self:
        return self

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        """Change the in-place fields, except the tags."""

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        raise NotImplementedError

    def wait_until_ready(self, ctx: WriteContext, resource_id: str) -> None:
        """For kinds that take a while after their create."""

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        raise NotImplementedError

    def unique_name(self) -> object:
        """What no other resource of its kind may have; None if AWS allows duplicates."""
        return None

    def exclusive_keys(self) -> list[str]:
        """What only one resource can use at a time. The next user waits for this one's delete."""
        return []

    def is_protected(self, ctx: DiscoveryContext, found: "Found[Resource]") -> bool:
        """Against deletion. Asked only of what a plan deletes, so it may make a call."""
        return found.protected

    def postponed_deletes(self) -> "Iterable[Ref[Resource]]":
        """Of a dependent that is the cluster's own: what stays for as long as it runs."""
        return ()

    def in_use_fix(self, used: "Resource") -> str:
        """Of a dependent that is the cluster's own: the steps that free what it uses."""
        return self.in_the_way_fix

    def updates_after_users(self, old: Self) -> bool:
        """Whether the update removes something that resources which refer to it give up first."""
        return False

    def comparable(self, networks: Sequence[IPv4Network]) -> Self:
        """Without the parts of a field that another tool sets differently."""
        return self

    def summary(self) -> str:
        return ""

    def usage(self) -> Iterator[Usage]:
        return iter(())

    def usage_with(self, resources: Mapping[str, "Resource"]) -> Iterator[Usage]:
        """For kinds whose bill depends on what they refer to."""
        return self.usage()

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        return iter(())

    def risks_if_added(self) -> Iterator[Risk]:
        """The rights or access that it gives, if someone else put it in a cluster's resource."""
        return iter(())

    @property
    def address(self) -> str:
        return f"{self.stored_name}/{self.name}"


def _compared_fields(kind: type[Resource]) -> Markers:
    hints = get_type_hints(kind, include_extras=True)
    found = {f.name: getattr(hints[f.name], "__metadata__", ()) for f in fields(kind)}
    return {
        name: mark for name, mark in found.items() if name != "name" and "not compared" not in mark
    }


compared_fields = cast(Callable[[type[Resource]], Markers], cache(_compared_fields))


def _referenced_kinds(kind: type[Resource]) -> frozenset[type[Resource]]:
    """The kinds that its `Ref` fields can point at."""
    hints = get_type_hints(kind)
    types = [hints[field.name] for field in fields(kind)]
    for hint in types:
        types += get_args(hint)
    return frozenset(
        hint for hint in types if isinstance(hint, type) and issubclass(hint, Resource)
    )


referenced_kinds = cast(
    Callable[[type[Resource]], frozenset[type[Resource]]], cache(_referenced_kinds)
)


def refs_in(value: Any) -> Iterator[Ref[Resource]]:
    if isinstance(value, WITHOUT_REFS):
        return
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, (frozenset, tuple)):
        for item in value:
            yield from refs_in(item)
    elif hasattr(value, "__dataclass_fields__"):
        for item in vars(value).values():
            if not isinstance(item, WITHOUT_REFS):
                yield from refs_in(item)


def parents_of(resource: Resource) -> set[str]:
    return {ref.address for ref in refs_in(resource) if ref.kind.stored_name in resource.part_of}


def with_refs(value: T, swap: Callable[[Ref[Resource]], Ref[Resource]]) -> T:
    """The same object where nothing is swapped."""
    result: Any = value
    if isinstance(value, Ref):
        result = swap(value)
    elif isinstance(value, (frozenset, tuple)):
        items = [with_refs(item, swap) for item in value]
        result = value if all(map(operator.is_, items, value)) else type(value)(items)
    elif hasattr(value, "__dataclass_fields__"):
        for name, old in vars(value).items():
            if not isinstance(old, WITHOUT_REFS) and (new := with_refs(old, swap)) is not old:
                result = replace(result, **{name: new})
    return result  # type: ignore[no-any-return]


def plain(value: Any) -> Any:
    """As JSON, the same for equal values."""
    if isinstance(value, Json):
        return json.loads(value)
    if isinstance(value, frozenset):
        return sorted(map(str, value))
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return dict(sorted(value.items()))
    return value if value is None or isinstance(value, int) else str(value)


def plain_fields(resource: Resource) -> dict[str, Any]:
    return {name: plain(getattr(resource, name)) for name in compared_fields(type(resource))}
