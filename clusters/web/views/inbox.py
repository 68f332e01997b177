"""What in the fleet needs this user: reviews, failures, their own plans, and drift."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Case, Q, QuerySet, Value, When
from django.http import HttpRequest

from clusters.models import Approval, ChangeSet, Cluster, Member, Plan
from clusters.web.views.helpers import paginate

SHOWN = 6
# Words, tone and icon; the most pressing first.
LOOKS = {
    "review": ("To review", "accent", "eye"),
    "failed": ("Apply failed", "error", "circle-x"),
    "blocked": ("Blocked", "error", "circle-x"),
    "error": ("Not planned", "error", "circle-x"),
    "exported": ("Waits for kops", "info", "clock"),
    "approved": ("Ready to apply", "ok", "check"),
    "rejected": ("Changes requested", "warning", "message-square"),
    "stale": ("Stale", "warning", "triangle-alert"),
    "unapproved": ("Changed without approval", "warning", "triangle-alert"),
    "drifted": ("Drifted", "warning", "triangle-alert"),
}


@dataclass(frozen=True)
class InboxItem:
    what: str
    tone: str
    icon: str
    cluster: Cluster
    plan: Plan | None


def _of_latest_plan(user: User) -> Case:
    asked = Q(latest_plan__requester=user)
    agreed = Q(latest_plan__in=Approval.objects.current().filter(approver=user).values("plan"))
    unreviewed = Q(latest_plan__state=Plan.State.PROPOSED, latest_plan__approvals_needed=0)
    # A change set stands for its plans.
    in_a_set = Member.objects.filter(skipped=False).exclude(change_set__state__in=ChangeSet.ENDED)
    return Case(
        When(latest_plan__in=in_a_set.values("plan"), then=Value("")),
        When(latest_plan__in=Plan.objects.to_review_by(user).values("pk"), then=Value("review")),
        When(latest_plan__state=Plan.State.FAILED, then=Value("failed")),
        When(asked | agreed, latest_plan__state=Plan.State.APPROVED, then=Value("approved")),
        When(asked & unreviewed, then=Value("approved")),
        When(
            latest_plan__state=Plan.State.EXPORTED,
            latest_plan__ended_at__isnull=False,
            then=Value(""),
        ),
        When(asked, latest_plan__state__in=LOOKS, then="latest_plan__state"),
        default=Value(""),
    )


def inbox(request: HttpRequest, user: User, clusters: QuerySet[Cluster]) -> dict[str, Any]:
    needs_attention = ~Q(need="") | Q(drift_count__gt=0) | ~Q(unapproved_since=None)
    marked = clusters.annotate(need=_of_latest_plan(user)).filter(needs_attention)
    found = [
        (key, pk)
        for pk, of_plan, drift, changed in marked.values_list(
            "pk", "need", "drift_count", "unapproved_since"
        )
        for key in (of_plan, "unapproved" if changed else drift and "drifted")
        if key
    ]
    found.sort(key=lambda pair: list(LOOKS).index(pair[0]))
    counts = Counter(key for key, _ in found)
    only = request.GET.get("need") if request.GET.get("need") in counts else None
    page = paginate(request, [pair for pair in found if only in (None, pair[0])], SHOWN, "needs")
    rows = clusters.select_related("account", "latest_plan").in_bulk([pk for _, pk in page])
    filters = [(key, LOOKS[key][0], count) for key, count in counts.items()]
    return {
        "inbox": [
            InboxItem(
                *LOOKS[key],
                rows[pk],
                None if key in ("drifted", "unapproved") else rows[pk].latest_plan,
            )
            for key, pk in page
            if pk in rows
        ],
        "inbox_page": page,
        "need": only,
        "need_total": len(found),
        "need_counts": filters if len(found) > SHOWN else [],
    }
