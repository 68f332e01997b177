"""The pod identity webhook, which gives pods their IAM roles. Its makers publish no chart."""

import json

from planner.boot import controllers, versions
from planner.boot.context import BootContext
from planner.boot.controllers import AUDIENCE, NAMESPACE
from planner.boot.node.settings import Addon, Json

NAME, PORT = "pod-identity-webhook", 8443
_RBAC = "rbac.authorization.k8s.io"
_VERSIONS = {
    "ServiceAccount": "v1",
    **dict.fromkeys(("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"), f"{_RBAC}/v1"),
    "ConfigMap": "v1",
    "Issuer": "cert-manager.io/v1",
    "Certificate": "cert-manager.io/v1",
    "Service": "v1",
    "Deployment": "apps/v1",
    "PodDisruptionBudget": "policy/v1",
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}
OBJECTS = tuple(f"{kind.lower()}/{NAME}" for kind in reversed(_VERSIONS))
_LABELS = {"app.kubernetes.io/name": NAME}
_CA = {"cert-manager.io/inject-ca-from": f"{NAMESPACE}/{NAME}"}


def addon(ctx: BootContext) -> Addon:
    contents: dict[str, Json] = {
        "ServiceAccount": {},
        "ClusterRole": _reads("serviceaccounts"),
        "ClusterRoleBinding": _binding("ClusterRole"),
        "Role": _reads("configmaps"),
        "RoleBinding": _binding("Role"),
        "ConfigMap": {"data": {"config": json.dumps(_roles(ctx), sort_keys=True)}},
        "Issuer": {"spec": {"selfSigned": {}}},
        "Certificate": {
            "spec": {
                "secretName": NAME,
                "commonName": NAME,
                "dnsNames": [f"{NAME}.{NAMESPACE}.svc"],
                "issuerRef": {"name": NAME},
            }
        },
        "Service": {"spec": {"selector": _LABELS, "ports": [{"port": 443, "targetPort": PORT}]}},
        "Deployment": _deployment(ctx),
        "PodDisruptionBudget": {
            "spec": {"maxUnavailable": 1, "selector": {"matchLabels": _LABELS}}
        },
        "MutatingWebhookConfiguration": {"webhooks": [_webhook()]},
    }
    return Addon(name=NAME, objects=tuple(_object(*pair) for pair in contents.items()))


def _object(kind: str, content: Json) -> Json:
    metadata: Json = {"name": NAME, "labels": _LABELS}
    if kind == "MutatingWebhookConfiguration":
        metadata["annotations"] = _CA
    elif not kind.startswith("Cluster"):
        metadata["namespace"] = NAMESPACE
    return {"apiVersion": _VERSIONS[kind], "kind": kind, "metadata": metadata, **content}


def _reads(resource: str) -> Json:
    return {
        "rules": [{"apiGroups": [""], "resources": [resource], "verbs": ["get", "list", "watch"]}]
    }


def _binding(kind: str) -> Json:
    subject = {"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}
    return {"roleRef": {"apiGroup": _RBAC, "kind": kind, "name": NAME}, "subjects": [subject]}


def _roles(ctx: BootContext) -> Json:
    """With these, the manifest's service accounts need no annotation."""
    return {
        f"{account.namespace}/{account.name}": {
            "RoleARN": controllers.role_arn(ctx, account.namespace, account.name),
            "Audience": AUDIENCE,
            "UseRegionalSTS": True,
        }
        for account in ctx.spec.iam.service_account_external_permissions
    }


def _deployment(ctx: BootContext) -> Json:
    flags = {
        "in-cluster": "false",
        "namespace": NAMESPACE,
        "port": PORT,
        "token-audience": AUDIENCE,
        "aws-default-region": ctx.location.region,
        "sts-regional-endpoint": "true",
        "watch-config-map": "true",
    }
    container = {
        "name": NAME,
        "image": versions.POD_IDENTITY_IMAGE,
        "command": ["/webhook", *(f"--{name}={value}" for name, value in flags.items())],
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": PORT, "scheme": "HTTPS"}},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "runAsUser": 65534},
        "volumeMounts": [{"name": "tls", "mountPath": "/etc/webhook/certs", "readOnly": True}],
    }
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": _LABELS}}
    pod = {
        "serviceAccountName": NAME,
        "containers": [container],
        "topologySpreadConstraints": [
            apart | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
        ],
        "volumes": [{"name": "tls", "secret": {"secretName": NAME}}],
    }
    return {
        "spec": {
            "replicas": ctx.spec.pod_identity_webhook.replicas,
            "selector": {"matchLabels": _LABELS},
            "template": {"metadata": {"labels": _LABELS}, "spec": pod},
        }
    }


def _webhook() -> Json:
    pods = {
        "operations": ["CREATE"],
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["pods"],
    }
    return {
        "name": f"{NAME}.amazonaws.com",
        "clientConfig": {"service": {"name": NAME, "namespace": NAMESPACE, "path": "/mutate"}},
        "rules": [pods],
        "failurePolicy": "Ignore",  # or no pod could start while the webhook is down
        "sideEffects": "None",
        "admissionReviewVersions": ["v1beta1"],
    }
