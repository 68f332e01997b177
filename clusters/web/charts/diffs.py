"""Before and after as lines: sets by member, maps by key, policies as JSON, text by line."""

import json
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from rapidfuzz.distance import Levenshtein

from planner.api import FieldChange

Side = Literal["same", "removed", "added"]
CONTEXT = 3


@dataclass(frozen=True)
class Line:
    side: Side
    text: str
    number: int | None = None  # in the new text; in the old one for a removed line


@dataclass(frozen=True)
class Hunk:
    lines: list[Line]
    folded: bool = False


def show(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def show_whole(value: Any) -> str:
    """A field's value over as many lines as it takes."""
    if isinstance(value, list) and all(isinstance(member, str) for member in value):
        return "\n".join(value) or "none"
    if isinstance(value, dict) and all(isinstance(member, str) for member in value.values()):
        return "\n".join(_members(value)) or "none"
    return _pretty(value) if value is not None else "none"


def field_diff(change: FieldChange) -> list[Hunk]:
    if change.shape == "json":
        return text_diff(_pretty(change.before), _pretty(change.after))
    if change.shape == "text":
        return text_diff(change.before or "", change.after or "")
    before, after = _members(change.before), _members(change.after)
    changed = [Line("removed", member) for member in before if member not in after]
    changed += [Line("added", member) for member in after if member not in before]
    if change.shape == "map":
        changed.sort(key=lambda line: line.text.partition(" = ")[0])
    same = [Line("same", member) for member in after if member in before]
    return [Hunk(changed), *([Hunk(same, folded=len(same) > CONTEXT)] if same else [])]


def _members(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{key} = {show(member)}" for key, member in sorted(value.items())]
    if value is None:
        return []
    return [show(member) for member in (value if isinstance(value, list | tuple) else [value])]


def _pretty(value: Any) -> str:
    if isinstance(value, str):
        try:
            parsed = json.loads(value)
        except ValueError:
            return value
        if not isinstance(parsed, dict | list):
            return value
        value = parsed
    return "" if value is None else json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)


def opcodes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    """Like difflib's, whose time is quadratic in a manifest's many repeated lines."""
    found: list[tuple[str, int, int, int, int]] = []
    for same, group in groupby(Levenshtein.opcodes(old, new), lambda each: each.tag == "equal"):
        run = list(group)
        span = run[0].src_start, run[-1].src_end, run[0].dest_start, run[-1].dest_end
        found.append(("equal" if same else "replace", *span))
    return found


def text_diff(before: str, after: str) -> list[Hunk]:
    """Every line of both, with long unchanged stretches folded."""
    old, new = before.splitlines(), after.splitlines()
    lines = []
    for what, old_start, old_end, start, end in opcodes(old, new):
        if what != "equal":
            lines += [Line("removed", old[at], at + 1) for at in range(old_start, old_end)]
        side: Side = "same" if what == "equal" else "added"
        lines += [Line(side, new[at], at + 1) for at in range(start, end)]
    near = {
        at + offset
        for at, line in enumerate(lines)
        if line.side != "same"
        for offset in range(-CONTEXT, CONTEXT + 1)
    }
    hunks = []
    for shown, group in groupby(enumerate(lines), key=lambda pair: pair[0] in near):
        hunk = [line for _, line in group]
        hunks.append(Hunk(hunk, folded=not shown and len(hunk) > 1))
    return hunks


def side_by_side(change: FieldChange) -> list[list[tuple[str, bool]]]:
    """Expected and found, for a change that would revert drift: each line, and if it differs."""
    lines = [line for hunk in field_diff(change) if not hunk.folded for line in hunk.lines]
    hidden = sum(len(hunk.lines) for hunk in field_diff(change) if hunk.folded)
    rest = [(f"and {hidden} more, the same in both", False)] if hidden else []
    return [
        [(line.text, line.side == side) for line in lines if line.side in (side, "same")] + rest
        for side in ("added", "removed")
    ]
