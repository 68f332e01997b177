"""Plans, and the decisions on them."""

from datetime import datetime
from functools import cached_property
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from clusters.models.accounts import Account, Grant, Role
from clusters.models.analysis import Analysis, analysis_of
from clusters.models.clusters import AppliedBy, Cluster, Revision
from clusters.models.guardrails import PlanFacts, Violation
from planner import api

# The codes of the findings that the dashboard adds to the planner's.
ACCEPTS_DRIFT = "accepts-drift"
CIDR_RESERVED = "block-claimed-by-open-plan"
STORE_DIFFERS = "state-store-differs"


class PlanQuerySet(models.QuerySet["Plan"]):
    def visible_to(self, user: User) -> "PlanQuerySet":
        return self.filter(cluster__account__in=Account.objects.visible_to(user))

    def open(self) -> "PlanQuerySet":
        return self.filter(Plan.IS_OPEN)

    def reserving_cidrs(self) -> "PlanQuerySet":
        """Plans that may still create the subnets in their `subnet_cidrs`."""
        unexpired = models.Q(state__in=Plan.OPEN, expires_at__gt=timezone.now())
        return self.filter(unexpired | models.Q(state="applying")).exclude(subnet_cidrs={})

    def to_review_by(self, user: User) -> "PlanQuerySet":
        """Plans that wait for an approval which this user can give."""
        accounts = Account.objects.where(user, "approver")
        waiting = self.filter(state="proposed", expires_at__gt=timezone.now())
        return (
            waiting.filter(cluster__account__in=accounts, approvals_needed__gt=0)
            .exclude(authors=user)
            .exclude(pk__in=Approval.objects.current().filter(approver=user).values("plan"))
        )


class Plan(models.Model):
    class Purpose(models.TextChoices):
        CHANGE = "change"
        IMPORT = "import"
        REVERT = "revert", "Revert drift"
        DESTROY = "destroy"
        UNPROTECT = "unprotect", "Lift deletion protection"
        ROLL = "rolling-update", "Rolling update"
        UPGRADE = "upgrade"
        RESTORE = "restore", "Restore etcd"
        CHANGE_AND_ROLL = "change-and-roll", "Change with rolling update"
        BACKUP = "backup", "Back up etcd"

    class State(models.TextChoices):
        PLANNING = "planning"
        PROPOSED = "proposed", "Awaiting review"
        APPROVED = "approved"
        APPLYING = "applying"
        FAILED = "failed"  # its run ended with changes left
        APPLIED = "applied"
        EMPTY = "empty", "No changes"
        IMPORTED = "imported"  # the first read of a cluster that kops built
        EXPORTED = "exported", "Handed to kops"
        ERROR = "error", "Not planned"
        BLOCKED = "blocked"
        REJECTED = "rejected", "Changes requested"
        WITHDRAWN = "withdrawn"
        SUPERSEDED = "superseded"
        EXPIRED = "expired"
        STALE = "stale"

    WAITING = (State.PROPOSED, State.APPROVED)  # for an approval, or for its run
    NOT_BEGUN = (State.PLANNING, *WAITING)
    OPEN = (*NOT_BEGUN, State.APPLYING, State.FAILED)
    # It has ended without being applied.
    LAPSED = (
        *(State.ERROR, State.BLOCKED, State.REJECTED, State.WITHDRAWN),
        *(State.SUPERSEDED, State.EXPIRED, State.STALE),
    )
    # A hand-over is open too, unless a release that didn't follow kops ended it at once.
    IS_OPEN = models.Q(state__in=OPEN) | models.Q(state=State.EXPORTED, ended_at=None)

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="plans")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="plans")
    # The revision that was applied when this was asked for: the other side of the manifest diff.
    base = models.ForeignKey(Revision, models.PROTECT, null=True, related_name="+")
    purpose = models.CharField(max_length=20, choices=Purpose, default=Purpose.CHANGE)
    # As the cluster had it when this was planned.
    applied_by = models.CharField(max_length=20, choices=AppliedBy, default=AppliedBy.SHEERPLAN)
    options = models.JSONField(default=dict)  # of an operation: its groups, its backup
    state = models.CharField(max_length=20, choices=State, default=State.PLANNING, db_index=True)
    reason = models.TextField()
    requester = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    requester_name = models.CharField(max_length=150)
    # The requester, and whoever wrote a revision that this would apply: none of them approves.
    authors = models.ManyToManyField(User, related_name="+")
    approvals_needed = models.PositiveSmallIntegerField(default=1)
    previous = models.ForeignKey("self", models.PROTECT, null=True, related_name="successors")
    created_at = models.DateTimeField(default=timezone.now)
    claimed_at = models.DateTimeField(null=True)  # when a worker began to compute it
    planned_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)  # of the review or, once approved, the approval
    ended_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    ticket = models.CharField(max_length=200, blank=True, db_default="")  # if not in the reason
    git = models.JSONField(null=True)  # if it came from Git: commit, commit_url, pull_request
    apply_at = models.DateTimeField(null=True)
    scheduler = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    # Copied from the body, for lists.
    digest = models.CharField(max_length=64, blank=True)
    creates = models.PositiveIntegerField(default=0)
    updates = models.PositiveIntegerField(default=0)
    replaces = models.PositiveIntegerField(default=0)
    deletes = models.PositiveIntegerField(default=0)
    changed_settings = models.PositiveIntegerField(null=True)  # None unless they were compared
    needs_typed_name = models.BooleanField(default=False)
    risk_topics = models.JSONField(default=list)
    vpc_id = models.TextField(blank=True)
    subnet_cidrs = models.JSONField(default=dict)  # by name, of the subnets that it would create
    vpc_cidrs = models.JSONField(default=list)
    facts_data = models.JSONField(null=True)

    objects = PlanQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"plan {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("plan", args=[self.pk])

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        super().refresh_from_db(*args, **kwargs)
        for cached in ("body", "estimate", "facts"):
            vars(self).pop(cached, None)

    @property
    def destroy(self) -> bool:
        return self.purpose == self.Purpose.DESTROY

    @property
    def is_edit(self) -> bool:
        """Whether it would take the cluster from one revision to another."""
        return self.base_id not in (None, self.revision_id) and not self.destroy

    def get_state_display(self) -> str:  # type: ignore[no-redef]
        return state_label(self.state, self.is_edit and self.changed_settings != 0)

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN or self.waits_for_kops

    @property
    def waits_for_kops(self) -> bool:
        return self.state == self.State.EXPORTED and self.ended_at is None

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def is_pending(self) -> bool:
        """Open, and not just waiting for the sweep to mark it as expired."""
        return self.is_open and not (self.state in self.WAITING and self.is_expired)

    @property
    def counts(self) -> dict[str, int]:
        """How many changes it has of each action, leaving out those with none."""
        numbers = self.creates, self.updates, self.replaces, self.deletes
        actions = zip(("create", "update", "replace", "delete"), numbers, strict=True)
        return {action: number for action, number in actions if number}

    @property
    def summary(self) -> str:
        if self.changed_settings and not self.counts:
            return f"{self.changed_settings} setting{'s' * (self.changed_settings > 1)} to change"
        return ", ".join(f"{n} to {verb}" for verb, n in self.counts.items()) or "no change in AWS"

    @property
    def accepts_drift(self) -> list[api.Finding]:
        findings = self.body.findings if self.body else ()
        return [finding for finding in findings if finding.code == ACCEPTS_DRIFT]

    @property
    def change_count(self) -> int:
        return self.creates + self.updates + self.replaces + self.deletes

    def judged_approvals(self) -> dict["Approval", str]:
        """Each approval, with why it wouldn't let the plan be applied now; "" if it would."""
        if not (given := list(self.approvals.all())):
            return {}
        usual = [Role.APPROVER] if self.approvals_needed else [Role.APPROVER, Role.ENGINEER]
        grants = Grant.objects.filter(account=self.cluster.account_id)
        held = list(grants.values_list("role", "user", "user__is_active"))
        authors = set(self.authors.values_list("pk", flat=True))

        def why_void(approval: Approval) -> str:
            user, name = approval.approver_id, approval.approver_name
            roles = [Role.EMERGENCY] if approval.emergency else usual
            holders = {pk: active for role, pk, active in held if role in roles}
            if approval.withdrawn_at:
                return "it was withdrawn"
            if approval.void_reason:
                return approval.void_reason
            if approval.expires_at <= timezone.now():
                return "it expired"
            if approval.digest != self.digest:
                return "it is for another digest"
            alone = user in authors or not approval.independent
            if self.approvals_needed and alone and not approval.emergency:
                return "the account's policy came to require a review"
            if user not in holders:
                return f"{name} lost the {' or '.join(roles)} role"
            return "" if holders[user] else f"{name} was deactivated"

        return {approval: why_void(approval) for approval in given}

    def valid_approvals(self) -> list["Approval"]:
        return [approval for approval, void in self.judged_approvals().items() if not void]

    @property
    def approvals_required(self) -> int:
        """A stricter policy reaches an open plan."""
        if not self.is_open:
            return self.approvals_needed
        another = any(not violation.forbids for violation in self.violations)
        policy = self.cluster.account.approvals_for(destroy=self.destroy) + another
        return max(self.approvals_needed, policy)

    def approvals_missing(self) -> int:
        """Where the policy asks for no second user, somebody must still confirm the plan."""
        valid = self.valid_approvals()
        if any(approval.emergency for approval in valid):
            return 0
        return max(max(self.approvals_required, 1) - len(valid), 0)

    @property
    def violations(self) -> list[Violation]:
        """Of the account's guardrails as they are now."""
        account = self.cluster.account
        if not (account.guardrails_data and self.planned_at):
            return []
        return account.guardrails.violations(self.facts, f"{self.ticket} {self.reason}")

    @property
    def why_forbidden(self) -> str:
        texts = " ".join(violation.text for violation in self.violations if violation.forbids)
        return texts and f"The guardrails of {self.cluster.account} forbid this plan. {texts}"

    def why_not_now(self, at: datetime | None = None) -> str:
        """A backup changes nothing, so it needs no change window."""
        closed = self.purpose != self.Purpose.BACKUP and self.cluster.account.guardrails.why_closed(
            at
        )
        return closed if closed and not any(a.emergency for a in self.valid_approvals()) else ""

    @cached_property
    def facts(self) -> PlanFacts:
        if self.facts_data is not None:
            return PlanFacts.model_validate(self.facts_data)
        return self.facts_of(self.body, self.estimate) if self.body else PlanFacts()

    def facts_of(self, body: api.Plan, estimate: api.Estimate | None) -> PlanFacts:
        brings_one = self.base_id != self.revision_id and not self.destroy
        day = (self.planned_at or timezone.now()).date()
        return PlanFacts.of(body, estimate, self.revision.manifest if brings_one else None, day)

    @property
    def is_covered(self) -> bool:
        """Whether its approvals still allow a run."""
        return not self.is_expired and not self.approvals_missing()

    @cached_property
    def body(self) -> api.Plan | None:
        data = PlanBody.objects.filter(plan=self).values_list("data", flat=True).first()
        return api.Plan.model_validate(data) if data else None

    @property
    def analysis(self) -> Analysis:
        return analysis_of(self.body)

    @cached_property
    def estimate(self) -> api.Estimate | None:
        data = PlanBody.objects.filter(plan=self).values_list("estimate", flat=True).first()
        return api.Estimate.model_validate(data) if data else None


def state_label(state: str, spec_may_differ: bool) -> str:
    """An edit that writes nothing to AWS is still a change."""
    if state == Plan.State.EMPTY and spec_may_differ:
        return "Nothing to apply"
    return str(dict(Plan.State.choices).get(state, state))


class PlanBody(models.Model):
    """A plan's large values, kept apart so that lists never load them. Written once."""

    plan = models.OneToOneField(Plan, models.CASCADE, primary_key=True, related_name="+")
    data = models.JSONField()
    estimate = models.JSONField(null=True)

    def __str__(self) -> str:
        return str(self.plan)


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def current(self) -> "ApprovalQuerySet":
        return self.filter(withdrawn_at=None, void_reason="", expires_at__gt=timezone.now())


class Approval(models.Model):
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="approvals")
    approver = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    approver_name = models.CharField(max_length=150)
    digest = models.CharField(max_length=64)
    confirmed = models.JSONField(default=list)  # the wording of each box that was ticked
    # False where the policy requires no approval, and an engineer confirmed the plan.
    independent = models.BooleanField(default=True)
    emergency = models.BooleanField(default=False, db_default=False)  # it then suffices alone
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    withdrawn_at = models.DateTimeField(null=True)
    void_reason = models.TextField(blank=True)  # kept, so that a role given back revives nothing

    objects = ApprovalQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.approver_name} approved {self.plan}"


class EmergencyQuerySet(models.QuerySet["Emergency"]):
    def unreviewed_for(self, user: User) -> "EmergencyQuerySet":
        accounts = Account.objects.visible_to(user)
        return self.filter(reviewed_at=None, plan__cluster__account__in=accounts)


class Emergency(models.Model):
    """One person applied the plan alone. It is flagged until someone else has reviewed it."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="emergencies")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    user_name = models.CharField(max_length=150)
    reason = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    reviewer_name = models.CharField(max_length=150, blank=True)
    review = models.TextField(blank=True)
    reviewed_at = models.DateTimeField(null=True, db_index=True)

    objects = EmergencyQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"the emergency apply of {self.plan}"


class Comment(models.Model):
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="comments")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    author_name = models.CharField(max_length=150)
    text = models.TextField()
    address = models.TextField(blank=True)  # of the change that it is about
    asks_for_changes = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.text
