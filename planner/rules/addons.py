"""The add-ons that a manifest turns on, its extra Helm charts, and its registry mirrors."""

import re
from collections.abc import Iterator

from planner.boot.addons import OWN_NAMES
from planner.findings import Finding, Place
from planner.manifest import helm_charts
from planner.manifest.base import SpecModel
from planner.manifest.models import Manifest
from planner.manifest.report import listed, shown, stated
from planner.rules.common import check_range, is_address, no_effect, repeats
from planner.rules.components import check_amount

EXPANDERS = ("least-nodes", "least-waste", "most-pods", "priority", "random")
_IMAGE = r"[a-z0-9][\w./:@-]*"
_HOST = r"[a-zA-Z0-9][-a-zA-Z0-9.]*(:\d{1,5})?"


def check(manifest: Manifest) -> Iterator[Finding]:
    for topic in (_turned_off, _autoscaler, _termination_handler, _certificates, _others, _charts):
        yield from topic(manifest)
    for spec in (manifest.spec, *(group.spec for group in manifest.groups)):
        place = spec.containerd.place / "registryMirrors"
        for registry, urls in spec.containerd.registry_mirrors.items():
            yield from _form(registry, place / registry, rf"\*|{_HOST}", "a registry's host, or *")
            for url in urls:
                form = rf"https?://{_HOST}(/[\w.~/-]*)?"
                yield from _form(
                    url, place / registry, form, "a URL such as https://mirror.example"
                )


def _form(value: str | None, place: Place, form: str, what: str) -> Iterator[Finding]:
    if value and not re.fullmatch(form, value, re.ASCII):
        yield place.error("invalid-value", f"{shown(value)} isn't valid here.", f"Write {what}.")


def _turned_off(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    blocks: tuple[SpecModel, ...] = (
        *(spec.cluster_autoscaler, spec.metrics_server, spec.cert_manager),
        *(spec.aws_load_balancer_controller, spec.pod_identity_webhook),
    )
    for block in blocks:
        if stated(block.place) and not stated(block.place / "enabled"):
            yield no_effect(block.place, "enabled isn't set", "Add enabled: true, or remove it.")


def _autoscaler(manifest: Manifest) -> Iterator[Finding]:
    given, workers = manifest.spec.cluster_autoscaler, manifest.with_role("Node")
    by_priority = given.enabled and "priority" in given.expander
    for group in manifest.groups:
        if group.spec.autoscale_priority and not by_priority:
            reason = "it needs the cluster autoscaler with the priority expander"
            yield no_effect(group.spec.place / "autoscalePriority", reason)
    if not given.enabled:
        return
    choices = "|".join(EXPANDERS)
    what = f"{listed(EXPANDERS, 'or')}, or several with commas between"
    yield from _form(given.expander, given.place / "expander", f"({choices})(,({choices}))*", what)
    yield from _form(given.image, given.place / "image", _IMAGE, "a container image")
    yield from check_amount(given.cpu_request, given.place / "cpuRequest")
    yield from check_amount(given.memory_request, given.place / "memoryRequest")
    place = given.place / "customPriorityExpanderConfig"
    for priority in given.custom_priority_expander_config:
        yield from _form(priority, place / priority, r"\d{1,9}", "a whole number as the priority")
    if given.custom_priority_expander_config and not by_priority:
        yield no_effect(place, "expander isn't priority")
    if not any(g.spec.autoscale and g.spec.sizes[0] < g.spec.sizes[1] for g in workers):
        message = "No instance group of nodes has a maxSize above its minSize, so none can scale."
        yield given.place.note("nothing-to-scale", message, "Raise an instance group's maxSize.")


def _termination_handler(manifest: Manifest) -> Iterator[Finding]:
    handler, place = (
        manifest.spec.termination_handler,
        manifest.spec.place / "nodeTerminationHandler",
    )
    spot = [group.name for group in manifest.with_role("Node") if group.spec.has_spot]
    if spot and not (handler and handler.enable_spot_interruption_draining):
        switch = place / ("enableSpotInterruptionDraining" if handler else "enabled")
        yield place.warning(
            "spot-not-drained",
            f"AWS can end the Spot instances of {listed(spot)} at two minutes' notice, and nothing "
            "drains their nodes first.",
            "Turn the node termination handler on.",
        ).fixed_by(switch.set_to(True))
    if handler is None:
        return
    if handler.uses_queue and handler.enable_rebalance_monitoring:
        reason = "with a queue, the handler can only drain, which enableRebalanceDraining asks for"
        yield no_effect(place / "enableRebalanceMonitoring", reason)
    for name in ("managedASGTag", "deleteSQSMsgIfNodeNotFound"):
        if stated(place / name) and not handler.uses_queue:
            yield no_effect(place / name, "enableSQSTerminationDraining is false")


def _certificates(manifest: Manifest) -> Iterator[Finding]:
    given = manifest.spec.cert_manager
    if not given.is_installed:
        return
    yield from _form(given.default_issuer, given.place / "defaultIssuer", _HOST, "an issuer's name")
    for zone in given.hosted_zone_ids:
        yield from _form(zone, given.place / "hostedZoneIDs", "Z[A-Z0-9]+", "a hosted zone's ID")
    for gate in given.feature_gates:
        yield from _form(gate, given.place / "featureGates", r"\w+", "a feature gate's name")
    if len(given.nameservers) > 3 or not all(map(is_address, given.nameservers)):
        message, fix = (
            "A pod can have three name servers at most.",
            "Give up to three IP addresses.",
        )
        yield (given.place / "nameservers").error("invalid-value", message, fix)


def _others(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    metrics, webhook = spec.metrics_server, spec.pod_identity_webhook
    yield from _form(metrics.image, metrics.place / "image", _IMAGE, "a container image")
    if metrics.enabled and not metrics.insecure:
        reason = "kubelets sign their own certificates, so metrics-server can't verify them"
        yield no_effect(metrics.place / "insecure", reason)
    if spec.iam.use_service_account_external_permissions and not spec.addons_have_roles:
        yield no_effect(
            spec.iam.place / "useServiceAccountExternalPermissions",
            "the cluster has no OIDC provider, so add-ons use the control plane's role",
            "Set discoveryStore and enableAWSOIDCProvider in serviceAccountIssuerDiscovery.",
        )
    if not webhook.enabled:
        return
    yield from check_range(webhook.replicas, webhook.place / "replicas", 1, 100)
    if not spec.cert_manager.enabled:
        message = "The pod identity webhook gets its certificate from cert-manager, which is off."
        fix = "Set certManager.enabled, with managed: false if you install it yourself."
        finding = (webhook.place / "enabled").error("add-on-needs-another", message, fix)
        yield finding.fixed_by((spec.cert_manager.place / "enabled").set_to(True))
    if not spec.service_account_issuer_discovery.discovery_store:
        yield (webhook.place / "enabled").warning(
            "add-on-needs-another",
            "AWS can't verify the tokens that the pod identity webhook gives to pods.",
            "Set discoveryStore and enableAWSOIDCProvider in serviceAccountIssuerDiscovery.",
        )


def _charts(manifest: Manifest) -> Iterator[Finding]:
    metadata = manifest.cluster.metadata
    place = metadata.place / "annotations" / helm_charts.ANNOTATION
    try:
        charts = helm_charts.read_charts(metadata.annotations.get(helm_charts.ANNOTATION, ""))
    except ValueError as error:
        fix = "Give each chart a name, a repository and a version, as docs/addons.md shows."
        yield place.error("invalid-value", f"{helm_charts.ANNOTATION} isn't valid. {error}", fix)
        return
    taken = [
        *repeats(charts, lambda chart: chart.name),
        *(c for c in charts if c.name in OWN_NAMES),
    ]
    for chart in taken:
        message = f"Another chart, or one of Sheerplan's add-ons, has the name {chart.name}."
        yield place.error("invalid-value", message, "Choose another name, and state its chart.")
