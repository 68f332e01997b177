"""The choices for a cluster. Command-line flags and the wizard's fields both derive from them."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict

from planner.boot.releases import NEWEST
from planner.layout.vpc_cidrs import DEFAULT_NETWORK
from planner.names import ZONE

ANYWHERE = ("0.0.0.0/0", "::/0")
DEFAULT_INSTANCE_TYPE = "t3.medium"

VOLUME_TYPES = {name: name for name in ("gp3", "gp2", "io1", "io2", "standard")}
TENANCIES = {"default": "Shared", "dedicated": "Dedicated Instance", "host": "Dedicated Host"}
NETWORKING = {
    "cilium": "Cilium",
    "cilium-eni": "Cilium with ENI (VPC addresses)",
    "cilium-etcd": "Cilium with its own etcd",
    "calico": "Calico",
    "amazonvpc": "Amazon VPC CNI",
    "flannel": "Flannel",
    "flannel-udp": "Flannel over UDP",
    "kindnet": "kindnet",
    "kube-router": "kube-router",
    "kopeio": "kopeio",
    "kubenet": "kubenet",
    "external": "External",
    "cni": "Bring your own CNI",
}
# Of the first two, Sheerplan installs the plugin, but without its etcd and with VXLAN.
NOT_INSTALLED = (
    *("cilium-etcd", "flannel-udp"),
    *("kindnet", "kube-router", "kopeio", "external", "cni"),
)


@dataclass(frozen=True, eq=False)
class Option:
    """How a choice is asked for. Its default is the Blueprint's; empty means "work it out"."""

    step: Literal["basics", "network", "access", "machines", "addons"]
    shape: Literal["text", "number", "switch", "list", "map", "groups"]
    flags: str  # separated by spaces; any after the first is an old spelling
    label: str
    help: str
    path: str = ""  # "spec.x" in the Cluster; "Node:spec.x" in instance groups of that role
    choices: dict[str, str] = field(default_factory=dict)  # value -> label
    fixed: bool = False  # can't be changed once the cluster is built
    advanced: bool = False
    not_installed: tuple[str, ...] = ()  # choices that Sheerplan writes, but doesn't install

    @property
    def flag(self) -> str:
        return self.flags.partition(" ")[0]


class Choices(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class NodeGroup(Choices):
    name: str
    machine_types: tuple[str, ...] = ()  # empty: the Blueprint's node_size
    min_size: int = 1
    max_size: int = 1
    zones: tuple[str, ...] = ()  # empty: every zone of the cluster


Words = tuple[str, ...]


class GroupDetails(Choices):
    """More of an instance group. Only the fields that are given are written; empty removes one."""

    on_demand_base: int | None = None
    on_demand_above_base: int | None = None  # in percent; the rest is Spot
    max_price: str = ""
    taints: Words = ()
    labels: dict[str, str] = {}
    volume_size: int | None = None
    volume_type: str = ""
    image: str = ""
    subnets: Words = ()  # by name; they override the NodeGroup's zones
    copy_of: str = ""  # the instance group whose whole document this one starts from
    copy_from: str = ""  # a manifest that has `copy_of`, in case the revised one doesn't


class Blueprint(Choices):
    # fmt: off
    name: Annotated[str, Option(
        "basics", "text", "--name", "Cluster name",
        "A DNS name. A gossip name, which ends in .k8s.local, needs no Route 53 hosted zone.",
        "metadata.name", fixed=True)] = ""
    kubernetes_version: Annotated[str, Option(
        "basics", "text", "--kubernetes-version", "Kubernetes version",
        "For the control plane and the nodes.", "spec.kubernetesVersion")] = str(NEWEST)
    cloud_labels: Annotated[dict[str, str], Option(
        "basics", "map", "--cloud-labels", "Tags",
        "AWS tags (cloudLabels) for every resource, as KEY=VALUE.", "spec.cloudLabels")] = {}
    state: Annotated[str, Option(
        "basics", "text", "--state", "State store",
        "An existing bucket, as s3://BUCKET. By default, Sheerplan creates a private bucket.",
        "spec.configBase", fixed=True, advanced=True)] = ""
    discovery_store: Annotated[str, Option(
        "basics", "text", "--discovery-store", "OIDC discovery store",
        "A public bucket, as s3://BUCKET. It enables IRSA (IAM roles for service accounts).",
        "spec.serviceAccountIssuerDiscovery", advanced=True)] = ""
    kubernetes_feature_gates: Annotated[Words, Option(
        "basics", "list", "--kubernetes-feature-gates", "Feature gates",
        "Name or +Name turns a gate on, and -Name turns it off.",
        "spec.kubelet.featureGates", advanced=True)] = ()
    channel: Annotated[str, Option(
        "basics", "text", "--channel", "kops channel",
        "Only kops uses it.", "spec.channel", advanced=True)] = "stable"

    zones: Annotated[Words, Option(
        "network", "list", "--zones", "Availability zones",
        "Each zone gets a subnet and an instance group of nodes.", "spec.subnets")] = ()
    topology: Annotated[str, Option(
        "network", "text", "--topology", "Topology",
        "Public by default, or private with IPv6. Private nodes have no public IP address.",
        "spec.topology", {"public": "Public", "private": "Private"}, fixed=True)] = ""
    network_id: Annotated[str, Option(
        "network", "text", "--network-id --vpc", "Existing VPC",
        "The ID of a shared VPC. By default, Sheerplan creates a VPC.",
        "spec.networkID", fixed=True)] = ""
    network_cidr: Annotated[Words, Option(
        "network", "list", "--network-cidr", "VPC CIDR blocks",
        f"The primary CIDR, then any secondary ones. A new VPC gets {DEFAULT_NETWORK} by default.",
        "spec.networkCIDR", fixed=True)] = ()
    subnets: Annotated[Words, Option(
        "network", "list", "--subnets", "Existing subnets",
        "Subnet IDs for the instances, one per zone.", fixed=True)] = ()
    utility_subnets: Annotated[Words, Option(
        "network", "list", "--utility-subnets", "Existing utility subnets",
        "Public subnet IDs for load balancers and NAT gateways, one per zone.",
        fixed=True)] = ()
    subnet_cidrs: Annotated[dict[str, str], Option(
        "network", "map", "--subnet-cidrs", "Subnet CIDR blocks",
        "By subnet name, as NAME=CIDR. The other subnets get free CIDRs of the VPC.",
        fixed=True)] = {}
    egress: Annotated[Words, Option(
        "network", "list", "--egress", "Egress",
        "How private subnets reach the internet: a nat-, eipalloc-, i- or tgw- ID, or External. "
        "One for all zones, or one per zone in order. By default, each zone gets a NAT gateway.",
        )] = ()
    single_nat_gateway: Annotated[bool, Option(
        "network", "switch", "--single-nat-gateway", "One NAT gateway for all zones",
        "It costs less, but if its zone fails, every zone loses the internet. "
        "kops ignores this, and creates one in each zone.")] = False
    networking: Annotated[str, Option(
        "network", "text", "--networking", "Pod networking",
        "The CNI plugin.", "spec.networking", NETWORKING, fixed=True,
        not_installed=NOT_INSTALLED)] = "cilium"
    ipv6: Annotated[bool, Option(
        "network", "switch", "--ipv6", "IPv6",
        "Adds IPv6 to the VPC and subnets. Pods get IPv6 addresses only with kops.",
        "spec.nonMasqueradeCIDR", fixed=True, advanced=True)] = False
    disable_subnet_tags: Annotated[bool, Option(
        "network", "switch", "--disable-subnet-tags", "Don't tag existing subnets",
        "Load balancer controllers then can't discover the subnets by their tags.",
        "spec.DisableSubnetTags", advanced=True)] = False

    dns: Annotated[str, Option(
        "access", "text", "--dns", "DNS",
        "None by default, or public with a hosted zone. With none, the API has its NLB's DNS name.",
        "spec.topology.dns",
        {"none": "None (replaces gossip, .k8s.local)", "public": "Public hosted zone",
         "private": "Private hosted zone"})] = ""
    dns_zone: Annotated[str, Option(
        "access", "text", "--dns-zone", "Hosted zone",
        "A Route 53 hosted zone's name or ID. By default, the longest suffix of the cluster name.",
        "spec.dnsZone")] = ""
    api_loadbalancer_type: Annotated[str, Option(
        "access", "text", "--api-loadbalancer-type", "API load balancer",
        "An NLB, public by default. A public cluster with a hosted zone has none by default.",
        "spec.api", {"public": "Public", "internal": "Internal", "none": "None"})] = ""
    admin_access: Annotated[Words, Option(
        "access", "list", "--admin-access", "API access",
        "CIDR blocks or prefix lists that may reach the Kubernetes API. By default, everyone.",
        "spec.kubernetesApiAccess")] = ANYWHERE
    ssh_access: Annotated[Words | None, Option(
        "access", "list", "--ssh-access", "SSH access",
        "CIDR blocks or prefix lists that may use SSH. By default, the same as for the API.",
        "spec.sshAccess")] = None
    bastion: Annotated[bool, Option(
        "access", "switch", "--bastion", "Bastion",
        "An SSH jump host behind an NLB. It needs the private topology.",
        "spec.topology.bastion")] = False
    ssh_public_key: Annotated[str, Option(
        "access", "text", "--ssh-public-key", "SSH public key",
        "An OpenSSH public key, such as ~/.ssh/id_ed25519.pub.", "spec.publicKey")] = ""
    api_public_name: Annotated[str, Option(
        "access", "text", "--api-public-name --master-public-name", "API DNS name",
        "By default, api.CLUSTER_NAME.", "spec.masterPublicName", advanced=True)] = ""
    api_ssl_certificate: Annotated[str, Option(
        "access", "text", "--api-ssl-certificate", "API certificate",
        "The ARN of an ACM or IAM certificate for the API load balancer.",
        "spec.api.loadBalancer.sslCertificate", advanced=True)] = ""
    authorization: Annotated[str, Option(
        "access", "text", "--authorization", "Authorization",
        "The API server's authorization mode.", "spec.authorization",
        {"RBAC": "RBAC", "AlwaysAllow": "Always allow"}, advanced=True)] = "RBAC"
    associate_public_ip: Annotated[bool | None, Option(
        "access", "switch", "--associate-public-ip", "Public IP addresses",
        "Whether instances get a public IP address. By default, those in public subnets do.",
        "Node:spec.associatePublicIp", advanced=True)] = None

    control_plane_count: Annotated[int | None, Option(
        "machines", "number", "--control-plane-count --master-count", "Control-plane nodes",
        "An odd number. By default one, or one per control-plane zone.",
        "spec.etcdClusters")] = None
    control_plane_size: Annotated[Words, Option(
        "machines", "list", "--control-plane-size --master-size", "Control-plane instance type",
        f"{DEFAULT_INSTANCE_TYPE} by default. Several become a mixed instances policy.",
        "Master:spec.machineType")] = ()
    node_count: Annotated[int | None, Option(
        "machines", "number", "--node-count", "Nodes",
        "The total, spread over the zones. By default, one per zone.")] = None
    node_size: Annotated[Words, Option(
        "machines", "list", "--node-size", "Node instance type",
        f"{DEFAULT_INSTANCE_TYPE} by default. Several become a mixed instances policy.")] = ()
    node_groups: Annotated[tuple[NodeGroup, ...] | None, Option(
        "machines", "groups", "", "Instance groups",
        "Your own instance groups of nodes, instead of one per zone.", "Node:")] = None
    control_plane_zones: Annotated[Words, Option(
        "machines", "list", "--control-plane-zones --master-zones", "Control-plane zones",
        "By default, spread over the cluster's zones.", "Master:spec.subnets", advanced=True)] = ()
    image: Annotated[str, Option(
        "machines", "text", "--image", "Image",
        "An AMI ID or OWNER/NAME for all instances. By default, the newest Ubuntu 24.04.",
        advanced=True)] = ""
    control_plane_image: Annotated[str, Option(
        "machines", "text", "--control-plane-image --master-image", "Control-plane image",
        "Overrides Image for this role.", "Master:spec.image", advanced=True)] = ""
    node_image: Annotated[str, Option(
        "machines", "text", "--node-image", "Node image",
        "Overrides Image for this role.", "Node:spec.image", advanced=True)] = ""
    bastion_image: Annotated[str, Option(
        "machines", "text", "--bastion-image", "Bastion image",
        "Overrides Image for this role.", "Bastion:spec.image", advanced=True)] = ""
    control_plane_volume_size: Annotated[int | None, Option(
        "machines", "number", "--control-plane-volume-size --master-volume-size",
        "Control-plane volume size", "Of the root EBS volume, in GiB.",
        "Master:spec.rootVolumeSize", advanced=True)] = None
    control_plane_volume_type: Annotated[str, Option(
        "machines", "text", "--control-plane-volume-type", "Control-plane volume type",
        "gp3 by default.", "Master:spec.rootVolumeType", VOLUME_TYPES, advanced=True)] = ""
    node_volume_size: Annotated[int | None, Option(
        "machines", "number", "--node-volume-size", "Node volume size",
        "Of the root EBS volume, in GiB.", "Node:spec.rootVolumeSize", advanced=True)] = None
    node_volume_type: Annotated[str, Option(
        "machines", "text", "--node-volume-type", "Node volume type",
        "gp3 by default.", "Node:spec.rootVolumeType", VOLUME_TYPES, advanced=True)] = ""
    control_plane_security_groups: Annotated[Words, Option(
        "machines", "list", "--control-plane-security-groups --master-security-groups",
        "Additional control-plane security groups", "IDs of existing security groups.",
        "Master:spec.additionalSecurityGroups", advanced=True)] = ()
    node_security_groups: Annotated[Words, Option(
        "machines", "list", "--node-security-groups", "Additional node security groups",
        "IDs of existing security groups.",
        "Node:spec.additionalSecurityGroups", advanced=True)] = ()
    control_plane_tenancy: Annotated[str, Option(
        "machines", "text", "--control-plane-tenancy --master-tenancy", "Control-plane tenancy",
        "EC2 tenancy; shared by default.", "Master:spec.tenancy", TENANCIES, advanced=True)] = ""
    node_tenancy: Annotated[str, Option(
        "machines", "text", "--node-tenancy", "Node tenancy",
        "EC2 tenancy; shared by default.", "Node:spec.tenancy", TENANCIES, advanced=True)] = ""
    etcd_clusters: Annotated[Words, Option(
        "machines", "list", "--etcd-clusters", "etcd clusters",
        "Their names; main is required.", fixed=True, advanced=True)] = ("main", "events")
    etcd_storage_type: Annotated[str, Option(
        "machines", "text", "--etcd-storage-type", "etcd volume type",
        "gp3 by default.", choices=VOLUME_TYPES, advanced=True)] = ""
    encrypt_etcd_storage: Annotated[bool, Option(
        "machines", "switch", "--encrypt-etcd-storage", "Encrypt etcd volumes",
        "On by default.", fixed=True, advanced=True)] = True
    instance_manager: Annotated[str, Option(
        "machines", "text", "--instance-manager", "Instance manager",
        "Karpenter is written into the manifest for kops; Sheerplan doesn't install it.",
        "spec.karpenter", {"cloudgroups": "Auto Scaling groups", "karpenter": "Karpenter"},
        fixed=True, advanced=True)] = "cloudgroups"

    # By instance group, over `node_groups`. `blueprint_of` leaves it empty: see `group_details_of`.
    group_details: dict[str, GroupDetails] = {}
    # kops' --set and --unset: "PATH=VALUE" and "PATH". They are applied last.
    sets: Words = ()
    unsets: Words = ()

    cluster_autoscaler: Annotated[bool, Option(
        "addons", "switch", "--cluster-autoscaler", "Cluster autoscaler",
        "Adds and removes nodes as pods need them. It needs an instance group whose maximum is "
        "above its minimum, and gets the IAM permissions to resize this cluster's groups.",
        "spec.clusterAutoscaler")] = False
    node_termination_handler: Annotated[bool, Option(
        "addons", "switch", "--node-termination-handler", "Node termination handler",
        "Drains a node before AWS ends it, as with Spot. It needs an SQS queue, EventBridge rules "
        "and lifecycle hooks, which the plan creates. kops installs it unless it is turned off.",
        "spec.nodeTerminationHandler")] = False
    metrics_server: Annotated[bool, Option(
        "addons", "switch", "--metrics-server", "metrics-server",
        "For horizontal pod autoscalers and kubectl top. It needs nothing in AWS. For kops, also "
        "turn cert-manager on.", "spec.metricsServer")] = False
    load_balancer_controller: Annotated[bool, Option(
        "addons", "switch", "--aws-load-balancer-controller", "AWS Load Balancer Controller",
        "Creates ALBs for Ingresses, and NLBs for new Services. It needs tagged subnets, two zones "
        "for an ALB, and gets the IAM permissions for load balancers of its own.",
        "spec.awsLoadBalancerController")] = False
    cert_manager: Annotated[bool, Option(
        "addons", "switch", "--cert-manager", "cert-manager",
        "Issues and renews TLS certificates. DNS challenges need hostedZoneIDs in the YAML.",
        "spec.certManager")] = False
    pod_identity_webhook: Annotated[bool, Option(
        "addons", "switch", "--pod-identity-webhook", "Pod identity webhook",
        "Gives pods the IAM roles of their service accounts. It needs cert-manager, and an OIDC "
        "discovery store.", "spec.podIdentityWebhook")] = False
    # fmt: on

    @property
    def private(self) -> bool:
        return self.topology == "private" or (self.ipv6 and not self.topology)

    @property
    def dns_type(self) -> str:
        return self.dns or ("public" if self.dns_zone else "none")

    @property
    def has_records(self) -> bool:
        return self.dns_type != "none" and not self.name.endswith(".k8s.local")

    @property
    def api_balancer(self) -> str:
        by_record = self.has_records and not (self.private or self.api_ssl_certificate)
        return self.api_loadbalancer_type or ("none" if by_record else "public")

    @property
    def region(self) -> str | None:
        matches = (ZONE.fullmatch(zone.strip().lower()) for zone in self.zones)
        return next((match[1] for match in matches if match), None)

    @property
    def all_zones(self) -> list[str]:
        return sorted({*self.zones, *self.control_plane_zones})


OPTIONS: dict[str, Option] = {
    name: option
    for name, info in Blueprint.model_fields.items()
    for option in info.metadata
    if isinstance(option, Option)
}
# Each option's path below `spec`. Writing and reading a manifest both take it from here.
PATHS = {name: option.path.partition("spec.")[2] for name, option in OPTIONS.items()}
# The choices that every instance group of a role stores as they are.
_PER_ROLE = ("image", "volume_size", "volume_type", "tenancy", "security_groups")
ROLE_CHOICES = {
    "Master": [f"control_plane_{name}" for name in _PER_ROLE],
    "Node": [f"node_{name}" for name in _PER_ROLE],
    "Bastion": ["bastion_image"],
}
ADDONS = [name for name, option in OPTIONS.items() if option.step == "addons"]
ON_ONCE_STATED = "node_termination_handler"  # its block needs no `enabled`
