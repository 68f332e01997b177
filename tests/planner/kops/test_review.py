"""What a plan says of a cluster that kops built, with read access alone."""

import pytest

from planner import api
from planner.aws.clients import Clients
from planner.kops.commands import MOST_PRUNES
from tests.planner.emulated import changed, errors, sources
from tests.planner.kops.built import (
    CLUSTER,
    CONTROL_PLANE,
    EVERYTHING,
    NAME,
    NODES,
    Built,
    edited,
    with_group,
)

BUILT_BY_KOPS = [("built-by-another-tool", "metadata.name")]
BOTH = (CONTROL_PLANE, NODES)
TEMPLATE = ("update", f"LaunchTemplate/{NODES}.{NAME}")
TEMPLATES = {TEMPLATE, ("update", f"LaunchTemplate/{CONTROL_PLANE}.masters.{NAME}")}


def test_an_unedited_cluster_has_no_changes_and_no_advice_for_other_clusters(built):
    plan = built.plan()
    assert (plan.changes, plan.setting_changes, plan.replaces_nodes) == ((), (), ())
    assert errors(plan) == BUILT_BY_KOPS
    assert {finding.code for finding in plan.findings} == {
        "built-by-another-tool",
        "open-to-everyone",
    }
    state = plan.kops
    assert (state.kops_version, state.applied_version) == ("1.36.2", "1.34.3")
    assert (state.unapplied, state.unread, state.old_instances) == ((), (), ())
    assert [instance.group for instance in state.instances] == [*BOTH]
    assert built.aws.writes == []


def test_charts_that_kops_would_ignore_get_a_warning(built):
    charts = "- {name: flux, repository: 'https://charts.example.com', version: 1.0.0}"
    edit = api.Edit(CLUSTER, "metadata.annotations", {"sheerplan/helm-charts": charts})
    plan = built.plan(api.edit(built.manifest, [edit]))
    (found,) = (finding for finding in plan.findings if finding.code == "field-without-effect")
    assert "kops installs no Helm charts" in found.message
    assert (plan.changes, plan.risks) == ((), ())


def test_no_key_and_no_secret_is_read(built, monkeypatch):
    keys, call = [], Clients.call

    def noted(clients, service, operation, params):
        keys.extend([params["Key"]] if operation == "get_object" else [])
        return call(clients, service, operation, params)

    monkeypatch.setattr(Clients, "call", noted)
    built.plan()
    assert {key.split("/")[1] for key in keys} == {
        *("config", "instancegroup", "cluster-completed.spec", "kops-version.txt", "igconfig"),
        "sheerplan",
    }


def test_the_other_resources_of_kops_are_listed_with_their_owner(aws, kops_program, tmp_path):
    aws.route53.create_hosted_zone(Name="example.com", CallerReference="zone")
    aws.s3.create_bucket(Bucket="oidc")
    discovery = {"discoveryStore": "s3://oidc/shop", "enableAWSOIDCProvider": True}
    cluster = Built(aws, kops_program, tmp_path)
    if cluster.is_real:
        pytest.skip("kops asks the internet for a public zone's name servers")
    dns = {"dns": {"type": "Public"}}
    cluster.build("shop.example.com", topology=dns, serviceAccountIssuerDiscovery=discovery)
    plan = cluster.plan()
    assert plan.changes == ()
    for found in (plan, aws.plan(cluster.manifest, destroy=True)):
        kinds = [item.kind for item in found.resources if item.made_by == "another tool"]
        counts = {"Queue": 1, "EventRule": 4, "LifecycleHook": 2, "InternalRecord": 2}
        counts |= {"InstanceProfile": 2, "OidcProvider": 1, "Volume": 2}
        assert {kind: kinds.count(kind) for kind in counts} == counts
        assert not any(item.deleted_by_destroy for item in found.resources)


USER_DATA = [{"name": "a.sh", "type": "text/x-shellscript", "content": "echo hello"}]
EDITS = {
    "version": ({"kubernetesVersion": "1.35.5"}, {}, TEMPLATES, BOTH),
    "kubelet flag": ({"kubelet.maxPods": 50}, {}, TEMPLATES, BOTH),
    "unapplied field": ({"containerd.logLevel": "debug"}, {}, TEMPLATES, BOTH),
    "API server": ({"kubeAPIServer.eventTTL": "2h"}, {}, TEMPLATES - {TEMPLATE}, BOTH[:1]),
    "taints": ({}, {"taints": ["team=a:NoSchedule"]}, {TEMPLATE}, (NODES,)),
    "user data": ({}, {"additionalUserData": USER_DATA}, {TEMPLATE}, (NODES,)),
    "machine type": ({}, {"machineType": "m5.large"}, {TEMPLATE}, (NODES,)),
    "size": ({}, {"maxSize": 4}, {("update", f"AutoscalingGroup/{NODES}.{NAME}")}, ()),
    "volume of the second etcd": (
        {"etcdClusters[1].etcdMembers[0].volumeSize": 50},
        {},
        {("update", f"Volume/a.etcd-events.{NAME}")},
        (),
    ),
    "policy": (
        {"additionalPolicies.node": EVERYTHING},
        {},
        {("create", f"RolePolicy/additional.nodes.{NAME}")},
        (),
    ),
}


@pytest.mark.parametrize(("cluster", "group", "changes", "rolled"), EDITS.values(), ids=EDITS)
def test_an_edit_shows_what_kops_then_does(built, cluster, group, changes, rolled):
    manifest = edited(built.manifest, cluster, group)
    plan = built.plan(manifest)
    assert (changed(plan), plan.replaces_nodes, errors(plan)) == (changes, rolled, BUILT_BY_KOPS)
    (setting,) = plan.setting_changes
    assert (set(setting.changes), setting.replaces_nodes) == ({a for _, a in changes}, rolled)
    assert bool(rolled) == any(risk.topic == "nodes" for risk in plan.risks)

    built.replace(manifest)
    stored = built.plan(manifest)
    assert stored.setting_changes == ()
    assert api.left_to_apply(plan, stored)
    built.update()
    applied = built.plan(manifest)
    assert (api.left_to_apply(plan, applied), applied.changes) == ((), ())
    assert tuple(instance.group for instance in applied.kops.old_instances) == rolled


def test_a_policy_that_allows_everything_is_a_risk_and_so_is_its_removal(built):
    manifest = edited(built.manifest, {"additionalPolicies.node": EVERYTHING})
    (risk,) = built.plan(manifest).risks
    assert (risk.topic, risk.text) == (
        "iam",
        f"Allows nodes.{NAME} to use * on every resource (*).",
    )
    built.replace(manifest)
    built.update()
    back = built.plan()
    assert changed(back) == {("delete", f"RolePolicy/additional.nodes.{NAME}")}
    assert [risk.topic for risk in back.risks] == ["iam"]


def test_a_closed_port_is_applied_only_once_it_is_pruned(built):
    manifest = edited(built.manifest, {"sshAccess": ["192.0.2.0/24", "172.20.9.0/24"]})
    plan = built.plan(manifest)
    assert {path.source for path in plan.closed} == {"0.0.0.0/0"}
    assert {path.source for path in plan.opened} == {"192.0.2.0/24", "172.20.9.0/24"}
    built.replace(manifest)
    built.update()
    assert "isn't updated yet" in api.left_to_apply(plan, built.plan(manifest))[0]
    for _ in range(MOST_PRUNES):
        built.update("--prune")
    assert api.left_to_apply(plan, built.plan(manifest)) == ()


@pytest.mark.parametrize(
    ("version", "code"), [("1.33.4", "version-goes-back"), ("1.36.1", "version-skips-a-minor")]
)
def test_a_version_out_of_reach_is_an_error(built, version, code):
    plan = built.plan(edited(built.manifest, {"kubernetesVersion": version}))
    assert (code, "spec.kubernetesVersion") in errors(plan)


def test_a_stored_version_that_nothing_runs_yet_is_no_step_to_the_next(built):
    built.replace(edited(built.manifest, {"kubernetesVersion": "1.35.5"}))
    plan = built.plan(edited(built.manifest, {"kubernetesVersion": "1.36.1"}))
    assert ("version-skips-a-minor", "spec.kubernetesVersion") in errors(plan)
    assert plan.kops.applied_version == "1.34.3"
    assert any("1.35.5" in sign for sign in plan.kops.unapplied)


def test_an_update_that_wrote_only_the_node_configuration_is_not_applied(built):
    key = f"{NAME}/igconfig/node/{NODES}/nodeupconfig.yaml"
    text = built.aws.s3.get_object(Bucket="state", Key=key)["Body"].read()
    built.aws.s3.put_object(Bucket="state", Key=key, Body=text + b"Packages: [git]\n")
    (sign,) = built.plan().kops.unapplied
    assert sign == f"The launch template of {NODES} doesn't have the stored node configuration."


def test_what_kops_creates_has_none_of_sheerplans_tags_or_user_data(built):
    plan = built.plan(with_group(built.manifest, "batch"))
    assert {action for action, _ in changed(plan)} == {"create"}
    assert "sheerplan" not in str([(item.values, item.tags) for item in plan.changes])


def test_a_subnet_that_leaves_the_manifest_is_said_to_stay(built):
    spare = {"name": "spare", "zone": "us-east-1b", "type": "Public", "cidr": "172.20.64.0/18"}
    built.replace(edited(built.manifest, {"subnets[1]": spare}))
    built.update()
    plan = built.plan()
    assert not any(item.action == "delete" for item in plan.changes)
    (warning,) = (finding for finding in plan.findings if finding.code == "left-by-kops")
    assert f"Subnet spare.{NAME}" in warning.message


def test_the_ranges_are_those_that_kops_gave_the_cluster(built):
    s3, key = built.aws.s3, f"{NAME}/cluster-completed.spec"
    text = s3.get_object(Bucket="state", Key=key)["Body"].read()
    s3.put_object(Bucket="state", Key=key, Body=text.replace(b"100.64.0.0/13", b"100.64.0.0/16"))
    assert built.plan().service_range == "100.64.0.0/16"


def test_a_live_cluster_is_not_told_to_move_its_services(built):
    vpc = {"networking": {"amazonvpc": {}}, "nonMasqueradeCIDR": "172.20.0.0/16"}
    manifest = edited(built.manifest, vpc)
    assert "service-range-overlaps-network" in {
        f.code for f in api.check(sources(manifest)).findings
    }
    built.aws.s3.put_object(Bucket="state", Key=f"{NAME}/config", Body=manifest.split("---")[0])
    built.aws.s3.delete_object(Bucket="state", Key=f"{NAME}/cluster-completed.spec")
    assert not [f for f in built.plan(manifest).findings if "range" in f.code]


def test_a_store_that_cannot_be_read_is_an_error_and_no_empty_list_of_settings(built):
    built.aws.s3.delete_object(Bucket="state", Key=f"{NAME}/config")
    plan = built.plan()
    assert ("state-store-not-read", "spec.configBase") in errors(plan)
    assert (plan.setting_changes, plan.kops.files, len(plan.kops.instances)) == (None, {}, 2)


def test_a_copy_of_the_store_does_not_pass_for_it(built):
    s3 = built.aws.s3
    for key in ("config", f"instancegroup/{NODES}", f"instancegroup/{CONTROL_PLANE}"):
        s3.copy_object(Bucket="state", Key=f"copy/{NAME}/{key}", CopySource=f"state/{NAME}/{key}")
    plan = built.plan(edited(built.manifest, {"configBase": f"s3://state/copy/{NAME}"}))
    assert ("state-store-not-read", "spec.configBase") in errors(plan)


def test_with_an_older_read_policy_only_what_shows_in_aws_counts_as_applied(built):
    manifest = edited(built.manifest, {"kubelet.maxPods": 50}, {"maxSize": 4})
    whole, size = built.plan(manifest), built.plan(edited(built.manifest, {}, {"maxSize": 4}))
    built.replace(manifest)
    built.update()
    built.aws.s3.delete_object(Bucket="state", Key=f"{NAME}/cluster-completed.spec")

    def denied(service, operation, send):
        if service in ("sqs", "events"):
            raise api.AwsError("AccessDenied", "Denied.", f"{service}:List")
        return send()

    built.aws.intercept = denied
    now = built.plan(manifest)
    assert errors(now) == BUILT_BY_KOPS
    assert sum(finding.code == "not-checked" for finding in now.findings) == 2
    assert "cluster-completed.spec can't be read" in api.left_to_apply(whole, now)[0]
    assert api.left_to_apply(size, now) == ()


def test_a_karpenter_group_is_no_missing_auto_scaling_group(built):
    manifest = with_group(built.manifest, "karpenter") + "  manager: Karpenter\n"
    plan = built.plan(manifest)
    assert plan.changes == ()
    assert any("karpenter" in f.message for f in plan.findings if f.code == "not-checked")
