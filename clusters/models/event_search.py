"""Finding events by a word, a resource ID or a CIDR, among millions.

On PostgreSQL the indexes of the migration `fill_listings` serve these very expressions.
"""

from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.lookups import Contains

from clusters.models.events import Event

RECENT = 5000  # events that are read in order, before the indexes are asked
# Newest first, in a way that no index serves. Given the choice, PostgreSQL would read the whole
# history backwards in the hope of early matches.
SORTED_AFTERWARDS = (F("pk") + 0).desc()


class HasWord(Contains):
    """For words that each have a space on either side."""

    def process_rhs(self, compiler: Any, connection: Any) -> Any:
        return Contains(self.lhs, f" {self.rhs} ").process_rhs(compiler, connection)

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        words, params = compiler.compile(self.lhs)
        return f"string_to_array({words}, ' ') @> ARRAY[%s]", [*params, self.rhs]


def _mention(text: str) -> Q:
    fields = ("text", "details__reason", "details__risks")
    anywhere = Q.create([(f"{field}__icontains", text) for field in fields], Q.OR)
    return anywhere | Q(HasWord(F("terms"), text.lower()))


def _same_change(text: str) -> Q:
    return Q(plan_id__in=Event.objects.filter(_mention(text)).values("plan_id"))


def matching(events: QuerySet[Event], text: str) -> QuerySet[Event]:
    """Those that mention the text, or belong to a change of which any event does."""
    ids = events.order_by().values("pk")
    return Event.objects.filter(
        pk__in=ids.filter(_mention(text)).union(ids.filter(_same_change(text)))
    )


def newest_matching(events: QuerySet[Event], text: str, count: int) -> QuerySet[Event]:
    """The first `count` of `matching`, without finding all the others."""
    ids = events.values_list("pk", flat=True)
    # A common word fills the page from the latest events. The indexes find a rare one.
    found = list(ids.filter(_mention(text), pk__gt=(ids.first() or 0) - RECENT)[:count])
    if len(found) < count:
        found = list(ids.filter(_mention(text)).order_by(SORTED_AFTERWARDS)[:count])
    stretch = ids.filter(pk__gt=found[-1]) if len(found) == count else ids
    found += stretch.filter(_same_change(text)).order_by(SORTED_AFTERWARDS)[:count]
    return Event.objects.filter(pk__in=sorted(set(found))[-count:])
