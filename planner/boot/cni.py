"""The pod network: its chart, and what it needs of the instances."""

from collections.abc import Iterator
from dataclasses import replace

from planner import names
from planner.boot import options, versions
from planner.boot.context import BootContext
from planner.boot.node.settings import LOCAL_API_PORT, Addon, Chart, File, Json, Unit
from planner.boot.versions import Version
from planner.manifest.components import AmazonVpc, Calico, Cilium

INSTALLED = ("amazonvpc", "calico", "canal", "cilium", "flannel", "kubenet")
_NETWORKD = "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n"
# udev would give a new device another address after the plugin has noted the first.
_LINKS = "[Match]\nOriginalName=flannel* eni*\n\n[Link]\nMACAddressPolicy=none\n"
_RESTART = """\
[Unit]
Description=Make systemd-networkd leave the pod network's routes alone

[Service]
Type=oneshot
ExecStart=/usr/bin/systemctl try-restart systemd-networkd.service
"""


def addon(ctx: BootContext, on_control_plane: Json) -> Addon | None:
    """`on_control_plane` is the node selector and tolerations of a controller that runs there."""
    networking = ctx.spec.networking
    if networking.cilium:
        chart = replace(versions.CILIUM, version=ctx.cilium)
        return _addon("cilium", chart, _cilium(ctx, networking.cilium, on_control_plane))
    if networking.calico or networking.canal:
        # Canal's security groups let VXLAN through, and not IP in IP.
        calico = networking.calico or Calico.model_construct(encapsulation_mode="vxlan")
        return _calico(ctx, calico, on_control_plane["tolerations"])
    if networking.amazonvpc:
        return _addon("aws-vpc-cni", versions.AMAZON_VPC, _amazon_vpc(ctx, networking.amazonvpc))
    if networking.flannel:
        return _addon("flannel", versions.FLANNEL, {"podCidr": ctx.pods})
    return None


def cilium_version(
    stated: str | None, version: Version, built: tuple[Version, Version] | None
) -> str:
    """`built` is the Kubernetes and the Cilium that were applied last.

    Cilium can't skip a minor version, so a built cluster's moves by one, and only in an upgrade.
    """
    if (asked := Version.of(stated)) and asked.minor in versions.CILIUM_VERSIONS:
        return str(asked)
    if built is None:
        return versions.CILIUM_VERSIONS[version.pins.cilium]
    kubernetes, cilium = built
    moves = version.minor > kubernetes.minor and cilium.minor < version.pins.cilium
    minor = cilium.minor + moves
    pinned = Version.of(versions.CILIUM_VERSIONS.get(minor))
    return str(max(cilium, pinned or cilium))


def files(ctx: BootContext) -> Iterator[File]:
    networking = ctx.spec.networking
    if networking.pods_use_vpc_addresses:
        yield File(path="/etc/systemd/networkd.conf.d/40-pods.conf", content=_NETWORKD, mode=0o644)
    if networking.amazonvpc or networking.flannel:
        yield File(path="/etc/systemd/network/40-pods.link", content=_LINKS, mode=0o644)


def units(ctx: BootContext) -> Iterator[Unit]:
    if ctx.spec.networking.pods_use_vpc_addresses:
        yield Unit(name="sheerplan-routes.service", text=_RESTART)


def cloud_config(ctx: BootContext) -> Json:
    """cloud-init would otherwise configure each interface that the plugin attaches."""
    once = {"updates": {"network": {"when": ["boot-new-instance"]}}}
    return once if ctx.spec.networking.pods_use_vpc_addresses else {}


def non_masquerade(ctx: BootContext) -> str:
    stated = ctx.spec.non_masquerade_cidr
    return "100.64.0.0/10" if ":" in stated else stated


def _addon(name: str, chart: Chart, values: Json) -> Addon:
    return Addon(name=name, chart=replace(chart, values=values))


def _cilium(ctx: BootContext, cilium: Cilium, on_control_plane: Json) -> Json:
    spec = ctx.spec
    values: Json = {
        "k8sServiceHost": "127.0.0.1",
        "k8sServicePort": str(LOCAL_API_PORT),
        "ipam": {"mode": "kubernetes"},
        "routingMode": "tunnel",
        "tunnelProtocol": "vxlan",
        "hubble": {"enabled": False},
        "operator": {"replicas": ctx.controllers, **on_control_plane},
    }
    if cilium.ipam == "eni":
        tags = {names.cluster_tag(ctx.manifest.name): "owned"}
        tags["io.cilium/cluster-name"] = ctx.manifest.name
        del values["tunnelProtocol"]
        values |= {
            "ipam": {"mode": "eni"},
            "eni": {"enabled": True, "eniTags": tags, "gcTags": tags},
            "routingMode": "native",
            "enableIPv4Masquerade": True,  # a pod's own address has no public one
        }
    values = options.merged(values, options.configuration(cilium, ctx.version.minor))
    if not spec.kube_proxy.enabled:
        values["kubeProxyReplacement"] = True
    if values.get("bpf", {}).get("masquerade"):
        values["kubeProxyReplacement"] = True  # it needs Cilium's own node ports
        if spec.kube_dns.node_local_dns.enabled:  # or queries would pass the node's cache by
            values["bpf"]["hostLegacyRouting"] = True
    elif cilium.ipam == "eni":
        values["egressMasqueradeInterfaces"] = "en+"  # Ubuntu's ens5, or enX0 on Xen
    return values


def _calico(ctx: BootContext, calico: Calico, tolerations: list[Json]) -> Addon:
    vxlan = calico.encapsulation_mode == "vxlan"
    encapsulation = "VXLAN" if vxlan else "IPIP"
    pool = {"cidr": ctx.pods, "encapsulation": encapsulation, "natOutgoing": "Enabled"}
    network = {"bgp": "Disabled" if vxlan else "Enabled", "ipPools": [pool]}
    values: Json = {
        "installation": {"cni": {"type": "Calico"}, "calicoNetwork": network},
        **{extra: {"enabled": False} for extra in ("apiServer", "goldmane", "whisker")},
        "tolerations": tolerations,
    }
    values = options.merged(values, options.configuration(calico, ctx.version.minor))
    # Not a chart value: Helm would refuse the object that a running Calico has created.
    felix = {
        "apiVersion": "crd.projectcalico.org/v1",
        "kind": "FelixConfiguration",
        "metadata": {"name": "default"},
        "spec": values.pop("felix", {}),
    }
    return replace(_addon("calico", versions.CALICO, values), objects=(felix,))


def _amazon_vpc(ctx: BootContext, plugin: AmazonVpc) -> Json:
    # The chart's own registry is private, and asks for permissions that a node may not have.
    registry, tag = "public.ecr.aws/eks", f"v{versions.AMAZON_VPC.version}"
    env = {"CLUSTER_NAME": ctx.manifest.name} | {entry.name: entry.value for entry in plugin.env}
    return {
        "image": {"override": f"{registry}/amazon-k8s-cni:{tag}"},
        "init": {"image": {"override": f"{registry}/amazon-k8s-cni-init:{tag}"}},
        "nodeAgent": {"enabled": False},
        "env": env,
    }
