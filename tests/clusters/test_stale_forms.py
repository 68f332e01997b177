"""Two administrators have the same page open."""

import random

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from clusters.models import Account, Identity
from tests.clusters.conftest import make_account
from tests.clusters.form_page import FormPage
from tests.clusters.pages import MARKUP

REFUSED = "made changes after you opened this page, so nothing was saved"
PASSWORD = "a long enough phrase"


class EditPage(FormPage):
    def save(self):
        self._show(self.client.post(self.url, self.values, follow=True), self.url)
        return self


@pytest.fixture
def client(client, admin):
    client.force_login(admin)
    return client


@pytest.fixture
def user_page(client, engineer):
    return lambda: EditPage(client, reverse("user", args=[engineer.pk]))


@pytest.fixture
def account_page(client, account):
    return lambda: EditPage(client, reverse("account-edit", args=[account.pk]))


def test_an_earlier_form_does_not_bring_a_leaver_back(user_page, account, engineer):
    mine = user_page()
    user_page().type(is_active=None, **{f"engineer-{account.pk}": None}).save()

    mine.type(email="new@example.com", new_password=PASSWORD).save()

    assert REFUSED in mine.text
    assert "May sign in changed from ticked to unticked." in mine.text
    assert "Engineer in staging changed from ticked to unticked." in mine.text
    assert "no-store" in mine.response["Cache-Control"]
    engineer.refresh_from_db()
    assert engineer.email == "engineer@example.com"

    assert "Saved engineer." in mine.save().text
    engineer.refresh_from_db()
    assert (engineer.email, engineer.check_password(PASSWORD)) == ("new@example.com", True)
    assert not engineer.is_active
    assert not engineer.grants.exists()


def test_a_role_in_an_account_that_the_form_never_showed_stays(user_page, engineer):
    mine = user_page()
    engineer.grants.create(account=make_account("later", "333333333333"), role="auditor")
    assert "Auditor in later changed from unticked to ticked." in mine.save().text
    mine.save()
    assert engineer.grants.count() == 2


def test_an_earlier_form_does_not_loosen_the_policy(account_page):
    mine = account_page()
    account_page().type(approvals="2").save()
    mine.type(notice_emails="ops@example.com").save()
    assert "Approval policy changed from “One approval” to “Two approvals”." in mine.text
    assert Account.objects.get().notice_emails == []
    mine.save()
    assert Account.objects.values_list("approvals", "notice_emails").get() == (
        2,
        ["ops@example.com"],
    )


def test_where_both_changed_a_field_the_page_says_what_saving_replaces(account_page):
    mine = account_page()
    account_page().type(approvals="2").save()
    mine.type(approvals="0").save()
    assert "Saving again replaces that with yours, “No approval required”." in mine.text
    assert Account.objects.get().approvals == 2
    mine.save()
    assert Account.objects.get().approvals == 0


def test_the_changed_values_stay_text(account_page):
    mine = account_page()
    Account.objects.update(webhook_url=MARKUP)
    assert MARKUP in mine.save().text
    assert MARKUP not in mine.html


def test_a_mistake_in_the_form_does_not_hide_a_later_change(account_page):
    mine = account_page().type(regions="mars").save()
    account_page().type(approvals="2").save()
    assert REFUSED in mine.save().text
    assert mine.values["regions"] == "mars"
    mine.type(regions="eu-west-1").save()
    assert Account.objects.values_list("approvals", "regions").get() == (2, ["eu-west-1"])


def test_a_form_signed_with_another_secret_key_is_kept_but_not_saved(account_page):
    mine = account_page().type(opened_with="a:b:c", approvals="2").save()
    assert "can't tell whether staging has changed" in mine.text
    assert (mine.values["approvals"], Account.objects.get().approvals) == ("2", 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_save_changes_only_the_fields_that_were_touched(account_page, seed):
    choices = {
        "alias": ["staging", "shop", "store"],
        "environment": ["staging", "production"],
        "approvals": ["0", "1", "2"],
        "regions": ["us-east-1", "us-east-1, eu-west-1"],
        "notice_emails": ["", "a@example.com", "a@example.com, b@example.com"],
    }
    dice, pages = random.Random(seed), [account_page() for _ in range(3)]
    expected = {name: pages[0].values[name] for name in choices}
    for _ in range(6):
        page, name = pages.pop(dice.randrange(3)), dice.choice(list(choices))
        expected[name] = dice.choice([each for each in choices[name] if each != page.values[name]])
        if REFUSED in page.type(**{name: expected[name]}).save().text:
            page.save()
        pages.append(fresh := account_page())
        assert {name: fresh.values[name] for name in choices} == expected


def test_a_link_made_meanwhile_is_not_replaced_or_removed_unseen(client, engineer):
    first, second = (
        Identity.objects.create(issuer="https://example.com", subject=subject, name="engineer")
        for subject in "12"
    )
    seen = FormPage(client, reverse("users")).values

    def link(identity, page):
        form = page | {"person": engineer.pk}
        return client.post(reverse("identity-decide", args=[identity.pk]), form, follow=True).text

    link(first, seen)
    unlink = FormPage(client, reverse("user", args=[engineer.pk])).values
    assert "after you opened the page" in link(second, seen)
    assert User.objects.get(pk=engineer.pk).identity == first
    link(second, FormPage(client, reverse("users")).values)
    client.post(reverse("user-unlink", args=[engineer.pk]), unlink)
    assert User.objects.get(pk=engineer.pk).identity == second
