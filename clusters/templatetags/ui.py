"""The small parts that every page is made of."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from html import escape

from django import template
from django.contrib.auth.models import User
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from lucide.templatetags.lucide import lucide

from clusters.models import Plan

register = template.Library()

NAVIGATION = (
    (
        "",
        (
            ("fleet", "Fleet", "boxes"),
            ("reviews", "Reviews", "clipboard-check"),
            ("change-sets", "Change sets", "layers"),
            ("addresses", "Address space", "chart-gantt"),
            ("ownership", "Ownership", "tags"),
            ("register", "Change register", "table-properties"),
            ("audit", "Audit log", "scroll-text"),
        ),
    ),
    (
        "Settings",
        (
            ("accounts", "Accounts", "cloud"),
            ("users", "Users", "users"),
            ("tokens", "API tokens", "key-round"),
        ),
    ),
)
TONE_ICONS = {
    "ok": "circle-check",
    "success": "circle-check",
    "warning": "triangle-alert",
    "error": "circle-x",
}


@register.filter
def sidebar(section: str, user: User) -> str:
    """A filter, since only a filter can be handed the text of a page's `section` block."""
    return _sidebar(section.strip(), Plan.objects.to_review_by(user).count())


@lru_cache(maxsize=256)
def _sidebar(section: str, reviews: int) -> str:
    context = {"section": section, "navigation": NAVIGATION, "reviews": reviews}
    return render_to_string("parts/sidebar.html", context)


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    return mark_safe(lucide(name, size=16, aria_hidden="true", **{"class": "icon"}))


@register.simple_tag
def tone_icon(tone: str) -> SafeString:
    return icon(TONE_ICONS.get(tone, "info"))


@register.simple_tag
@lru_cache(maxsize=1024, typed=True)
def badge(text: str, tone: str = "neutral", symbol: str = "") -> SafeString:
    return format_html('<span class="badge {}">{}{}</span>', tone, symbol and icon(symbol), text)


@register.simple_tag
@lru_cache(maxsize=1024, typed=True)
def action(name: str, count: int | None = None) -> SafeString:
    text = name.capitalize() if count is None else f"{count} to {name}"
    return format_html('<span class="action {}">{}</span>', name, text)


@register.simple_tag
def copy(text: str, limit: int = 0) -> SafeString:
    html = '<button type="button" class="copy" data-copy="{0}" title="Copy {0}">{1}</button>'
    return format_html(html, text, middle(text, limit) if limit else text)


@register.simple_tag(takes_context=True)
def page_link(context: template.RequestContext, name: str, number: int) -> str:
    """This address with another page of one of its lists."""
    query = context.request.GET.copy()
    query[name or "page"] = str(number)
    return f"?{query.urlencode()}"


@register.simple_tag
def suggestions(id: str, values: Iterable[str]) -> SafeString:
    """A datalist, which may hold a whole fleet's names."""
    options = mark_safe("".join(f'<option value="{escape(value)}">' for value in values))
    return format_html('<datalist id="{}">{}</datalist>', id, options)


@register.simple_block_tag
def notice(content: str, tone: str = "info", symbol: str = "") -> SafeString:
    mark = icon(symbol) if symbol else tone_icon(tone)
    return format_html('<div class="notice {}">{}<div>{}</div></div>', tone, mark, content)


@register.simple_block_tag
def empty(content: str, symbol: str, title: str, tone: str = "neutral") -> SafeString:
    html = '<div class="empty {}">{}<h2>{}</h2>{}</div>'
    return format_html(html, tone, icon(symbol), title, content)


@register.filter
def middle(text: str, limit: int = 40) -> str:
    """Shorten in the middle, since resource names differ at both ends."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"


@register.filter
def pairs(mapping: Mapping[str, object]) -> list[tuple[str, object]]:
    """For keys that users choose: `mapping.items` would find a key of that name first."""
    return list(mapping.items())


@register.filter
def duration(span: timedelta) -> str:
    minutes, seconds = divmod(max(int(span.total_seconds()), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


@register.filter
def utc(moment: datetime | None) -> str:
    return _time(moment, f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC") if moment else "never"


@register.filter
def ago(moment: datetime | None) -> str:
    """How long ago, or in how long."""
    if moment is None:
        return "never"
    seconds = (timezone.now() - moment).total_seconds()
    minutes = abs(seconds) / 60
    if minutes < 1:
        return _time(moment, "just now" if seconds >= 0 else "in under a minute")
    if minutes < 60:
        span = f"{minutes:.0f} min"
    else:
        span = f"{minutes / 60:.0f} h" if minutes < 48 * 60 else f"{minutes / 1440:.0f} days"
    return _time(moment, f"{span} ago" if seconds > 0 else f"in {span}")


def _time(moment: datetime, text: str) -> SafeString:
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(timespec="seconds"), text)
