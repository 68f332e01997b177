"""The table of instance groups: those that the other choices give, and the cells typed over them.

Only typed cells are stored, so every other cell and row follows a later change, such as a new zone.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from clusters.web.forms.design_group import COLUMNS, COPY_OF, DETAILS, GroupForm, Row, cells_of
from planner import api

# By key: a given group's name, or else ADDED and a suffix. None removes the group.
RowEdits = dict[str, Row | None]
ADDED = "+"


@dataclass(frozen=True)
class GroupRow:
    number: int
    key: str
    given: api.NodeGroup | None
    given_details: api.GroupDetails  # of a duplicate, its original's
    typed: Row
    keeps_name: bool  # under another name, it would lose the fields that no cell shows

    @property
    def prefix(self) -> str:
        return f"group-{self.number}"

    @cached_property
    def untouched(self) -> Row:
        return cells_of(self.given, self.given_details) if self.given else {}

    @cached_property
    def _form(self) -> GroupForm:
        typed = dict(self.typed.items() - self.untouched.items())
        kept_name = self.given.name if self.given and self.keeps_name else None
        return GroupForm(typed, self.given_details.labels, kept_name)

    @cached_property
    def errors(self) -> dict[str, str]:
        errors = self._form.errors if self.typed else {}
        return {name: str(messages[0]) for name, messages in errors.items()}

    @property
    def problems(self) -> dict[str, str]:
        """The errors, each with its cell's and its group's name."""
        group = self.name or "the new instance group"
        return {
            name: f"{GroupForm.base_fields[name].label} of {group}: {error}"
            for name, error in self.errors.items()
        }

    @property
    def faulty(self) -> bool:
        return bool(self.errors)

    @cached_property
    def group(self) -> api.NodeGroup | None:
        """What goes into the manifest. Nothing of a faulty row does."""
        if self.faulty or not self.typed:
            return self.given
        typed = self._form.values(COLUMNS)
        return self.given.model_copy(update=typed) if self.given else api.NodeGroup(**typed)

    @property
    def name(self) -> str:
        return self.group.name if self.group and not self.faulty else self.cells["name"]

    def details(self, text: str | None) -> api.GroupDetails | None:
        """`text` still has a duplicate's original when the choices have dropped it."""
        if self.faulty or not self.typed:
            return None
        typed = self._form.values(DETAILS)
        if COPY_OF in self.typed and not self.given:
            typed |= {COPY_OF: self.typed[COPY_OF], "copy_from": text or ""}
        return api.GroupDetails(**typed) if typed else None

    @property
    def cells(self) -> Row:
        """As typed, for a row that the manifest couldn't take."""
        blank = api.NodeGroup(name="")
        cells = self.untouched or cells_of(blank, self.given_details)
        return {name: self.typed.get(name, text) for name, text in cells.items()}


def rows_of(
    given: Iterable[api.NodeGroup],
    details: Mapping[str, api.GroupDetails],
    edits: RowEdits,
    *,
    keep_names: bool,
) -> list[GroupRow]:
    """The edits of a group that is no longer given wait for it to come back."""
    groups: list[tuple[str, api.NodeGroup | None]] = [(group.name, group) for group in given]
    # Sorted, as PostgreSQL doesn't keep the order of a JSON object's keys.
    groups += [(key, None) for key in sorted(edits.keys() - dict(groups)) if key.startswith(ADDED)]
    rows: list[GroupRow] = []
    for key, group in groups:
        if (typed := edits.get(key, {})) is not None:
            had = details.get(key if group else typed.get(COPY_OF, "")) or api.GroupDetails()
            rows.append(GroupRow(len(rows), key, group, had, typed, keep_names and bool(group)))
    return rows


def edits_between(given: Iterable[api.NodeGroup], rows: list[Row]) -> RowEdits:
    """For a draft of an earlier release, which stored every cell of the table."""
    left = {group.name: cells_of(group) for group in given}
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
