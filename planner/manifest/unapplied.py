"""Findings for the kops fields that Sheerplan keeps but doesn't apply."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from planner.findings import Finding, Place
from planner.manifest.models import Manifest
from planner.manifest.report import generic, in_doubt, listed

# Each pattern is matched against "path=value".
_CHANGES_NOTHING = re.compile(
    r"""spec\.(
        channel | authorization\.rbac | iam\.legacy(?==False) | masterInternalName
      | topology\.nodes | topology\.bastion\.idleTimeoutSeconds | subnets\[\]\.region
      | api\.loadBalancer\.(idleTimeoutSeconds | accessLog\.interval)
      | etcdClusters\[\]\.(provider | enableEtcdTLS | enableTLSAuth)
      | manager(?==CloudGroup) | encryptionConfig(?==False)
    )=""",
    re.VERBOSE,
)
# What `kops create cluster` writes into every manifest for the software on the instances.
_WAITS_FOR_BOOT = re.compile(
    r"""spec\.(
        networking\.\w+(?==\{\}) | networking\.cilium\.enableNodePort | kubeProxy\.enabled
      | kubelet\.anonymousAuth(?==False)
      | etcdClusters\[\]\.(cpuRequest | memoryRequest | manager\.backupRetentionDays)
    )=""",
    re.VERBOSE,
)
# Where leaving a field out builds something else than its reader would expect.
_CONSEQUENCES = {
    "spec.manager": "The group is built as an Auto Scaling group.",
    "spec.zones": "A group's zones are those of its subnets.",
    "spec.volumeMounts": "The volumes are attached, but not formatted or mounted.",
    "spec.egressProxy": "Instances connect directly, not through the proxy.",
    "spec.iam.useServiceAccountExternalPermissions": "Add-ons get no IAM roles of their own.",
}
_SECURITY = re.compile(r"(?i)encrypt|audit|admission(control|plugins)|wireguard")


def unapplied_findings(
    manifest: Manifest, unapplied: Iterable[tuple[Place, Any]]
) -> Iterator[Finding]:
    inert: list[Place] = []
    waiting: list[Place] = []
    blocks: dict[Place, list[Place]] = {}
    for place, value in unapplied:
        for leaf, leaf_value in _leaves(place, value):
            if leaf_value == {} and in_doubt(manifest, leaf):
                continue  # all that it held was dropped
            setting = f"{generic(leaf.path)}={leaf_value}"
            if _CHANGES_NOTHING.match(setting):
                inert.append(leaf)
            elif _WAITS_FOR_BOOT.match(setting):
                waiting.append(leaf)
            else:
                blocks.setdefault(_block_of(place), []).append(leaf)
    for block, leaves in blocks.items():
        yield _not_applied(block, leaves)
    if inert:
        yield inert[0].note(
            "field-without-effect",
            f"These change nothing that Sheerplan builds: {_names(inert)}.",
            "Nothing to do: they are kept for kops.",
        )
    yield _boot_note(manifest, waiting)


def _leaves(place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(place / name, item)
    elif value not in ([], ""):
        yield place, value


def _block_of(place: Place) -> Place:
    """A component's settings share one finding, even where a model takes one of them."""
    match = re.match(r"spec\.(kubeAPIServer|clusterAutoscaler|networking\.\w+)", place.path)
    return replace(place, path=match[0]) if match else place


def _not_applied(block: Place, leaves: list[Place]) -> Finding:
    consequence = _CONSEQUENCES.get(block.path, "")
    if any(_SECURITY.search(leaf.path) for leaf in leaves):
        consequence = "What this says about encryption, audit or admission won't be in force."
    # Findings point as deep as all of the block's fields agree: spec.kubeDNS.nodeLocalDNS.
    inner = [leaf.path.removeprefix(block.path).lstrip(".") for leaf in leaves]
    while len({name.partition(".")[0] for name in inner}) == 1 and all("." in n for n in inner):
        block /= inner[0].partition(".")[0]
        inner = [name.partition(".")[2] for name in inner]
    if len(leaves) == 1:
        block, subject = leaves[0], leaves[0].path
    else:
        subject = f"these fields of {block.path}: {listed(inner, most=40)}"
    message = f"Sheerplan doesn't apply {subject}. {consequence}".strip()
    fix = "It stays in the manifest for kops. Remove it if you don't need it."
    return block.warning("field-not-applied", message, fix)


def _boot_note(manifest: Manifest, waiting: list[Place]) -> Finding:
    message = (
        "Instances don't boot Kubernetes yet. So kubernetesVersion is only checked, the "
        "networking provider reaches only security groups and IAM policies, and nodeLabels and "
        "taints only tags."
    )
    if waiting:
        message += f" These have no effect until then: {_names(waiting)}."
    fix = "Nothing to do: they are kept in the manifest."
    return manifest.spec.place.note("kubernetes-not-booted", message, fix)


def _names(places: list[Place]) -> str:
    paths = (generic(place.path).removeprefix("spec.") for place in places)
    return listed(dict.fromkeys(paths), most=40)
