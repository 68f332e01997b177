"""Rolling updates, upgrades and etcd restores: runs that also use the Kubernetes API."""

from collections.abc import Iterator
from typing import Any

from clusters.backends.base import write_blockers
from clusters.backends.native import Native
from clusters.models import Cluster, Run
from planner import api


def kubernetes_blockers(cluster: Cluster) -> Iterator[str]:
    """Why Sheerplan can't use the cluster's Kubernetes API."""
    if cluster.removed_at:
        yield f"{cluster} was removed from Sheerplan."
    if cluster.built_by_kops:
        yield "kops built this cluster, so Sheerplan has no access to its Kubernetes API."
    if not cluster.built:
        yield "Nothing of this cluster is built."


class Operation(Native):
    applies_revision = False
    editable = False

    @classmethod
    def request_blockers(cls, cluster: Cluster) -> Iterator[str]:
        yield from kubernetes_blockers(cluster)
        yield from write_blockers(cluster)
        if not cluster.applied_id:
            yield "No revision has been applied in full yet."

    def make_plan(self, access: api.Access) -> api.Plan:
        return api.plan_operation(self.plan.revision.sources, self._operation(), access)

    def execute(self, run: Run, **options: Any) -> api.Outcome:
        access = self._access(run)
        return api.operate(self.plan.revision.sources, self._operation(), access, **options)

    def _operation(self) -> api.Operation:
        return api.Operation.model_validate({**self.plan.options, "kind": self.plan.purpose})


class RollingUpdate(Operation):
    goal_text = "the selected instance groups are up to date"


class Upgrade(Operation):
    applies_revision = True
    goal_text = "the cluster is upgraded to {plan.body.kubernetes_version}"


class ChangeAndRoll(Operation):
    """To the planner this is an upgrade, which applies any edit before it replaces instances."""

    applies_revision = editable = True
    goal_text = "the AWS resources and the instances match {plan.revision}"

    def _operation(self) -> api.Operation:
        return api.Operation(kind="upgrade")


class EtcdRestore(Operation):
    goal_text = "the backup is restored to etcd"


class EtcdBackup(Operation):
    goal_text = "the backup is taken"
