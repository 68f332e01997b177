"""What the audit log shows of an event's details, which an altered row may hold in any shape."""

from collections.abc import Iterator
from typing import Any

from django import template
from django.template.defaultfilters import truncatechars

from clusters.models import Event

register = template.Library()


@register.filter
def detail_lines(event: Event) -> Iterator[str]:
    details = event.details
    if why := details.get("why"):
        yield str(why)
    if comment := details.get("comment"):
        yield f"“{comment}”"
    if settings := _texts(details.get("settings")):
        more = [f"and {len(settings) - 3} more"] if len(settings) > 3 else []
        yield "; ".join([truncatechars(setting, 120) for setting in settings[:3]] + more)
    yield from _texts(details.get("guardrails"))
    if risks := _texts(details.get("risks")):
        more = [f"And {len(risks) - 3} more."] if len(risks) > 3 else []
        yield " ".join([truncatechars(risk, 120) for risk in risks[:3]] + more)
    if names := _texts(details.get("resources")):
        yield ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
    if isinstance(changes := details.get("changes"), dict):
        for name, pair in changes.items():
            before, after, *_ = *_texts(pair), "", ""
            yield f"{name}: {f'{before} → ' if before else ''}{after or 'none'}"


def _texts(value: Any) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else []
