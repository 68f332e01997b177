"""The charts' values, rendered by Helm. It needs helm on PATH, and a folder in TEST_CHARTS.

The folder holds each chart as NAME-VERSION or NAME-VERSION.tgz, and the IAM policy that its makers
publish as SERVICE_ACCOUNT.policy.json.
"""

import json
import os
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import yaml

from planner.boot.versions import MINORS
from tests.planner.boot.rendered import ALL_ADDONS, OWN_ROLES, Rendered

FOLDER = os.environ.get("TEST_CHARTS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="TEST_CHARTS names no folder of charts")

NETWORKS = {
    "cilium": {"cilium": {"enableNodePort": True, "enablePrometheusMetrics": True}},
    "eni": {"cilium": {"ipam": "eni"}},
    "eni with BPF": {"cilium": {"ipam": "eni", "enableBPFMasquerade": True}},
    "calico": {"calico": {"wireguardEnabled": True, "mtu": 8900}},
    "amazonvpc": {"amazonvpc": {}},
    "flannel": {"flannel": {"backend": "udp"}},
}
ONLY_IN_TEMPLATES = {"hostNetworking"}  # the cloud controller's values.yaml doesn't list it
# What the makers' policies allow, and docs/addons.md says is left out.
LEFT_OUT = {
    "cluster-autoscaler": {"eks:DescribeNodegroup"},
    "ebs-csi-controller-sa": {
        *("ec2:CopyVolumes", "ec2:DeleteTags", "ec2:EnableFastSnapshotRestores", "ec2:LockSnapshot")
    },
    "aws-load-balancer-controller": set(),
    "aws-node-termination-handler": set(),
}


def helm(*words, text=None):
    done = subprocess.run(["helm", *map(str, words)], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def objects_of(addon, minor=34):
    """By kind and name."""
    chart = addon.chart
    stem = Path(FOLDER, f"{chart.name.rpartition('/')[2]}-{chart.version}")
    path = stem if stem.exists() else Path(f"{stem}.tgz")
    known = helm("show", "values", path)
    assert {key for key in chart.values if f"{key}:" not in known} <= ONLY_IN_TEMPLATES
    flags = [f"--namespace={chart.namespace}", f"--kube-version=1.{minor}.0", "--values=-"]
    text = helm("template", addon.name, path, *flags, text=json.dumps(chart.values))
    documents = filter(None, yaml.load_all(text, yaml.CBaseLoader))
    return {(one["kind"], one["metadata"]["name"]): one for one in documents}


def pod_of(objects, name, kind="Deployment"):
    return objects[kind, name]["spec"]["template"]["spec"]


def words_of(pod):
    first = pod["containers"][0]
    variables = (f"{one['name']}={one.get('value')}" for one in first.get("env") or ())
    return {*first.get("command", ()), *first.get("args", ()), *variables}


@pytest.mark.parametrize("minor", MINORS)
@pytest.mark.parametrize("network", NETWORKS)
def test_each_pod_network_renders(network, minor):
    rendered = Rendered(kubernetesVersion=f"1.{minor}.0", networking=NETWORKS[network])
    objects = objects_of(rendered.shared.addons[1], minor)
    if network.startswith("eni"):
        assert objects["ConfigMap", "cilium-config"]["data"]["enable-ipv4-masquerade"] == "true"
    elif network == "calico":
        assert all("key" in one for one in pod_of(objects, "tigera-operator")["tolerations"])
        assert ("FelixConfiguration", "default") not in objects
    else:
        assert any(kind == "DaemonSet" for kind, _ in objects)


@pytest.mark.parametrize("minor", [min(MINORS), max(MINORS)])
def test_each_patch_fits_its_charts_deployment(minor):
    rendered = Rendered(kubernetesVersion=f"1.{minor}.0", **ALL_ADDONS | OWN_ROLES)
    patched = [addon for addon in rendered.shared.addons if addon.chart and addon.objects]
    assert len(patched) == 5
    for addon in patched:
        (patch,) = addon.objects
        pod = pod_of(objects_of(addon, minor), patch["metadata"]["name"])
        (container,) = patch["spec"]["template"]["spec"]["containers"]
        assert container["name"] in [one["name"] for one in pod["containers"]]
        assert f":role/{pod['serviceAccountName']}.kube-system." in container["env"][0]["value"]


def test_the_controllers_get_their_options_and_share_no_port():
    objects = {}
    for addon in Rendered(networking=NETWORKS["cilium"], **ALL_ADDONS).shared.addons:
        objects |= objects_of(addon) if addon.chart else {}
    for name, words in {
        "cluster-autoscaler": {"--expander=priority", "--scale-down-unneeded-time=5m"},
        "aws-node-termination-handler": {"USE_PROVIDER_ID=true", "TAINT_NODE=true"},
        "aws-load-balancer-controller": {"--enable-wafv2=true", "--metrics-bind-addr=:9442"},
        "cert-manager": {"--default-issuer-name=own"},
        "metrics-server": {"--kubelet-insecure-tls"},
    }.items():
        assert words <= words_of(pod_of(objects, name))
    assert ("ConfigMap", "cluster-autoscaler-priority-expander") in objects
    on_host = ("cluster-autoscaler", "aws-node-termination-handler", "aws-load-balancer-controller")
    ports = [
        port["containerPort"]
        for name in (*on_host, "cert-manager", "ebs-csi-controller", "cilium-operator")
        for container in pod_of(objects, name)["containers"]
        for port in container.get("ports") or ()
    ]
    assert len({*ports, "8080"}) == len(ports) + 1  # NodeLocal DNSCache has 8080
    rules = objects["ClusterRole", "system:cloud-controller-manager"]["rules"]
    assert "serviceaccounts" not in str(rules)
    assert pod_of(objects, "aws-cloud-controller-manager", "DaemonSet")["hostNetwork"] == "true"


def test_the_termination_handler_without_a_queue_is_a_daemon_set():
    rendered = Rendered(nodeTerminationHandler={"enableSQSTerminationDraining": False})
    objects = objects_of(rendered.addons[name := "aws-node-termination-handler"])
    assert "ENABLE_SPOT_INTERRUPTION_DRAINING=true" in words_of(pod_of(objects, name, "DaemonSet"))


@pytest.mark.parametrize("account", LEFT_OUT)
def test_a_policy_has_the_actions_of_its_makers(account):
    def actions(statements):
        listed = (statement["Action"] for statement in statements)
        return {one for each in listed for one in ([each] if isinstance(each, str) else each)}

    everything = {"enabled": True, "enableWAF": True, "enableWAFv2": True, "enableShield": True}
    rendered = Rendered(**ALL_ADDONS | OWN_ROLES | {"awsLoadBalancerController": everything})
    ours = actions(rendered.statements(f"{account}.kube-system"))
    theirs = actions(json.loads(Path(FOLDER, f"{account}.policy.json").read_text())["Statement"])
    lacking = {one for one in theirs if not any(fnmatchcase(one, allowed) for allowed in ours)}
    assert lacking == LEFT_OUT[account]
