"""What is known of clusters that kops built, and of the edits that it applies."""

from functools import cached_property

from django.db import models
from django.utils import timezone

from clusters.models.clusters import Cluster
from clusters.models.plans import Plan
from planner import api


class KopsReading(models.Model):
    """A cluster's state store and instances, as the last plan or drift check found them."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    data = models.JSONField()
    read_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"the state store of {self.cluster}"

    @classmethod
    def state_of(cls, cluster: Cluster) -> api.KopsState | None:
        """None unless the last attempt could read the specs."""
        reading = cls.objects.filter(cluster=cluster).first()
        return reading.state if reading and reading.state.files else None

    @cached_property
    def state(self) -> api.KopsState:
        return api.KopsState.model_validate(self.data)


class Rollout(models.Model):
    """How far kops has got with an approved plan. Each time is when a stage was first seen."""

    plan = models.OneToOneField(Plan, models.PROTECT, primary_key=True, related_name="+")
    followed = models.BooleanField(default=True)  # whether drift checks still look for a stage
    created_at = models.DateTimeField(default=timezone.now)
    checked_at = models.DateTimeField(null=True)  # when the store was last found as expected
    stored_at = models.DateTimeField(null=True)
    applied_at = models.DateTimeField(null=True)
    rolled_at = models.DateTimeField(null=True)
    waits_for = models.JSONField(default=list)  # why the next stage isn't reached, as sentences

    def __str__(self) -> str:
        return f"the rollout of {self.plan}"
