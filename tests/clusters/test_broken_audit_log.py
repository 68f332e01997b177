"""What is shown once somebody has dropped the triggers and changed a row."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.urls import reverse

from clusters.audit.log import record
from clusters.identity.tokens import create_token
from clusters.models import Event
from tests.clusters.pages import text_of
from tests.clusters.test_audit import download, shown
from tests.clusters.test_audit_log import drop_triggers
from tests.released.stored import RELEASES

BROKEN = "The hash chain is broken."
ANYWHERE = [
    "version = 9",
    "details = '[1]'",
    "details = '\"words\"'",
    "details = 'null'",
    """details = '{"risks": 5, "resources": 5, "changes": {"items": [1]}, "plan": 5}'""",
    "hash = ''",
    f"hash = '{'0' * 64}'",
]
EDITS = {
    "postgresql": [*ANYWHERE, "at = 'infinity'", "at = '12026-01-01'"],
    "sqlite": [
        *ANYWHERE,
        *("at = 'yesterday'", "at = '2026-13-45 00:00:00'", "at = 5", "version = 'one'"),
        *("details = '{broken'", "details = x'ff00'", r"""details = '{"why": "\ud800"}'"""),
        *("text = x'ff00'", "text = CAST(x'ff' AS TEXT)", "hash = x'ff'", "run_id = 'one'"),
    ],
}


@pytest.fixture
def client(client, auditor):
    client.force_login(auditor)
    return client


def alter(event, edit):
    drop_triggers()
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA ignore_check_constraints = ON")
        cursor.execute(f"UPDATE clusters_event SET {edit} WHERE id = {event.pk}")
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA ignore_check_constraints = OFF")


@pytest.mark.parametrize(
    ("action", "edit"),
    [("request", "details = '[1]'"), ("apply", "details = '[1]'")]
    + [("run", edit) for edit in EDITS[connection.vendor]],
)
def test_an_unreadable_row_fails_nothing_but_verification(client, auditor, flow, action, edit):
    token = {"Authorization": f"Bearer {create_token(auditor, 'pipeline', 7)}"}
    plan = flow.finish(flow.start(flow.approve(flow.propose()))).plan
    event = Event.objects.get(action=action)  # the run's is the newest
    alter(event, edit)

    verified = text_of(client.post(reverse("audit-verify"), follow=True))

    assert f"{BROKEN} Event {event.pk}" in verified
    assert "Fails verification" in verified
    assert event.pk in [each.pk for each in shown(client, q="sale")] or action == "request"
    rows = csv.DictReader(io.StringIO(download(client, "audit-csv")))
    assert str(event.pk) in [row["id"] for row in rows]
    assert event.pk in [each["id"] for each in json.loads(download(client, "audit-json"))]
    assert event.pk in [each["id"] for each in client.get("/api/v1/events", headers=token).json()]
    evidence = client.get(reverse("evidence-json", args=[plan.pk])).json()
    assert evidence["unverified_events"] == [event.pk]
    assert "fails verification" in text_of(client.get(reverse("evidence", args=[plan.pk])))
    assert client.get(plan.get_absolute_url()).status_code == 200
    with pytest.raises(CommandError, match=f"Event {event.pk}"):
        call_command("verify_audit")


def test_exports_name_the_field_that_cannot_be_read(client, proposed_plan):
    event = Event.objects.get(action="request")
    alter(event, "details = '[1]'")

    events = json.loads(download(client, "audit-json"))
    rows = list(csv.DictReader(io.StringIO(download(client, "audit-csv", person="engineer"))))

    assert {e["id"]: e["unreadable"] for e in events if "unreadable" in e} == {
        event.pk: ["details"]
    }
    assert [(row["text"], row["details"]) for row in rows] == [(event.text, "(unreadable)")]


def test_a_failure_links_to_its_event_and_stays_until_a_check_passes(client, admin, cluster):
    event = Event.objects.get(action="approve")
    for _ in range(60):
        record(None, "plan", "did something", cluster)
    alter(event, "actor_name = 'forged'")
    client.post(reverse("audit-verify"), follow=True)

    client.force_login(admin)
    page = client.get(reverse("audit"))
    assert BROKEN in text_of(page)
    assert "forged" not in page.text
    assert f'href="{event.get_absolute_url()}"' in page.text
    assert f'id="event-{event.pk}"' in client.get(event.get_absolute_url()).text

    Event.objects.filter(pk=event.pk).update(actor_name=event.actor_name)
    assert BROKEN in text_of(client.get(reverse("audit")))
    assert BROKEN not in text_of(client.post(reverse("audit-verify"), follow=True))


def test_the_commands_failure_shows_too_but_not_another_accounts_event(client, outsider, cluster):
    event = Event.objects.get(action="approve")
    alter(event, "actor_name = 'forged'")
    with pytest.raises(CommandError):
        call_command("verify_audit")

    client.force_login(outsider)
    page = client.get(reverse("audit"))

    assert BROKEN in text_of(page)
    assert "tell an administrator" in text_of(page)
    assert event.get_absolute_url() not in page.text


def test_a_mistyped_known_hash_raises_no_alarm_on_the_page(client, cluster):
    with pytest.raises(CommandError, match="No event has the hash"):
        call_command("verify_audit", known="abc")
    assert BROKEN not in text_of(client.get(reverse("audit")))


def verify_audit(folder, **settings):
    """In a shell that has none of an installation's settings."""
    plain = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    command = [sys.executable, Path(__file__).parents[2] / "manage.py", "verify_audit"]
    return subprocess.run(command, env=plain | settings, cwd=folder, capture_output=True, text=True)


def test_the_command_finds_a_sandboxs_database(tmp_path):
    (tmp_path / ".data").mkdir()
    with RELEASES[0].as_sqlite(tmp_path / ".data" / "sheerplan.sqlite3"):
        pass

    done = verify_audit(tmp_path)

    assert (done.returncode, done.stderr) == (0, f"Reading the database in {tmp_path}/.data.\n")
    assert RELEASES[0].facts["head"] in done.stdout


def test_the_command_makes_no_database_to_verify(tmp_path):
    done = verify_audit(tmp_path, SHEERPLAN_DATA_DIR=str(tmp_path / "typo"))

    assert done.returncode == 1
    assert done.stderr.startswith(f"There is no database in {tmp_path}/typo.")
    assert list(tmp_path.iterdir()) == []
