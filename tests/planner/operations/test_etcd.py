from planner import api
from planner.boot.node import records
from tests.planner.emulated import errors, sources
from tests.planner.operations.conftest import NO_WAITING, failure, small

OLD = "20260101T000000Z.db"


def test_takes_lists_and_restores_backups(boot):
    cluster = boot(small())
    cluster.put(f"backups/{OLD}", b"old")
    cluster.put("backups/notes.txt", b"someone else's")

    (step,) = cluster.run("backup").steps
    assert [backup.name for backup in api.backups(sources(cluster.text))] == [step.id, OLD]
    for name in ("notes.txt", "../pki/ca.key"):
        assert errors(cluster.plan("restore", backup=name)) == [("unknown-backup", "")]

    approved = cluster.plan("restore", backup=OLD)
    (loss,) = (r.text for item in approved.changes for r in item.risks if r.topic == "data loss")
    assert "since 2026-01-01 00:00:00 UTC is lost" in loss
    cluster.log.clear()
    assert cluster.run("restore", backup=OLD, options={"approved": approved}).state == "done"
    assert [verb for verb, _ in cluster.log] == ["backup", "restore"]
    assert (cluster.did("restore"), cluster.get("live/restore")) == ([f"backups/{OLD}"], None)

    cluster.put(f"backups/{OLD}", b"another")
    assert cluster.run("restore", backup=OLD, options={"approved": approved}).state == "stale"


def test_a_restore_is_cancelled_unless_every_member_is_prepared_and_else_resumes(boot):
    cluster = boot(small("abc"))
    cluster.put(f"backups/{OLD}", b"old")
    cluster.unresponsive_members.add("c")
    (instance,) = cluster.ids("cp-c")
    status = {"group": "cp-c", "step": "running", "updated": "", "problems": {"restore": "no room"}}
    cluster.put(f"status/{instance}", records.Status(instance=instance, **status))
    cluster.readyz = 500, "[-]etcd failed"
    assert [f.code for f in cluster.plan("restore", backup=OLD).findings] == ["no-way-back"]

    stopped = failure(cluster.run("restore", backup=OLD, options={"timeouts": NO_WAITING}))

    assert f"member c to unpack the backup. {instance} reports: “no room”" in stopped.message
    assert (cluster.get("live/restore"), cluster.did("restore")) == (None, [])

    cluster.put("live/restore", records.RestoreRequest(id="killed", backup=f"backups/{OLD}"))
    assert errors(cluster.plan("backup")) == [("restore-unfinished", "")]
    assert cluster.health().warnings[0].startswith(f"The restore of {OLD} is unfinished.")
    cluster.unresponsive_members.clear()
    stopped = failure(cluster.run("restore", backup=OLD, options={"timeouts": NO_WAITING}))
    assert "the API to be ready (etcd)" in stopped.message
    cluster.readyz = 200, "ok"
    assert cluster.run("restore", backup=OLD).state == "done"
    assert {member["restored"] for member in cluster.members.values()} == {"killed"}
    assert cluster.get("live/restore") is None
