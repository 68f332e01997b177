"""Finding events by a word, a resource ID or a CIDR, among millions.

On PostgreSQL the indexes of the migration `fill_listings` serve these very expressions.
"""

from typing import Any

from django.db import connection
from django.db.models import BooleanField, F, Func, Q, QuerySet
from django.db.models.lookups import Contains

from clusters.models.events import Event

RECENT = 5000  # events that are read in order, before the indexes are asked
# Newest first, in a way that no index serves. Given the choice, PostgreSQL would read the whole
# audit log backwards in the hope of early matches.
SORTED_AFTERWARDS = (F("pk") + 0).desc()


class HasWord(Contains):
    """For words that each have a space on either side."""

    def process_rhs(self, compiler: Any, connection: Any) -> Any:
        return Contains(self.lhs, f" {self.rhs} ").process_rhs(compiler, connection)

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        words, params = compiler.compile(self.lhs)
        return f"string_to_array({words}, ' ') @> ARRAY[%s]", [*params, self.rhs]


def mentioning(text: str) -> Q:
    in_details = Q(details__reason__icontains=text) | Q(details__risks__icontains=text)
    if connection.vendor == "sqlite":  # where one row that isn't JSON would fail the query
        in_details = (
            Q(Func("details", function="JSON_VALID", output_field=BooleanField())) & in_details
        )
    return Q(text__icontains=text) | in_details | Q(HasWord(F("terms"), text.lower()))


def in_a_change_with(events: QuerySet[Event]) -> Q:
    return Q(plan_id__in=events.filter(plan_id__isnull=False).values("plan_id"))


def either(events: QuerySet[Event], one: Q, other: Q) -> QuerySet[Event]:
    """As a union, since an OR of these would be served by no index."""
    ids = events.order_by().values("pk")
    return Event.objects.filter(pk__in=ids.filter(one).union(ids.filter(other)))


def newest(events: QuerySet[Event], where: Q, count: int) -> list[int]:
    """IDs. What is common fills the count from the latest events; the indexes find what is rare."""
    ids = events.values_list("pk", flat=True)
    found = list(ids.filter(where, pk__gt=(ids.first() or 0) - RECENT)[:count])
    return found if len(found) == count else _by_index(events.filter(where), count)


def newest_of_either(events: QuerySet[Event], one: Q, other: Q, count: int) -> list[int]:
    """The IDs of the first `count` of `either`, without finding all the others."""
    found = newest(events, one, count)
    stretch = events.filter(pk__gt=found[-1]) if len(found) == count else events
    return sorted({*found, *_by_index(stretch.filter(other), count)})[-count:]


def _by_index(events: QuerySet[Event], count: int) -> list[int]:
    return list(events.order_by(SORTED_AFTERWARDS).values_list("pk", flat=True)[:count])
