"""The applied fields that are about the software on the instances."""

import base64
from typing import Any, ClassVar, Literal

from pydantic import Field

from planner.manifest import component_flags
from planner.manifest.base import SpecModel


class Component(SpecModel):
    """Besides its own fields, it takes those of a table, as they are written."""

    table: ClassVar[dict[str, component_flags.Option]] = {}
    given: dict[str, Any] = Field({}, alias="@given")


class LeaderElection(Component):
    table = component_flags.LEADER_ELECTION


class Server(Component):
    cpu_request: str | None = None
    cpu_limit: str | None = None
    memory_request: str | None = None
    memory_limit: str | None = None


class ApiServer(Server):
    table = component_flags.API_SERVER

    service_node_port_range: str = "30000-32767"
    anonymous_auth: bool = False
    authorization_mode: str = ""
    admission_control: tuple[str, ...] = ()
    enable_admission_plugins: tuple[str, ...] = ()
    append_admission_plugins: tuple[str, ...] = ()
    disable_admission_plugins: tuple[str, ...] = ()
    oidc_issuer_url: str | None = Field(None, alias="oidcIssuerURL")
    oidc_client_id: str | None = Field(None, alias="oidcClientID")
    oidc_ca_file: str | None = Field(None, alias="oidcCAFile")
    oidc_username_claim: str = "sub"
    oidc_username_prefix: str = ""
    oidc_groups_claim: str | None = None
    oidc_groups_prefix: str = ""
    oidc_required_claim: tuple[str, ...] = ()


class ControllerManager(Server):
    table = component_flags.CONTROLLER_MANAGER

    leader_election: LeaderElection = LeaderElection.blank()


class Scheduler(Server):
    table = component_flags.SCHEDULER

    leader_election: LeaderElection = LeaderElection.blank()


class CloudController(Component):
    table = component_flags.CLOUD_CONTROLLER


class Kubelet(Component):
    table = component_flags.KUBELET

    node_labels: dict[str, str] = Field({})
    taints: tuple[str, ...] = ()


class KubeProxy(Component):
    table = component_flags.KUBE_PROXY

    enabled: bool = True


class NodeLocalDns(SpecModel):
    enabled: bool = False
    local_ip: str = Field("169.254.20.10", alias="localIP")
    forward_to_kube_dns: bool = Field(False, alias="forwardToKubeDNS")
    additional_config: str = ""
    external_core_file: str = ""
    image: str | None = None
    cpu_request: str = "25m"
    memory_request: str = "5Mi"
    pod_annotations: dict[str, str] = Field({})


class KubeDns(SpecModel):
    node_local_dns: NodeLocalDns = Field(NodeLocalDns.blank(), alias="nodeLocalDNS")


class Switch(SpecModel):
    enabled: bool = True


class CloudConfig(SpecModel):
    ebs_csi_driver: Switch = Field(Switch.blank(), alias="awsEBSCSIDriver")
    manage_storage_classes: bool = True


class Variable(SpecModel):
    name: str
    value: str = ""


class AmazonVpc(SpecModel):
    env: tuple[Variable, ...] = ()


class Cilium(Component):
    table = component_flags.CILIUM

    ipam: str | None = None
    version: str | None = None


class Calico(Component):
    table = component_flags.CALICO

    encapsulation_mode: Literal["ipip", "vxlan", "none"] = "ipip"


class Flannel(SpecModel):
    backend: Literal["vxlan", "udp"] = "vxlan"


class Networking(SpecModel):
    """The providers that are installed, or that change security groups."""

    amazonvpc: AmazonVpc | None = None
    calico: Calico | None = None
    canal: SpecModel | None = None
    cilium: Cilium | None = None
    cni: SpecModel | None = None
    flannel: Flannel | None = None
    kubenet: SpecModel | None = None
    kuberouter: SpecModel | None = None

    @property
    def pods_use_vpc_addresses(self) -> bool:
        return self.amazonvpc is not None or (self.cilium is not None and self.cilium.ipam == "eni")


class ForRoles(SpecModel):
    roles: tuple[Literal["Master", "Node", "Bastion", "APIServer"], ...] = ()

    def is_for(self, role: str) -> bool:
        return not self.roles or role in self.roles


class FileAsset(ForRoles):
    name: str = ""
    path: str | None = None
    content: str = ""
    is_base64: bool = False
    mode: str = "0440"

    @property
    def target(self) -> str:
        return self.path or f"/srv/kubernetes/assets/{self.name}"

    @property
    def data(self) -> bytes | None:
        """None if it should be base64, and isn't."""
        if not self.is_base64:
            return self.content.encode()
        try:
            return base64.b64decode("".join(self.content.split()), validate=True)
        except ValueError:
            return None


class ExecContainer(SpecModel):
    image: str
    command: tuple[str, ...] = ()
    environment: dict[str, str] = Field({})


class Hook(ForRoles):
    name: str = ""
    disabled: bool = False
    requires: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    manifest: str = ""
    use_raw_manifest: bool = False
    exec_container: ExecContainer | None = None


class VolumeMount(SpecModel):
    device: str
    path: str
    filesystem: Literal["ext4", "xfs"] = "ext4"
    format_options: tuple[str, ...] = ()
    mount_options: tuple[str, ...] = ()


class RollingUpdate(SpecModel):
    max_surge: str | None = None
    max_unavailable: str | None = None
    drain_and_terminate: bool | None = None


class Containerd(SpecModel):
    registry_mirrors: dict[str, tuple[str, ...]] = Field({})


class NodeConfig(SpecModel):
    """Node settings that both the Cluster and an InstanceGroup can have."""

    kubelet: Kubelet = Kubelet.blank()
    containerd: Containerd = Containerd.blank()
    file_assets: tuple[FileAsset, ...] = ()
    hooks: tuple[Hook, ...] = ()
    sysctl_parameters: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    rolling_update: RollingUpdate = RollingUpdate.blank()
