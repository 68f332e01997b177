"""Asking for a change: each of these ends in a new plan. `replacing.py` explains `seen_plan`."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User

from clusters.audit.log import Actor, user_of
from clusters.changes.cidr_reservations import edits_to_free_blocks
from clusters.changes.git import why_it_undoes
from clusters.changes.planning import open_plan, pending_successor, replan
from clusters.changes.revisions import (
    check_name_and_region,
    create_revision,
    current_revision,
    edited,
    get_or_create_cluster,
    read_manifest,
)
from clusters.inventory import images
from clusters.models import Account, Cluster, KopsReading, Plan, Revision, Token
from clusters.permissions.actions import audited_action, authorized, require
from clusters.permissions.errors import Refused, checked_text
from planner import api


def submit(
    actor: Actor,
    account: Account,
    manifest: str,
    reason: str,
    *,
    cluster: Cluster | None = None,
    base: Revision | None = None,
    seen_plan: int | None = None,
    git: dict[str, str] | None = None,
    overwrite: bool = False,
) -> Plan:
    """A new cluster or, with `cluster`, an edit that began at `base`. `git` is its commit."""
    reading = read_manifest(manifest)
    with authorized(actor, "submit" if cluster else "design", cluster or account):
        reason = checked_text(reason, "reason")
        if cluster is None:
            cluster = get_or_create_cluster(actor, account, reading, manifest)
        elif base:
            _check_base(actor, cluster, base, manifest)
        check_name_and_region(cluster, reading)
        if git is not None and not overwrite and (undone := why_it_undoes(cluster, manifest)):
            raise Refused(f"{undone} Nothing was saved.")
        user, parent = user_of(actor), base or cluster.head
        revision = create_revision(
            user, cluster, manifest, reason, parent, edited_here=actor == user
        )
        if git and git["commit"]:
            revision.in_git = True
            revision.save(update_fields=["in_git"])
        return open_plan(actor, revision, reason, seen_plan=seen_plan, git=git)


def _check_base(actor: Actor, cluster: Cluster, base: Revision, manifest: str) -> None:
    """An edit mustn't undo what was applied since it began, nor a pipeline's what was submitted."""
    if isinstance(actor, Token):
        now = cluster.head
    else:
        now = current if (current := current_revision(cluster)).number > base.number else None
    if now and now.manifest not in (base.manifest, manifest):
        raise Refused(
            f"You edited {base}, but the cluster is now at {now}, by "
            f"{now.author_name}. Nothing was saved. Make your edit again on it."
        )


def import_cluster(
    user: User, account: Account, manifest: str, reason: str = "", *, seen_plan: int | None = None
) -> Plan:
    reading = read_manifest(manifest)
    with authorized(user, "import_cluster", account):
        reason = checked_text(reason or "Imported from kops", "reason")
        cluster = get_or_create_cluster(user, account, reading, manifest, importing=True)
        check_name_and_region(cluster, reading)
        revision = create_revision(user, cluster, manifest, reason, None, edited_here=False)
        return open_plan(user, revision, reason, Plan.Purpose.IMPORT, seen_plan=seen_plan)


def catch_up(
    user: User, cluster: Cluster, reason: str = "", *, seen_plan: int | None = None
) -> Plan:
    """Imports what kops' state store holds, into the text of the cluster's revision."""
    with audited_action(user, "catch_up", cluster):
        last = cluster.latest_plan
        if (
            last
            and last.pk != seen_plan
            and (last.purpose, last.requester) == (Plan.Purpose.IMPORT, user)
        ):
            return last  # a double click
        require(user, "catch_up", cluster)
        base, state = current_revision(cluster), KopsReading.state_of(cluster)
        assert state
        reason = checked_text(reason or f"Catch up with {state.url}", "reason")
        manifest = api.caught_up(base.manifest, state)
        revision = create_revision(user, cluster, manifest, reason, base, edited_here=False)
        return open_plan(user, revision, reason, Plan.Purpose.IMPORT, seen_plan=seen_plan)


def restore_revision(
    user: User, revision: Revision, reason: str = "", *, seen_plan: int | None = None
) -> Plan:
    with authorized(user, "restore", cluster := revision.cluster):
        reason = checked_text(reason or f"Restore {revision}", "reason")
        check_name_and_region(cluster, read_manifest(revision.manifest))
        restored = create_revision(user, cluster, revision.manifest, reason, revision)
        return open_plan(user, restored, reason, seen_plan=seen_plan)


def scale(
    user: User,
    cluster: Cluster,
    group: str,
    min_size: int,
    max_size: int,
    reason: str = "",
    *,
    seen_plan: int | None = None,
    shown: Revision | None = None,
) -> Plan:
    """`shown` is the revision whose sizes the form began with."""
    with authorized(user, "scale", cluster):
        reason = checked_text(reason or f"Scale {group} to {min_size}–{max_size}", "reason")
        if not 0 <= min_size <= max_size:
            raise Refused("The minimum must be 0 or more, and no more than the maximum.")
        base = current_revision(cluster)  # so that no other edit rides along
        document = f"InstanceGroup/{group}"
        if not (now := _sizes(base, group)):
            raise Refused(f"{cluster} has no instance group named {group} in {base}.")
        if shown and now not in (_sizes(shown, group), (min_size, max_size)):
            raise Refused(
                f"The size of {group} has changed since you opened the page: {base}, by "
                f"{base.author_name}, has {now[0]}–{now[1]}. Scale again to replace that."
            )
        sizes = {"spec.minSize": min_size, "spec.maxSize": max_size}
        manifest = edited(base, (api.Edit(document, *size) for size in sizes.items()))
        revision = create_revision(user, cluster, manifest, reason, base)
        return open_plan(user, revision, reason, seen_plan=seen_plan)


def _sizes(revision: Revision, group: str) -> tuple[int, int] | None:
    groups = manifest.groups if (manifest := read_manifest(revision.manifest).manifest) else ()
    return next((each.spec.sizes for each in groups if each.name == group), None)


def _plan_unedited(
    user: User, cluster: Cluster, purpose: str, reason: str, seen_plan: int | None, **options: Any
) -> Plan:
    reason, revision = checked_text(reason, "reason"), current_revision(cluster)
    return open_plan(user, revision, reason, purpose, options=options, seen_plan=seen_plan)


def plan_destroy(
    user: User, cluster: Cluster, reason: str, *, seen_plan: int | None = None
) -> Plan:
    with authorized(user, "plan_destroy", cluster):
        return _plan_unedited(user, cluster, Plan.Purpose.DESTROY, reason, seen_plan)


def revert_drift(
    user: User, cluster: Cluster, reason: str = "", *, seen_plan: int | None = None
) -> Plan:
    with authorized(user, "revert_drift", cluster):
        reason = reason or "Revert changes made outside Sheerplan"
        return _plan_unedited(user, cluster, Plan.Purpose.REVERT, reason, seen_plan)


def unprotect(user: User, cluster: Cluster, reason: str, *, seen_plan: int | None = None) -> Plan:
    with authorized(user, "unprotect", cluster):
        return _plan_unedited(user, cluster, Plan.Purpose.UNPROTECT, reason, seen_plan)


def rolling_update(
    user: User,
    cluster: Cluster,
    reason: str,
    *,
    groups: Iterable[str] = (),
    instance: str = "",
    force: bool = False,
    cloud_only: bool = False,
    seen_plan: int | None = None,
) -> Plan:
    with authorized(user, "roll", cluster):
        options = {"groups": list(groups), "force": force, "cloud_only": cloud_only}
        if instance and cluster.built_by_kops:
            raise Refused("To replace one instance of this cluster, use kops delete instance.")
        options |= {"instances": [instance]} if instance else {}
        return _plan_unedited(user, cluster, Plan.Purpose.ROLL, reason, seen_plan, **options)


def upgrade(
    user: User, cluster: Cluster, version: str, reason: str, *, seen_plan: int | None = None
) -> Plan:
    """From the applied revision, so that no other edit rides along."""
    with authorized(user, "upgrade", cluster):
        reason, base = checked_text(reason, "reason"), current_revision(cluster)
        edit = api.Edit(f"Cluster/{cluster.name}", "spec.kubernetesVersion", version)
        manifest = edited(base, [edit])
        if manifest == base.manifest:
            raise Refused(f"{base} has {version} already. A rolling update brings nodes up to it.")
        revision = create_revision(user, cluster, manifest, reason, base)
        return open_plan(user, revision, reason, Plan.Purpose.UPGRADE, seen_plan=seen_plan)


def move_to_newest_image(
    user: User, cluster: Cluster, reason: str = "", *, seen_plan: int | None = None
) -> Plan:
    with authorized(user, "newest_image", cluster):
        reason, base = (
            checked_text(reason or "Move to the newest image", "reason"),
            current_revision(cluster),
        )
        if (manifest := edited(base, images.edits_to_newest(cluster))) == base.manifest:
            raise Refused(f"The last scan of {cluster.region} found no newer build of its images.")
        revision = create_revision(user, cluster, manifest, reason, base)
        return open_plan(user, revision, reason, Plan.Purpose.CHANGE_AND_ROLL, seen_plan=seen_plan)


def include_rolling_update(user: User, plan: Plan) -> Plan:
    with audited_action(user, "include_rolling_update", plan):
        if successor := pending_successor(user, plan):
            return successor
        require(user, "include_rolling_update", plan)
        return replan(user, plan, purpose=Plan.Purpose.CHANGE_AND_ROLL)


def back_up(user: User, cluster: Cluster, reason: str, *, seen_plan: int | None = None) -> Plan:
    with authorized(user, "back_up", cluster):
        return _plan_unedited(user, cluster, Plan.Purpose.BACKUP, reason, seen_plan)


def restore_backup(
    user: User,
    cluster: Cluster,
    backup: str,
    reason: str,
    *,
    cloud_only: bool = False,
    seen_plan: int | None = None,
) -> Plan:
    with authorized(user, "restore_backup", cluster):
        options = {"backup": backup, "cloud_only": cloud_only}
        return _plan_unedited(user, cluster, Plan.Purpose.RESTORE, reason, seen_plan, **options)


def plan_again(user: User, plan: Plan) -> Plan:
    with audited_action(user, "plan_again", plan):
        if successor := pending_successor(user, plan):
            return successor
        require(user, "plan_again", plan)
        return replan(user, plan)


def take_free_blocks(user: User, plan: Plan) -> Plan:
    """Plan again, with the subnets moved out of the CIDR blocks that other plans reserve."""
    with audited_action(user, "take_free_blocks", plan):
        if successor := pending_successor(user, plan):
            return successor
        require(user, "take_free_blocks", plan)
        manifest = edited(plan.revision, edits_to_free_blocks(plan, plan.body) if plan.body else ())
        moved = create_revision(user, plan.cluster, manifest, plan.reason, plan.revision)
        return replan(user, plan, moved)
