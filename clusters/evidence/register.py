"""The change register: one row for each change that was carried out, from its events."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from itertools import islice

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from clusters.audit import reading, verification
from clusters.changes.approvals import STARTS
from clusters.evidence.context import CONTEXT, Context, context_of
from clusters.models import Account, Event, Grant, Plan

COLUMNS = (
    *("plan", "started_at", "account", "environment", "cluster", "kind", "summary", "reason"),
    *("ticket", "requester", "approvers", "result", "exceptions", "change_set", "commit"),
    *("pull_request", "evidence"),
)
ROLE_COLUMNS = ("user", "email", "active", "account", "environment", "role", "granted")
# These need no run and no approval: an edit with nothing to write, and what kops had stored.
_TAKEN_AS_PLANNED = Q(state=Plan.State.IMPORTED) | Q(state=Plan.State.EMPTY, changed_settings__gt=0)


@dataclass(frozen=True)
class Row:
    plan: Plan
    started_at: datetime | None
    account: str
    environment: str
    requester: str
    reason: str
    approvers: list[str]
    context: Context

    def cells(self) -> list[object]:
        plan, git = self.plan, self.context.git or {}
        return [
            *(plan.pk, self.started_at and self.started_at.isoformat(timespec="seconds")),
            *(self.account, self.environment, plan.cluster.name, plan.get_purpose_display()),
            *(plan.summary, self.reason, self.context.ticket, self.requester),
            *(" ".join(self.approvers), plan.get_state_display()),
            *(" ".join(self.context.exceptions), self.context.change_set),
            *(git.get("commit"), git.get("pull_request")),
            f"{settings.SITE_URL}{plan.get_absolute_url()}evidence/",
        ]


def changes(
    user: User, account: Account | None, environment: str, since: date | None, until: date | None
) -> QuerySet[Plan]:
    """Newest first. A change is in the period if it was started or resumed in it."""
    bounds = {"gte": (since, time.min), "lte": (until, time.max)}
    period = {key: datetime.combine(day, at, UTC) for key, (day, at) in bounds.items() if day}
    starts = Event.objects.filter(action__in=STARTS, result=Event.Result.OK)
    started = starts.filter(**{f"at__{key}": at for key, at in period.items()}).values("plan_id")
    taken = _TAKEN_AS_PLANNED & Q(**{f"ended_at__{key}": at for key, at in period.items()})
    plans = Plan.objects.visible_to(user).filter(Q(pk__in=started) | taken)
    if account:
        plans = plans.filter(cluster__account=account)
    if environment:  # so that relabelling an account hides none of its past
        requests = Event.objects.filter(plan_id=OuterRef("pk"), action="request")
        then = Exists(requests.filter(details__plan__environment=environment))
        plans = plans.filter(Q(cluster__account__environment=environment) | then)
    return plans.select_related("cluster__account")


def rows(plans: Sequence[Plan]) -> list[Row]:
    wanted = Event.objects.filter(plan_id__in=[plan.pk for plan in plans], result=Event.Result.OK)
    events = defaultdict(list)
    for event in reading.read(wanted.filter(action__in=[*CONTEXT, *STARTS]).order_by("pk")):
        events[event.plan_id].append(event)
    return [_row(plan, events[plan.pk]) for plan in plans]


def all_rows(plans: QuerySet[Plan]) -> Iterator[Row]:
    """Oldest first, with a batch in memory at a time."""
    pks = plans.order_by("pk").values_list("pk", flat=True).iterator()
    while batch := list(islice(pks, reading.BATCH)):
        loaded = Plan.objects.filter(pk__in=batch).select_related("cluster__account")
        yield from rows(list(loaded.order_by("pk")))


def _row(plan: Plan, found: list[Event]) -> Row:
    events = [event for event in found if not verification.fault(event)]
    context, account = context_of(events), plan.cluster.account
    request = next((event for event in events if event.action == "request"), None)
    if len(events) < len(found) or not request:
        context.exceptions.insert(0, "Its events fail verification.")
    starts = [event for event in events if event.action in STARTS]
    reviewers = {e.actor_name for e in events if e.action == "approve" and e.text[:8] == "approved"}
    counted = (name for start in starts for name in start.details.get("approvers", ()))
    copied = request.details.get("plan", {}) if request else {}
    taken = plan.state in (Plan.State.IMPORTED, Plan.State.EMPTY)
    return Row(
        plan=plan,
        started_at=starts[0].at if starts else plan.ended_at if taken else None,
        account=request.account_name if request else account.alias,
        environment=copied.get("environment", account.environment),
        requester=request.actor_name if request else plan.requester_name,
        reason=request.details.get("reason", "") if request else plan.reason,
        approvers=[name for name in dict.fromkeys(counted) if name in reviewers],
        context=context,
    )


def roles(user: User, account: Account | None, environment: str) -> Iterator[list[object]]:
    """As they are now. The audit log has who held which before."""
    accounts = Account.objects.visible_to(user)
    accounts = accounts.filter(pk=account.pk) if account else accounts
    accounts = accounts.filter(environment=environment) if environment else accounts
    grants = Grant.objects.filter(account__in=accounts).select_related("user", "account")
    for grant in grants.order_by("user__username", "account__alias", "role"):
        how, where = "by hand" if grant.by_hand else "by group", grant.account
        yield [*_person(grant.user), where.alias, where.environment, grant.role, how]
    for administrator in User.objects.filter(is_superuser=True).order_by("username"):
        yield [*_person(administrator), "every account", "", "administrator", ""]


def _person(user: User) -> list[str]:
    return [user.username, user.email, "yes" if user.is_active else "no"]
