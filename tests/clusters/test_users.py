import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from clusters.models import Event

PASSWORD = "a long enough phrase"


@pytest.fixture
def client(client, admin):
    client.force_login(admin)
    return client


def test_adding_a_person_with_roles(client, account):
    form = {"username": "new", "new_password": PASSWORD, "is_active": "on"}
    client.post(reverse("user-new"), form | {f"approver-{account.pk}": "on"})
    person = User.objects.get(username="new")
    assert person.check_password(PASSWORD)
    assert [str(grant) for grant in person.grants.all()] == ["new is approver in staging"]
    assert str(Event.objects.first()) == "admin made new an approver in staging"


def test_changing_roles_is_audited(client, account, engineer):
    form = {"email": engineer.email, f"auditor-{account.pk}": "on"}
    client.post(reverse("user", args=[engineer.pk]), form)
    assert [event.text for event in Event.objects.all()[:3]] == [
        "took the engineer role in staging from engineer",
        "made engineer an auditor in staging",
        "deactivated engineer",
    ]


@pytest.mark.parametrize(
    ("name", "password", "message"),
    [("ADMIN", PASSWORD, "taken"), ("Sheerplan", PASSWORD, "taken"), ("x", "short", "too short")],
)
def test_bad_input(client, name, password, message):
    form = {"username": name, "new_password": password}
    assert message in client.post(reverse("user-new"), form).text
    assert User.objects.count() == 1


def test_an_administrator_cannot_lock_themselves_out(client, admin):
    assert "lock yourself out" in client.post(reverse("user", args=[admin.pk]), {}).text
    assert User.objects.get().is_superuser


def test_others_see_only_colleagues_and_grant_nothing(client, account, engineer, outsider):
    client.force_login(engineer)
    assert "outsider" not in client.get(reverse("users")).text
    form = {"is_superuser": "on", "is_active": "on", f"approver-{account.pk}": "on"}
    assert client.post(reverse("user", args=[engineer.pk]), form).status_code == 403
    assert engineer.grants.count() == 1


def test_changing_ones_password(client, engineer):
    engineer.set_password("the old one")
    engineer.save()
    client.force_login(engineer)
    form = {"old_password": "the old one", "new_password1": PASSWORD, "new_password2": PASSWORD}
    assert "is changed" in client.post(reverse("password"), form, follow=True).text
    assert User.objects.get(pk=engineer.pk).check_password(PASSWORD)
