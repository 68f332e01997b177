"""What the manifest puts on instances: files, hooks, kernel settings, packages and mounts."""

import re
from collections.abc import Iterator
from operator import attrgetter

from planner.boot.hooks import unit_name
from planner.boot.instance_groups import MODE
from planner.boot.options import ADVICE, is_path
from planner.findings import Finding, Place
from planner.manifest.components import FileAsset, ForRoles, Hook, NodeConfig
from planner.manifest.group_spec import GroupSpec
from planner.manifest.models import Manifest
from planner.manifest.report import entries, shown, stated, was_dropped
from planner.rules.common import no_effect, repeats

_UNIT = re.compile(r"\w[-\w:.@\\]{0,200}", re.ASCII)
_SYSCTL = re.compile(r"\w[-\w./*]* *=[ -~\t]+", re.ASCII)
_PACKAGE = re.compile(r"[a-z0-9][-a-z0-9+.]*[a-z0-9+](=[-\w.+:~*]+)?", re.ASCII)
_IMAGE = re.compile(r"\w[-\w./:@]*", re.ASCII)
_OWN_UNITS = ("containerd.service", "haproxy.service", "kubelet.service", "sheerplan-node.service")
_NO_SERVICE = "Sheerplan doesn't configure bastions"
_USE_USER_DATA = "Use additionalUserData for bastions."
_ON_NODES = ("kubelet", "fileAssets", "hooks", "sysctlParameters", "packages", "volumeMounts")


def check(manifest: Manifest) -> Iterator[Finding]:
    yield from _node_config(manifest, manifest.spec)
    for spec in (group.spec for group in manifest.groups):
        if spec.role == "Bastion":
            places = (spec.place / name for name in _ON_NODES)
            yield from (no_effect(p, _NO_SERVICE, _USE_USER_DATA) for p in places if stated(p))
            continue
        yield from _node_config(manifest, spec)
        yield from _mounts(manifest, spec)
        if spec.iam.profile:
            yield (spec.iam.place / "profile").note(
                "own-profile",
                "Sheerplan doesn't grant this instance profile the permissions needed to boot.",
                "Run a plan without this field, and add the policy that it shows to the role.",
            )


def _node_config(manifest: Manifest, spec: NodeConfig) -> Iterator[Finding]:
    for asset in spec.file_assets:
        yield from _asset(manifest, asset)
    for asset in repeats(spec.file_assets, lambda asset: (asset.target, asset.roles)):
        message = f"Two files have the path {shown(asset.target)}."
        yield asset.place.error("duplicate-entry", message, "Keep one of them.")
    for hook in spec.hooks:
        yield from _hook(manifest, hook)
    for hook in repeats((h for h in spec.hooks if h.name), lambda h: (unit_name(h.name), h.roles)):
        message = f"Two hooks are named {shown(hook.name)}."
        yield (hook.place / "name").error("duplicate-entry", message, "Rename one of them.")
    for place, entry in entries(manifest, spec.place / "sysctlParameters", spec.sysctl_parameters):
        if not _SYSCTL.fullmatch(entry):
            fix = "Write one per entry, as in fs.pipe-user-pages-soft=524288."
            yield place.error("invalid-value", f"{shown(entry)} isn't a sysctl setting.", fix)
    for place, name in entries(manifest, spec.place / "packages", spec.packages):
        if not _PACKAGE.fullmatch(name):
            fix = "Write one Ubuntu package per entry, such as nfs-common."
            yield place.error("invalid-name", f"{shown(name)} isn't a valid package name.", fix)


def _roles(part: ForRoles) -> Iterator[Finding]:
    if "Bastion" in part.roles:
        message = f"This has no effect on the role Bastion: {_NO_SERVICE}."
        yield (part.place / "roles").warning("field-without-effect", message, _USE_USER_DATA)
    elif part.roles == ("APIServer",):
        reason = "no instance group has the role APIServer"
        yield no_effect(part.place / "roles", reason, "Use ControlPlane.")


def _asset(manifest: Manifest, asset: FileAsset) -> Iterator[Finding]:
    yield from _roles(asset)
    if not was_dropped(manifest, asset.place / "path", asset.place / "name"):
        yield from _path(asset.target, asset.place / "path")
    if not MODE.fullmatch(asset.mode):
        message = f"{shown(asset.mode)} isn't a valid file mode."
        yield (asset.place / "mode").error("invalid-value", message, 'Write it as in "0644".')
    if asset.data is None:
        message = "isBase64 is true, but the content isn't base64."
        fix = "Encode it, or remove isBase64."
        yield (asset.place / "content").error("invalid-value", message, fix)


def _hook(manifest: Manifest, hook: Hook) -> Iterator[Finding]:
    yield from _roles(hook)
    named = [(hook.place / "name", hook.name)] if hook.name else []
    named += entries(manifest, hook.place / "requires", hook.requires)
    named += entries(manifest, hook.place / "before", hook.before)
    for place, name in named:
        if not _UNIT.fullmatch(name):
            fix = "Use letters, digits, dots and hyphens, as in tune-disks.service."
            yield place.error("invalid-name", f"{shown(name)} isn't a systemd unit name.", fix)
    if unit_name(hook.name) in _OWN_UNITS:
        message = f"This hook would replace {unit_name(hook.name)}, which a node needs."
        yield (hook.place / "name").error("invalid-name", message, "Rename the hook.")
    container = hook.exec_container
    if hook.disabled or was_dropped(manifest, hook.place):
        return
    if bool(container) == bool(hook.manifest.strip()) or (container and hook.use_raw_manifest):
        message = "A hook runs either a manifest or an execContainer."
        yield hook.place.error("invalid-hook", message, "Set exactly one of them.")
    if container and not _IMAGE.fullmatch(container.image):
        message = f"{shown(container.image)} isn't a valid container image."
        yield (container.place / "image").error("invalid-name", message, "Write NAME:TAG.")
    for field in ("requires", "before") if hook.use_raw_manifest else ():
        if stated(hook.place / field):
            yield no_effect(hook.place / field, "useRawManifest is true", "Set it in the unit.")


def _mounts(manifest: Manifest, spec: GroupSpec) -> Iterator[Finding]:
    for mount in spec.volume_mounts:
        yield from _path(mount.path, mount.place / "path")
        if not re.fullmatch(r"/dev/[-\w/.:]+", mount.device, re.ASCII):
            message = f"{shown(mount.device)} isn't a device."
            yield (mount.place / "device").error("invalid-value", message, "Write /dev/NAME.")
        for place, option in entries(manifest, mount.place / "mountOptions", mount.mount_options):
            if not re.fullmatch(r"[!-~]+", option):
                message = f"{shown(option)} isn't a single mount option."
                yield place.error("invalid-value", message, "Write one per entry.")
    for field in ("device", "path"):
        for mount in repeats(spec.volume_mounts, attrgetter(field)):
            message = f"Two mounts have the same {field}."
            yield (mount.place / field).error("duplicate-entry", message, "Keep one of them.")


def _path(path: str, place: Place) -> Iterator[Finding]:
    if not is_path(path):
        yield place.error("invalid-path", f"{shown(path)} isn't an absolute path.", ADVICE["file"])
