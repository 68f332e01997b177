"""The revision that an edit builds on, and moving the edit to another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from clusters.changes.revisions import current_revision, unapplied_revision
from clusters.models import Comment, Draft, Plan, Revision
from clusters.permissions.errors import Refused
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.merge import merged


@dataclass(frozen=True)
class Choice:
    """What a page says of the revisions that work can start from."""

    current: Revision
    unapplied: Revision | None
    plan: Plan | None  # the cluster's latest, which may be for either of them
    objection: Comment | None


def choice_for(revision: Revision) -> Choice:
    cluster = revision.cluster
    unapplied = unapplied_revision(cluster)
    plan = cluster.latest_plan
    sent_back = plan and plan.state == Plan.State.REJECTED and plan.revision_id == revision.pk
    objection = plan.comments.filter(asks_for_changes=True).last() if plan and sent_back else None
    return Choice(current_revision(cluster), unapplied, plan, objection)


@dataclass(frozen=True)
class MergeConflict:
    """A revision has been applied or put up for review since this draft began."""

    base: Revision
    head: Revision
    merged_text: str | None


def merge_conflict(editor: DraftEditor) -> MergeConflict | None:
    base = editor.draft.base
    theirs = base and _newer(editor.draft, base)
    if not (base and theirs) or theirs.manifest in (base.manifest, editor.manifest):
        return None
    # What the base added, and they never had, is part of this edit and not undone by theirs.
    shared = set(_lineage(theirs))
    origin = next((each for each in _lineage(base) if each.applied_at or each in shared), base)
    return MergeConflict(origin, theirs, merged(origin.manifest, theirs.manifest, editor.manifest))


def _newer(draft: Draft, base: Revision) -> Revision | None:
    cluster = base.cluster
    if (current := current_revision(cluster)).number > base.number:
        return current
    head, plan = unapplied_revision(cluster), cluster.latest_plan
    unseen = head and head.number > max(draft.seen_revision or 0, base.number)
    return head if unseen and plan and plan.is_pending else None


def _lineage(revision: Revision | None) -> Iterator[Revision]:
    """It and those that it builds on, back to one that was applied."""
    while revision:
        yield revision
        revision = None if revision.applied_at else revision.parent


def handle_button(editor: DraftEditor, posted: Mapping[str, Any]) -> None:
    if "rebase" in posted:
        _resolve(editor, posted["rebase"], posted.get("head"))
    elif "start-from" in posted:
        _start_from(editor, posted["start-from"])


def _resolve(editor: DraftEditor, how: str, head_shown: str | None) -> None:
    conflict, draft = merge_conflict(editor), editor.draft
    if not conflict or str(conflict.head.pk) != head_shown:
        return
    theirs, combined = conflict.head, conflict.merged_text if how == "both" else None
    if combined:
        editor.rewrite(combined)
    if combined or theirs == current_revision(theirs.cluster):
        draft.base = theirs
    draft.seen_revision = max(draft.seen_revision or 0, theirs.number)


def _start_from(editor: DraftEditor, number: str) -> None:
    """Keeps what the user has changed, and nothing else of the old base."""
    draft = editor.draft
    if not (base := draft.base):
        return
    offered = (current_revision(base.cluster), unapplied_revision(base.cluster))
    if not (other := next((each for each in offered if each and str(each.number) == number), None)):
        raise Refused("The cluster's revisions have changed meanwhile. Choose again.")
    if (text := merged(base.manifest, other.manifest, editor.manifest)) is None:
        raise Refused(
            f"Your changes touch lines in which {base} and {other} differ, so they can't be moved "
            "for you. Take those changes back, or discard this draft, and choose again."
        )
    editor.rewrite(text)
    draft.base, draft.seen_revision = other, max(draft.seen_revision or 0, other.number)
