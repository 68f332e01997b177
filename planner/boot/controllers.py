"""Where an add-on's controller runs, and how it gets AWS credentials."""

from typing import NamedTuple

from planner import names
from planner.boot import instance_groups, options
from planner.boot.context import BootContext
from planner.boot.node.settings import Json

NAMESPACE, AUDIENCE = "kube-system", "amazonaws.com"
# A controller that makes nodes ready has to run on ones that aren't.
WHILE_STARTING = (
    "node.cilium.io/agent-not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/not-ready",
)
_TOKENS = "/var/run/secrets/amazonaws.com"


class Controller(NamedTuple):
    service_account: str  # as kops names it, so that its IAM role has kops' name too
    deployment: str
    container: str


AUTOSCALER = Controller(*["cluster-autoscaler"] * 3)
TERMINATION_HANDLER = Controller(*["aws-node-termination-handler"] * 3)
LOAD_BALANCERS = Controller(*["aws-load-balancer-controller"] * 3)
CERT_MANAGER = Controller("cert-manager", "cert-manager", "cert-manager-controller")
VOLUMES = Controller("ebs-csi-controller-sa", "ebs-csi-controller", "ebs-plugin")


def on_control_plane(ctx: BootContext, *also: str) -> Json:
    """Not every taint: a pod that tolerates a cordon returns to the node that is being drained."""
    taints = (instance_groups.taints(ctx.manifest, g) for g in ctx.manifest.with_role("Master"))
    keys = {taint["key"] for of_group in taints for taint in of_group}
    return {
        "nodeSelector": {instance_groups.CONTROL_PLANE_ROLE: ""},
        "tolerations": [{"key": key, "operator": "Exists"} for key in sorted({*keys, *also})],
    }


def role_arn(ctx: BootContext, namespace: str, service_account: str) -> str:
    role = names.service_account_role(ctx.manifest.name, namespace, service_account)
    return f"arn:{names.partition(ctx.location.region)}:iam::{ctx.account}:role/{role}"


def credentials(ctx: BootContext, controller: Controller) -> Json:
    """A patch of its Deployment, since not every chart has values for this."""
    if ctx.spec.addons_have_roles:
        spec: Json = {"template": {"spec": _with_token(ctx, controller)}}
    else:
        # With a hop limit of 1 only the host's network reaches the instance's role. A surge would
        # wait for good for the ports that the old pod has there.
        one_by_one = {"maxSurge": 0, "maxUnavailable": 1}
        spec = {
            "strategy": {"type": "RollingUpdate", "rollingUpdate": one_by_one},
            "template": {"spec": {"hostNetwork": True}},
        }
    metadata = {"name": controller.deployment, "namespace": NAMESPACE}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def _with_token(ctx: BootContext, controller: Controller) -> Json:
    """What the pod identity webhook would add, which may not be there."""
    variables = {
        "AWS_ROLE_ARN": role_arn(ctx, NAMESPACE, controller.service_account),
        "AWS_STS_REGIONAL_ENDPOINTS": "regional",
        "AWS_WEB_IDENTITY_TOKEN_FILE": f"{_TOKENS}/token",
    }
    token = {"serviceAccountToken": {"audience": AUDIENCE, "path": "token"}}
    container = {
        "name": controller.container,
        "env": options.arguments(variables),
        "volumeMounts": [{"name": "aws-token", "mountPath": _TOKENS, "readOnly": True}],
    }
    volume = {"name": "aws-token", "projected": {"sources": [token]}}
    return {"containers": [container], "volumes": [volume]}
