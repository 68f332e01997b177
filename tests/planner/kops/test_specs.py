"""A manifest against what kops stores of it. No emulator is needed."""

import pytest
import yaml

from clusters.sandbox.kops.examples import documents
from planner import api
from tests.planner.emulated import sources
from tests.planner.kops.built import CLUSTER, CONTROL_PLANE, GROUP, NAME, NODES, edited, with_group

MANIFEST = "# The shop\n" + yaml.safe_dump_all(documents(NAME, "s3://state"))


def store_of(manifest):
    files = {
        "config" if one["kind"] == "Cluster" else f"instancegroup/{one['metadata']['name']}": one
        for one in yaml.safe_load_all(manifest)
    }
    texts = {key: yaml.safe_dump(document) for key, document in files.items()}
    return api.KopsState(url=f"s3://state/{NAME}", files=texts)


@pytest.mark.parametrize(
    ("path", "written", "stored"),
    [
        ("iam.allowContainerRegistry", False, None),
        ("kubeAPIServer.eventTTL", "1h", "1h0m0s"),
        ("kubeAPIServer.cpuRequest", "0.5", "500m"),
        ("masterInternalName", "api.internal.example.com", None),
        ("topology.masters", "public", None),
        ("topology", None, {"dns": {"type": "Public"}}),
        ("cloudLabels", {}, None),
        ("dnsZone", "", None),
        ("sshAccess", ["10.0.0.0/8", "192.0.2.0/24"], ["192.0.2.0/24", "10.0.0.0/8"]),
        ("hooks", [{"manifest": "a", "useRawManifest": False}], [{"manifest": "a"}]),
    ],
)
def test_what_kops_rewrites_is_no_difference(path, written, stored):
    ours, theirs = (edited(MANIFEST, {path: value}) for value in (written, stored))
    assert api.unstored(sources(ours), store_of(theirs)) == set()
    assert api.kops_diff(sources(theirs), sources(ours)).setting_changes == ()


@pytest.mark.parametrize(
    ("path", "one", "other"),
    [
        ("kubelet.anonymousAuth", False, None),
        ("kubeProxy.enabled", False, None),
        ("iam.allowContainerRegistry", True, None),
        ("sshKeyName", "", None),
        ("cloudLabels", {"team": ""}, None),
        ("cloudLabels", {"ttl": "1h"}, {"ttl": "60m"}),
        ("kubeAPIServer.eventTTL", "1h", "1h0m1s"),
        ("authentication", {"aws": {}}, None),
        ("authentication", {"aws": {}}, {"kopeio": {}}),
        ("authorization", {"alwaysAllow": {}}, {"rbac": {}}),
    ],
)
def test_what_kops_keeps_is_a_difference(path, one, other):
    first, second = (edited(MANIFEST, {path: value}) for value in (one, other))
    for ours, theirs in ((first, second), (second, first)):
        assert api.unstored(sources(ours), store_of(theirs)) == {CLUSTER}


def test_the_file_for_kops_has_labels_plain_separators_and_no_ssh_key():
    key = "---\napiVersion: kops.k8s.io/v1alpha2\nkind: SSHCredential\nspec:\n  publicKey: x\n"
    tricky = edited(MANIFEST, {"cloudLabels.on": "y"}, {"maxSize": "3"}).replace(
        "\n---\n", "\n--- # next\n"
    )
    state = store_of(MANIFEST.replace(f"  name: {NODES}", f"  generation: 7\n  name: {NODES}"))
    parts = api.manifest_for_kops(sources(tricky + key), state).split("\n---\n")
    cluster, _, nodes = map(yaml.safe_load, parts)
    assert '"y"' in parts[0]
    assert cluster["spec"]["cloudLabels"] == {"on": "y"}
    assert nodes["spec"]["maxSize"] == 3
    assert nodes["metadata"]["labels"] == {"kops.k8s.io/cluster": NAME}
    assert nodes["metadata"]["generation"] == 7


def test_catching_up_takes_the_stores_specs_and_keeps_the_comments():
    ours = with_group(MANIFEST, "old").replace("  channel:", "  # why\n  channel:")
    theirs = with_group(edited(MANIFEST, {"kubernetesVersion": "1.35.5"}, {"taints": ["a"]}), "new")
    state = store_of(theirs)
    assert api.unstored(sources(ours), state) == {
        CLUSTER,
        GROUP,
        "InstanceGroup/old",
        "InstanceGroup/new",
    }
    text = api.caught_up(ours, state)
    assert api.unstored(sources(text), state) == set()
    assert text.startswith("# The shop\n")
    assert "  # why\n" in text


@pytest.mark.parametrize(
    ("fields", "rolled"),
    [
        ({"kubeProxy.conntrackMin": 1000}, ()),  # it is turned off
        ({"kubeDNS.upstreamNameservers": ["10.0.0.2"]}, ()),
        ({"clusterAutoscaler.enabled": True}, ()),
        ({"masterKubelet.maxPods": 60}, (CONTROL_PLANE,)),
        (
            {"hooks": [{"name": "a.service", "roles": ["Node"], "manifest": "Type=oneshot"}]},
            (NODES,),
        ),
        ({"ntp.managed": False}, (CONTROL_PLANE, NODES)),
        ({"cloudLabels.team": "shop"}, (CONTROL_PLANE, NODES)),
        ({"networking.cilium.debug": True}, (CONTROL_PLANE, NODES)),
    ],
)
def test_the_groups_to_roll_are_those_of_kops(fields, rolled):
    step = api.kops_diff(sources(MANIFEST), sources(edited(MANIFEST, fields)))
    assert step.replaces_nodes == step.setting_changes[0].replaces_nodes == rolled
    assert bool(rolled) == any(risk.topic == "nodes" for risk in step.risks)


def test_an_add_on_that_gets_permissions_is_a_risk():
    manifest = edited(MANIFEST, {"awsLoadBalancerController.enabled": True})
    step = api.kops_diff(sources(MANIFEST), sources(manifest))
    assert [risk.topic for risk in step.risks] == ["iam"]
    assert not [finding for finding in step.findings if "Sheerplan" in finding.message]


def test_a_version_that_sheerplan_does_not_build_is_no_error_for_kops():
    old = sources(edited(MANIFEST, {"kubernetesVersion": "1.28.5"}))
    assert [error.code for error in api.check(old).errors] == ["version-not-supported"]
    assert api.check(old, built_by_kops=True).errors == ()
