"""Applying a plan at a set time. The sweep starts it, in the name of whoever scheduled it."""

from collections.abc import Collection
from datetime import datetime

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.audit.notifications import queue_notification
from clusters.changes import review
from clusters.changes.applying import start_apply
from clusters.changes.approvals import LATE_START, REVIEW_TIME, sync_approval_state
from clusters.models import Event, Plan
from clusters.permissions.actions import audited_action, require, why_not
from clusters.permissions.errors import Refused


def schedule(user: User, plan: Plan, at: datetime) -> None:
    """It makes no approval last longer: those given from now on cover this time."""
    with audited_action(user, "schedule", plan):
        if (plan.apply_at, plan.scheduler) == (at, user):
            return  # a double click
        require(user, "schedule", plan)
        local = plan.cluster.account.guardrails.local
        latest = (plan.planned_at or plan.created_at) + REVIEW_TIME
        if not timezone.now() < at <= latest:
            raise Refused(f"Choose a time between now and {local(latest)}.")
        if closed := plan.why_not_now(at):
            raise Refused(f"It couldn't start at {local(at)}. {closed}")
        if short := next((a for a in plan.valid_approvals() if a.expires_at <= at), None):
            raise Refused(
                f"The approval by {short.approver_name} ends at {local(short.expires_at)}. Choose "
                "an earlier time, or have it withdrawn, and given again for the later one."
            )
        plan.apply_at, plan.scheduler = at, user
        plan.save(update_fields=["apply_at", "scheduler"])
        record(user, "schedule", f"scheduled {plan} for {local(at)}", plan, at=at.isoformat())


def approve_and_schedule(
    user: User, plan: Plan, at: datetime, digest: str, ticks: Collection[str], typed_name: str
) -> None:
    with audited_action(user, "approve", plan):
        schedule(user, plan, at)
        review.approve(user, plan, digest, ticks, typed_name, seen_apply_at=at)


def unschedule(user: User, plan: Plan) -> None:
    with audited_action(user, "unschedule", plan):
        if plan.apply_at is None and plan.state in Plan.WAITING:
            return  # a double click
        require(user, "unschedule", plan)
        Plan.objects.filter(pk=plan.pk).update(apply_at=None, scheduler=None)
        record(user, "unschedule", f"cancelled the schedule of {plan}", plan)


def start_due() -> None:
    """One that can't start isn't tried again: nobody expects it at another time."""
    with global_lock():
        due = Plan.objects.filter(state__in=Plan.WAITING, apply_at__lte=timezone.now())
        for plan in due.order_by("apply_at", "pk"):
            sync_approval_state(plan)
            if why := _why_not_start(plan):
                Plan.objects.filter(pk=plan.pk).update(apply_at=None, scheduler=None)
                text, failed = f"didn't start {plan} as scheduled", Event.Result.FAILED
                queue_notification(record(None, "unschedule", text, plan, result=failed, why=why))
            elif plan.scheduler:
                start_apply(plan.scheduler, plan)


def _why_not_start(plan: Plan) -> str | None:
    if plan.apply_at and plan.apply_at + LATE_START < timezone.now():
        return "Sheerplan wasn't running at that time."
    if plan.scheduler is None:
        return "The user who scheduled it is gone."
    return why_not(plan.scheduler, "apply", plan)
