"""What stands in the way of each action, roles aside. Each yields reasons, the weightiest first."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from django.contrib.auth.models import User

from clusters import backends
from clusters.audit.log import Subject
from clusters.backends.base import write_blockers
from clusters.backends.operations import kubernetes_blockers
from clusters.models import AppliedBy, Cluster, KopsReading, Plan, Role, Run
from clusters.models.change_sets import waits_for_its_stage
from clusters.models.plans import CIDR_RESERVED
from clusters.models.reserved_cidrs import OVERLAPS_RESERVED

Reasons = Iterator[str]
T = TypeVar("T")


def none(user: User, subject: Subject) -> Reasons:
    yield from ()


def _cached(subject: Cluster | Plan, key: str, look_up: Callable[[], T]) -> T:
    """`blocked_actions` asks the same of many rules, and brings a place to keep the answers."""
    answers: dict[str, T] = vars(subject).get("answers", {})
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
    waiting = cluster.plans.filter(state__in=Plan.WAITING)
    if plan := _cached(
        cluster, "colleague's plan", lambda: waiting.exclude(requester=user).first()
    ):
        yield f"Plan {plan.pk}, by {plan.requester_name}, is open. Apply or withdraw it first."


def request(purpose: str) -> Callable[[User, Cluster], Reasons]:
    """Of asking for a plan with this purpose."""

    def reasons(user: User, cluster: Cluster) -> Reasons:
        yield from backends.for_cluster(cluster, purpose).request_blockers(cluster)
        yield from no_other_open_plan(user, cluster)

    return reasons


def scale(user: User, cluster: Cluster) -> Reasons:
    if cluster.state == Cluster.State.DESTROYED:
        yield "The cluster is destroyed. Edit it to build it again with other sizes."
    yield from no_other_open_plan(user, cluster)


def add_irsa_role(user: User, cluster: Cluster) -> Reasons:
    if cluster.state == Cluster.State.DESTROYED:
        yield "The cluster is destroyed. Edit it to build it again."
    yield from no_other_open_plan(user, cluster)


def check_drift(user: User, cluster: Cluster) -> Reasons:
    yield from no_active_run(user, cluster)
    if cluster.state != Cluster.State.LIVE:
        yield "Only a fully built cluster can be compared with its revision."


def catch_up(user: User, cluster: Cluster) -> Reasons:
    if not (cluster.built_by_kops and KopsReading.state_of(cluster)):
        yield "No state store of kops has been read for this cluster."
    yield from no_other_open_plan(user, cluster)


def check_progress(user: User, plan: Plan) -> Reasons:
    if not plan.cluster.built_by_kops:
        yield "Only a plan that kops applies has stages to check."
    yield from check_drift(user, plan.cluster)


def preview_destroy(user: User, cluster: Cluster) -> Reasons:
    yield from no_active_run(user, cluster)
    if not cluster.built:
        yield "Nothing of this cluster is built."


def protect(user: User, cluster: Cluster) -> Reasons:
    yield from write_blockers(cluster)
    if cluster.protected:
        yield "Deletion protection is already on."
    yield from no_active_run(user, cluster)


def remove(user: User, cluster: Cluster) -> Reasons:
    if cluster.protected and cluster.built and cluster.applied_by == AppliedBy.SHEERPLAN:
        yield "Deletion protection is on, and removing the cluster would drop it. Lift it first."
    yield from no_other_open_plan(user, cluster)


def reachable(user: User, cluster: Cluster) -> Reasons:
    return kubernetes_blockers(cluster)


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
        yield "The plan is still being computed."
    backend = backends.for_plan(plan)
    yield from backend.request_blockers(plan.cluster)
    # Only what was read from AWS can go stale, and so justify replacing a colleague's plan.
    yield from (no_active_run if backend.reads_aws else no_other_open_plan)(user, plan.cluster)


def include_rolling_update(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, *Plan.WAITING)
    is_own_edit = (plan.purpose, plan.applied_by) == (Plan.Purpose.CHANGE, AppliedBy.SHEERPLAN)
    if not (is_own_edit and plan.body and plan.body.replaces_nodes):
        yield "This plan leaves no instances to replace afterwards."
    yield from request(Plan.Purpose.CHANGE_AND_ROLL)(user, plan.cluster)


def take_free_blocks(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "blocked")
    errors = plan.body.errors if plan.body else ()
    of_subnets = {error.code for error in errors if error.path.startswith("spec.subnets")}
    if of_subnets.isdisjoint((CIDR_RESERVED, OVERLAPS_RESERVED)):
        yield "No subnet of this plan is in a reserved CIDR block."
    yield from plan_again(user, plan)


def approve(user: User, plan: Plan) -> Reasons:
    yield from _current(plan, "proposed")
    yield from filter(None, [plan.why_forbidden])
    if plan.approvals_needed and plan.requester_id == user.pk:
        yield "You asked for this change, so someone else must approve it."
    if plan.approvals_needed and plan.authors.contains(user):
        yield "You wrote or asked for part of this change, so someone else must approve it."
    if plan.approvals.current().filter(approver=user, independent=True).exists():
        yield "You have approved this plan. It needs another user's approval too."


def approved(plan: Plan) -> Reasons:
    if plan.is_expired:
        yield "The approval has expired. Plan again."
    if missing := plan.approvals_missing():
        yield f"The plan needs {missing} more approval{'s' if missing > 1 else ''}."


def _applicable(plan: Plan) -> Reasons:
    """What not even an emergency gets past."""
    yield from backends.for_plan(plan).blockers()
    yield from filter(None, [plan.why_forbidden])


def startable(plan: Plan) -> Reasons:
    yield from _applicable(plan)
    yield from approved(plan)
    yield from filter(None, [plan.why_not_now()])


def _waits_for_its_stage(plan: Plan) -> str:
    return _cached(plan, "stage", lambda: waits_for_its_stage(plan))


def apply_in_its_stage(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, *Plan.WAITING)
    yield from startable(plan)
    yield from _state_is(plan, "approved")


def apply(user: User, plan: Plan) -> Reasons:
    yield from apply_in_its_stage(user, plan)
    yield from filter(None, [_waits_for_its_stage(plan)])


def schedule(user: User, plan: Plan) -> Reasons:
    yield from _current(plan, *Plan.WAITING)
    yield from filter(None, [_waits_for_its_stage(plan)])
    yield from _applicable(plan)


def unschedule(user: User, plan: Plan) -> Reasons:
    if not (plan.apply_at and plan.is_open):
        yield "This plan isn't scheduled."


def add_ticket(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "proposed", "approved", "failed")
    if "ticket" not in [violation.rule for violation in plan.violations]:
        yield "This plan needs no other ticket."


def emergency_apply(user: User, plan: Plan) -> Reasons:
    yield from _current(plan, "proposed", "approved", "failed")
    if plan.purpose == Plan.Purpose.UNPROTECT:
        yield "Deletion protection is never lifted by one person in an emergency."
    yield from _applicable(plan)
    if plan.is_covered and not (plan.why_not_now() or _waits_for_its_stage(plan)):
        yield "Nothing holds this plan up, so it can be applied in the usual way."


def review_emergency(user: User, plan: Plan) -> Reasons:
    if not (waiting := plan.emergencies.filter(reviewed_at=None)).exists():
        yield "No emergency apply of this plan waits for a review."
    if waiting.filter(user=user).exists() or plan.authors.contains(user):
        yield "You asked for this change or applied it, so someone else must review it."


def approve_and_apply(user: User, plan: Plan) -> Reasons:
    yield from approve(user, plan)
    yield from filter(None, [_waits_for_its_stage(plan)])
    yield from backends.for_plan(plan).blockers()
    if (missing := plan.approvals_missing()) > 1:
        more = "a second approval" if missing == 2 else f"{missing - 1} more approvals"
        yield f"The plan needs {more} after yours."
    yield from filter(None, [plan.why_not_now()])


def resume(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, "failed")
    if plan.is_covered:
        yield from startable(plan)
        return
    if not user.grants.filter(account=plan.cluster.account_id, role=Role.ENGINEER).exists():
        yield "The approval no longer holds, so an engineer must ask for a new plan."
    yield from plan_again(user, plan)


def ask_for_changes(user: User, plan: Plan) -> Reasons:
    yield from _state_is(plan, *Plan.WAITING)


def withdraw(user: User, plan: Plan) -> Reasons:
    if not plan.waits_for_kops:
        yield from _state_is(plan, "planning", "proposed", "approved", "failed")
    elif plan.cluster.stored_id == plan.revision_id:
        yield "kops has stored this plan's manifest. To take it back, restore the revision before."


def withdraw_approval(user: User, plan: Plan) -> Reasons:
    if not plan.approvals.current().filter(approver=user).exists():
        yield "You have no approval on this plan."
    yield from _state_is(plan, "proposed", "approved", "failed")


def stop(user: User, run: Run) -> Reasons:
    if not run.is_active:
        yield "The run has ended."
    if run.stop_requested and not run.is_unresponsive:
        yield "The run will stop once its running steps are done."
