"""What jobs learn from running clusters. No key or token is ever among it."""

from datetime import timedelta
from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from clusters.models.clusters import Cluster
from planner import api


class HealthCheck(models.Model):
    """A cluster's last health check."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    data = models.JSONField(null=True)
    requested_at = models.DateTimeField(null=True)  # set while a check waits or runs
    checked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return str(self.cluster)

    @cached_property
    def health(self) -> api.Health | None:
        return api.Health.model_validate(self.data) if self.data else None

    @property
    def nodes(self) -> list[api.Node]:
        """Those in trouble first."""
        nodes = self.health.nodes if self.health else ()
        return sorted(nodes, key=lambda n: not (n.report or n.state in ("missing", "not ready")))

    @property
    def state(self) -> str:
        """A result that the schedule has failed to renew no longer counts."""
        recent = timezone.now() - 2 * settings.DRIFT_INTERVAL
        fresh = self.checked_at is not None and self.checked_at > recent
        return self.health.state if self.health and fresh else "not checked"


class Kubeconfig(models.Model):
    """A request for one. The private key stays in the requester's browser until the download."""

    KEPT = timedelta(minutes=10)

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="kubeconfigs")
    owner = models.ForeignKey(User, models.CASCADE, related_name="kubeconfigs")
    public_key = models.TextField()
    data = models.JSONField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"a kubeconfig for {self.cluster}"

    def get_absolute_url(self) -> str:
        return reverse("kubeconfig", args=[self.pk])

    @property
    def credential(self) -> api.Credential | None:
        return api.Credential.model_validate(self.data) if self.data else None
