"""The kops fields that Sheerplan applies. An absent field's meaning here never changes."""

import re
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Network
from typing import Any, Literal

from pydantic import Field

from planner.manifest import addons, helm_charts
from planner.manifest.base import SpecModel
from planner.manifest.components import (
    ApiServer,
    CloudConfig,
    CloudController,
    ControllerManager,
    KubeDns,
    Kubelet,
    KubeProxy,
    Networking,
    NodeConfig,
    Scheduler,
)
from planner.manifest.group_spec import GroupSpec, Role, VolumeType, WarmPool
from planner.names import REGION

SubnetType = Literal["Public", "Private", "Utility", "DualStack"]
NEW_ETCD_VOLUME = "sheerplan/new-etcd-volume"
NAT_GATEWAY_ZONE = "sheerplan/nat-gateway-zone"


class AdditionalRoute(SpecModel):
    cidr: str
    target: str


class Subnet(SpecModel):
    name: str
    type: SubnetType
    zone: str = ""  # may be left out for a subnet that is named by ID
    cidr: IPv4Network | None = None
    ipv6_cidr: str | None = Field(None, alias="ipv6CIDR")  # a CIDR, or "/64#N" of the VPC's
    id: str | None = None
    egress: str | None = None
    public_ip: str | None = Field(None, alias="publicIP")
    additional_routes: tuple[AdditionalRoute, ...] = ()

    @property
    def public(self) -> bool:
        return self.type in ("Public", "Utility")

    @property
    def needs_nat_gateway(self) -> bool:
        """One that the cluster creates."""
        own = not self.egress or self.egress.startswith("eipalloc-")
        return own and not (self.public or self.id)


class AccessLog(SpecModel):
    bucket: str
    bucket_prefix: str = ""


class LoadBalancerSubnet(SpecModel):
    name: str
    allocation_id: str | None = None
    private_ipv4_address: str | None = Field(None, alias="privateIPv4Address")


class ApiLoadBalancer(SpecModel):
    type: Literal["Public", "Internal"] = "Public"
    balancer_class: Literal["Network", "Classic"] = Field("Network", alias="class")
    additional_security_groups: tuple[str, ...] = ()
    security_group_override: str | None = None
    ssl_certificate: str | None = None
    ssl_policy: str | None = None
    cross_zone_load_balancing: bool = False
    subnets: tuple[LoadBalancerSubnet, ...] = ()
    access_log: AccessLog | None = None


class Api(SpecModel):
    dns: SpecModel | None = None
    load_balancer: ApiLoadBalancer | None = None


class BastionLoadBalancer(SpecModel):
    type: Literal["Public", "Internal"] = "Public"
    additional_security_groups: tuple[str, ...] = ()


class Bastion(SpecModel):
    bastion_public_name: str | None = None
    load_balancer: BastionLoadBalancer = BastionLoadBalancer.blank()


class Dns(SpecModel):
    type: Literal["Public", "Private", "None"] = "Public"


class Topology(SpecModel):
    bastion: Bastion | None = None
    dns: Dns = Dns.blank()
    masters: Literal["public", "private"] | None = None


class EtcdMember(SpecModel):
    name: str
    instance_group: str
    encrypted_volume: bool = True
    kms_key_id: str | None = None
    volume_type: VolumeType = "gp3"
    volume_size: int = 20
    volume_iops: int | None = None
    volume_throughput: int | None = None


class EtcdCluster(SpecModel):
    name: str
    etcd_members: tuple[EtcdMember, ...] = ()
    cpu_request: str | None = None
    memory_request: str | None = None


class AwsPermissions(SpecModel):
    policy_arns: tuple[str, ...] = Field((), alias="policyARNs")
    inline_policy: str | None = None  # JSON: a list of statements


class ServiceAccount(SpecModel):
    name: str
    namespace: str
    aws: AwsPermissions = AwsPermissions.blank()


class Iam(SpecModel):
    allow_container_registry: bool = False
    permissions_boundary: str | None = None
    service_account_external_permissions: tuple[ServiceAccount, ...] = ()
    use_service_account_external_permissions: bool = False


class IssuerDiscovery(SpecModel):
    discovery_store: str | None = None
    enable_aws_oidc_provider: bool = Field(False, alias="enableAWSOIDCProvider")
    additional_audiences: tuple[str, ...] = ()


class ClusterSpec(NodeConfig):
    cloud_provider: str = "aws"
    config_base: str | None = None
    kubernetes_version: str | None = None
    network_id: str | None = Field(None, alias="networkID")
    network_cidr: IPv4Network | None = Field(None, alias="networkCIDR")
    additional_network_cidrs: tuple[IPv4Network, ...] = Field((), alias="additionalNetworkCIDRs")
    non_masquerade_cidr: str = Field("100.64.0.0/10", alias="nonMasqueradeCIDR")
    pod_cidr: str | None = Field(None, alias="podCIDR")
    service_cluster_ip_range: str | None = Field(None, alias="serviceClusterIPRange")
    subnets: tuple[Subnet, ...] = ()
    disable_subnet_tags: bool = Field(False, alias="DisableSubnetTags")
    topology: Topology = Topology.blank()
    api: Api = Api.blank()
    dns_zone: str | None = None
    master_public_name: str | None = None
    # Each entry is a canonical IPv4 or IPv6 CIDR, or a prefix list's ID.
    kubernetes_api_access: tuple[str, ...] = ()
    ssh_access: tuple[str, ...] = ()
    node_port_access: tuple[str, ...] = ()
    ssh_key_name: str | None = None  # "" means no key at all
    etcd_clusters: tuple[EtcdCluster, ...] = ()
    cloud_labels: dict[str, str] = Field({})
    iam: Iam = Iam.blank()
    additional_policies: dict[str, str] = Field({})  # JSON statements, by role in lower case
    external_policies: dict[str, tuple[str, ...]] = Field({})
    service_account_issuer_discovery: IssuerDiscovery = IssuerDiscovery.blank()
    warm_pool: WarmPool | None = None
    networking: Networking = Networking.blank()
    kube_api_server: ApiServer = Field(ApiServer.blank(), alias="kubeAPIServer")
    kube_controller_manager: ControllerManager = ControllerManager.blank()
    kube_scheduler: Scheduler = Scheduler.blank()
    cloud_controller_manager: CloudController = CloudController.blank()
    master_kubelet: Kubelet = Kubelet.blank()
    kube_proxy: KubeProxy = KubeProxy.blank()
    kube_dns: KubeDns = Field(KubeDns.blank(), alias="kubeDNS")
    cluster_dns_domain: str = Field("cluster.local", alias="clusterDNSDomain")
    additional_sans: tuple[str, ...] = ()
    encryption_config: bool = False
    cloud_config: CloudConfig = CloudConfig.blank()
    cluster_autoscaler: addons.Autoscaler = addons.Autoscaler.blank()
    node_termination_handler: addons.TerminationHandler | None = None
    metrics_server: addons.MetricsServer = addons.MetricsServer.blank()
    cert_manager: addons.CertManager = addons.CertManager.blank()
    aws_load_balancer_controller: addons.LoadBalancerController = (
        addons.LoadBalancerController.blank()
    )
    pod_identity_webhook: addons.PodIdentityWebhook = addons.PodIdentityWebhook.blank()

    @property
    def termination_handler(self) -> addons.TerminationHandler | None:
        """None unless it is on."""
        handler = self.node_termination_handler
        return handler if handler and handler.enabled else None

    @property
    def has_termination_queue(self) -> bool:
        return bool(self.termination_handler and self.termination_handler.uses_queue)

    @property
    def addons_have_roles(self) -> bool:
        discovery = self.service_account_issuer_discovery
        has_provider = discovery.discovery_store and discovery.enable_aws_oidc_provider
        return bool(has_provider and self.iam.use_service_account_external_permissions)

    @property
    def ipv6_only(self) -> bool:
        return self.non_masquerade_cidr == "::/0"

    @property
    def api_balancer(self) -> ApiLoadBalancer | None:
        """As in kops, a cluster that says nothing gets one if it is private or has DNS "None"."""
        if self.api.load_balancer or self.api.dns:
            return self.api.load_balancer
        implied = self.topology.masters == "private" or self.topology.dns.type == "None"
        return ApiLoadBalancer.model_validate({"@place": self.place / "api"}) if implied else None

    @property
    def etcd_members(self) -> tuple[EtcdMember, ...]:
        """Sheerplan runs one etcd, the one called "main"."""
        return next((etcd.etcd_members for etcd in self.etcd_clusters if etcd.name == "main"), ())


class CredentialSpec(SpecModel):
    public_key: str


class Metadata(SpecModel):
    name: str = ""
    labels: dict[str, str] = Field({})
    annotations: dict[str, str] = Field({})


class Document(SpecModel):
    metadata: Metadata = Metadata.blank()

    @property
    def name(self) -> str:
        return self.metadata.name


class Cluster(Document):
    spec: ClusterSpec = ClusterSpec.blank()

    @property
    def legacy_tag(self) -> bool:
        return self.metadata.annotations.get("sheerplan/legacy-cluster-tag", "").lower() != "false"

    @property
    def rules_quota(self) -> int | None:
        """The quota of rules per security group, for accounts in which it was raised."""
        text = self.metadata.annotations.get("sheerplan/security-group-rules", "")
        return int(text) if text.isdecimal() and len(text) < 5 else None

    @property
    def new_etcd_volumes(self) -> list[str]:
        """The members whose lost volume may be replaced with an empty one."""
        return self.metadata.annotations.get(NEW_ETCD_VOLUME, "").replace(",", " ").split()

    @property
    def extra_charts(self) -> tuple[helm_charts.HelmChart, ...]:
        """No charts if the annotation can't be read, which has its finding."""
        try:
            return helm_charts.read_charts(
                self.metadata.annotations.get(helm_charts.ANNOTATION, "")
            )
        except ValueError:
            return ()

    @property
    def nat_gateway_subnet(self) -> Subnet | None:
        """The private subnet whose NAT gateway serves the other zones too."""
        zone = self.metadata.annotations.get(NAT_GATEWAY_ZONE)
        return next((s for s in self.spec.subnets if s.zone == zone and s.needs_nat_gateway), None)

    def uses_nat_gateway_of(self, subnet: Subnet) -> Subnet:
        """The subnet itself, unless it is left to the one NAT gateway for all zones."""
        stated = subnet.egress or subnet.public_ip or subnet.id
        return subnet if stated else self.nat_gateway_subnet or subnet

    @property
    def uses_route53(self) -> bool:
        return not self.name.endswith(".k8s.local") and self.spec.topology.dns.type != "None"

    @property
    def region(self) -> str | None:
        """Follows from the first zone; Local Zones such as us-west-2-lax-1a count too."""
        matches = (re.match(REGION, subnet.zone) for subnet in self.spec.subnets)
        return next((match[0] for match in matches if match), None)


class InstanceGroup(Document):
    spec: GroupSpec


class SshCredential(Document):
    spec: CredentialSpec


@dataclass(frozen=True)
class Manifest:
    cluster: Cluster
    groups: tuple[InstanceGroup, ...] = ()
    credentials: tuple[SshCredential, ...] = ()
    # (document, path) of each value that was dropped as invalid. It has its finding already, so
    # rules say nothing of its absence.
    dropped: frozenset[tuple[str, str]] = frozenset()
    # Every document as plain data with scalars as text, unapplied fields too, by "Kind/name".
    raw: dict[str, dict[str, Any]] | None = None
    # Of lists. They are only warned of, so rules still say what is missing.
    empty_entries: frozenset[tuple[str, str]] = frozenset()

    @property
    def name(self) -> str:
        return self.cluster.name

    @property
    def spec(self) -> ClusterSpec:
        return self.cluster.spec

    @cached_property
    def subnets(self) -> dict[str, Subnet]:
        return {subnet.name: subnet for subnet in self.spec.subnets}

    @cached_property
    def provider(self) -> str:
        """The networking provider, an unapplied one too. Without one kops takes kubenet."""
        spec = (self.raw or {}).get(self.cluster.place.document, {}).get("spec")
        blocks = spec.get("networking") if isinstance(spec, dict) else None
        named = blocks.items() if isinstance(blocks, dict) else ()
        return next((name for name, block in named if block is not None), "kubenet")

    @cached_property
    def values(self) -> frozenset[str]:
        """Every text in the documents' specs, and so every ID that they name in any field."""
        nodes: list[Any] = [document.get("spec") for document in (self.raw or {}).values()]
        for node in nodes:
            if isinstance(node, dict | list):
                nodes += node.values() if isinstance(node, dict) else node
        return frozenset(node for node in nodes if isinstance(node, str))

    def with_role(self, role: Role) -> tuple[InstanceGroup, ...]:
        return tuple(group for group in self.groups if group.spec.role == role)

    def subnets_of(self, group: InstanceGroup) -> tuple[Subnet, ...]:
        """The instance group's subnets that the cluster has."""
        return tuple(self.subnets[name] for name in group.spec.subnets if name in self.subnets)
