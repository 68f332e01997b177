"""What a manifest renders to, with no account."""

import email
import json

import yaml

from planner import api, planning
from planner.boot.node import codec
from planner.boot.node.settings import Settings, Shared
from planner.discovery import AccountState
from planner.kinds.boot.settings import ClusterSettings, InstanceSettings
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.iam.policies import RolePolicy
from planner.plans import Pins
from tests.planner.account.designs import design
from tests.planner.emulated import sources

ALL_ADDONS = {
    "clusterAutoscaler": {"enabled": True, "expander": "priority", "scaleDownUnneededTime": "5m"},
    "nodeTerminationHandler": {"taintNode": True},
    "metricsServer": {"enabled": True},
    "certManager": {"enabled": True, "defaultIssuer": "own", "hostedZoneIDs": ["Z0123456789"]},
    "awsLoadBalancerController": {"enabled": True, "enableWAFv2": True},
    "podIdentityWebhook": {"enabled": True},
}
OWN_ROLES = {
    "iam": {"useServiceAccountExternalPermissions": True},
    "serviceAccountIssuerDiscovery": {
        "discoveryStore": "s3://state/oidc",
        "enableAWSOIDCProvider": True,
    },
}


class Rendered:
    """Takes the arguments of `design`, which has the groups "cp" and "nodes"."""

    def __init__(self, *name, **fields):
        request = planning.Request.of(sources(design(*name, **fields)))
        result = planning.plan_with_state(request, AccountState(), Pins())
        self.plan, self.graph = result.plan, result.build_ctx.graph
        self.objects = self.graph.of_kind(InstanceSettings)[0][0].contents
        shared = self.graph.of_kind(ClusterSettings)[0][0].settings
        self.shared = codec.decode(Shared, shared.encode())
        self.addons = {addon.name: addon for addon in self.shared.addons}

    def settings(self, group):
        stored = (data for key, data in self.objects.items() if key.endswith(".json"))
        return next(s for data in stored if (s := codec.decode(Settings, data)).group == group)

    def template(self, group):
        templates = self.graph.of_kind(LaunchTemplate)
        return next(t for t, _ in templates if t.name.startswith(f"{group}."))

    def parts(self, group):
        """The user data's parts, as cloud-init splits them."""
        message = email.message_from_string(self.template(group).user_data)
        return [part.get_payload() for part in message.get_payload()]

    def cloud_config(self, group):
        return yaml.safe_load(self.parts(group)[-1])

    def flags(self, component):
        whole = self.settings("cp").control_plane.cluster_configuration
        return {flag["name"]: flag["value"] for flag in whole[component]["extraArgs"]}

    def files(self, group):
        return {file.path: file for file in self.settings(group).files}

    def statements(self, prefix):
        (policy,) = (p for p, _ in self.graph.of_kind(RolePolicy) if p.name.startswith(prefix))
        return json.loads(policy.document)["Statement"]


def faults(**fields):
    findings = api.check(sources(design(**fields))).findings
    return [f"{f.severity} {f.code} {f.path}" for f in findings if f.severity != "note"]
