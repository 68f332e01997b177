"""The audit log. Triggers refuse any change to a row; see the migration `append_only`."""

import hashlib
import json
from datetime import UTC

from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Upper
from django.urls import reverse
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
        """Events of no account, such as sign-ins, show to whoever caused them and to auditors
        in their `Audience`."""
        if user.is_superuser:
            return self.all()
        # Lists of IDs, since from a subquery the database can't tell which index would pay.
        grants = list(user.grants.values_list("account", "role"))
        shown = models.Q(actor_id=user.pk)
        if audited := [account for account, role in grants if role == Role.AUDITOR]:
            theirs = models.Q(account_id__in=audited) | models.Q(every_account=True)
            audience = Audience.objects.filter(theirs, event=models.OuterRef("pk"))
            shown |= models.Q(models.Exists(audience))
        general = models.Q(account_id=None) & shown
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

    unreadable: tuple[str, ...] = ()  # the fields that `audit.reading` had to leave empty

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

    def get_absolute_url(self) -> str:
        return f"{reverse('audit')}?before={self.pk + 1}#event-{self.pk}"

    def hashed(self) -> dict[str, object]:
        at = self.at and self.at.astimezone(UTC).isoformat(timespec="microseconds")
        names = HASHED_FIELDS.get(self.version, HASHED_FIELDS[max(HASHED_FIELDS)])
        return {"at": at} | {name: getattr(self, name) for name in names}

    def compute_hash(self) -> str:
        text = json.dumps(self.hashed(), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def exported(self) -> dict[str, object]:
        fields = {"id": self.pk, **self.hashed(), "hash": self.hash}
        return fields | {"unreadable": list(self.unreadable)} if self.unreadable else fields


class Audience(models.Model):
    """An account whose auditors see an event about a user; see `audit.audience`."""

    event = models.ForeignKey(
        Event, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    user_id = models.BigIntegerField(null=True)
    account_id = models.BigIntegerField(null=True)  # none if the user had never had a role
    every_account = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint("event", "account_id", name="one_audience")]
        indexes = [models.Index("user_id", "account_id", name="audiences_of_a_user")]

    def __str__(self) -> str:
        return f"the audience of event {self.event_id}"


class Verification(models.Model):
    """How the latest check of the whole hash chain ended. There is at most one row."""

    at = models.DateTimeField()
    count = models.PositiveBigIntegerField()  # of the verified events
    failed_event_id = models.BigIntegerField(null=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.problem or f"{self.count} events are verified"


class Notification(models.Model):
    """The delivery of one event by email and webhook."""

    event_id = models.BigIntegerField(primary_key=True)
    delivered = models.JSONField(default=list)  # the channels that took it
    tries = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # of the next try

    def __str__(self) -> str:
        return f"the notification of event {self.event_id}"
