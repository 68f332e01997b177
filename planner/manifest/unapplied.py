"""Findings for the kops fields that Sheerplan keeps but doesn't apply."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from planner.findings import Finding, Place
from planner.manifest.models import Manifest
from planner.manifest.report import listed, was_dropped, without_indices

# Each pattern is matched against "path=value".
_CHANGES_NOTHING = re.compile(
    r"""spec\.(
        channel | authorization\.rbac | iam\.legacy(?==False) | masterInternalName
      | topology\.nodes | topology\.bastion\.idleTimeoutSeconds | subnets\[\]\.region
      | api\.loadBalancer\.(idleTimeoutSeconds | accessLog\.interval)
      | etcdClusters\[\]\.(provider | enableEtcdTLS | enableTLSAuth)
      | etcdClusters\[\]\.manager\.backupRetentionDays(?==90$)
      | manager(?==CloudGroup) | kubeDNS\.provider(?==CoreDNS) | containerRuntime(?==containerd)
      | cloudConfig\.awsEBSCSIDriver\.managed(?==True)
    )=""",
    re.VERBOSE,
)
# Where leaving a field out builds something else than its reader would expect.
_CONSEQUENCES = {
    "spec.manager": "The instance group is built as an Auto Scaling group.",
    "spec.zones": "An instance group's zones are those of its subnets.",
    "spec.authorization.alwaysAllow": "The API server always uses the Node and RBAC authorizers.",
    "spec.authentication": "Users can't sign in that way. Use OIDC or sheerplan kubeconfig.",
    "spec.egressProxy": "Instances connect directly, not through the proxy.",
}
# Every other field about encryption, audit or admission is applied.
_LESS_SECURE = re.compile(r"spec\.kubeAPIServer\.auditDynamicConfiguration=True")


def unapplied_findings(
    manifest: Manifest, unapplied: Iterable[tuple[Place, Any]]
) -> Iterator[Finding]:
    no_effect: list[Place] = []
    blocks: dict[Place, list[Place]] = {}
    for place, value in unapplied:
        for leaf, leaf_value in _leaves(place, value):
            if leaf_value == {} and was_dropped(manifest, leaf):
                continue  # all that it held was dropped
            setting = f"{without_indices(leaf.path)}={leaf_value}"
            if _CHANGES_NOTHING.match(setting):
                no_effect.append(leaf)
            elif _LESS_SECURE.match(setting):
                yield _less_secure(leaf)
            else:
                blocks.setdefault(_block_of(place), []).append(leaf)
    for block, leaves in blocks.items():
        yield _not_applied(block, leaves)
    if no_effect:
        yield no_effect[0].note(
            "field-without-effect",
            f"These fields don't affect what Sheerplan builds: {_names(no_effect)}.",
            "Nothing to do: they stay in the manifest for kops.",
        )


def _leaves(place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(place / name, item)
    elif value not in ([], ""):
        yield place, value


def _block_of(place: Place) -> Place:
    """A component's settings share one finding, even where a model takes one of them."""
    component = r"spec\.(kube\w+|\w+Kubelet|cloudCon\w+|containerd|networking\.\w+)"
    match = re.match(component, place.path)
    return replace(place, path=match[0]) if match else place


def _not_applied(block: Place, leaves: list[Place]) -> Finding:
    consequence = _CONSEQUENCES.get(block.path, "")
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


def _less_secure(leaf: Place) -> Finding:
    message = f"Sheerplan doesn't apply {leaf.path}, which leaves the cluster less secure."
    fix = "Remove it. For an audit log, set auditPolicyFile and auditWebhookConfigFile."
    return leaf.error("field-not-applied", message, fix).about("support")


def _names(places: list[Place]) -> str:
    paths = (without_indices(place.path).removeprefix("spec.") for place in places)
    return listed(dict.fromkeys(paths), most=40)
