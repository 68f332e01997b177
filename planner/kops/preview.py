"""Reads the text of `kops update cluster` without --yes. Text that it doesn't know is an error."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from planner.plans import KopsChange, PlannerError

CHANGES, NO_CHANGES = "Must specify --yes to apply changes", "No changes need to be applied"
SECTIONS: dict[str, dict[str, Any]] = {
    "Will create resources:": {"action": "create"},
    "Will modify resources:": {"action": "update"},
    "Items will be deleted during update:": {"action": "delete"},
    "Items will be deleted only when the --prune flag is specified:": {
        "action": "delete",
        "pruned": True,
    },
}
_BANNER = re.compile(r"(?ms)^\*{40,}\n.*?^\*{40,}$")  # such as "A new kops version is available"
_RESOURCE = re.compile(r"  (\w+)/(\S.*)")
_DELETION = re.compile(r"  (\w+) +(\S.*)")
_FIELD = re.compile(r"  \t(\w*) *(?:\t(.*))?")
_GENERATION = re.compile(r"[-+]   generation: \d+")
_ID_BESIDE_NAME = re.compile(r"(name:[^\s,\]]+) id:[^\s,\]]+")


def parse(text: str) -> tuple[KopsChange, ...]:
    """The same for two previews of one edit, though their texts differ. Raises PlannerError."""
    *lines, last = ["", *_BANNER.sub("", text).strip("\n").split("\n")]
    if last not in (CHANGES, NO_CHANGES):
        raise _unknown(last)
    entries: list[tuple[dict[str, Any], dict[str, list[str]]]] = []
    section: dict[str, Any] | None = None
    value: list[str] | None = None
    for line in filter(None, lines):
        deletes = section is not None and section["action"] == "delete"
        if line in SECTIONS:
            section, value = SECTIONS[line], None
        elif section and (entry := (_DELETION if deletes else _RESOURCE).fullmatch(line)):
            entries.append((section | {"kind": entry[1], "name": entry[2]}, {}))
            value = None
        elif entries and not deletes and (field := _FIELD.fullmatch(line)) and field[1]:
            value = entries[-1][1][field[1]] = [] if field[2] is None else [field[2].strip()]
        elif value is not None and (field := _FIELD.fullmatch(line)):
            value.append(field[2] or "")
        else:
            raise _unknown(line)
    if bool(entries) != (last == CHANGES):
        raise _unknown(last)
    return tuple(sorted(_changes(entries), key=lambda one: (one.action, one.address)))


def _unknown(line: str) -> PlannerError:
    return PlannerError(
        "KopsPreviewUnknown",
        f"kops' preview has text that Sheerplan doesn't know, so its changes are unknown: "
        f"“{line[:300].strip()}”",
        fix="Run kops update cluster yourself to see why, or have this edit handed over instead.",
    )


def _changes(
    entries: Sequence[tuple[dict[str, Any], dict[str, list[str]]]],
) -> Iterator[KopsChange]:
    for entry, fields in entries:
        is_spec = entry["name"] == "cluster-completed.spec"
        texts = {name: _normal(lines, is_spec) for name, lines in fields.items()}
        if not (is_spec and entry["action"] == "update" and texts == {"Contents": ""}):
            yield KopsChange(**entry, fields=texts)


def _normal(lines: list[str], is_spec: bool) -> str:
    if len(lines) == 1:
        # Go lists a map in any order. A resource's ID appears once an earlier run has created it.
        line = _ID_BESIDE_NAME.sub(r"\1", lines[0])
        return re.sub(r"\{([^{}]*)\}", lambda m: f"{{{', '.join(sorted(m[1].split(', ')))}}}", line)
    if is_spec:  # its generation depends on the store, and so does the context around that
        lines = [one for one in lines if one[:1] in ("+", "-") and not _GENERATION.fullmatch(one)]
    return "\n".join(lines).rstrip()


def differences(
    approved: Sequence[KopsChange], current: Sequence[KopsChange], *, resume: bool
) -> Iterator[str]:
    """How a fresh preview differs from the approved one. A resumed run may have less to do."""
    by_address = {change.address: change for change in approved}
    for change in current:
        was = by_address.get(change.address)
        is_rest = was is not None and (
            (was.action, change.action) == ("create", "update")
            or (was.action == change.action and change.fields.items() <= was.fields.items())
        )
        if not (was == change or (resume and is_rest)):
            what = f"{change.action} {change.address}"
            yield f"kops would {what}, which was not approved in this form."
    still = {change.address for change in current}
    for change in () if resume else approved:
        if change.address not in still:
            yield f"{change.address} no longer needs to be {change.action}d."
