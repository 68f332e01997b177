"""The step from one manifest to another."""

import json

import pytest

from planner import api, comparing
from tests.planner.account.designs import BASTION, PRIVATE, PUBLIC, design
from tests.planner.emulated import changed, errors, sources

AUDITED = {
    "kubeAPIServer": {"auditLogPath": "/var/log/audit.log", "auditPolicyFile": "/srv/audit.yaml"},
    "fileAssets": [{"name": "audit", "path": "/srv/audit.yaml", "content": "kind: Policy"}],
}
WIREGUARD = {"cilium": {"enableEncryption": True, "encryptionType": "wireguard"}}
SECOND = {"name": "b", "zone": "us-east-1b", "type": "Public", "cidr": "172.20.64.0/19"}


def diff(old, new):
    return api.diff(sources(design(**old)), sources(design(**new)))


def settings(plan):
    return [(s.document.partition("/")[2], s.path, s.before, s.after) for s in plan.settings]


def reading(resource):
    statement = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": resource}
    return {"additionalPolicies": {"node": json.dumps([statement])}}


def test_order_comments_quotes_and_metadata_dont_count():
    old = design(subnets=PRIVATE, sshAccess=["10.0.0.0/8", "192.168.0.0/16"])
    new = design(
        subnets=PRIVATE[::-1], sshAccess=["192.168.0.0/16", "10.0.0.0/8"], annotations={"a": "b"}
    )
    plan = api.diff(sources(old), sources("# why\n" + new.replace("maxSize: 2", "maxSize: '2'")))
    assert (plan.setting_changes, plan.changes, plan.risks) == ((), (), ())


def test_the_order_of_a_command_counts():
    old, new = (
        {"hooks": [{"name": "h", "execContainer": {"image": "busybox", "command": words}}]}
        for words in (["cp", "a", "b"], ["cp", "b", "a"])
    )
    assert [s.path for s in diff(old, new).settings] == ["spec.hooks[0].execContainer.command"]


def test_each_value_is_listed_with_its_type():
    moved = [SECOND, PUBLIC[0] | {"egress": "External"}]
    new = {"kubelet": {"maxPods": 50}, "networking": {"calico": {}}, "subnets": moved}
    found = settings(diff({"subnets": [*PUBLIC, SECOND]}, new | {"nodes": {"maxSize": 5}}))
    assert sorted(found, key=str) == [
        ("demo.k8s.local", "spec.kubelet.maxPods", None, 50),
        ("demo.k8s.local", "spec.networking.calico", None, {}),
        ("demo.k8s.local", "spec.networking.cilium", {}, None),
        ("demo.k8s.local", "spec.subnets[1].egress", None, "External"),
        ("nodes", "spec.maxSize", 2, 5),
    ]


def test_each_change_is_traced_to_its_setting():
    gpu = {"gpu": {"role": "Node", "subnets": ["a"]}}
    new = {"nodes": {"maxSize": 5, "kubelet": {"maxPods": 50}}, "sshAccess": [], "groups": gpu}
    found = {
        one.summary: ({a.partition(".")[0] for a in one.changes}, one.replaces_nodes)
        for one in diff({}, new).setting_changes
    }
    stored = {"InstanceSettings/settings", "ClusterSettings/control-plane/shared"}
    assert found.pop("Instance group gpu is added")[0] - stored == {
        "AutoscalingGroup/gpu",
        "LaunchTemplate/gpu",
    }
    assert found == {
        "sshAccess: removes 198.51.100.0/24": (
            {"SecurityGroupRules/masters", "SecurityGroupRules/nodes"},
            (),
        ),
        "maxSize of nodes: 2 → 5": ({"AutoscalingGroup/nodes"}, ()),
        "kubelet.maxPods of nodes: not set → 50": (
            {"LaunchTemplate/nodes", "InstanceSettings/settings"},
            ("nodes",),
        ),
    }


def test_the_same_edit_of_several_groups_is_one_change():
    old, new = (
        {"groups": {name: {"role": "Node", "subnets": ["a"], "maxSize": size} for name in "xy"}}
        for size in (3, 4)
    )
    assert [one.summary for one in diff(old, new).setting_changes] == ["maxSize of x and y: 3 → 4"]


def test_an_edit_too_large_to_trace_claims_no_consequence(monkeypatch):
    monkeypatch.setattr(comparing, "MOST_TRACED", 1)
    plan = diff({}, {"kubelet": {"maxPods": 50}, "sshAccess": []})
    assert [plan.consequence_of(one) for one in plan.setting_changes] == ["", ""]
    assert plan.replaces_nodes == ("cp", "nodes")


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (
            {},
            {"kubelet": {"anonymousAuth": True}},
            "Kubelets accept anonymous requests (all groups)",
        ),
        ({}, {"nodes": {"kubelet": {"authorizationMode": "AlwaysAllow"}}}, "in a pod (workers)"),
        ({}, {"kubelet": {"readOnlyPort": 10255}}, "without authentication"),
        ({}, {"kubeAPIServer": {"anonymousAuth": True}}, "The API server accepts anonymous"),
        ({}, {"kubeAPIServer": {"disableAdmissionPlugins": ["PodSecurity"]}}, "on: PodSecurity"),
        (AUDITED, {}, "stops writing its audit log"),
        ({"encryptionConfig": True}, {}, "no longer encrypted in etcd"),
        ({}, {"nodes": {"rootVolumeEncryption": False}}, "no longer encrypts /dev/sda1"),
        ({}, {"nodes": {"instanceMetadata": {"httpTokens": "optional"}}}, "allow IMDSv1"),
        ({"networking": WIREGUARD}, {}, "between pods on different nodes is no longer encrypted"),
        ({}, {"networking": {"calico": {}}}, "The pod network changes from cilium"),
        ({"certManager": {"enabled": True}}, {}, "uninstalls cert-manager. Certificates stay"),
        ({"snapshotController": {"enabled": True}}, {}, "snapshotController is turned off"),
        ({}, reading("arn:aws:s3:::logs/*"), "s3:GetObject on arn:aws:s3:::logs/*."),
        (
            reading("arn:aws:s3:::logs/*"),
            reading("*"),
            "s3:GetObject on every resource (*), instead of only on arn:aws:s3:::logs/*",
        ),
    ],
)
def test_a_setting_that_weakens_the_cluster_is_a_risk(old, new, text):
    assert any(text in risk.text for risk in diff(old, new).risks)
    assert not any(text in risk.text for risk in diff(new, new | {"sshAccess": []}).risks)


def test_a_narrower_policy_is_no_risk():
    assert diff(reading("*"), reading("arn:aws:s3:::logs/*")).risks == ()


@pytest.mark.parametrize(
    ("new", "code"),
    [
        ({"kubernetesVersion": "1.35.1"}, "version-skips-a-minor"),
        ({"kubernetesVersion": "1.32.1"}, "version-goes-back"),
        ({"networkCIDR": "172.20.0.0/17"}, "fixed-field"),
        ({"name": "other.k8s.local"}, "another-cluster"),
    ],
)
def test_a_step_that_a_built_cluster_cant_take_is_an_error(new, code):
    old = {"kubernetesVersion": "1.33.4"}
    assert [found for found, _ in errors(diff(old, old | new))] == [code]


def test_an_unreadable_old_manifest_is_not_taken_for_an_empty_one():
    plan = api.diff([api.Source("old.yaml", b"a: [")], sources(design()))
    assert (plan.setting_changes, [f.file for f in plan.errors]) == (None, ["old.yaml"])


def test_subnets_without_a_cidr_stay_where_they_were_built():
    a, b = ({"name": zone, "zone": f"us-east-1{zone}", "type": "Public"} for zone in "ab")
    plan = diff({"subnets": [a]}, {"subnets": [a, b]})
    assert "Subnet/a.demo.k8s.local" not in {item.address for item in plan.changes}


def test_findings_that_the_old_manifest_had_are_marked():
    old = {"sshAccess": ["0.0.0.0/0"]}
    plan = diff(old, old | {"kubelet": {"anonymousAuth": True}})
    assert {f.code: f.old for f in plan.findings} == {
        "open-to-everyone": True,
        "anonymous-kubelet": False,
    }


def test_the_diff_agrees_with_the_plan_of_the_built_cluster(aws):
    aws.given(old := design(kubernetesVersion="1.33.4"))
    new = design(kubernetesVersion="1.34.1", sshAccess=["0.0.0.0/0"], nodes={"maxSize": 5})
    step, plan = api.diff(sources(old), sources(new)), aws.plan(new)
    assert (changed(step), step.risks, step.opened) == (changed(plan), plan.risks, plan.opened)
    plan = api.with_settings(plan, step)
    assert (upgrade := plan.setting_changes[0]).summary == "Kubernetes 1.33.4 → 1.34.1"
    assert plan.consequence_of(upgrade).endswith("replace 2 instances in 2 instance groups.")


def kops_diff(new):
    return api.kops_diff(sources(design()), sources(design(**new)))


def test_a_kops_clusters_step_has_what_only_the_manifests_show():
    plan = kops_diff(
        {"kubernetesVersion": "1.33.4", "kubelet": {"anonymousAuth": True}} | reading("*")
    )
    assert {risk.topic for risk in plan.risks} == {"access", "iam", "nodes"}
    assert (plan.replaces_nodes, errors(plan)[0][0]) == (("cp", "nodes"), "version-goes-back")


@pytest.mark.parametrize(
    ("new", "risk"),
    [
        ({"kubeAPIServer": {"anonymousAuth": True}}, "accepts anonymous requests"),
        ({"authorization": {"alwaysAllow": {}}}, "allows every request"),
    ],
)
def test_weaker_authentication_is_a_risk_for_a_kops_cluster_too(new, risk):
    (found,) = (one.text for one in kops_diff(new).risks if one.topic == "access")
    assert risk in found


def test_a_kops_clusters_plan_keeps_the_settings_that_it_has_from_the_state_store():
    plan = kops_diff({"kubelet": {"maxPods": 50}}).model_copy(update={"kops": api.KopsState()})
    assert api.with_settings(plan, diff({}, {"sshAccess": []})) == plan


def test_a_swap_of_the_pod_network_is_one_change():
    plan = diff({"networking": WIREGUARD}, {"networking": {"calico": {}}})
    assert [one.summary for one in plan.setting_changes] == ["Pod network cilium → calico"]


@pytest.mark.parametrize(
    ("new", "summary"),
    [
        ({"kubeAPIServer": {"oidcClientID": "https://a:b@c"}}, "kubeAPIServer.oidcClientID is set"),
        ({"nodes": {"nodeLabels": {"db-password": "x"}}}, "nodeLabels.db-password of nodes is set"),
        ({"cloudLabels": {"env": "prod"}}, "cloudLabels.env: not set → prod"),
    ],
)
def test_a_summary_leaves_out_what_may_be_a_secret(new, summary):
    assert [one.summary for one in diff({}, new).setting_changes] == [summary]


def test_no_consequence_is_claimed_where_the_account_may_have_one():
    step = diff({}, {"metricsServer": {"enabled": True}})
    record = api.Item(kind="DnsRecord", name="api", label="DNS record", action="create")

    def consequence(**fields):
        plan = api.with_settings(api.Plan(**fields), step)
        return plan.consequence_of(plan.setting_changes[0])

    assert consequence(account="1") == "On its own, it changes no resource."
    assert "kops shows what follows" in consequence(account="1", observed=True)
    assert consequence(account=None) == consequence(account="1", resources=(record,)) == ""


def test_a_finding_of_the_old_manifest_is_old_whatever_the_last_plan_said():
    old = {"sshAccess": ["0.0.0.0/0"]}
    new = old | {"nodes": {"maxSize": 5}}
    plan = api.with_settings(api.check(sources(design(**new))), diff(old, new))
    assert {finding.old for finding in plan.findings} == {True}


def test_an_empty_group_needs_no_rolling_update():
    sizes = {"min_size": 0, "max_size": 2, "running": 0}
    idle = api.Group(name="gpu", role="node", machine_type="g5.xlarge", subnets=(), **sizes)
    assert api.Plan(groups=(idle,)).replacement(["gpu"]).startswith("No instance runs in gpu")


def test_a_cluster_in_the_default_bucket():
    plan = diff({"configBase": None}, {"configBase": None, "nodes": {"maxSize": 5}})
    assert [item.kind for item in plan.changes] == ["AutoscalingGroup"]


def test_an_old_manifest_with_errors_can_be_compared():
    assert "subnets[a] is added" in [
        one.summary for one in diff({"subnets": []}, {}).setting_changes
    ]


def test_many_edits_of_one_setting_are_traced_together(monkeypatch):
    monkeypatch.setattr(comparing, "MOST_TRACED", 2)

    def groups(names, step):
        sizes = {name: 2 + step * n for n, name in enumerate(names, 1)}
        return {name: {"role": "Node", "subnets": ["a"], "maxSize": n} for name, n in sizes.items()}

    plan = diff({"groups": groups("ab", 0)}, {"groups": groups("abcd", 1)})
    assert {one.summary: one.traced for one in plan.setting_changes} == {
        "maxSize of a and b changes": True,
        "Instance groups c and d are added": True,
    }


def test_another_pod_network_replaces_every_node_but_no_bastion():
    old = {"subnets": PRIVATE, "groups": BASTION}
    assert diff(old, old | {"networking": {"calico": {}}}).replaces_nodes == ("cp", "nodes")
