"""Adopting drift: the edits that make a manifest say what was found, where it can."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from clusters.changes.revisions import current_revision, read_manifest
from clusters.models import Cluster
from planner import api

SIZES = {"min_size": "spec.minSize", "max_size": "spec.maxSize"}
# By port: the list of sources, as the YAML and as the model call it.
SOURCES = {
    "22": ("spec.sshAccess", "ssh_access"),
    "443": ("spec.kubernetesApiAccess", "kubernetes_api_access"),
}
FROM_OUTSIDE = re.compile(r"tcp (22|443) from (pl-\w+|[\da-f.:]+/\d+)")
MOST_TRIES = 20  # each costs an offline check while a page waits


@dataclass(frozen=True)
class AdoptedDrift:
    manifest: str
    descriptions: list[str] = field(default_factory=list)


def adopted(cluster: Cluster) -> AdoptedDrift:
    """The applied manifest with each difference that it can express, and those in words."""
    result = AdoptedDrift(current_revision(cluster).manifest)
    differences = [
        (drift.item, change.name, value)
        for drift in cluster.drift.all()
        for change in drift.item.fields
        for value in _candidates(change)
    ]
    # The maximum first, or a raised minimum would pass the old maximum on the way.
    differences.sort(key=lambda difference: difference[1])
    for item, name, value in differences[:MOST_TRIES]:
        try:
            edit = _edit(result.manifest, item, name, value)
            manifest = api.edit(result.manifest, [edit] if edit else [])
        except api.ManifestError:
            continue
        if edit and _agrees(manifest, item, name, value):
            shown = ", ".join(edit.value) or "none" if name == "ingress" else edit.value
            description = f"{edit.path} of {edit.document}: {shown}"
            result = AdoptedDrift(manifest, [*result.descriptions, description])
    return result


def _candidates(change: api.FieldChange) -> Iterator[int | str]:
    """`before` is what was found, and `after` what was expected."""
    if change.name in SIZES and isinstance(change.before, int):
        yield change.before
    elif change.name == "ingress":
        rules = set(change.before or ()) ^ set(change.after or ())
        yield from sorted(filter(FROM_OUTSIDE.fullmatch, rules))


def _edit(text: str, item: api.Item, name: str, value: int | str) -> api.Edit | None:
    if isinstance(value, int):
        return api.Edit(item.origin.document, SIZES[name], value) if item.origin else None
    manifest = read_manifest(text).manifest
    if manifest is None:
        return None
    _, port, _, source = value.split()
    path, attribute = SOURCES[port]
    listed = list(getattr(manifest.spec, attribute))
    if (source in listed) == _found(item, value):
        return None
    wanted = [each for each in listed if each != source] if source in listed else [*listed, source]
    return api.Edit(f"Cluster/{manifest.name}", path, wanted)


def _found(item: api.Item, rule: str) -> bool:
    return any(rule in (each.before or ()) for each in item.fields if each.name == "ingress")


def _agrees(text: str, item: api.Item, name: str, value: int | str) -> bool:
    """Behind a bastion, say, sshAccess opens another group than the one that was changed."""
    planned = api.check([api.Source("cluster.yaml", text.encode())]).resources
    if (now := next((each for each in planned if each.address == item.address), None)) is None:
        return False
    if isinstance(value, int):
        return bool(now.values.get(name) == value)
    return (value in now.values.get(name, ())) == _found(item, value)
