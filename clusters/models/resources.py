"""What each cluster has and uses: the preview of its destroy, and its resources as rows."""

from functools import cached_property
from urllib.parse import urlencode

from django.db import models
from django.urls import reverse

from clusters.models.clusters import Cluster
from planner import api


class DestroyPreview(models.Model):
    """A destroy plan that nobody asked to apply."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    data = models.JSONField(null=True)
    error = models.TextField(blank=True)  # why there is no data
    requested_at = models.DateTimeField(null=True)  # set while a read waits or runs
    read_at = models.DateTimeField(null=True)
    tagged_sha256 = models.CharField(max_length=64, blank=True)  # of what the last scan saw of it

    def __str__(self) -> str:
        return str(self.cluster)

    @property
    def is_current(self) -> bool:
        """Whether it was read since the cluster last changed."""
        changed_at = self.cluster.changed_at
        return self.read_at is not None and (changed_at is None or changed_at <= self.read_at)

    @cached_property
    def plan(self) -> api.Plan | None:
        return api.Plan.model_validate(self.data) if self.is_current and self.data else None

    @property
    def deletes(self) -> int | None:
        return sum(item.action == "delete" for item in self.plan.changes) if self.plan else None


class ClusterResource(models.Model):
    """Something that a cluster's pages show. Only `inventory.resource_index` writes these."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="resources")
    label = models.TextField()
    name = models.TextField()
    aws_id = models.TextField(blank=True, db_index=True)
    tab = models.CharField(max_length=20)  # of the cluster's page
    address = models.TextField(blank=True)
    ownership = models.CharField(max_length=10, blank=True)
    made_by = models.CharField(max_length=20, blank=True)
    in_preview = models.BooleanField(default=False)
    deleted_by_destroy = models.BooleanField(null=True)  # unknown without a preview
    reason = models.TextField(blank=True)
    # What a search looks through, in lower case: its own names, and the values of its fields.
    text = models.TextField()
    values_text = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.label} {self.name}"

    def get_absolute_url(self) -> str:
        query = {"tab": self.tab} | ({"resource": self.address} if self.address else {})
        return f"{reverse('cluster', args=[self.cluster_id])}?{urlencode(query)}"


class OpenPort(models.Model):
    """Traffic that reaches a cluster from the internet. Only `inventory.open_ports` writes it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="open_ports")
    source = models.TextField()  # a CIDR block or a prefix list
    anywhere = models.BooleanField()
    traffic = models.TextField()
    # None for a protocol without ports.
    from_port = models.IntegerField(null=True)
    to_port = models.IntegerField(null=True)
    targets = models.TextField()  # separated by spaces
    in_manifest = models.BooleanField()

    class Meta:
        ordering = ["-anywhere", "in_manifest", "pk"]

    def __str__(self) -> str:
        return f"{self.traffic} from {self.source}"
