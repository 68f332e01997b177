"""What evidence holds. Its JSON has the keys of the API's plans and runs, and they stay."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.urls import reverse
from pydantic import BaseModel, computed_field

from clusters.models import Plan, Run, Step
from clusters.models.analysis import Analysis
from clusters.models.plans import state_label
from planner import api


class ApprovalRecord(BaseModel):
    approver_name: str
    digest: str
    independent: bool
    emergency: bool
    confirmed: list[str]
    created_at: datetime
    withdrawn_at: datetime | None
    void: bool
    void_reason: str
    runs: list[int]  # those that were started under it


class PlanRecord(Analysis):
    id: int
    cluster_id: int
    cluster: str
    account: str
    environment: str
    aws_id: str
    revision: int
    base_revision: int | None
    author_name: str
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
    risks_shown: list[str]
    settings_shown: list[str]
    error: str
    created_at: datetime
    expires_at: datetime | None
    ended_at: datetime | None
    stages: dict[str, datetime]  # of an edit that kops applies: when each was first seen
    git: dict[str, str] | None  # commit, commit_url and pull_request, as the pipeline named them
    ticket: str
    change_set: int | None
    exceptions: list[str]
    approvals: list[ApprovalRecord]
    body: api.Plan | None

    @computed_field
    def review_url(self) -> str:
        return settings.SITE_URL + reverse("plan", args=[self.id])

    def get_state_display(self) -> str:
        edited = self.base_revision not in (None, self.revision) and self.purpose != "destroy"
        same_spec = self.body is not None and self.body.setting_changes == ()
        return state_label(self.state, edited and not same_spec)

    def approved(self) -> int:
        return sum(not approval.void for approval in self.approvals)

    def get_purpose_display(self) -> str:
        return Plan(purpose=self.purpose).get_purpose_display()


class StepRecord(BaseModel):
    address: str
    action: str
    label: str
    name: str
    state: str
    resource_id: str
    request_ids: list[str]
    failure: dict[str, Any] | None

    def get_state_display(self) -> str:
        return Step(state=self.state).get_state_display()


class RunRecord(BaseModel):
    id: int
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
    steps: list[StepRecord]

    @computed_field
    def url(self) -> str:
        return settings.SITE_URL + reverse("run", args=[self.id])

    def get_state_display(self) -> str:
        return Run(state=self.state).get_state_display()


class Evidence(BaseModel):
    """A manifest or a plan's body that isn't the one whose hash was recorded is left out."""

    plan: PlanRecord
    manifest: str | None
    manifest_before: str | None
    runs: list[RunRecord]
    mismatches: list[str]  # what is stored otherwise than the audit log has it
    not_covered: list[str]  # what is taken from rows that no hash covers
    unverified_events: list[int]  # of which nothing was used
