"""The findings and dropped values of reading a manifest, and helpers for the rules' messages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import TypeVar

from planner.findings import Finding, Place
from planner.manifest.limits import MAX_ERRORS
from planner.manifest.models import Manifest
from planner.manifest.syntax import ManifestError, too_large

T = TypeVar("T")


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    dropped: set[tuple[str, str]] = field(default_factory=set)
    empty_entries: set[tuple[str, str]] = field(default_factory=set)
    suggested_for: set[str] = field(default_factory=set)  # the unknown names that were looked up

    def add(self, finding: Finding) -> None:
        self.findings.append(finding)
        if len(self.findings) > MAX_ERRORS:
            refusal = too_large(finding.file, finding.line, f"{MAX_ERRORS:,} findings")
            raise ManifestError(*refusal.findings, *self.findings)

    def drop(self, place: Place, finding: Finding | None = None) -> None:
        self.dropped.add((place.document, place.path))
        if finding:
            self.add(finding)

    def dropped_within(self, place: Place) -> bool:
        paths = (path for document, path in self.dropped if document == place.document)
        return any(within(path, place.path) for path in paths)


def was_dropped(manifest: Manifest, *places: Place) -> bool:
    """Was a value dropped at, above or below one of these places? Then it has its finding."""
    return bool(manifest.dropped) and any(
        (place.document, place.path) in _with_parents(manifest.dropped)
        or any((place.document, path) in manifest.dropped for path in _parents(place.path))
        for place in places
    )


@lru_cache(maxsize=4)
def _with_parents(dropped: frozenset[tuple[str, str]]) -> frozenset[tuple[str, str]]:
    return dropped | {(document, outer) for document, path in dropped for outer in _parents(path)}


def _parents(path: str) -> list[str]:
    return ["", *(path[: step.start()] for step in re.finditer(r"[.\[]", path))]


def group_was_dropped(manifest: Manifest) -> bool:
    return any(not path and name.startswith("InstanceGroup/") for name, path in manifest.dropped)


def subnet_was_dropped(manifest: Manifest) -> bool:
    return _subnet_was_dropped(manifest.dropped, manifest.cluster.place.document)


@lru_cache(maxsize=4)  # it is called for every instance group
def _subnet_was_dropped(dropped: frozenset[tuple[str, str]], cluster: str) -> bool:
    paths = (without_indices(path) for document, path in dropped if document == cluster)
    return any(path in ("spec", "spec.subnets", "spec.subnets[]") for path in paths)


def entries(manifest: Manifest, place: Place, values: Iterable[T]) -> Iterator[tuple[Place, T]]:
    """Each value of a list with its place in the file, where dropped entries count too."""
    places = (place / index for index in count())
    absent = manifest.dropped, manifest.empty_entries
    kept = (one for one in places if not any((one.document, one.path) in each for each in absent))
    return zip(kept, values, strict=False)


def stated(place: Place) -> bool:
    """Does the file have this field, or is the model's value a default?"""
    return place.path in place.lines


def within(path: str, outer: str) -> bool:
    return not outer or path == outer or path.startswith((f"{outer}.", f"{outer}["))


def without_indices(path: str) -> str:
    """The path without list indices: spec.subnets[].cidr."""
    return re.sub(r"\[\d+\]", "[]", path)


def listed(words: Iterable[object], joiner: str = "and", most: int = 12) -> str:
    names: Sequence[str] = [str(word) for word in words]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}" if len(names) > 1 else "".join(names)


def shown(value: object) -> str:
    """A user's value, short and on one line, for a message."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value)[:81])
    return f'"{text[:80]}…"' if len(text) > 80 else f'"{text}"'
