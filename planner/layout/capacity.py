"""Whether the addresses last when every instance group is at its maximum."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network, ip_network

from planner.findings import Finding
from planner.layout.allocation import SMALLEST, usable
from planner.manifest.models import InstanceGroup, Manifest
from planner.manifest.rolling_update import AMOUNT, RollingUpdateLimits

KUBELET_MAX_PODS = 110
# What an instance's network interfaces allow, from the Amazon VPC CNI's eni-max-pods.txt. The
# figures are those of t3 and m5; other families differ a little, and larger sizes reach 110.
PODS_BY_SIZE = {
    "nano": 4,
    "micro": 4,
    "small": 11,
    "medium": 17,
    "large": 29,
    "xlarge": 58,
    "2xlarge": 58,
}
NODE_CIDR_MASK = 24


@dataclass
class Need:
    """Of one subnet. Auto Scaling spreads an instance group evenly over its subnets."""

    instances: float = 0
    addresses: float = 0  # of the instances, and of their pods under VPC networking
    surge: float = 0  # the most addresses that one group's rolling update adds

    @property
    def total(self) -> int:
        return round(self.addresses + self.surge)


def needs(manifest: Manifest) -> dict[str, Need]:
    result = {name: Need() for name in manifest.subnets}
    for group in manifest.groups:
        subnets, each = manifest.subnets_of(group), addresses_per_instance(manifest, group)
        for subnet in subnets:
            need = result[subnet.name]
            instances = group.spec.sizes[1] / len(subnets)
            surge = _surge(manifest, group) / len(subnets)
            need.instances += instances
            need.addresses += instances * each
            need.surge = max(need.surge, surge * each)
    return result


def nodes_allowed(manifest: Manifest, pod_range: str | None) -> int | None:
    """None where nodes don't each take one block of the pod CIDR."""
    spec = manifest.spec
    own_ipam = spec.networking.pods_use_vpc_addresses or spec.networking.calico
    if own_ipam or not pod_range or ":" in pod_range:
        return None
    mask = spec.kube_controller_manager.given.get("nodeCIDRMaskSize", NODE_CIDR_MASK)
    bits = mask - ip_network(pod_range).prefixlen
    return int(2**bits) if 0 <= bits <= 16 else None  # other sizes have their finding


def check_capacity(
    manifest: Manifest, cidrs: Mapping[str, IPv4Network | None], pod_range: str | None
) -> Iterator[Finding]:
    for name, need in needs(manifest).items():
        block = cidrs[name]
        if block and block.prefixlen <= SMALLEST and need.total > usable(block):
            yield (manifest.subnets[name].place / "cidr").warning(
                "subnet-too-crowded",
                f"{name} ({block}) has {usable(block)} usable IP addresses, but its instance "
                f"groups can grow to {round(need.instances)} instances there.{_why_more(need)}",
                "Lower the instance groups' maxSize, or give them more or larger subnets.",
            )
    nodes = sum(group.spec.sizes[1] for group in manifest.groups if group.spec.role != "Bastion")
    if (allowed := nodes_allowed(manifest, pod_range)) and nodes > allowed:
        yield (manifest.spec.place / "podCIDR").warning(
            "pod-range-too-small",
            f"The pod CIDR {pod_range} has room for {allowed} nodes, but the instance groups can "
            f"grow to {nodes}. The others would never become ready.",
            "Use a larger podCIDR, raise kubeControllerManager.nodeCIDRMaskSize, or lower maxSize.",
        )


def _why_more(need: Need) -> str:
    if need.addresses > need.instances:
        return f" Each pod takes an address too, so they need up to about {need.total}."
    if need.total > round(need.instances):
        return f" A rolling update's surge makes that {need.total}."
    return ""


def _surge(manifest: Manifest, group: InstanceGroup) -> int:
    limits, size = RollingUpdateLimits.of(manifest, group), group.spec.sizes[1]
    valid = all(map(AMOUNT.fullmatch, (limits.surge, limits.unavailable)))
    return min(limits.counts(size)[0], size) if valid else 0


def addresses_per_instance(manifest: Manifest, group: InstanceGroup) -> int:
    spec = manifest.spec
    env = spec.networking.amazonvpc.env if spec.networking.amazonvpc else ()
    elsewhere = any(
        (one.name, one.value) == ("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", "true") for one in env
    )
    in_subnet = spec.networking.pods_use_vpc_addresses and not (spec.ipv6_only or elsewhere)
    if not in_subnet or group.spec.role == "Bastion":
        return 1
    control_plane = [spec.master_kubelet] if group.spec.role == "Master" else []
    layers = (group.spec.kubelet, *control_plane, spec.kubelet)
    stated = next((layer.given["maxPods"] for layer in layers if "maxPods" in layer.given), None)
    sizes = (name.partition(".")[2] for name in group.spec.machine_types)
    return max(stated or max(PODS_BY_SIZE.get(size, KUBELET_MAX_PODS) for size in sizes), 1)
