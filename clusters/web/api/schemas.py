"""What the API takes and gives. Keys may be added, but never removed or renamed."""

from datetime import datetime
from typing import Any

from django.conf import settings
from ninja import Field, Schema

from clusters.models import Plan, Run
from planner import api


class Submission(Schema):
    account: str = Field(..., pattern=r"^[\w-]+$", description="The account's alias or ID.")
    manifest: str = Field(
        ..., min_length=1, description="The cluster and its instance groups, as YAML."
    )
    reason: str = Field(..., min_length=1)
    base_revision: int | None = Field(
        None, description="If given, the submission is refused once the cluster has moved past it."
    )


class ManifestOfAccount(Schema):
    account: str = Field(..., pattern=r"^[\w-]+$", description="The account's alias or ID.")
    manifest: str = Field(..., min_length=1)


class ApprovalCheck(Schema):
    approved: bool
    detail: str = Field(..., description="Why it isn't approved; empty if it is.")
    plan_id: int | None = None
    review_url: str | None = None


class Problem(Schema):
    detail: str
    findings: list[dict[str, Any]] = []


class ClusterSummary(Schema):
    id: int
    name: str
    account: str = Field(..., alias="account.alias")
    region: str
    state: str
    observed: bool = Field(..., alias="built_by_kops")
    applied_by: str
    sync_state: str
    protected: bool
    revision: int | None = Field(None, alias="head.number")
    applied_revision: int | None = Field(None, alias="applied.number")
    latest_plan_id: int | None
    drift_count: int
    checked_at: datetime | None


class ClusterDetail(ClusterSummary):
    manifest: str | None = Field(None, alias="head.manifest")


class PlanSummary(Schema):
    id: int
    review_url: str
    cluster_id: int
    cluster: str = Field(..., alias="cluster.name")
    account: str = Field(..., alias="cluster.account.alias")
    revision: int = Field(..., alias="revision.number")
    purpose: str
    state: str
    summary: str
    reason: str
    requester_name: str
    digest: str
    approvals_needed: int
    creates: int
    updates: int
    replaces: int
    deletes: int
    risk_topics: list[str]
    error: str
    created_at: datetime
    expires_at: datetime | None

    @staticmethod
    def resolve_review_url(plan: Plan) -> str:
        return f"{settings.SITE_URL}{plan.get_absolute_url()}"


class ApprovalOut(Schema):
    approver_name: str
    digest: str
    independent: bool
    confirmed: list[str]
    created_at: datetime
    withdrawn_at: datetime | None


class PlanDetail(PlanSummary):
    approvals: list[ApprovalOut]
    body: dict[str, Any] | None = Field(None, description="Findings and resources, once planned.")
    settings: list[api.Setting] | None = Field(None, alias="analysis.settings")
    risks: list[api.Risk] | None = Field(None, alias="analysis.risks")
    replaces_nodes: list[str] | None = Field(None, alias="analysis.replaces_nodes")
    access: list[api.AccessPath] | None = Field(None, alias="analysis.access")
    opened: list[api.AccessPath] | None = Field(None, alias="analysis.opened")
    closed: list[api.AccessPath] | None = Field(None, alias="analysis.closed")

    @staticmethod
    def resolve_body(plan: Plan) -> dict[str, Any] | None:
        return plan.body.model_dump(mode="json") if plan.body else None


class StepOut(Schema):
    address: str
    action: str
    state: str
    resource_id: str
    request_ids: list[str]
    failure: dict[str, Any] | None


class RunSummary(Schema):
    id: int
    url: str
    plan_id: int
    cluster_id: int
    state: str
    starter_name: str
    session_name: str
    error: str
    warnings: list[str]
    moved: list[str]
    created_at: datetime
    ended_at: datetime | None

    @staticmethod
    def resolve_url(run: Run) -> str:
        return f"{settings.SITE_URL}{run.get_absolute_url()}"


class RunDetail(RunSummary):
    steps: list[StepOut]
