"""Which cluster the documents are about: names, labels, and the errors that affect those."""

import re
from collections.abc import Sequence

from planner.findings import Finding
from planner.manifest.models import Cluster, Document, InstanceGroup, Manifest, SshCredential
from planner.manifest.report import Report, shown, within
from planner.manifest.values import is_placeholder, placeholder

CLUSTER_LABEL = "kops.k8s.io/cluster"
MAX_CLUSTER_NAME = 128 - len("kubernetes.io/cluster/")  # it is part of a tag's key
DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
LABEL_NAME = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)


def check_identity(
    cluster: Cluster,
    groups: Sequence[InstanceGroup],
    credentials: Sequence[SshCredential],
    report: Report,
) -> list[InstanceGroup]:
    """Returns the instance groups whose names can be used."""
    if error := _cluster_name_error(cluster):
        _report_name(cluster, error, report)
    else:
        for document in (*groups, *credentials):
            _check_label(document, cluster.name, report)
    usable = []
    for group in groups:
        if LABEL_NAME.fullmatch(group.name):
            usable.append(group)
            continue
        fix = "Use up to 63 letters, digits, dots and hyphens, with a letter or digit at each end."
        _report_name(group, _name_error(group, fix), report)
        report.drop(group.place)
    return usable


def affects_identity(finding: Finding, manifest: Manifest | None) -> bool:
    if finding.severity != "error":
        return False
    if manifest is None:
        return True
    if finding.document != manifest.cluster.place.document:
        return False
    if finding.path in ("apiVersion", "kind", "metadata", "metadata.name", "spec"):
        return True
    region_unknown = within(finding.path, "spec.subnets") and not manifest.cluster.region
    return region_unknown or finding.path == "spec.configBase"


def _cluster_name_error(cluster: Cluster) -> Finding | None:
    place = cluster.metadata.place / "name"
    if len(cluster.name) > MAX_CLUSTER_NAME:
        message = f"The name has {len(cluster.name)} characters, too many for an AWS tag key."
        return place.error("invalid-name", message, f"Use at most {MAX_CLUSTER_NAME} characters.")
    if DNS_NAME.fullmatch(cluster.name):
        return None
    normalised = cluster.name.strip().lower().removesuffix(".")
    if DNS_NAME.fullmatch(normalised):
        return _name_error(cluster, f"Write {normalised}.").fixed_by(place.set_to(normalised))
    return _name_error(cluster, "Use lower-case letters, digits, hyphens and dots: demo.k8s.local.")


def _name_error(document: Document, fix: str) -> Finding:
    place = document.metadata.place / "name"
    kind = place.document.partition("/")[0]
    if not document.name:
        return place.error("missing-field", f"This {kind} has no name.", "Add metadata.name.")
    if is_placeholder(document.name):
        return placeholder(document.name, place)
    return place.error("invalid-name", f"{shown(document.name)} isn't a valid {kind} name.", fix)


def _report_name(document: Document, error: Finding, report: Report) -> None:
    paths = ("metadata", "metadata.name")
    if not any((document.place.document, path) in report.dropped for path in paths):
        report.add(error)


def _check_label(document: Document, cluster: str, report: Report) -> None:
    """In a state store the documents have no label, so only a different one is an error."""
    labelled = document.metadata.labels.get(CLUSTER_LABEL, "").strip()
    if labelled and labelled != cluster:
        place = document.metadata.place / "labels" / CLUSTER_LABEL
        message = f"This document is labelled for the cluster {shown(labelled)}, not {cluster}."
        fix = f"Set the label to {cluster}, or remove the document."
        report.add(place.error("other-cluster", message, fix).fixed_by(place.set_to(cluster)))
