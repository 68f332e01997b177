"""Where a change came from, and what was unusual about it, as its events have that."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from clusters.models import Event

CONTEXT = (
    *("request", "plan", "add_ticket", "join_set", "no_second_person"),
    *("emergency", "review_emergency", "drift", "approve"),
)
LOOSENED = "Forbidden until the rule was loosened:"


class Context(NamedTuple):
    git: dict[str, str] | None
    ticket: str
    change_set: int | None
    exceptions: list[str]


def context_of(events: Iterable[Event]) -> Context:
    """Of one plan's events, oldest first, without refused attempts."""
    git, ticket, change_set = None, "", None
    exceptions: list[str] = []
    unreviewed: list[str] = []
    forbidden: dict[str, str] = {}  # the rule behind each text
    for event in events:
        details: dict[str, Any] = event.details
        copied = details.get("plan", {})
        git = copied.get("git") or git
        ticket = details.get("ticket") or copied.get("ticket") or ticket
        change_set = details.get("change_set", change_set)
        for text in details.get("guardrails", ()):
            if rule := details.get("forbidden_by", {}).get(text):
                forbidden[text] = rule
            else:
                exceptions.append(text)
        if event.action == "add_ticket":
            forbidden = {text: rule for text, rule in forbidden.items() if rule != "ticket"}
        elif event.action == "approve":  # which no plan gets while it is forbidden
            exceptions += [f"{LOOSENED} {text.partition(': ')[2]}" for text in forbidden]
        elif event.action == "no_second_person":
            exceptions.append("No second person approved it.")
        elif event.action == "plan" and copied.get("state") == "imported" and "settings" in details:
            exceptions.append("It was made with kops, without an approval.")
        elif event.action == "emergency":
            without = " or ".join(details.get("skipped", ()))
            unreviewed.append(f"Emergency apply by {event.actor_name}, without {without}")
        elif event.action == "review_emergency":
            exceptions += [f"{text}; reviewed by {event.actor_name}." for text in unreviewed]
            unreviewed = []
    exceptions += [f"{text}; not reviewed yet." for text in unreviewed]
    return Context(git, ticket, change_set, list(dict.fromkeys(exceptions)))
