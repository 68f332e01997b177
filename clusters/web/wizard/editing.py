"""What a posted page of the wizard does to its draft."""

from collections.abc import Iterable, Mapping
from itertools import count, takewhile
from typing import Any

from django.core.exceptions import BadRequest
from pydantic import TypeAdapter, ValidationError

from clusters.web.forms.design import CHOICES, GROUPS, StartForm
from clusters.web.forms.design_fields import storable
from clusters.web.forms.design_group import GroupForm, Row
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.group_rows import ADDED
from clusters.web.wizard.steps import fingerprint, key_of
from planner import api

Posted = Mapping[str, Any]
_UNTOUCHED = TypeAdapter(dict[str, str | list[Row] | None])


def apply_input(editor: DraftEditor, posted: Posted) -> None:
    untouched = _untouched(posted)
    if texts := _changed(posted, untouched, CHOICES):
        editor.set_choices(texts)
    _apply_rows(editor, posted, untouched)
    if "reason" in posted:
        editor.draft.reason = posted["reason"].replace("\0", "")
    if "yaml" in posted:
        # PostgreSQL holds no NUL. This mark for it is what a browser would show.
        text = posted["yaml"].replace("\r\n", "\n").replace("\0", "\ufffd")
        _apply_yaml(editor, text, posted.get("fingerprint"))


def _untouched(posted: Posted) -> dict[str, Any]:
    """What the page last showed in each field; None where it doesn't know what is saved."""
    try:
        return _UNTOUCHED.validate_json(posted.get("untouched", "{}"))
    except ValidationError as error:
        raise BadRequest("This isn't a page of the wizard.") from error


def _changed(posted: Posted, untouched: Posted, names: Iterable[str]) -> dict[str, str]:
    """Only what was changed on this page, so that an old tab undoes no newer edit."""
    changed = {}
    for name in filter(untouched.__contains__, names):
        # A box that isn't ticked sends nothing.
        box = name in api.OPTIONS and api.OPTIONS[name].shape == "switch"
        text = posted.get(name, "false" if box else None)
        if text is not None and untouched[name] not in (text, storable(text)):
            changed[name] = storable(text)
    return changed


def _apply_rows(editor: DraftEditor, posted: Posted, untouched: Posted) -> None:
    rows: dict[str, Row] = {}
    for prefix in takewhile(lambda p: f"{p}name" in posted, (f"group-{n}-" for n in count())):
        names = [prefix + cell for cell in GroupForm.base_fields]
        # A page of an earlier release knows its rows only by name.
        shown = untouched if f"{prefix}key" in posted else dict.fromkeys(names)
        if texts := _changed(posted, shown, names):
            cells = {name.removeprefix(prefix): text for name, text in texts.items()}
            rows[_key_of_row(editor, posted, prefix)] = cells
    if rows:
        editor.set_cells(rows)


def _key_of_row(editor: DraftEditor, posted: Posted, prefix: str) -> str:
    """By name if its key is gone: a fix or the YAML editor makes an added row part of the text."""
    key, name = posted.get(f"{prefix}key"), posted.get(f"{prefix}name")
    if any(row.key == key for row in editor.groups):
        return str(key)
    return next((row.key for row in editor.groups if row.name == name), "")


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
    elif "add-group" in posted:
        key = storable(posted["add-group"])
        row = {"machine_types": "t3.medium", "min_size": "1", "max_size": "1", "zones": ""}
        editor.add_group(key, {"name": _free_name(editor, "nodes", 1), **row})
        return _anchor(editor, key)
    elif "duplicate-group" in posted:
        prefix, _, key = storable(posted["duplicate-group"]).partition(" ")
        wanted = _key_of_row(editor, posted, f"{prefix}-")
        if original := next((row for row in editor.groups if row.key == wanted), None):
            editor.duplicate_group(original, key, _free_name(editor, original.name or "nodes", 2))
        return _anchor(editor, key)
    elif "remove-group" in posted:
        editor.remove_group(_key_of_row(editor, posted, f"{posted['remove-group']}-"))
        return f"#field-{GROUPS}"
    return ""


def _free_name(editor: DraftEditor, stem: str, first: int) -> str:
    names = [group.name for group in editor.given.node_groups or ()]
    names += [row.name for row in editor.groups]
    taken = {name.lower() for name in names}
    return next(name for n in count(first) if (name := f"{stem.lower()}-{n}") not in taken)


def _anchor(editor: DraftEditor, key: str) -> str:
    added = (row.prefix for row in editor.groups if row.key == f"{ADDED}{key}")
    return f"#field-{next(added, GROUPS)}"
