"""What a manifest would do, for a pull request. It is no revision and no plan."""

from datetime import datetime, timedelta
from functools import cached_property

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from clusters.models.accounts import Account
from clusters.models.clusters import Cluster, Revision
from clusters.models.guardrails import PlanFacts, Violation
from planner import api


class PreviewQuerySet(models.QuerySet["Preview"]):
    def visible_to(self, user: User) -> "PreviewQuerySet":
        unexpired = self.filter(created_at__gt=timezone.now() - Preview.KEPT)
        return unexpired.filter(account__in=Account.objects.visible_to(user))


class Preview(models.Model):
    KEPT = timedelta(days=7)

    class State(models.TextChoices):
        PLANNING = "planning"
        PREVIEWED = "previewed", "Preview"
        BLOCKED = "blocked"
        ERROR = "error", "Not planned"

    account = models.ForeignKey(Account, models.CASCADE, related_name="previews")
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="previews")
    base = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=253)
    manifest = models.TextField()
    reason = models.TextField()
    requester_name = models.CharField(max_length=150)
    git = models.JSONField(null=True)
    undoes = models.TextField(blank=True)  # why submitting it would be refused
    state = models.CharField(max_length=20, choices=State, default=State.PLANNING)
    error = models.TextField(blank=True)
    body_data = models.JSONField(null=True)
    estimate_data = models.JSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects = PreviewQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"preview {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("preview", args=[self.pk])

    @property
    def expires_at(self) -> datetime:
        return self.created_at + self.KEPT

    @property
    def sources(self) -> list[api.Source]:
        return [api.Source("cluster.yaml", self.manifest.encode())]

    @cached_property
    def body(self) -> api.Plan | None:
        return api.Plan.model_validate(self.body_data) if self.body_data else None

    @property
    def estimate(self) -> api.Estimate | None:
        return api.Estimate.model_validate(self.estimate_data) if self.estimate_data else None

    @property
    def violations(self) -> list[Violation]:
        if not (self.body and self.state == self.State.PREVIEWED):
            return []
        facts = PlanFacts.of(self.body, self.estimate, self.manifest, self.created_at.date())
        return self.account.guardrails.violations(facts, self.reason)
