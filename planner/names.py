"""The names and tags that kops gives, which users' billing, monitoring and controllers look for."""

import base64
import re
from collections.abc import Iterable

CLUSTER_TAG_PREFIX = "kubernetes.io/cluster/"
LEGACY_TAG = "KubernetesCluster"
MANAGED_TAG = "sheerplan/managed"
# Users edit the Name tag in the console. This one keeps a renamed resource from being recreated.
NAME_TAG = "sheerplan/name"
# IAM's names are global, so a cluster of the same name in another region would find these.
REGION_TAG = "sheerplan/region"
AUTOSCALER_TAG = "k8s.io/cluster-autoscaler/"
GROUP_TAG = "kops.k8s.io/instancegroup"

# Tags that the cluster's own controllers put on what they create.
CONTROLLER_TAGS = (
    "kubernetes.io/service-name",
    "kubernetes.io/created-for/",
    "ebs.csi.aws.com/cluster",
    "CSIVolumeName",
    "service.k8s.aws/",
    "ingress.k8s.aws/",
    "elbv2.k8s.aws/",
    "karpenter.sh/node",
    "karpenter.k8s.aws/",
    "node.k8s.amazonaws.com/",
    "io.cilium/",
)
# Controllers that name the cluster in a tag of their own, and may not set the usual one. Users
# set that tag too, to give the controller access, so each has the tags that only it adds.
CONTROLLER_CLUSTER_TAGS = {
    "elbv2.k8s.aws/cluster": (
        "elbv2.k8s.aws/resource",
        *(
            f"{api}.k8s.aws/{key}"
            for api in ("ingress", "service")
            for key in ("stack", "resource")
        ),
        "gateway.k8s.aws",
    ),
    "cluster.k8s.amazonaws.com/name": ("node.k8s.amazonaws.com/",),
    "io.cilium/cluster-name": ("io.cilium/cilium-managed",),
}
# How the CNI plugins' descriptions of their network interfaces begin.
CNI_DESCRIPTIONS = ("aws-K8S-", "Cilium-CNI")

# A region becomes part of the host that Sheerplan calls, so nothing else may pass for one.
REGION = r"[a-z]{2,4}(?:-[a-z]{1,12}){1,3}-[0-9]{1,2}(?![0-9])"
ZONE = re.compile(rf"({REGION})(?:[a-z]|-[-a-z0-9]+)")

IAM_PREFIXES = {"Master": "masters", "Node": "nodes", "Bastion": "bastions"}


def cluster_tag(cluster: str) -> str:
    return CLUSTER_TAG_PREFIX + cluster


def has_controller_tag(keys: Iterable[str]) -> bool:
    return any(key.startswith(CONTROLLER_TAGS) or key in CONTROLLER_CLUSTER_TAGS for key in keys)


def asg_name(cluster: str, group: str, role: str) -> str:
    return f"{group}.masters.{cluster}" if role == "Master" else f"{group}.{cluster}"


def iam_name(cluster: str, prefix: str) -> str:
    return shortened(f"{prefix}.{cluster}", 64)


def service_account_role(cluster: str, namespace: str, name: str) -> str:
    return iam_name(cluster, f"{name}.{namespace}.sa".replace("*", "wildcard"))


def elb_name(cluster: str, prefix: str) -> str:
    """For load balancers and target groups: 32 characters without dots, always with a hash."""
    name = f"{prefix}-{cluster.replace('.', '-')}"
    stem = "-".join(filter(None, name[:25].split("-")))
    return f"{stem}-{short_hash(name)}"


def autoscaler_tags(cluster: str) -> dict[str, str]:
    """The cluster autoscaler finds its Auto Scaling groups by these."""
    return {f"{AUTOSCALER_TAG}enabled": "true", shortened(AUTOSCALER_TAG + cluster, 127): "owned"}


def lifecycle_hook(group: str) -> str:
    return f"{group}-NTHLifecycleHook"


def termination_queue(cluster: str) -> str:
    return f"{shortened(cluster.replace('.', '-'), 75)}-nth"


def event_rule(cluster: str, event: str) -> str:
    return f"{shortened(cluster, 40)}-{event}"


def shortened(name: str, limit: int) -> str:
    return name if len(name) <= limit else f"{name[: limit - 7]}-{short_hash(name)}"


def short_hash(text: str) -> str:
    """32-bit FNV-1a, so that shortened names equal those of a cluster that kops built."""
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return base64.b32hexencode(value.to_bytes(4)).decode().lower()[:6]


def partition(region: str) -> str:
    """The second field of the ARNs in this region: aws, aws-us-gov, aws-cn or aws-eusc."""
    prefixes = {"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc"}
    return next((name for prefix, name in prefixes.items() if region.startswith(prefix)), "aws")


def as_choice(text: str) -> str:
    """The form in which a text is matched with a field's choices. One role has two names."""
    word = re.sub(r"[-_ ]", "", text.lower())
    return "master" if word == "controlplane" else word
