from datetime import UTC, datetime

from planner import api
from planner.boot.node import records
from tests.planner.account.designs import design
from tests.planner.emulated import sources
from tests.planner.operations.conftest import small
from tests.planner.operations.fake_cluster import readiness


def test_says_what_is_wrong_with_each_node(boot):
    cluster = boot(small(nodes={"minSize": 4, "maxSize": 4}))
    health = cluster.health()
    assert (health.state, health.warnings, len(health.nodes)) == ("healthy", (), 5)
    assert health.authorities_expire.year - datetime.now(UTC).year in (9, 10)
    assert cluster.users == {("sheerplan", "kubeadm:cluster-admins")}

    stuck, silent, unready, fine = cluster.ids("nodes")
    del cluster.nodes[stuck], cluster.nodes[silent]
    said = {"group": "nodes", "updated": "", "step": "join", "error": "a\0\x1b[2J\n" + "b" * 900}
    cluster.put(f"status/{stuck}", records.Status(instance=stuck, **said))
    cluster.put(f"status/{silent}", b"{not json")
    upkeep = {"group": "nodes", "updated": "", "step": "running", "problems": {"backup": "denied"}}
    cluster.put(f"status/{fine}", records.Status(instance=fine, **upkeep))
    cluster.put("backups/20260101T000000Z.db", b"old")
    cluster.nodes[unready]["status"] |= readiness(False, "cni plugin not initialized")
    for number in range(30):
        cluster.add_pod(f"failing-{number}", fine, ready=False)
    cluster.add_pod("coredns", None, False, "system-cluster-critical")

    health = cluster.health()

    assert health.state == "unhealthy"
    assert health.problems == (
        f"Instance {stuck} of nodes has not joined the cluster.",
        f"Instance {silent} of nodes has not joined the cluster.",
        f"Node {unready} of nodes is not ready.",
        "Critical pod shop/coredns is not scheduled on any node.",
    )
    reports = {node.instance: node.report for node in health.nodes}
    assert reports[stuck].startswith("join: a [2J bbb")
    assert len(reports[stuck]) <= 501
    assert "no status" in reports[silent]
    assert reports[unready] == "cni plugin not initialized"
    assert health.warnings == (
        "The last backup is from 2026-01-01 00:00 UTC.",
        f"{fine} reports: backup: denied",
    )
    assert "s3cr3t" not in health.model_dump_json()

    cluster.users.clear()
    in_sandbox = api.health(sources(cluster.text), cluster.aws.access)
    assert (in_sandbox.state, cluster.users) == ("not checked", set())

    cluster.close()
    health = cluster.health()
    assert (health.state, {node.state for node in health.nodes}) == ("not checked", {"not checked"})
    assert health.reason.endswith(": Connection refused.")
    assert {node.instance: node.report for node in health.nodes}[stuck] == reports[stuck]


def test_is_not_checked_before_there_is_anything_to_ask(emulated):
    assert api.health(sources("kind: [")).findings[0].line == 1
    assert "hasn't been created" in api.health(sources(design())).reason
    emulated.given(design())

    health = api.health(sources(design()))  # it would fail to look the balancer's name up

    assert (health.state, health.findings, len(health.nodes)) == ("not checked", (), 2)
    assert health.reason == "No control-plane instance has started etcd yet."
