"""The add-ons that a manifest turns on, and its extra Helm charts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from planner import names
from planner.boot import controllers, options, pod_identity, versions
from planner.boot.context import BootContext
from planner.boot.controllers import Controller, on_control_plane
from planner.boot.node.settings import Addon, Chart, Json
from planner.manifest.addons import TerminationHandler
from planner.manifest.helm_charts import HelmChart

# By name, what follows when one is uninstalled. Any other add-on keeps running when it leaves.
UNINSTALLING = {
    "cluster-autoscaler": "Instance groups then stay at the size that they have.",
    "aws-node-termination-handler": "Nodes are then terminated without a drain.",
    "metrics-server": "Horizontal pod autoscalers and kubectl top then stop working.",
    "cert-manager": "Certificates stay, and are no longer renewed.",
    "aws-load-balancer-controller": (
        "Its load balancers stay in AWS without updates, and their Ingresses and Services can't "
        "be deleted. Delete those first."
    ),
    pod_identity.NAME: "New pods then get no credentials for their IAM roles.",
}
OWN_NAMES = frozenset(
    {
        *UNINSTALLING,
        *("aws-cloud-controller-manager", "aws-ebs-csi-driver", "aws-vpc-cni", "calico", "cilium"),
        *("coredns", "flannel", "kube-proxy", "node-local-dns"),
    }
)


def chosen(ctx: BootContext) -> Iterator[Addon]:
    """cert-manager comes first, as others may need it."""
    spec = ctx.spec
    if spec.cert_manager.is_installed:
        yield _cert_manager(ctx)
    if spec.metrics_server.enabled:
        yield _metrics_server(ctx)
    if spec.cluster_autoscaler.enabled:
        yield _autoscaler(ctx)
    if spec.termination_handler:
        yield _termination_handler(ctx, spec.termination_handler)
    if spec.pod_identity_webhook.enabled:
        yield pod_identity.addon(ctx)
    if spec.aws_load_balancer_controller.enabled:
        yield _load_balancer_controller(ctx)
    yield from (_extra(chart) for chart in ctx.charts if chart.name not in OWN_NAMES)


def to_uninstall(wanted: tuple[Addon, ...]) -> dict[str, tuple[str, ...]]:
    absent = sorted(UNINSTALLING.keys() - {addon.name for addon in wanted})
    return {name: pod_identity.OBJECTS if name == pod_identity.NAME else () for name in absent}


def _with_aws(ctx: BootContext, controller: Controller, chart: Chart, values: Json) -> Addon:
    values = {"fullnameOverride": controller.deployment, **on_control_plane(ctx)} | values
    patch = controllers.credentials(ctx, controller)
    return Addon(name=controller.deployment, chart=replace(chart, values=values), objects=(patch,))


def _image(stated: str | None) -> Json:
    """A chart joins the two with a colon, so a digest may be split there too."""
    repository, colon, tag = (stated or "").rpartition(":")
    if colon and "/" not in tag:
        return {"repository": repository, "tag": tag}
    return {"repository": stated} if stated else {}


def _autoscaler(ctx: BootContext) -> Addon:
    given, cluster = ctx.spec.cluster_autoscaler, ctx.manifest.name
    flags = {"expander": given.expander, "cordon-node-before-terminating": "true", "v": "2"}
    values = {
        "nameOverride": controllers.AUTOSCALER.container,
        "autoDiscovery": {"clusterName": cluster, "tags": list(names.autoscaler_tags(cluster))},
        "awsRegion": ctx.location.region,
        "image": {"tag": ctx.version.pins.autoscaler} | _image(given.image),
        "extraArgs": flags | options.flags(given, ctx.version.minor),
        "expanderPriorities": _priorities(ctx) if "priority" in given.expander else {},
        "podAnnotations": given.pod_annotations,
        "resources": {"requests": {"cpu": given.cpu_request, "memory": given.memory_request}},
        "dnsPolicy": "Default",  # CoreDNS may be waiting for the node that it has to start
    }
    return _with_aws(ctx, controllers.AUTOSCALER, versions.AUTOSCALER, values)


def _priorities(ctx: BootContext) -> Json:
    priorities: dict[str, list[str]] = defaultdict(list)
    for group in (one for one in ctx.manifest.with_role("Node") if one.spec.autoscale):
        name = names.asg_name(ctx.manifest.name, group.name, "Node")
        priorities[str(group.spec.autoscale_priority)].append(f"^{name}$".replace(".", r"\."))
    stated = ctx.spec.cluster_autoscaler.custom_priority_expander_config
    return {priority: list(groups) for priority, groups in (stated or priorities).items()}


def _termination_handler(ctx: BootContext, given: TerminationHandler) -> Addon:
    usual = {
        "excludeFromLoadBalancers": True,
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
        "probes": {"httpGet": {"port": 8088}},  # NodeLocal DNSCache has the chart's 8080
    }
    values = options.merged(usual, options.configuration(given, ctx.version.minor))
    controller, chart = controllers.TERMINATION_HANDLER, versions.TERMINATION_HANDLER
    if not given.uses_queue:
        values |= {
            "enableSpotInterruptionDraining": given.enable_spot_interruption_draining,
            "enableScheduledEventDraining": given.enable_scheduled_event_draining,
            "enableRebalanceMonitoring": given.enable_rebalance_monitoring,
            "enableRebalanceDraining": given.enable_rebalance_draining,
        }
        return Addon(name=controller.deployment, chart=replace(chart, values=values))
    region, cluster = ctx.location.region, ctx.manifest.name
    host = f"sqs.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    values |= {
        "enableSqsTerminationDraining": True,
        "queueURL": f"https://{host}/{ctx.account}/{names.termination_queue(cluster)}",
        "awsRegion": region,
        # Every instance has the cluster's tag already, so none has to be replaced.
        "managedTag": given.managed_asg_tag or names.cluster_tag(cluster),
        "useProviderId": True,  # nodes are named by instance ID
        "replicas": ctx.controllers,
    }
    return _with_aws(ctx, controller, chart, values)


def _metrics_server(ctx: BootContext) -> Addon:
    values = {
        "args": ["--kubelet-insecure-tls"],  # kubelets sign their own serving certificates
        "image": _image(ctx.spec.metrics_server.image),
        "tolerations": on_control_plane(ctx)["tolerations"],
    }
    return Addon(name="metrics-server", chart=replace(versions.METRICS_SERVER, values=values))


def _cert_manager(ctx: BootContext) -> Addon:
    given = ctx.spec.cert_manager
    gates = (f"{name}={str(on).lower()}" for name, on in sorted(given.feature_gates.items()))
    values: Json = {
        "crds": {"enabled": True, "keep": True},
        "startupapicheck": {"enabled": False},  # Helm would wait for it, and so for a worker
        "featureGates": ",".join(gates),
        "extraEnv": options.arguments({"AWS_REGION": ctx.location.region}),
    }
    if given.default_issuer:
        issuer = {"defaultIssuerName": given.default_issuer, "defaultIssuerKind": "ClusterIssuer"}
        values["ingressShim"] = issuer | {"defaultIssuerGroup": "cert-manager.io"}
    if given.nameservers:
        values |= {"podDnsPolicy": "None", "podDnsConfig": {"nameservers": [*given.nameservers]}}
    chart = replace(versions.CERT_MANAGER, version=ctx.version.pins.cert_manager)
    if given.hosted_zone_ids:
        return _with_aws(ctx, controllers.CERT_MANAGER, chart, values)
    return Addon(name="cert-manager", chart=replace(chart, values=values))


def _load_balancer_controller(ctx: BootContext) -> Addon:
    spec, owned = ctx.spec, {names.cluster_tag(ctx.manifest.name): "owned"}
    not_system = {"key": "kubernetes.io/metadata.name", "operator": "NotIn"}
    usual = {
        "clusterName": ctx.manifest.name,
        "cluster": {"dnsDomain": spec.cluster_dns_domain},
        "region": ctx.location.region,
        **({"vpcId": spec.network_id} if spec.network_id else {"vpcTags": owned}),
        "defaultTags": owned,  # its permissions, and a destroy, go by this tag
        "replicaCount": ctx.controllers,
        "metricsBindAddr": ":9442",
        "keepTLSSecret": True,
        "resources": {"requests": {"cpu": "100m", "memory": "200Mi"}},
        "serviceMutatorWebhookConfig": {
            "namespaceSelectors": [not_system | {"values": [controllers.NAMESPACE]}]
        },
        **dict.fromkeys(("enableShield", "enableWaf", "enableWafv2"), False),
    }
    given = options.configuration(spec.aws_load_balancer_controller, ctx.version.minor)
    chart = versions.LOAD_BALANCER_CONTROLLER
    return _with_aws(ctx, controllers.LOAD_BALANCERS, chart, options.merged(usual, given))


def _extra(given: HelmChart) -> Addon:
    in_registry = given.repository.startswith("oci://")
    chart = Chart(
        repository="" if in_registry else given.repository,
        name=f"{given.repository.rstrip('/')}/{given.chart}" if in_registry else given.chart,
        version=given.version,
        namespace=given.namespace,
        values=given.values,
    )
    return Addon(name=given.name, chart=chart)
