"""The findings of day-two operations, each with the neighbouring case that has none."""

from planner import api
from planner.boot.node import records
from tests.planner.account.designs import NAME
from tests.planner.emulated import sources
from tests.planner.operations.conftest import small

BACKUP, OTHER_BACKUP = "20260101T000000Z.db", "20260102T000000Z.db"


def found(plan):
    return [f"{f.severity} {f.code} {f.path}".strip() for f in plan.findings]


def test_a_plan_says_what_the_operation_will_skip_wait_for_or_finish(boot):
    cluster = boot(small())
    workers = {"groups": ("nodes",), "force": True}
    assert found(cluster.plan(**workers)) == []

    skipped = small(nodes={"rollingUpdate": {"drainAndTerminate": False}})
    plan = cluster.plan(text=skipped, **workers)
    assert (found(plan), plan.changes) == (["warning group-not-rolled spec.rollingUpdate"], ())

    operation = api.Operation(kind="rolling-update", **workers)
    in_sandbox = api.plan_operation(sources(cluster.text), operation, cluster.aws.access)
    assert found(in_sandbox) == ["note sandbox"]

    (control_plane,) = cluster.ids("cp-a")
    node = cluster.nodes.pop(control_plane)
    assert found(cluster.plan(**workers)) == ["warning not-healthy"]
    cluster.nodes[control_plane] = node

    assert found(cluster.plan("backup")) == []
    for name in (BACKUP, OTHER_BACKUP):
        cluster.put(f"backups/{name}", b"snapshot")
    cluster.put("live/restore", records.RestoreRequest(id="killed", backup=f"backups/{BACKUP}"))
    assert found(cluster.plan("restore", backup=BACKUP)) == ["note restore-begun"]
    assert found(cluster.plan("restore", backup=OTHER_BACKUP)) == ["error restore-unfinished"]

    for key in ("live/restore", "live/members/a"):
        cluster.aws.s3.delete_object(Bucket="state", Key=f"{NAME}/sheerplan/{key}")
    assert found(cluster.plan("backup")) == ["error not-booted"]
