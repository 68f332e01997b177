"""The whole exchange with a provider on loopback."""

import copy
import socket
from datetime import timedelta

import pytest
import requests
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from clusters.identity.tokens import create_token, use_token
from clusters.models import Event, GroupRole, Identity
from tests.clusters.provider import register, running_provider


@pytest.fixture(scope="module")
def issuer():
    with running_provider() as url:
        yield url


def use_provider(settings, issuer):
    providers = copy.deepcopy(settings.SOCIALACCOUNT_PROVIDERS)
    app = {"client_id": "sheerplan", "secret": "secret", "settings": {"server_url": issuer}}
    providers["openid_connect"]["APPS"][0].update(app)
    settings.SOCIALACCOUNT_PROVIDERS, settings.OIDC_ISSUER = providers, issuer


@pytest.fixture(autouse=True)
def groups(settings, issuer, account):
    use_provider(settings, issuer)
    settings.OIDC_ADMIN_GROUP = "root"
    account.group_roles.create(group="dev", role="engineer")
    account.group_roles.create(group="ops", role="approver")


@pytest.fixture
def admins(admin):
    client = Client()
    client.force_login(admin)
    return client


def way_back(client, answer, page="/"):
    onward = client.post(reverse("sso"), {"next": page}).context["url"]
    assert "code_challenge=" in onward
    return requests.post(onward, answer, allow_redirects=False, timeout=60).headers["Location"]


@pytest.fixture
def arrive(client, issuer):
    def arrive(*groups, subject="1001", page="/", **claims):
        register(issuer, subject, **{"preferred_username": "new", "groups": groups} | claims)
        return client.get(way_back(client, {"sub": subject}, page))

    return arrive


def roles(name="new"):
    return sorted(User.objects.get(username=name).grants.values_list("role", flat=True))


def signed_in_as(client):
    person = User.objects.filter(pk=client.session.get("_auth_user_id")).first()
    return person and person.username


def history():
    return [str(event) for event in Event.objects.order_by("pk")]


def test_the_first_sign_in_adds_the_person_with_their_groups_roles(client, arrive):
    assert arrive("dev", "lunch", page="/audit/", email="new@example.com").url == "/audit/"
    person = User.objects.get()
    assert (signed_in_as(client), person.email, roles()) == ("new", "new@example.com", ["engineer"])
    assert not person.has_usable_password()
    assert 11.9 < client.session.get_expiry_age() / 3600 <= 12
    assert history() == [
        "Sheerplan added the user new from single sign-on",
        "Sheerplan made new an engineer in staging, going by their groups",
        "new signed in",
    ]
    assert arrive("dev", page="https://example.com/", preferred_username="renamed").url == "/"
    assert signed_in_as(client) == "new"


def test_leaving_a_group_takes_its_role_and_the_approvals_that_rest_on_it(
    arrive, flow, proposed_plan
):
    arrive("dev", "ops")
    flow.approve(proposed_plan, by=User.objects.get(username="new"))
    arrive("dev")
    proposed_plan.refresh_from_db()
    assert (roles(), proposed_plan.state) == (["engineer"], "proposed")
    assert (
        "Sheerplan took the approver role in staging from new, going by their groups" in history()
    )


def test_roles_given_by_hand_and_by_group_leave_each_other_alone(arrive, admins, account):
    arrive("dev", "ops")
    page = reverse("user", args=[User.objects.get(username="new").pk])
    assert admins.get(page).text.count(">By group<") == 2
    ticks = {f"{role}-{account.pk}": "on" for role in ("auditor", "approver")}
    admins.post(page, {"is_active": "on", **ticks})
    assert roles() == ["approver", "auditor", "engineer"]
    assert arrive().url == "/"
    assert roles() == ["approver", "auditor"]


def test_someone_in_no_mapped_group_is_told_and_not_added(client, arrive):
    page = arrive("lunch")
    assert (page.status_code, signed_in_as(client)) == (403, None)
    assert "You have no role in Sheerplan" in page.text
    assert "lunch" in page.text
    assert "named no groups at all" in arrive().text
    assert User.objects.count() == Identity.objects.count() == 0
    assert history() == ["Sheerplan refused a sign-in as new"] * 2


def test_leaving_the_last_group_ends_sessions_and_tokens_for_good(client, arrive, cluster):
    arrive("dev")
    (laptop := Client()).force_login(User.objects.get(username="new"))
    headers = {"Authorization": f"Bearer {create_token(User.objects.get(username='new'), 'ci', 7)}"}
    assert client.get("/api/v1/clusters", headers=headers).json()["count"] == 1
    assert arrive().status_code == 403
    assert signed_in_as(client) is None
    arrive("dev")
    assert client.get("/api/v1/clusters", headers=headers).status_code == 401
    assert signed_in_as(laptop) is None


def test_tokens_pause_a_month_after_the_last_sign_in(arrive, engineer):
    arrive("dev")
    secret = create_token(User.objects.get(username="new"), "ci", 90)
    Identity.objects.update(seen_at=timezone.now() - timedelta(days=31))
    assert not use_token(secret)
    assert use_token(create_token(engineer, "has no identity", 7))
    arrive("dev")
    assert use_token(secret)


def test_a_deactivated_person_stays_out_also_under_a_new_subject(client, arrive):
    arrive("dev")
    User.objects.update(is_active=False)
    assert "deactivated" in arrive("dev", "root").text
    assert "must confirm" in arrive("dev", subject="1002").text
    assert signed_in_as(client) is None


def test_the_administrators_group_undoes_only_what_it_did(arrive):
    arrive("root")
    assert User.objects.get().is_superuser
    assert arrive().status_code == 403
    assert not User.objects.get().is_superuser
    assert "Sheerplan made new no longer an administrator, going by their groups" in history()
    User.objects.update(is_superuser=True)
    arrive("root")
    assert arrive().url == "/"
    assert User.objects.get().is_superuser


@pytest.mark.parametrize(
    "claims",
    [{"preferred_username": "ADMIN"}, {"email": "Admin@example.com", "email_verified": True}],
)
def test_a_name_or_address_takes_nobody_over(client, arrive, admins, claims):
    for _ in range(2):
        assert "An administrator must confirm" in arrive("dev", **claims).text
    assert (signed_in_as(client), User.objects.count(), roles("admin")) == (None, 1, [])
    assert "This is admin, an administrator" in admins.get(reverse("users")).text
    admins.post(reverse("identity-decide", args=[Identity.objects.get().pk]), {"person": "dismiss"})
    assert not Identity.objects.exists()


def test_an_administrator_links_and_unlinks_a_person(client, arrive, admins, auditor):
    auditor.set_password("right")
    auditor.save()
    password = {"login": "auditor", "password": "right"}
    arrive("dev", preferred_username="auditor")
    decide = reverse("identity-decide", args=[Identity.objects.get().pk])
    admins.post(decide, {"person": auditor.pk})
    assert "has just decided" in admins.post(decide, {"person": "new"}, follow=True).text
    assert "instead of a password" in client.post(reverse("account_login"), password).text
    arrive("dev", preferred_username="auditor")
    assert (signed_in_as(client), roles("auditor")) == ("auditor", ["auditor", "engineer"])
    admins.post(reverse("user-unlink", args=[auditor.pk]))
    assert roles("auditor") == ["auditor"]
    assert Client().post(reverse("account_login"), password).url == "/"


def test_a_namesake_can_be_added_under_another_name(client, arrive, admins, auditor):
    arrive("dev", preferred_username="auditor")
    admins.post(reverse("identity-decide", args=[Identity.objects.get().pk]), {"person": "new"})
    arrive("dev", preferred_username="auditor")
    assert (signed_in_as(client), roles("auditor-2")) == ("auditor-2", ["engineer"])


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        ({"preferred_username": "Sheerplan"}, "Sheerplan-2"),
        ({"preferred_username": "<b>new\none"}, "-b-new-one"),
        ({"preferred_username": None, "email": "new@example.com"}, "new@example.com"),
        ({"groups": "dev"}, "new"),
    ],
)
def test_claims_of_other_shapes(client, arrive, claims, name):
    arrive("dev", **claims)
    assert signed_in_as(client) == name


def test_a_groups_new_role_comes_at_sign_in_and_goes_at_once(arrive, admins, account):
    arrive("dev")
    admins.post(reverse("groups"), {"group": "dev", "role": "auditor", "accounts": account.pk})
    assert roles() == ["engineer"]
    arrive("dev")
    assert roles() == ["auditor", "engineer"]
    admins.post(reverse("group-remove", args=[GroupRole.objects.get(role="engineer").pk]))
    assert roles() == ["auditor"]
    assert "admin gave the group “dev” the auditor role in staging" in history()


def test_each_failure_is_explained_on_the_sign_in_page(client, issuer, settings, caplog):
    def told(url, client=client):
        page = client.get(url, follow=True)
        assert "Continue with single sign-on" in page.text
        return page.text

    register(issuer, "1001", groups=["dev"])
    assert "you cancelled" in told(way_back(client, {"action": "deny"}))
    back = way_back(client, {"sub": "1001"})
    assert "began in another browser" in told(back, Client())
    assert "the server&#x27;s log" in told(back.replace("code=", "code=x"))
    assert "invalid_grant" in caplog.text
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        use_provider(settings, f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "be reached" in client.post(reverse("sso"), follow=True).text
    assert not User.objects.exists()


def test_without_a_provider_there_is_no_button_and_no_route(client, settings):
    settings.OIDC_ISSUER = ""
    assert reverse("sso") not in client.get(reverse("account_login")).text
    assert client.post(reverse("sso")).status_code == 404
    assert client.get(reverse("sso-callback")).status_code == 404
