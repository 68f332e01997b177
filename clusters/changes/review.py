"""Deciding on a plan."""

from collections.abc import Collection
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import record, record_download, token_of
from clusters.changes.applying import record_if_unreviewed, start_apply, started_by
from clusters.changes.approvals import APPROVAL_TIME, confirmations, sync_approval_state
from clusters.models import Cluster, Plan, Revision, Run
from clusters.models.transitions import transition
from clusters.permissions.actions import audited_action, authorized, require
from clusters.permissions.errors import Refused, checked_text
from planner import api


def comment(user: User, plan: Plan, text: str, address: str = "") -> None:
    with authorized(user, "comment", plan):
        text = checked_text(text, "comment")
        if address and not (plan.body and any(i.address == address for i in plan.body.resources)):
            raise Refused("The comment is about a resource that this plan doesn't have.")
        plan.comments.create(author=user, author_name=user.username, text=text, address=address)
        record(user, "comment", f"commented on {plan}", plan, comment=text)


def ask_for_changes(user: User, plan: Plan, text: str) -> None:
    with authorized(user, "ask_for_changes", plan):
        text = checked_text(text, "comment")
        plan.comments.create(
            author=user, author_name=user.username, text=text, asks_for_changes=True
        )
        transition(plan, Plan.State.REJECTED)
        record(user, "ask_for_changes", f"asked for changes to {plan}", plan, comment=text)


def withdraw(user: User, plan: Plan) -> None:
    with authorized(user, "withdraw", plan):
        transition(plan, Plan.State.WITHDRAWN)
        if (cluster := plan.cluster).state == Cluster.State.LIVE:
            cluster.head = cluster.applied
            cluster.save(update_fields=["head"])
        record(user, "withdraw", f"withdrew {plan}", plan)


def approve(
    user: User,
    plan: Plan,
    digest: str,
    ticks: Collection[str] = (),
    typed_name: str = "",
    comment: str = "",
) -> None:
    """`digest` is the one that was on the approver's screen."""
    with audited_action(user, "approve", plan):
        signed = {(approval.approver, approval.digest) for approval in plan.valid_approvals()}
        if plan.is_open and (user, digest) in signed and not token_of(user):
            return  # a double click
        require(user, "approve", plan)
        _approve(user, plan, digest, ticks, typed_name, comment)


def approve_and_apply(
    user: User,
    plan: Plan,
    digest: str,
    ticks: Collection[str] = (),
    typed_name: str = "",
    comment: str = "",
) -> Run | Plan:
    with audited_action(user, "approve_and_apply", plan):
        if digest == plan.digest and (run := started_by(user, plan)):
            return run
        require(user, "approve_and_apply", plan)
        _approve(user, plan, digest, ticks, typed_name, comment)
        require(user, "apply", plan)
        return start_apply(user, plan)


def _approve(
    user: User, plan: Plan, digest: str, ticks: Collection[str], typed_name: str, comment: str
) -> None:
    if digest != plan.digest:
        raise Refused("That isn't the plan that is open now. Reload the page and review it again.")
    needed = confirmations(plan)
    if unticked := [wording for key, wording in needed.ticks.items() if key not in ticks]:
        raise Refused(f"Tick each kind of delete or replace. Not ticked: {'; '.join(unticked)}.")
    if needed.typed_name and typed_name.strip() != needed.typed_name:
        raise Refused(f"Type the cluster's name, {needed.typed_name}, to confirm.")
    if comment := comment.strip() and checked_text(comment, "comment"):
        plan.comments.create(author=user, author_name=user.username, text=comment)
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
    record(
        user, "approve", text, plan, digest=digest, confirmed=approval.confirmed, comment=comment
    )
    sync_approval_state(plan)


def withdraw_approval(user: User, plan: Plan) -> None:
    with authorized(user, "withdraw_approval", plan):
        plan.approvals.current().filter(approver=user).update(withdrawn_at=timezone.now())
        record(user, "withdraw_approval", f"withdrew their approval of {plan}", plan)
        sync_approval_state(plan)


@dataclass(frozen=True)
class Handover:
    manifest: str
    commands: str


def kops_commands(plan: Plan) -> str:
    return api.kops_commands(plan.revision.manifest, plan.base.manifest if plan.base else None)


def hand_over(user: User, plan: Plan) -> Handover:
    """An observed cluster's approved edit ends as a download, which its own tool applies."""
    with authorized(user, "hand_over", plan):
        handover = Handover(plan.revision.manifest, kops_commands(plan))
        if plan.state == Plan.State.EXPORTED:
            record_download(user, plan, f"the manifest of {plan}")
            return handover
        approvers = [approval.approver_name for approval in plan.valid_approvals()]
        transition(plan, Plan.State.EXPORTED)
        cluster, now = plan.cluster, timezone.now()
        cluster.applied, cluster.changed_at, cluster.checked_at = plan.revision, now, None
        cluster.save()
        Revision.objects.filter(pk=plan.revision_id, applied_at=None).update(applied_at=now)
        text = f"downloaded the approved {plan.revision} of {cluster}, to apply it with kops"
        record(user, "hand_over", text, plan, commands=handover.commands, approvers=approvers)
        record_if_unreviewed(plan)
        return handover
