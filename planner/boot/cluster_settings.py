"""What the leading control-plane node reconciles: labels, kube-proxy and the add-ons."""

from dataclasses import replace

from planner.boot import cni, instance_groups, node_local_dns, options, versions
from planner.boot.context import BootContext
from planner.boot.node.settings import LOCAL_API_PORT, Addon, DnsName, Json, Shared

# A controller that makes nodes ready has to run on ones that aren't.
_WHILE_STARTING = (
    "node.cilium.io/agent-not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/not-ready",
)


def shared(ctx: BootContext, dns: tuple[DnsName, ...] = ()) -> Shared:
    spec, manifest = ctx.spec, ctx.manifest
    addons = (
        _cloud_controller(ctx),
        cni.addon(ctx, _on_control_plane(ctx, *_WHILE_STARTING)),
        node_local_dns.addon(ctx) if spec.kube_dns.node_local_dns.enabled else None,
        _volumes(ctx) if spec.cloud_config.ebs_csi_driver.enabled else None,
    )
    return Shared(
        version=str(ctx.version),
        labels={
            group.name: instance_groups.labels(manifest, group)
            for group in manifest.groups
            if group.spec.role != "Bastion"
        },
        kube_proxy=_kube_proxy(ctx) if spec.kube_proxy.enabled else None,
        addons=tuple(filter(None, addons)),
        dns=dns,
    )


def _kube_proxy(ctx: BootContext) -> Json:
    return {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        **({"clusterCIDR": ctx.pods} if ctx.pods else {}),
        **options.configuration(ctx.spec.kube_proxy, ctx.version.minor),
    }


def _on_control_plane(ctx: BootContext, *also: str) -> Json:
    """Not every taint: a pod that tolerates a cordon returns to the node that is being drained."""
    taints = (instance_groups.taints(ctx.manifest, g) for g in ctx.manifest.with_role("Master"))
    keys = {taint["key"] for of_group in taints for taint in of_group}
    return {
        "nodeSelector": {instance_groups.CONTROL_PLANE_ROLE: ""},
        "tolerations": [{"key": key, "operator": "Exists"} for key in sorted({*keys, *also})],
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
    }
    chart = replace(versions.CLOUD_CONTROLLER, values=values)
    return Addon(name="aws-cloud-controller-manager", chart=chart)


def _volumes(ctx: BootContext) -> Addon:
    controller = {
        "region": ctx.location.region,
        "k8sTagClusterId": ctx.manifest.name,
        "replicaCount": ctx.controllers,
        **_on_control_plane(ctx),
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
    # With a hop limit of 1 only the host's network reaches the role. The chart has no such value.
    on_host = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "ebs-csi-controller", "namespace": "kube-system"},
        "spec": {"template": {"spec": {"hostNetwork": True}}},
    }
    chart = replace(versions.EBS_CSI, values=values)
    return Addon(name="aws-ebs-csi-driver", chart=chart, objects=(on_host,))
