"""kops opens what a manifest names, on the worker and before any approval. These are the limits."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from planner.findings import Finding, Place
from planner.manifest.differences import documents
from planner.manifest.models import Manifest
from planner.manifest.report import shown, without_indices

# Matched against a path without its indices.
_LOCATION = re.compile(
    r"spec\.(channel|assets\.fileRepository|addons\[\]\.manifest|kubernetesVersion"
    r"|.*\.packages\.url\w+|serviceAccountIssuerDiscovery\.discoveryService\.url)"
)
_STORE = re.compile(
    r"spec\.(configBase|configStore|keyStore|secretStore|etcdClusters\[\]\.backups\.backupStore"
    r"|serviceAccountIssuerDiscovery\.discoveryStore)"
)
_REGISTRY = re.compile(r"spec\.(assets\.container(Registry|Proxy)|networking\.\w+\.registry)")
_IMAGE = re.compile(r"spec\..+\.(image|imageName|\w+Image|\w+ImageName|additionalImages\[\])")
_A_WORD = re.compile(r"\w[\w.+-]*")  # a channel's name or a version
_PUBLIC_REGISTRY = re.compile(
    r"registry\.k8s\.io|k8s\.gcr\.io|gcr\.io|docker\.io|quay\.io|ghcr\.io|public\.ecr\.aws"
    r"|\d{12}\.dkr\.ecr\.[a-z0-9-]+\.amazonaws\.com(\.cn)?"
)


def check(manifest: Manifest, stored: Manifest, allowed: Sequence[str]) -> Iterator[Finding]:
    """kops previews from the stored specs too, so both are checked."""
    in_use = {value for place, value in _texts(stored) if _STORE.fullmatch(_path(place))}
    prefixes = [*allowed, stored.spec.config_base or ""]
    for place, value in (*_texts(manifest), *_texts(stored)):
        if value and not _is_allowed(_path(place), value, in_use, prefixes):
            yield place.error(
                "location-not-allowed",
                f"{place.path} is {shown(value)}, which kops would open from Sheerplan's worker.",
                "Remove it, or have an administrator add it to SHEERPLAN_KOPS_ALLOWED_LOCATIONS.",
            )


def _is_allowed(path: str, value: str, in_use: set[str], prefixes: Sequence[str]) -> bool:
    listed = any(_is_below(value, prefix) for prefix in prefixes)
    if _STORE.fullmatch(path):
        return value.startswith("s3://") and (listed or value in in_use)
    if _LOCATION.fullmatch(path):
        is_name = path in ("spec.channel", "spec.kubernetesVersion") and _A_WORD.fullmatch(value)
        return listed or bool(is_name)
    host, slash, _ = value.partition("/")
    if _REGISTRY.fullmatch(path):
        return listed or bool(_PUBLIC_REGISTRY.fullmatch(host))
    if _IMAGE.fullmatch(path):  # kops asks the registry for each image's digest
        on_docker_hub = not slash or (re.fullmatch(r"[a-z0-9_-]+", host) and host != "localhost")
        is_public = on_docker_hub or _PUBLIC_REGISTRY.fullmatch(host)
        return bool(re.fullmatch(r"[\w./:@-]+", value) and (listed or is_public))
    return True


def _is_below(value: str, prefix: str) -> bool:
    base = prefix.rstrip("/")
    plain = value.isprintable() and ".." not in unquote(value)
    return bool(base) and plain and (value == base or value.startswith(f"{base}/"))


def _path(place: Place) -> str:
    return without_indices(place.path)


def _texts(manifest: Manifest) -> Iterator[tuple[Place, str]]:
    places = {part.place.document: part.place for part in (manifest.cluster, *manifest.groups)}
    found: list[tuple[Place, Any]] = [
        (places[name] / "spec", document.get("spec"))
        for name, document in documents(manifest).items()
        if name in places
    ]
    for place, value in found:
        if isinstance(value, dict | list):
            steps = value.items() if isinstance(value, dict) else enumerate(value)
            found += [(place / step, item) for step, item in steps]
        elif isinstance(value, str):
            yield place, value
