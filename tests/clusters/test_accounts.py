import json
from unittest.mock import Mock

import pytest
from django.urls import reverse

from clusters import jobs
from clusters.models import Account, Event
from planner import api

FORM = {
    "alias": "shop",
    "aws_id": " 0123-4567-8901 ",
    "environment": "production",
    "regions": "US-east-1,  eu-west-1\nus-east-1",
    "read_role": "sheerplan-read",
    "approvals": "1",
}


@pytest.fixture
def client(client, admin):
    client.force_login(admin)
    return client


def edit(client, account, **changes):
    same = {"alias": account.alias, "aws_id": account.aws_id}
    return client.post(reverse("account-edit", args=[account.pk]), FORM | same | changes)


def test_the_policies_are_limited_to_the_named_buckets(client, account):
    def page(buckets):
        return client.get(account.get_absolute_url(), {"buckets": buckets})

    for policy in ("read", "write"):
        assert "arn:aws:s3:::*" in page("").context["policies"][policy]
        limited = page("s3://our-state/prod, our-oidc").context["policies"][policy]
        assert "arn:aws:s3:::*" not in limited
        assert "arn:aws:s3:::our-state" in limited
        assert "arn:aws:s3:::our-oidc" in limited
    assert "Any bucket" in page("").text
    assert "2 named buckets" in page("our-state, our-oidc").text
    wrong = page("Our_*")
    assert "Our_*" in wrong.context["policy_form"].errors["buckets"][0]
    assert "Permissions of the read role" not in wrong.text


def test_an_account_is_in_one_partition(client):
    def connect(**fields):
        return client.post(reverse("account-new"), FORM | fields, follow=True)

    assert "different AWS partitions" in connect(regions="us-gov-west-1, us-east-1").text
    commercial = "arn:aws:iam::012345678901:role/read"
    assert "starts with arn:aws-cn:" in connect(regions="cn-north-1", read_role=commercial).text
    page = connect(regions="us-gov-west-1")
    assert Account.objects.get().read_role.startswith("arn:aws-us-gov:iam::012345678901:")
    assert "arn:aws:" not in page.context["policies"]["write"]


def test_connecting_an_account_shows_its_policies(client):
    assert "No account is connected" in client.get(reverse("accounts")).text
    page = client.post(reverse("account-new"), FORM, follow=True)
    account = Account.objects.get()
    assert account.regions == ["us-east-1", "eu-west-1"]
    assert account.read_role == "arn:aws:iam::012345678901:role/sheerplan-read"
    policies = {name: json.loads(text) for name, text in page.context["policies"].items()}
    condition = policies["trust"]["Statement"][0]["Condition"]
    assert condition == {"StringEquals": {"sts:ExternalId": account.external_id}}
    assert (policies["read"], policies["write"]) == (api.iam_policy(False), api.iam_policy(True))
    assert "No worker is running" in page.text
    assert "Read only" in client.get(reverse("accounts")).text


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("aws_id", "12345678901", "12 digits"),
        ("regions", "us-east-1a", "us-east-1a isn't a region"),
        ("regions", " , ", "required"),
        ("write_role", "arn:aws:iam::999999999999:role/x", "belongs to account 999999999999"),
        ("read_role", "arn:aws:iam::012345678901:user/x", "its ARN"),
        ("notice_emails", "ops@example.com, ops", "ops isn't an email address"),
        ("webhook_url", "ftp://example.com/x", "valid URL"),
    ],
)
def test_bad_input_is_named_and_kept(client, field, value, message):
    form = client.post(reverse("account-new"), FORM | {field: value}).context["form"]
    assert message in form.errors[field][0]
    assert form[field].value() == value
    assert not Account.objects.exists()


@pytest.mark.parametrize(("found", "error"), [("111111111111", ""), ("9" * 12, "9" * 12)])
def test_the_connection_test_refuses_another_account(client, account, monkeypatch, found, error):
    monkeypatch.setattr(api, "identify", identify := Mock(return_value=found))
    client.post(reverse("account-test", args=[account.pk]))
    jobs.try_connection(account.pk)
    roles = [call.args[0].role_arn for call in identify.call_args_list]
    assert roles == [account.read_role, account.write_role]
    page = client.get(account.get_absolute_url()).text
    assert (f"is in account {error}" if error else "Connected") in page
    assert account.scans.exists() == (not error)


def test_an_edit_is_audited_without_the_webhooks_secret(client, account):
    edit(client, account, approvals="2", webhook_url="https://example.com/hook/s3cret")
    changes = Event.objects.get(action="account").details["changes"]
    assert changes["approvals"] == ["One approval", "Two approvals"]
    assert changes["webhook_url"] == ["", "an address at example.com"]


def test_an_account_with_clusters_keeps_its_id_and_their_regions(client, account, cluster):
    assert "keeps its ID" in edit(client, account, aws_id="9" * 12).text
    assert "Clusters run in us-east-1" in edit(client, account, regions="eu-west-1").text
    client.post(reverse("account-disconnect", args=[account.pk]))
    assert Account.objects.filter(aws_id=account.aws_id).exists()


def test_an_unused_account_can_be_disconnected(client, account):
    client.post(reverse("account-disconnect", args=[account.pk]))
    assert not Account.objects.exists()


def test_others_see_no_external_id_and_change_nothing(client, account, approver):
    client.force_login(approver)
    assert account.external_id not in client.get(account.get_absolute_url()).text
    assert edit(client, account, approvals="0").status_code == 403
    assert Account.objects.get().approvals == 1
    assert str(Event.objects.first()) == "approver tried to edit staging"


def test_a_refused_edit_names_the_account_only_to_its_own_people(
    client, account, engineer, outsider
):
    engineer.grants.create(account=outsider.grants.first().account, role="engineer")
    client.force_login(engineer)
    assert client.get(f"{account.get_absolute_url()}edit/").status_code == 403
    refusal = Event.objects.filter(text="tried to edit staging")
    assert (refusal.visible_to(engineer).count(), refusal.visible_to(outsider).count()) == (1, 0)
