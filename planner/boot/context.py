"""What every part of the settings is worked out from."""

from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Network, ip_network

from planner.boot.node.settings import Location
from planner.boot.versions import MINORS, Version
from planner.manifest.components import FileAsset
from planner.manifest.helm_charts import HelmChart
from planner.manifest.models import ClusterSpec, InstanceGroup, Manifest

DEFAULT_PODS, DEFAULT_SERVICES = "100.96.0.0/11", "100.64.0.0/13"


@dataclass(frozen=True)
class BootContext:
    manifest: Manifest
    location: Location
    pod_range: str | None
    service_range: str | None
    issuer: str | None = None  # of service account tokens, if it is published; no "https://"
    account: str = "ACCOUNT"
    cilium: str = ""  # the version of its chart
    charts: tuple[HelmChart, ...] = ()

    @property
    def spec(self) -> ClusterSpec:
        return self.manifest.spec

    @cached_property
    def version(self) -> Version:
        return version_of(self.manifest)

    @cached_property
    def pods(self) -> str | None:
        """None where pods take their addresses from the VPC."""
        if self.spec.networking.pods_use_vpc_addresses:
            return None
        return _ipv4(self.pod_range) or DEFAULT_PODS

    @cached_property
    def services(self) -> str:
        return _ipv4(self.service_range) or DEFAULT_SERVICES

    @cached_property
    def dns_address(self) -> str:
        """kubeadm gives CoreDNS' Service the tenth address."""
        return str(IPv4Network(self.services).network_address + 10)

    @cached_property
    def controllers(self) -> int:
        """How many copies of a controller fit on the control plane's own ports."""
        return min(max(len(self.spec.etcd_members), 1), 2)


def version_of(manifest: Manifest) -> Version:
    """One that can't be read has its finding, and is previewed as the newest."""
    return Version.of(manifest.spec.kubernetes_version) or Version(max(MINORS), 0)


def assets_of(manifest: Manifest, group: InstanceGroup) -> dict[str, FileAsset]:
    """By path. A group's file stands in for the cluster's."""
    assets = (*manifest.spec.file_assets, *group.spec.file_assets)
    return {asset.target: asset for asset in assets if asset.is_for(group.spec.role)}


def _ipv4(block: str | None) -> str | None:
    return block if block and ip_network(block).version == 4 else None
