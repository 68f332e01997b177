import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.urls import reverse
from django.utils import timezone

from clusters.identity.tokens import create_token
from clusters.models import Account, GroupRole, Token
from tests.clusters.conftest import make_account, make_user
from tests.clusters.rules import ACCOUNT_FORM, PERSON_FORM
from tests.clusters.test_accounts import edit


@pytest.fixture
def client(client, admin):
    client.force_login(admin)
    return client


def test_an_alias(client, account):
    shop = make_account("shop-dev", "444444444444")
    refusal = "The account shop-dev has this alias already."
    assert refusal in client.post(reverse("account-new"), ACCOUNT_FORM | {"alias": "Shop-Dev"}).text
    assert refusal in edit(client, account, alias="Shop-Dev").text
    edit(client, shop, alias="Shop-Dev")
    assert set(Account.objects.values_list("alias", flat=True)) == {"Shop-Dev", "staging"}


def test_two_aliases_from_an_earlier_release_stay_editable(client, account):
    twin = make_account("Staging", "444444444444")
    edit(client, twin, approvals="2")
    assert Account.objects.get(alias="Staging").approvals == 2


def test_a_user_name(client):
    make_user("émile")
    assert "is taken" in client.post(reverse("user-new"), PERSON_FORM | {"username": "Émile"}).text
    with pytest.raises(CommandError, match="is taken"):
        call_command("createsuperuser", interactive=False, username="Admin", email="a@example.com")
    assert User.objects.count() == 2


def test_a_token_name_among_ones_own_valid_tokens(client, admin, engineer):
    def create(name):
        return client.post(reverse("tokens"), {"name": name, "days": 7})

    create_token(engineer, "ci", 7)
    assert create("CI").context["secret"]
    assert "You have a token named “CI”" in create("ci").text
    Token.objects.update(expires_at=timezone.now())
    assert create("ci").context["secret"]


def test_a_group(client, account):
    def give(group):
        form = {"group": group, "role": "approver", "accounts": account.pk}
        return client.post(reverse("groups"), form).text

    account.group_roles.create(group="dev", role="engineer")
    assert "differs only in case" in give("Dev")
    account.group_roles.create(group="DEV", role="engineer")  # from an earlier release
    give("DEV")
    assert [each.group for each in GroupRole.objects.filter(role="approver")] == ["DEV"]
