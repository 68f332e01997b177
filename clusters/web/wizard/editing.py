"""What a posted page of the wizard does to its sheet."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.core.exceptions import BadRequest
from pydantic import TypeAdapter, ValidationError

from clusters.models import Revision
from clusters.web.forms.design import CHOICES, GROUPS, Row, StartForm
from clusters.web.wizard.merge import merged
from clusters.web.wizard.sheet import Sheet
from clusters.web.wizard.steps import fingerprint, key_of

Posted = Mapping[str, Any]
_UNTOUCHED = TypeAdapter(dict[str, str | list[Row] | None])


def take(sheet: Sheet, posted: Posted) -> None:
    sheet.type(posted, _untouched(posted))
    if "reason" in posted:
        sheet.draft.reason = posted["reason"].replace("\0", "")
    if "yaml" in posted:
        # PostgreSQL holds no NUL. This mark for it is what a browser would show.
        text = posted["yaml"].replace("\r\n", "\n").replace("\0", "\ufffd")
        _take_yaml(sheet, text, posted.get("fingerprint"))


def _untouched(posted: Posted) -> dict[str, Any]:
    try:
        values = _UNTOUCHED.validate_json(posted.get("untouched", "{}"))
    except ValidationError as error:
        raise BadRequest("This isn't a page of the wizard.") from error
    return {name: value for name, value in values.items() if name in (*CHOICES, GROUPS)}


def _take_yaml(sheet: Sheet, text: str, shown: str | None) -> None:
    if fingerprint(text) not in (shown, fingerprint(sheet.manifest)):
        # A browser sends its own line endings, whatever the text had.
        sheet.rewrite(text.replace("\n", "\r\n") if "\r\n" in sheet.manifest else text)


def take_start(sheet: Sheet, form: StartForm) -> None:
    if form.is_valid():
        account, _, region = form.cleaned_data["place"].partition("/")
        sheet.draft.account_id = int(account)
        sheet.start_from(region, form.cleaned_data["preset"] or sheet.state.preset)


def act(sheet: Sheet, posted: Posted) -> str:
    """Carry out a button that changes the draft. Returns the part of the page to come back to."""
    if "fix" in posted:
        for finding in sheet.findings:
            if finding.edits and key_of(finding) == posted["fix"]:
                sheet.fix(finding.edits)
                break
    elif "rebase" in posted:
        _rebase(sheet, posted["rebase"], posted.get("head"))
    elif "add-group" in posted:
        rows = [group.row for group in sheet.groups]
        taken = {row["name"] for row in (*rows, *sheet.untouched_rows)}
        name = next(name for number in count(1) if (name := f"nodes-{number}") not in taken)
        row = {"machine_types": "t3.medium", "min_size": "1", "max_size": "1", "zones": ""}
        sheet.set_rows([*rows, {"name": name, **row}])
        return f"#field-{GROUPS}"
    elif "remove-group" in posted:
        sheet.set_rows([g.row for g in sheet.groups if g.prefix != posted["remove-group"]])
        return f"#field-{GROUPS}"
    return ""


@dataclass(frozen=True)
class Clash:
    """Someone else has saved the cluster since this draft began."""

    base: Revision
    head: Revision
    together: str | None


def clash_of(sheet: Sheet) -> Clash | None:
    base, cluster = sheet.draft.base, sheet.draft.cluster
    if not (base and cluster and cluster.head) or cluster.head == base:
        return None
    return Clash(base, cluster.head, merged(base.manifest, cluster.head.manifest, sheet.manifest))


def _rebase(sheet: Sheet, how: str, head_shown: str | None) -> None:
    clash = clash_of(sheet)
    if clash and str(clash.head.pk) == head_shown:
        sheet.rewrite(clash.together if how == "both" and clash.together else sheet.manifest)
        sheet.draft.base = clash.head
