"""Who may do what, and when. Pages show these reasons beside disabled buttons."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User

from clusters.audit.log import Actor, Subject, global_lock, record, user_of
from clusters.models import Account, Cluster, Event, Grant, Plan, Role, Run, Token
from clusters.permissions import preconditions
from clusters.permissions.errors import Forbidden, Refused

ENGINEER = (Role.ENGINEER,)
APPROVER = (Role.APPROVER,)
DECIDERS = (Role.ENGINEER, Role.APPROVER)
ANYONE = tuple(Role)
TOKEN_ACTIONS = ("design", "submit", "preview")


@dataclass(frozen=True)
class Rule:
    subject: type[Subject]
    roles: tuple[Role, ...]
    reasons: Callable[[User, Any], Iterator[str]]
    words: str  # after "tried to"; {} is the subject


RULES = {
    "design": Rule(Account, ENGINEER, preconditions.none, "submit a cluster to {}"),
    "preview": Rule(Account, ENGINEER, preconditions.none, "preview a manifest in {}"),
    "import_cluster": Rule(Account, ENGINEER, preconditions.none, "import a cluster into {}"),
    "look_in_store": Rule(Account, ENGINEER, preconditions.none, "read a state store in {}"),
    "request_scan": Rule(Account, ANYONE, preconditions.none, "scan {}"),
    "submit": Rule(Cluster, ENGINEER, preconditions.no_active_run, "submit a revision of {}"),
    "restore": Rule(
        Cluster, ENGINEER, preconditions.no_other_open_plan, "restore a revision of {}"
    ),
    "scale": Rule(Cluster, ENGINEER, preconditions.scale, "scale an instance group of {}"),
    "add_irsa_role": Rule(
        Cluster, ENGINEER, preconditions.add_irsa_role, "add a service account role to {}"
    ),
    "plan_destroy": Rule(
        Cluster, ENGINEER, preconditions.request(Plan.Purpose.DESTROY), "plan to destroy {}"
    ),
    "revert_drift": Rule(
        Cluster, ENGINEER, preconditions.request(Plan.Purpose.REVERT), "revert the drift of {}"
    ),
    "catch_up": Rule(Cluster, ENGINEER, preconditions.catch_up, "catch up with the store of {}"),
    "check_drift": Rule(Cluster, ANYONE, preconditions.check_drift, "check {} for drift"),
    "preview_destroy": Rule(
        Cluster, ANYONE, preconditions.preview_destroy, "preview the destroy of {}"
    ),
    "protect": Rule(Cluster, DECIDERS, preconditions.protect, "protect {} from deletion"),
    "unprotect": Rule(
        Cluster,
        ENGINEER,
        preconditions.request(Plan.Purpose.UNPROTECT),
        "lift the deletion protection of {}",
    ),
    "manage_in_git": Rule(Cluster, ENGINEER, preconditions.none, "choose where {} is managed"),
    "remove": Rule(Cluster, ENGINEER, preconditions.remove, "remove {} from Sheerplan"),
    "check_health": Rule(Cluster, ANYONE, preconditions.reachable, "check the health of {}"),
    "kubeconfig": Rule(
        Cluster, (Role.KUBECONFIG,), preconditions.reachable, "get a kubeconfig for {}"
    ),
    "roll": Rule(
        Cluster, ENGINEER, preconditions.request(Plan.Purpose.ROLL), "plan a rolling update of {}"
    ),
    "upgrade": Rule(
        Cluster, ENGINEER, preconditions.request(Plan.Purpose.UPGRADE), "plan an upgrade of {}"
    ),
    "restore_backup": Rule(
        Cluster, ENGINEER, preconditions.request(Plan.Purpose.RESTORE), "plan to restore etcd in {}"
    ),
    "back_up": Rule(
        Cluster, ENGINEER, preconditions.request(Plan.Purpose.BACKUP), "plan a backup of {}"
    ),
    "newest_image": Rule(
        Cluster,
        ENGINEER,
        preconditions.request(Plan.Purpose.CHANGE_AND_ROLL),
        "move {} to the newest image",
    ),
    "include_rolling_update": Rule(
        Plan, ENGINEER, preconditions.include_rolling_update, "add a rolling update to {}"
    ),
    "plan_again": Rule(Plan, ENGINEER, preconditions.plan_again, "plan {} again"),
    "take_free_blocks": Rule(
        Plan, ENGINEER, preconditions.take_free_blocks, "move the subnets of {} to free CIDR blocks"
    ),
    "check_progress": Rule(Plan, ANYONE, preconditions.check_progress, "check how far {} has got"),
    "comment": Rule(Plan, DECIDERS, preconditions.none, "comment on {}"),
    "approve": Rule(Plan, APPROVER, preconditions.approve, "approve {}"),
    "approve_and_apply": Rule(
        Plan, APPROVER, preconditions.approve_and_apply, "approve and apply {}"
    ),
    "ask_for_changes": Rule(Plan, APPROVER, preconditions.ask_for_changes, "ask for changes to {}"),
    "withdraw": Rule(Plan, ENGINEER, preconditions.withdraw, "withdraw {}"),
    "withdraw_approval": Rule(
        Plan, DECIDERS, preconditions.withdraw_approval, "withdraw an approval of {}"
    ),
    "apply": Rule(Plan, DECIDERS, preconditions.apply, "apply {}"),
    "schedule": Rule(Plan, DECIDERS, preconditions.schedule, "schedule {}"),
    "unschedule": Rule(Plan, DECIDERS, preconditions.unschedule, "cancel the schedule of {}"),
    "add_ticket": Rule(Plan, ENGINEER, preconditions.add_ticket, "add a ticket to {}"),
    "emergency_apply": Rule(
        Plan, (Role.EMERGENCY,), preconditions.emergency_apply, "apply {} in an emergency"
    ),
    "review_emergency": Rule(
        Plan, APPROVER, preconditions.review_emergency, "review the emergency apply of {}"
    ),
    "resume": Rule(Plan, DECIDERS, preconditions.resume, "resume {}"),
    "stop": Rule(Run, DECIDERS, preconditions.stop, "stop {}"),
}


def actions_on(kind: type[Subject]) -> list[str]:
    return [name for name, rule in RULES.items() if rule.subject is kind]


def _account_of(subject: Subject) -> Account:
    if isinstance(subject, Plan | Run):
        return subject.cluster.account
    return subject.account if isinstance(subject, Cluster) else subject


def _roles(user: User | None, subject: Subject) -> set[str]:
    grants = Grant.objects.filter(user=user, user__is_active=True, account=_account_of(subject))
    return set(grants.values_list("role", flat=True))


def _forbidden(actor: Actor, action: str, subject: Subject, held: set[str]) -> Forbidden | None:
    if isinstance(actor, Token) and action not in TOKEN_ACTIONS:
        return Forbidden("An API token can submit a change, but never approve or apply one.")
    alone = isinstance(subject, Plan) and not subject.approvals_needed
    roles = DECIDERS if alone and action.startswith("approve") else RULES[action].roles
    if held.isdisjoint(roles) and not (roles == ANYONE and user_of(actor).is_superuser):
        return Forbidden(f"This takes the {' or '.join(roles)} role in {_account_of(subject)}.")
    return None


def _refusal(
    actor: Actor,
    action: str,
    subject: Subject,
    held: set[str],
    reasons: Iterator[str] | None = None,
) -> Refused | None:
    reasons = reasons or RULES[action].reasons(user_of(actor), subject)
    if action != "remove" and (archived := _account_of(subject).archived_reason):
        reasons = iter([archived])
    return _forbidden(actor, action, subject, held) or next(map(Refused, reasons), None)


def why_not(user: User, action: str, subject: Subject) -> str | None:
    refusal = _refusal(user, action, subject, _roles(user, subject))
    return str(refusal) if refusal else None


def why_not_in_its_stage(user: User, plan: Plan) -> str | None:
    """The rule for `apply`, as the plan's change set asks it."""
    reasons = preconditions.apply_in_its_stage(user, plan)
    refusal = _refusal(user, "apply", plan, _roles(user, plan), reasons)
    return str(refusal) if refusal else None


def blocked_actions(user: User, subject: Subject) -> dict[str, str | None]:
    """For each action on this kind of subject, why the user can't do it now; None if they can."""
    held, subject = _roles(user, subject), copy(subject)
    vars(subject)["answers"] = {}
    refusals = {name: _refusal(user, name, subject, held) for name in actions_on(type(subject))}
    return {name: str(refusal) if refusal else None for name, refusal in refusals.items()}


def require(actor: Actor, action: str, subject: Subject) -> None:
    if refusal := _refusal(actor, action, subject, _roles(user_of(actor), subject)):
        raise refusal


def why_not_start(run: Run) -> str | None:
    """The rules once more, as the job begins: time has passed, and roles may have changed."""
    plan = run.plan
    alone = any(a.emergency and a.approver_id == run.starter_id for a in plan.valid_approvals())
    if _roles(run.starter, run).isdisjoint(DECIDERS) and not alone:
        return f"{run.starter_name} may no longer apply plans in {_account_of(run)}."
    if not plan.body or plan.body.digest != plan.digest:
        return "The stored plan doesn't have the digest that was approved."
    return next(preconditions.startable(plan), None)


@contextmanager
def audited(actor: Actor, action: str, words: str, subject: Subject | None) -> Iterator[None]:
    """One transaction. A refusal undoes it, and is itself recorded."""
    try:
        with global_lock():
            yield
    except Refused as refusal:
        refused = Event.Result.REFUSED
        record(actor, action, f"tried to {words}", subject, result=refused, why=str(refusal))
        raise


@contextmanager
def as_administrator(user: User, words: str, account: Account | None = None) -> Iterator[None]:
    with audited(user, "administer", words, account):
        if not (user.is_superuser and user.is_active):
            raise Forbidden("Only an administrator can do this.")
        yield


@contextmanager
def audited_action(actor: Actor, action: str, subject: Subject) -> Iterator[None]:
    """Checks only the role, for an action that looks for a double click before `require`."""
    with audited(actor, action, RULES[action].words.format(subject), subject):
        subject.refresh_from_db()
        if forbidden := _forbidden(actor, action, subject, _roles(user_of(actor), subject)):
            raise forbidden
        yield


@contextmanager
def authorized(actor: Actor, action: str, subject: Subject) -> Iterator[None]:
    """Do an action if its rule allows it, judged on the subject as it is under the lock."""
    with audited_action(actor, action, subject):
        require(actor, action, subject)
        yield
