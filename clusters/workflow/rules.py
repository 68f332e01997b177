"""Who may do what, and when. Pages show these reasons beside disabled buttons."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User

from clusters.models import Account, Cluster, Event, Grant, Plan, Role, Run
from clusters.workflow.approvals import approvals_missing
from clusters.workflow.audit import Subject, exclusively, record, token_of
from clusters.workflow.refusals import Forbidden, Refused

Reasons = Iterator[str]
ENGINEER = (Role.ENGINEER,)
APPROVER = (Role.APPROVER,)
DECIDERS = (Role.ENGINEER, Role.APPROVER)
ANYONE = tuple(Role)


def _none(user: User, subject: Subject) -> Reasons:
    yield from ()


def _idle(user: User, cluster: Cluster) -> Reasons:
    if cluster.removed_at:
        yield f"{cluster} was removed from Sheerplan."
    if run := cluster.runs.live().first():
        yield f"Run {run.pk} is under way on this cluster. Wait for it, or stop it."


def _undisturbed(user: User, cluster: Cluster) -> Reasons:
    """A cluster has one open plan, and a one-click request mustn't void a colleague's."""
    yield from _idle(user, cluster)
    waiting = cluster.plans.filter(state__in=["proposed", "approved"]).exclude(requester=user)
    if plan := waiting.first():
        yield f"Plan {plan.pk}, by {plan.requester_name}, is open. Apply or withdraw it first."


def _ours(cluster: Cluster) -> Reasons:
    if cluster.observed:
        yield "Another tool built this cluster, so Sheerplan never writes to it."


def _destroyable(cluster: Cluster) -> Reasons:
    yield from _ours(cluster)
    if not cluster.built:
        yield "Nothing of this cluster is built."
    if cluster.protected:
        yield "Deletion protection is on. Lifting it is an approved change of its own."


def _plan_destroy(user: User, cluster: Cluster) -> Reasons:
    yield from _destroyable(cluster)
    yield from _undisturbed(user, cluster)


def _revert_drift(user: User, cluster: Cluster) -> Reasons:
    yield from _ours(cluster)
    if not cluster.applied_id:
        yield "No revision has been applied, so there is nothing to go back to."
    yield from _undisturbed(user, cluster)


def _check_drift(user: User, cluster: Cluster) -> Reasons:
    yield from _idle(user, cluster)
    if cluster.state != Cluster.State.LIVE:
        yield "Only a fully built cluster can be compared with its revision."


def _protect(user: User, cluster: Cluster) -> Reasons:
    yield from _ours(cluster)
    if cluster.protected:
        yield "Deletion protection is already on."
    yield from _idle(user, cluster)


def _unprotect(user: User, cluster: Cluster) -> Reasons:
    yield from _ours(cluster)
    if not cluster.protected:
        yield "Deletion protection is already off."
    yield from _undisturbed(user, cluster)


def _remove(user: User, cluster: Cluster) -> Reasons:
    if cluster.protected and cluster.built and not cluster.observed:
        yield "Deletion protection is on, and removing the cluster would drop it. Lift it first."
    yield from _undisturbed(user, cluster)


def _in(plan: Plan, *states: str) -> Reasons:
    if plan.state not in states:
        yield f"That can't be done while the plan's state is “{plan.get_state_display()}”."


def _current(plan: Plan, *states: str) -> Reasons:
    yield from _in(plan, *states)
    if plan.overdue:
        yield "The plan has expired. Plan again."


def _plan_again(user: User, plan: Plan) -> Reasons:
    if plan.cluster.latest_plan_id != plan.pk:
        yield f"The cluster has a newer plan, plan {plan.cluster.latest_plan_id}."
    if plan.state == Plan.State.PLANNING:
        yield "The plan is still being worked out."
    if plan.destroy:
        yield from _destroyable(plan.cluster)
    if plan.purpose == Plan.Purpose.UNPROTECT:
        yield from _unprotect(user, plan.cluster)
    yield from _idle(user, plan.cluster)


def _approve(user: User, plan: Plan) -> Reasons:
    if token_of(user):
        yield "A token can ask for a change, but never approve one."
    yield from _current(plan, "proposed")
    if plan.approvals_needed and plan.requester_id == user.pk:
        yield "You asked for this change, so someone else must approve it."
    if plan.approvals_needed and plan.authors.contains(user):
        yield "You wrote or asked for part of this change, so someone else must approve it."
    if plan.approvals.standing().filter(approver=user, independent=True).exists():
        yield "You have approved this plan. It needs another person's approval too."


def _writable(plan: Plan) -> Reasons:
    if plan.purpose != Plan.Purpose.UNPROTECT:
        yield from _ours(plan.cluster)
        if not plan.cluster.account.write_role:
            yield f"{plan.cluster.account} has no role to write with. An administrator can add one."
    if plan.destroy:
        yield from _destroyable(plan.cluster)


def _approved(plan: Plan) -> Reasons:
    if plan.overdue:
        yield "The approval has expired. Plan again."
    if missing := approvals_missing(plan):
        yield f"The plan needs {missing} more approval{'s' if missing > 1 else ''}."


def _apply(user: User, plan: Plan) -> Reasons:
    yield from _in(plan, "proposed", "approved")
    yield from _writable(plan)
    yield from _approved(plan)
    yield from _in(plan, "approved")


def _approve_and_apply(user: User, plan: Plan) -> Reasons:
    yield from _approve(user, plan)
    yield from _writable(plan)
    if approvals_missing(plan) > 1:
        yield "The plan needs a second approval after yours."


def _hand_over(user: User, plan: Plan) -> Reasons:
    if not plan.cluster.observed:
        yield "Sheerplan applies this cluster's plans itself."
    yield from _in(plan, "proposed", "approved", "exported")
    if plan.state != Plan.State.EXPORTED:
        yield from _approved(plan)


def _resume(user: User, plan: Plan) -> Reasons:
    yield from _in(plan, "failed")
    yield from _writable(plan)


def _ask_for_changes(user: User, plan: Plan) -> Reasons:
    yield from _in(plan, "proposed", "approved")


def _withdraw(user: User, plan: Plan) -> Reasons:
    yield from _in(plan, "planning", "proposed", "approved", "failed")


def _withdraw_approval(user: User, plan: Plan) -> Reasons:
    if not plan.approvals.standing().filter(approver=user).exists():
        yield "You have no approval on this plan."
    yield from _in(plan, "proposed", "approved", "failed")


def _stop(user: User, run: Run) -> Reasons:
    if not run.is_live:
        yield "The run has ended."
    if run.stop_requested:
        yield "The run will stop once its running steps are done."


@dataclass(frozen=True)
class Rule:
    subject: type[Subject]
    roles: tuple[Role, ...]
    reasons: Callable[[User, Any], Reasons]
    words: str  # after "tried to"; {} is the subject


RULES = {
    "design": Rule(Account, ENGINEER, _none, "submit a cluster to {}"),
    "import_cluster": Rule(Account, ENGINEER, _none, "import a cluster into {}"),
    "look_in_store": Rule(Account, ENGINEER, _none, "read a state store in {}"),
    "request_scan": Rule(Account, ANYONE, _none, "scan {}"),
    "submit": Rule(Cluster, ENGINEER, _idle, "submit a revision of {}"),
    "restore": Rule(Cluster, ENGINEER, _undisturbed, "restore a revision of {}"),
    "scale": Rule(Cluster, ENGINEER, _undisturbed, "scale a group of {}"),
    "plan_destroy": Rule(Cluster, ENGINEER, _plan_destroy, "plan to destroy {}"),
    "revert_drift": Rule(Cluster, ENGINEER, _revert_drift, "revert the drift of {}"),
    "check_drift": Rule(Cluster, ANYONE, _check_drift, "check {} for drift"),
    "protect": Rule(Cluster, DECIDERS, _protect, "protect {} from deletion"),
    "unprotect": Rule(Cluster, ENGINEER, _unprotect, "lift the deletion protection of {}"),
    "remove": Rule(Cluster, ENGINEER, _remove, "remove {} from Sheerplan"),
    "plan_again": Rule(Plan, ENGINEER, _plan_again, "renew {}"),
    "comment": Rule(Plan, DECIDERS, _none, "comment on {}"),
    "approve": Rule(Plan, APPROVER, _approve, "approve {}"),
    "approve_and_apply": Rule(Plan, APPROVER, _approve_and_apply, "approve and apply {}"),
    "ask_for_changes": Rule(Plan, APPROVER, _ask_for_changes, "ask for changes to {}"),
    "withdraw": Rule(Plan, ENGINEER, _withdraw, "withdraw {}"),
    "withdraw_approval": Rule(Plan, DECIDERS, _withdraw_approval, "withdraw an approval of {}"),
    "apply": Rule(Plan, DECIDERS, _apply, "apply {}"),
    "hand_over": Rule(Plan, DECIDERS, _hand_over, "hand {} to kops"),
    "resume": Rule(Plan, DECIDERS, _resume, "resume {}"),
    "stop": Rule(Run, DECIDERS, _stop, "stop {}"),
}


def _account_of(subject: Subject) -> Account:
    if isinstance(subject, Plan | Run):
        return subject.cluster.account
    return subject.account if isinstance(subject, Cluster) else subject


def _roles(user: User | None, subject: Subject) -> set[str]:
    grants = Grant.objects.filter(user=user, user__is_active=True, account=_account_of(subject))
    return set(grants.values_list("role", flat=True))


def _refusal(user: User, action: str, subject: Subject, held: set[str]) -> Refused | None:
    rule = RULES[action]
    alone = isinstance(subject, Plan) and not subject.approvals_needed
    roles = DECIDERS if alone and action.startswith("approve") else rule.roles
    if held.isdisjoint(roles) and not (roles == ANYONE and user.is_superuser):
        return Forbidden(f"This takes the {' or '.join(roles)} role in {_account_of(subject)}.")
    return next(map(Refused, rule.reasons(user, subject)), None)


def why_not(user: User, action: str, subject: Subject) -> str | None:
    refusal = _refusal(user, action, subject, _roles(user, subject))
    return str(refusal) if refusal else None


def obstacles(user: User, subject: Subject) -> dict[str, str | None]:
    """For each action on this kind of subject, why the user can't do it now; None if they can."""
    held = _roles(user, subject)
    actions = (name for name, rule in RULES.items() if isinstance(subject, rule.subject))
    refusals = {name: _refusal(user, name, subject, held) for name in actions}
    return {name: str(refusal) if refusal else None for name, refusal in refusals.items()}


def require(user: User, action: str, subject: Subject) -> None:
    if refusal := _refusal(user, action, subject, _roles(user, subject)):
        raise refusal


def why_not_start(run: Run) -> str | None:
    """The rules once more, as the job begins: time has passed, and roles may have changed."""
    plan = run.plan
    if _roles(run.starter, run).isdisjoint(DECIDERS):
        return f"{run.starter_name} may no longer apply plans in {_account_of(run)}."
    if not plan.body or plan.body.digest != plan.digest:
        return "The stored plan doesn't have the digest that was approved."
    return next(_writable(plan), None) or next(_approved(plan), None)


@contextmanager
def audited(user: User, action: str, words: str, subject: Subject | None) -> Iterator[None]:
    """One transaction. A refusal undoes it, and is itself recorded."""
    try:
        with exclusively():
            yield
    except Refused as refusal:
        refused = Event.Result.REFUSED
        record(user, action, f"tried to {words}", subject, result=refused, why=str(refusal))
        raise


@contextmanager
def attempt(user: User, action: str, subject: Subject) -> Iterator[None]:
    """Do an action if its rule allows it, judged on the subject as it is under the lock."""
    with audited(user, action, RULES[action].words.format(subject), subject):
        subject.refresh_from_db()
        require(user, action, subject)
        yield
