"""Clusters, the revisions of their manifests, and their state in AWS."""

from functools import cached_property
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from clusters.models.accounts import Account
from planner import api


class AppliedBy(models.TextChoices):
    SHEERPLAN = "sheerplan"
    KOPS = "kops", "kops"  # someone else runs it
    KOPS_JOB = "kops-job", "kops, run by Sheerplan"


class ClusterQuerySet(models.QuerySet["Cluster"]):
    def visible_to(self, user: User) -> "ClusterQuerySet":
        return self.filter(account__in=Account.objects.visible_to(user))

    def listed(self) -> "ClusterQuerySet":
        """A removed cluster keeps its row, for the evidence pages of its changes."""
        return self.filter(removed_at=None)


class Cluster(models.Model):
    class State(models.TextChoices):
        NEW = "new", "Not built"
        PARTIAL = "partial", "Partly applied"
        LIVE = "live", "Built"
        DESTROYED = "destroyed"

    # `sync_state`, for the database to filter and sort by.
    SYNC_STATE = models.Case(
        models.When(removed_at__isnull=False, then=models.Value("removed")),
        models.When(~models.Q(state=State.LIVE), then="state"),
        models.When(unapproved_since__isnull=False, then=models.Value("unapproved")),
        models.When(drift_count__gt=0, then=models.Value("drifted")),
        models.When(
            models.Q(stored__isnull=False)
            | models.Q(latest_plan__state="exported", latest_plan__ended_at=None),
            then=models.Value("unapplied"),
        ),
        models.When(check_error="", checked_at__isnull=False, then=models.Value("synced")),
        default=models.Value("unknown"),
    )

    account = models.ForeignKey(Account, models.PROTECT, related_name="clusters")
    name = models.CharField(max_length=253)
    region = models.CharField(max_length=40, blank=True)
    state = models.CharField(max_length=20, choices=State, default=State.NEW)
    # Who built it decides whose keys and layout it has. Who applies it picks its edits' backend.
    built_by_kops = models.BooleanField(default=False)
    applied_by = models.CharField(max_length=20, choices=AppliedBy, default=AppliedBy.SHEERPLAN)
    protected = models.BooleanField(default=False)
    # Set while it is managed in Git: the manifest's path in its repository, and a page of that.
    git_path = models.CharField(max_length=500, blank=True, db_default="")
    git_url = models.URLField(max_length=2000, blank=True, db_default="")
    # What an edit starts from, and what the account was last brought to.
    head = models.ForeignKey("Revision", models.PROTECT, null=True, related_name="+")
    applied = models.ForeignKey("Revision", models.PROTECT, null=True, related_name="+")
    # An approved revision that kops' state store holds, and that isn't known to be applied.
    stored = models.ForeignKey("Revision", models.PROTECT, null=True, related_name="+")
    latest_plan = models.ForeignKey("Plan", models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(null=True)
    removed_at = models.DateTimeField(null=True)

    check_requested_at = models.DateTimeField(null=True)  # set while a drift check waits or runs
    checked_at = models.DateTimeField(null=True)
    check_error = models.TextField(blank=True)
    drift_count = models.PositiveIntegerField(default=0)
    # Set while kops' state store holds something that no approval covers.
    unapproved_since = models.DateTimeField(null=True)
    unapproved_settings = models.JSONField(default=list, db_default=[])

    # Copied from the latest snapshot, for lists.
    kubernetes_version = models.TextField(blank=True)
    next_version = models.TextField(blank=True, db_default="")  # while instances are replaced
    instance_count = models.PositiveIntegerField(null=True)
    old_instance_count = models.PositiveIntegerField(null=True)
    vpc_id = models.TextField(blank=True)
    pod_range = models.TextField(blank=True)
    service_range = models.TextField(blank=True)
    nodes_min = models.BigIntegerField(null=True)
    nodes_max = models.BigIntegerField(null=True)
    access_read_at = models.DateTimeField(null=True)  # until then, its `open_ports` are unknown
    unread_security_groups = models.JSONField(default=list)

    objects = ClusterQuerySet.as_manager()

    class Meta:
        ordering = ["name", "pk"]
        constraints = [
            models.UniqueConstraint(
                "account", "name", condition=models.Q(removed_at=None), name="one_cluster_a_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("cluster", args=[self.pk])

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        super().refresh_from_db(*args, **kwargs)
        for cached in ("latest_snapshot", "baseline"):
            vars(self).pop(cached, None)

    @property
    def built(self) -> bool:
        return self.state in (self.State.PARTIAL, self.State.LIVE)

    @property
    def version_has_ended(self) -> bool:
        return api.has_ended(self.kubernetes_version, timezone.localdate())

    @property
    def base(self) -> "Revision | None":
        """What the next edit is compared with."""
        return self.stored or self.applied

    @property
    def sources(self) -> list[api.Source]:
        """The manifest that its instances were most likely launched from."""
        revision = self.applied or self.head
        return revision.sources if revision else []

    @property
    def sync_state(self) -> str:
        """Whether it matches its revision."""
        if self.removed_at:
            return "removed"
        if self.state != self.State.LIVE:
            return self.state
        if self.unapproved_since:
            return "unapproved"
        if self.drift_count:
            return "drifted"
        if self.built_by_kops and (
            self.stored_id or (self.latest_plan and self.latest_plan.waits_for_kops)
        ):
            return "unapplied"
        return "unknown" if self.check_error or not self.checked_at else "synced"

    @cached_property
    def latest_snapshot(self) -> api.Plan | None:
        """Its resources and endpoints as last read; as planned, until it is built."""
        data = Snapshot.objects.filter(cluster=self).values_list("latest", flat=True).first()
        return api.Plan.model_validate(data) if data else None

    @property
    def outputs(self) -> "api.Outputs | None":
        body = self.latest_snapshot if self.state == self.State.LIVE else None
        return api.outputs(body) if body else None

    @cached_property
    def baseline(self) -> api.Plan | None:
        """The last plan that was applied or found empty, against which drift is detected."""
        data = Snapshot.objects.filter(cluster=self).values_list("baseline", flat=True).first()
        return api.Plan.model_validate(data) if data else None


class Snapshot(models.Model):
    """A cluster's large values, kept apart so that lists never load them."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True)
    latest = models.JSONField()
    baseline = models.JSONField(null=True)

    def __str__(self) -> str:
        return str(self.cluster)


class Revision(models.Model):
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    manifest = models.TextField()
    reason = models.TextField()
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    author_name = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)
    applied_at = models.DateTimeField(null=True)
    in_git = models.BooleanField(default=False, db_default=False)  # Git has submitted this text

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint("cluster", "number", name="one_revision_a_number")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @property
    def sources(self) -> list[api.Source]:
        return [api.Source("cluster.yaml", self.manifest.encode())]


class RevisionFields(models.Model):
    """A line `field=value` for each value of a revision, for the fleet's columns and search."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="+")
    text = models.TextField()

    def __str__(self) -> str:
        return str(self.revision)


class Draft(models.Model):
    """Work in the wizard or the editor that its owner hasn't submitted."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="drafts")
    account = models.ForeignKey(Account, models.CASCADE, null=True, related_name="+")
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="drafts")
    base = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    name = models.TextField(blank=True)
    manifest = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    form = models.JSONField(default=dict)  # as typed, so that invalid input is kept too
    # The number of the cluster's latest revision, as far as the owner has been shown it.
    seen_revision = models.PositiveIntegerField(null=True)
    pages = models.JSONField(default=list, db_default=[])  # what each open page last sent
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-updated_at"]

    def __str__(self) -> str:
        return self.name or "Unnamed cluster"

    def get_absolute_url(self) -> str:
        return reverse("design", args=[self.pk])


class ClosedDraft(models.Model):
    """What became of a draft, for the pages that still show it. It has that draft's ID."""

    id = models.BigIntegerField(primary_key=True)
    owner = models.ForeignKey(User, models.CASCADE, related_name="closed_drafts")
    key = models.CharField(max_length=64)
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="+")
    plan = models.ForeignKey("Plan", models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return f"was submitted as {self.plan}" if self.plan else "was discarded"


class Drift(models.Model):
    """One resource that differs from the applied revision, or that someone else added."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="drift")
    address = models.TextField()
    data = models.JSONField()
    first_seen = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["first_seen", "address"]
        constraints = [models.UniqueConstraint("cluster", "address", name="one_drift_an_address")]

    def __str__(self) -> str:
        return self.address

    @cached_property
    def item(self) -> api.Item:
        """The change that would revert it: a field's `before` is found, its `after` expected.

        What someone else added has no action, since Sheerplan leaves it.
        """
        return api.Item.model_validate(self.data)
