"""Several pages may show one draft, and their requests may come twice, late or after its end."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import BadRequest
from django.db import transaction
from pydantic import BaseModel, TypeAdapter, ValidationError

from clusters.models import ClosedDraft, Draft, Plan
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.merge import merged

PAGES_KEPT = 8
_KEY = re.compile("[0-9a-f]{1,64}")
_VALUES = TypeAdapter(dict[str, str])


class DraftClosed(Exception):
    def __init__(self, closed: ClosedDraft) -> None:
        self.closed = closed
        super().__init__(f"This draft {closed}.")


class YamlConflict(Exception):
    """Another page has changed the same lines."""


@contextmanager
def locked(owner: User) -> Iterator[None]:
    """One request at a time for a user's drafts. Take `global_lock` before it, never inside."""
    with transaction.atomic():
        User.objects.select_for_update(no_key=True).get(pk=owner.pk)
        yield


def stored(draft: Draft, key: str = "") -> Draft:
    """The draft as it is now. A page that was opened before the first save knows it by `key`."""
    drafts, closed = draft.owner.drafts, draft.owner.closed_drafts
    if draft.pk:
        found, ended = drafts.filter(pk=draft.pk), closed.filter(pk=draft.pk)
    elif _KEY.fullmatch(key):
        draft.form["key"] = key
        found, ended = drafts.filter(cluster=draft.cluster, form__key=key), closed.filter(key=key)
    else:
        return draft
    if now := found.first():
        return now
    if end := ended.first():
        raise DraftClosed(end)
    return draft


def close(draft: Draft, plan: Plan | None = None) -> None:
    key = draft.form.get("key", "")
    ClosedDraft(id=draft.pk, owner=draft.owner, key=key, cluster=draft.cluster, plan=plan).save()
    draft.delete()


class Page(BaseModel):
    """What one page last sent. Stored in `Draft.pages`."""

    id: str
    edits: int = 0  # counted by the browser
    values: dict[str, str] = {}


def values_shown(editor: DraftEditor, step: str) -> dict[str, str]:
    """The inputs of a step that aren't choices of the design."""
    match step:
        case "basics":
            place = f"{editor.draft.account_id}/{editor.state.region}"
            return {"place": place, "preset": editor.state.preset}
        case "review":
            return {"reason": _lines(editor.draft.reason)}
        case "yaml":
            return {"yaml": _lines(editor.manifest)}
    return {}


def edits_saved(draft: Draft) -> dict[str, int]:
    return {page["id"]: page["edits"] for page in draft.pages}


def news(editor: DraftEditor, step: str, posted: Mapping[str, Any]) -> dict[str, Any] | None:
    """The request, with the draft's own values for those that its page didn't change.

    None if that page has sent a later edit already.
    """
    given = {name: posted[name] for name in posted}
    if not _KEY.fullmatch(given.get("page", "")):
        return given
    pages = {each["id"]: Page(**each) for each in editor.draft.pages}
    edits = given.get("edits", "")
    page = Page(id=given["page"], edits=int(edits) if re.fullmatch("[0-9]{1,9}", edits) else 0)
    now = values_shown(editor, step)
    last = pages.pop(page.id, None) or Page(id=page.id, values=_opened_with(given))
    if page.edits < last.edits:
        return None
    page.values = {name: _lines(given[name]) for name in now if name in given}
    for name, text in page.values.items():
        before = last.values.get(name, now[name])
        if text == before:
            given[name] = now[name]
        elif name == "yaml" and now[name] not in (before, text):
            given[name] = _merged_yaml(before, now[name], text, given.get("yaml-conflict"))
    editor.draft.pages = [each.model_dump() for each in (*pages.values(), page)][-PAGES_KEPT:]
    return given


def _opened_with(given: Mapping[str, str]) -> dict[str, str]:
    try:
        return _VALUES.validate_json(given.get("opened_with", "{}"))
    except ValidationError as error:
        raise BadRequest("This isn't a page of the wizard.") from error


def _merged_yaml(before: str, theirs: str, yours: str, decision: str | None) -> str:
    if decision:
        return yours if decision == "mine" else theirs
    if (text := merged(before, theirs, yours)) is None:
        raise YamlConflict
    return text


def _lines(text: str) -> str:
    """As a browser's text area has it, and as PostgreSQL can hold it."""
    return re.sub("\r\n?", "\n", text).replace("\0", "\ufffd")
