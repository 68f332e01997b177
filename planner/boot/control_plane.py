"""kubeadm's ClusterConfiguration, and the patches of the static pods."""

from collections.abc import Mapping

from planner import names
from planner.boot import api_server, options, versions
from planner.boot.context import BootContext
from planner.boot.node.settings import ControlPlane, Json
from planner.manifest.components import ControllerManager, FileAsset, Scheduler, Server
from planner.manifest.models import EtcdCluster, InstanceGroup

# kubeadm's one year would expire on a cluster that nobody rolls. The CA keys are on the same disk.
TEN_YEARS = "87600h"


def control_plane(
    ctx: BootContext, group: InstanceGroup, assets: Mapping[str, FileAsset]
) -> ControlPlane:
    spec, members = ctx.spec, ctx.spec.etcd_members
    sized: dict[str, Server | EtcdCluster] = {
        "kube-apiserver": spec.kube_api_server,
        "kube-controller-manager": spec.kube_controller_manager,
        "kube-scheduler": spec.kube_scheduler,
        "etcd": next((e for e in spec.etcd_clusters if e.name == "main"), Server.blank()),
    }
    member = next((m.name for m in members if m.instance_group == group.name), group.name)
    cluster = ctx.manifest.name
    return ControlPlane(
        member=member,
        members=tuple(sorted(m.name for m in members)),
        volume_tags={
            names.cluster_tag(cluster): "owned",
            names.NAME_TAG: f"{member}.etcd-main.{cluster}",
        },
        cluster_configuration=_configuration(ctx, assets),
        patches={
            name: {"spec": {"containers": [{"name": name, "resources": resources}]}}
            for name, part in sized.items()
            if (resources := _resources(part))
        },
        balancer=spec.api_balancer is not None,
        helm=versions.helm(),
    )


def _configuration(ctx: BootContext, assets: Mapping[str, FileAsset]) -> Json:
    spec, cluster, image = ctx.spec, ctx.manifest.name, ctx.version.pins.etcd_image
    hosts = {f"api.{cluster}", f"api.internal.{cluster}", *spec.additional_sans}
    hosts |= {spec.master_public_name} if spec.master_public_name else set()
    return {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "clusterName": cluster,
        "certificateValidityPeriod": TEN_YEARS,
        "networking": {
            "dnsDomain": spec.cluster_dns_domain,
            "serviceSubnet": ctx.services,
            **({"podSubnet": ctx.pods} if ctx.pods else {}),
        },
        "etcd": {"local": {"imageRepository": image[0], "imageTag": image[1]} if image else {}},
        "apiServer": {
            "certSANs": sorted({host.lower() for host in hosts}),
            "extraArgs": options.arguments(api_server.flags(ctx)),
            "extraVolumes": api_server.volumes(ctx, assets),
        },
        "controllerManager": _elected(ctx, spec.kube_controller_manager, "external"),
        "scheduler": _elected(ctx, spec.kube_scheduler),
    }


def _elected(ctx: BootContext, part: ControllerManager | Scheduler, cloud: str = "") -> Json:
    minor = ctx.version.minor
    flags = options.flags(part, minor) | options.flags(part.leader_election, minor)
    return {"extraArgs": options.arguments(flags | ({"cloud-provider": cloud} if cloud else {}))}


def _resources(part: Server | EtcdCluster) -> Json:
    requests = {"cpu": part.cpu_request, "memory": part.memory_request}
    limits = (
        {"cpu": part.cpu_limit, "memory": part.memory_limit} if isinstance(part, Server) else {}
    )
    # A limit below kubeadm's own request would be refused, so it is the request too.
    sides = {"requests": {k: v or limits.get(k) for k, v in requests.items()}, "limits": limits}
    stated = {side: {k: v for k, v in amounts.items() if v} for side, amounts in sides.items()}
    return {side: amounts for side, amounts in stated.items() if amounts}
