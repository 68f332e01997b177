"""Address space that is in use outside the connected accounts."""

from ipaddress import IPv4Network

from django.db import models
from django.utils import timezone

OVERLAPS_RESERVED = "overlaps-reserved-cidr"


class ReservedCidr(models.Model):
    """A CIDR block of an office or another cloud. It is reserved in every account."""

    cidr = models.CharField(max_length=18, unique=True)
    name = models.CharField(max_length=100)
    created_by_name = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.cidr} for “{self.name}”"

    @property
    def network(self) -> IPv4Network:
        return IPv4Network(self.cidr)
