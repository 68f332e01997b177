"""Runs, which carry plans out, and their steps."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from clusters.models.accounts import Account
from clusters.models.clusters import Cluster
from clusters.models.plans import Plan


class RunQuerySet(models.QuerySet["Run"]):
    def visible_to(self, user: User) -> "RunQuerySet":
        return self.filter(cluster__account__in=Account.objects.visible_to(user))

    def active(self) -> "RunQuerySet":
        return self.filter(state__in=Run.ACTIVE)

    def that_wrote(self) -> "RunQuerySet":
        """A step that began may have taken effect, however it ended."""
        begun = Step.objects.filter(run=models.OuterRef("pk")).exclude(state=Step.State.PENDING)
        return self.filter(models.Exists(begun))

    def unresponsive(self) -> "RunQuerySet":
        """Heartbeats go by the database's clock, since the hosts' may differ."""
        return self.filter(state=Run.State.RUNNING, heartbeat_at__lt=Now() - Run.HEARTBEAT_TIMEOUT)


class Run(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        STOPPED = "stopped"
        INTERRUPTED = "interrupted"
        STALE = "stale"  # AWS resources changed after the approval; this run wrote nothing
        REFUSED = "refused"  # a rule no longer held, or another writer was at work; likewise

    ACTIVE = (State.QUEUED, State.RUNNING)
    HEARTBEAT_TIMEOUT = timedelta(seconds=90)  # after which its worker counts as dead

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="runs")
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="runs")
    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    resume = models.BooleanField(default=False)
    starter = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    starter_name = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    stop_requested = models.BooleanField(default=False)
    lease_holder = models.TextField(blank=True)  # while it waits for the lease in S3: who has that
    error = models.TextField(blank=True)  # why it ended, where no step says so
    warnings = models.JSONField(default=list)  # in words: those that the plan didn't have
    moved = models.JSONField(default=list)  # for a stale run: what differs, in words

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                "cluster", condition=models.Q(state__in=["queued", "running"]), name="one_live_run"
            )
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def is_unresponsive(self) -> bool:
        return Run.objects.unresponsive().contains(self)

    @property
    def duration(self) -> timedelta | None:
        return (self.ended_at or timezone.now()) - self.started_at if self.started_at else None

    @property
    def session_name(self) -> str:
        """Its RoleSessionName, which leads from CloudTrail back to here."""
        return f"sheerplan-run-{self.pk}"


class Step(models.Model):
    class State(models.TextChoices):
        PENDING = "pending", "Not started"
        RUNNING = "running"
        WAITING = "waiting"
        DONE = "done"
        FAILED = "failed"
        UNKNOWN = "unknown"  # under way when its run was interrupted

    run = models.ForeignKey(Run, models.PROTECT, related_name="steps")
    address = models.TextField()
    action = models.CharField(max_length=10)
    label = models.TextField()
    name = models.TextField()
    area = models.CharField(max_length=20)
    zone = models.TextField(blank=True)
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    detail = models.TextField(blank=True)  # what it waits for
    resource_id = models.TextField(blank=True)
    request_ids = models.JSONField(default=list)
    failure = models.JSONField(null=True)  # cause, code, message, fix, request_id
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint("run", "address", name="one_step_an_address")]

    def __str__(self) -> str:
        return f"{self.action} {self.label} {self.name}"

    @property
    def duration(self) -> timedelta | None:
        return (self.ended_at or timezone.now()) - self.started_at if self.started_at else None


class RunOutput(models.Model):
    """Lines that kops printed during a run, without any key."""

    MAX_ROWS = 5000  # of a run; what follows is dropped

    run = models.ForeignKey(Run, models.PROTECT, related_name="output")
    at = models.DateTimeField(default=timezone.now)
    text = models.TextField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.text
