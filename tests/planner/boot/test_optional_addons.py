"""The add-ons that a manifest turns on, extra charts, releases and images, without an account."""

import json
from datetime import date

import pytest

from planner import api
from planner.boot import images
from tests.planner.account.designs import design
from tests.planner.boot.rendered import ALL_ADDONS, OWN_ROLES, Rendered, faults
from tests.planner.emulated import sources

CHARTS = "sheerplan/helm-charts"
ARGO = "- {name: argo-cd, repository: 'https://argoproj.github.io/argo-helm', version: 9.1.0"
SPOT = {"mixedInstancesPolicy": {"instances": ["m5.large"], "onDemandAboveBase": 0}}


def test_every_add_on_is_applied_and_none_is_there_unasked():
    assert faults(**ALL_ADDONS | OWN_ROLES) == []
    assert Rendered(**ALL_ADDONS).addons.keys() - Rendered().addons.keys() == {
        *("aws-load-balancer-controller", "aws-node-termination-handler", "cert-manager"),
        *("cluster-autoscaler", "metrics-server", "pod-identity-webhook"),
    }


@pytest.mark.parametrize("minor", range(32, 37))
def test_the_autoscaler_has_the_clusters_minor_version(minor):
    rendered = Rendered(kubernetesVersion=f"1.{minor}.0", clusterAutoscaler={"enabled": True})
    image = rendered.addons["cluster-autoscaler"].chart.values["image"]
    assert image["tag"].startswith(f"v1.{minor}.")


def test_an_add_on_with_a_role_of_its_own_leaves_the_control_planes_alone():
    def actions(fields):
        plan = Rendered(clusterAutoscaler={"enabled": True}, **fields).plan
        policies = (item for item in plan.resources if item.kind == "RolePolicy")
        return [item.name for item in policies if "SetDesiredCapacity" in json.dumps(item.values)]

    assert actions({}) == ["cluster-autoscaler of masters.demo.k8s.local"]
    assert actions(OWN_ROLES) == ["cluster-autoscaler.kube-system.sa.demo.k8s.local"]


def test_a_worker_marks_only_workers_unhealthy():
    (marks,) = (s for s in Rendered().statements("nodes.") if "SetInstanceHealth" in str(s))
    assert marks["Condition"]["StringEquals"]["aws:ResourceTag/k8s.io/role/node"] in ("1", ["1"])


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"nodes": SPOT}, "spot-not-drained"),
        ({"nodes": {"maxPrice": "0.1"}}, "spot-not-drained"),
        ({"podIdentityWebhook": {"enabled": True}} | OWN_ROLES, "add-on-needs-another"),
        ({"kubernetesVersion": "1.34.99"}, "version-not-known"),
        ({"nodes": {"image": "amazon/al2023-ami-2023.9"}}, "image-not-supported"),
    ],
)
def test_one_click_mends_it(fields, code):
    text = design(**fields)
    (finding,) = (f for f in api.check(sources(text)).findings if f.severity != "note")
    assert finding.code == code
    after = api.edit(text, finding.edits)
    assert [f for f in api.check(sources(after)).findings if f.severity != "note"] == []


def test_an_autoscaler_with_nothing_to_scale_is_noted():
    text = design(nodes={"maxSize": 1}, clusterAutoscaler={"enabled": True})
    assert "nothing-to-scale" in [finding.code for finding in api.check(sources(text)).findings]


def test_an_extra_chart_is_installed_last_and_is_a_risk():
    flux = "- {name: flux, chart: flux2, repository: 'oci://ghcr.io/charts/', version: 2.17.0}"
    rendered = Rendered(annotations={CHARTS: f"{ARGO}, values: {{dex: {{enabled: no}}}}}}\n{flux}"})
    argo, flux = (addon.chart for addon in rendered.shared.addons[-2:])
    assert (argo.name, argo.namespace) == ("argo-cd", "argo-cd")
    assert argo.values == {"dex": {"enabled": False}}
    assert (flux.repository, flux.name) == ("", "oci://ghcr.io/charts/flux2")
    risk = "Helm installs oci://ghcr.io/charts/flux2 2.17.0 as a cluster administrator."
    assert risk in [risk.text for risk in rendered.plan.risks]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name: argo-cd", "isn't a list of charts"),
        (f"{ARGO}}}\n- {{", "isn't valid YAML"),
        (f"{ARGO}, value: {{}}}}", "unknown field 'value'"),
        (f"{ARGO}, values: [1]}}", "must be a map"),
        (f"{ARGO}, values: {{day: 2026-01-01}}}}", "quote that"),
        (f"{ARGO}, chart: --post-renderer=x}}", "The chart of chart 1"),
        (f"{ARGO}}}".replace("9.1.0", "'^9'"), "an exact version"),
        (f"{ARGO}}}".replace("https", "file"), "an https:// or oci:// URL"),
        (f"{ARGO}, values: {{a: &a [1], b: *a}}}}", "YAML alias"),
        ("[" * 50 + "]" * 50, "more than 40 levels"),
        (f"{ARGO}}}\n" * 21, "more than 20 charts"),
        (f"{ARGO}}}\n" * 2, "has the name argo-cd"),
        (f"{ARGO}}}".replace("argo-cd", "cilium"), "has the name cilium"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_list_of_charts_is_one_error(text, said):
    (error,) = api.check(sources(design(annotations={CHARTS: text}))).errors
    assert said in error.message
    assert error.line


def test_the_summary_says_what_the_cluster_will_lack():
    plan = Rendered(snapshotController={"enabled": True}, karpenter={"enabled": True}).plan
    assert set(plan.lacks) == {"Karpenter", "volume snapshots"}
    assert Rendered(**ALL_ADDONS).plan.lacks == ()


def test_a_release_ends_after_its_last_day():
    assert not api.has_ended("1.34.1", date(2026, 10, 27))
    assert api.has_ended("v1.34.1", date(2026, 10, 28))
    assert api.has_ended("1.29.0", date(2026, 10, 1))
    assert not api.has_ended("1.40.0", date(2030, 1, 1))  # unknown
    assert [str(release.latest) for release in api.releases("1.33.4")] == ["1.34.11", "1.33.13"]


@pytest.mark.parametrize(
    ("name", "system"),
    [
        ("ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20250712", "an older Ubuntu"),
        ("ssm:/aws/service/canonical/ubuntu/server/22.04/stable/current", "an older Ubuntu"),
        (
            "ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64",
            "Amazon Linux",
        ),
        ("075585003325/Flatcar-stable-4230.2.0-hvm", "Flatcar"),
        ("ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20220422", None),
        ("self/ubuntu-golden-2022.04", None),
    ],
)
def test_an_images_name_tells_its_system(name, system):
    assert images.other_system(name) == system
