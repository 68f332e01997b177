"""Changes what is typed into a draft, and saves it."""

from collections.abc import Iterable, Mapping

from clusters.models import Draft
from clusters.web.forms.design import GROUPS
from clusters.web.forms.design_fields import display_text
from clusters.web.forms.design_group import COLUMNS, COPY_OF, SET_BY, Row
from clusters.web.wizard.dependent_choices import CIDRS
from clusters.web.wizard.draft_design import DraftDesign
from clusters.web.wizard.group_rows import (
    ADDED,
    GroupRow,
    RowEdits,
    edits_between,
    pending,
)

BLOCKS = ("network_cidr", CIDRS)
VPC_CHOICES = ("subnets", "utility_subnets", "egress")
ZONE_CHOICES = ("zones", "control_plane_zones", GROUPS)
INDEPENDENT_OF_ROWS = ("scan", "before", "changes", "after", "_given_design", "given")


class DraftEditor(DraftDesign):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        if isinstance(rows := self.state.typed.get(GROUPS), list):
            self.state.applied.pop(GROUPS, None)
            had = self.given if self.state.text is None else self.before
            self._set_row_edits(edits_between((had and had.node_groups) or (), rows))

    def _clear_cache(self, keep: Iterable[str] = ()) -> None:
        names = ("draft", "state", "proposals", *keep)
        self.__dict__ = {name: value for name, value in vars(self).items() if name in names}

    def set_choices(self, texts: Mapping[str, str]) -> None:
        """Take in the fields that someone has changed."""
        typed, untouched = self.state.typed, self._typed_form.untouched
        if CIDRS in texts:
            self.state.given_cidrs = self.given.subnet_cidrs
            untouched = untouched | {CIDRS: display_text(self.given.subnet_cidrs)}
        if "network_id" in texts:
            self._change_vpc(self.form.data["network_id"].lower(), texts["network_id"].lower())
        typed |= texts
        back = [name for name, text in texts.items() if text == untouched[name]]
        for name in back:
            del typed[name]
        self._clear_cache()
        for name in texts.keys() & SET_BY.keys():
            if texts[name] and name not in self._typed_form.errors:
                self._forget_cells(SET_BY[name])
        # Another choice may have moved a field away from the value that it was typed back to.
        if moved := {name: texts[name] for name in back if self.form.data[name] != texts[name]}:
            typed |= {name: text for name, text in moved.items() if name != CIDRS}
            self._clear_cache()

    def _change_vpc(self, old: str, new: str) -> None:
        """Take back what was picked in the last VPC. Blocks typed for a new one are put aside."""
        state = self.state
        scanned = {vpc.id for vpc in self.inventory.vpcs} if self.inventory else set()
        if old == new or (new and not {old, new} & scanned):  # an ID is being typed or corrected
            return
        for name in VPC_CHOICES:
            state.typed.pop(name, None)
        blocks = {name: state.typed.pop(name) for name in BLOCKS if name in state.typed}
        if old not in scanned:
            state.new_vpc |= blocks
        if not new:
            state.typed.update(state.new_vpc)
            state.new_vpc = {}

    def _forget_cells(self, name: str) -> None:
        self._set_row_edits(
            {key: typed and _without(typed, name) for key, typed in self._row_edits.items()}
        )

    def set_cells(self, rows: Mapping[str, Row]) -> None:
        """Take in the cells that someone has changed, by their rows' keys."""
        edits, shown = self._row_edits, {row.key: row for row in self.groups}
        for key, cells in rows.items():
            if row := shown.get(key):
                typed = row.typed | cells
                # Both say where the nodes run, so the later one decides.
                if "subnets" in cells:
                    typed = _without(typed, "zones")
                elif "zones" in cells:
                    typed = _without(typed, "subnets")
                edits[key] = dict(typed.items() - row.untouched.items())
        self._set_row_edits(edits)

    def add_group(self, key: str, cells: Row) -> None:
        self._set_row_edits({f"{ADDED}{key}": cells} | self._row_edits)

    def duplicate_group(self, original: GroupRow, key: str, name: str) -> None:
        """The copy starts from the given group, so later edits of either leave the other alone."""
        shown = self.cells(original)
        columns = {column: shown[column] for column in COLUMNS if shown[column]}
        cells = original.typed | columns | {"name": name}
        if original.given:
            cells[COPY_OF] = original.given.name
        self.add_group(key, _without(cells, "zones") if "subnets" in cells else cells)

    def remove_group(self, key: str) -> None:
        given = {group.name for group in self.given.node_groups or ()}
        self._set_row_edits(self._row_edits | {key: None if key in given else {}})

    def _set_row_edits(self, edits: RowEdits) -> None:
        self.state.typed[GROUPS] = {key: typed for key, typed in edits.items() if typed != {}}
        if not self.state.typed[GROUPS]:
            del self.state.typed[GROUPS]
        self._clear_cache(keep=INDEPENDENT_OF_ROWS)

    def start_from(self, region: str, preset: str) -> None:
        """Another region or preset takes back only the choices that it decides."""
        decided: list[str] = []
        if region != self.state.region:
            decided += [*ZONE_CHOICES, "network_id", *VPC_CHOICES]
        if preset != self.state.preset:
            decided += [*ZONE_CHOICES, "topology", "bastion", "control_plane_count"]
        self.state.typed = {k: v for k, v in self.state.typed.items() if k not in decided}
        self.state.region, self.state.preset = region, preset
        self._clear_cache()

    def rewrite(self, text: str) -> None:
        """Make `text` the truth. What was typed but never reached the manifest stays typed."""
        rows = dict(pending(self._row_edits, self._applied.get(GROUPS, {})))
        self.state.typed = {name: self.state.typed[name] for name in self.unapplied}
        self.state.text, self.state.applied, self.draft.manifest = text, {}, text
        self._clear_cache()
        self._set_row_edits(rows)
        if self.before and self.before.region not in ("", None, self.state.region):
            self.state.region = str(self.before.region)
            self._clear_cache()

    def save(self) -> None:
        if self.design.manifest is not None:
            self.draft.manifest = self.design.manifest
            self._forget_removals()
            self.state.applied = self._applied
        if self.before:
            self.draft.name = "" if self.unnamed else self.after.name
        self.draft.form = self.state.model_dump()
        self.draft.save()

    def _forget_removals(self) -> None:
        """A zone that leaves and comes back gets nodes again."""
        removed = {key for key, typed in self._row_edits.items() if typed is None}
        if removed and (gone := removed - {each.name for each in self.given.node_groups or ()}):
            self._set_row_edits(self._row_edits | {key: {} for key in gone})


def _without(cells: Row, name: str) -> Row:
    return {other: text for other, text in cells.items() if other != name}
