"""kops' hooks as systemd units."""

import re
from collections.abc import Iterator

from planner.boot.node.settings import Unit
from planner.manifest.components import ExecContainer, Hook
from planner.manifest.models import InstanceGroup, Manifest

_SUFFIXES = (
    *(".automount", ".device", ".mount", ".path", ".scope", ".service"),
    *(".slice", ".socket", ".swap", ".target", ".timer"),
)
_CTR = "/usr/bin/ctr --namespace k8s.io"
_HOST_FOLDERS = {"/": "/rootfs", "/var/run/dbus": "/var/run/dbus", "/run/systemd": "/run/systemd"}


def units(manifest: Manifest, group: InstanceGroup) -> tuple[Unit, ...]:
    """A group's hook stands in for the cluster's of the same name."""
    by_name = {}
    for stem, hooks in (("kops-hook", manifest.spec.hooks), ("kops-hook-group", group.spec.hooks)):
        for number, hook in enumerate(hooks):
            name = unit_name(hook.name or f"{stem}-{number}")
            if hook.is_for(group.spec.role):
                by_name[name] = Unit(name=name, text=None if hook.disabled else _text(name, hook))
    return tuple(by_name.values())


def unit_name(name: str) -> str:
    return name if name.endswith(_SUFFIXES) else f"{name}.service"


def _text(name: str, hook: Hook) -> str:
    if hook.use_raw_manifest:
        return hook.manifest
    container = hook.exec_container
    lines = ["[Unit]", f"Description=Hook {name}"]
    lines += [f"Requires={unit}" for unit in hook.requires]
    lines += [f"Before={unit}" for unit in hook.before]
    lines += ["Requires=containerd.service", "After=containerd.service"] if container else []
    lines += ["", "[Service]", *(_run(name, container) if container else [hook.manifest.strip()])]
    return "\n".join([*lines, "", "[Install]", "WantedBy=multi-user.target", ""])


def _run(name: str, container: ExecContainer) -> Iterator[str]:
    image = _qualified(container.image)
    words = ["--rm", "--net-host", "--privileged"]
    for source, target in _HOST_FOLDERS.items():
        words += ["--mount", f"type=bind,src={source},dst={target},options=rbind:rw"]
    for key, value in sorted(container.environment.items()):
        words += ["--env", f"{key}={value}"]
    words += [image, "hook-" + re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[-60:].lstrip("-")]
    yield "Type=oneshot"
    yield f"ExecStartPre={_CTR} image pull {_quoted(image)}"
    yield f"ExecStart={_CTR} run {' '.join(map(_quoted, [*words, *container.command]))}"


def _qualified(image: str) -> str:
    """Unlike Docker, ctr assumes no registry and no tag."""
    first, slash, _ = image.partition("/")
    if not slash:
        image = f"docker.io/library/{image}"
    elif not re.search("[.:]|^localhost$", first):
        image = f"docker.io/{image}"
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


def _quoted(word: str) -> str:
    """One argument for systemd, which then expands nothing in it."""
    text = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("$", "$$")
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda c: f"\\x{ord(c[0]):02x}", text) + '"'
