"""A double click or a reload on the pages of accounts, users, tokens and kubeconfigs."""

from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.contrib.auth.models import User
from django.contrib.messages import ERROR
from django.urls import reverse
from django.utils import timezone

from clusters import jobs
from clusters.identity import kubeconfigs
from clusters.identity.tokens import create_token
from clusters.models import Event, Identity, Kubeconfig, Token
from planner import api
from tests.clusters.form_page import FormPage
from tests.clusters.rules import ACCOUNT_FORM, PERSON_FORM

PASSWORD = PERSON_FORM["new_password"]


@pytest.fixture
def client(client, admin):
    admin.set_password("the old one")
    admin.save()
    client.force_login(admin)
    return client


@pytest.fixture
def twice(client):
    """The second request writes no event, and leads to a page without an error."""

    def send(route, row=None, form=None):
        url = reverse(route, args=[row.pk] if row else [])
        before = Event.objects.count()
        client.post(url, form)
        written = Event.objects.count()
        page = client.post(url, form, follow=True)
        assert (page.status_code, bool(page.redirect_chain)) == (200, True)
        assert [str(each) for each in page.context["messages"] if each.level == ERROR] == []
        assert Event.objects.count() == written > before
        return page

    return send


def opened(client, route, *args):
    return FormPage(client, reverse(route, args=args)).values


def test_accounts(client, twice, account):
    twice("account-new", form=ACCOUNT_FORM)
    changed = {"approvals": "2", "write_role": "by-name"}
    twice("account-edit", account, opened(client, "account-edit", account.pk) | changed)
    for action in ("test", "archive", "restore", "disconnect"):
        twice(f"account-{action}", account)


def test_scans_and_tests_are_in_the_audit_log_once(client, twice, account, engineer, monkeypatch):
    monkeypatch.setattr("clusters.inventory.scans.DOUBLE_CLICK", timedelta(days=1))
    twice("account-test", account)
    twice("account-scan", account)
    client.force_login(engineer)
    twice("ownership")
    assert [str(event) for event in Event.objects.filter(account_id=account.pk)] == [
        "engineer asked for a scan of staging in us-east-1",
        "admin asked for a scan of staging in us-east-1",
        "admin asked for a connection test of staging",
    ]


def test_another_form_with_a_taken_name_is_no_repeat(client):
    client.post(reverse("account-new"), ACCOUNT_FORM)
    assert (
        "has this ID" in client.post(reverse("account-new"), ACCOUNT_FORM | {"approvals": 2}).text
    )
    client.post(reverse("user-new"), PERSON_FORM)
    for other in ({"email": "b@example.com"}, {"new_password": "another long phrase"}):
        assert "name is taken" in client.post(reverse("user-new"), PERSON_FORM | other).text
    User.objects.update(date_joined=timezone.now() - timedelta(hours=1))
    assert "name is taken" in client.post(reverse("user-new"), PERSON_FORM).text


def test_users(client, twice, engineer):
    twice("user-new", form=PERSON_FORM)
    twice("user", engineer, opened(client, "user", engineer.pk) | {"new_password": PASSWORD})
    new = dict.fromkeys(["new_password1", "new_password2"], PASSWORD)
    twice("password", form=new | {"old_password": "the old one"})


@pytest.mark.parametrize("choice", ["new", "dismiss", "link"])
def test_identities(twice, engineer, choice):
    identity = Identity.objects.create(issuer="https://example.com", subject="1", name="engineer")
    twice("identity-decide", identity, {"person": engineer.pk if choice == "link" else choice})
    if choice == "link":
        twice("user-unlink", engineer)


def test_groups(twice, account):
    twice("groups", form={"group": "dev", "role": "engineer", "accounts": account.pk})
    twice("group-remove", account.group_roles.get())


def test_a_reload_creates_no_second_token_even_after_a_revoke(client, twice):
    form = opened(client, "tokens") | {"name": "ci"}
    assert "was created already" in twice("tokens", form=form).text
    twice("token-revoke", Token.objects.get())
    client.post(reverse("tokens"), form)
    assert not Token.objects.exists()
    assert client.post(reverse("tokens"), opened(client, "tokens") | {"name": "ci"}).context[
        "secret"
    ]


def test_a_token_form_without_the_hidden_field_acts_once(client, admin):
    create_token(admin, "ci", 7)
    assert (
        "You have a token named" in client.post(reverse("tokens"), {"name": "ci", "days": 7}).text
    )
    assert Token.objects.count() == 1


def test_one_kubeconfig_is_issued_and_only_with_its_own_key(client, admin, cluster, monkeypatch):
    def sign(sources, access, public_key, user):
        return api.Credential(
            cluster=cluster.name,
            server="https://api.example.com",
            authority="ca",
            certificate=public_key,
            user=user,
            serial="1",
            expires=timezone.now(),
        )

    monkeypatch.setattr(api, "credential", sign)
    monkeypatch.setattr(api, "key_pair", Mock(side_effect=[("key 1", "pub 1"), ("key 2", "pub 2")]))
    admin.grants.create(account=cluster.account, role="kubeconfig")
    ask = reverse("kubeconfig-new", args=[cluster.pk])
    url = client.post(ask).url
    being_signed, first_key = Kubeconfig.objects.get(), client.cookies["kubeconfig-key"].value
    assert client.post(ask).url == url
    second_key = client.cookies["kubeconfig-key"].value
    kubeconfigs.finish_kubeconfig(being_signed, sign(None, None, "pub 1", "admin"))
    jobs.sign_kubeconfig(being_signed.pk)
    assert Kubeconfig.objects.get().credential.certificate == "pub 2"

    client.cookies["kubeconfig-key"] = first_key
    assert client.post(url).status_code == 302
    client.cookies["kubeconfig-key"] = second_key
    assert "client-key-data" in client.post(url).text
    assert "no longer has the key" in client.post(url, follow=True).text
    events = Event.objects.filter(text__contains="kubeconfig")
    assert [(event.action, event.result) for event in events] == [
        ("download", "ok"),
        ("kubeconfig", "ok"),
    ]
