"""The API server's flags, and the files that they name."""

import json
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from planner.boot import options, pki
from planner.boot.context import BootContext
from planner.boot.node.settings import PKI, File, Json
from planner.manifest.components import ApiServer, FileAsset

AUTHENTICATION = "/etc/kubernetes/sheerplan/authentication.json"
ENCRYPTION = "/etc/kubernetes/sheerplan/encryption.json"
PROBES = ("/healthz", "/livez", "/readyz")
REQUIRED_PLUGIN = "NodeRestriction"
_PLUGINS = """
    AlwaysAdmit AlwaysDeny AlwaysPullImages CertificateApproval CertificateSigning
    CertificateSubjectRestriction ClusterTrustBundleAttest DefaultIngressClass DefaultStorageClass
    DefaultTolerationSeconds DenyServiceExternalIPs EventRateLimit ExtendedResourceToleration
    ImagePolicyWebhook LimitPodHardAntiAffinityTopology LimitRanger MutatingAdmissionPolicy
    MutatingAdmissionWebhook NamespaceAutoProvision NamespaceExists NamespaceLifecycle
    NodeRestriction OwnerReferencesPermissionEnforcement PersistentVolumeClaimResize
    PodNodeSelector PodSecurity PodTolerationRestriction Priority ResourceQuota RuntimeClass
    ServiceAccount StorageObjectInUseProtection TaintNodesByCondition ValidatingAdmissionPolicy
    ValidatingAdmissionWebhook
"""
_PLUGINS_SINCE = {"PodTopologyLabels": 33, "NodeDeclaredFeatureValidator": 35}


def plugins(minor: int) -> set[str]:
    """The admission plugins that this version has. Any other name would stop the server."""
    return {*_PLUGINS.split(), *(name for name, since in _PLUGINS_SINCE.items() if minor >= since)}


def flags(ctx: BootContext) -> dict[str, str]:
    server = ctx.spec.kube_api_server
    asked = (
        *server.admission_control,
        *server.enable_admission_plugins,
        *server.append_admission_plugins,
    )
    known = plugins(ctx.version.minor)
    off = known & set(server.disable_admission_plugins) - {REQUIRED_PLUGIN}
    on = known & {REQUIRED_PLUGIN, *asked} - off
    webhook = ",Webhook" if "Webhook" in authorization_modes(server) else ""
    own = {
        "authentication-config": AUTHENTICATION,
        "authorization-mode": f"Node,RBAC{webhook}",
        "enable-admission-plugins": ",".join(sorted(on)),
        "disable-admission-plugins": ",".join(sorted(off)),
        "encryption-provider-config": ENCRYPTION if ctx.spec.encryption_config else "",
        "service-node-port-range": server.service_node_port_range,
        "service-account-issuer": ctx.issuer and f"https://{ctx.issuer}",
        "service-account-jwks-uri": ctx.issuer and f"https://{ctx.issuer}/openid/v1/jwks",
    }
    given = options.flags(server, ctx.version.minor)
    return {name: value for name, value in own.items() if value} | given


def authorization_modes(server: ApiServer) -> list[str]:
    return server.authorization_mode.replace(",", " ").split()


def files(ctx: BootContext, assets: Mapping[str, FileAsset]) -> Iterator[File]:
    named = flags(ctx).values()
    if AUTHENTICATION in named:
        content = json.dumps(_authentication(ctx, assets), indent=1)
        yield File(path=AUTHENTICATION, content=content)
    if ENCRYPTION in named:
        yield File(path=ENCRYPTION, source=PKI + pki.ENCRYPTION, mode=0o400)


def volumes(ctx: BootContext, assets: Mapping[str, FileAsset]) -> list[Json]:
    """Each file that a flag names, and the assets beside it, which it may name in turn."""
    given = list(options.applied(ctx.spec.kube_api_server, ctx.version.minor))
    named = {value for option, value in given if option.form == "file"}
    folders = {PurePosixPath(path).parent for path in named}
    named |= {path for path in assets if folders & set(PurePosixPath(path).parents)}
    named |= {file.path for file in files(ctx, assets)}
    logs = [value for option, value in given if option.form == "log" and value != "-"]
    mounts = [(str(PurePosixPath(path).parent), "DirectoryOrCreate") for path in logs]
    mounts += [(path, "File") for path in sorted(named)]
    return [
        {
            "name": f"sheerplan-{number}",
            "hostPath": path,
            "mountPath": path,
            "readOnly": path_type == "File",
            "pathType": path_type,
        }
        for number, (path, path_type) in enumerate(mounts)
    ]


def _authentication(ctx: BootContext, assets: Mapping[str, FileAsset]) -> Json:
    """Turning anonymous requests off altogether would fail the probes."""
    server = ctx.spec.kube_api_server
    only = {} if server.anonymous_auth else {"conditions": [{"path": path} for path in PROBES]}
    oidc = server.oidc_issuer_url and server.oidc_client_id
    return {
        "apiVersion": f"apiserver.config.k8s.io/{ctx.version.pins.authentication_api}",
        "kind": "AuthenticationConfiguration",
        "anonymous": {"enabled": True, **only},
        "jwt": [_jwt(server, assets)] if oidc else [],
    }


def _jwt(server: ApiServer, assets: Mapping[str, FileAsset]) -> Json:
    issuer: Json = {"url": server.oidc_issuer_url, "audiences": [server.oidc_client_id]}
    if (asset := assets.get(server.oidc_ca_file or "")) and asset.data:
        issuer["certificateAuthority"] = asset.data.decode(errors="replace")
    # The flags have a default prefix, and "-" for none. The file has neither.
    claim, prefix = server.oidc_username_claim, server.oidc_username_prefix
    if not prefix and claim != "email":
        prefix = f"{server.oidc_issuer_url}#"
    mappings = {"username": {"claim": claim, "prefix": "" if prefix == "-" else prefix}}
    if groups_claim := server.oidc_groups_claim:
        mappings["groups"] = {"claim": groups_claim, "prefix": server.oidc_groups_prefix}
    required = (entry.partition("=") for entry in server.oidc_required_claim)
    return {
        "issuer": issuer,
        "claimMappings": mappings,
        "claimValidationRules": [{"claim": k, "requiredValue": v} for k, _, v in required],
    }
