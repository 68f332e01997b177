"""A change set's events. Each account gets its own, which names only its own clusters."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.template.defaultfilters import pluralize

from clusters.audit.log import record
from clusters.audit.notifications import queue_notification, queue_progress
from clusters.models import Account, ChangeSet, Member, Plan


def by_account(members: Iterable[Member]) -> dict[Account, list[Member]]:
    found = defaultdict(list)
    for member in members:
        found[member.cluster.account].append(member)
    return found


def tell(
    user: User | None, change_set: ChangeSet, members: Iterable[Member], text: str, topic: str = ""
) -> None:
    """With a topic, each of the members' accounts is notified too."""
    for account, own in by_account(members).items():
        details: dict[str, Any] = {"change_set": change_set.pk}
        details["resources"] = [member.cluster.name for member in own]
        if topic == "failure":
            details["why"] = " ".join(f"{one.cluster}: {one.problem}" for one in own if one.problem)
        elif topic == "review":
            details |= _for_review(change_set, own)
        event = record(user, "change_set", text, account, topic=topic, **details)
        if topic:
            (queue_progress if topic in ("approval", "success") else queue_notification)(event)


def record_join(user: User, change_set: ChangeSet, plan: Plan) -> None:
    record(user, "join_set", f"put {plan} into {change_set}", plan, change_set=change_set.pk)


def _for_review(change_set: ChangeSet, members: list[Member]) -> dict[str, Any]:
    settings = Counter(text for member in members for text in member.plan.facts.settings)
    return {
        "settings": [f"{n} cluster{pluralize(n)}: {text}" for text, n in settings.most_common()],
        "risks": list(dict.fromkeys(risk.text for m in members for risk in m.plan.facts.risks)),
        "why": f"Asked for by {change_set.requester_name}: {change_set.reason}",
    }


def announce_review(plan: Plan) -> None:
    """Once the last plan of its change set is computed."""
    change_set = ChangeSet.objects.filter(members__plan=plan, announced=False).first()
    if change_set and not change_set.members.filter(plan__state=Plan.State.PLANNING).exists():
        change_set.announced = True
        change_set.save(update_fields=["announced"])
        waiting = change_set.members.filter(plan__state="proposed", plan__approvals_needed__gt=0)
        tell(None, change_set, waiting.loaded(), f"put {change_set} up for review", "review")
