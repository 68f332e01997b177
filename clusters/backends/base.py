"""What every backend does: it plans, names its blockers and applies."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from django.contrib.auth.models import User

from clusters.models import AppliedBy, Cluster, Plan, Run
from planner import api

# By purpose: what starts the plan's title, and the text of the audit event of its request.
WORDING: dict[str, tuple[str, str]] = {
    Plan.Purpose.CHANGE: ("Change", "submitted {plan.revision} of {plan.cluster}"),
    Plan.Purpose.IMPORT: ("Import", "imported {plan.cluster} as {plan.revision}"),
    Plan.Purpose.REVERT: ("Revert drift in", "asked to revert the drift of {plan.cluster}"),
    Plan.Purpose.DESTROY: ("Destroy", "asked to destroy {plan.cluster}"),
    Plan.Purpose.UNPROTECT: (
        "Lift deletion protection of",
        "asked to lift the deletion protection of {plan.cluster}",
    ),
    Plan.Purpose.ROLL: ("Rolling update of", "asked for a rolling update of {plan.cluster}"),
    Plan.Purpose.UPGRADE: ("Upgrade", "asked to upgrade {plan.cluster} with {plan.revision}"),
    Plan.Purpose.RESTORE: ("Restore etcd in", "asked to restore etcd in {plan.cluster}"),
    Plan.Purpose.CHANGE_AND_ROLL: (
        "Change and roll",
        "submitted {plan.revision} of {plan.cluster}, with its rolling update",
    ),
    Plan.Purpose.BACKUP: ("Back up etcd in", "asked for a backup of etcd in {plan.cluster}"),
}


class Review(NamedTuple):
    """What the audit log and notifications say of a plan that needs a decision."""

    summary: str
    risks: list[str]


class Backend(ABC):
    """The defaults are those of an edit. Callers hold the lock, and check roles and approvals."""

    # Whether AWS matches the plan's revision afterwards. If so, the plan covers every resource.
    applies_revision: ClassVar[bool] = True
    # Whether the plan is what its manifest asks for, so that an edit is how to change it.
    editable: ClassVar[bool] = True
    # Whether planning needs a background job.
    reads_aws: ClassVar[bool] = True

    # What is true once the plan is applied, or if it is empty.
    goal_text: ClassVar[str] = "the AWS resources match {plan.revision}"
    apply_label: ClassVar[str] = "Apply"
    summary_template: ClassVar[str] = "plan/_changes_summary.html"

    def __init__(self, plan: Plan) -> None:
        self.plan, self.cluster = plan, plan.cluster

    @classmethod
    def request_blockers(cls, cluster: Cluster) -> Iterator[str]:
        """Why such a plan can't be requested for this cluster."""
        yield from ()

    @property
    def shares_listings(self) -> bool:
        """Whether `api.plan_each` gives the same as `make_plan`."""
        return type(self).make_plan is Backend.make_plan and not self.plan.destroy

    def make_plan(self, access: api.Access) -> api.Plan:
        return api.plan(self.plan.revision.sources, access, destroy=self.plan.destroy)

    @classmethod
    def blocking_findings(cls, body: api.Plan) -> list[api.Finding]:
        return list(body.errors)

    def imports(self, body: api.Plan) -> bool:
        """Whether the plan only records a cluster that exists already."""
        return False

    def counts(self, body: api.Plan) -> Counter[str]:
        """How many changes it makes of each action."""
        return Counter(str(item.action) for item in body.changes)

    def review(self, body: api.Plan) -> Review | None:
        """None if there is nothing to approve."""
        risks = dict.fromkeys(risk.text for risk in body.risks)
        return Review(self.plan.summary, list(risks)) if body.changes or risks else None

    @abstractmethod
    def blockers(self) -> Iterator[str]:
        """Why the plan can't be applied now, even if approved."""

    @abstractmethod
    def apply(self, user: User, approvers: list[str]) -> Run | Plan:
        """Apply the plan or start to, and write the audit event. Returns what to show next."""

    def already_applied(self, user: User) -> Run | Plan | None:
        """What the first click of a double click led to."""
        return self.plan if self.plan.state in (Plan.State.APPLIED, Plan.State.EXPORTED) else None

    @property
    def title(self) -> str:
        creates = self.plan.purpose == Plan.Purpose.CHANGE and not self.plan.base_id
        return f"{'Create' if creates else WORDING[self.plan.purpose][0]} {self.cluster}"

    @property
    def requested(self) -> str:
        return WORDING[self.plan.purpose][1].format(plan=self.plan)

    @property
    def goal(self) -> str:
        return self.goal_text.format(plan=self.plan)


def write_blockers(cluster: Cluster) -> Iterator[str]:
    if cluster.applied_by != AppliedBy.SHEERPLAN:
        yield "kops built this cluster, so only kops changes or deletes it."
