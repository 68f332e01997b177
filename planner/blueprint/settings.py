"""The manifest's plain settings that follow from the choices. None means that a field is absent."""

from functools import reduce

from planner.blueprint.choices import (
    ADDONS,
    DEFAULT_INSTANCE_TYPE,
    ON_ONCE_STATED,
    PATHS,
    ROLE_CHOICES,
    Blueprint,
    Words,
)
from planner.blueprint.diff import BlueprintDiff
from planner.blueprint.manifest_tree import ManifestTree, YamlMap, branch, get, merge, text
from planner.manifest.identity import CLUSTER_LABEL

MIXED = "mixedInstancesPolicy"
GATED_COMPONENTS = ("kubeAPIServer", "kubeControllerManager", "kubeProxy", "kubeScheduler")
PROVIDERS: dict[str, YamlMap | None] = {
    "": None,
    "cilium": {"cilium": {"enableNodePort": True}},
    "cilium-eni": {"cilium": {"enableNodePort": True, "ipam": "eni"}},
    "cilium-etcd": {"cilium": {"enableNodePort": True, "etcdManaged": True}},
    "flannel": {"flannel": {"backend": "vxlan"}},
    "flannel-udp": {"flannel": {"backend": "udp"}},
    "kube-router": {"kuberouter": {}},
}
# Where a cluster's own name is written out.
NAMED_FIELDS = (
    "configBase",
    "keyStore",
    "secretStore",
    "masterPublicName",
    "masterInternalName",
    "topology.bastion.bastionPublicName",
    "serviceAccountIssuerDiscovery.discoveryStore",
    "serviceAccountIssuerDiscovery.discoveryService.url",
)


def write_settings(tree: ManifestTree, diff: BlueprintDiff) -> None:
    before = diff.before
    if before is None:
        tree.cluster["metadata"]["name"] = diff.after.name
    elif diff.touches("name"):
        rename(tree, diff.after.name)
    merge(tree.spec, cluster_settings(before) if before else {}, cluster_settings(diff.after))
    for name in ADDONS:
        if (wanted := getattr(diff.after, name)) != bool(before and getattr(before, name)):
            _switch_addon(tree.spec, name, wanted)


def _switch_addon(spec: YamlMap, name: str, wanted: bool) -> None:
    """One that is turned off keeps its other settings."""
    block = branch(spec, PATHS[name])
    block["enabled"] = wanted
    if not wanted and len(block) == 1 and name != ON_ONCE_STATED:
        del spec[PATHS[name]]


def write_key(tree: ManifestTree, diff: BlueprintDiff) -> None:
    if not diff.touches("ssh_public_key"):
        return
    key = diff.after.ssh_public_key
    credential = next(iter(tree.of_kind("SSHCredential")), None)
    if credential and key:
        branch(credential, "spec")[PATHS["ssh_public_key"]] = key
    elif credential:
        tree.remove(credential)
    elif key:
        tree.add("SSHCredential", "admin", {PATHS["ssh_public_key"]: key})


def rename(tree: ManifestTree, name: str) -> None:
    old = tree.name
    branch(tree.cluster, "metadata")["name"] = name
    for document in tree.documents:
        labels = get(document, "metadata.labels")
        if isinstance(labels, dict) and CLUSTER_LABEL in labels:
            labels[CLUSTER_LABEL] = name
    for path in NAMED_FIELDS:
        head, found, tail = text(tree.spec, path).rpartition(old or name)
        if found:
            parent, _, key = f"spec.{path}".rpartition(".")
            get(tree.cluster, parent)[key] = head + name + tail


def cluster_settings(choices: Blueprint) -> YamlMap:
    gates = {
        gate.lstrip("+-"): "false" if gate.startswith("-") else "true"
        for gate in choices.kubernetes_feature_gates
    }
    replaces_proxy = choices.networking.startswith("cilium") or choices.networking == "kube-router"
    discovery = _under(choices.discovery_store, choices.name)
    ssh_access = choices.admin_access if choices.ssh_access is None else choices.ssh_access
    bastion = {"bastionPublicName": f"bastion.{choices.name}"}
    authorization = "alwaysAllow" if choices.authorization == "AlwaysAllow" else "rbac"
    has_balancer = choices.api_balancer != "none"
    balancer = {"class": "Network", "type": choices.api_balancer.capitalize()}
    settings = {
        "cloudProvider": "aws",
        **_as_chosen(choices, "kubernetes_version", "channel"),
        PATHS["state"]: _under(choices.state, choices.name),
        **_as_chosen(choices, "cloud_labels"),
        PATHS["api_loadbalancer_type"]: {"loadBalancer": balancer} if has_balancer else {"dns": {}},
        **(_as_chosen(choices, "api_ssl_certificate") if has_balancer else {}),
        PATHS["admin_access"]: list(choices.admin_access),
        PATHS["ssh_access"]: list(ssh_access),
        **_as_chosen(choices, "dns_zone", "api_public_name"),
        PATHS["dns"]: {"type": choices.dns_type.capitalize()},
        PATHS["bastion"]: bastion if choices.bastion and choices.has_records else None,
        PATHS["authorization"]: {authorization: {}},
        "iam": {"allowContainerRegistry": True, "legacy": False},
        "iam.useServiceAccountExternalPermissions": True if discovery else None,
        PATHS["discovery_store"]: discovery
        and {"discoveryStore": discovery, "enableAWSOIDCProvider": True},
        f"{PATHS['instance_manager']}.enabled": choices.instance_manager == "karpenter" or None,
        "kubelet.anonymousAuth": False,
        PATHS["kubernetes_feature_gates"]: gates or None,
        **{f"{name}.featureGates": gates or None for name in GATED_COMPONENTS},
        "kubeProxy.enabled": False if replaces_proxy else None,
        "cloudControllerManager": {} if choices.ipv6 else None,
        PATHS["networking"]: PROVIDERS.get(choices.networking, {choices.networking: {}}),
        PATHS["ipv6"]: "::/0" if choices.ipv6 else "100.64.0.0/10",
        **_as_chosen(choices, "network_id", "disable_subnet_tags"),
    }
    return _nested(settings)


def group_settings(choices: Blueprint, role: str) -> YamlMap:
    """What all instance groups of a role have in common."""
    settings = _as_chosen(choices, *ROLE_CHOICES[role])
    settings[PATHS["node_image"]] = settings[PATHS["node_image"]] or choices.image or None
    settings[PATHS["associate_public_ip"]] = choices.associate_public_ip
    return _nested(settings)


def write_instance_types(spec: YamlMap, types: Words) -> None:
    """Both machineType, which may list several, and a mixed instances policy name them."""
    types = types or (DEFAULT_INSTANCE_TYPE,)
    spec["machineType"] = types[0]
    policy = get(spec, MIXED)
    has_options = isinstance(policy, dict) and policy.keys() - {"instances"}
    if types[1:] or (has_options and "instances" in policy):
        mixed_policy(spec)["instances"] = list(types)
    elif not has_options:
        spec.pop(MIXED, None)


def all_spot(spec: YamlMap) -> bool:
    """Without a mixed instances policy, maxPrice asks for Spot instances only."""
    return get(spec, MIXED) is None and bool(text(spec, "maxPrice"))


def mixed_policy(spec: YamlMap) -> YamlMap:
    """The group's mixed instances policy. A new one keeps a Spot group on Spot."""
    if all_spot(spec):
        spec[MIXED] = {"onDemandAboveBase": 0}
    return branch(spec, MIXED)


def _as_chosen(choices: Blueprint, *names: str) -> YamlMap:
    """Choices that the manifest stores as they are, by path. An empty one is absent."""
    values = ((PATHS[name], getattr(choices, name) or None) for name in names)
    return {path: list(value) if isinstance(value, tuple) else value for path, value in values}


def _under(store: str, name: str) -> str | None:
    return f"{store.rstrip('/')}/{name}" if store else None


def _nested(by_path: YamlMap) -> YamlMap:
    settings: YamlMap = {}
    for path, value in by_path.items():
        if value is not None:
            *parents, key = path.split(".")
            reduce(branch, parents, settings)[key] = value
    return settings
