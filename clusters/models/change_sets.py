"""One change over many clusters: an ordinary plan for each, and the order of their runs."""

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from clusters.models.accounts import Account
from clusters.models.clusters import Cluster
from clusters.models.plans import Plan
from clusters.queue import enqueue


class ChangeSetQuerySet(models.QuerySet["ChangeSet"]):
    def visible_to(self, user: User) -> "ChangeSetQuerySet":
        return self.filter(pk__in=Member.objects.visible_to(user).values("change_set"))


class ChangeSet(models.Model):
    class State(models.TextChoices):
        OPEN = "open", "Not started"
        RUNNING = "running", "Applying"
        PAUSED = "paused", "Waits for a person"
        HALTED = "halted"
        STOPPED = "stopped"
        DONE = "done"
        WITHDRAWN = "withdrawn"

    ENDED = (State.DONE, State.WITHDRAWN)
    FOLLOWED = (State.RUNNING, State.HALTED, State.STOPPED)  # its runs may still end

    title = models.TextField()
    edit = models.JSONField()  # a `FleetEdit`
    reason = models.TextField()
    key = models.CharField(max_length=64, unique=True)  # of its form, against a double click
    requester_name = models.CharField(max_length=150)
    state = models.CharField(max_length=20, choices=State, default=State.OPEN)
    announced = models.BooleanField(default=False)  # whether its review was asked for
    starter = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    at_once = models.PositiveSmallIntegerField(default=2)
    gates = models.JSONField(default=list)  # the stages that still wait for a person
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    objects = ChangeSetQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"change set {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("change-set", args=[self.pk])


class MemberQuerySet(models.QuerySet["Member"]):
    def visible_to(self, user: User) -> "MemberQuerySet":
        return self.filter(cluster__account__in=Account.objects.visible_to(user))

    def in_unended_set(self) -> "MemberQuerySet":
        return self.filter(skipped=False).exclude(change_set__state__in=ChangeSet.ENDED)

    def loaded(self) -> list["Member"]:
        """In a fixed number of queries. Each plan shares its member's cluster."""
        members = list(self.select_related("cluster", "plan").prefetch_related("cluster__account"))
        for member in members:
            member.plan.cluster = member.cluster
        return members


class Member(models.Model):
    """A cluster of a change set, and the plan that it has there now."""

    change_set = models.ForeignKey(ChangeSet, models.PROTECT, related_name="members")
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    plan = models.OneToOneField(Plan, models.PROTECT, related_name="member")
    stage = models.PositiveSmallIntegerField()
    skipped = models.BooleanField(default=False)
    problem = models.TextField(blank=True)  # with which it halted the set
    health_before = models.CharField(max_length=20, blank=True)
    health = models.CharField(max_length=20, blank=True)  # after its run; empty until checked

    objects = MemberQuerySet.as_manager()

    class Meta:
        ordering = ["stage", "cluster__name", "pk"]
        constraints = [models.UniqueConstraint("change_set", "cluster", name="one_member")]

    def __str__(self) -> str:
        return f"{self.cluster} in {self.change_set}"

    @property
    def is_applied(self) -> bool:
        return self.plan.state in (Plan.State.APPLIED, Plan.State.EMPTY)

    @property
    def is_lapsed(self) -> bool:
        """Whether it needs a new plan."""
        expired = self.plan.is_open and not self.plan.is_pending
        return not self.skipped and (self.plan.state in Plan.LAPSED or expired)

    @property
    def is_under_way(self) -> bool:
        return self.plan.state == Plan.State.APPLYING or self.plan.waits_for_kops

    @property
    def is_finished(self) -> bool:
        checked = self.is_applied and bool(self.health) and not self.problem
        return self.skipped or checked or bool(self.cluster.removed_at)


def wake_change_sets(cluster_id: int) -> None:
    """After news of a cluster. Without this, they would wait for the next sweep."""
    begun = Member.objects.filter(cluster=cluster_id, change_set__state__in=ChangeSet.FOLLOWED)
    for pk in begun.values_list("change_set", flat=True):
        enqueue("advance_change_set", pk)


def waits_for_its_stage(plan: Plan) -> str:
    """Why nobody else may start it; empty if they may."""
    if plan.state in Plan.WAITING and Member.objects.filter(plan=plan).in_unended_set().exists():
        return "Its change set starts this plan, in its stage and its change window."
    return ""


def is_in_running_set(plan: Plan) -> bool:
    """The set then sends one notification in place of the plan's own."""
    return Member.objects.filter(plan=plan, change_set__state=ChangeSet.State.RUNNING).exists()
