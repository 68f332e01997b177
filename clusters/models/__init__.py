"""What the dashboard stores."""

from clusters.models.accounts import Account, Grant, Role, Scan, StateStoreLookup, Token
from clusters.models.change_sets import ChangeSet, Member
from clusters.models.clusters import (
    AppliedBy,
    ClosedDraft,
    Cluster,
    Draft,
    Drift,
    Revision,
    RevisionFields,
    Snapshot,
)
from clusters.models.events import Audience, Event, Notification, Verification
from clusters.models.identities import GroupRole, Identity
from clusters.models.kops import KopsReading, Rollout
from clusters.models.operations import HealthCheck, Kubeconfig
from clusters.models.plans import Approval, Comment, Emergency, Plan, PlanBody
from clusters.models.previews import Preview
from clusters.models.reserved_cidrs import ReservedCidr
from clusters.models.resources import ClusterResource, DestroyPreview, OpenPort
from clusters.models.runs import Run, RunOutput, Step
from clusters.models.scan_index import ClusterTag, ScanSummary, TaggedResource, VpcCidr

__all__ = [
    "Account",
    "AppliedBy",
    "Approval",
    "Audience",
    "ChangeSet",
    "ClosedDraft",
    "Cluster",
    "ClusterResource",
    "ClusterTag",
    "Comment",
    "DestroyPreview",
    "Draft",
    "Drift",
    "Emergency",
    "Event",
    "Grant",
    "GroupRole",
    "HealthCheck",
    "Identity",
    "KopsReading",
    "Kubeconfig",
    "Member",
    "Notification",
    "OpenPort",
    "Plan",
    "PlanBody",
    "Preview",
    "ReservedCidr",
    "Revision",
    "RevisionFields",
    "Role",
    "Rollout",
    "Run",
    "RunOutput",
    "Scan",
    "ScanSummary",
    "Snapshot",
    "StateStoreLookup",
    "Step",
    "TaggedResource",
    "Token",
    "Verification",
    "VpcCidr",
]
