"""The pod and Service CIDRs, with kops' defaults, checked against the VPC's."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network

from planner.findings import Finding, Place
from planner.layout.vpc_cidrs import declared
from planner.manifest.models import Manifest
from planner.manifest.report import stated, was_dropped

Cidr = IPv4Network | IPv6Network

_DEFAULT = IPv4Network("100.64.0.0/10")
_IPV6_SERVICES = IPv6Network("fd00:5e4f:ce::/108")
_SERVICE_BITS = 20  # the API server allocates from no larger CIDR


def pod_and_service_cidrs(manifest: Manifest) -> tuple[Cidr | None, Cidr | None]:
    """By default Services get the first eighth of nonMasqueradeCIDR, and pods its second half."""
    spec = manifest.spec
    whole = ip_network(spec.non_masquerade_cidr)
    pods: Cidr | None = None
    services: Cidr | None = _IPV6_SERVICES
    if isinstance(whole, IPv4Network):
        whole = whole if whole.prefixlen else _DEFAULT
        size = min(max(whole.prefixlen + 3, 32 - _SERVICE_BITS), 32)
        services = next(whole.subnets(new_prefix=size))
        pods = None if spec.networking.pods_use_vpc_addresses else list(whole.subnets())[-1]
    return (
        ip_network(spec.pod_cidr) if spec.pod_cidr else pods,
        ip_network(spec.service_cluster_ip_range) if spec.service_cluster_ip_range else services,
    )


def check_cluster_cidrs(
    manifest: Manifest, networks: Sequence[IPv4Network], cidrs: Mapping[str, IPv4Network | None]
) -> Iterator[Finding]:
    spec = manifest.spec
    whole = spec.place / "nonMasqueradeCIDR"
    pod_place, service_place = spec.place / "podCIDR", spec.place / "serviceClusterIPRange"
    if was_dropped(manifest, whole, pod_place, service_place, spec.place / "networking"):
        return
    pods, services = pod_and_service_cidrs(manifest)
    in_vpc = spec.networking.pods_use_vpc_addresses
    findings = list(_against_vpc(manifest, "Service", services, service_place, networks, cidrs))
    if not in_vpc:
        findings += _against_vpc(manifest, "pod", pods, pod_place, networks, cidrs)
    yield from findings
    if pods and services and not in_vpc and _overlap(pods, services):
        place = next((p for p in (service_place, pod_place) if stated(p)), whole)
        message = f"The Service CIDR {services} overlaps the pod CIDR {pods}."
        fix = "Set serviceClusterIPRange and podCIDR to CIDRs that don't overlap."
        yield place.error("pod-and-service-ranges-overlap", message, fix)
    outer = ip_network(spec.non_masquerade_cidr)
    network = next((block for _, block in declared(manifest) if _overlap(block, outer)), None)
    if network and outer.prefixlen and not findings and not in_vpc:
        message = f"nonMasqueradeCIDR {outer} overlaps the VPC CIDR {network}, which kops rejects."
        fix = "Set it to a CIDR that contains only pods and Services."
        yield whole.warning("cluster-range-overlaps-network", message, fix)


def _against_vpc(
    manifest: Manifest,
    what: str,
    block: Cidr | None,
    place: Place,
    networks: Sequence[IPv4Network],
    cidrs: Mapping[str, IPv4Network | None],
) -> Iterator[Finding]:
    subnet = next((name for name, cidr in cidrs.items() if _overlap(cidr, block)), None)
    network = next((network for network in networks if _overlap(network, block)), None)
    if not (subnet or network):
        return
    overlapped = f"the subnet {subnet} ({cidrs[subnet]})" if subnet else f"the VPC CIDR {network}"
    origin = "" if stated(place) else f", derived from {manifest.spec.non_masquerade_cidr},"
    message = f"The {what} CIDR {block}{origin} overlaps {overlapped}."
    fix = f"Set {place.path} to a CIDR outside the VPC's CIDR blocks."
    # kops long wrote the VPC's own CIDR into nonMasqueradeCIDR for these providers.
    inherited = manifest.spec.networking.pods_use_vpc_addresses and not stated(place)
    used = subnet or network == networks[0] or network in dict(declared(manifest)).values()
    places = (place, manifest.spec.place / "nonMasqueradeCIDR", manifest.spec.place / "networkCIDR")
    yield next((p for p in places if stated(p)), place).finding(
        "error" if used and not inherited else "warning",
        f"{what.lower()}-range-overlaps-network",
        message,
        fix,
    )


def _overlap(one: Cidr | None, other: Cidr | None) -> bool:
    return bool(one and other and one.version == other.version and one.overlaps(other))
