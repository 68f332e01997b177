import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction

from clusters.audit import verification
from clusters.changes import review
from clusters.models import Event


def drop_triggers():
    """As someone with full rights to the database could. The test's rollback restores them."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DROP TRIGGER event_append_only ON clusters_event")
        else:
            cursor.execute("DROP TRIGGER event_no_update")
            cursor.execute("DROP TRIGGER event_no_delete")


def test_the_database_refuses_to_change_an_event(proposed_plan):
    statements = ["UPDATE clusters_event SET text = ''", "DELETE FROM clusters_event"]
    if connection.vendor == "postgresql":
        statements.append("TRUNCATE clusters_event")
    else:
        statements.append("INSERT OR REPLACE INTO clusters_event SELECT * FROM clusters_event")
    for statement in statements:
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            connection.cursor().execute(statement)


def test_an_untouched_chain_holds(cluster, capsys):
    review.comment(cluster.head.author, cluster.latest_plan, 'ünï 😀 "quoted"')
    call_command("verify_audit", known=Event.objects.last().hash)
    assert (
        f"All 6 events are verified. The chain ends in {Event.objects.first().hash}"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize("edit", [{"actor_name": "x"}, {"details": {}}, {"version": 9}])
def test_an_altered_event_is_named(cluster, edit):
    drop_triggers()
    approval = Event.objects.get(action="approve")
    Event.objects.filter(pk=approval.pk).update(**edit)
    with pytest.raises(CommandError, match=rf"Event {approval.pk}, .* was altered"):
        call_command("verify_audit")


def test_a_gap_is_found_and_a_cut_end_with_a_known_hash(cluster):
    drop_triggers()
    last = Event.objects.first()
    last.delete()
    assert "No event has the hash" in verification.verify(last.hash).problem
    Event.objects.filter(action="approve").delete()
    assert "doesn't follow" in verification.verify().problem


def test_version_1_hashes_as_it_always_did():
    event = Event(version=1, action="approve", text="é", actor_name="a", previous="0" * 64)
    event.at = event.at.fromisoformat("2026-01-02T03:04:05+00:00")
    assert (
        event.compute_hash() == "11e8ae6a5dc736f909379c4bfbb2a71fc1218f46478c77bb7a72a1d2b83e533c"
    )


def test_no_change_without_its_event(flow, proposed_plan, monkeypatch):
    monkeypatch.setattr(review, "record", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        flow.approve(proposed_plan)
    assert not proposed_plan.approvals.exists()
