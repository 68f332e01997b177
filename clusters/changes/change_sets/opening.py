"""Opening a change set, planning its clusters again, approving it and withdrawing it."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.changes import review
from clusters.changes.change_sets.edits import FleetEdit, Outcome, outcome_of
from clusters.changes.change_sets.events import record_join, tell
from clusters.changes.planning import open_plan
from clusters.changes.revisions import create_revision
from clusters.models import ChangeSet, Cluster, Event, Member, Plan, Role
from clusters.permissions.actions import DECIDERS, why_not
from clusters.permissions.errors import Forbidden, Refused, checked_text
from clusters.queue import enqueue

MOST_CLUSTERS = 200
STAGES = range(1, 6)
USUAL_ORDER = ("development", "staging", "production")
BATCH = 25  # plans in one job


class Choice(NamedTuple):
    cluster: Cluster
    revision: int  # the number that the preview began with
    stage: int


def open_set(
    user: User, edit: FleetEdit, choices: Sequence[Choice], reason: str, key: str
) -> ChangeSet:
    """All or nothing. `key` is the form's own, so that sending it twice opens one."""
    with _audited(user, "open a change set"):
        if earlier := ChangeSet.objects.filter(key=key, requester_name=user.username).first():
            return earlier
        if not 0 < len(choices) <= MOST_CLUSTERS:
            raise Refused(f"A change set has 1 to {MOST_CLUSTERS} clusters that change.")
        change_set = ChangeSet.objects.create(
            title=str(edit),
            edit=edit.model_dump(mode="json"),
            reason=checked_text(reason, "reason"),
            key=key,
            requester_name=user.username,
        )
        members = []
        for cluster, revision, stage in choices:
            cluster.refresh_from_db()
            if (rules := cluster.account.guardrails).tickets and not rules.ticket_in(reason):
                raise Refused(
                    f"{cluster.account} needs a ticket in the reason, as in {rules.ticket_example}."
                )
            outcome = outcome_of(user, cluster, edit)
            if not outcome.manifest or outcome.base.number != revision:
                why = outcome.blocked or f"It is now at {outcome.base}."
                raise Refused(
                    f"{cluster} has changed since the preview. Nothing was planned. {why}"
                )
            plan = _open_plan(user, change_set, edit, outcome)
            members.append(change_set.members.create(cluster=cluster, plan=plan, stage=stage))
        tell(user, change_set, members, f"opened {change_set}: {change_set.title}")
        _enqueue(members)
        return change_set


def _open_plan(
    user: User, change_set: ChangeSet, edit: FleetEdit, outcome: Outcome, lapsed: Plan | None = None
) -> Plan:
    """Whoever asked for the `lapsed` plan is an author of this one too, and can't approve it."""
    cluster, reason = outcome.cluster, change_set.reason
    plan = open_plan(
        user,
        create_revision(user, cluster, outcome.manifest, reason, outcome.base),
        reason,
        edit.purpose,
        authors=lapsed.authors.values_list("pk", flat=True) if lapsed else (),
        seen_plan=cluster.latest_plan_id,
        ticket=lapsed.ticket if lapsed else "",
        queued=False,
    )
    record_join(user, change_set, plan)
    return plan


def _enqueue(members: Iterable[Member]) -> None:
    places = defaultdict(list)
    for member in members:
        places[member.cluster.account_id, member.cluster.region].append(member.plan_id)
    for pks in places.values():
        for at in range(0, len(pks), BATCH):
            enqueue("make_plan", *pks[at : at + BATCH])


@contextmanager
def _audited(user: User, words: str) -> Iterator[None]:
    """Without a refusal's reason, which may name a cluster that its auditors may not see."""
    try:
        with global_lock():
            yield
    except Refused:
        record(user, "change_set", f"tried to {words}", result=Event.Result.REFUSED)
        raise


def accounts_where(user: User, roles: Iterable[str]) -> set[int]:
    grants = user.grants.filter(role__in=roles, user__is_active=True, account__archived_at=None)
    return set(grants.values_list("account", flat=True))


@contextmanager
def acting(
    user: User, change_set: ChangeSet, words: str, roles: Sequence[str] = DECIDERS
) -> Iterator[list[Member]]:
    """One transaction, which gets the members in whose accounts the user has one of the roles."""
    with _audited(user, f"{words} {change_set}"):
        change_set.refresh_from_db()
        own = change_set.members.filter(cluster__account__in=accounts_where(user, roles)).loaded()
        if not own:
            raise Forbidden(f"This takes the {' or '.join(roles)} role in its clusters' accounts.")
        yield own


def require_all(change_set: ChangeSet, own: Collection[Member]) -> None:
    if len(own) < change_set.members.filter(cluster__account__archived_at=None).count():
        raise Forbidden("This takes the same role in every account of the change set.")


def plan_again(user: User, change_set: ChangeSet) -> list[str]:
    """The clusters whose plans have lapsed, each from its present revision. Returns what stays."""
    with acting(user, change_set, "plan again for", [Role.ENGINEER]) as own:
        if change_set.state in ChangeSet.ENDED:
            raise Refused("The change set has ended.")
        edit, again, left = FleetEdit.model_validate(change_set.edit), [], []
        for member in (member for member in own if member.is_lapsed):
            outcome = outcome_of(user, member.cluster, edit, member.plan)
            if outcome.manifest:
                member.plan = _open_plan(user, change_set, edit, outcome, member.plan)
                member.problem = ""
                member.save(update_fields=["plan", "problem"])
                again.append(member)
            else:
                left.append(f"{member.cluster}: {outcome.blocked or outcome.note} You can skip it.")
        if again:
            ChangeSet.objects.filter(pk=change_set.pk).update(announced=False)
            _enqueue(again)
        return left


def approvable(user: User, members: Iterable[Member]) -> list[Member]:
    """Those that one act of this user would approve. A typed name takes the plan's own page."""
    members = [member for member in members if member.plan.state == Plan.State.PROPOSED]
    plans = Plan.objects.filter(pk__in=[member.plan_id for member in members])
    unreviewed = Q(approvals_needed=0, cluster__account__in=accounts_where(user, DECIDERS))
    theirs = plans.filter(Q(pk__in=plans.to_review_by(user).values("pk")) | unreviewed)
    pks = set(theirs.filter(needs_typed_name=False).values_list("pk", flat=True))
    ready = (member for member in members if member.plan_id in pks and not member.skipped)
    return [one for one in ready if not (one.plan.why_forbidden or one.plan.is_expired)]


def digest_of(members: Iterable[Member]) -> str:
    signed = sorted(f"{member.plan_id}:{member.plan.digest}" for member in members)
    return hashlib.sha256(" ".join(signed).encode()).hexdigest()


def approve(
    user: User, change_set: ChangeSet, digest: str, ticks: Collection[str], lasting: timedelta
) -> int:
    """One ordinary approval for each plan that was on the user's screen. Returns their number."""
    with acting(user, change_set, "approve") as own:
        if not (members := approvable(user, own)):
            return 0  # a double click
        if digest_of(members) != digest:
            raise Refused("Other plans wait for you now. Nothing was approved: review them again.")
        for plan in (member.plan for member in members):
            review.approve(user, plan, plan.digest, ticks, lasting=lasting, notify=False)
        tell(user, change_set, members, f"approved their part of {change_set}", "approval")
        return len(members)


def withdraw(user: User, change_set: ChangeSet) -> None:
    """What is applied stays."""
    with acting(user, change_set, "withdraw", [Role.ENGINEER]) as members:
        require_all(change_set, members)
        if change_set.state in ChangeSet.ENDED:
            return  # a double click
        if any(member.plan.state == Plan.State.APPLYING for member in members):
            raise Refused("A run is under way. Stop the change set, and wait for it to end.")
        for plan in (member.plan for member in members):
            if plan.is_open and not why_not(user, "withdraw", plan):
                review.withdraw(user, plan)
        change_set.state, change_set.ended_at = ChangeSet.State.WITHDRAWN, timezone.now()
        change_set.save(update_fields=["state", "ended_at"])
        tell(user, change_set, members, f"withdrew {change_set}")
