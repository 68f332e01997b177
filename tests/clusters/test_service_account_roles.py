"""Adding an IAM role for a service account from the cluster's page."""

import pytest
import yaml

from clusters.inventory import snapshots
from clusters.models import Plan
from planner import api
from tests.clusters import examples
from tests.clusters.conftest import make_user
from tests.clusters.pages import text_of

READ_S3 = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
POLICY = '[\n  {"Effect": "Allow", "Action": "sqs:*", "Resource": "*"}\n]'
FORM = {"namespace": "shop", "name": "cart", "policy_arns": READ_S3}
FORM |= {"discovery_store": "s3://shop-oidc"}
WITH_ROLE = examples.MANIFEST.replace(
    "  etcdClusters:\n",
    f"""\
  serviceAccountIssuerDiscovery:
    discoveryStore: s3://shop-oidc/keys
    enableAWSOIDCProvider: true
  iam:
    serviceAccountExternalPermissions:
    - name: cart  # reads the catalogue
      namespace: shop
      aws:
        policyARNs: [{READ_S3}]
  etcdClusters:
""",
)


@pytest.fixture
def with_role(flow):
    return flow.finish(flow.start(flow.approve(flow.propose(manifest=WITH_ROLE)))).cluster


def add(client, user, cluster, **fields):
    client.force_login(user)
    return client.post(f"{cluster.get_absolute_url()}service-accounts/new/", FORM | fields)


def tab(client, user, cluster):
    client.force_login(user)
    return text_of(client.get(cluster.get_absolute_url(), {"tab": "irsa"}))


def spec_of(plan):
    return next(yaml.safe_load_all(plan.revision.manifest))["spec"]


def test_the_first_role_turns_the_issuer_on(client, engineer, cluster):
    assert "no OIDC issuer yet" in tab(client, engineer, cluster)

    response = add(client, engineer, cluster, inline_policy=POLICY.replace("\n", "\r\n"))

    plan = Plan.objects.first()
    assert (response.url, plan.reason) == (plan.get_absolute_url(), "Add an IAM role for shop/cart")
    assert spec_of(plan)["serviceAccountIssuerDiscovery"] == {
        "discoveryStore": "s3://shop-oidc/shop.k8s.local",
        "enableAWSOIDCProvider": True,
    }
    aws = {"policyARNs": [READ_S3], "inlinePolicy": POLICY + "\n"}
    assert spec_of(plan)["iam"] == {
        "serviceAccountExternalPermissions": [{"name": "cart", "namespace": "shop", "aws": aws}]
    }


def test_another_role_only_adds_lines(client, engineer, with_role):
    add(client, engineer, with_role, name="123")

    plan = Plan.objects.first()
    lines = iter(plan.revision.manifest.splitlines())
    assert all(line in lines for line in WITH_ROLE.splitlines())
    accounts = spec_of(plan)["iam"]["serviceAccountExternalPermissions"]
    assert [each["name"] for each in accounts] == ["cart", "123"]


@pytest.mark.parametrize(
    ("field", "typed", "error"),
    [
        ("namespace", "Shop Front", "Use lower-case letters"),
        ("name", "a/b", "isn't a valid service account name"),
        ("policy_arns", "S3ReadOnly", "Write arn:aws:iam::ACCOUNT:policy/NAME."),
        ("policy_arns", "", "or an inline policy"),
        ("inline_policy", "[{oops}]", "Write a JSON list of statements"),
        ("inline_policy", '{"Statement": []}', "whole policy document"),
        ("discovery_store", "", "needs an OIDC issuer"),
        ("discovery_store", "oidc", "Write it as s3://BUCKET."),
        ("discovery_store", "s3://Not_A Bucket", "bucket name"),
    ],
)
def test_an_error_is_at_its_field_and_nothing_is_lost(
    client, engineer, cluster, field, typed, error
):
    form = add(client, engineer, cluster, **{field: typed}).context["form"]

    assert list(form.errors) == [field]
    assert error in form.errors[field][0]
    assert all(form[name].value() == text for name, text in (FORM | {field: typed}).items())
    assert cluster.revisions.count() == 1


def test_a_service_account_has_one_role(client, engineer, with_role):
    assert "has a role already" in text_of(add(client, engineer, with_role))


def test_an_open_plan_is_replaced_only_after_a_warning(client, engineer, edit_plan):
    cluster = edit_plan.cluster
    page = text_of(add(client, engineer, cluster))
    assert f"This replaces plan {edit_plan.pk}" in page
    assert Plan.objects.first() == edit_plan

    add(client, engineer, cluster, seen_plan=edit_plan.pk)
    revision = Plan.objects.first().revision
    assert revision.parent == cluster.applied
    assert "maxSize: 5" not in revision.manifest


def test_a_colleagues_plan_is_never_replaced(client, account, edit_plan):
    colleague = make_user("colleague", account, "engineer")
    page = add(client, colleague, edit_plan.cluster, seen_plan=edit_plan.pk)

    assert "Apply or withdraw it first." in text_of(page)
    assert Plan.objects.first() == edit_plan


def test_a_double_click_opens_one_plan(client, engineer, cluster):
    seen = cluster.plans.first().pk
    assert len({add(client, engineer, cluster, seen_plan=seen).url for _ in range(2)}) == 1


def test_roles_are_listed_with_whether_aws_has_them(client, auditor, with_role):
    name = "cart.shop.sa.shop.k8s.local"
    role = api.Item(kind="Role", name=name, label="IAM role", area="iam")
    snapshots.save_latest(with_role, examples.body(examples.doing("create", role)))
    page = tab(client, auditor, with_role)
    assert f"eks.amazonaws.com/role-arn: arn:aws:iam::111111111111:role/{name}" in page
    assert "Not in AWS" in page
    assert "Add a role" not in page

    snapshots.save_latest(with_role, examples.body(examples.doing(None, role, id=name)))
    assert "Not in AWS" not in tab(client, auditor, with_role)


def test_only_an_engineer_may_add_a_role(client, approver, cluster):
    assert add(client, approver, cluster).status_code == 403
    assert cluster.revisions.count() == 1


@pytest.mark.parametrize("field", [*FORM, "inline_policy"])
def test_text_that_means_something_in_yaml_is_an_error_at_its_field(
    client, engineer, cluster, field
):
    page = add(client, engineer, cluster, **{field: "s3://&a\x1b: '\u2028\n---\n- #"})
    assert list(page.context["form"].errors) == [field]
