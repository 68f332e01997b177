"""A plan's verified events, and a tally of where its other rows agree with them."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import Exists, OuterRef

from clusters.audit import reading, verification
from clusters.models import Event

T = TypeVar("T")
NOT_RECORDED: Any = object()


class Sources:
    def __init__(self, plan: int) -> None:
        of_plan = Event.objects.filter(plan_id=plan).order_by("pk")
        self.events = reading.read(of_plan)
        # An event that was altered and hashed anew is no longer the one that the next follows.
        followed = Exists(Event.objects.filter(previous=OuterRef("hash")))
        loose = of_plan.filter(~followed, Exists(Event.objects.filter(pk__gt=OuterRef("pk"))))
        self.unverified = {
            *loose.values_list("pk", flat=True),
            *(event.pk for event in self.events if verification.fault(event)),
        }
        self.mismatches: dict[str, None] = {}  # as ordered sets
        self.not_covered: dict[str, None] = {}

    def done(self, *actions: str) -> list[Event]:
        """The verified events of these actions, without attempts that were refused."""
        return [
            event
            for event in self.events
            if event.action in actions
            and event.pk not in self.unverified
            and (event.result != Event.Result.REFUSED or event.action == "run")
        ]

    def copies(self, name: str) -> list[Any]:
        """Each value of the plan that an event copied, oldest first; see `audit.plan_details`."""
        verified = (event for event in self.events if event.pk not in self.unverified)
        copied = (event.details.get("plan", {}) for event in verified)
        return [each[name] for each in copied if name in each]

    def latest(self, name: str, otherwise: Any = NOT_RECORDED) -> Any:
        return [otherwise, *self.copies(name)][-1]

    def settle(self, what: str, stored: T, recorded: T) -> T:
        """The audit log's value, or the row's where the audit log has none."""
        if recorded is NOT_RECORDED:
            self.not_covered[what] = None
            return stored
        self.agrees(what, stored, recorded)
        return recorded

    def agrees(self, what: str, stored: object, recorded: object) -> bool:
        if stored != recorded:
            self.mismatches[what] = None
        return stored == recorded

    def load(self, what: str, rows: Callable[[], T], otherwise: T) -> T:
        """A row that can't be read isn't what was written."""
        try:
            return rows()
        except reading.UNREADABLE:
            self.mismatches[what] = None
            return otherwise
