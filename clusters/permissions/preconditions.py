"""What stands in the way of each action, roles aside. Each yields reasons, the weightiest first."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from django.contrib.auth.models import User

from clusters.audit.log import Subject, token_of
from clusters.models import Cluster, Plan, Run
from clusters.models.plans import CIDR_RESERVED

Reasons = Iterator[str]
Row = TypeVar("Row", Plan, Run)


def none(user: User, subject: Subject) -> Reasons:
    yield from ()


def _cached(cluster: Cluster, key: str, look_up: Callable[[], Row | None]) -> Row | None:
    """`blocked_actions` asks the same of many rules, and brings a place to keep the answers."""
    answers: dict[str, Row | None] = vars(cluster).get("answers", {})
    if key not in answers:
        answers[key] = look_up()
    return answers[key]


def no_active_run(user: User, cluster: Cluster) -> Reasons:
    if cluster.removed_at:
        yield f"{cluster} was removed from Sheerplan."
    if run := _cached(cluster, "live run", lambda: cluster.runs.active().first()):
        yield f"Run {run.pk} is under way on this cluster. Wait for it, or stop it."


def no_other_open_plan(user: User, cluster: Cluster) -> Reasons:
    """A cluster has one open plan, and a one-click request mustn't void a colleague's."""
    yield from no_active_run(user, cluster)
    waiting = cluster.plans.filter(state__in=["proposed", "approved"])
    if plan := _cached(
        cluster, "colleague's plan", lambda: waiting.exclude(requester=user).first()
    ):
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


def plan_destroy(user: User, cluster: Cluster) -> Reasons:
    yield from _destroyable(cluster)
    yield from no_other_open_plan(user, cluster)


def revert_drift(user: User, cluster: Cluster) -> Reasons:
    yield from _ours(cluster)
    if not cluster.applied_id:
        yield "No revision has been applied, so there is nothing to go back to."
    yield from no_other_open_plan(user, cluster)


def check_drift(user: User, cluster: Cluster) -> Reasons:
    yield from no_active_run(user, cluster)
    if cluster.state != Cluster.State.LIVE:
        yield "Only a fully built cluster can be compared with its revision."


def protect(user: User, cluster: Cluster) -> Reasons:
    yield from _ours(cluster)
    if cluster.protected:
        yield "Deletion protection is already on."
    yield from no_active_run(user, cluster)


def unprotect(user: User, cluster: Cluster) -> Reasons:
    yield from _ours(cluster)
    if not cluster.protected:
        yield "Deletion protection is already off."
    yield from no_other_open_plan(user, cluster)


def remove(user: User, cluster: Cluster) -> Reasons:
    if cluster.protected and cluster.built and not cluster.observed:
        yield "Deletion protection is on, and removing the cluster would drop it. Lift it first."
    yield from no_other_open_plan(user, cluster)


def reachable(user: User, cluster: Cluster) -> Reasons:
    if cluster.removed_at:
        yield f"{cluster} was removed from Sheerplan."
    if cluster.observed:
        yield "Another tool built this cluster, so Sheerplan has no access to its Kubernetes."
    if not cluster.built:
        yield "Nothing of this cluster is built."


def operate(user: User, cluster: Cluster) -> Reasons:
    yield from reachable(user, cluster)
    if not cluster.applied_id:
        yield "No revision has been applied in full yet."
    yield from no_other_open_plan(user, cluster)


def _state_is(plan: Plan, *states: str) -> Reasons:
    if plan.state not in states:
        yield f"That can't be done while the plan's state is “{plan.get_state_display()}”."


def _current(plan: Plan, *states: str) -> Reasons:
    yield from _state_is(plan, *states)
    if plan.is_expired:
        yield "The plan has expired. Plan again."


def plan_again(user: User, plan: Plan) -> Reasons:
    if plan.cluster.latest_plan_id != plan.pk:
        yield f"The cluster has a newer plan, plan {plan.cluster.latest_plan_id}."
    if plan.state == Plan.State.PLANNING:
        yield "The plan is still being worked out."
    if plan.destroy:
        yield from _destroyable(plan.cluster)
    if plan.purpose == Plan.Purpose.UNPROTECT:
        yield from unprotect(user, plan.cluster)
    yield from no_active_run(user, plan.cluster)


def take_free_blocks(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "blocked")
    if not (plan.body and any(error.code == CIDR_RESERVED for error in plan.body.errors)):
        yield "No other plan claims a block of this one."
    yield from plan_again(user, plan)


def approve(user: User, plan: Plan) -> Reasons:
    if token_of(user):
        yield "A token can ask for a change, but never approve one."
    yield from _current(plan, "proposed")
    if plan.approvals_needed and plan.requester_id == user.pk:
        yield "You asked for this change, so someone else must approve it."
    if plan.approvals_needed and plan.authors.contains(user):
        yield "You wrote or asked for part of this change, so someone else must approve it."
    if plan.approvals.current().filter(approver=user, independent=True).exists():
        yield "You have approved this plan. It needs another person's approval too."


def writable(plan: Plan) -> Reasons:
    if plan.purpose != Plan.Purpose.UNPROTECT:
        yield from _ours(plan.cluster)
        if plan.change_count and not plan.cluster.account.write_role:
            yield f"{plan.cluster.account} has no role to write with. An administrator can add one."
    if plan.destroy:
        yield from _destroyable(plan.cluster)


def approved(plan: Plan) -> Reasons:
    if plan.is_expired:
        yield "The approval has expired. Plan again."
    if missing := plan.approvals_missing():
        yield f"The plan needs {missing} more approval{'s' if missing > 1 else ''}."


def apply(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "proposed", "approved")
    yield from writable(plan)
    yield from approved(plan)
    yield from _state_is(plan, "approved")


def approve_and_apply(user: User, plan: Plan) -> Reasons:
    yield from approve(user, plan)
    yield from writable(plan)
    if plan.approvals_missing() > 1:
        yield "The plan needs a second approval after yours."


def hand_over(user: User, plan: Plan) -> Reasons:
    if not plan.cluster.observed:
        yield "Sheerplan applies this cluster's plans itself."
    yield from _state_is(plan, "proposed", "approved", "exported")
    if plan.state != Plan.State.EXPORTED:
        yield from approved(plan)


def resume(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "failed")
    yield from writable(plan)


def ask_for_changes(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "proposed", "approved")


def withdraw(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "planning", "proposed", "approved", "failed")


def withdraw_approval(user: User, plan: Plan) -> Reasons:
    if not plan.approvals.current().filter(approver=user).exists():
        yield "You have no approval on this plan."
    yield from _state_is(plan, "proposed", "approved", "failed")


def stop(user: User, run: Run) -> Reasons:
    if not run.is_active:
        yield "The run has ended."
    if run.stop_requested and not run.is_unresponsive:
        yield "The run will stop once its running steps are done."
