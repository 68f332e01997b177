"""The audit history. Triggers refuse any change to a row; see the migration `append_only`."""

import hashlib
import json
from datetime import UTC

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from clusters.models.accounts import Account

# What each version of the chain hashes. A released version never changes.
HASHED = {
    1: (
        "version",
        "previous",
        "action",
        "result",
        "text",
        "actor_id",
        "actor_name",
        "token_name",
        "account_id",
        "account_name",
        "cluster_id",
        "cluster_name",
        "plan_id",
        "run_id",
        "details",
        "terms",
    )
}
FIRST = "0" * 64


class EventQuerySet(models.QuerySet["Event"]):
    def visible_to(self, user: User) -> "EventQuerySet":
        """Events of no account, such as sign-ins, show to whoever caused them, and to auditors
        if that was Sheerplan, an administrator or someone with a role in an audited account."""
        if user.is_superuser:
            return self.all()
        actors = models.Q(actor_id=user.pk)
        if audited := list(user.grants.filter(role="auditor").values_list("account", flat=True)):
            people = models.Q(grants__account__in=audited) | models.Q(is_superuser=True)
            actors |= models.Q(actor_id__in=User.objects.filter(people).values("pk"))
            actors |= models.Q(actor_id=None)
        general = models.Q(account_id=None) & actors
        accounts = Account.objects.visible_to(user).values("pk")
        return self.filter(models.Q(account_id__in=accounts) | general)


class Event(models.Model):
    """Holds copies and no foreign keys, so that it outlives the cluster and the user."""

    class Result(models.TextChoices):
        OK = "ok", "Done"
        REFUSED = "refused"
        FAILED = "failed"

    version = models.PositiveSmallIntegerField(default=max(HASHED))
    at = models.DateTimeField(default=timezone.now, db_index=True)
    action = models.CharField(max_length=40, db_index=True)
    result = models.CharField(max_length=10, choices=Result, default=Result.OK)
    text = models.TextField()  # a sentence that lacks its subject: "approved plan 4"
    actor_id = models.BigIntegerField(null=True)
    actor_name = models.CharField(max_length=150, db_index=True)
    token_name = models.CharField(max_length=60, blank=True)
    account_id = models.BigIntegerField(null=True, db_index=True)
    account_name = models.CharField(max_length=63, blank=True)
    cluster_id = models.BigIntegerField(null=True, db_index=True)
    cluster_name = models.CharField(max_length=253, blank=True, db_index=True)
    plan_id = models.BigIntegerField(null=True, db_index=True)
    run_id = models.BigIntegerField(null=True)
    details = models.JSONField(default=dict)
    terms = models.TextField(blank=True)  # the resource IDs and CIDRs that it touched
    previous = models.CharField(max_length=64, unique=True)  # so the chain can't fork
    hash = models.CharField(max_length=64)

    objects = EventQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.actor_name} {self.text}"

    def hashed(self) -> dict[str, object]:
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        return {"at": at} | {name: getattr(self, name) for name in HASHED[self.version]}

    def work_out_hash(self) -> str:
        text = json.dumps(self.hashed(), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def exported(self) -> dict[str, object]:
        return {"id": self.pk, **self.hashed(), "hash": self.hash}
