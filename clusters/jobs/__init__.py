"""RQ's entry points. Each takes IDs, and does nothing for a row that no longer waits."""

from clusters.audit.notifications import send_notification as send_notice
from clusters.changes.change_sets.stages import advance as advance_change_set
from clusters.changes.plan_job import make_plan
from clusters.changes.previews import make_preview
from clusters.changes.runs import apply_run
from clusters.identity.accounts import try_connection
from clusters.identity.kubeconfigs import sign_kubeconfig
from clusters.inventory.destroy_previews import preview_destroy
from clusters.inventory.drift import check_drift
from clusters.inventory.health import check_health
from clusters.inventory.scans import scan
from clusters.inventory.state_stores import read_store
from clusters.jobs.periodic_checks import refresh
from clusters.jobs.recovery import sweep

__all__ = [
    "advance_change_set",
    "apply_run",
    "check_drift",
    "check_health",
    "make_plan",
    "make_preview",
    "preview_destroy",
    "read_store",
    "refresh",
    "scan",
    "send_notice",
    "sign_kubeconfig",
    "sweep",
    "try_connection",
]
