"""RQ's entry points. Each takes IDs, and does nothing for a row that no longer waits."""

from clusters.jobs.applying import apply_run
from clusters.jobs.drift import check_drift
from clusters.jobs.inspecting import check_health, sign_kubeconfig
from clusters.jobs.notices import send_notice
from clusters.jobs.reading import make_plan, read_store, scan, try_connection
from clusters.workflow.upkeep import refresh, sweep

__all__ = [
    "apply_run",
    "check_drift",
    "check_health",
    "make_plan",
    "read_store",
    "refresh",
    "scan",
    "send_notice",
    "sign_kubeconfig",
    "sweep",
    "try_connection",
]
