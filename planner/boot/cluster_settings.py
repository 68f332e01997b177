"""What the leading control-plane node reconciles: labels, kube-proxy and the add-ons."""

from dataclasses import replace

from planner.boot import (
    addons,
    cni,
    controllers,
    instance_groups,
    node_local_dns,
    options,
    versions,
)
from planner.boot.context import BootContext
from planner.boot.controllers import on_control_plane
from planner.boot.node.settings import LOCAL_API_PORT, Addon, DnsName, Json, Shared

_READ, _CHANGE = ["get", "list", "watch"], ["patch", "update"]
# Not the chart's own rules, with which it may create a token for any service account.
_CLOUD_CONTROLLER_MAY = (
    ("", ["events"], ["create", *_CHANGE]),
    ("", ["nodes"], [*_READ, *_CHANGE, "delete"]),
    ("", ["nodes/status", "services", "services/status"], [*_READ, *_CHANGE]),
    ("coordination.k8s.io", ["leases"], ["create", *_READ, *_CHANGE]),
    ("authentication.k8s.io", ["tokenreviews"], ["create"]),
    ("authorization.k8s.io", ["subjectaccessreviews"], ["create"]),
)


def shared(ctx: BootContext, dns: tuple[DnsName, ...] = ()) -> Shared:
    spec, manifest = ctx.spec, ctx.manifest
    wanted = (
        _cloud_controller(ctx),
        cni.addon(ctx, on_control_plane(ctx, *controllers.WHILE_STARTING)),
        node_local_dns.addon(ctx) if spec.kube_dns.node_local_dns.enabled else None,
        _volumes(ctx) if spec.cloud_config.ebs_csi_driver.enabled else None,
    )
    installed = (*filter(None, wanted), *addons.chosen(ctx))
    return Shared(
        version=str(ctx.version),
        labels={
            group.name: instance_groups.labels(manifest, group)
            for group in manifest.groups
            if group.spec.role != "Bastion"
        },
        kube_proxy=_kube_proxy(ctx) if spec.kube_proxy.enabled else None,
        addons=installed,
        uninstall=addons.to_uninstall(installed),
        dns=dns,
    )


def _kube_proxy(ctx: BootContext) -> Json:
    return {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        **({"clusterCIDR": ctx.pods} if ctx.pods else {}),
        **options.configuration(ctx.spec.kube_proxy, ctx.version.minor),
    }


def _cloud_controller(ctx: BootContext) -> Addon:
    routes = ctx.manifest.provider == "kubenet"
    flags = {
        "cloud-provider": "aws",
        "cluster-name": ctx.manifest.name,
        "configure-cloud-routes": str(routes).lower(),
        "v": "2",
        **({"allocate-node-cidrs": "true", "cluster-cidr": ctx.pods} if routes else {}),
        **options.flags(ctx.spec.cloud_controller_manager, ctx.version.minor),
    }
    # Services don't work before this controller has let the pod network start.
    api = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(LOCAL_API_PORT)}
    values = {
        "args": [f"--{name}={value}" for name, value in sorted(flags.items())],
        "image": {"tag": ctx.version.pins.cloud_controller},
        "hostNetworking": True,
        "env": options.arguments(api),
        "nodeSelector": {instance_groups.CONTROL_PLANE_ROLE: ""},
        "tolerations": [{"operator": "Exists"}],
        "clusterRoleRules": [
            {"apiGroups": [group], "resources": resources, "verbs": verbs}
            for group, resources, verbs in _CLOUD_CONTROLLER_MAY
        ],
    }
    chart = replace(versions.CLOUD_CONTROLLER, values=values)
    return Addon(name="aws-cloud-controller-manager", chart=chart)


def _volumes(ctx: BootContext) -> Addon:
    controller = {
        "region": ctx.location.region,
        "k8sTagClusterId": ctx.manifest.name,
        "replicaCount": ctx.controllers,
        **on_control_plane(ctx),
    }
    default_class = {
        "name": "gp3",
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": True,
        "parameters": {"type": "gp3", "encrypted": "true"},
    }
    values = {
        "controller": controller,
        "node": {"enableWindows": False},
        "storageClasses": [default_class] if ctx.spec.cloud_config.manage_storage_classes else [],
    }
    chart, patch = (
        replace(versions.EBS_CSI, values=values),
        controllers.credentials(ctx, controllers.VOLUMES),
    )
    return Addon(name="aws-ebs-csi-driver", chart=chart, objects=(patch,))
