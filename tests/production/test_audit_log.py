"""The audit log through a real web server, on PostgreSQL, with commits and server-side cursors."""

import csv
import hashlib
import io
import json
import subprocess
import sys

import psycopg
import pytest
import requests

from clusters.audit import reading
from clusters.audit.log import global_lock, record
from clusters.models import Event
from tests.clusters.conftest import make_account, make_user
from tests.clusters.pages import text_of
from tests.production.servers import TIMEOUT

AWKWARD = 'Ünï 😀 100%_done \\ "quoted",\n=1'
MANY = 2 * reading.BATCH + 1


@pytest.fixture(scope="module")
def get(installation):
    """A request by an auditor of one of two accounts."""
    account, engineer = installation.flow.account, installation.flow.engineer
    other = make_account("elsewhere", "222222222222")
    with global_lock():
        for number in range(MANY):
            record(
                engineer, "drift", f"found drift {number}", account, touches=f"10.0.{number}.0/24"
            )
        record(engineer, "request", "asked", account, reason=AWKWARD, size=1.5)
        record(None, "plan", "planned", account, risks=["Opens port 22."], touches="sg-0a1b2c3d")
        record(None, "plan", "planned port 22 for a stranger", other, touches="sg-0a1b2c3d")
    installation.restart_exited()
    browser = installation.browser(make_user("auditor", account, "auditor"))
    return lambda path, **query: requests.get(
        installation.url + path, query, cookies=browser.cookies, timeout=TIMEOUT
    )


@pytest.fixture
def owner(installation):
    """A connection of its own, as the database's owner."""
    with psycopg.connect(installation.environment["DATABASE_URL"], autocommit=True) as session:
        yield session


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE clusters_event SET text = ''",
        "DELETE FROM clusters_event",
        "TRUNCATE clusters_event CASCADE",
        "INSERT INTO clusters_event SELECT * FROM clusters_event "
        "ON CONFLICT (id) DO UPDATE SET text = ''",
    ],
)
def test_the_triggers_refuse_the_owner(get, owner, statement):
    with pytest.raises(psycopg.IntegrityError, match="append-only"):
        owner.execute(statement)
    assert Event.objects.exclude(text="").count() > MANY


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("PORT 22", ["planned"]),
        ("SG-0a1b2c3d", ["planned"]),
        ("10.0.1.0/24", ["found drift 1"]),
        ("10.0.1.0", []),
        ("%_", ["asked"]),
        ('\\ "quoted"', ["asked"]),
        ("😀", ["asked"]),
        ("' OR 1=1 --", []),
    ],
)
def test_the_page_and_the_export_find_the_same(get, text, found):
    events = get("/audit/export.json", q=text).json()
    page = get("/audit/", q=text)

    assert [event["text"] for event in events] == found
    assert page.text.count('<li class="event"') == len(found)
    assert all(f'id="event-{event["id"]}"' in page.text for event in events)


def test_exports_are_whole_and_their_hashes_hold(get):
    events = get("/audit/export.json").json()
    text = get("/audit/export.csv").content.decode("utf-8-sig")
    *rows, own_download = csv.DictReader(io.StringIO(text, newline=""))

    assert sum(event["action"] == "drift" for event in events) == MANY
    assert [int(row["id"]) for row in rows] == sorted(event["id"] for event in events)
    assert own_download["text"] == "downloaded the audit log as CSV"
    assert AWKWARD in [json.loads(row["details"]).get("reason") for row in rows]
    assert "stranger" not in text
    for event in events:
        fields = {key: value for key, value in event.items() if key not in ("id", "hash")}
        hashed = json.dumps(fields, sort_keys=True, separators=(",", ":"))
        assert hashlib.sha256(hashed.encode()).hexdigest() == event["hash"]


def test_an_edit_past_the_triggers_is_found_and_stops_no_export(installation, get, owner):
    event = Event.objects.get(text="found drift 300")
    owner.execute("SET session_replication_role = replica")  # in which triggers don't fire
    owner.execute("UPDATE clusters_event SET at = 'infinity' WHERE id = %s", [event.pk])
    command = [sys.executable, "-m", "clusters.cli", "verify_audit"]

    done = subprocess.run(command, env=installation.environment, capture_output=True, text=True)

    assert (done.returncode, f"Event {event.pk} was altered" in done.stderr) == (1, True)
    assert f"The hash chain is broken. Event {event.pk}" in text_of(get("/audit/"))
    events = get("/audit/export.json").json()
    assert [(e["id"], e["unreadable"]) for e in events if not e["at"]] == [(event.pk, ["at"])]
