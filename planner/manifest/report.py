"""What reading a manifest finds and drops, and how rules ask about the drops afterwards."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

from planner.findings import Finding, Place
from planner.manifest.models import Manifest
from planner.manifest.syntax import ManifestError, too_large

MAX_FAULTS = 1_000

T = TypeVar("T")


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    dropped: set[tuple[str, str]] = field(default_factory=set)

    def add(self, finding: Finding) -> None:
        self.findings.append(finding)
        if len(self.findings) > MAX_FAULTS:
            refusal = too_large(finding.file, finding.line, f"{MAX_FAULTS:,} faults")
            raise ManifestError(*refusal.findings, *self.findings)

    def drop(self, place: Place, finding: Finding | None = None) -> None:
        self.dropped.add((place.document, place.path))
        if finding:
            self.add(finding)


def in_doubt(manifest: Manifest, *places: Place) -> bool:
    """Was a value dropped at, above or below one of these places? Then it has its finding."""
    return any(
        document == place.document and (within(path, place.path) or within(place.path, path))
        for place in places
        for document, path in manifest.dropped
    )


def lost_a_group(manifest: Manifest) -> bool:
    return any(not path and name.startswith("InstanceGroup/") for name, path in manifest.dropped)


def lost_a_subnet(manifest: Manifest) -> bool:
    document = manifest.cluster.place.document
    return any(
        name == document and generic(path) in ("spec", "spec.subnets", "spec.subnets[]")
        for name, path in manifest.dropped
    )


def entries(manifest: Manifest, place: Place, values: Iterable[T]) -> Iterator[tuple[Place, T]]:
    """Each value of a list with its place in the file, where dropped entries count too."""
    places = (place / index for index in count())
    kept = (entry for entry in places if (entry.document, entry.path) not in manifest.dropped)
    return zip(kept, values, strict=False)


def stated(place: Place) -> bool:
    """Does the file have this field, or is the model's value a default?"""
    return place.path in place.lines


def within(path: str, outer: str) -> bool:
    return not outer or path == outer or path.startswith((f"{outer}.", f"{outer}["))


def generic(path: str) -> str:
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
