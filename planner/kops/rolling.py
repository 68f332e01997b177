"""Which instance groups kops wants to replace after an edit. docs/verified.md has the method."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from planner.kops.specs import cluster_in, groups_in
from planner.manifest.differences import Documents
from planner.manifest.stored_form import as_stored
from planner.plans import Setting

NODEUP_ROLES = ("Master", "APIServer", "Node")
CONTROL_PLANE = ("Master", "APIServer")


def _fields(names: str) -> re.Pattern[str]:
    return re.compile(rf"spec\.({'|'.join(map(re.escape, names.split()))})([.\[].*)?")


# Of the Cluster; the first match counts. The flag says that new user data is certain. Without it,
# that depends on other fields, or an add-on marks the nodes instead.
_OF_CLUSTER: tuple[tuple[re.Pattern[str], tuple[str, ...], bool], ...] = (
    (
        _fields(
            "kubernetesVersion kubelet containerd ntp packages sysctlParameters updatePolicy "
            "egressProxy clusterDNSDomain assets serviceClusterIPRange nonMasqueradeCIDR "
            "kubeAPIServer.serviceNodePortRange kubeDNS.nodeLocalDNS.enabled kubeProxy"
        ),
        NODEUP_ROLES,
        True,
    ),
    (
        _fields(
            "masterKubelet kubeAPIServer kubeControllerManager kubeScheduler additionalSans "
            "authentication podCIDR encryptionConfig"
        ),
        CONTROL_PLANE,
        True,
    ),
    (
        _fields(
            "networking.cilium networking.amazonvpc networking.kindnet kubeDNS.nodeLocalDNS "
            "networking.calico.wireguardEnabled nodeTerminationHandler.enabled masterPublicName"
        ),
        NODEUP_ROLES,
        False,
    ),
    (
        _fields(
            "authorization cloudConfig.disableSecurityGroupIngress cloudConfig.elbSecurityGroup "
            "metricsServer.enabled serviceAccountIssuerDiscovery dnsZone"
        ),
        CONTROL_PLANE,
        False,
    ),
    (_fields("warmPool"), ("Node",), False),
)
_BY_ROLES = _fields("hooks fileAssets")
_OF_GROUP = _fields(
    "taints nodeLabels kubelet containerd packages sysctlParameters updatePolicy volumeMounts "
    "hooks fileAssets additionalUserData compressUserData"
)


class Reach(NamedTuple):
    groups: frozenset[str] = frozenset()
    new_user_data: bool = False


def reach_of(
    setting: Setting, old: Documents, new: Documents, completed: Mapping[str, Any] | None
) -> Reach:
    """The groups whose nodes boot otherwise. `completed` is the Cluster with kops' defaults."""
    roles = {
        name: as_stored("spec.role", spec.get("role"))
        for name, spec in groups_in(new).items()
        if f"InstanceGroup/{name}" in old
    }
    kind, _, name = setting.document.partition("/")
    # What is removed from the manifest may have been kops' default anyway.
    certain = setting.after is not None or isinstance(setting.before, list)
    if kind == "InstanceGroup":
        boots = roles.get(name) in NODEUP_ROLES or setting.path.startswith(
            "spec.additionalUserData"
        )
        matches = name in roles and boots and _OF_GROUP.fullmatch(setting.path)
        return Reach(frozenset([name]), certain) if matches else Reach()
    if setting.before is None and completed and value_at(completed, setting.path) == setting.after:
        return Reach()
    reached, new_user_data = _roles_reached(setting, old, new)
    groups = frozenset(name for name, role in roles.items() if role in reached)
    return Reach(groups, new_user_data and certain)


def _roles_reached(setting: Setting, old: Documents, new: Documents) -> tuple[set[str], bool]:
    specs = [cluster_in(side).get("spec", {}) for side in (old, new)]
    if match := _BY_ROLES.fullmatch(setting.path):
        before, after = (list(filter(None, spec.get(match[1], ()))) for spec in specs)
        changed = (entry for entry in (*before, *after) if (entry in before) != (entry in after))
        stated = (entry.get("roles") or [*NODEUP_ROLES] for entry in changed)
        return {role for roles in stated for role in as_stored("spec.roles", roles)}, False
    disabled = all(spec.get("kubeProxy", {}).get("enabled") is False for spec in specs)
    if disabled and setting.path.startswith("spec.kubeProxy"):
        return set(), False
    found = (row for row in _OF_CLUSTER if row[0].fullmatch(setting.path))
    return next(((set(roles), certain) for _, roles, certain in found), (set(), False))


def value_at(document: Any, path: str) -> Any:
    """None for a path through a list, or through a key that has dots."""
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document
