"""A clone points out what probably shouldn't be copied, at its line, until it is changed."""

import pytest

from clusters.models import Draft
from planner import api
from tests.clusters import examples
from tests.clusters.pages import text_of


def with_spec(lines):
    return examples.MANIFEST.replace("  etcdClusters:\n", f"  {lines}\n  etcdClusters:\n")


def policy(arn, effect="Allow"):
    statement = f'{{"Effect": "{effect}", "Action": "s3:*", "Resource": "{arn}"}}'
    return f"additionalPolicies: {{node: '[{statement}]'}}"


def findings_of(original):
    clone = api.clone(original, "new-shop.k8s.local", None).manifest
    return clone, api.copied_settings(clone, original)


@pytest.mark.parametrize(
    ("lines", "severity", "words"),
    [
        ("cloudLabels: {env: prod}", "warning", 'tag "env: prod"'),
        ("cloudLabels: {Environment: blue}", "warning", "Environment: blue"),
        ("cloudLabels: {name: shop-production}", "warning", "shop-production"),
        (policy("arn:aws:s3:::prod-orders/*"), "warning", "prod-orders"),
        (policy("arn:aws:s3:::backups/shop.k8s.local/*"), "warning", "backups"),
        (policy("arn:aws:s3:::orders"), "note", ":::orders"),
        ("externalPolicies: {node: ['arn:aws:iam::111111111111:policy/Prod']}", "warning", "Prod"),
        ("externalPolicies: {node: ['arn:aws:iam::1:policy/ProdData']}", "warning", "Prod"),
        ("additionalSans: [api.example.com]", "warning", "API name"),
        ("sshKeyName: prd_admin", "warning", "sshKeyName"),
    ],
)
def test_a_doubtful_value_has_a_finding_at_its_line(lines, severity, words):
    clone, (finding,) = findings_of(with_spec(lines))

    assert (finding.severity, finding.code) == (severity, "copied-from-original")
    assert words in finding.message
    assert clone.splitlines()[finding.line - 1].strip() == lines


@pytest.mark.parametrize(
    "lines",
    [
        "cloudLabels: {team: product, tier: non-prod, kind: reproduction}",
        "cloudLabels: {cluster: shop.k8s.local}",  # the clone renames it
        policy("*"),
        policy("arn:aws:ec2:*:*:instance/*"),
        policy("arn:aws:s3:::prod-orders", "Deny"),
    ],
)
def test_other_values_have_none(lines):
    assert findings_of(with_spec(lines))[1] == ()


def test_certificates_buckets_and_node_labels_are_pointed_out():
    balancer = "      sslCertificate: arn:aws:acm:us-east-1:1:certificate/a\n"
    balancer += "      accessLog: {bucket: logs}\n"
    original = examples.MANIFEST.replace(
        "  kubernetesApiAccess:", balancer + "  kubernetesApiAccess:"
    )
    original += "  nodeLabels: {example.com/env: live}\n"

    assert [finding.path for finding in findings_of(original)[1]] == [
        "spec.api.loadBalancer.sslCertificate",
        "spec.api.loadBalancer.accessLog.bucket",
        "spec.nodeLabels.example.com/env",
    ]


def test_the_wizard_shows_it_until_the_value_is_changed(client, flow, engineer):
    cluster = flow.propose(manifest=with_spec("cloudLabels: {env: prod}")).cluster
    client.force_login(engineer)
    url = f"{cluster.get_absolute_url()}clone/"
    assert "1 setting" in text_of(client.post(url, {"name": "qa.k8s.local"}, follow=True))

    draft = Draft.objects.get()
    editor = f"{draft.get_absolute_url()}?step=yaml"
    assert 'tag "env: prod"' in text_of(client.get(editor))
    page = client.post(editor, {"yaml": draft.manifest.replace("prod", "qa")}, follow=True)
    assert "original's tag" not in text_of(page)
