"""One badge for each state of a cluster, plan, run and step, the same on every page."""

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from clusters import backends
from clusters.models import Account, ChangeSet, Cluster, Plan, Preview, Run, Step
from clusters.templatetags.ui import action, badge
from clusters.web.charts.changes import RISK_TOPICS

register = template.Library()

Look = tuple[str, str]  # tone and icon
BUSY = ("info spinning", "loader-circle")
GOOD = ("ok", "circle-check")
BAD = ("error", "circle-x")
ODD = ("warning", "triangle-alert")
LOOKS: dict[str, Look] = {
    **dict.fromkeys(("planning", "applying", "running", "waiting"), BUSY),
    **dict.fromkeys(("applied", "done", "empty"), GOOD),
    **dict.fromkeys(("failed", "error", "blocked", "interrupted", "refused", "halted"), BAD),
    **dict.fromkeys(("rejected", "stale", "stopped", "paused"), ODD),
    **dict.fromkeys(("proposed", "open", "previewed"), ("accent", "eye")),
    "approved": ("ok", "check"),
    **dict.fromkeys(("queued", "exported"), ("info", "clock")),
    "pending": ("neutral", "circle-dashed"),
    "unknown": ("unknown", "circle-question-mark"),
}
SYNC_STATES: dict[str, tuple[str, str, str]] = {
    "partial": ("Partly applied", *BAD),
    "unapproved": ("Changed without approval", *ODD),
    "drifted": ("Drifted", *ODD),
    "unapplied": ("Approved, not applied yet", *LOOKS["exported"]),
    "unknown": ("Unknown", *LOOKS["unknown"]),
    "new": ("Not built", *LOOKS["pending"]),
    "synced": ("In sync", *GOOD),
    "destroyed": ("Destroyed", "neutral", "circle-off"),
    "removed": ("No longer checked", *LOOKS["unknown"]),
}
HEALTH: dict[str, Look] = {
    **dict.fromkeys(("healthy", "ready"), GOOD),
    **dict.fromkeys(("unhealthy", "not ready", "missing"), BAD),
    "running": ("neutral", "circle-dot"),
}


@register.simple_tag
def health_state(state: str) -> SafeString:
    """Of a cluster or a node."""
    return badge((state or "not checked").capitalize(), *HEALTH.get(state, LOOKS["unknown"]))


@register.simple_tag
def state(of: Plan | Run | Step | ChangeSet | Preview) -> SafeString:
    return badge(of.get_state_display(), *LOOKS.get(of.state, ("neutral", "circle-minus")))


@register.simple_tag
def sync_state(cluster: Cluster) -> SafeString:
    return badge(*SYNC_STATES[cluster.sync_state])


@register.simple_tag
def environment(account: Account) -> SafeString:
    tone = "owned" if account.production else "outline"
    return badge(account.get_environment_display(), tone)


@register.filter
def plan_title(plan: Plan) -> str:
    return backends.for_plan(plan).title


@register.simple_tag
def plan_counts(plan: Plan) -> SafeString:
    marks = format_html_join("", "{}", ([action(*each)] for each in reversed(plan.counts.items())))
    if plan.changed_settings and not marks:
        return format_html('<span class="counts muted">{}</span>', plan.summary)
    return format_html('<span class="counts">{}</span>', marks)


@register.simple_tag
def plan_risks(plan: Plan) -> SafeString:
    found = ((tone, words) for topic, words, _, tone in RISK_TOPICS if topic in plan.risk_topics)
    return format_html_join(" ", '<span class="badge {}">{}</span>', found)
