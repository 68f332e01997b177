"""What the dashboard stores. Only `clusters.workflow` changes it, drafts aside."""

from clusters.models.accounts import Account, Grant, Role, Scan, StoreLookup, Token
from clusters.models.clusters import Cluster, Draft, Drift, Revision, Snapshot
from clusters.models.events import Event
from clusters.models.operations import Checkup, Kubeconfig
from clusters.models.plans import Approval, Comment, Plan, PlanBody, Run, Step

__all__ = [
    "Account",
    "Approval",
    "Checkup",
    "Cluster",
    "Comment",
    "Draft",
    "Drift",
    "Event",
    "Grant",
    "Kubeconfig",
    "Plan",
    "PlanBody",
    "Revision",
    "Role",
    "Run",
    "Scan",
    "Snapshot",
    "Step",
    "StoreLookup",
    "Token",
]
