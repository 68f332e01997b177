"""What the environment must hold outside the sandbox."""

import sys
from importlib import import_module
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.utils import timezone

from clusters.project.secret import require_strong_key

SETTINGS = "clusters.project.settings"
SANDBOX = "http://127.0.0.1:9"
KEY = "0123456789abcdef" * 4
CLIENT = {"OIDC_CLIENT_ID": "sheerplan", "OIDC_CLIENT_SECRET": "secret"}


@pytest.fixture
def load_settings(monkeypatch, tmp_path):
    def load(**variables):
        for name, value in {"DATA_DIR": str(tmp_path), **variables}.items():
            monkeypatch.setenv(f"SHEERPLAN_{name}", value)
        with mock.patch.dict(sys.modules), mock.patch(SETTINGS):
            for name in [name for name in sys.modules if name.startswith(SETTINGS)]:
                del sys.modules[name]
            return vars(import_module(f"{SETTINGS}.security"))

    return load


def test_outside_the_sandbox_a_secret_key_is_required(load_settings):
    with pytest.raises(ImproperlyConfigured, match="SHEERPLAN_SECRET_KEY"):
        load_settings()
    assert load_settings(SECRET_KEY="$ecret")["SECRET_KEY"] == "$ecret"


@pytest.mark.parametrize("weak", ["changeme", "ab" * 40])
def test_a_weak_key_stops_only_an_installation_that_nobody_uses_yet(
    admin, settings, caplog, monkeypatch, weak
):
    monkeypatch.setattr("clusters.project.secret.connections", mock.Mock())
    settings.SECRET_KEY = KEY
    require_strong_key()
    settings.SECRET_KEY = weak
    with pytest.raises(ImproperlyConfigured, match="too easy to guess"):
        require_strong_key()
    admin.last_login = timezone.now()
    admin.save()
    require_strong_key()
    assert "too easy to guess" in caplog.text


def test_the_sandbox_keeps_its_own_secrets_and_stays_on_loopback(load_settings):
    assert "PASSWORD_HASHERS" not in load_settings(SECRET_KEY=KEY)
    loaded = load_settings(SANDBOX_URL=SANDBOX)
    assert KEY != loaded["SECRET_KEY"] == load_settings()["SECRET_KEY"]
    assert len(loaded["SECRET_KEY"]) >= 50
    assert loaded["PASSWORD_HASHERS"][0].endswith("SandboxHasher")
    with pytest.raises(ImproperlyConfigured, match="loopback"):
        load_settings(SANDBOX_URL="http://example.com")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"TRUSTED_PROXIES": "10.0.0.0/8, nginx"}, "TRUSTED_PROXIES: 'nginx'"),
        ({"OIDC_ISSUER": "https://id.example.com"}, "CLIENT_ID and SHEERPLAN_OIDC_CLIENT_SECRET"),
        (CLIENT, "also needs SHEERPLAN_OIDC_ISSUER"),
        (CLIENT | {"OIDC_ISSUER": "http://id.example.com"}, "must begin with https"),
    ],
)
def test_a_wrong_variable_is_named(load_settings, variables, message):
    with pytest.raises(ImproperlyConfigured, match=message):
        load_settings(SECRET_KEY=KEY, **variables)


@pytest.fixture
def https(load_settings, settings):
    for name, value in load_settings(SECRET_KEY=KEY, URL="https://sheerplan.example.com/").items():
        if name.isupper():
            setattr(settings, name, value)


def test_the_deployment_check_is_clean(https):
    call_command("check", "--deploy", "--fail-level", "WARNING")


def test_pages_go_to_https_and_only_under_their_own_name(https, client, db):
    def get(path, host="sheerplan.example.com", **more):
        return client.get(path, HTTP_HOST=host, **more)

    plain = {"HTTP_X_FORWARDED_PROTO": "http"}
    assert get("/sign-in/", **plain).url == "https://sheerplan.example.com/sign-in/"
    assert get("/api/v1/plans", **plain).status_code == 401
    assert get("/sign-in/", "10.0.0.7:8000").status_code == 400
    page = get("/sign-in/")  # from a proxy that doesn't name the scheme
    assert page.cookies["csrftoken"]["secure"]
    assert "max-age=31536000" in page.headers["Strict-Transport-Security"]


def test_probes_answer_over_plain_http_at_an_ip_address(https, client, db, settings):
    settings.METRICS_TOKEN = "scraper"
    headers = {"Host": "10.0.0.7", "X-Forwarded-Proto": "http", "Authorization": "Bearer scraper"}
    assert client.get("/healthz", headers=headers).status_code == 200
    assert client.get("/readyz", headers=headers).json()["database"] == "ok"
    assert client.get("/metrics", headers=headers).status_code == 200
