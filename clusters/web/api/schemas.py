"""What the API takes and gives. Keys may be added, but never removed or renamed."""

from datetime import datetime
from typing import Any

from django.conf import settings
from ninja import Field, Schema

from clusters.models import Plan, Preview, Run
from planner import api

_URL = r"^(https?://[!-~]{1,2000})?$"


class Git(Schema):
    commit: str = Field("", pattern=r"^([0-9a-f]{7,64})?$")
    commit_url: str = Field("", pattern=_URL)
    pull_request: str = Field("", description="The address of its page.", pattern=_URL)


class PreviewRequest(Schema):
    account: str = Field(..., pattern=r"^[\w-]+$", description="The account's alias or ID.")
    manifest: str = Field(
        ..., min_length=1, description="The cluster and its instance groups, as YAML."
    )
    reason: str = Field(..., min_length=1)
    git: Git | None = Field(None, description="With a commit, the revision counts as from Git.")


class Submission(PreviewRequest):
    base_revision: int | None = Field(
        None, description="If given, the submission is refused once the cluster has moved past it."
    )
    overwrite: bool = Field(False, description="Even if it undoes what didn't come from Git.")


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
    git_path: str = Field(..., description="Empty unless it is managed in Git.")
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
    apply_at: datetime | None
    git: Git | None

    @staticmethod
    def resolve_review_url(plan: Plan | Preview) -> str:
        return f"{settings.SITE_URL}{plan.get_absolute_url()}"


class ViolationOut(Schema):
    rule: str
    forbids: bool
    effect: str
    text: str


class _Reviewed(Schema):
    body: dict[str, Any] | None = Field(None, description="Findings and resources, once planned.")
    violations: list[ViolationOut] = Field(..., description="Of the account's guardrails.")
    cost: str | None = Field(None, alias="estimate.summary")

    @staticmethod
    def resolve_body(plan: Plan | Preview) -> dict[str, Any] | None:
        return plan.body.model_dump(mode="json") if plan.body else None


class PreviewOut(_Reviewed):
    id: int
    review_url: str
    cluster: str = Field(..., alias="name")
    account: str = Field(..., alias="account.alias")
    state: str
    error: str
    undoes: str = Field(..., description="Why submitting it would be refused; empty if not.")
    git: Git | None
    expires_at: datetime

    @staticmethod
    def resolve_review_url(preview: Preview) -> str:
        return PlanSummary.resolve_review_url(preview)


class ClusterOutputs(Schema):
    cluster: str
    read_at: datetime | None
    outputs: api.Outputs


class ApprovalOut(Schema):
    approver_name: str
    digest: str
    independent: bool
    emergency: bool
    confirmed: list[str]
    created_at: datetime
    withdrawn_at: datetime | None


class PlanDetail(PlanSummary, _Reviewed):
    approvals: list[ApprovalOut]
    settings: list[api.Setting] | None = Field(None, alias="analysis.settings")
    risks: list[api.Risk] | None = Field(None, alias="analysis.risks")
    replaces_nodes: list[str] | None = Field(None, alias="analysis.replaces_nodes")
    access: list[api.AccessPath] | None = Field(None, alias="analysis.access")
    opened: list[api.AccessPath] | None = Field(None, alias="analysis.opened")
    closed: list[api.AccessPath] | None = Field(None, alias="analysis.closed")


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
