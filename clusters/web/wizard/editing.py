"""What a posted page of the wizard does to its draft."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.core.exceptions import BadRequest
from pydantic import TypeAdapter, ValidationError

from clusters.models import Revision
from clusters.web.forms.design import CHOICES, GROUPS, Row, StartForm
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.merge import merged
from clusters.web.wizard.steps import fingerprint, key_of
from planner import api

Posted = Mapping[str, Any]
_UNTOUCHED = TypeAdapter(dict[str, str | list[Row] | None])


def apply_input(editor: DraftEditor, posted: Posted) -> None:
    editor.record_input(posted, _untouched(posted))
    if "reason" in posted:
        editor.draft.reason = posted["reason"].replace("\0", "")
    if "yaml" in posted:
        # PostgreSQL holds no NUL. This mark for it is what a browser would show.
        text = posted["yaml"].replace("\r\n", "\n").replace("\0", "\ufffd")
        _apply_yaml(editor, text, posted.get("fingerprint"))


def _untouched(posted: Posted) -> dict[str, Any]:
    try:
        values = _UNTOUCHED.validate_json(posted.get("untouched", "{}"))
    except ValidationError as error:
        raise BadRequest("This isn't a page of the wizard.") from error
    return {name: value for name, value in values.items() if name in (*CHOICES, GROUPS)}


def _apply_yaml(editor: DraftEditor, text: str, shown: str | None) -> None:
    if fingerprint(text) not in (shown, fingerprint(editor.manifest)):
        # A browser sends its own line endings, whatever the text had.
        editor.rewrite(text.replace("\n", "\r\n") if "\r\n" in editor.manifest else text)


def apply_start_form(editor: DraftEditor, form: StartForm) -> None:
    if form.is_valid():
        account, _, region = form.cleaned_data["place"].partition("/")
        editor.draft.account_id = int(account)
        editor.start_from(region, form.cleaned_data["preset"] or editor.state.preset)


def handle_button(editor: DraftEditor, posted: Posted) -> str:
    """Carry out a button that changes the draft. Returns the part of the page to come back to."""
    if "fix" in posted:
        for finding in editor.findings:
            if finding.edits and key_of(finding) == posted["fix"]:
                editor.rewrite(api.edit(editor.manifest, finding.edits))
                break
    elif "rebase" in posted:
        _rebase(editor, posted["rebase"], posted.get("head"))
    elif "add-group" in posted:
        rows = [group.row for group in editor.groups]
        taken = {row["name"] for row in (*rows, *editor.untouched_rows)}
        name = next(name for number in count(1) if (name := f"nodes-{number}") not in taken)
        row = {"machine_types": "t3.medium", "min_size": "1", "max_size": "1", "zones": ""}
        editor.set_rows([*rows, {"name": name, **row}])
        return f"#field-{GROUPS}"
    elif "remove-group" in posted:
        editor.set_rows([g.row for g in editor.groups if g.prefix != posted["remove-group"]])
        return f"#field-{GROUPS}"
    return ""


@dataclass(frozen=True)
class MergeConflict:
    """Someone else has saved the cluster since this draft began."""

    base: Revision
    head: Revision
    merged_text: str | None


def merge_conflict(editor: DraftEditor) -> MergeConflict | None:
    base, cluster = editor.draft.base, editor.draft.cluster
    if not (base and cluster and cluster.head) or cluster.head == base:
        return None
    merged_text = merged(base.manifest, cluster.head.manifest, editor.manifest)
    return MergeConflict(base, cluster.head, merged_text)


def _rebase(editor: DraftEditor, how: str, head_shown: str | None) -> None:
    conflict = merge_conflict(editor)
    if conflict and str(conflict.head.pk) == head_shown:
        editor.rewrite((how == "both" and conflict.merged_text) or editor.manifest)
        editor.draft.base = conflict.head
