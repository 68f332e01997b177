import csv
import hashlib
import io
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from clusters.audit import reading, search, verification
from clusters.audit.log import record
from clusters.changes import cluster_settings, review
from clusters.models import Event
from clusters.web.views import audit as audit_page
from tests.clusters import examples
from tests.clusters.pages import text_of
from tests.clusters.test_audit_log import drop_triggers


@pytest.fixture
def client(client, auditor):
    client.force_login(auditor)
    return client


def shown(client, **filters):
    groups = client.get(reverse("audit"), filters).context["groups"]
    return [event for group in groups for event in group.events]


def download(client, route, **filters):
    return b"".join(client.get(reverse(route), filters).streaming_content).decode("utf-8-sig")


@pytest.mark.parametrize("text", ["198.51.100.0/24", " SG-0a1b2c3d ", "port 22"])
def test_a_search_finds_the_whole_change(client, flow, edit_plan, text):
    flow.approve(edit_plan)
    events = shown(client, q=text)
    assert {event.plan_id for event in events} == {edit_plan.pk}
    assert [event.actor_name for event in events] == ["approver", "Sheerplan", "engineer"]


def test_a_source_that_merely_stayed_is_no_match(client, edit_plan):
    assert shown(client, q="203.0.113.0/24") == []


def test_filters(client, cluster):
    today = timezone.now().date()
    assert [event.action for event in shown(client, person="Approver")] == ["approve"]
    assert len(shown(client, cluster=examples.NAME, since=today, until=today)) == 5
    assert shown(client, until="2020-01-01") == shown(client, since="never") == []
    assert [event.action for event in shown(client, show="access")] == ["sign_in"]
    assert "cluster <b>other</b>" in client.get(reverse("audit"), {"cluster": "other"}).text


def test_the_saved_filter_lists_changes_with_no_second_person(client, flow, cluster):
    assert shown(client, show="alone") == []
    flow.account.approvals = 0
    flow.account.save()
    plan = flow.propose(examples.body(examples.SCALE), examples.EDITED, cluster)
    review.approve_and_apply(flow.engineer, plan, plan.digest)
    assert {event.plan_id for event in shown(client, show="alone")} == {plan.pk}


def test_other_accounts_and_others_sign_ins_are_hidden(client, engineer, outsider, cluster):
    client.force_login(engineer)
    assert [e.actor_name for e in shown(client, show="access")] == ["engineer"]
    client.force_login(outsider)
    assert shown(client, show="changes") == []
    assert examples.NAME not in download(client, "audit-csv")


def test_pages_lose_no_event_and_take_no_more_queries(client, flow, cluster):
    with CaptureQueriesContext(connection) as few:
        shown(client)
    count = len(few)
    for number in range(3):
        flow.submit(examples.MANIFEST.replace("shop.", f"shop{number}."))
    for _ in range(60):
        record(None, "plan", "did something", cluster.latest_plan)
    first = shown(client)
    with CaptureQueriesContext(connection) as many:
        second = shown(client, before=first[-1].pk)
    assert len(many) == count
    assert sorted(e.pk for e in first + second) == sorted(e.pk for e in Event.objects.all())


def test_users_text_stays_text(client, engineer, proposed_plan):
    engineer.username = "=cmd"
    review.comment(engineer, proposed_plan, '<script>"é",\n=1')
    assert "<script>&quot;é" not in client.get(reverse("audit")).text
    assert "&lt;script&gt;&quot;é" in client.get(reverse("audit")).text
    [row] = csv.DictReader(io.StringIO(download(client, "audit-csv", person="=cmd")))
    assert row["actor_name"] == "'=cmd"
    assert json.loads(row["details"])["comment"] == '<script>"é",\n=1'


def test_the_json_export_is_the_chain_and_is_itself_recorded(client, cluster):
    events = json.loads(download(client, "audit-json"))
    assert [e["previous"] for e in events[1:]] == [e["hash"] for e in events[:-1]]
    for event in events:
        fields = {key: value for key, value in event.items() if key not in ("id", "hash")}
        text = json.dumps(fields, sort_keys=True, separators=(",", ":"))
        assert hashlib.sha256(text.encode()).hexdigest() == event["hash"]
    assert events[-1]["text"] == "downloaded the audit log as JSON"


def test_the_page_verifies_the_chain(client, cluster):
    assert "All 6 events are verified" in client.post(reverse("audit-verify"), follow=True).text


def test_evidence_outlives_the_cluster_and_the_people(client, flow, edit_plan):
    run = flow.finish(flow.start(flow.approve(edit_plan)))
    cluster_settings.remove(flow.engineer, run.cluster)
    flow.engineer.delete()
    flow.approver.delete()
    page = client.get(reverse("evidence", args=[edit_plan.pk])).text
    facts = ["<b>engineer</b>", "<b>approver</b>", "For the sale", "Opens port 22", "maxSize"]
    assert [
        f for f in [*facts, edit_plan.digest, "request-1", run.session_name] if f not in page
    ] == []
    exported = client.get(reverse("evidence-json", args=[edit_plan.pk])).json()
    assert exported["plan"]["approvals"][0]["digest"] == edit_plan.digest
    assert exported["runs"][0]["steps"][0]["request_ids"] == ["request-0"]
    assert (exported["manifest_before"], exported["manifest"]) == (
        examples.MANIFEST,
        examples.EDITED,
    )
    assert verification.verify().problem == ""


def test_evidence_of_a_plan_still_being_made(client, planning_plan):
    assert "Nobody" in client.get(reverse("evidence", args=[planning_plan.pk])).text


@pytest.mark.parametrize(
    ("text", "recent"),
    [("sg-0a1b2c3d", 2), ("shop", 2), ("shop", 5000), ("sale", 5000), ("none", 2)],
)
def test_a_search_page_by_page_finds_what_its_export_does(
    client, flow, edit_plan, monkeypatch, text, recent
):
    monkeypatch.setattr(audit_page, "PAGE", 2)
    monkeypatch.setattr(search, "RECENT", recent)
    flow.approve(edit_plan)
    found = []
    while page := shown(client, q=text, before=found[-1] if found else ""):
        found += sorted((event.pk for event in page), reverse=True)

    assert found[::-1] == [e["id"] for e in json.loads(download(client, "audit-json", q=text))]
    assert bool(found) == (text != "none")


def test_an_export_loses_nothing_between_its_batches(client, cluster, monkeypatch):
    monkeypatch.setattr(reading, "BATCH", 2)
    from_json = [event["id"] for event in json.loads(download(client, "audit-json"))]
    from_csv = [
        int(row["id"]) for row in csv.DictReader(io.StringIO(download(client, "audit-csv")))
    ]

    assert from_csv == [*from_json, Event.objects.first().pk]
    assert from_csv == sorted(Event.objects.values_list("pk", flat=True))


def verify_in_stretches(client, monkeypatch):
    """The text of each page on the way."""
    monkeypatch.setattr(audit_page, "VERIFIED_AT_ONCE", 2)
    pages = [client.post(reverse("audit-verify"), follow=True)]
    while so_far := pages[-1].context.get("so_far"):
        pages.append(client.post(reverse("audit-verify"), {"so_far": so_far}, follow=True))
    return [text_of(page) for page in pages]


def test_a_long_chain_is_verified_a_stretch_at_a_time(client, cluster, monkeypatch):
    *on_the_way, last = verify_in_stretches(client, monkeypatch)

    assert "The first 4 events are verified. The rest are not checked yet." in on_the_way[1]
    assert not any("chain ends" in text for text in on_the_way)
    assert f"All 6 events are verified. The hash chain ends in {Event.objects.first().hash}" in last


def test_a_gap_between_two_stretches_is_found(client, cluster, monkeypatch):
    drop_triggers()
    Event.objects.order_by("pk")[2].delete()

    last = verify_in_stretches(client, monkeypatch)[-1]

    assert "doesn't follow the one before it. The 2 events before it are verified." in last


def test_a_check_whose_place_is_not_sheerplans_own_starts_again(client, cluster, monkeypatch):
    monkeypatch.setattr(audit_page, "VERIFIED_AT_ONCE", 2)
    so_far = client.post(reverse("audit-verify")).context["so_far"]

    page = client.post(reverse("audit-verify"), {"so_far": so_far[1:]})

    assert "The first 2 events are verified." in text_of(page)


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no such indexes")
def test_the_search_indexes_serve_the_search(db):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")

    how = Event.objects.filter(search.mentioning("port 22")).order_by().explain()

    assert (how.count("events_by_word"), how.count("events_by_term")) == (3, 1)
