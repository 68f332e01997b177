"""The choices that a manifest shows."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

from planner.blueprint.choices import (
    ADDONS,
    NETWORKING,
    ON_ONCE_STATED,
    OPTIONS,
    PATHS,
    ROLE_CHOICES,
    Blueprint,
    Words,
)
from planner.blueprint.manifest_tree import (
    ManifestTree,
    YamlMap,
    entries,
    get,
    name_of,
    number,
    pairs,
    role_of,
    switch,
    text,
    type_of,
    words,
    zone_of,
)
from planner.blueprint.network import MAIN, first_in_each_zone, own_cidrs
from planner.blueprint.nodes import machine_types, node_groups_of
from planner.findings import Finding
from planner.manifest.models import NAT_GATEWAY_ZONE
from planner.manifest.report import within

T = TypeVar("T")

READERS = {"text": text, "number": number, "switch": switch, "list": words, "map": pairs}
# The choices that the Cluster stores as they are.
CLUSTER_CHOICES = (
    *("kubernetes_version", "cloud_labels", "channel", "network_id", "dns_zone"),
    *("admin_access", "ssh_access", "api_public_name", "api_ssl_certificate"),
)
SUBNET_FIELDS = {"cidr": "subnet_cidrs", "id": "subnets", "egress": "egress", "type": "topology"}
OTHER_PATHS = {
    "spec.additionalNetworkCIDRs": "network_cidr",
    "spec.iam.useServiceAccountExternalPermissions": "discovery_store",
    "Master:spec.mixedInstancesPolicy": "control_plane_size",
    "Bastion:": "bastion",
}


def blueprint_of(manifest: str) -> Blueprint:
    """Raises ManifestError if the text has no cluster that can be read."""
    tree = ManifestTree.of(manifest)
    spec = tree.spec
    gates, suffix = pairs(spec, PATHS["kubernetes_feature_gates"]), f"/{tree.name}"
    discovery_store = text(spec, f"{PATHS['discovery_store']}.discoveryStore")
    choices = Blueprint(
        name=tree.name,
        state=text(spec, PATHS["state"]).rstrip("/").removesuffix(suffix),
        discovery_store=discovery_store.removesuffix(suffix),
        kubernetes_feature_gates=tuple(
            f"-{gate}" if on.lower() == "false" else gate for gate, on in gates.items()
        ),
        **{choice: _stored(tree.cluster, choice) for choice in CLUSTER_CHOICES},
        **_network(tree),
        **_access(tree),
        **_instance_groups(tree),
        **{name: _has_addon(spec, name) for name in ADDONS},
    )
    balancer = _balancer(spec)
    if balancer != "none" or choices.api_balancer != "none":
        choices = choices.model_copy(update={"api_loadbalancer_type": balancer})
    return choices


def _has_addon(spec: YamlMap, name: str) -> bool:
    block = get(spec, PATHS[name])
    enabled = switch(block, "enabled")
    return name == ON_ONCE_STATED and block is not None if enabled is None else enabled


def _network(tree: ManifestTree) -> dict[str, Any]:
    spec, subnets = tree.spec, tree.subnets
    private = any(type_of(subnet) in ("Private", "DualStack") for subnet in subnets)
    main = first_in_each_zone(subnets, MAIN)
    zones = tuple(dict.fromkeys(filter(None, (zone_of(subnet) for subnet in subnets))))
    inside = first_in_each_zone(subnets, ("Private",) if private else MAIN)
    by_zone = {zone_of(subnet): text(subnet, "egress") for subnet in inside}
    egress = tuple(by_zone.get(zone, "") for zone in zones)
    ranges = (text(spec, PATHS["network_cidr"]), *words(spec, "additionalNetworkCIDRs"))
    return {
        "zones": zones,
        "topology": "private" if private else "public",
        "network_cidr": ranges if ranges[0] else (),
        "subnets": _ids(main),
        "utility_subnets": _ids(first_in_each_zone(subnets, ("Utility",))),
        "subnet_cidrs": own_cidrs(tree),
        "egress": egress if len(set(egress)) > 1 else tuple(filter(None, egress[:1])),
        "single_nat_gateway": NAT_GATEWAY_ZONE in pairs(tree.cluster, "metadata.annotations"),
        "networking": _networking(get(spec, PATHS["networking"])),
        "ipv6": text(spec, PATHS["ipv6"]) == "::/0",
        "disable_subnet_tags": bool(switch(spec, PATHS["disable_subnet_tags"])),
    }


def _ids(subnets: list[YamlMap]) -> Words:
    return tuple(filter(None, (text(subnet, "id") for subnet in subnets)))


def _networking(providers: Any) -> str:
    if text(providers, "cilium.ipam") == "eni":
        return "cilium-eni"
    if switch(providers, "cilium.etcdManaged"):
        return "cilium-etcd"
    if text(providers, "flannel.backend") == "udp":
        return "flannel-udp"
    given = providers if isinstance(providers, dict) else ()
    names = [name.replace("kuberouter", "kube-router") for name in given]
    return next((name for name in names if name in NETWORKING), names[0] if names else "")


def _balancer(spec: YamlMap) -> str:
    api, dns = get(spec, PATHS["api_loadbalancer_type"]), get(spec, PATHS["dns"])
    if get(api, "loadBalancer") is not None:
        return text(api, "loadBalancer.type").lower() or "public"
    implied = text(spec, "topology.masters") == "private" or text(dns, "type") == "None"
    return "public" if implied and get(api, "dns") is None else "none"


def _access(tree: ManifestTree) -> dict[str, Any]:
    open_to_all = get(tree.spec, f"{PATHS['authorization']}.alwaysAllow") is not None
    keys = (_stored(key, "ssh_public_key").strip() for key in tree.of_kind("SSHCredential"))
    return {
        "dns": text(tree.spec, f"{PATHS['dns']}.type").lower() or "public",
        "bastion": bool(tree.groups("Bastion")),
        "ssh_public_key": next(keys, ""),
        "authorization": "AlwaysAllow" if open_to_all else "RBAC",
        "associate_public_ip": _common(tree.of_kind("InstanceGroup"), "associate_public_ip"),
    }


def _instance_groups(tree: ManifestTree) -> dict[str, Any]:
    control_plane, nodes = tree.groups("Master"), node_groups_of(tree)
    etcd = entries(tree.spec, "etcdClusters")
    members = [member for cluster in etcd for member in entries(cluster, "etcdMembers")]
    encrypted = _only((switch(member, "encryptedVolume") for member in members), None)
    karpenter = switch(tree.spec, f"{PATHS['instance_manager']}.enabled")
    choices: dict[str, Any] = {
        "control_plane_count": len(control_plane),
        "control_plane_zones": _control_plane_zones(tree),
        "control_plane_size": _only(map(machine_types, control_plane), ()),
        "node_count": sum(group.min_size for group in nodes),
        "node_size": _only((group.machine_types for group in nodes), ()),
        "node_groups": nodes,
        "etcd_clusters": tuple(text(cluster, "name") for cluster in etcd),
        "etcd_storage_type": _only((text(member, "volumeType") for member in members), ""),
        "encrypt_etcd_storage": encrypted is not False,
        "instance_manager": "karpenter" if karpenter else "cloudgroups",
    }
    for role, names in ROLE_CHOICES.items():
        choices |= {name: _common(tree.groups(role), name) for name in names}
    if image := _common(tree.of_kind("InstanceGroup"), "node_image"):
        choices |= {name: "" for name in choices if name.endswith("_image")} | {"image": image}
    return choices


def _control_plane_zones(tree: ManifestTree) -> Words:
    """Empty if the nodes take the cluster's zones in turn."""
    used = [zone for group in tree.groups("Master") for zone in tree.zones_of(group)[:1]]
    zones = list(dict.fromkeys(filter(None, (zone_of(subnet) for subnet in tree.subnets))))
    in_turn = [zones[index % len(zones)] for index in range(len(used))]
    return () if Counter(used) == Counter(in_turn) else tuple(dict.fromkeys(used))


def _stored(document: YamlMap | None, choice: str) -> Any:
    return READERS[OPTIONS[choice].shape](get(document, "spec"), PATHS[choice])


def _common(documents: list[YamlMap], choice: str) -> Any:
    """The value that all documents have, or else that of an absent field."""
    return _only((_stored(document, choice) for document in documents), _stored(None, choice))


def _only(values: Iterable[T], otherwise: T) -> T:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else otherwise


def choice_of(finding: Finding, manifest: str | None = None) -> str | None:
    """The Blueprint field to change for a finding about the choices, or about their manifest."""
    if not finding.document:
        flags = {option.flag or name: name for name, option in OPTIONS.items()}
        return flags.get(finding.path)
    kind, _, name = finding.document.partition("/")
    if kind == "SSHCredential":
        return "ssh_public_key"
    if field := re.fullmatch(r"spec\.subnets\[\d+\]\.(cidr|id|egress|type)", finding.path):
        return SUBNET_FIELDS[field[1]]
    if NAT_GATEWAY_ZONE in finding.path:
        return "single_nat_gateway"
    role = _roles(manifest).get(name, "Node") if kind == "InstanceGroup" else ""
    paths = {option.path: name for name, option in OPTIONS.items() if option.path} | OTHER_PATHS
    for known in sorted(paths, key=len, reverse=True):
        known_role, _, path = known.rpartition(":")
        if known_role == role and (not path or within(finding.path, path)):
            return paths[known]
    return None


@lru_cache(maxsize=1)  # a page asks about each finding of one manifest
def _roles(manifest: str | None) -> dict[str, str]:
    groups = ManifestTree.of(manifest).of_kind("InstanceGroup") if manifest else []
    return {name_of(group): role_of(group) for group in groups}
