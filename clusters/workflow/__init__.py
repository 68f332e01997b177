"""Every change of state: its rule, its transition and its event, in one transaction."""

from clusters.workflow.approvals import Confirmations, approvals_missing, confirmations
from clusters.workflow.audit import record_download
from clusters.workflow.health import check_health
from clusters.workflow.kubeconfigs import download_kubeconfig, request_kubeconfig
from clusters.workflow.lifecycle import protect, remove
from clusters.workflow.planning import blocking
from clusters.workflow.proposals import (
    import_cluster,
    plan_again,
    plan_destroy,
    restore,
    restore_backup,
    revert_drift,
    roll,
    scale,
    submit,
    take_free_blocks,
    unprotect,
    upgrade,
)
from clusters.workflow.queue import workers
from clusters.workflow.readings import check_all, check_drift, look_in_store, request_scan
from clusters.workflow.refusals import BadManifest, Forbidden, Refused, StaleBase
from clusters.workflow.review import (
    Handover,
    approve,
    approve_and_apply,
    ask_for_changes,
    comment,
    hand_over,
    kops_commands,
    withdraw,
    withdraw_approval,
)
from clusters.workflow.rules import obstacles, why_not
from clusters.workflow.runs import apply, resume, stop

__all__ = [
    "BadManifest",
    "Confirmations",
    "Forbidden",
    "Handover",
    "Refused",
    "StaleBase",
    "apply",
    "approvals_missing",
    "approve",
    "approve_and_apply",
    "ask_for_changes",
    "blocking",
    "check_all",
    "check_drift",
    "check_health",
    "comment",
    "confirmations",
    "download_kubeconfig",
    "hand_over",
    "import_cluster",
    "kops_commands",
    "look_in_store",
    "obstacles",
    "plan_again",
    "plan_destroy",
    "protect",
    "record_download",
    "remove",
    "request_kubeconfig",
    "request_scan",
    "restore",
    "restore_backup",
    "resume",
    "revert_drift",
    "roll",
    "scale",
    "stop",
    "submit",
    "take_free_blocks",
    "unprotect",
    "upgrade",
    "why_not",
    "withdraw",
    "withdraw_approval",
    "workers",
]
