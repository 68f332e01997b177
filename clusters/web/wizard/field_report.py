"""A manifest's fields, sorted by what Sheerplan does with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from planner import api


@dataclass(frozen=True)
class Field:
    document: str
    path: str
    line: int | None


@dataclass(frozen=True)
class FieldReport:
    applied: list[Field]
    kept: list[Field]
    unknown: list[api.Finding]


def field_report(text: str) -> FieldReport:
    reading = api.read([api.Source("cluster.yaml", text.encode())])
    unknown = [finding for finding in reading.findings if finding.code == "unknown-field"]
    report, manifest = FieldReport([], [], unknown), reading.manifest
    if manifest is None or manifest.raw is None:
        return report
    unapplied = {(place.document, place.path) for place in reading.unapplied}
    spare_etcds = (etcd.place for etcd in manifest.spec.etcd_clusters if etcd.name != "main")
    unapplied |= {(place.document, place.path) for place in spare_etcds}
    faulty = manifest.dropped | {(finding.document, finding.path) for finding in unknown}

    def sort(place: api.Place, value: Any, kept: bool) -> Iterator[tuple[Field, bool]]:
        if (place.document, place.path) in faulty:
            return
        kept = kept or (place.document, place.path) in unapplied
        if isinstance(value, dict) and value:
            for name, each in value.items():
                yield from sort(place / name, each, kept)
        elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
            for number, each in enumerate(value):
                yield from sort(place / number, each, kept)
        else:
            yield Field(place.document, place.path, place.line), kept

    for document in (manifest.cluster, *manifest.groups, *manifest.credentials):
        spec = manifest.raw[document.place.document].get("spec")
        for field, kept in sort(document.place / "spec", spec, False):
            (report.kept if kept else report.applied).append(field)
    return report
