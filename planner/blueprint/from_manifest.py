"""The choices that a manifest shows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

from planner.blueprint.choices import NETWORKING, OPTIONS, Blueprint, Words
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
    words,
)
from planner.blueprint.network import MAIN, first_in_each_zone, own_blocks
from planner.blueprint.nodes import machine_types, node_groups_of
from planner.findings import Finding
from planner.manifest.report import within

T = TypeVar("T")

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
    gates = pairs(spec, "kubelet.featureGates")
    choices = Blueprint(
        name=tree.name,
        kubernetes_version=text(spec, "kubernetesVersion"),
        cloud_labels=pairs(spec, "cloudLabels"),
        state=text(spec, "configBase").rstrip("/").removesuffix(f"/{tree.name}"),
        discovery_store=text(spec, "serviceAccountIssuerDiscovery.discoveryStore").removesuffix(
            f"/{tree.name}"
        ),
        kubernetes_feature_gates=tuple(
            f"-{gate}" if on.lower() == "false" else gate for gate, on in gates.items()
        ),
        channel=text(spec, "channel"),
        **_network(tree),
        **_access(tree),
        **_machines(tree),
    )
    balancer = _balancer(spec)
    if balancer != "none" or choices.api_balancer != "none":
        choices = choices.model_copy(update={"api_loadbalancer_type": balancer})
    return choices


def _network(tree: ManifestTree) -> dict[str, Any]:
    spec, subnets = tree.spec, tree.subnets
    private = any(text(subnet, "type") in ("Private", "DualStack") for subnet in subnets)
    main = first_in_each_zone(subnets, MAIN)
    zones = tuple(dict.fromkeys(filter(None, (text(subnet, "zone") for subnet in subnets))))
    inside = first_in_each_zone(subnets, ("Private",) if private else MAIN)
    by_zone = {text(subnet, "zone"): text(subnet, "egress") for subnet in inside}
    egress = tuple(by_zone.get(zone, "") for zone in zones)
    ranges = (text(spec, "networkCIDR"), *words(spec, "additionalNetworkCIDRs"))
    return {
        "zones": zones,
        "topology": "private" if private else "public",
        "network_id": text(spec, "networkID"),
        "network_cidr": ranges if ranges[0] else (),
        "subnets": _ids(main),
        "utility_subnets": _ids(first_in_each_zone(subnets, ("Utility",))),
        "subnet_cidrs": own_blocks(tree),
        "egress": egress if len(set(egress)) > 1 else tuple(filter(None, egress[:1])),
        "networking": _networking(spec),
        "ipv6": text(spec, "nonMasqueradeCIDR") == "::/0",
        "disable_subnet_tags": bool(switch(spec, "DisableSubnetTags")),
    }


def _ids(subnets: list[YamlMap]) -> Words:
    return tuple(filter(None, (text(subnet, "id") for subnet in subnets)))


def _networking(spec: YamlMap) -> str:
    if text(spec, "networking.cilium.ipam") == "eni":
        return "cilium-eni"
    if switch(spec, "networking.cilium.etcdManaged"):
        return "cilium-etcd"
    if text(spec, "networking.flannel.backend") == "udp":
        return "flannel-udp"
    names = [name.replace("kuberouter", "kube-router") for name in pairs(spec, "networking")]
    return next((name for name in names if name in NETWORKING), names[0] if names else "")


def _balancer(spec: YamlMap) -> str:
    if get(spec, "api.loadBalancer") is not None:
        return text(spec, "api.loadBalancer.type").lower() or "public"
    implied = (
        text(spec, "topology.masters") == "private" or text(spec, "topology.dns.type") == "None"
    )
    return "public" if implied and get(spec, "api.dns") is None else "none"


def _access(tree: ManifestTree) -> dict[str, Any]:
    spec = tree.spec
    open_to_all = get(spec, "authorization.alwaysAllow") is not None
    groups = tree.of_kind("InstanceGroup")
    return {
        "dns": text(spec, "topology.dns.type").lower() or "public",
        "dns_zone": text(spec, "dnsZone"),
        "admin_access": words(spec, "kubernetesApiAccess"),
        "ssh_access": words(spec, "sshAccess"),
        "bastion": bool(tree.groups("Bastion")),
        "ssh_public_key": next(
            (text(key, "spec.publicKey").strip() for key in tree.of_kind("SSHCredential")), ""
        ),
        "api_public_name": text(spec, "masterPublicName"),
        "api_ssl_certificate": text(spec, "api.loadBalancer.sslCertificate"),
        "authorization": "AlwaysAllow" if open_to_all else "RBAC",
        "associate_public_ip": _common(groups, switch, "spec.associatePublicIp"),
    }


def _machines(tree: ManifestTree) -> dict[str, Any]:
    control_plane, nodes = tree.groups("Master"), node_groups_of(tree)
    image = _common(tree.of_kind("InstanceGroup"), text, "spec.image")
    etcd = entries(tree.spec, "etcdClusters")
    members = [member for cluster in etcd for member in entries(cluster, "etcdMembers")]
    choices: dict[str, Any] = {
        "control_plane_count": len(control_plane),
        "control_plane_zones": _control_plane_zones(tree),
        "control_plane_size": _only(map(machine_types, control_plane), ()),
        "node_count": sum(group.min_size for group in nodes),
        "node_size": _only((group.machine_types for group in nodes), ()),
        "node_groups": nodes,
        "image": image,
        "bastion_image": "" if image else _common(tree.groups("Bastion"), text, "spec.image"),
        "etcd_clusters": tuple(text(cluster, "name") for cluster in etcd),
        "etcd_storage_type": _common(members, text, "volumeType"),
        "encrypt_etcd_storage": _common(members, switch, "encryptedVolume") is not False,
        "instance_manager": "karpenter"
        if switch(tree.spec, "karpenter.enabled")
        else "cloudgroups",
    }
    for prefix, groups in (("control_plane", control_plane), ("node", tree.groups("Node"))):
        choices |= {
            f"{prefix}_image": "" if image else _common(groups, text, "spec.image"),
            f"{prefix}_volume_size": _common(groups, number, "spec.rootVolumeSize"),
            f"{prefix}_volume_type": _common(groups, text, "spec.rootVolumeType"),
            f"{prefix}_tenancy": _common(groups, text, "spec.tenancy"),
            f"{prefix}_security_groups": _common(groups, words, "spec.additionalSecurityGroups"),
        }
    return choices


def _control_plane_zones(tree: ManifestTree) -> Words:
    """Empty if the nodes take the cluster's zones in turn."""
    used = [zone for group in tree.groups("Master") for zone in tree.zones_of(group)[:1]]
    zones = list(dict.fromkeys(filter(None, (text(subnet, "zone") for subnet in tree.subnets))))
    in_turn = [zones[index % len(zones)] for index in range(len(used))]
    return () if Counter(used) == Counter(in_turn) else tuple(dict.fromkeys(used))


def _common(documents: list[YamlMap], read: Callable[[Any, str], T], path: str) -> T:
    """The value that all have, or else what `read` gives for an absent one."""
    return _only((read(data, path) for data in documents), read(None, path))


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
