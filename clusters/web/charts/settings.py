"""An edit's changed settings, and the changes that fold under them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from clusters.web.charts import changes, diffs
from planner.api import FieldChange, Item, Plan, Setting, SettingChange

HASH = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class SettingRow:
    summary: str
    consequence: str
    values: list[FieldChange]  # those that the summary doesn't give
    documents: list[str]  # where the same edit is made more often than the summary lists


@dataclass(frozen=True)
class Derived:
    """The changes that follow from the same settings."""

    causes: list[str]
    items: list[Item]

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(item.label for item in self.items))


def rows(plan: Plan) -> list[SettingRow]:
    return [_row(plan, change) for change in plan.setting_changes or ()]


def _row(plan: Plan, change: SettingChange) -> SettingRow:
    documents = list(dict.fromkeys(one.document.partition("/")[2] for one in change.settings))
    names: dict[str, list[str]] = defaultdict(list)
    edits = {}
    for one in change.settings:
        edits[key := repr((one.path, one.before, one.after))] = one
        names[key].append(one.document.partition("/")[2])
    values = [
        _as_field(name, one)
        for key, one in edits.items()
        for name in ([""] if len(names[key]) == len(documents) else names[key])
    ]
    told = len(values) == 1 and values[0].shape == "value" and " → " in change.summary
    return SettingRow(
        change.summary,
        plan.consequence_of(change),
        [] if told else values,
        documents if any(name not in change.summary for name in documents[1:]) else [],
    )


def _as_field(document: str, setting: Setting) -> FieldChange:
    before, after = setting.before, setting.after
    name = f"{document} {setting.path.removeprefix('spec.')}".strip()
    sides = [side for side in (before, after) if side is not None]
    structured = any(isinstance(side, list | dict) and side for side in sides)
    long = any("\n" in (text := diffs.show(side)) or text.startswith("[{") for side in sides)
    shape: Literal["json", "value"] = "json" if structured or long else "value"  # or plain lines
    return FieldChange(name=name, before=before, after=after, shape=shape)


def fold(plan: Plan, items: Iterable[Item]) -> tuple[list[Item], list[Derived]]:
    """The changes that stay in view, and the rest by their causes."""
    causes: dict[str, list[str]] = defaultdict(list)
    for change in plan.setting_changes or ():
        for address in change.changes:
            causes[address].append(change.summary)
    repeated = changes.rolling_update_risks(plan)
    in_view, derived = [], defaultdict(list)
    for item in changes.in_order(items):
        drifted = item.drift or any(field.drift for field in item.fields)
        risky = any(risk not in repeated for risk in item.risks)
        stays = item.action in ("delete", "replace") or drifted or risky or item.new_default
        if item.address in causes and not stays:
            derived[tuple(causes[item.address])].append(item)
        else:
            in_view.append(item)
    return in_view, [Derived(list(summaries), items) for summaries, items in derived.items()]


def split_hashes(item: Item) -> tuple[list[FieldChange], list[FieldChange]]:
    """Its fields that a reviewer can read, and those in which only lines with hashes change."""

    def only_hashes(field: FieldChange) -> bool:
        lines = [line for hunk in diffs.field_diff(field) for line in hunk.lines]
        changed = [line.text for line in lines if line.side != "same"]
        return bool(changed) and all(map(HASH.search, changed))

    folds = item.action == "update" and not item.drift
    hashed = [field for field in item.fields if folds and not field.drift and only_hashes(field)]
    return [field for field in item.fields if field not in hashed], hashed
