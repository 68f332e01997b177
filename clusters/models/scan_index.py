"""Scans as rows, so that pages can filter a fleet's resources without reading every inventory.

All of it follows from `Scan.data`, and is written only by `inventory.scan_index`.
"""

from django.db import models

from clusters.models.accounts import Scan


class ScanSummary(models.Model):
    """A scan's totals."""

    scan = models.OneToOneField(Scan, models.CASCADE, primary_key=True, related_name="summary")
    vpcs = models.PositiveIntegerField()
    resources = models.PositiveIntegerField()
    flagged = models.PositiveIntegerField()
    clusters = models.JSONField()  # the names that tags give
    owners = models.JSONField()  # those of them that own something
    unread = models.JSONField()  # a message and a fix for each read that was denied
    sha256 = models.CharField(max_length=64)  # of its rows, which most scans leave as they are

    def __str__(self) -> str:
        return str(self.scan)

    @property
    def vpcs_known(self) -> bool:
        """The VPCs are read all at once, so a read that fails leaves none."""
        return bool(self.vpcs) or not self.unread


class TaggedResource(models.Model):
    """A resource that carries a cluster's tag."""

    scan = models.ForeignKey(Scan, models.CASCADE, related_name="tagged")
    label = models.TextField()
    name = models.TextField()
    aws_id = models.TextField()
    legacy_cluster = models.TextField(blank=True)
    flags = models.JSONField()  # what needs attention, in words
    flagged = models.BooleanField()
    deleted_by_destroy = models.BooleanField()  # of any of its clusters
    sharers = models.PositiveIntegerField()  # how many clusters have tagged it
    cluster = models.TextField(blank=True)  # its owner, or else the first of them
    text = models.TextField()  # what a filter looks through, in lower case

    class Meta:
        ordering = ["-flagged", "-sharers", "cluster", "label", "name", "id"]
        indexes = [
            models.Index(
                fields=["-flagged", "-sharers", "cluster", "label", "name", "id", "scan"],
                name="tagged_in_order",
            )
        ]

    def __str__(self) -> str:
        return f"{self.label} {self.name}"


class ClusterTag(models.Model):
    """One cluster's tag on a resource."""

    resource = models.ForeignKey(TaggedResource, models.CASCADE, related_name="cluster_tags")
    cluster = models.TextField(db_index=True)
    ownership = models.CharField(max_length=10)
    made_by = models.CharField(max_length=20)
    deleted_by_destroy = models.BooleanField()
    reason = models.TextField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.ownership} by {self.cluster}"


class VpcCidr(models.Model):
    """One IPv4 CIDR block of a VPC."""

    scan = models.ForeignKey(Scan, models.CASCADE, related_name="ranges")
    vpc_id = models.TextField()
    name = models.TextField()
    start = models.BigIntegerField()
    prefix = models.PositiveSmallIntegerField()
    foreign = models.BooleanField()  # another account shares the VPC
    subnets = models.JSONField()  # the cidr, name, id, zone and clusters of each
    free_addresses = models.JSONField(default=dict)  # by subnet ID, as AWS counts them
    text = models.TextField()  # what a filter looks through, in lower case

    def __str__(self) -> str:
        return self.name
