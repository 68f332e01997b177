"""A manifest against the specs in a kops state store."""

from collections.abc import Sequence
from typing import Any

from planner.blueprint.manifest_tree import ManifestTree, name_of
from planner.manifest.differences import Documents, documents, stored_differences
from planner.manifest.identity import CLUSTER_LABEL
from planner.manifest.reader import API_VERSIONS, ManifestError, Source, as_text, read
from planner.manifest.rendering import document_text
from planner.plans import KopsState

KINDS = ("Cluster", "InstanceGroup")
OF_THE_STORE = ("creationTimestamp", "generation")


def stored_sources(state: KopsState) -> list[Source]:
    return [Source(f"{state.url}/{key}", text.encode()) for key, text in state.files.items()]


def specs_of(sources: Sequence[Source]) -> Documents:
    """The Cluster and its instance groups. Raises ManifestError."""
    reading = read(sources)
    if reading.manifest is None:
        raise ManifestError(*reading.findings)
    found = documents(reading.manifest)
    return {name: one for name, one in found.items() if name.partition("/")[0] in KINDS}


def groups_in(specs: Documents) -> dict[str, dict[str, Any]]:
    """Each instance group's spec, by name."""
    return {
        name.partition("/")[2]: document.get("spec", {})
        for name, document in specs.items()
        if name.startswith("InstanceGroup/")
    }


def cluster_in(specs: Documents) -> dict[str, Any]:
    return next(document for name, document in specs.items() if name.startswith("Cluster/"))


def unstored(sources: Sequence[Source], state: KopsState) -> frozenset[str]:
    """The documents, as "Kind/name", in which the manifest and the state store differ."""
    found = stored_differences(specs_of(stored_sources(state)), specs_of(sources))
    return frozenset(one.place.document for one in found)


def manifest_for_kops(sources: Sequence[Source], state: KopsState) -> str:
    """The file for `kops replace`: what Sheerplan read, in a form that kops can't read otherwise.

    kops splits a file only at bare `---` lines, needs each group to name its cluster, and takes the
    generation from the file. An SSHCredential is left out, as it would add a key to the store.
    """
    specs, stored = specs_of(sources), specs_of(stored_sources(state))
    cluster = name_of(cluster_in(specs))
    texts = []
    for name in sorted(specs, key=lambda name: not name.startswith("Cluster/")):
        given, before = (side.get(name, {}).get("metadata", {}) for side in (specs, stored))
        metadata = {key: value for key, value in given.items() if key not in OF_THE_STORE}
        metadata |= {key: before[key] for key in OF_THE_STORE if key in before}
        kind = name.partition("/")[0]
        if kind == "InstanceGroup":
            metadata["labels"] = metadata.get("labels", {}) | {CLUSTER_LABEL: cluster}
        spec = _without_empty_entries(specs[name].get("spec", {}))
        document = {"apiVersion": API_VERSIONS[0], "kind": kind, "metadata": metadata, "spec": spec}
        texts.append(document_text(document))
    return "---\n".join(texts)


def _without_empty_entries(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty_entries(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_empty_entries(item) for item in value if item is not None]
    return value


def caught_up(manifest: str, state: KopsState) -> str:
    """The manifest with the state store's specs. Its comments and other documents stay."""
    differing = unstored([Source("", manifest.encode())], state)
    tree, store = ManifestTree.of(manifest), ManifestTree.of(as_text(stored_sources(state)))
    ours, theirs = (
        {f"{one['kind']}/{name_of(one)}": one for one in side.documents} for side in (tree, store)
    )
    for name in sorted(differing):
        if name not in theirs:
            tree.remove(ours[name])
        elif name in ours:
            ours[name]["spec"] = theirs[name].get("spec")
        else:
            tree.documents.append(theirs[name])
    return tree.spliced_into(manifest)
