"""`sheerplan-dashboard`'s commands and settings. tests/production/ runs them as processes."""

import io
import re
import socket
from pathlib import Path
from unittest import mock

import pytest
import yaml
from django.conf import settings as present
from django.contrib.auth.models import User
from django.contrib.staticfiles import finders
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command, get_commands, load_command_class
from redis import Redis

from clusters import cli
from clusters.models import Event
from clusters.server import StartError, ports
from tests.released.surface import fresh_settings, variables

ROOT = Path(__file__).parents[2]
PASSWORD = " a long enough pässword"


@pytest.fixture
def create_admin(db, monkeypatch):
    def create(typed, *words):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed, newline=""))
        call_command("create_admin", *words)

    return create


def history():
    return [str(event) for event in Event.objects.all()]


@pytest.mark.parametrize("typed", [PASSWORD, f"{PASSWORD}\n", f"\ufeff{PASSWORD}\r\n"])
def test_the_first_administrator_is_made_without_a_terminal(create_admin, typed):
    create_admin(typed, "admin", "--email", "admin@example.com")
    user = User.objects.get(is_superuser=True, email="admin@example.com")
    assert user.check_password(PASSWORD)
    assert history() == ["Sheerplan added the administrator admin, on the server's command line"]


@pytest.mark.parametrize(
    ("typed", "words", "message"),
    [
        ("", ["first"], "The password is empty"),
        ("short", ["first"], "The password: .* at least 12 characters"),
        (PASSWORD, ["ADMIN"], "NAME: That name is taken"),
        (PASSWORD, ["sheerplan"], "NAME: That name is taken"),
        (PASSWORD, ["two words"], "NAME: Enter a valid username"),
        (PASSWORD, ["first", "--email", "nowhere"], "--email: Enter a valid email"),
    ],
)
def test_a_bad_administrator_is_refused(create_admin, admin, typed, words, message):
    with pytest.raises(CommandError, match=message):
        create_admin(typed, *words)
    assert (User.objects.get(), history()) == (admin, [])


def test_djangos_own_commands_leave_events(db, monkeypatch):
    call_command("createsuperuser", interactive=False, username="admin", email="a@example.com")
    monkeypatch.setattr("getpass.getpass", lambda *args, **kwargs: PASSWORD)
    call_command("changepassword", "admin")
    User.objects.create_user("later")
    assert history() == [
        "Sheerplan set a new password for admin, on the server's command line",
        "Sheerplan added the administrator admin, on the server's command line",
    ]


def test_no_administrator_is_made_without_the_event(create_admin):
    with (
        mock.patch.object(Event, "save", side_effect=OSError("The disk is full")),
        pytest.raises(OSError, match="full"),
    ):
        create_admin(PASSWORD, "admin")
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "db.example.com/CANARY"),
        ("DATABASE_URL", "mysql://user:CANARY@db.example.com/name"),
        ("DATABASE_URL", "postgres://user:CANARY/1@db.example.com/name"),
        ("DATABASE_URL", "postgres://user:1#CANARY@db.example.com/name"),
        ("DATABASE_URL", "postgres://user:CANARY@db.example.com:port/name"),
        ("DATABASE_URL", "postgres://user:CANARY@db.example.com"),
        ("REDIS_URL", "http://:CANARY@redis.example.com"),
        ("REDIS_URL", "redis://:CANARY@[redis.example.com"),
        ("EMAIL_URL", "mail://user:CANARY@example.com"),
        ("SHEERPLAN_URL", "sheerplan.example.com"),
        ("SHEERPLAN_DRIFT_MINUTES", "hourly"),
        ("SHEERPLAN_LOG_LEVEL", "loud"),
    ],
)
def test_a_bad_setting_is_named_and_its_password_is_not(name, value):
    with pytest.raises(ImproperlyConfigured, match=name) as refusal:
        fresh_settings(**{name: value})
    assert "CANARY" not in str(refusal.value)


def test_connections_last_and_time_out_unless_the_url_says_otherwise():
    made = fresh_settings(
        DATABASE_URL="postgres://user:p%40ss@db.example.com/name?connect_timeout=9\n",
        REDIS_URL="unix:///run/redis.sock?db=2&socket_timeout=9",
    )
    database = made.DATABASES["default"]
    assert (database["PASSWORD"], database["CONN_HEALTH_CHECKS"]) == ("p@ss", True)
    assert database["CONN_MAX_AGE"] > 0
    assert database["OPTIONS"].items() >= {"connect_timeout": 9, "tcp_user_timeout": 30000}.items()
    given = Redis.from_url(made.REDIS_URL).connection_pool.connection_kwargs
    expected = {
        "path": "/run/redis.sock",
        "db": 2,
        "socket_timeout": 9,
        "socket_connect_timeout": 5,
    }
    assert given.items() >= expected.items()


@pytest.mark.parametrize(
    "url",
    [
        "postgres:///name",
        "postgres://user@%2Frun%2Fpostgresql/name",
        "postgresql://user:secret@a.example.com:5432,b.example.com:5433/name",
        "postgres://user:secret@[::1]:5432/name?sslmode=require",
    ],
)
def test_other_forms_of_database_url_are_taken(url):
    assert fresh_settings(DATABASE_URL=url).DATABASES["default"]["NAME"] == "name"


def test_a_taken_port_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        number = taken.getsockname()[1]
        with pytest.raises(StartError, match=f"Port {number} can't be used: .* --port"):
            ports.listen("127.0.0.1", number)


def test_a_wrong_queue_is_a_clear_error():
    with pytest.raises(CommandError, match="'aply' isn't one of apply, plan, upkeep"):
        call_command("work", "aply")


def test_every_static_file_that_a_template_names_exists():
    """Under `serve`, which knows files by their hash, a missing one would fail its whole page."""
    text = "".join(file.read_text() for file in (ROOT / "templates").rglob("*.html"))
    named = set(re.findall(r"""{% static ['"](.+?)['"]""", text))
    assert "css/base.css" in named
    assert [name for name in named if not finders.find(name)] == []


def test_the_docs_list_every_setting():
    page = (ROOT / "docs" / "deployment.md").read_text()
    table = page.partition("## Settings")[2].partition("\n## ")[0]
    first_column = "".join(re.findall(r"^\|.*?\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_column)) == variables()


def test_the_compose_file_uses_real_commands_and_settings():
    services = yaml.safe_load((ROOT / "docs" / "compose.yaml").read_text())["services"]
    ours, queues = [service for service in services.values() if "build" in service], set()
    known = variables()
    for service in ours:
        name, *words = service["command"]
        assert f"\n  {name} " in cli.USAGE
        parser = load_command_class(get_commands()[name], name).create_parser("", name)
        queues |= set(getattr(parser.parse_args(words), "queues", ()))
        assert {each for each in service["environment"] if not each.startswith("AWS_")} <= known
    assert queues == set(present.RQ_QUEUES)
