from django.db import models
from django.utils import timezone


class Notice(models.Model):
    """The sending of one event's notice."""

    event_id = models.BigIntegerField(primary_key=True)
    delivered = models.JSONField(default=list)  # the channels that took it
    tries = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # of the next try

    def __str__(self) -> str:
        return f"the notice of event {self.event_id}"
