import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planner import api
from planner.manifest.schema import paths_by_name
from tests.planner.account.designs import NAME, PRIVATE, design
from tests.planner.boot.rendered import faults
from tests.planner.emulated import sources

RUNS = {"manifest": "ExecStart=/bin/true"}
OIDC = {"oidcIssuerURL": "https://login.example.com", "oidcClientID": "kubernetes"}
SERVER = "kubeAPIServer"


@pytest.mark.parametrize(
    ("field", "value", "expected", "path"),
    [
        (SERVER, {"eventTTL": "1 hour"}, "error invalid-value", ".eventTTL"),
        (SERVER, {"featureGates": {"A": "maybe"}}, "error invalid-value", ".featureGates"),
        (SERVER, {"cpuRequest": "2", "cpuLimit": "1"}, "error invalid-value", ".cpuLimit"),
        (SERVER, {"etcdServers": ["x"]}, "warning field-not-applied", ".etcdServers"),
        (SERVER, {"tokenAuthFile": "/srv/t"}, "warning file-not-provided", ".tokenAuthFile"),
        (SERVER, {"auditLogPath": "-"}, "warning audit-without-policy", ".auditLogPath"),
        (SERVER, {"authorizationMode": "Webhook"}, "error missing-field", ".authorizationMode"),
        (SERVER, {"oidcClientID": "x"}, "warning field-without-effect", ".oidcClientID"),
        (SERVER, OIDC | {"oidcIssuerURL": "http://x"}, "error invalid-value", ".oidcIssuerURL"),
        (SERVER, OIDC | {"oidcCAFile": "/srv/ca"}, "warning file-not-provided", ".oidcCAFile"),
        (
            SERVER,
            {"auditDynamicConfiguration": True},
            "error field-not-applied",
            ".auditDynamicConfiguration",
        ),
        (
            SERVER,
            {"admissionControl": ["PodSecurityPolicy"]},
            "error unknown-admission-plugin",
            ".admissionControl[0]",
        ),
        ("kubelet", {"evictionHard": "memory"}, "error invalid-value", ".evictionHard"),
        ("kubelet", {"anonymousAuth": True}, "warning anonymous-kubelet", ".anonymousAuth"),
        ("kubelet", {"taints": ["a=b:Never"]}, "error invalid-taint", ".taints[0]"),
        (
            "kubelet",
            {"crashLoopBackOffMaxContainerRestartPeriod": "9s"},
            "warning field-without-effect",
            ".crashLoopBackOffMaxContainerRestartPeriod",
        ),
        ("kubeProxy", {"proxyMode": "userspace"}, "error invalid-value", ".proxyMode"),
        ("kubernetesVersion", "1.35.0-rc.1", "warning field-not-applied", ""),
        (
            "etcdClusters",
            [{"name": "main", "etcdMembers": [{"name": "a_1", "instanceGroup": "cp"}]}],
            "error invalid-name",
            "[0].etcdMembers[0].name",
        ),
        ("additionalSans", ["a b"], "error invalid-name", "[0]"),
        ("clusterDNSDomain", "x {", "error invalid-name", ""),
        ("podCIDR", "100.96.0.0/25", "error pod-range-size", ""),
        ("fileAssets", [{"name": "../../x"}], "error invalid-path", "[0].path"),
        ("fileAssets", [{"name": "a", "mode": "rw"}], "error invalid-value", "[0].mode"),
        (
            "fileAssets",
            [{"name": "a", "isBase64": True, "content": "%"}],
            "error invalid-value",
            "[0].content",
        ),
        ("hooks", [{"name": "../x", **RUNS}], "error invalid-name", "[0].name"),
        ("hooks", [{"name": "kubelet", **RUNS}], "error invalid-name", "[0].name"),
        ("hooks", [{"before": ["a\nB=c"], **RUNS}], "error invalid-name", "[0].before[0]"),
        ("hooks", [{"name": "idle"}], "error invalid-hook", "[0]"),
        ("hooks", [{"roles": ["Bastion"], **RUNS}], "warning field-without-effect", "[0].roles"),
        ("sysctlParameters", ["a=1\nb=2"], "error invalid-value", "[0]"),
        ("packages", ["--reinstall"], "error invalid-name", "[0]"),
        ("networking", {"canal": {}}, "warning canal-becomes-calico", ".canal"),
        ("networking", {"cilium": None}, "warning field-without-effect", ".cilium"),
        ("networking", {"kuberouter": {}}, "warning no-pod-network", ".kuberouter"),
        (
            "networking",
            {"cilium": {"enableEncryption": True}},
            "error field-not-applied",
            ".cilium.encryptionType",
        ),
        (
            "kubeDNS",
            {"nodeLocalDNS": {"enabled": True, "localIP": "x"}},
            "error invalid-value",
            ".nodeLocalDNS.localIP",
        ),
    ],
)
def test_a_fault_gives_one_finding_at_its_place(field, value, expected, path):
    assert faults(**{field: value}) == [f"{expected} spec.{field}{path}"]


def test_kubenet_is_the_default_and_needs_one_route_table():
    assert faults(networking=None) == []
    assert faults(networking=None, subnets=PRIVATE) == [
        "warning kubenet-route-table spec.networking.kubenet"
    ]


def test_a_bastion_takes_nothing_that_needs_the_service():
    bastion = {"role": "Bastion", "subnets": ["utility-a"], "packages": ["mosh"]}
    found = faults(subnets=PRIVATE, groups={"bastions": bastion})
    assert found == ["warning field-without-effect spec.packages"]


def test_scripts_may_hold_what_looks_like_a_placeholder():
    script = "echo ${HOME} <in> xxx ..."
    hooks = [{"manifest": script}, {"execContainer": {"image": "busybox", "command": [script]}}]
    assert faults(hooks=hooks, fileAssets=[{"name": "a", "content": script}]) == []


SOFTWARE = re.compile(
    r"spec\.(kube[A-Zl]|masterKubelet|networking\.(cilium|calico|flannel|amazonvpc)|hooks|fileAssets"
    r"|sysctl|packages|clusterDNS|additionalSans|serviceAccountIssuer|kubernetesVersion)"
)
PATHS = sorted(
    p for homes in paths_by_name("Cluster").values() for p, _ in homes if SOFTWARE.match(p)
)
TEXTS = st.sampled_from(["", "0", "true", "-", "/a", "a=b", "a<1", "1.99", "\n", "é😀", "s3://"])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from(PATHS), TEXTS | st.lists(TEXTS) | st.dictionaries(TEXTS, TEXTS), max_size=6
    )
)
def test_whatever_the_values_there_is_a_preview(values):
    # Deepest first, so that a parent's value stands in for its children's.
    edits = [
        api.Edit(f"Cluster/{NAME}", path.replace("[]", "[0]"), value)
        for path, value in sorted(values.items(), reverse=True)
    ]
    plan = api.check(sources(api.edit(design(kubeDNS={"nodeLocalDNS": {"enabled": True}}), edits)))
    assert "InstanceSettings" in {item.kind for item in plan.resources}
