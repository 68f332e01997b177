"""The ways of carrying a plan out. Other code calls a `Backend`, and never asks which it has."""

from clusters.backends.base import Backend
from clusters.backends.kops import HandOver, KopsJob, KopsRollingUpdate
from clusters.backends.native import Destroy, Native, Revert
from clusters.backends.operations import (
    ChangeAndRoll,
    EtcdBackup,
    EtcdRestore,
    RollingUpdate,
    Upgrade,
)
from clusters.backends.protection import LiftProtection
from clusters.models import AppliedBy, Cluster, Plan, Run

_FOR_EDITS: dict[str, type[Backend]] = {
    AppliedBy.SHEERPLAN: Native,
    AppliedBy.KOPS: HandOver,
    AppliedBy.KOPS_JOB: KopsJob,
}
_BY_PURPOSE: dict[str, type[Backend]] = {
    Plan.Purpose.REVERT: Revert,
    Plan.Purpose.DESTROY: Destroy,
    Plan.Purpose.UNPROTECT: LiftProtection,
    Plan.Purpose.ROLL: RollingUpdate,
    Plan.Purpose.UPGRADE: Upgrade,
    Plan.Purpose.RESTORE: EtcdRestore,
    Plan.Purpose.BACKUP: EtcdBackup,
    Plan.Purpose.CHANGE_AND_ROLL: ChangeAndRoll,
}


def _chosen(applied_by: str, purpose: str) -> type[Backend]:
    if applied_by != AppliedBy.SHEERPLAN:
        if purpose == Plan.Purpose.IMPORT:
            return HandOver
        if purpose in (Plan.Purpose.REVERT, Plan.Purpose.UPGRADE, Plan.Purpose.CHANGE_AND_ROLL):
            return _FOR_EDITS[applied_by]
        if (applied_by, purpose) == (AppliedBy.KOPS_JOB, Plan.Purpose.ROLL):
            return KopsRollingUpdate
    return _BY_PURPOSE.get(purpose) or _FOR_EDITS[applied_by]


def for_cluster(cluster: Cluster, purpose: str = Plan.Purpose.CHANGE) -> type[Backend]:
    """The backend that a new plan would get."""
    return _chosen(cluster.applied_by, purpose)


def for_plan(plan: Plan) -> Backend:
    return _chosen(plan.applied_by, plan.purpose)(plan)


def for_run(run: Run) -> Native:
    backend = for_plan(run.plan)
    assert isinstance(backend, Native), "only these start runs"
    return backend
