import pytest

from planner.blueprint.manifest_tree import get
from tests.planner.blueprint.helpers import A, B, Parsed, design


def spec_after(*sets, **choices):
    result = design(sets=sets, **choices)
    assert result.manifest, result.findings
    return Parsed(result.manifest).spec


@pytest.mark.parametrize(
    ("override", "path", "value"),
    [
        ("cluster.spec.kubelet.maxPods=50", "kubelet.maxPods", 50),
        (
            "spec.nodePortAccess=10.0.0.0/8,10.1.0.0/16",
            "nodePortAccess",
            ["10.0.0.0/8", "10.1.0.0/16"],
        ),
        ("spec.api.access=10.0.0.0/8", "kubernetesApiAccess", ["0.0.0.0/0", "::/0", "10.0.0.0/8"]),
        ("spec.rollingUpdate.maxSurge=2", "rollingUpdate.maxSurge", 2),
        ("spec.rollingUpdate.maxSurge=20%", "rollingUpdate.maxSurge", "20%"),
        ("spec.api.publicName=k8s.example.com", "masterPublicName", "k8s.example.com"),
        ("spec.networking.podCIDR=100.96.0.0/11", "podCIDR", "100.96.0.0/11"),
        ("spec.networking.tagSubnets=false", "DisableSubnetTags", True),
        ("spec.networking.topology.dns=Private", "topology.dns.type", "Private"),
        (
            "spec.cloudProvider.aws.ebsCSIDriver.enabled=true",
            "cloudConfig.awsEBSCSIDriver.enabled",
            True,
        ),
        ("spec.cloudProvider.aws.warmPool.minSize=1", "warmPool.minSize", 1),
        ("spec.authentication.oidc.clientID=123", "kubeAPIServer.oidcClientID", "123"),
        ("spec.kubeDNS.nodeLocalDns.enabled=true", "kubeDNS.nodeLocalDNS.enabled", True),
        ("spec.cloudLabels=a.io/b=1.30", "cloudLabels", {"a.io/b": "1.30"}),
        ("spec.cloudLabels.a.io/b=true", "cloudLabels", {"a.io/b": "true"}),
        ("spec.addons[0].manifest=s3://a/b?c=d", "addons", [{"manifest": "s3://a/b?c=d"}]),
    ],
)
def test_kops_paths_land_on_the_manifests_fields(override, path, value):
    assert get(spec_after(override), path) == value


def test_a_star_reaches_every_entry():
    spec = spec_after("spec.etcdClusters[*].etcdMembers[*].volumeSize=50")
    assert [c["etcdMembers"][0]["volumeSize"] for c in spec["etcdClusters"]] == [50, 50]


def test_subnets_are_laid_out_after_the_overrides():
    spec = spec_after("spec.networking.networkCIDR=10.9.0.0/16", zones=(A, B))
    assert [subnet["cidr"] for subnet in spec["subnets"]] == ["10.9.0.0/17", "10.9.128.0/17"]


def test_unsetting_comes_first_and_leaves_no_empty_block():
    unsets = ("spec.sshAccess", "spec.kubeDNS.provider")
    spec = spec_after("spec.sshAccess=10.0.0.0/8", unsets=unsets)
    assert (spec["sshAccess"], "kubeDNS" in spec) == (["10.0.0.0/8"], False)


def test_calicos_bpf_mode_turns_kube_proxy_off():
    spec = spec_after("spec.networking.calico.bpfEnabled=true", networking="calico")
    assert spec["kubeProxy"] == {"enabled": False}


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("spec.kubelet.maxPod=1", "maxPods"),
        ("spec.kubelet.maxPods=many", "whole number"),
        ("spec.kubelet.anonymousAuth=perhaps", "true or false"),
        ("spec.kubelet=1", "one of its fields"),
        ("spec.subnets[99999999999].cidr=x", "Count from 0"),
        ("spec.channel.name=x", "Shorten"),
        ("spec.channel", "PATH=VALUE"),
        ("spec..[=x", "Write it like"),
        ("metadata.name=", "Use --name"),
        ("kind=InstanceGroup", "Write it like"),
        ("=x", "Write it like"),
    ],
)
def test_an_invalid_override_says_how_to_fix_it(override, advice):
    result = design(sets=(override,))
    assert result.manifest is None
    assert [(f.path, advice in f.fix) for f in result.findings] == [("--set", True)]
