"""Kubernetes' own components: a value that one of them can't read would stop it at boot."""

import re
from collections.abc import Iterator

from planner.boot import api_server, options
from planner.boot.context import assets_of, version_of
from planner.findings import Finding, Place
from planner.manifest.components import ApiServer, Component, Server
from planner.manifest.identity import DNS_NAME
from planner.manifest.models import EtcdCluster, Manifest
from planner.manifest.report import entries, listed, shown, was_dropped
from planner.manifest.suggestions import nearest
from planner.manifest.units import quantity
from planner.rules.common import is_address, no_effect

# These enforced no security policy, so the cluster is as safe without them.
_RETIRED_PLUGINS = ("Initializers", "PersistentVolumeLabel", "PodPreset")
_AUDIT_SINKS = ("auditLogPath", "auditWebhookConfigFile")


def check(manifest: Manifest) -> Iterator[Finding]:
    spec, minor = manifest.spec, version_of(manifest).minor
    server, networking = spec.kube_api_server, spec.networking
    elected = (spec.kube_controller_manager, spec.kube_scheduler)
    kubelets = (spec.kubelet, spec.master_kubelet, *(g.spec.kubelet for g in manifest.groups))
    for component in (
        *(server, *elected, *(part.leader_election for part in elected), *kubelets),
        *(spec.kube_proxy, spec.cloud_controller_manager),
        *filter(None, (networking.cilium, networking.calico, spec.termination_handler)),
        *(spec.cluster_autoscaler, spec.aws_load_balancer_controller),
    ):
        yield from _values(component, minor)
    sized: list[Server | EtcdCluster] = [server, *elected, *spec.etcd_clusters]
    for part in sized:
        yield from _sizes(part)
    for kubelet in kubelets:
        if kubelet.given.get("anonymousAuth"):
            message = "The kubelet accepts unauthenticated requests on each node's port 10250."
            place = kubelet.place / "anonymousAuth"
            yield place.warning("anonymous-kubelet", message, "Set it to false.")
    yield from _admission(manifest, server, minor)
    yield from _authorization(server)
    yield from _oidc(manifest, server)
    yield from _files(manifest, server)
    yield from _names(manifest)


def _values(component: Component, minor: int) -> Iterator[Finding]:
    for name, value in component.given.items():
        option, place = component.table[name], component.place / name
        if minor < option.since:
            yield no_effect(place, f"it needs Kubernetes 1.{option.since} or later")
        elif options.read(option, value) is None:
            fix = options.ADVICE.get(option.form) or f"Use {listed(option.form.split('|'), 'or')}."
            what = "One of the entries" if isinstance(value, dict) else shown(value)
            yield place.error("invalid-value", f"{what} isn't valid for {name}.", fix)


def _sizes(part: Server | EtcdCluster) -> Iterator[Finding]:
    for resource in ("cpu", "memory"):
        low, high = (getattr(part, f"{resource}_{side}", None) for side in ("request", "limit"))
        yield from check_amount(low, part.place / f"{resource}Request")
        yield from check_amount(high, place := part.place / f"{resource}Limit")
        if (limit := quantity(high or "")) and (quantity(low or "") or 0) > limit:
            message = f"The request of {low} is above the limit of {high}, so the pod can't start."
            yield place.error("invalid-value", message, "Raise the limit.")


def check_amount(text: str | None, place: Place) -> Iterator[Finding]:
    if text and quantity(text) is None:
        message = f"{shown(text)} isn't a resource quantity."
        yield place.error("invalid-value", message, options.ADVICE["quantity"])


def _admission(manifest: Manifest, server: ApiServer, minor: int) -> Iterator[Finding]:
    known = api_server.plugins(minor)
    for field, names in (
        ("admissionControl", server.admission_control),
        ("enableAdmissionPlugins", server.enable_admission_plugins),
        ("appendAdmissionPlugins", server.append_admission_plugins),
        ("disableAdmissionPlugins", server.disable_admission_plugins),
    ):
        for place, name in entries(manifest, server.place / field, names):
            message = f"Kubernetes 1.{minor} has no admission plugin {shown(name)}."
            if name in _RETIRED_PLUGINS or (name not in known and field.startswith("disable")):
                yield place.warning("field-without-effect", message, "Remove it.")
            elif name not in known:
                close = "PodSecurity" if name == "PodSecurityPolicy" else nearest(name, known, 0.8)
                fix = f"Use {close}, or remove it." if close else "Remove it."
                # An older cluster, which is only previewed, may well have had it.
                yield place.error("unknown-admission-plugin", message, fix).about("support")
            elif name == api_server.REQUIRED_PLUGIN and field.startswith("disable"):
                message = f"{name} stays enabled: without it, a node could modify other nodes."
                yield place.warning("field-without-effect", message, "Remove it.")


def _authorization(server: ApiServer) -> Iterator[Finding]:
    place, modes = server.place / "authorizationMode", api_server.authorization_modes(server)
    if others := [mode for mode in modes if mode not in ("Node", "RBAC", "Webhook")]:
        message = f"Sheerplan always uses Node and RBAC, and ignores {listed(map(shown, others))}."
        yield place.warning("field-not-applied", message, "Write Node,RBAC or Node,RBAC,Webhook.")
    if ("Webhook" in modes) != ("authorizationWebhookConfigFile" in server.given):
        message = "The API server needs Webhook and authorizationWebhookConfigFile together."
        yield place.error("missing-field", message, "Set both, or neither.")


def _oidc(manifest: Manifest, server: ApiServer) -> Iterator[Finding]:
    place, url = server.place / "oidcIssuerURL", server.oidc_issuer_url
    if "authenticationConfigFile" in server.given:
        message = (
            "This file replaces Sheerplan's, so anonymousAuth and the oidc fields are ignored."
        )
        fix = "Set them in the file. Allow anonymous requests to /healthz, /livez and /readyz."
        at = server.place / "authenticationConfigFile"
        yield at.warning("own-authentication", message, fix)
        return
    if was_dropped(manifest, place, server.place / "oidcClientID"):
        return
    if not (url and server.oidc_client_id):
        others = (at for at in server.place.lines if at.startswith(f"{server.place.path}.oidc"))
        if first := next(others, "").rpartition(".")[2]:
            reason = "OIDC needs both oidcIssuerURL and oidcClientID"
            yield no_effect(server.place / first, reason, "Set both.")
        return
    if not re.fullmatch(r"https://[-\w.:]+(/[^\s?#]*)?", url):
        fix = "Write an https:// URL with no query string."
        yield place.error("invalid-value", f"{shown(url)} isn't a valid issuer URL.", fix)
    claims = server.oidc_required_claim
    for at, claim in entries(manifest, server.place / "oidcRequiredClaim", claims):
        if not claim.partition("=")[0] or "=" not in claim:
            yield at.error("invalid-value", f"{shown(claim)} has no value.", "Write claim=value.")
    if server.oidc_ca_file and not _on_control_plane(manifest, server.oidc_ca_file):
        yield (server.place / "oidcCAFile").warning(
            "file-not-provided",
            "No fileAssets entry has this path, so the issuer is verified against the public CAs.",
            "Add the CA certificate to the control plane's fileAssets.",
        )


def _files(manifest: Manifest, server: ApiServer) -> Iterator[Finding]:
    for name, path in server.given.items():
        place = server.place / name
        if server.table[name].form == "file" and not _on_control_plane(manifest, path):
            yield place.warning(
                "file-not-provided",
                f"The API server can't start without {shown(path)}, and no fileAssets entry of the "
                "control plane has that path.",
                "Add one, unless the image or a hook provides the file.",
            )
        if name in _AUDIT_SINKS and "auditPolicyFile" not in server.given:
            message = "Without auditPolicyFile, the API server writes no audit log."
            yield place.warning("audit-without-policy", message, "Set auditPolicyFile.")


def _on_control_plane(manifest: Manifest, path: str) -> bool:
    return all(path in assets_of(manifest, group) for group in manifest.with_role("Master"))


def _names(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    for place, name in entries(manifest, spec.place / "additionalSans", spec.additional_sans):
        if not DNS_NAME.fullmatch(name.lower().removeprefix("*.")) and not is_address(name):
            message = f"{shown(name)} is neither a host name nor an IP address."
            yield place.error("invalid-name", message, "Write one such as api.example.com.")
    if not DNS_NAME.fullmatch(spec.cluster_dns_domain):
        message = f"{shown(spec.cluster_dns_domain)} isn't a domain name."
        fix = "Write one in lower case, such as cluster.local."
        yield (spec.place / "clusterDNSDomain").error("invalid-name", message, fix)
