"""A draft as it is being worked on: a text, and what the forms have changed over it.

The manifest is always computed afresh from those two, so a half-typed value harms nothing, and
a change that is taken back leaves the text as it was, byte for byte. The choices come
first, then the subnets' blocks and the groups' cells over what those give. A field shows what the
manifest says, unless it holds something typed that the manifest couldn't take.
"""

import secrets
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field

from clusters.changes import reserved_cidrs
from clusters.models import Draft, Scan
from clusters.web.forms.design import GROUPS, UNNAMED, ChoicesForm
from clusters.web.forms.design_group import Row, cells_of
from clusters.web.wizard import names
from clusters.web.wizard.cidr_proposals import KOPS_DEFAULT, CidrProposals, confined
from clusters.web.wizard.dependent_choices import CIDRS, chosen, merged_cidrs
from clusters.web.wizard.group_rows import (
    GroupRow,
    RowEdits,
    rows_of,
)
from planner import api

NO_NODES = "The cluster has no instance group of nodes. Add one, or empty this field."


class State(BaseModel):
    """Stored as `Draft.form`."""

    key: str = Field(default_factory=secrets.token_hex)  # tells a page's saves from another's
    region: str = ""
    preset: str = next(iter(api.PRESETS))
    text: str | None = None  # None until there is one: the preset then gives the whole manifest
    typed: dict[str, Any] = {}  # choice -> text as typed, valid or not; RowEdits for the groups
    applied: dict[str, Any] = {}  # the part of `typed` that `Draft.manifest` has
    given_cidrs: dict[str, str] | None = None  # the subnets' blocks that were typed over
    new_vpc: dict[str, str] = {}  # the blocks typed for a new VPC, while an existing one is picked
    network: str = ""  # the CIDR that was last proposed for a new VPC
    block: str = ""  # of an existing VPC, for the new subnets
    imported: bool = False
    original: str = ""  # of a clone: the manifest that it was made from


class DraftDesign:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.state = State.model_validate(draft.form)
        self.proposals = CidrProposals(draft)

    @cached_property
    def scan(self) -> Scan | None:
        return Scan.objects.filter(account=self.draft.account, region=self.state.region).first()

    @property
    def inventory(self) -> api.Inventory | None:
        return self.scan.inventory if self.scan else None

    @cached_property
    def before(self) -> api.Blueprint | None:
        """The choices before anything was typed; None if the text can't be read."""
        if self.state.text is None:
            known = self.inventory.zones if self.inventory else ()
            zones = known or tuple(self.state.region + letter for letter in "abc")
            preset = api.PRESETS[self.state.preset].blueprint("", zones)
            bastion = preset.bastion and self.state.typed.get("topology") != "public"
            closed = {"admin_access": (), "ssh_access": ()}
            return preset.model_copy(update={**closed, **self._network(), "bastion": bastion})
        try:
            return api.blueprint_of(self.state.text)
        except api.ManifestError:
            return None

    def _network(self) -> dict[str, Any]:
        state = self.state
        if not state.network or state.typed.get("network_id") or state.typed.get("subnets"):
            return {}
        state.network = self.proposals.network(state.network)
        return {} if state.network == KOPS_DEFAULT else {"network_cidr": (state.network,)}

    @cached_property
    def _typed_form(self) -> ChoicesForm:
        return self._form_for(self.state.typed)

    def _form_for(self, typed: Mapping[str, Any]) -> ChoicesForm:
        texts = {name: text for name, text in typed.items() if name != GROUPS}
        return ChoicesForm(self.before or api.Blueprint(), texts)

    @cached_property
    def form(self) -> ChoicesForm:
        form = self._typed_form
        form.is_valid()
        for name in self._without_nodes:
            form.errors[name] = form.error_class([NO_NODES])
        unapplied = {name: form.typed[name] for name in self.unapplied if name != GROUPS}
        form.data = ChoicesForm.texts_of(self.outcome) | unapplied
        return form

    @cached_property
    def changes(self) -> dict[str, Any]:
        return self._typed_form.changes()

    @cached_property
    def after(self) -> api.Blueprint:
        return self._with(self.changes)

    def _with(self, changes: Mapping[str, Any]) -> api.Blueprint:
        preset = self.state.text is None
        after = chosen(self.before or api.Blueprint(), changes, self.inventory, preset=preset)
        return after.model_copy(update={"name": after.name or UNNAMED})

    @cached_property
    def context(self) -> api.Inventory | None:
        """The scan, unless it lacks an ID in use: it may be old, and the plan will look again."""
        vpcs = self.inventory.vpcs if self.inventory else ()
        known = {"", *(vpc.id for vpc in vpcs), *(s.id for vpc in vpcs for s in vpc.subnets)}
        used = {self.after.network_id, *self.after.subnets, *self.after.utility_subnets}
        if not (self.inventory and used <= known):
            return None
        return self.proposals.with_reservations(self.inventory, self.after.network_id)

    @cached_property
    def _room(self) -> api.Inventory | None:
        return confined(self.context, self.after.network_id, self.state.block)

    @cached_property
    def built(self) -> bool:
        """Or may be: only its plan tells whether an imported cluster runs."""
        cluster = self.draft.cluster
        return cluster.built if cluster else self.state.imported

    def _design_for(self, after: api.Blueprint) -> api.Design:
        if self.state.text is None:
            return api.new(after, self._room)
        if self.before is None or not self.state.typed:
            return api.Design(self.state.text)
        return api.revise(self.state.text, self.before, after, self._room, unbuilt=not self.built)

    @cached_property
    def _given_design(self) -> api.Design:
        return self._design_for(self.after)

    @cached_property
    def _given_manifest(self) -> str | None:
        """What the choices give, or last gave, without the typed subnet blocks and rows."""
        manifest = self._given_design.manifest
        if manifest is None:
            last = self._with(self._form_for(self.state.applied).changes())
            manifest = self._design_for(last).manifest
        return manifest

    @cached_property
    def given(self) -> api.Blueprint:
        return _choices_in(self._given_manifest) or self.before or api.Blueprint()

    @cached_property
    def _given_details(self) -> dict[str, api.GroupDetails]:
        return _details_in(self._given_manifest or self.state.text)

    @property
    def _row_edits(self) -> RowEdits:
        return dict(self.state.typed.get(GROUPS, {}))

    @cached_property
    def groups(self) -> list[GroupRow]:
        given, has_text = self.given.node_groups or (), self.state.text is not None
        return rows_of(given, self._given_details, self._row_edits, keep_names=has_text)

    @cached_property
    def written_groups(self) -> dict[str, tuple[api.NodeGroup, api.GroupDetails]]:
        """As the manifest has them, by name."""
        unedited = self.manifest == self._given_manifest
        details = self._given_details if unedited else _details_in(self.manifest)
        groups = self.outcome.node_groups or ()
        return {each.name: (each, details[each.name]) for each in groups if each.name in details}

    def cells(self, row: GroupRow) -> Row:
        """What the manifest says, under what was typed if it couldn't take the row."""
        written = self.written_groups.get(row.name)
        if written and not row.faulty and self.design.manifest is not None:
            return cells_of(*written)
        return row.cells

    @property
    def faulty_groups(self) -> list[GroupRow]:
        return [row for row in self.groups if row.faulty] if self._row_edits else []

    @cached_property
    def design(self) -> api.Design:
        first = self._given_design
        if first.manifest is None or self.before is None or not (last := self._last_changes()):
            return first
        after = self.given.model_copy(update=last)
        design = api.revise(first.manifest, self.given, after, self._room, unbuilt=not self.built)
        return api.Design(design.manifest, (*first.findings, *design.findings))

    def _last_changes(self) -> dict[str, Any]:
        # Typed back to its first value, a choice looks untouched, so another may have reset it.
        last = {
            name: value
            for name, value in self.changes.items()
            if name != "name" and getattr(self.before, name) == value != getattr(self.given, name)
        }
        if not self.given.node_groups:
            last |= {name: self.changes[name] for name in self._node_settings}
        if CIDRS in self.changes:
            now, then = self.given.subnet_cidrs, self.state.given_cidrs
            last[CIDRS] = merged_cidrs(now, now if then is None else then, self.changes[CIDRS])
        if self._row_edits:
            last[GROUPS] = tuple(row.group for row in self.groups if row.group)
            last["group_details"] = {
                row.name: details
                for row in self.groups
                if (details := row.details(self.state.text))
            }
        return last

    @property
    def manifest(self) -> str:
        """While the choices conflict, the last one that could be made."""
        return self.draft.manifest if self.design.manifest is None else self.design.manifest

    @cached_property
    def outcome(self) -> api.Blueprint:
        """The choices as the manifest has them, with no default left open."""
        if self.manifest == self.state.text:
            return self.before or self.after
        if self.manifest == self._given_design.manifest:
            return self.given
        return _choices_in(self.manifest) or self.after

    @cached_property
    def plan(self) -> api.Plan:
        if not self.manifest and self.state.text is None:
            return api.Plan()
        by_kops = bool(self.draft.cluster and self.draft.cluster.built_by_kops)
        sources = [api.Source("", self.manifest.encode())]
        return api.check(sources, self.context, built_by_kops=by_kops)

    @cached_property
    def findings(self) -> tuple[api.Finding, ...]:
        overlaps = reserved_cidrs.findings(self.plan, self.manifest, built=self.built)
        unique = {f.message: f for f in (*self._name_findings, *self.design.findings, *overlaps)}
        checked = (f for f in self.plan.findings if f.message not in unique)
        original = self.state.original
        copied = api.copied_settings(self.manifest, original) if original else ()
        return (*unique.values(), *copied, *checked)

    @property
    def _name_findings(self) -> tuple[api.Finding, ...]:
        imported = self.manifest if self.state.imported else None
        new = not (self.draft.cluster or self.unnamed)
        return names.findings(self.draft.account, self.after.name, imported) if new else ()

    @property
    def unnamed(self) -> bool:
        return self.after.name == UNNAMED and self.before is not None

    @property
    def _node_settings(self) -> list[str]:
        return [name for name, value in self.changes.items() if name.startswith("node_") and value]

    @property
    def _without_nodes(self) -> list[str]:
        """The settings that no instance group can hold."""
        return [] if self.outcome.node_groups != () else self._node_settings

    @property
    def _applied(self) -> dict[str, Any]:
        if self.design.manifest is None:
            return self.state.applied
        applied = {
            name: self.state.typed[name] for name in self.changes.keys() - self._without_nodes
        }
        faulty = {row.key for row in self.faulty_groups}
        rows = {key: typed for key, typed in self._row_edits.items() if key not in faulty}
        return applied | ({GROUPS: rows} if rows else {})

    @property
    def unapplied(self) -> list[str]:
        """The choices whose typed value the manifest doesn't have."""
        applied = self._applied
        return [name for name, text in self.state.typed.items() if applied.get(name) != text]


def _details_in(manifest: str | None) -> dict[str, api.GroupDetails]:
    try:
        return api.group_details_of(manifest) if manifest else {}
    except api.ManifestError:
        return {}


def _choices_in(manifest: str | None) -> api.Blueprint | None:
    try:
        return api.blueprint_of(manifest) if manifest else None
    except api.ManifestError:
        return None
