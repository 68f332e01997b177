"""The applied fields of an InstanceGroup. An absent field's meaning here never changes."""

from typing import Literal

from pydantic import Field

from planner.manifest.base import SpecModel
from planner.manifest.components import NodeConfig, VolumeMount

Role = Literal["Master", "Node", "Bastion"]
VolumeType = Literal["gp2", "gp3", "io1", "io2", "st1", "sc1", "standard"]


class WarmPool(SpecModel):
    min_size: int | None = None
    max_size: int | None = None


class UserDataPart(SpecModel):
    name: str
    type: str
    content: str


class ExtraVolume(SpecModel):
    device: str
    size: int
    type: VolumeType = "gp3"
    iops: int | None = None
    throughput: int | None = None
    encrypted: bool = True
    key: str | None = None
    delete_on_termination: bool = True


class ExternalLoadBalancer(SpecModel):
    load_balancer_name: str | None = None
    target_group_arn: str | None = None


class InstanceMetadata(SpecModel):
    http_tokens: Literal["required", "optional"] = "required"
    http_put_response_hop_limit: int = 1


class Bounds(SpecModel):
    min: str | None = None  # Kubernetes quantities: "2", "4Gi", "2G"
    max: str | None = None


class InstanceRequirements(SpecModel):
    cpu: Bounds = Bounds.blank()
    memory: Bounds = Bounds.blank()
    excluded_instance_types: tuple[str, ...] = ()


class MixedInstances(SpecModel):
    instances: tuple[str, ...] = ()
    instance_requirements: InstanceRequirements | None = None
    on_demand_allocation_strategy: str | None = None
    on_demand_base: int | None = None
    on_demand_above_base: int | None = None
    spot_allocation_strategy: str | None = None
    spot_instance_pools: int | None = None


class GroupIam(SpecModel):
    profile: str | None = None  # an instance profile's ARN


class GroupSpec(NodeConfig):
    role: Role
    machine_type: str = ""
    image: str | None = None
    min_size: int | None = None
    max_size: int | None = None
    subnets: tuple[str, ...] = ()
    associate_public_ip: bool | None = None
    additional_security_groups: tuple[str, ...] = ()
    security_group_override: str | None = None
    iam: GroupIam = GroupIam.blank()
    root_volume_size: int | None = None
    root_volume_type: VolumeType = "gp3"
    root_volume_iops: int | None = None
    root_volume_throughput: int | None = None
    root_volume_encryption: bool = True
    root_volume_encryption_key: str | None = None
    root_volume_optimization: bool | None = None
    root_volume_delete_on_termination: bool = True
    volumes: tuple[ExtraVolume, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()
    instance_metadata: InstanceMetadata = InstanceMetadata.blank()
    detailed_instance_monitoring: bool = False
    cpu_credits: Literal["standard", "unlimited"] | None = None
    tenancy: Literal["default", "dedicated", "host"] | None = None
    max_price: str | None = None
    instance_interruption_behavior: Literal["terminate", "stop", "hibernate"] | None = None
    mixed_instances_policy: MixedInstances | None = None
    capacity_rebalance: bool = False
    warm_pool: WarmPool | None = None
    suspend_processes: tuple[str, ...] = ()
    instance_protection: bool = False
    max_instance_lifetime: str | None = None  # a Go duration: "48h"
    external_load_balancers: tuple[ExternalLoadBalancer, ...] = ()
    additional_user_data: tuple[UserDataPart, ...] = ()
    compress_user_data: bool = False
    cloud_labels: dict[str, str] = Field({})
    node_labels: dict[str, str] = Field({})
    taints: tuple[str, ...] = ()
    autoscale: bool = True
    autoscale_priority: int = 0

    @property
    def sizes(self) -> tuple[int, int]:
        """Minimum and maximum, with kops' defaults."""
        default = 2 if self.role == "Node" else 1
        low = default if self.min_size is None else self.min_size
        return low, max(low, default) if self.max_size is None else self.max_size

    @property
    def has_spot(self) -> bool:
        policy = self.mixed_instances_policy
        if policy is None:
            return self.max_price is not None
        return policy.on_demand_above_base is not None and policy.on_demand_above_base < 100

    @property
    def machine_types(self) -> tuple[str, ...]:
        """The launch template's type first, then those of the mixed instances policy."""
        mixed = self.mixed_instances_policy.instances if self.mixed_instances_policy else ()
        named = [name.strip() for name in self.machine_type.split(",") if name.strip()]
        default = "t3.micro" if self.role == "Bastion" else "t3.medium"
        return tuple(dict.fromkeys([*named, *mixed])) or (default,)
