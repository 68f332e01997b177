"""What the dashboard stores."""

from clusters.models.accounts import Account, Grant, Role, Scan, StoreLookup, Token
from clusters.models.clusters import Cluster, Draft, Drift, Revision, Snapshot
from clusters.models.events import Event
from clusters.models.identities import GroupRole, Identity
from clusters.models.listings import Claim, Listing, Tagged, VpcRange
from clusters.models.notices import Notice
from clusters.models.operations import Checkup, Kubeconfig
from clusters.models.plans import Approval, Comment, Plan, PlanBody
from clusters.models.runs import Run, Step

__all__ = [
    "Account",
    "Approval",
    "Checkup",
    "Claim",
    "Cluster",
    "Comment",
    "Draft",
    "Drift",
    "Event",
    "Grant",
    "GroupRole",
    "Identity",
    "Kubeconfig",
    "Listing",
    "Notice",
    "Plan",
    "PlanBody",
    "Revision",
    "Role",
    "Run",
    "Scan",
    "Snapshot",
    "Step",
    "StoreLookup",
    "Tagged",
    "Token",
    "VpcRange",
]
