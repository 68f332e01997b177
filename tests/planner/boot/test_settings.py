import base64
import json
import subprocess
import sys

import pytest

from planner.boot import api_server
from planner.boot.versions import MINORS, Version
from planner.manifest import component_flags
from tests.planner.account.designs import BASTION, PRIVATE, design
from tests.planner.boot.rendered import Rendered

OIDC = {"oidcIssuerURL": "https://login.example.com/dex", "oidcClientID": "kubernetes"}


def authentication(**server):
    files = Rendered(kubeAPIServer=server).files("cp")
    return json.loads(files[api_server.AUTHENTICATION].content)


def test_check_loads_neither_cryptography_nor_boto3():
    script = (
        "import sys; from planner import api;"
        "assert api.check([api.Source('a', sys.stdin.buffer.read())]).resources;"
        "print(*{'boto3', 'botocore', 'cryptography'} & set(sys.modules))"
    )
    run = [sys.executable, "-c", script]
    assert subprocess.check_output(run, input=design(), text=True).strip() == ""


def test_user_data_names_the_groups_own_objects_and_a_bastion_has_none():
    rendered = Rendered(subnets=PRIVATE, groups=BASTION)
    for group, folder in (("cp", "control-plane/"), ("nodes", "nodes/")):
        launch = json.loads(rendered.cloud_config(group)["write_files"][0]["content"])
        keys = [key.removeprefix("demo.k8s.local/sheerplan/") for key in launch["keys"]]
        assert {key for key in rendered.objects if key.startswith(folder)} == set(keys)
    assert rendered.template("bastions").user_data == ""
    assert "bastions" not in rendered.shared.labels


def test_user_data_is_small_and_holds_no_file_however_large():
    rendered = Rendered(fileAssets=[{"name": "big", "content": "hunter2 " * 10_000}])
    assert len(rendered.template("cp").user_data_bytes()) < 4_000
    assert "hunter2" not in rendered.plan.model_dump_json()


def test_our_cloud_config_comes_last_and_appends_to_a_users():
    part = {"name": "own.cfg", "type": "text/cloud-config", "content": "runcmd: [date]\n"}
    rendered = Rendered(nodes={"additionalUserData": [part]})
    assert rendered.parts("nodes")[0] == part["content"]
    assert "list(append)" in rendered.cloud_config("nodes")["merge_how"]


def test_sizes_and_access_lists_change_no_template_or_object():
    before = Rendered()
    after = Rendered(
        nodes={"minSize": 5, "maxSize": 9},
        sshAccess=["203.0.113.0/24"],
        kubernetesApiAccess=[],
        nodePortAccess=["203.0.113.0/24"],
    )
    assert (after.objects, after.shared) == (before.objects, before.shared)
    assert all(after.template(group) == before.template(group) for group in ("cp", "nodes"))


def test_a_setting_replaces_only_the_instances_that_it_reaches():
    before, after = Rendered(), Rendered(kubeAPIServer={"eventTTL": "2h"})
    assert after.template("nodes") == before.template("nodes")
    assert after.template("cp") != before.template("cp")
    (item,) = (item for item in after.plan.resources if item.kind == "InstanceSettings")
    assert "control plane: apiServer --event-ttl=2h" in item.values["settings"]


@pytest.mark.parametrize("minor", MINORS)
def test_each_minor_has_its_own_controller_and_tools_for_both_architectures(minor):
    rendered = Rendered(kubernetesVersion=f"v1.{minor}.2")
    settings = rendered.settings("cp")
    image = rendered.addons["aws-cloud-controller-manager"].chart.values["image"]
    etcd = settings.control_plane.cluster_configuration["etcd"]["local"]
    assert (settings.version, rendered.plan.errors) == (f"1.{minor}.2", ())
    assert image["tag"].startswith(f"v1.{minor}.")
    assert etcd.get("imageTag") == ("v3.5.26" if minor < 34 else None)
    for tool in settings.tools:
        assert [arch for arch, one in tool.downloads.items() if arch in one.url] == [
            "amd64",
            "arm64",
        ]


@pytest.mark.parametrize(
    ("text", "version"),
    [("1.34", "1.34.0"), ("https://dl.k8s.io/release/v1.33.4/", "1.33.4"), ("latest", "None")],
)
def test_a_version_is_read_in_kops_forms(text, version):
    assert str(Version.of(text)) == version


def test_fields_become_flags():
    rendered = Rendered(
        kubeAPIServer={
            "auditLogMaxAge": 10,
            "enableProfiling": False,
            "featureGates": {"B": "true", "A": "False"},
            "tlsCipherSuites": ["X", "Y"],
            "admissionControl": ["AlwaysPullImages", "PersistentVolumeLabel"],
            "disableAdmissionPlugins": ["NodeRestriction", "LimitRanger", "PodSecurityPolicy"],
            "authorizationMode": "AlwaysAllow",
        },
        kubeControllerManager={"kubeAPIQPS": "500m", "leaderElection": {"leaderElect": True}},
    )
    assert rendered.flags("apiServer").items() >= {
        ("audit-log-maxage", "10"),
        ("profiling", "false"),
        ("feature-gates", "A=false,B=true"),
        ("tls-cipher-suites", "X,Y"),
        ("enable-admission-plugins", "AlwaysPullImages,NodeRestriction"),
        ("disable-admission-plugins", "LimitRanger"),
        ("authorization-mode", "Node,RBAC"),
    }
    assert rendered.flags("controllerManager") == {
        "cloud-provider": "external",
        "kube-api-qps": "0.50",
        "leader-elect": "true",
    }


@pytest.mark.parametrize(
    ("field", "flag"),
    [
        ("eventTTL", "event-ttl"),
        ("http2MaxStreamsPerConnection", "http2-max-streams-per-connection"),
    ],
)
def test_a_flags_name_follows_from_its_field(field, flag):
    assert component_flags.API_SERVER[field].target == flag


def test_files_that_flags_name_are_mounted_and_the_log_is_writable():
    policy, beside = "/srv/kubernetes/audit/policy.yaml", "/srv/kubernetes/audit/hook.yaml"
    rendered = Rendered(
        encryptionConfig=True,
        kubeAPIServer={"auditPolicyFile": policy, "auditLogPath": "/var/log/audit/api.log"},
        fileAssets=[
            {"name": "p", "path": path, "roles": ["ControlPlane"], "content": "x"}
            for path in (policy, beside, "/etc/motd")
        ],
    )
    server = rendered.settings("cp").control_plane.cluster_configuration["apiServer"]
    assert {volume["mountPath"]: volume["readOnly"] for volume in server["extraVolumes"]} == {
        "/var/log/audit": False,
        **dict.fromkeys([policy, beside, api_server.AUTHENTICATION, api_server.ENCRYPTION], True),
    }
    assert rendered.files("cp")[api_server.ENCRYPTION].source == "pki/encryption.json"
    assert rendered.files("nodes") == {}


def test_only_probes_may_be_anonymous_unless_the_manifest_says_otherwise():
    conditions = authentication()["anonymous"]["conditions"]
    assert {entry["path"] for entry in conditions} == {"/healthz", "/livez", "/readyz"}
    assert authentication(anonymousAuth=True)["anonymous"] == {"enabled": True}


@pytest.mark.parametrize(
    ("fields", "username"),
    [
        ({}, {"claim": "sub", "prefix": "https://login.example.com/dex#"}),
        ({"oidcUsernameClaim": "email"}, {"claim": "email", "prefix": ""}),
        ({"oidcUsernamePrefix": "-"}, {"claim": "sub", "prefix": ""}),
        ({"oidcUsernamePrefix": "oidc:"}, {"claim": "sub", "prefix": "oidc:"}),
    ],
)
def test_oidc_users_keep_the_names_that_the_flags_gave_them(fields, username):
    (jwt,) = authentication(**OIDC, **fields, oidcRequiredClaim=["hd=example.com"])["jwt"]
    assert jwt["claimMappings"] == {"username": username}
    assert jwt["claimValidationRules"] == [{"claim": "hd", "requiredValue": "example.com"}]


def test_kubelet_settings_are_layered_key_by_key():
    rendered = Rendered(
        kubelet={"maxPods": 50, "kubeReserved": {"cpu": "1", "memory": "1Gi"}},
        masterKubelet={"maxPods": 20},
        nodes={"kubelet": {"kubeReserved": {"cpu": "2"}, "evictionHard": "memory.available<1Gi"}},
    )
    member, worker = (rendered.settings(group).kubelet for group in ("cp", "nodes"))
    assert (member["maxPods"], worker["maxPods"]) == (20, 50)
    assert worker["kubeReserved"] == {"cpu": "2", "memory": "1Gi"}
    assert worker["evictionHard"] == {"memory.available": "1Gi"}


def test_the_kubelet_gets_only_labels_that_it_accepts_and_the_control_plane_keeps_its_taint():
    labels = {"team": "n", "node-role.kubernetes.io/spot": "", "kops.k8s.io/instancegroup": "nodes"}
    member = {"role": "Master", "subnets": ["a"], "taints": ["own=yes:NoExecute"]}
    rendered = Rendered(nodes={"nodeLabels": labels}, groups={"cp": member})
    flags = rendered.settings("nodes").registration["kubeletExtraArgs"]
    assert flags == [{"name": "node-labels", "value": "team=n"}]
    assert rendered.shared.labels["nodes"] == labels | {"node-role.kubernetes.io/node": ""}
    assert rendered.settings("cp").registration["taints"] == [
        {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"},
        {"key": "own", "value": "yes", "effect": "NoExecute"},
    ]


def test_a_limit_alone_is_the_request_too():
    patches = Rendered(kubeScheduler={"cpuLimit": "50m"}).settings("cp").control_plane.patches
    (container,) = patches["kube-scheduler"]["spec"]["containers"]
    assert container["resources"] == {"requests": {"cpu": "50m"}, "limits": {"cpu": "50m"}}


def test_a_hooks_arguments_stay_text():
    container = {"image": "busybox", "command": ["sh", "-c", 'echo "$HOME" 100%\nreboot']}
    hooks = [{"name": "tune", "before": ["kubelet.service"], "execContainer": container}]
    (unit,) = Rendered(hooks=hooks).settings("nodes").units
    (start,) = (line for line in unit.text.splitlines() if line.startswith("ExecStart="))
    assert unit.name == "tune.service"
    assert '"docker.io/library/busybox:latest"' in start
    assert start.endswith(r'"sh" "-c" "echo \"$$HOME\" 100%%\x0areboot"')


def test_a_groups_files_and_hooks_stand_in_for_the_clusters():
    encoded = base64.b64encode(b"\0own").decode()
    rendered = Rendered(
        fileAssets=[{"name": "a", "content": "all"}],
        hooks=[{"name": "x.timer", "useRawManifest": True, "manifest": "[Timer]\n"}],
        sysctlParameters=["fs.file-max = 9"],
        packages=["nfs-common"],
        nodes={
            "fileAssets": [{"name": "a", "content": encoded, "isBase64": True, "mode": "0755"}],
            "hooks": [{"name": "x.timer", "disabled": True}],
            "volumeMounts": [{"device": "/dev/nvme1n1", "path": "/data", "filesystem": "xfs"}],
        },
    )
    member, worker = rendered.settings("cp"), rendered.settings("nodes")
    (file,) = worker.files
    assert (file.path, file.content, file.mode) == ("/srv/kubernetes/assets/a", encoded, 0o755)
    assert (member.units[0].text, worker.units[0].text) == ("[Timer]\n", None)
    assert (worker.sysctls, worker.packages) == (("fs.file-max=9",), ("nfs-common",))
    assert (member.mounts, worker.mounts[0].filesystem) == ((), "xfs")


def test_registry_permissions_come_with_the_helper_that_uses_them():
    worker = Rendered(iam={"allowContainerRegistry": True}).settings("nodes")
    flags = {flag["name"]: flag["value"] for flag in worker.registration["kubeletExtraArgs"]}
    (_, tool), (file,) = worker.tools, worker.files
    (provider,) = json.loads(file.content)["providers"]
    assert flags["image-credential-provider-config"] == file.path
    assert f"{flags['image-credential-provider-bin-dir']}/{provider['name']}" == tool.path
