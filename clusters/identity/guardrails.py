"""An administrator edits an account's guardrails, change windows and freezes."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.changes.approvals import tighten
from clusters.models import Account
from clusters.models.guardrails import EFFECTS, Freeze, Guardrails, Window
from clusters.permissions.actions import as_administrator
from clusters.permissions.errors import Refused

MOST = 30  # windows, and freezes
RULES = {
    "to_anywhere": "Opening a port to every address",
    "to_internet": "Opening a port to any address on the internet",
    "iam_wildcards": "IAM wildcards",
    "ended_version": "A Kubernetes version that has ended",
}


def in_words(guardrails: Guardrails) -> dict[str, str]:
    """Every rule that is set, for the account's page and the audit log."""
    effects = {label: getattr(guardrails, name) for name, label in RULES.items()}
    effects |= {f"A risk of the topic “{topic}”": e for topic, e in guardrails.topics.items()}
    effects |= {f"The finding {code}": effect for code, effect in guardrails.codes.items()}
    effects[f"Adding more than ${guardrails.cost_limit:,} a month"] = guardrails.cost
    freezes = (
        f"{guardrails.local(one.starts)} to {guardrails.local(one.ends)}: {one.reason}"
        for one in guardrails.freezes
    )
    words = {label: EFFECTS.get(effect, "") for label, effect in effects.items()} | {
        "Required tags": ", ".join(guardrails.tags),
        "Ticket": ", ".join(guardrails.tickets),
        "Time zone": "" if guardrails.time_zone == "UTC" else guardrails.time_zone,
        "Change windows": "; ".join(map(str, guardrails.windows)),
        "Freezes": "; ".join(freezes),
    }
    return {label: text for label, text in words.items() if text}


def update(user: User, account: Account, fields: Callable[[Guardrails], dict[str, Any]]) -> None:
    """`fields` gets the guardrails as they are under the lock, and returns those to change."""
    with as_administrator(user, f"edit the guardrails of {account}", account):
        account.refresh_from_db()
        if account.archived_reason:
            raise Refused(account.archived_reason)
        old = account.guardrails
        new = Guardrails.model_validate(dict(old) | fields(old))
        if max(len(new.windows), len(new.freezes)) > MOST:
            raise Refused(f"An account can have {MOST} windows and {MOST} freezes. Remove one.")
        before, after = in_words(old), in_words(new)
        changes = {
            label: [before.get(label, ""), after.get(label, "")]
            for label in {**before, **after}
            if before.get(label) != after.get(label)
        }
        account.guardrails_data = new.model_dump(mode="json", exclude_defaults=True)
        account.save(update_fields=["guardrails_data"])
        if changes:
            record(user, "account", f"edited the guardrails of {account}", account, changes=changes)
            tighten(account)


def add(user: User, account: Account, entry: Window | Freeze) -> None:
    name = "windows" if isinstance(entry, Window) else "freezes"
    update(user, account, lambda now: {name: tuple(dict.fromkeys([*getattr(now, name), entry]))})


def remove(user: User, account: Account, as_json: str) -> None:
    """By its content, since its place in the list may have changed since the page was opened."""

    def without(now: Guardrails) -> dict[str, Any]:
        return {
            name: tuple(one for one in getattr(now, name) if one.model_dump_json() != as_json)
            for name in ("windows", "freezes")
        }

    update(user, account, without)
