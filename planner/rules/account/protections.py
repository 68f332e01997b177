"""The risks of settings that weaken authentication, audit logging or encryption."""

import re
from collections.abc import Iterator

from planner.boot.api_server import AUTHENTICATION
from planner.builders.context import BuildContext
from planner.engine.diff import Diff
from planner.kinds.boot.settings import ClusterSettings, InstanceSettings
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.plans import Risk

# Patterns for the lines of `InstanceSettings.settings`.
TURNED_ON = {
    r"kubelet\.authentication\.anonymous\.enabled true": "Kubelets accept anonymous requests.",
    r"kubelet\.authorization\.mode AlwaysAllow": (
        "Kubelets authorize every request, such as one to run a command in a pod."
    ),
    r"kubelet\.readOnlyPort [1-9]": "Kubelets show their pods on a port without authentication.",
    r"apiServer --token-auth-file=": "The API server accepts static tokens, which never expire.",
}
TURNED_OFF = {
    r"apiServer --audit-log-path=": "The API server stops writing its audit log.",
    r"apiServer --audit-webhook-config-file=": "The API server stops sending its audit log.",
    r"apiServer --audit-policy-file=": "Without an audit policy, the API server logs no events.",
    r"apiServer --encryption-provider-config=": "Secrets are no longer encrypted in etcd.",
}
ADMISSION = re.compile(r"apiServer --(enable|disable)-admission-plugins=(.*)")
POD_TRAFFIC_ENCRYPTED = re.compile(r'"encryption":\{"enabled":true|"wireguardEnabled":true')


def risks(ctx: BuildContext, diff: Diff) -> Iterator[tuple[str, Risk]]:
    """Each with the address of the change that it belongs to."""
    for change in diff.changes:
        old, new = change.old, change.new
        texts: Iterator[str] = iter(())
        if isinstance(new, InstanceSettings):
            had = old.settings if isinstance(old, InstanceSettings) else frozenset()
            texts = _of_instances(ctx, had, new.settings)
        elif isinstance(old, ClusterSettings) and isinstance(new, ClusterSettings):
            texts = _of_pod_network(old, new)
        elif isinstance(old, LaunchTemplate) and isinstance(new, LaunchTemplate):
            texts = _of_launch_template(old, new)
        for text in texts:
            yield change.address, Risk(topic="access", text=text)


def _of_instances(ctx: BuildContext, old: frozenset[str], new: frozenset[str]) -> Iterator[str]:
    for pattern, text in TURNED_ON.items():
        who = _groups_with(pattern, new) - _groups_with(pattern, old)
        if who and "all groups" not in _groups_with(pattern, old):
            yield f"{text.removesuffix('.')} ({', '.join(sorted(who))})."
    for pattern, text in TURNED_OFF.items():
        if _groups_with(pattern, old) and not _groups_with(pattern, new):
            yield text
    # The line has only the file's hash.
    rewritten = _groups_with(f"file {re.escape(AUTHENTICATION)},", new - old)
    if rewritten and ctx.spec.kube_api_server.anonymous_auth:
        yield "The API server accepts anonymous requests on every path, and leaves them to RBAC."
    lost = _plugins("enable", old) - _plugins("enable", new)
    if off := sorted(lost | _plugins("disable", new) - _plugins("disable", old)):
        yield f"Admission plugins are no longer turned on: {', '.join(off)}."


def _groups_with(pattern: str, lines: frozenset[str]) -> set[str]:
    parts = (line.partition(": ") for line in lines)
    return {who for who, _, setting in parts if re.match(pattern, setting)}


def _plugins(switch: str, lines: frozenset[str]) -> set[str]:
    matches = filter(None, map(ADMISSION.search, lines))
    return {name for match in matches if match[1] == switch for name in match[2].split(",")}


def _of_pod_network(old: ClusterSettings, new: ClusterSettings) -> Iterator[str]:
    if POD_TRAFFIC_ENCRYPTED.search(old.settings) and not POD_TRAFFIC_ENCRYPTED.search(
        new.settings
    ):
        yield "Traffic between pods on different nodes is no longer encrypted."


def _of_launch_template(old: LaunchTemplate, new: LaunchTemplate) -> Iterator[str]:
    encrypted = {disk.device for disk in old.disks if disk.encrypted}
    if devices := sorted(d.device for d in new.disks if d.device in encrypted and not d.encrypted):
        yield f"The launch template {new.name} no longer encrypts {', '.join(devices)}."
    if (old.metadata_tokens, new.metadata_tokens) == ("required", "optional"):
        yield f"New instances of {new.name} allow IMDSv1, which needs no session token."
