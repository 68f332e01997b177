"""The manifest's plain settings that follow from the choices. None means that a field is absent."""

from typing import Any

from planner.blueprint.choices import DEFAULT_MACHINE, Blueprint, Words
from planner.blueprint.diff import BlueprintDiff
from planner.blueprint.manifest_tree import ManifestTree, YamlMap, branch, get, merge, text
from planner.manifest.identity import CLUSTER_LABEL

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


def write_key(tree: ManifestTree, diff: BlueprintDiff) -> None:
    if not diff.touches("ssh_public_key"):
        return
    key = diff.after.ssh_public_key
    credential = next(iter(tree.of_kind("SSHCredential")), None)
    if credential and key:
        branch(credential, "spec")["publicKey"] = key
    elif credential:
        tree.remove(credential)
    elif key:
        tree.add("SSHCredential", "admin", {"publicKey": key})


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
    components = {name: _present(featureGates=gates or None) for name in GATED_COMPONENTS}
    if choices.networking.startswith("cilium") or choices.networking == "kube-router":
        components["kubeProxy"]["enabled"] = False  # they do its work
    discovery = _under(choices.discovery_store, choices.name)
    ssh_access = choices.admin_access if choices.ssh_access is None else choices.ssh_access
    bastion = {"bastionPublicName": f"bastion.{choices.name}"}
    return _present(
        cloudProvider="aws",
        kubernetesVersion=choices.kubernetes_version or None,
        channel=choices.channel or None,
        configBase=_under(choices.state, choices.name),
        cloudLabels=choices.cloud_labels or None,
        api=_api(choices),
        kubernetesApiAccess=list(choices.admin_access),
        sshAccess=list(ssh_access),
        dnsZone=choices.dns_zone or None,
        masterPublicName=choices.api_public_name or None,
        topology=_present(
            dns={"type": choices.dns_type.capitalize()},
            bastion=bastion if choices.bastion and choices.has_records else None,
        ),
        authorization={"alwaysAllow" if choices.authorization == "AlwaysAllow" else "rbac": {}},
        iam=_present(
            allowContainerRegistry=True,
            legacy=False,
            useServiceAccountExternalPermissions=True if discovery else None,
        ),
        serviceAccountIssuerDiscovery=discovery
        and {"discoveryStore": discovery, "enableAWSOIDCProvider": True},
        karpenter={"enabled": True} if choices.instance_manager == "karpenter" else None,
        kubelet=_present(anonymousAuth=False, featureGates=gates or None),
        **{name: settings or None for name, settings in components.items()},
        cloudControllerManager={} if choices.ipv6 else None,
        networking=PROVIDERS.get(choices.networking, {choices.networking: {}}),
        nonMasqueradeCIDR="::/0" if choices.ipv6 else "100.64.0.0/10",
        networkID=choices.network_id or None,
        DisableSubnetTags=choices.disable_subnet_tags or None,
    )


def group_settings(choices: Blueprint, role: str) -> YamlMap:
    """What all groups of a role have in common."""
    prefix = {"Master": "control_plane", "Node": "node", "Bastion": "bastion"}[role]

    def chosen(choice: str) -> Any:
        return getattr(choices, f"{prefix}_{choice}", None) or None

    return _present(
        **(machine_settings(choices.control_plane_size) if role == "Master" else {}),
        image=chosen("image") or choices.image or None,
        rootVolumeSize=chosen("volume_size"),
        rootVolumeType=chosen("volume_type"),
        tenancy=chosen("tenancy"),
        additionalSecurityGroups=list(chosen("security_groups") or ()) or None,
        associatePublicIp=choices.associate_public_ip,
    )


def machine_settings(types: Words) -> YamlMap:
    return _present(
        machineType=types[0] if types else DEFAULT_MACHINE,
        mixedInstancesPolicy={"instances": list(types)} if len(types) > 1 else None,
    )


def _api(choices: Blueprint) -> YamlMap:
    if choices.api_balancer == "none":
        return {"dns": {}}
    balancer = {"class": "Network", "type": choices.api_balancer.capitalize()}
    return {"loadBalancer": balancer | _present(sslCertificate=choices.api_ssl_certificate or None)}


def _under(store: str, name: str) -> str | None:
    return f"{store.rstrip('/')}/{name}" if store else None


def _present(**fields: Any) -> YamlMap:
    return {name: value for name, value in fields.items() if value is not None}
