"""The applied fields of the optional add-ons. An absent block installs nothing."""

from pydantic import Field

from planner.manifest import component_flags
from planner.manifest.base import SpecModel
from planner.manifest.components import Component


class Autoscaler(Component):
    table = component_flags.AUTOSCALER

    enabled: bool = False
    expander: str = "random"
    custom_priority_expander_config: dict[str, tuple[str, ...]] = Field({})
    image: str | None = None
    cpu_request: str = "100m"
    memory_request: str = "300Mi"
    pod_annotations: dict[str, str] = Field({})


class TerminationHandler(Component):
    table = component_flags.TERMINATION_HANDLER

    enabled: bool = True  # as for kops, once the block is there
    uses_queue: bool = Field(True, alias="enableSQSTerminationDraining")
    enable_spot_interruption_draining: bool = True
    enable_scheduled_event_draining: bool = True
    enable_rebalance_monitoring: bool = False
    enable_rebalance_draining: bool = False
    managed_asg_tag: str | None = Field(None, alias="managedASGTag")


class MetricsServer(SpecModel):
    enabled: bool = False
    image: str | None = None
    insecure: bool = True


class CertManager(SpecModel):
    enabled: bool = False
    managed: bool = True  # if not, it is there, but someone else installs it
    default_issuer: str | None = None
    nameservers: tuple[str, ...] = ()
    hosted_zone_ids: tuple[str, ...] = Field((), alias="hostedZoneIDs")
    feature_gates: dict[str, bool] = Field({})

    @property
    def is_installed(self) -> bool:
        return self.enabled and self.managed


class LoadBalancerController(Component):
    table = component_flags.LOAD_BALANCER_CONTROLLER

    enabled: bool = False


class PodIdentityWebhook(SpecModel):
    enabled: bool = False
    replicas: int = 2
