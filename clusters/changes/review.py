"""Deciding on a plan."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import record
from clusters.audit.notifications import queue_notification, queue_progress
from clusters.changes.applying import already_started, start_apply
from clusters.changes.approvals import (
    APPROVAL_TIME,
    LATE_START,
    confirmations,
    sync_approval_state,
    violations_of,
)
from clusters.changes.change_sets.events import announce_review
from clusters.inventory.drift import queue_check
from clusters.models import Cluster, Event, Plan, Rollout, Run
from clusters.models.change_sets import waits_for_its_stage
from clusters.models.transitions import transition
from clusters.permissions.actions import audited_action, authorized, require
from clusters.permissions.errors import Refused, checked_text

REPEAT_TIME = timedelta(minutes=1)  # within which the same comment is a double click or a reload


def comment(user: User, plan: Plan, text: str, address: str = "") -> None:
    with authorized(user, "comment", plan):
        text = checked_text(text, "comment")
        if address and not (plan.body and any(i.address == address for i in plan.body.resources)):
            raise Refused("The comment is about a resource that this plan doesn't have.")
        last = plan.comments.filter(author=user, created_at__gt=timezone.now() - REPEAT_TIME).last()
        if last and (last.text, last.address) == (text, address):
            return
        plan.comments.create(author=user, author_name=user.username, text=text, address=address)
        record(user, "comment", f"commented on {plan}", plan, comment=text)


def ask_for_changes(user: User, plan: Plan, text: str) -> None:
    with audited_action(user, "ask_for_changes", plan):
        text = checked_text(text, "comment")
        if plan.comments.filter(author=user, text=text, asks_for_changes=True).exists():
            return  # a double click
        require(user, "ask_for_changes", plan)
        plan.comments.create(
            author=user, author_name=user.username, text=text, asks_for_changes=True
        )
        transition(plan, Plan.State.REJECTED)
        record(user, "ask_for_changes", f"asked for changes to {plan}", plan, comment=text)


def withdraw(user: User, plan: Plan) -> None:
    with audited_action(user, "withdraw", plan):
        if plan.state == Plan.State.WITHDRAWN:
            return  # a double click
        require(user, "withdraw", plan)
        mark_withdrawn(user, plan)


def mark_withdrawn(user: User, plan: Plan) -> None:
    """For a caller that holds the lock, and has checked that the user may."""
    transition(plan, Plan.State.WITHDRAWN)
    if (cluster := plan.cluster).state == Cluster.State.LIVE:
        cluster.head = cluster.base
        cluster.save(update_fields=["head"])
    record(user, "withdraw", f"withdrew {plan}", plan)
    announce_review(plan)
    if Rollout.objects.filter(plan=plan).exists():  # kops may have run all the same
        queue_check(cluster)


def approve(
    user: User,
    plan: Plan,
    digest: str,
    ticks: Collection[str] = (),
    typed_name: str = "",
    *,
    lasting: timedelta = APPROVAL_TIME,
    seen_apply_at: datetime | None = None,
    notify: bool = True,
) -> None:
    """`digest` and `seen_apply_at` are those that were on the approver's screen."""
    with audited_action(user, "approve", plan):
        signed = {(approval.approver, approval.digest) for approval in plan.valid_approvals()}
        if plan.is_open and (user, digest) in signed:
            return  # a double click
        require(user, "approve", plan)
        if plan.apply_at and plan.apply_at == seen_apply_at:
            lasting = max(lasting, plan.apply_at + LATE_START - timezone.now())
        event = _approve(user, plan, digest, ticks, typed_name, lasting)
        if notify and plan.state == Plan.State.APPROVED:
            queue_progress(event)


def approve_and_apply(
    user: User,
    plan: Plan,
    digest: str,
    ticks: Collection[str] = (),
    typed_name: str = "",
    *,
    seen_run: int | None = None,
) -> Run | Plan:
    with audited_action(user, "approve_and_apply", plan):
        if digest == plan.digest and (started := already_started(user, plan, seen_run)):
            return started
        require(user, "approve_and_apply", plan)
        _approve(user, plan, digest, ticks, typed_name)
        require(user, "apply", plan)
        return start_apply(user, plan)


def emergency_apply(
    user: User,
    plan: Plan,
    reason: str,
    digest: str,
    ticks: Collection[str] = (),
    typed_name: str = "",
    *,
    seen_run: int | None = None,
) -> Run | Plan:
    """The user's own confirmation stands in for every approval, a change window and a stage."""
    with audited_action(user, "emergency_apply", plan):
        if digest == plan.digest and (started := already_started(user, plan, seen_run)):
            return started
        require(user, "emergency_apply", plan)
        reason = checked_text(reason, "reason")
        skips = {
            "its approval": plan.approvals_missing(),
            "a change window": plan.why_not_now(),
            "its change set's stages": waits_for_its_stage(plan),
        }
        skipped = [what for what, lacks in skips.items() if lacks]
        _approve(user, plan, digest, ticks, typed_name, emergency=True)
        plan.emergencies.create(user=user, user_name=user.username, reason=reason)
        text = f"applied {plan} in an emergency, without {' or '.join(skipped)}"
        queue_notification(record(user, "emergency", text, plan, why=reason, skipped=skipped))
        return start_apply(user, plan)


def review_emergency(user: User, plan: Plan, text: str) -> None:
    with audited_action(user, "review_emergency", plan):
        text = checked_text(text, "comment")
        if plan.emergencies.filter(reviewer_name=user.username, review=text).exists():
            return  # a double click
        require(user, "review_emergency", plan)
        reviewed = {"reviewer_name": user.username, "review": text, "reviewed_at": timezone.now()}
        plan.emergencies.filter(reviewed_at=None).update(**reviewed)
        said = f"reviewed the emergency apply of {plan}"
        record(user, "review_emergency", said, plan, comment=text)


def add_ticket(user: User, plan: Plan, text: str) -> None:
    with audited_action(user, "add_ticket", plan):
        guardrails = plan.cluster.account.guardrails
        if (ticket := guardrails.ticket_in(text)) and ticket == plan.ticket:
            return  # a double click
        require(user, "add_ticket", plan)
        if not ticket:
            raise Refused(f"Write a ticket such as {guardrails.ticket_example}.")
        plan.ticket = ticket
        plan.save(update_fields=["ticket"])
        record(user, "add_ticket", f"added the ticket {ticket} to {plan}", plan, ticket=ticket)


def _approve(
    user: User,
    plan: Plan,
    digest: str,
    ticks: Collection[str],
    typed_name: str,
    lasting: timedelta = APPROVAL_TIME,
    *,
    emergency: bool = False,
) -> Event:
    if digest != plan.digest:
        raise Refused("That isn't the plan that is open now. Reload the page and review it again.")
    needed = confirmations(plan)
    needed.require(ticks, typed_name)
    approver = user.grants.filter(account=plan.cluster.account, role="approver").exists()
    approval = plan.approvals.create(
        approver=user,
        approver_name=user.username,
        digest=digest,
        confirmed=list(needed.ticks.values()),
        independent=approver and not emergency and not plan.authors.contains(user),
        emergency=emergency,
        expires_at=timezone.now() + lasting,
    )
    text = f"approved {plan}" if approval.independent else f"confirmed {plan} without a review"
    # `comment` is always empty, and stays because exported events have had that key.
    details: dict[str, Any] = {"digest": digest, "confirmed": approval.confirmed, "comment": ""}
    details |= violations_of(plan) | ({"emergency": True} if emergency else {})
    if lasting != APPROVAL_TIME:
        details["expires_at"] = approval.expires_at.isoformat()
        text += f", until {approval.expires_at:%Y-%m-%d %H:%M} UTC"
    event = record(user, "approve", text, plan, **details)
    sync_approval_state(plan)
    return event


def withdraw_approval(user: User, plan: Plan) -> None:
    with audited_action(user, "withdraw_approval", plan):
        if (last := plan.approvals.filter(approver=user).last()) and last.withdrawn_at:
            return  # a double click
        require(user, "withdraw_approval", plan)
        plan.approvals.current().filter(approver=user).update(withdrawn_at=timezone.now())
        record(user, "withdraw_approval", f"withdrew their approval of {plan}", plan)
        sync_approval_state(plan)
