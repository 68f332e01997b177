"""The table of instance groups: those that the other choices give, and the cells typed over them.

Only typed cells are stored, so every other cell and row follows a later change, such as a new zone.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from clusters.web.forms.design import GroupForm, Row
from planner import api

# By key: a given group's name, or else ADDED and a suffix. None removes the group.
RowEdits = dict[str, Row | None]
ADDED = "+"


@dataclass(frozen=True)
class GroupRow:
    number: int
    key: str
    given: api.NodeGroup | None
    typed: Row
    keeps_name: bool  # under another name, it would lose the fields that no cell shows

    @property
    def prefix(self) -> str:
        return f"group-{self.number}"

    @cached_property
    def _typed_form(self) -> GroupForm:
        return GroupForm(self.prefix, self.given, self.typed, keeps_name=self.keeps_name)

    @property
    def faulty(self) -> bool:
        return bool(self.typed and self._typed_form.errors)

    @cached_property
    def group(self) -> api.NodeGroup | None:
        """What goes into the manifest. Nothing of a faulty row does."""
        return self._typed_form.group() if self.typed and not self.faulty else self.given

    @cached_property
    def cells(self) -> Row:
        shown = GroupForm.row_of(self.group) if self.group else {}
        return shown | self.typed if self.faulty else shown

    @property
    def form(self) -> GroupForm:
        return self._typed_form if self.faulty else GroupForm(self.prefix, self.group, {})


def rows_of(given: Iterable[api.NodeGroup], edits: RowEdits, *, keep_names: bool) -> list[GroupRow]:
    """The edits of a group that is no longer given wait for it to come back."""
    groups: list[tuple[str, api.NodeGroup | None]] = [(group.name, group) for group in given]
    # Sorted, as PostgreSQL doesn't keep the order of a JSON object's keys.
    groups += [(key, None) for key in sorted(edits.keys() - dict(groups)) if key.startswith(ADDED)]
    kept = [
        (key, group, typed) for key, group in groups if (typed := edits.get(key, {})) is not None
    ]
    return [
        GroupRow(number, key, group, typed, keep_names and group is not None)
        for number, (key, group, typed) in enumerate(kept)
    ]


def edits_between(given: Iterable[api.NodeGroup], rows: list[Row]) -> RowEdits:
    """For a draft of an earlier release, which stored every cell of the table."""
    left = {group.name: GroupForm.row_of(group) for group in given}
    edits: RowEdits = {}
    for number, row in enumerate(rows):
        if (old := left.pop(row["name"], None)) is None:
            edits[f"{ADDED}{number:04}"] = row
        elif old != row:
            edits[row["name"]] = dict(row.items() - old.items())
    return edits | dict.fromkeys(left)


def pending(edits: RowEdits, applied: RowEdits) -> Iterator[tuple[str, Row | None]]:
    """The edits that a manifest lacks, by the names that their groups have in it."""
    for key, typed in edits.items():
        if key not in applied:
            yield key, typed
        elif typed != applied[key]:
            yield (applied[key] or {}).get("name", "").lower() or key, typed
