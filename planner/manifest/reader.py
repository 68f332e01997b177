"""Reads files into one cluster's manifest, with a finding for each mistake in their text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from planner.findings import Finding, Place, ordered
from planner.manifest import limits, syntax
from planner.manifest.binding import Binder
from planner.manifest.coercion import coerce
from planner.manifest.identity import affects_identity, check_identity
from planner.manifest.models import Cluster, InstanceGroup, Manifest, SshCredential
from planner.manifest.rendering import document_text, literal
from planner.manifest.report import Report, shown
from planner.manifest.schema import KINDS, shape_of
from planner.manifest.suggestions import nearest
from planner.manifest.syntax import ManifestError, YamlNode
from planner.manifest.unapplied import unapplied_findings

__all__ = ["ManifestError", "Reading", "Source", "as_text", "read"]

API_VERSIONS = ("kops.k8s.io/v1alpha2", "kops/v1alpha2")


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes


@dataclass(frozen=True)
class Reading:
    manifest: Manifest | None
    findings: tuple[Finding, ...]
    unapplied: tuple[Place, ...] = ()  # the topmost fields that kops has and no model takes


@dataclass(frozen=True)
class _Document:
    kind: str
    place: Place
    data: dict[str, Any]


def read(sources: Sequence[Source]) -> Reading:
    return _read(tuple((source.name, bytes(source.data)) for source in sources))


@lru_cache(maxsize=1)  # the wizard reads a text for its fields, and then for its preview
def _read(files: tuple[tuple[str, bytes], ...]) -> Reading:
    sources = [Source(*file) for file in files]
    report = Report()
    binder = Binder(report)
    try:
        manifest = _assemble(sources, binder)
    except ManifestError as error:
        return Reading(None, ordered(error.findings))
    findings = (
        f.about("identity") if affects_identity(f, manifest) else f for f in report.findings
    )
    return Reading(manifest, ordered(findings), tuple(place for place, _ in binder.unapplied))


def as_text(sources: Sequence[Source]) -> str:
    """The files as one YAML text. YAML stays as it was written, even if it has errors."""
    _check_size(sources)
    text = ""
    for source in sources:
        part = _as_yaml(source)
        if text and part:
            newline = "\r\n" if "\r\n" in text else "\n"
            text += "" if text.endswith("\n") else newline
            if re.match(r"(?:\s|#.*)*+%", part):  # a directive must follow a document's end
                text += f"...{newline}"
            elif not re.match(r"---\s", part):
                text += f"---{newline}"
        text += part
    return text


def _as_yaml(source: Source) -> str:
    text = syntax.decode(source.name, source.data)
    try:
        roots = syntax.parse(source.name, text)
    except ManifestError:
        return text
    found = [entry for root in roots for entry in syntax.documents(root)]
    if not any(steps or node.style == "flow" for steps, node in found):
        return text
    if any(finding for _, node in found for finding in _plain(source.name, node)[2]):
        return text  # converting would hide a duplicate key
    return "---\n".join(document_text(literal(node)) for _, node in found)


def _check_size(sources: Sequence[Source]) -> None:
    limits.check_files([(source.name, len(source.data)) for source in sources])


def _parse_all(sources: Sequence[Source]) -> list[tuple[str, YamlNode]]:
    _check_size(sources)
    found: list[tuple[str, YamlNode]] = []
    errors: list[Finding] = []
    values = 0
    for source in sources:
        try:
            roots = syntax.parse(source.name, syntax.decode(source.name, source.data))
        except ManifestError as error:
            errors += error.findings
            if error.findings[0].code == "manifest-too-large":
                break
            continue
        found += [(source.name, node) for root in roots for _, node in syntax.documents(root)]
        values += sum(root.weight for root in roots)
        limits.check_count(source.name, len(found), values)
    if errors:  # a preview without one of the files would mislead
        raise ManifestError(*errors)
    limits.check_documents(found)
    return found


def _plain(file: str, node: YamlNode) -> tuple[Place, Any, list[Finding]]:
    lines: dict[str, int] = {}
    findings: list[Finding] = []
    place = Place(file, syntax.label(node) if node.text_at("kind") else "", "", lines)
    return place, syntax.to_data(node, place, lines, findings), findings


def _documents(sources: Sequence[Source], report: Report) -> Iterator[_Document]:
    seen: dict[str, Place] = {}
    for file, node in _parse_all(sources):
        place, data, duplicates = _plain(file, node)
        kind = node.text_at("kind")
        if data in (None, {}):
            continue
        _check_single_document(node, place)
        if kind not in KINDS:
            report.add(_other_kind(kind, data, place))
            continue
        for finding in duplicates:
            report.add(finding)
        if not _has_known_version(node.text_at("apiVersion"), place, report):
            continue
        key = "Cluster" if kind == "Cluster" else place.document
        if key in seen and kind != "SSHCredential":
            report.add(_repeated(kind, place, seen[key]))
            continue
        seen[key] = place
        yield _Document(kind, place, data)


def _check_single_document(node: YamlNode, place: Place) -> None:
    """Refuses a document that is really two."""
    keys = [key for key, _ in node.pairs()] if node.kind == "map" else []
    if sum(key.text == "kind" for key in keys) > 1:
        again = next(key for i, key in enumerate(keys) if key.text in [k.text for k in keys[:i]])
        place = Place(place.file, lines={"": again.line})
        message = f"{again.text} appears twice. A document separator is probably missing."
        fix = f"Put a line of --- above line {again.line}."
        raise ManifestError(place.error("duplicate-key", message, fix).about("identity"))


def _other_kind(kind: str, data: Any, place: Place) -> Finding:
    if not isinstance(data, dict):
        message = f"This isn't a kops document: it starts with {shown(data)}."
        fix = "Remove it, or turn it into a comment with #."
        return replace(place, document="").error("not-a-document", message, fix)
    if not kind:
        fix = "Add kind: Cluster, InstanceGroup or SSHCredential, or remove a stray --- above it."
        return (place / "kind").error("missing-field", "This document has no kind.", fix)
    place /= "kind"
    if meant := nearest(unicodedata.normalize("NFKC", kind), KINDS, 0.85):
        finding = place.error("unknown-kind", f"kops has no kind {shown(kind)}.", f"Write {meant}.")
        return finding.fixed_by(place.set_to(meant))
    message = f"Sheerplan doesn't apply documents of kind {shown(kind)}."
    fix = "It stays in the manifest. Apply it with kops or kubectl."
    return place.warning("document-not-applied", message, fix)


def _has_known_version(version: str, document: Place, report: Report) -> bool:
    if version in API_VERSIONS:
        return True
    place = document / "apiVersion"
    found = f"has apiVersion {shown(version)}" if version else "has no apiVersion"
    message = f"This document {found}. Sheerplan reads {API_VERSIONS[0]}."
    if re.search(r"v1alpha[13]$", version) or not re.match(r"kops|$", version):
        fix = "Export the manifest with a current version of kops: kops get NAME -o yaml."
        report.drop(document, place.error("api-version", message, fix))
        return False
    finding = place.error("api-version", message, f"Write apiVersion: {API_VERSIONS[0]}.")
    report.add(finding.fixed_by(place.set_to(API_VERSIONS[0])))
    return True


def _repeated(kind: str, place: Place, first: Place) -> Finding:
    where = f"line {first.line}" + (f" of {first.file}" if first.file != place.file else "")
    place = place / "metadata" / "name"
    if kind == "Cluster":
        message = f"A manifest can have only one Cluster, and {first.document} is on {where}."
        fix = "Put each cluster in a manifest of its own."
        return place.error("several-clusters", message, fix).about("identity")
    message = f"{place.document} is already defined on {where}."
    return place.error("duplicate-group", message, "Rename one of the two, or remove it.")


def _assemble(sources: Sequence[Source], binder: Binder) -> Manifest | None:
    report = binder.report
    models = {"Cluster": Cluster, "InstanceGroup": InstanceGroup, "SSHCredential": SshCredential}
    documents = list(_documents(sources, report))
    parts = [
        binder.bind(models[d.kind], coerce(d.data, shape_of(d.kind), d.place, report), d.place)
        for d in documents
    ]
    cluster = next((part for part in parts if isinstance(part, Cluster)), None)
    if cluster is None:
        unreadable_kind = any(f.path == "kind" and f.severity == "error" for f in report.findings)
        if not (unreadable_kind or any(name.startswith("Cluster/") for name, _ in report.dropped)):
            message = "The manifest has no Cluster document."
            fix = "Include the Cluster and its instance groups, as from kops get NAME -o yaml."
            place = Place(sources[0].name if sources else "", lines={"": 1})
            report.add(place.error("no-cluster", message, fix))
        return None
    groups = [part for part in parts if isinstance(part, InstanceGroup)]
    credentials = tuple(part for part in parts if isinstance(part, SshCredential))
    groups = check_identity(cluster, groups, credentials, report)
    if not cluster.name:
        return None
    groups = [_with_default_subnets(group, cluster, report) for group in groups]
    raw = {document.place.document: document.data for document in documents}
    manifest = Manifest(
        cluster,
        tuple(groups),
        credentials,
        frozenset(report.dropped),
        raw,
        frozenset(report.empty_entries),
    )
    report.findings += unapplied_findings(manifest, binder.unapplied)
    return manifest


def _with_default_subnets(group: InstanceGroup, cluster: Cluster, report: Report) -> InstanceGroup:
    """As in kops, bastions default to the utility subnets, and nodes to all the others."""
    if group.spec.subnets or group.spec.role == "Master":
        return group
    place = group.spec.place / "subnets"
    if report.dropped_within(place):
        return group
    types = ("Private",) if cluster.spec.ipv6_only else ("Private", "Public", "DualStack")
    wanted = ("Utility",) if group.spec.role == "Bastion" else types
    names = tuple(subnet.name for subnet in cluster.spec.subnets if subnet.type in wanted)
    return group.model_copy(update={"spec": group.spec.model_copy(update={"subnets": names})})
