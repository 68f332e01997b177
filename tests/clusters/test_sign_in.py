import sys
from importlib import import_module
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.urls import reverse

from clusters.models import Event

SANDBOX = "http://127.0.0.1:9"
SETTINGS = "clusters.project.settings"


def sign_in(client, name, password, follow=False):
    return client.post(
        reverse("account_login"), {"login": name, "password": password}, follow=follow
    )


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
        "Sheerplan refused a sign-in as an unknown person",
        "Sheerplan refused a sign-in as engineer",
        "engineer signed in",
        "engineer signed out",
    ]


def test_five_failures_lock_the_name(client, person):
    for _ in range(5):
        sign_in(client, "engineer", "wrong")
    assert "Too many failed" in sign_in(client, "engineer", "right").text


def test_a_deactivated_person_is_told_so(client, person):
    person.is_active = False
    person.save()
    assert "deactivated" in sign_in(client, "engineer", "right", follow=True).text
    assert "_auth_user_id" not in client.session


def test_the_demo_sign_in_exists_only_in_the_sandbox(client, engineer, outsider, settings):
    route, form = reverse("sandbox-sign-in"), {"username": "engineer", "next": "//example.com"}
    assert route not in client.get(reverse("account_login")).text
    assert client.post(route, form).status_code == 404
    settings.SANDBOX_URL = SANDBOX
    assert 'value="auditor"' in client.get(reverse("account_login")).text
    assert client.post(route, {"username": "outsider"}).status_code == 404
    assert client.post(route, form).url == "/"
    assert client.session["_auth_user_id"] == str(engineer.pk)


def test_a_lapsed_session_sends_the_whole_page_to_the_sign_in(client, db):
    reply = client.get(reverse("audit"), headers={"HX-Request": "true"})
    assert reply.headers["HX-Redirect"] == "/sign-in/?next=/"


def test_pages_allow_only_their_own_origin(client, db):
    policy = client.get(reverse("account_login")).headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("file", ["plotly/plotly.min.js", "fonts/Inter[opsz,wght].ttf"])
def test_static_files_come_from_packages(client, file):
    assert client.head(f"/static/{file}").status_code == 200


@pytest.fixture
def load_settings(monkeypatch, tmp_path):
    def load(**variables):
        for name, value in {"DATA_DIR": str(tmp_path), **variables}.items():
            monkeypatch.setenv(f"SHEERPLAN_{name}", value)
        with mock.patch.dict(sys.modules), mock.patch("clusters.project.settings"):
            for name in [name for name in sys.modules if name.startswith(SETTINGS)]:
                del sys.modules[name]
            return vars(import_module(SETTINGS))

    return load


def test_outside_the_sandbox_a_secret_key_is_required(load_settings):
    with pytest.raises(ImproperlyConfigured, match="SHEERPLAN_SECRET_KEY"):
        load_settings()
    loaded = load_settings(SECRET_KEY="$ecret", URL="https://sheerplan.example.com/")
    assert (loaded["SECRET_KEY"], loaded["SESSION_COOKIE_SECURE"]) == ("$ecret", True)
    assert loaded["ALLOWED_HOSTS"][0] == "sheerplan.example.com"


def test_the_sandbox_keeps_its_own_key_and_stays_on_loopback(load_settings):
    key = load_settings(SANDBOX_URL=SANDBOX)["SECRET_KEY"]
    assert len(key) >= 50
    assert load_settings()["SECRET_KEY"] == key
    with pytest.raises(ImproperlyConfigured, match="loopback"):
        load_settings(SANDBOX_URL="http://example.com")
