"""What the leader keeps true: labels, kube-proxy and the add-ons."""

from dataclasses import replace

from planner.boot import groups, networks, node_cache, options, versions
from planner.boot.basis import Basis
from planner.boot.node.settings import LOCAL_API_PORT, Addon, DnsName, Json, Shared

# A controller that makes nodes ready has to run on ones that aren't.
_WHILE_STARTING = (
    "node.cilium.io/agent-not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/not-ready",
)


def shared(basis: Basis, dns: tuple[DnsName, ...] = ()) -> Shared:
    spec, manifest = basis.spec, basis.manifest
    addons = (
        _cloud_controller(basis),
        networks.addon(basis, _on_control_plane(basis, *_WHILE_STARTING)),
        node_cache.addon(basis) if spec.kube_dns.node_local_dns.enabled else None,
        _volumes(basis) if spec.cloud_config.ebs_csi_driver.enabled else None,
    )
    return Shared(
        version=str(basis.version),
        labels={
            group.name: groups.labels(manifest, group)
            for group in manifest.groups
            if group.spec.role != "Bastion"
        },
        kube_proxy=_kube_proxy(basis) if spec.kube_proxy.enabled else None,
        addons=tuple(filter(None, addons)),
        dns=dns,
    )


def _kube_proxy(basis: Basis) -> Json:
    return {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        **({"clusterCIDR": basis.pods} if basis.pods else {}),
        **options.configuration(basis.spec.kube_proxy, basis.version.minor),
    }


def _on_control_plane(basis: Basis, *also: str) -> Json:
    """Not every taint: a pod that tolerates a cordon returns to the node that is being drained."""
    members = basis.manifest.with_role("Master")
    keys = {taint["key"] for group in members for taint in groups.taints(basis.manifest, group)}
    return {
        "nodeSelector": {groups.CONTROL_PLANE_ROLE: ""},
        "tolerations": [{"key": key, "operator": "Exists"} for key in sorted({*keys, *also})],
    }


def _cloud_controller(basis: Basis) -> Addon:
    routes = basis.manifest.provider == "kubenet"
    flags = {
        "cloud-provider": "aws",
        "cluster-name": basis.manifest.name,
        "configure-cloud-routes": str(routes).lower(),
        "v": "2",
        **({"allocate-node-cidrs": "true", "cluster-cidr": basis.pods} if routes else {}),
        **options.flags(basis.spec.cloud_controller_manager, basis.version.minor),
    }
    # Services don't work before this controller has let the pod network start.
    api = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(LOCAL_API_PORT)}
    values = {
        "args": [f"--{name}={value}" for name, value in sorted(flags.items())],
        "image": {"tag": basis.version.pins.cloud_controller},
        "hostNetworking": True,
        "env": options.arguments(api),
        "nodeSelector": {groups.CONTROL_PLANE_ROLE: ""},
        "tolerations": [{"operator": "Exists"}],
    }
    chart = replace(versions.CLOUD_CONTROLLER, values=values)
    return Addon(name="aws-cloud-controller-manager", chart=chart)


def _volumes(basis: Basis) -> Addon:
    controller = {
        "region": basis.location.region,
        "k8sTagClusterId": basis.manifest.name,
        "replicaCount": basis.controllers,
        **_on_control_plane(basis),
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
        "storageClasses": [default_class] if basis.spec.cloud_config.manage_storage_classes else [],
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
