"""Every field that docs/fields.md calls applied changes the plan or the node settings."""

import json
import re
from copy import deepcopy
from dataclasses import asdict
from functools import cache

import pytest
import yaml

from planner import api
from planner.manifest import component_flags as flags
from planner.manifest.rolling_update import RollingUpdateLimits
from tests.planner.account.designs import design
from tests.planner.boot.rendered import Rendered
from tests.planner.emulated import sources
from tests.planner.manifest.field_cases import CASES, IAM, IRSA, MEMBER
from tests.planner.manifest.test_fields import fields

NAME = "demo.example.com"
SPECS = {document["kind"]: document["spec"] for document in yaml.safe_load_all(design(NAME))}

# Fields that become one flag or key each: their table, and where that flag or key must be.
COMPONENTS = {
    "Cluster.kubeAPIServer": (flags.API_SERVER, "node/cp apiServer.extraArgs"),
    "Cluster.kubeControllerManager": (flags.CONTROLLER_MANAGER, "node/cp controllerManager."),
    "Cluster.kubeControllerManager.leaderElection": (flags.LEADER_ELECTION, "node/cp controller"),
    "Cluster.kubeScheduler": (flags.SCHEDULER, "node/cp scheduler.extraArgs"),
    "Cluster.kubeScheduler.leaderElection": (flags.LEADER_ELECTION, "node/cp scheduler."),
    "Cluster.cloudControllerManager": (flags.CLOUD_CONTROLLER, "ClusterSettings/ args="),
    "Cluster.kubelet": (flags.KUBELET, "node/nodes kubelet"),
    "Cluster.masterKubelet": (flags.KUBELET, "node/cp kubelet"),
    "Cluster.kubeProxy": (flags.KUBE_PROXY, "ClusterSettings/ kube_proxy"),
    "Cluster.networking.cilium": (flags.CILIUM, "ClusterSettings/ chart.values"),
    "Cluster.networking.calico": (flags.CALICO, "ClusterSettings/ addons"),
    "Cluster.clusterAutoscaler": (flags.AUTOSCALER, "ClusterSettings/ values.extraArgs"),
    "Cluster.nodeTerminationHandler": (flags.TERMINATION_HANDLER, "ClusterSettings/ chart.values"),
    "Cluster.awsLoadBalancerController": (flags.LOAD_BALANCER_CONTROLLER, "ClusterSettings/ chart"),
    "InstanceGroup.kubelet": (flags.KUBELET, "node/nodes kubelet"),
}
# A value for each of those tables' forms, or else for each of kops' types, and what is made of it.
VALUES = {
    "duration": ("77s", "=77s"),
    "number": ("0.25", "=0.25"),
    "quantity": ("77Mi", "=77Mi"),
    "file": ("/etc/sample", "=/etc/sample"),
    "log": ("/var/log/sample", "=/var/log/sample"),
    "switches": ({"Sample": "true"}, " Sample=true"),
    "thresholds": ("memory.available<77Mi", ".memory.available=77Mi"),
    "pairs": ("memory.available=77s", ".memory.available=77s"),
    "list": ("sample", "=sample"),
    "kops bool": (False, "=false"),
    "kops int": (23, "=23"),
    "kops text": ("sample", "=sample"),
    "kops list": (["sample"], "=sample"),
    "kops map": ({"cpu": "77m"}, " cpu=77m"),
}


@cache
def leaves():
    """The type of each applied field that holds no other, by "Kind.path"."""
    found = {kind + path[4:]: in_kops for kind in CASES for path, _, in_kops in fields(kind)}
    blocks = {path.rpartition(".")[0].removesuffix("[]") for path in found}
    return {path: in_kops for path, in_kops in found.items() if path not in blocks}


def lines(values, kind="Cluster"):
    """What a manifest with these values builds, as "KIND/NAME KEY.KEY=VALUE", and its errors."""
    return _lines(json.dumps(values), kind)


@cache
def _lines(values, kind):
    specs = deepcopy(SPECS)
    for path, value in json.loads(values).items():
        _set(specs, path if path.partition(".")[0] in specs else f"{kind}.{path}", value)
    arguments = {"nodes": specs["InstanceGroup"], "key": specs["SSHCredential"]["publicKey"]}
    arguments |= specs["Cluster"]
    rendered = Rendered(NAME, **arguments)
    built = {item.address: item.values or None for item in rendered.plan.resources}
    del built["InstanceSettings/settings.json"]  # only a summary of the next lines
    for group in rendered.shared.labels:
        built[f"node/{group}"] = asdict(rendered.settings(group))
    built["user-data/nodes"] = rendered.template("nodes").user_data
    built |= {f"finding/{finding.code}": None for finding in rendered.plan.findings}
    if "rollingUpdate" in values:  # which changes only the plan of a rolling update
        manifest = api.read(sources(design(NAME, **arguments))).manifest
        built["rolling-update/nodes"] = asdict(RollingUpdateLimits.of(manifest, manifest.groups[1]))
    found = [line for name, value in built.items() for line in _flat(f"{name} ", value)]
    return found, [(error.code, error.path) for error in rendered.plan.errors]


def _set(block, path, value):
    step, _, rest = path.partition(".")
    if step.endswith("[]"):
        block, step = block.setdefault(step[:-2], [{}]), 0
    elif rest:
        block.setdefault(step, {})
    if rest:
        _set(block[step], rest, value)
    elif value is None:
        del block[step]
    else:
        block[step] = value


def _flat(path, value):
    if isinstance(value, dict) and value.keys() == {"name", "value"}:  # a flag
        value = {value["name"]: value["value"]}
    if isinstance(value, dict):
        return [line for key, item in value.items() for line in _flat(f"{path}.{key}", item)]
    if isinstance(value, list | tuple):
        return [line for item in value for line in _flat(path, item)]
    return [f"{path}={value}"]


def has(found, place):
    pattern = re.compile(".*".join(map(re.escape, place.split())), re.DOTALL | re.IGNORECASE)
    return any(map(pattern.search, found))


def test_each_applied_field_has_a_case():
    covered = {f"{kind}.{path}" for kind, cases in CASES.items() for path in cases}
    covered |= {f"{block}.{name}" for block, (table, _) in COMPONENTS.items() for name in table}
    covered.add(f"Cluster.{MEMBER}.kmsKeyId")  # which has its own test
    assert covered == leaves().keys(), "Add a case to field_cases.py."


@pytest.mark.parametrize(("kind", "path"), [(kind, path) for kind in CASES for path in CASES[kind]])
def test_a_field_changes_what_is_built(kind, path):
    needed, value, place = CASES[kind][path]
    usual = {"rollingUpdate": {}} if "rollingUpdate" in path else {}
    (before, _), (after, errors) = (
        lines(usual | needed | edit, kind) for edit in ({}, {path: value})
    )
    goes, place = place.startswith("no "), place.removeprefix("no ")
    assert errors == []
    assert (has(before, place), has(after, place)) == (goes, not goes), set(before) ^ set(after)


@pytest.mark.parametrize("block", COMPONENTS)
def test_each_field_of_a_component_becomes_its_flag_or_key(block):
    table, home = COMPONENTS[block]
    needed = {"kubernetesVersion": "1.35.1", "networking": {}}
    if block == "Cluster.kubeAPIServer":
        needed["kubeAPIServer.authorizationMode"] = "Webhook"
    if f"{block}.enabled" in leaves():
        needed[f"{block}.enabled"] = True
    before, _ = lines(needed | {block: {}} if "networking" in block else needed)

    left = dict(table)
    while left:  # all at once, except where two fields are names for the same flag
        names = {option.target: name for name, option in left.items()}
        values, places = {}, []
        for target, name in names.items():
            form, path = left.pop(name).form, f"{block}.{name}"
            choice = form.rpartition("|")[2]
            known = VALUES.get(form or f"kops {leaves()[path]}")
            values[path], written = known or (choice, f"={choice}")
            place = f"{home} {target.replace('felix.', 'objects.spec.')}"
            if has(before, f"{place}=false"):
                values[path], written = True, "=true"
            places.append(place + written)
        after, _ = lines(needed | values)
        assert [place for place in places if has(before, place) or not has(after, place)] == []


def test_a_permissions_boundary_is_on_every_role():
    needed, boundary = CASES["Cluster"][f"{IRSA}.name"][0], f"{IAM}:policy/boundary"
    found, _ = lines(needed | {"iam.permissionsBoundary": boundary})
    roles = [line.split(".")[0] for line in found if line.endswith(f" .boundary={boundary}")]
    assert sorted(roles) == ["Role/masters", "Role/nodes", "Role/web"]


def test_an_etcd_volume_is_created_with_its_kms_key(aws):
    """A plan doesn't show the key, since AWS reports it in another form than it is given in."""
    key = aws.kms.create_key()["KeyMetadata"]["Arn"]
    member = {"name": "a", "instanceGroup": "cp", "kmsKeyId": key}
    aws.apply(design(api={"dns": {}}, etcdClusters=[{"name": "main", "etcdMembers": [member]}]))
    assert aws.named("volumes", "a.etcd-main.demo.k8s.local")["KmsKeyId"] == key
