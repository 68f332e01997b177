"""Every version that instances install. docs/addons.md says where each was read."""

import re
from dataclasses import dataclass, replace

from planner.boot.node.settings import Chart, Download, Tool


@dataclass(frozen=True)
class Minor:
    cloud_controller: str
    autoscaler: str
    cilium: int  # its minor version
    cert_manager: str
    etcd_tools: str
    authentication_api: str
    # etcd 3.6 is safe to reach only from 3.5.26, which is newer than kubeadm's choice.
    etcd_image: tuple[str, str] | None = None


_ETCD_35 = ("quay.io/coreos", "v3.5.26")
MINORS = {
    32: Minor("v1.32.5", "v1.32.7", 18, "v1.20.3", "3.5.25", "v1beta1", _ETCD_35),
    33: Minor("v1.33.0", "v1.33.5", 18, "v1.20.3", "3.5.25", "v1beta1", _ETCD_35),
    34: Minor("v1.34.0", "v1.34.4", 19, "v1.20.3", "3.6.5", "v1"),
    35: Minor("v1.35.2", "v1.35.1", 20, "v1.21.1", "3.6.5", "v1"),
    36: Minor("v1.36.1", "v1.36.0", 20, "v1.21.1", "3.6.5", "v1"),
}

_SIGS = "https://kubernetes-sigs.github.io"
CLOUD_CONTROLLER = Chart(
    repository="https://kubernetes.github.io/cloud-provider-aws",
    name="aws-cloud-controller-manager",
    version="0.0.10",
)
EBS_CSI = Chart(
    repository=f"{_SIGS}/aws-ebs-csi-driver", name="aws-ebs-csi-driver", version="2.59.0"
)
CILIUM = Chart(repository="https://helm.cilium.io", name="cilium", version="")
CILIUM_VERSIONS = {18: "1.18.12", 19: "1.19.6", 20: "1.20.0"}
CALICO = Chart(
    repository="https://docs.tigera.io/calico/charts",
    name="tigera-operator",
    version="v3.31.5",
    namespace="tigera-operator",
)
AMAZON_VPC = Chart(
    repository="https://aws.github.io/eks-charts", name="aws-vpc-cni", version="1.23.2"
)
FLANNEL = Chart(
    repository="https://flannel-io.github.io/flannel", name="flannel", version="v0.28.9"
)
AUTOSCALER = Chart(
    repository="https://kubernetes.github.io/autoscaler",
    name="cluster-autoscaler",
    version="9.59.0",
)
TERMINATION_HANDLER = Chart(
    repository="",
    name="oci://public.ecr.aws/aws-ec2/helm/aws-node-termination-handler",
    version="0.27.6",
)
METRICS_SERVER = Chart(
    repository=f"{_SIGS}/metrics-server", name="metrics-server", version="3.13.1"
)
CERT_MANAGER = Chart(repository="https://charts.jetstack.io", name="cert-manager", version="")
LOAD_BALANCER_CONTROLLER = Chart(
    repository="https://aws.github.io/eks-charts",
    name="aws-load-balancer-controller",
    version="3.3.0",
)
POD_IDENTITY_IMAGE = "public.ecr.aws/eks/amazon-eks-pod-identity-webhook:v0.6.17"
NODE_CACHE_IMAGE = "registry.k8s.io/dns/k8s-dns-node-cache:1.26.8"

HELM, REGISTRY_HELPER, CNI_PLUGINS = "3.19.0", "1.31.7", "1.9.1"
REGISTRY_HELPER_PATH = "/usr/local/lib/ecr/ecr-credential-provider"
_SHA256 = {
    f"helm {HELM}": {
        "amd64": "a7f81ce08007091b86d8bd696eb4d86b8d0f2e1b9f6c714be62f82f96a594496",
        "arm64": "440cf7add0aee27ebc93fada965523c1dc2e0ab340d4348da2215737fc0d76ad",
    },
    f"cni {CNI_PLUGINS}": {
        "amd64": "b98f74a0f8522f0a83867178729c1aa70f2158f90c45a2ca8fa791db1c76b303",
        "arm64": "56171987d3947707c3563db2f4001bccaf50fd63468611b9f3cbecb1375ee7ec",
    },
    "etcd 3.5.25": {
        "amd64": "168af82b59772e1811a9af7b358d42f5c6df44e0d9767afb006ecf12c4bbd607",
        "arm64": "419dce0b679df31cc45201ef2449b7a6a48e9d241af01741957c9ac86a35badc",
    },
    "etcd 3.6.5": {
        "amd64": "66bad39ed920f6fc15fd74adcb8bfd38ba9a6412f8c7852d09eb11670e88cac3",
        "arm64": "7010161787077b07de29b15b76825ceacbbcedcb77fe2e6832f509be102cab6b",
    },
    f"ecr {REGISTRY_HELPER}": {
        "amd64": "7644623e4ec9ad443ab352a8a5800a5180ee28741288be805286ba72bb8e7164",
        "arm64": "1980e3a038cb16da48a137743b31fb81de6c0b59fa06c206c2bc20ce0a52f849",
    },
}


@dataclass(frozen=True, order=True)
class Version:
    minor: int
    patch: int

    @classmethod
    def of(cls, text: str | None) -> "Version | None":
        """Also from the forms that kops takes: v1.34.1, 1.34, or a release's URL."""
        release = (text or "").rstrip("/").rpartition("/")[2]
        match = re.match(r"[vV]?1\.([0-9]{1,3})(?:\.([0-9]{1,4}))?(?![0-9])", release)
        return cls(int(match[1]), int(match[2] or 0)) if match else None

    @property
    def pins(self) -> Minor:
        """For a version outside the table, the nearest row."""
        return MINORS[min(max(self.minor, min(MINORS)), max(MINORS))]

    def __str__(self) -> str:
        return f"1.{self.minor}.{self.patch}"


def control_plane_tools(version: Version) -> tuple[Tool, ...]:
    etcd = version.pins.etcd_tools
    stem = f"etcd-v{etcd}-linux-ARCH"
    url = f"https://github.com/etcd-io/etcd/releases/download/v{etcd}/{stem}.tar.gz"
    return (
        _tool("/usr/local/bin/etcdctl", f"etcd {etcd}", url, f"{stem}/etcdctl"),
        _tool("/usr/local/bin/etcdutl", f"etcd {etcd}", url, f"{stem}/etcdutl"),
    )


def helm() -> Tool:
    url = f"https://get.helm.sh/helm-v{HELM}-linux-ARCH.tar.gz"
    return _tool("/usr/local/bin/helm", f"helm {HELM}", url, "linux-ARCH/helm")


def cni_plugins() -> Tool:
    release = f"https://github.com/containernetworking/plugins/releases/download/v{CNI_PLUGINS}"
    url = f"{release}/cni-plugins-linux-ARCH-v{CNI_PLUGINS}.tgz"
    tool = _tool("/opt/cni/bin/loopback", f"cni {CNI_PLUGINS}", url, "loopback")
    return replace(tool, whole_archive=True)


def registry_helper() -> Tool:
    folder = f"https://artifacts.k8s.io/binaries/cloud-provider-aws/v{REGISTRY_HELPER}/linux/ARCH"
    url = f"{folder}/ecr-credential-provider-linux-ARCH"
    return _tool(REGISTRY_HELPER_PATH, f"ecr {REGISTRY_HELPER}", url)


def _tool(path: str, release: str, url: str, member: str | None = None) -> Tool:
    downloads = {
        arch: Download(
            url=url.replace("ARCH", arch),
            sha256=digest,
            member=member and member.replace("ARCH", arch),
        )
        for arch, digest in _SHA256[release].items()
    }
    return Tool(path=path, downloads=downloads)
