"""Instance groups' settings as readable lines. They are stored in S3, so the wording is fixed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from planner.boot.node.settings import Settings


def lines(all_settings: Sequence[Settings]) -> frozenset[str]:
    groups_with: dict[str, set[str]] = defaultdict(set)
    for settings in all_settings:
        for line in _of_group(settings):
            groups_with[line].add(settings.group)
    classes = (
        ("all groups", {s.group for s in all_settings}),
        ("control plane", {s.group for s in all_settings if s.control_plane}),
        ("workers", {s.group for s in all_settings if not s.control_plane}),
    )
    return frozenset(
        f"{who}: {line}"
        for line, groups in groups_with.items()
        for who in [name for name, members in classes if members == groups][:1] or groups
    )


def _of_group(settings: Settings) -> Iterator[str]:
    yield f"Kubernetes {settings.version}"
    yield from _flat("kubelet", settings.kubelet)
    yield from _flat("kubelet", {"extraArgs": settings.registration["kubeletExtraArgs"]})
    for taint in settings.registration["taints"]:
        value = f"={taint['value']}" if "value" in taint else ""
        yield f"taint {taint['key']}{value}:{taint['effect']}"
    if member := settings.control_plane:
        for key in ("apiServer", "controllerManager", "scheduler", "etcd", "networking"):
            yield from _flat(key, member.cluster_configuration[key])
        for pod, patch in member.patches.items():
            yield from _flat(pod, patch["spec"]["containers"][0]["resources"])
    # Files and units may hold secrets, so only their hashes show.
    for file in settings.files:
        yield f"file {file.path}, mode {file.mode:04o}, {file.source or _hash(file.content)}"
    for unit in settings.units:
        yield f"unit {unit.name}, {'masked' if unit.text is None else _hash(unit.text)}"
    for mount in settings.mounts:
        words = (mount.filesystem, *mount.format_options, *mount.mount_options)
        yield f"mount {mount.device} on {mount.path} ({' '.join(words)})"
    yield from (f"sysctl {entry}" for entry in settings.sysctls)
    yield from (f"package {name}" for name in settings.packages)
    yield from (f"module {name}" for name in settings.modules)
    yield from (f"program {tool.downloads['amd64'].url}" for tool in settings.tools)


def _flat(path: str, value: Any) -> Iterator[str]:
    if not isinstance(value, dict):
        for item in value if isinstance(value, list) else [value]:
            yield f"{path} {str(item).lower() if isinstance(item, bool) else item}"
        return
    for key, item in value.items():
        if key == "extraArgs":
            yield from (f"{path} --{flag['name']}={flag['value']}" for flag in item)
        elif key == "extraVolumes":
            yield from (f"{path} mounts {volume['hostPath']}" for volume in item)
        else:
            yield from _flat(f"{path}.{key}", item)


def _hash(text: str) -> str:
    return f"SHA-256 {hashlib.sha256(text.encode()).hexdigest()[:12]}"
