"""Deciding on a plan."""

from collections.abc import Collection
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import record
from clusters.changes.applying import already_started, start_apply
from clusters.changes.approvals import APPROVAL_TIME, confirmations, sync_approval_state
from clusters.inventory.drift import queue_check
from clusters.models import Cluster, Plan, Rollout, Run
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
        transition(plan, Plan.State.WITHDRAWN)
        if (cluster := plan.cluster).state == Cluster.State.LIVE:
            cluster.head = cluster.base
            cluster.save(update_fields=["head"])
        record(user, "withdraw", f"withdrew {plan}", plan)
        if Rollout.objects.filter(plan=plan).exists():  # kops may have run all the same
            queue_check(cluster)


def approve(
    user: User, plan: Plan, digest: str, ticks: Collection[str] = (), typed_name: str = ""
) -> None:
    """`digest` is the one that was on the approver's screen."""
    with audited_action(user, "approve", plan):
        signed = {(approval.approver, approval.digest) for approval in plan.valid_approvals()}
        if plan.is_open and (user, digest) in signed:
            return  # a double click
        require(user, "approve", plan)
        _approve(user, plan, digest, ticks, typed_name)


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


def _approve(user: User, plan: Plan, digest: str, ticks: Collection[str], typed_name: str) -> None:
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
        independent=approver and not plan.authors.contains(user),
        expires_at=timezone.now() + APPROVAL_TIME,
    )
    text = f"approved {plan}" if approval.independent else f"confirmed {plan} without a review"
    # `comment` is always empty, and stays because exported events have had that key.
    record(user, "approve", text, plan, digest=digest, confirmed=approval.confirmed, comment="")
    sync_approval_state(plan)


def withdraw_approval(user: User, plan: Plan) -> None:
    with audited_action(user, "withdraw_approval", plan):
        if (last := plan.approvals.filter(approver=user).last()) and last.withdrawn_at:
            return  # a double click
        require(user, "withdraw_approval", plan)
        plan.approvals.current().filter(approver=user).update(withdrawn_at=timezone.now())
        record(user, "withdraw_approval", f"withdrew their approval of {plan}", plan)
        sync_approval_state(plan)
