import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from clusters.identity.tokens import create_token, use_token
from clusters.models import Event

SANDBOX = "http://127.0.0.1:9"


def sign_in(client, name, password, **more):
    return client.post(reverse("account_login"), {"login": name, "password": password}, **more)


@pytest.fixture
def person(engineer):
    engineer.set_password("right")
    engineer.save()
    return engineer


def test_sign_ins_and_failures_are_audited_without_what_was_typed(client, person):
    sign_in(client, "my-password", "x")
    sign_in(client, "engineer", "wrong")
    assert sign_in(client, "engineer", "right").url == "/"
    client.post(reverse("account_logout"))
    assert [str(event) for event in Event.objects.order_by("pk")] == [
        "Sheerplan refused a sign-in as an unknown user",
        "Sheerplan refused a sign-in as engineer",
        "engineer signed in",
        "engineer signed out",
    ]


def test_five_failures_lock_the_name_however_it_is_spelt_or_sent(client, person):
    for n, name in enumerate(["engineer", "Engineer", "ENGINEER", "engıneer", " engineer"]):
        sign_in(client, name, "wrong", HTTP_HOST=f"localhost:{n + 1}", REMOTE_ADDR=f"192.0.2.{n}")
    assert "Too many failed" in sign_in(client, "engineer", "right").text
    assert "_auth_user_id" not in client.session


def test_ten_failures_lock_the_address_and_no_other(client, person):
    for n in range(10):
        sign_in(client, f"guess-{n}", "wrong", HTTP_X_FORWARDED_FOR=f"192.0.2.{n}")
    assert "Too many failed" in sign_in(client, "engineer", "right").text
    assert sign_in(client, "engineer", "right", REMOTE_ADDR="192.0.2.1").url == "/"


def test_signing_in_works_through_a_unix_socket(client, person):
    assert sign_in(client, "engineer", "right", REMOTE_ADDR="").url == "/"


def test_nobody_can_sign_up(client, db):
    form = {"username": "new", "login": "new", "password": "a long enough phrase"}
    for path in ("/sign-up/", "/accounts/signup/", "/accounts/3rdparty/signup/", "/admin/"):
        assert client.post(path, form).status_code == 404
    assert "Ask an administrator" in client.post(reverse("account_login"), form).text
    assert not User.objects.exists()


def test_a_deactivated_person_is_told_so(client, person):
    person.is_active = False
    person.save()
    assert "deactivated" in sign_in(client, "engineer", "right", follow=True).text
    assert "_auth_user_id" not in client.session


def test_the_demo_sign_in_exists_only_in_the_sandbox(client, engineer, outsider, settings):
    route, form = reverse("sandbox-sign-in"), {"username": "engineer", "next": "//example.com"}
    assert route not in client.get(reverse("account_login")).text
    strict = Client(enforce_csrf_checks=True)
    assert (strict.get(route).status_code, strict.post(route, form).status_code) == (404, 404)
    settings.SANDBOX_URL = SANDBOX
    assert strict.post(route, form).status_code == 403
    assert 'value="auditor"' in client.get(reverse("account_login")).text
    assert client.post(route, {"username": "outsider"}).status_code == 404
    assert client.post(route, form).url == "/"
    assert client.session["_auth_user_id"] == str(engineer.pk)


def test_a_lapsed_session_sends_the_whole_page_to_the_sign_in(client, db):
    reply = client.get(reverse("audit"), headers={"HX-Request": "true"})
    assert reply.headers["HX-Redirect"] == "/sign-in/?next=/"


def test_a_password_or_token_from_the_sandbox_opens_nothing_else(client, engineer, settings):
    usual = settings.PASSWORD_HASHERS
    settings.PASSWORD_HASHERS = ["clusters.web.auth.password.SandboxHasher"]
    settings.SANDBOX_URL = SANDBOX
    engineer.set_password("right")
    engineer.save()
    secret = create_token(engineer, "ci", 7)
    assert use_token(secret)
    settings.PASSWORD_HASHERS, settings.SANDBOX_URL = usual, None
    assert not use_token(secret)
    assert "not correct" in sign_in(client, "engineer", "right").text


@pytest.mark.parametrize("path", ["/sign-in/", "/nowhere/", "/api/v1/plans"])
def test_pages_allow_only_their_own_origin(client, db, path):
    policy = client.get(path).headers["Content-Security-Policy"]
    directives = set(policy.split("; "))
    assert {"default-src 'self'", "form-action 'self'", "frame-ancestors 'none'"} <= directives
    assert {"base-uri 'none'", "object-src 'none'"} <= directives
    assert not [word for word in ("unsafe", "*", "http", "script-src") if word in policy]


@pytest.mark.parametrize("file", ["fonts/JetBrainsMono[wght].ttf", "fonts/Inter[opsz,wght].ttf"])
def test_static_files_come_from_packages(client, file):
    assert client.head(f"/static/{file}").status_code == 200


def test_switching_user_on_an_administrators_page_is_no_refusal(client, admin, engineer, settings):
    settings.SANDBOX_URL = "http://127.0.0.1:9"
    account = engineer.grants.get().account
    draft = admin.drafts.create(account=account)
    for page, nearest in {
        "/accounts/new/": "/accounts/",
        f"/accounts/{account.pk}/edit/": "/accounts/",
        "/people/new/": "/people/",
        f"/people/{admin.pk}/?tab=1": "/people/",
        "/people/groups/": "/people/",
        f"/design/{draft.pk}/": "/",
        "/audit/?q=shop": "/audit/?q=shop",
    }.items():
        client.force_login(admin)
        reply = client.post("/sign-in/demo/", {"username": "engineer", "next": page}, follow=True)
        assert (reply.status_code, reply.redirect_chain) == (200, [(nearest, 302)])
    assert not Event.objects.filter(result="refused").exists()
    back = client.post("/sign-in/demo/", {"username": "admin", "next": "/people/new/"})
    assert back.url == "/people/new/"
