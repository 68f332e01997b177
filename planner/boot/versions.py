"""Every version that instances install. docs/addons.md says where each was read."""

import re
from dataclasses import dataclass

from planner.boot.node.settings import Chart, Download, Tool


@dataclass(frozen=True)
class Minor:
    cloud_controller: str
    etcd_tools: str
    authentication_api: str
    # etcd 3.6 is safe to reach only from 3.5.26, which is newer than kubeadm's choice.
    etcd_image: tuple[str, str] | None = None


_ETCD_35 = ("quay.io/coreos", "v3.5.26")
MINORS = {
    32: Minor("v1.32.5", "3.5.25", "v1beta1", _ETCD_35),
    33: Minor("v1.33.0", "3.5.25", "v1beta1", _ETCD_35),
    34: Minor("v1.34.0", "3.6.5", "v1"),
    35: Minor("v1.35.2", "3.6.5", "v1"),
    36: Minor("v1.36.1", "3.6.5", "v1"),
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
CILIUM = Chart(repository="https://helm.cilium.io", name="cilium", version="1.18.12")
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
NODE_CACHE_IMAGE = "registry.k8s.io/dns/k8s-dns-node-cache:1.26.8"

HELM, REGISTRY_HELPER = "3.19.0", "1.31.7"
REGISTRY_HELPER_PATH = "/usr/local/lib/ecr/ecr-credential-provider"
_SHA256 = {
    f"helm {HELM}": {
        "amd64": "a7f81ce08007091b86d8bd696eb4d86b8d0f2e1b9f6c714be62f82f96a594496",
        "arm64": "440cf7add0aee27ebc93fada965523c1dc2e0ab340d4348da2215737fc0d76ad",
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
        """For a version that can only be previewed, the nearest row."""
        return MINORS[min(max(self.minor, min(MINORS)), max(MINORS))]

    def __str__(self) -> str:
        return f"1.{self.minor}.{self.patch}"


def control_plane_tools(version: Version) -> tuple[Tool, ...]:
    etcd = version.pins.etcd_tools
    stem = f"etcd-v{etcd}-linux-ARCH"
    url = f"https://github.com/etcd-io/etcd/releases/download/v{etcd}/{stem}.tar.gz"
    helm = f"https://get.helm.sh/helm-v{HELM}-linux-ARCH.tar.gz"
    return (
        _tool("/usr/local/bin/helm", f"helm {HELM}", helm, "linux-ARCH/helm"),
        _tool("/usr/local/bin/etcdctl", f"etcd {etcd}", url, f"{stem}/etcdctl"),
        _tool("/usr/local/bin/etcdutl", f"etcd {etcd}", url, f"{stem}/etcdutl"),
    )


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
