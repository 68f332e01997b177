"""kops' --set and --unset, whose paths are those of its internal types rather than v1alpha2's."""

import re
from collections.abc import Iterator
from typing import Any

from planner.blueprint.choices import Blueprint
from planner.blueprint.manifest_tree import ManifestTree, YamlMap, branch, switch
from planner.findings import Finding, Place
from planner.manifest.report import shown
from planner.manifest.schema import ANY, Shape, shape_of
from planner.manifest.suggestions import nearest

MOVED_FROM_NETWORKING = (
    "networkID|networkCIDR|additionalNetworkCIDRs|subnets|topology|egressProxy|nonMasqueradeCIDR"
    "|podCIDR|serviceClusterIPRange"
)
# Applied in turn to the start of a path below `spec`.
RENAMES = (
    (f"networking.({MOVED_FROM_NETWORKING})", r"\1"),
    ("networking.isolateControlPlane", "isolateMasters"),
    ("networking.tagSubnets", "DisableSubnetTags"),
    ("topology.dns$", "topology.dns.type"),
    ("topology.bastion.publicName", "topology.bastion.bastionPublicName"),
    ("api.access", "kubernetesApiAccess"),
    ("api.publicName", "masterPublicName"),
    ("api.additionalSANs", "additionalSans"),
    ("configStore.base", "configBase"),
    ("configStore.keypairs", "keyStore"),
    ("configStore.secrets", "secretStore"),
    ("controlPlaneKubelet", "masterKubelet"),
    ("externalCloudControllerManager", "cloudControllerManager"),
    ("cloudProvider.aws.ebsCSIDriver", "cloudConfig.awsEBSCSIDriver"),
    ("cloudProvider.aws.loadBalancerController", "awsLoadBalancerController"),
    ("cloudProvider.aws.(nodeTerminationHandler|podIdentityWebhook|warmPool)", r"\1"),
    ("cloudProvider.aws", "cloudConfig"),
    ("authentication.oidc.groupsClaims", "kubeAPIServer.oidcGroupsClaim"),
    ("authentication.oidc.requiredClaims", "kubeAPIServer.oidcRequiredClaim"),
    (r"authentication.oidc.(\w+)", r"kubeAPIServer.oidc\1"),
    ("(additionalPolicies|externalPolicies).control-plane", r"\1.master"),
    (r"(etcdClusters\[[^]]*\]).members", r"\1.etcdMembers"),
    ("networking.cilium.masquerade", "networking.cilium.disableMasquerade"),
    ("networking.cilium.installIptablesRules", "networking.cilium.IPTablesRulesNoinstall"),
)
INVERTED = re.compile(r"\.(tagSubnets|cilium\.masquerade|cilium\.installIptablesRules)$", re.I)
STEP = re.compile(r"\.?([^.\[\]]+)|\[([^\]]*)\]")
MAX_DEPTH = 20
BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class _BadOverrideError(Exception):
    """Its arguments are a message and a fix."""


def write_overrides(tree: ManifestTree, choices: Blueprint) -> Iterator[Finding]:
    for flag, overrides in (("--unset", choices.unsets), ("--set", choices.sets)):
        for override in overrides:
            try:
                _override(tree, override, unset=flag == "--unset")
            except _BadOverrideError as error:
                message, fix = error.args
                place = Place(path=flag)
                yield place.error("invalid-override", f"{shown(override)}: {message}", fix)
    if choices.sets and switch(tree.spec, "networking.calico.bpfEnabled"):
        branch(tree.spec, "kubeProxy").setdefault("enabled", False)  # both want one port


def _override(tree: ManifestTree, override: str, *, unset: bool) -> None:
    path, equals, value = override.partition("=")
    if bool(equals) == unset:
        form = "Write only the path." if unset else "Write PATH=VALUE."
        raise _BadOverrideError("the format is wrong.", form)
    path = path.strip().removeprefix("cluster.")
    if not path.startswith(("spec.", "metadata.")):
        raise _BadOverrideError("this isn't a valid path.", "Write it like spec.subnets[0].cidr.")
    if INVERTED.search(path) and not unset:
        value = str(not _typed(value, Shape("bool")))
    for old, new in RENAMES:
        path = re.sub(rf"^spec\.{old}(?![\w-])", f"spec.{new}", path, flags=re.I)
    name = tree.name
    _walk(tree.cluster, shape_of("Cluster"), path, None if unset else value)
    if tree.name != name:
        raise _BadOverrideError("an override can't change the cluster name.", "Use --name.")


def _walk(node: Any, shape: Shape, path: str, value: str | None) -> Any:
    """Return the node with the value set at the path; None unsets it."""
    if not path:
        return None if value is None else _assigned(node, shape, value)
    step = STEP.match(path)
    if step is None or path.count(".") > MAX_DEPTH:
        raise _BadOverrideError("this isn't a valid path.", "Write it like spec.subnets[0].cidr.")
    key, rest = step[1] or step[2], path[step.end() :]
    if shape.type == "list":
        return _walk_list(node or [], shape.item or ANY, key, rest, value)
    if shape.type == "map" and step[1] and (shape.item or ANY).type == "text":
        key, rest = path.removeprefix("."), ""  # a label's key may have dots
    elif shape.type == "object":
        key = _field(key, shape)
    elif shape.type not in ("map", "any"):
        raise _BadOverrideError(f"a scalar has no field {shown(key)}.", "Shorten the path.")
    if value is None and not isinstance(node, dict):
        return node
    data: YamlMap = node if isinstance(node, dict) else {}
    inner = _walk(data.get(key), shape.fields.get(key) or shape.item or ANY, rest, value)
    if inner is None:
        data.pop(key, None)
    else:
        data[key] = inner
    return data


def _walk_list(items: list[Any], shape: Shape, key: str, rest: str, value: str | None) -> Any:
    room = len(items) + (value is not None)
    if key == "*":
        indexes = list(range(len(items)))
    elif key in map(str, range(room)):
        indexes = [int(key)]
    else:
        message = f"the list has {len(items)} entries, and no [{key}]."
        raise _BadOverrideError(message, "Count from 0, or write [*] for all entries.")
    items = [*items, None]
    for index in indexes:
        items[index] = _walk(items[index], shape, rest, value)
    return [item for item in items if item is not None]


def _field(name: str, shape: Shape) -> str:
    found = nearest(name, shape.fields, 0.0)
    if found and found.lower() == name.lower():
        return found
    fix = f"The closest match is {found}." if found else "Shorten the path."
    raise _BadOverrideError(f"kops has no field {shown(name)} there.", fix)


def _assigned(node: Any, shape: Shape, value: str) -> Any:
    """As in kops, a list is added to, and a map takes KEY=VALUE."""
    item = shape.item or ANY
    if shape.type == "list":
        return [*(node or []), *(_typed(entry, item) for entry in value.split(",") if entry)]
    if shape.type == "map":
        key, equals, value = value.partition("=")
        if not equals:
            raise _BadOverrideError("this field is a map.", "Write PATH=KEY=VALUE.")
        return {**(node or {}), key: _assigned((node or {}).get(key), item, value)}
    if shape.type == "object" and value in ("", "{}"):
        return node or {}
    return _typed(value, shape)


def _typed(value: str, shape: Shape) -> Any:
    if shape.type == "bool":
        if value.lower() not in BOOLEANS:
            raise _BadOverrideError("this field is a boolean.", "Write true or false.")
        return BOOLEANS[value.lower()]
    if shape.type in ("int", "amount") and re.fullmatch("-?[0-9]{1,18}", value):
        return int(value)
    if shape.type == "int":
        raise _BadOverrideError("this field is a number.", "Write a whole number.")
    if shape.type == "object":
        raise _BadOverrideError("this field is an object.", "Set one of its fields.")
    return value
