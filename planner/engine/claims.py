"""Claims list what Sheerplan added where tags can't say so. It removes only what it has claimed."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from planner.engine.resource import Ref, Resource, compared_fields
from planner.names import LEGACY_TAG, cluster_tag

R = TypeVar("R", bound=Resource)


def claims_of(resources: Iterable[Resource], cluster: str) -> Iterator[str]:
    for resource in resources:
        if resource.claimed:
            yield resource.address
        if not resource.shared:  # role tags stay on a shared subnet: neighbours rely on them
            for name in _co_managed_fields(resource):
                for entry in getattr(resource, name):
                    if not _always_ours(entry, resource, cluster):
                        yield _claim(resource, name, entry)


def our_view(found: R, wanted: R, cluster: str, claims: Container[str]) -> R:
    """The found resource without what others added to its co-managed fields."""
    trimmed: dict[str, Any] = {}
    for name in _co_managed_fields(found):
        value = getattr(found, name)
        ours = [
            entry
            for entry in value
            if entry in getattr(wanted, name)
            or _always_ours(entry, found, cluster)
            or _claim(found, name, entry) in claims
        ]
        trimmed[name] = (
            {k: value[k] for k in ours} if isinstance(value, Mapping) else frozenset(ours)
        )
    return replace(found, **trimmed) if trimmed else found


def _co_managed_fields(resource: Resource) -> list[str]:
    return [name for name, how in compared_fields(type(resource)).items() if "co-managed" in how]


def _claim(resource: Resource, field: str, entry: object) -> str:
    return f"{field} of {resource.address}: {entry}"


def _always_ours(entry: object, resource: Resource, cluster: str) -> bool:
    if isinstance(entry, Ref):
        return not entry.is_id
    if resource.shared:
        return entry == cluster_tag(cluster)
    return entry in (cluster_tag(cluster), LEGACY_TAG) or str(entry).startswith("sheerplan/")
