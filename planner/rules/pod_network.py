"""The pod network, and NodeLocal DNSCache."""

from collections.abc import Iterator
from ipaddress import ip_network

from planner.boot.cni import INSTALLED
from planner.boot.versions import CILIUM_VERSIONS, Version
from planner.findings import Finding
from planner.manifest.models import Manifest
from planner.manifest.report import listed, shown, stated, was_dropped
from planner.rules.common import is_ipv4, no_effect
from planner.rules.components import check_amount


def check(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    if not was_dropped(manifest, spec.networking.place):
        yield from _provider(manifest)
        yield from _provider_options(manifest)
    yield from _node_local_dns(manifest)
    if spec.ipv6_only:
        yield (spec.place / "nonMasqueradeCIDR").warning(
            "ipv6-pods-not-supported",
            "Sheerplan builds the IPv6 network, but gives pods and Services IPv4 addresses, from "
            "100.64.0.0/10. An instance without an IPv4 address doesn't join.",
            "Set cidr on each instance group's subnets, or manage this cluster with kops.",
        )


def _provider(manifest: Manifest) -> Iterator[Finding]:
    provider, spec = manifest.provider, manifest.spec
    place = spec.networking.place / provider
    if provider not in INSTALLED:
        yield place.finding(
            "note" if provider in ("cni", "external") else "warning",
            "no-pod-network",
            f"Sheerplan installs no CNI for {provider}: nodes stay NotReady until you do.",
            f"Install the CNI plugin, or use {listed(INSTALLED, 'or')}.",
        )
    elif provider == "canal":
        message = "kops no longer supports Canal, so Sheerplan installs Calico, with VXLAN."
        yield place.warning("canal-becomes-calico", message, "Write calico: {} in a new cluster.")
    elif provider == "kubenet" and any(subnet.id or not subnet.public for subnet in spec.subnets):
        yield place.warning(
            "kubenet-route-table",
            "kubenet needs all nodes on one route table that the cluster owns. With private "
            "or shared subnets, pods on different nodes can't reach each other.",
            "Use cilium or calico.",
        )
    if not spec.kube_proxy.enabled and provider in INSTALLED and provider != "cilium":
        message = f"Without kube-proxy, {provider} leaves the cluster with no working Services."
        yield (spec.kube_proxy.place / "enabled").warning("no-services", message, "Remove it.")


def _provider_options(manifest: Manifest) -> Iterator[Finding]:
    cilium, calico = manifest.spec.networking.cilium, manifest.spec.networking.calico
    if cilium and cilium.ipam not in (None, "kubernetes", "eni"):
        reason = "Sheerplan supports only kubernetes and eni, and uses kubernetes here"
        yield no_effect(cilium.place / "ipam", reason)
    if (
        cilium
        and cilium.version
        and (Version.of(cilium.version) or Version(0, 0)).minor not in CILIUM_VERSIONS
    ):
        known = f"1.{min(CILIUM_VERSIONS)} to 1.{max(CILIUM_VERSIONS)}"
        yield no_effect(cilium.place / "version", f"Sheerplan installs only Cilium {known}")
    flannel = manifest.spec.networking.flannel
    if flannel and flannel.backend == "udp":
        place = flannel.place / "backend"
        reason = "Flannel's chart can't start over UDP, so it runs with VXLAN"
        yield no_effect(place, reason, "Write vxlan.").fixed_by(place.set_to("vxlan"))
    wireguard = cilium and cilium.given.get("encryptionType", "").lower() == "wireguard"
    if cilium and cilium.given.get("enableEncryption") and not wireguard:
        place = cilium.place / "encryptionType"
        message = "Sheerplan doesn't create the keys that Cilium's IPsec encryption needs."
        finding = place.error("field-not-applied", message, "Set encryptionType: wireguard.")
        yield finding.about("support")
    if calico and calico.encapsulation_mode == "none":
        reason = "on AWS, IPv4 pod traffic needs IP-in-IP or VXLAN encapsulation"
        yield no_effect(calico.place / "encapsulationMode", reason)
    pods = manifest.spec.pod_cidr
    mask = manifest.spec.kube_controller_manager.given.get("nodeCIDRMaskSize", 24)
    in_vpc = manifest.spec.networking.pods_use_vpc_addresses
    if pods and ":" not in pods and not in_vpc and not 0 <= mask - ip_network(pods).prefixlen <= 16:
        yield (manifest.spec.place / "podCIDR").error(
            "pod-range-size",
            f"Each node gets a /{mask} of {pods}, which must have room for 1 to 65,536 of them.",
            "Change podCIDR, or kubeControllerManager.nodeCIDRMaskSize.",
        )


def _node_local_dns(manifest: Manifest) -> Iterator[Finding]:
    cache = manifest.spec.kube_dns.node_local_dns
    if not cache.enabled:
        if stated(cache.place) and not stated(cache.place / "enabled"):
            yield no_effect(cache.place, "enabled isn't set", "Add enabled: true, or remove it.")
        return
    if not is_ipv4(cache.local_ip):
        message = f"{shown(cache.local_ip)} isn't an IPv4 address."
        fix = "Use a link-local address, such as 169.254.20.10."
        yield (cache.place / "localIP").error("invalid-value", message, fix).about("support")
    yield from check_amount(cache.cpu_request, cache.place / "cpuRequest")
    yield from check_amount(cache.memory_request, cache.place / "memoryRequest")
    for kubelet in (manifest.spec.kubelet, *(group.spec.kubelet for group in manifest.groups)):
        if kubelet.given.get("clusterDNS", cache.local_ip) != cache.local_ip:
            message = f"Pods won't use NodeLocal DNSCache, which listens on {cache.local_ip}."
            yield (kubelet.place / "clusterDNS").warning("cache-unused", message, "Remove it.")
