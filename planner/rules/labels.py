"""AWS tags from cloudLabels, and the labels and taints of nodes."""

import re
from collections.abc import Iterator

from planner.findings import Finding, Place
from planner.manifest.components import Kubelet
from planner.manifest.group_spec import GroupSpec
from planner.manifest.identity import DNS_NAME, LABEL_NAME
from planner.manifest.models import ClusterSpec, Manifest
from planner.manifest.report import entries, listed, shown
from planner.rules.common import no_effect, repeats

# The strictest limits among the services that get these tags.
_MAX_KEY, _MAX_VALUE = 127, 256
_NOT_IN_TAGS = re.compile(r"[^\w .:/=+\-@]")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_LABEL_FIX = "Use up to 63 letters, digits, dots and hyphens; a key may start with example.com/."


def check(manifest: Manifest) -> Iterator[Finding]:
    specs: list[ClusterSpec | GroupSpec] = [manifest.spec, *(g.spec for g in manifest.groups)]
    for spec in specs:
        for key, value in spec.cloud_labels.items():
            place = spec.place / "cloudLabels" / key
            yield from _tag_text(key, value, place)
            yield from _reserved(manifest.name, key, value, place)
    for key in repeats(manifest.spec.cloud_labels, str.lower):
        message = f"{shown(key)} differs from another key only in case, which IAM rejects."
        place = manifest.spec.place / "cloudLabels" / key
        yield place.error("invalid-tag", message, "Keep one of the two.")
    groups = [group.spec for group in manifest.groups]
    kubelets = (manifest.spec.master_kubelet, *(spec.kubelet for spec in specs))
    holders: list[GroupSpec | Kubelet] = [*groups, *kubelets]
    for group in holders:
        for key, value in group.node_labels.items():
            if not _is_label(key, value):
                message = f"{shown(f'{key}={value}')} isn't a valid Kubernetes label."
                yield (group.place / "nodeLabels" / key).error("invalid-label", message, _LABEL_FIX)
        for place, taint in entries(manifest, group.place / "taints", group.taints):
            yield from _taint(taint, place)


def _tag_text(key: str, value: str, place: Place) -> Iterator[Finding]:
    if not key.strip() or len(key) > _MAX_KEY or len(value) > _MAX_VALUE:
        message = f"This tag has a key of {len(key)} characters and a value of {len(value)}."
        fix = f"AWS allows a key of 1 to {_MAX_KEY}, and a value of up to {_MAX_VALUE}."
        yield place.error("invalid-tag", message, fix)
    elif refused := dict.fromkeys(_NOT_IN_TAGS.findall(key + value)):
        found = listed(map(shown, refused))
        message = f"The tag {shown(key)} contains {found}, which IAM and load balancers reject."
        fix = "Use letters, digits, spaces and _ . : / = + - @."
        yield place.error("invalid-tag", message, fix)


def _reserved(cluster: str, key: str, value: str, place: Place) -> Iterator[Finding]:
    own = {f"kubernetes.io/cluster/{cluster}": "owned", "KubernetesCluster": cluster}
    if key.lower().startswith("aws:"):
        message = f"{shown(key)} starts with aws:, which AWS reserves."
    elif key.lower().startswith("sheerplan/"):
        message = f"{shown(key)} starts with sheerplan/, which Sheerplan reserves for its own tags."
    elif own.get(key, value) != value:
        message = f"{key} is an ownership tag, and must stay {own[key]}."
    elif key not in own and key.startswith("kubernetes.io/cluster/") and value == "owned":
        message = f"{shown(key)} would let another cluster delete this one's resources."
    else:
        if key == "Name":
            yield no_effect(place, "Sheerplan sets the Name tag, and identifies resources by it")
        return
    yield place.error("reserved-tag", message, "Remove this label.").fixed_by(place.set_to(None))


def _is_label(key: str, value: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    if slash and not (DNS_NAME.fullmatch(prefix) and len(prefix) <= 253):
        return False
    return bool(LABEL_NAME.fullmatch(name) and (not value or LABEL_NAME.fullmatch(value)))


def _taint(taint: str, place: Place) -> Iterator[Finding]:
    label, colon, effect = taint.partition(":")
    key, equals, value = label.partition("=")
    if not _is_label(key, value) or (effect not in _EFFECTS if colon else equals):
        fix = f"Write key=value:Effect or key:Effect, with {listed(_EFFECTS, 'or')}."
        yield place.error("invalid-taint", f"{shown(taint)} isn't a valid taint.", fix)
