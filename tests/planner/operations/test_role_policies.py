"""The policies to copy allow every call of the operations."""

from planner import api
from tests.planner.emulated import sources
from tests.planner.iam_evaluation import denied, record_checks
from tests.planner.operations.conftest import small


def test_the_policies_allow_every_operation(boot, monkeypatch):
    cluster, newer = boot(small()), small(kubernetesVersion="1.35.0")
    checks = record_checks(monkeypatch)

    def policies(write):
        return api.iam_policy(write), api.iam_policy(write, buckets=["state"])

    cluster.health()
    api.backups(sources(cluster.text))
    api.kubeconfig(sources(cluster.text))
    cluster.plan("upgrade", newer)
    assert denied(checks, *policies(write=False)) == []

    (step,) = cluster.run("backup").steps
    assert cluster.run("restore", backup=step.id).state == "done"
    assert cluster.run("upgrade", newer).state == "done"
    assert denied(checks, *policies(write=True)) == []
