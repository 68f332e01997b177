"""Reading events whatever their rows hold, since whoever drops the triggers can store anything."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from django.db import DataError, OperationalError
from django.db.models import Field, QuerySet

from clusters.models import Event

BATCH = 200  # events in memory at once
# How drivers and fields fail on a value. SQLite's error for text that isn't UTF-8 is the last.
UNREADABLE = (ValueError, TypeError, OverflowError, RecursionError, DataError, OperationalError)

_FIELDS: "list[Field[Any, Any]]" = [f for f in Event._meta.fields if not f.primary_key]
_TYPES = {"at": datetime, "details": dict, "version": int} | {
    field.name: int | None for field in _FIELDS if field.null
}


def read(events: QuerySet[Event]) -> list[Event]:
    """A field that can't be read is left empty, and is named in the event's `unreadable`."""
    try:
        found = list(events.all())
    except UNREADABLE:
        found = [_field_by_field(pk) for pk in list(events.values_list("pk", flat=True))]
    for event in found:
        for field in _FIELDS:
            if field.name in vars(event) and not _fits(field.name, getattr(event, field.name)):
                _blank(event, field.name)
    return found


def in_batches(events: QuerySet[Event], most: int | None = None) -> Iterator[list[Event]]:
    """Oldest first. Only IDs go through the cursor, since PostgreSQL copies all that one holds."""
    ids = events.order_by("pk").values_list("pk", flat=True)[:most].iterator()
    while batch := list(islice(ids, BATCH)):
        yield read(Event.objects.filter(pk__in=batch).order_by("pk"))


def _field_by_field(pk: int) -> Event:
    row = Event.objects.filter(pk=pk)
    try:
        return row.get()
    except UNREADABLE:
        event = row.only("pk").get()  # this fails too if the database is down
    for field in _FIELDS:
        try:
            setattr(event, field.name, row.values_list(field.name, flat=True).get())
        except UNREADABLE:
            setattr(event, field.name, NotImplemented)
    return event


def _fits(name: str, value: Any) -> bool:
    if not isinstance(value, _TYPES.get(name, str)):
        return False
    try:
        if isinstance(value, datetime):
            value.astimezone(UTC)
        elif name == "details" and value:
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except UNREADABLE:
        return False
    return True


def _blank(event: Event, name: str) -> None:
    setattr(event, name, {} if name == "details" else None if name in _TYPES else "")
    event.unreadable += (name,)
