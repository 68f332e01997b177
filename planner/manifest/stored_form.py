"""kops doesn't store a spec as it was written. These are the changes that mean nothing."""

import re
from typing import Any

from planner.manifest.units import quantity, seconds

# By the field that holds them, those where kops takes false or 0 for "not set", and drops it.
_OMITTED_IF_ZERO = {
    "accessLog": "interval",
    "awsEBSCSIDriver": "hostNetwork",
    "awsLoadBalancerController": "enableShield enableWAF enableWAFv2",
    "calico": "allowIPForwarding bpfEnabled bpfKubeProxyIptablesCleanupEnabled "
    "prometheusGoMetricsEnabled prometheusMetricsEnabled prometheusMetricsPort "
    "prometheusProcessMetricsEnabled typhaPrometheusMetricsEnabled typhaPrometheusMetricsPort "
    "typhaReplicas",
    "cilium": "agentPrometheusPort autoDirectNodeRoutes bpfCTGlobalAnyMax bpfCTGlobalTCPMax "
    "bpfLBMapMax bpfLBSock bpfLBSockHostNSOnly bpfNATGlobalMax bpfNeighGlobalMax bpfPolicyMapMax "
    "debug disableEndpointCRD enableEncryption enableHostReachableServices enableNodePort "
    "enablePrometheusMetrics enableServiceTopology etcdManaged nodeEncryption preallocateBPFMaps "
    "toFqdnsEnablePoller",
    "cloudControllerManager": "logLevel",
    "cni": "usesSecondaryIP",
    "containerd": "installCriCtl installNerdCtl selinuxEnabled skipInstall "
    "useECRCredentialsForMirrors",
    "dcgmExporter": "enabled",
    "externalDns": "disable",
    "fileAssets": "isBase64",
    "hooks": "useRawManifest",
    "iam": "allowContainerRegistry legacy",
    "karpenter": "enabled",
    "kubeAPIServer": "deleteCollectionWorkers logLevel maxMutatingRequestsInflight "
    "maxRequestsInflight securePort",
    "kubeControllerManager": "logLevel",
    "kubeDNS": "cacheMaxConcurrent cacheMaxSize replicas",
    "kubeProxy": "logLevel",
    "kubeScheduler": "burst logLevel",
    "kubelet": "evictionMaxPodGracePeriod nvidiaGPUs",
    "loadBalancer": "useForInternalApi",
    "masterKubelet": "evictionMaxPodGracePeriod nvidiaGPUs",
    "podIdentityWebhook": "enabled replicas",
    "serviceAccountIssuerDiscovery": "enableAWSOIDCProvider",
    "snapshotController": "installDefaultClass",
    "warmPool": "enableLifecycleHook minSize",
}
_NO_LONGER_STORED = re.compile(
    r"spec\.(masterInternalName|topology\.(masters|nodes)|etcdClusters\.enable(EtcdTLS|TLSAuth))"
)
_FILLED_IN = {"spec.topology.dns.type": "Public", "spec.networking.flannel.backend": "udp"}
# Where an empty block turns something on, and where an empty text is a value.
_EMPTY_BLOCK = re.compile(
    r"spec\.((networking|authentication|api)\.\w+|authorization\.alwaysAllow|topology\.bastion"
    r"|warmPool|mixedInstancesPolicy)"
)
_EMPTY_TEXT = re.compile(r"spec\.sshKeyName|.*([lL]abels|environment|Annotations)\..*")
_FREE_TEXT = re.compile(r".*([lL]abels|environment|Annotations|env|name|content)(\..*)?")


def as_stored(path: str, value: Any) -> Any:
    """Equal for values that kops stores alike; None for "not set". `path` has no list indices."""
    *_, parent, name = f".{path}".split(".")
    if _NO_LONGER_STORED.fullmatch(path) or _FILLED_IN.get(path, ...) == value:
        return None
    if isinstance(value, dict):
        stored = {key: as_stored(f"{path}.{key}", item) for key, item in value.items()}
        kept = {key: item for key, item in stored.items() if item is not None}
        return kept if kept or _EMPTY_BLOCK.fullmatch(path) else None
    if isinstance(value, list):
        return [as_stored(path, item) for item in value if item is not None] or None
    if value == "":
        return value if _EMPTY_TEXT.fullmatch(path) else None
    if value == 0 and name in _OMITTED_IF_ZERO.get(parent, "").split():
        return None
    if value == "ControlPlane" and name in ("role", "roles"):
        return "Master"
    if not isinstance(value, str) or _FREE_TEXT.fullmatch(path):
        return value
    if name.endswith(("Request", "Limit")):  # 0.5 becomes 500m
        return round(amount, 6) if (amount := quantity(value)) is not None else value
    whole_seconds = seconds(value) if "ms" not in value and "." not in value else None
    return value if whole_seconds is None else f"{whole_seconds}s"  # 1h becomes 1h0m0s
