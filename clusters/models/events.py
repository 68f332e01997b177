"""The audit log. Triggers refuse any change to a row; see the migration `append_only`."""

import hashlib
import json
from datetime import UTC

from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone

from clusters.models.accounts import Role

# What each version of the chain hashes. A released version never changes.
HASHED_FIELDS = {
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
GENESIS_HASH = "0" * 64


class EventQuerySet(models.QuerySet["Event"]):
    def visible_to(self, user: User) -> "EventQuerySet":
        """Events of no account, such as sign-ins, show to whoever caused them, and to auditors
        if that was Sheerplan, an administrator or someone with a role in an audited account."""
        if user.is_superuser:
            return self.all()
        # Lists of IDs, since from a subquery the database can't tell which index would pay.
        grants = list(user.grants.values_list("account", "role"))
        actors = models.Q(actor_id=user.pk)
        if audited := [account for account, role in grants if role == Role.AUDITOR]:
            users = models.Q(grants__account__in=audited) | models.Q(is_superuser=True)
            ids = set(User.objects.filter(users).values_list("pk", flat=True))
            actors = models.Q(actor_id__in=ids) | models.Q(actor_id=None)
        general = models.Q(account_id=None) & actors
        return self.filter(models.Q(account_id__in={account for account, _ in grants}) | general)


class Event(models.Model):
    """Holds copies and no foreign keys, so that it outlives the cluster and the user."""

    class Result(models.TextChoices):
        OK = "ok", "Done"
        REFUSED = "refused"
        FAILED = "failed"

    version = models.PositiveSmallIntegerField(default=max(HASHED_FIELDS))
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
        # Only add indexes here: altering a field would make SQLite rebuild the table.
        indexes = [
            models.Index("id", "at", name="events_by_date"),
            models.Index("cluster_name", "id", name="events_of_a_cluster"),
            models.Index(Upper("actor_name"), "id", name="events_of_a_person"),
            models.Index("actor_id", name="general_events", condition=models.Q(account_id=None)),
            models.Index("id", name="problem_events", condition=~models.Q(result="ok")),
        ]

    def __str__(self) -> str:
        return f"{self.actor_name} {self.text}"

    def hashed(self) -> dict[str, object]:
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        return {"at": at} | {name: getattr(self, name) for name in HASHED_FIELDS[self.version]}

    def compute_hash(self) -> str:
        text = json.dumps(self.hashed(), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def exported(self) -> dict[str, object]:
        return {"id": self.pk, **self.hashed(), "hash": self.hash}


class Notification(models.Model):
    """The delivery of one event by email and webhook."""

    event_id = models.BigIntegerField(primary_key=True)
    delivered = models.JSONField(default=list)  # the channels that took it
    tries = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # of the next try

    def __str__(self) -> str:
        return f"the notification of event {self.event_id}"
