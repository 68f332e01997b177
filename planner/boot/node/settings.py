"""What apply writes for the instances. Keys are relative to `<configBase>/sheerplan/`."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

CONTROL_PLANE, NODES = "control-plane/", "nodes/"
SHARED = CONTROL_PLANE + "shared.json"  # a `Shared`
BALANCER = CONTROL_PLANE + "balancer.json"  # a `Balancer`

PKI = "pki/"
# PEM, under the names that kubeadm gives them in /etc/kubernetes/pki.
PKI_FILES = (
    "ca.crt",
    "ca.key",
    "etcd/ca.crt",
    "etcd/ca.key",
    "front-proxy-ca.crt",
    "front-proxy-ca.key",
    "sa.key",
    "sa.pub",
)

REGISTRY_HOSTS = "/etc/containerd/certs.d"

API_PORT = 443
LOCAL_API_PORT = 7443  # HAProxy, on each node's loopback


@dataclass(frozen=True, kw_only=True)
class Location:
    region: str
    bucket: str
    prefix: str  # ends in "sheerplan/"
    owner: str | None = None  # the account that must own the bucket


@dataclass(frozen=True, kw_only=True)
class Download:
    url: str
    sha256: str
    member: str | None = None  # the file's path inside a .tar.gz; None for a bare file


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A program that no package holds. One that the image already has at `path` is kept."""

    path: str
    downloads: dict[str, Download]  # by "amd64" and "arm64"
    whole_archive: bool = False  # the archive's other files go beside `path`


@dataclass(frozen=True, kw_only=True)
class File:
    path: str
    content: str = ""
    base64: bool = False
    source: str | None = None  # for secrets: the key of an object to copy, in place of `content`
    mode: int = 0o440


@dataclass(frozen=True, kw_only=True)
class Mount:
    """Mounted before anything is installed. Only a device with no signature is formatted."""

    device: str
    path: str
    filesystem: str = "ext4"
    format_options: tuple[str, ...] = ()
    mount_options: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Unit:
    """A systemd unit, started once containerd runs and before the kubelet does."""

    name: str  # with its suffix
    text: str | None  # None stops and masks a unit of the image


@dataclass(frozen=True, kw_only=True)
class ControlPlane:
    member: str
    members: tuple[str, ...]  # every member's name, this one's too
    volume_tags: dict[str, str]  # exactly one volume in the instance's zone has them all
    # kubeadm's v1beta4 ClusterConfiguration. The service sets kubernetesVersion,
    # controlPlaneEndpoint, and etcd.local's dataDir, peerCertSANs, name and URL flags.
    cluster_configuration: Json
    patches: dict[str, Json] = field(default_factory=dict)  # strategic, by static pod's name
    balancer: bool = False  # wait for BALANCER, and add its name to apiServer.certSANs
    helm: Tool | None = None  # fetched for the first chart, so that the API never waits for it


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One group's, named by their hash: a change here means that its instances need replacing."""

    cluster: str
    group: str
    location: Location
    version: str  # "1.34.3". A worker takes the version in `Join` if that is older.
    control_plane: ControlPlane | None = None  # None for workers
    # kubeadm's v1beta4 nodeRegistration: taints and kubeletExtraArgs. The service sets name,
    # criSocket, and the flags cloud-provider, provider-id, node-ip and hostname-override.
    registration: Json = field(default_factory=dict)
    kubelet: Json = field(default_factory=dict)  # a merge patch of the KubeletConfiguration
    mounts: tuple[Mount, ...] = ()
    files: tuple[File, ...] = ()
    units: tuple[Unit, ...] = ()
    sysctls: tuple[str, ...] = ()  # "name=value"; after forwarding and bridge filtering are set
    modules: tuple[str, ...] = ()  # besides overlay and br_netfilter
    packages: tuple[str, ...] = ()  # of Ubuntu, besides containerd, haproxy and conntrack
    # The control plane needs etcdctl and etcdutl in /usr/local/bin.
    tools: tuple[Tool, ...] = ()
    bridge_network: bool = False  # kubenet: write a bridge CNI file from the node's pod range
    non_masquerade: str = "100.64.0.0/10"  # on that bridge, pods keep their address towards these
    max_pods_by_interfaces: bool = False  # Amazon VPC; a maxPods in `kubelet` wins
    warm_pool: bool = False


@dataclass(frozen=True, kw_only=True)
class Chart:
    repository: str  # https://, or empty for a `name` that starts with oci://
    name: str
    version: str
    namespace: str = "kube-system"
    values: Json = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Addon:
    """Its parts are applied in this order, and again when one changes."""

    name: str  # the Helm release's name too
    chart: Chart | None = None
    manifest: Download | None = None
    replacements: dict[str, str] = field(default_factory=dict)  # in the manifest's text
    objects: tuple[Json, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DnsName:
    name: str
    zone_id: str
    public: bool  # whether to publish the members' public addresses or their private ones


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What the leader keeps true. A change here takes effect with no instance replaced."""

    version: str  # add-ons wait until every member runs this one
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # all of them, by group
    kube_proxy: Json | None = None  # a whole KubeProxyConfiguration; None for no kube-proxy
    coredns: bool = True
    addons: tuple[Addon, ...] = ()
    # What is uninstalled from kube-system if the leader once installed it: the add-on's objects as
    # KIND/NAME or, with none, its Helm release.
    uninstall: dict[str, tuple[str, ...]] = field(default_factory=dict)
    dns: tuple[DnsName, ...] = ()  # only for a cluster with a zone and no balancer


@dataclass(frozen=True, kw_only=True)
class Balancer:
    dns_name: str
