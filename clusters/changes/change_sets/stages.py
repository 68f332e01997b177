"""Applying a change set, stage by stage. `advance` works from the database alone, so that it
goes on after any crash."""

from collections.abc import Collection

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock
from clusters.changes import applying, review
from clusters.changes.change_sets.events import tell
from clusters.changes.change_sets.opening import acting, require_all
from clusters.inventory.health import queue_health_check
from clusters.models import ChangeSet, HealthCheck, Member, Plan
from clusters.permissions.actions import why_not_in_its_stage
from clusters.permissions.errors import Refused

MOST_AT_ONCE = 20
State = ChangeSet.State


def start(user: User, change_set: ChangeSet, at_once: int, gates: Collection[int]) -> None:
    """`gates` are the stages before which it waits for a person."""
    with acting(user, change_set, "start") as members:
        require_all(change_set, members)
        if change_set.state != State.OPEN:
            return  # a double click
        change_set.at_once, change_set.gates = at_once, sorted(gates)
        _go_on(user, change_set, members, f"started {change_set}, {at_once} at a time")


def release(user: User, change_set: ChangeSet, stage: int) -> None:
    """`stage` is the one that the page showed, so that a double click releases no second one."""
    with acting(user, change_set, "release a stage of") as members:
        require_all(change_set, members)
        if change_set.state == State.PAUSED and stage == _stage(members):
            change_set.gates = [gate for gate in change_set.gates if gate > stage]
            _go_on(user, change_set, members, f"released stage {stage} of {change_set}")


def resume(user: User, change_set: ChangeSet) -> None:
    """Runs that failed are resumed, and a cluster that was unhealthy is checked again."""
    with acting(user, change_set, "resume") as members:
        require_all(change_set, members)
        if change_set.state not in (State.HALTED, State.STOPPED):
            return  # a double click
        for member in (member for member in members if not member.is_finished):
            plan = member.plan
            if member.is_lapsed:
                raise Refused(f"{member.cluster} needs a new plan. Plan it again, or skip it.")
            if plan.state == Plan.State.FAILED and not plan.is_covered:
                raise Refused(
                    f"The approval for {member.cluster} no longer holds. Choose “Plan the rest” "
                    "on its plan's page, or skip it."
                )
            if plan.state == Plan.State.FAILED:
                applying.resume(user, plan)
            elif member.problem:
                queue_health_check(member.cluster)
            begun = member.health_before if plan.state != Plan.State.APPROVED else ""
            Member.objects.filter(pk=member.pk).update(problem="", health="", health_before=begun)
        _go_on(user, change_set, members, f"resumed {change_set}")


def stop(user: User, change_set: ChangeSet) -> None:
    """Nothing more starts, and the runs that the user may stop end after their running steps."""
    with acting(user, change_set, "stop") as own:
        if change_set.state not in (State.RUNNING, State.PAUSED):
            return  # a double click
        change_set.state = State.STOPPED
        change_set.save(update_fields=["state"])
        tell(user, change_set, change_set.members.loaded(), f"stopped {change_set}")
        for run in (run for member in own for run in member.plan.runs.active()):
            applying.stop(user, run)


def skip(user: User, change_set: ChangeSet, pk: int) -> None:
    """The set goes on without this member, whose plan is withdrawn unless it has written."""
    with acting(user, change_set, "skip a cluster of") as own:
        member = next((member for member in own if member.pk == pk), None)
        if member is None:
            raise Refused("You may not skip that cluster.")
        if member.is_finished:
            return  # a double click
        if change_set.state in ChangeSet.ENDED or member.plan.state == Plan.State.APPLYING:
            raise Refused("It can't be skipped while its run is under way, or after the set's end.")
        Member.objects.filter(pk=pk).update(skipped=True)
        if member.plan.state in Plan.NOT_BEGUN:
            review.mark_withdrawn(user, member.plan)
        tell(user, change_set, [member], f"skipped {member.cluster} in {change_set}")
        if (
            change_set.state == State.PAUSED
            and _stage(members := change_set.members.loaded()) is None
        ):
            _rest(change_set, members, State.DONE, "finished")
        advance(change_set.pk)


def _go_on(user: User, change_set: ChangeSet, members: list[Member], text: str) -> None:
    change_set.state, change_set.starter = State.RUNNING, user
    change_set.save()
    tell(user, change_set, members, text)
    advance(change_set.pk)


def advance(pk: int) -> None:
    with global_lock():
        if not (
            change_set := ChangeSet.objects.filter(pk=pk, state__in=ChangeSet.FOLLOWED).first()
        ):
            return
        members = change_set.members.loaded()
        unfinished = [member for member in members if not member.is_finished]
        checks = HealthCheck.objects.in_bulk([member.cluster_id for member in unfinished])
        for member in unfinished:
            _judge(member, checks.get(member.cluster_id))
        if change_set.state != State.RUNNING:
            return
        stage = _stage(members)
        # A gate holds for the stages after it too, should its own have nothing left to run.
        gated = stage and any(gate <= stage for gate in change_set.gates)
        if not (gated or any(map(_halts, members))):
            _begin_stage(change_set, members, checks)
        if any(map(_halts, members)):
            _rest(change_set, members, State.HALTED, "halted")
        elif gated:
            _rest(change_set, members, State.PAUSED, f"waits for a person at stage {stage} of")
        elif stage is None:
            _rest(change_set, members, State.DONE, "finished")


def _begin_stage(
    change_set: ChangeSet, members: list[Member], checks: dict[int, HealthCheck]
) -> None:
    stage = _stage(members)
    current = [one for one in members if one.stage == stage and not one.is_finished]
    if any((check := checks.get(one.cluster_id)) and check.requested_at for one in current):
        return  # that health check may yet halt it
    busy = sum(member.is_under_way for member in members if not member.skipped)
    for member in current:
        if busy >= change_set.at_once:
            return
        busy += _begin(change_set, member, checks.get(member.cluster_id))
        if member.problem:
            return


def _stage(members: list[Member]) -> int | None:
    return min((member.stage for member in members if not member.is_finished), default=None)


def _halts(member: Member) -> bool:
    return bool(member.problem) and not member.is_finished


def _judge(member: Member, check: HealthCheck | None) -> None:
    """Notes what has come of its plan, and of the health check that follows a run."""
    plan, before = member.plan, (member.problem, member.health)
    run = plan.runs.first() if member.health_before else None
    if member.is_lapsed:
        member.problem = f"Its plan is “{plan.get_state_display()}”."
        member.problem = "Its plan has expired." if plan.is_open else member.problem
    elif plan.state in Plan.WAITING and plan.why_forbidden:
        member.problem = plan.why_forbidden
    elif plan.state == Plan.State.APPLYING:
        member.problem = ""  # it may have been resumed on its own page
    elif plan.state == Plan.State.FAILED:
        member.problem = "Its run ended with changes left."
    elif plan.state == Plan.State.APPROVED and run and not plan.why_not_now():
        member.problem = f"Its run wrote nothing. {run.error}".strip()
    elif member.is_applied and not (check and check.requested_at):
        member.health = check.state if check else "not checked"
        lost = member.health_before == "healthy" != member.health
        trouble = f"It is applied, and now {member.health}. {_trouble(check)}".strip()
        member.problem = trouble if lost or member.health == "unhealthy" else ""
    if plan.state == Plan.State.APPROVED and run:
        member.health_before = ""  # so that it counts as not begun
    if run or before != (member.problem, member.health):
        member.save(update_fields=["problem", "health", "health_before"])


def _trouble(check: HealthCheck | None) -> str:
    health = check.health if check else None
    return next(iter(health.problems), health.reason) if health else ""


def _begin(change_set: ChangeSet, member: Member, check: HealthCheck | None) -> bool:
    """It waits for its approval, and for its change window."""
    plan, user = member.plan, change_set.starter
    if plan.state != Plan.State.APPROVED or plan.why_not_now():
        return False
    member.health_before = check.state if check else "not checked"
    if member.health_before == "unhealthy":
        member.problem = f"It was unhealthy before the change. {_trouble(check)}"
    elif user is None:
        member.problem = "The user who started the change set is gone."
    elif why := why_not_in_its_stage(user, plan):
        member.problem = why
    else:
        applying.start_apply(user, plan)
    member.save(update_fields=["problem", "health_before"])
    return not member.problem


def _rest(change_set: ChangeSet, members: list[Member], state: str, did: str) -> None:
    change_set.state = state
    change_set.ended_at = timezone.now() if state == State.DONE else None
    change_set.save(update_fields=["state", "ended_at"])
    topic = {"paused": "waiting", "halted": "failure", "done": "success"}[state]
    tell(None, change_set, members, f"{did} {change_set}", topic)
