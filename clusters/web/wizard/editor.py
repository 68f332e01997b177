"""A draft as it is being worked on: a text, and what the forms have changed over it.

The manifest is always computed afresh from those two, so a half-typed value harms nothing, and
a change that is taken back leaves the text as it was, byte for byte.
"""

import secrets
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field

from clusters.models import Draft, Scan
from clusters.web.forms.design import GROUPS, ChoicesForm, GroupForm, Row
from clusters.web.forms.design_fields import storable
from planner import api

UNNAMED = "unnamed.k8s.local"  # lets the preview start before a name is typed
ZONE_CHOICES = ("zones", "control_plane_zones", GROUPS)


class State(BaseModel):
    """Stored as `Draft.form`."""

    key: str = Field(default_factory=secrets.token_hex)  # tells a page's saves from another's
    region: str = ""
    preset: str = next(iter(api.PRESETS))
    text: str | None = None  # None until there is one: the preset then gives the whole manifest
    typed: dict[str, Any] = {}  # choice -> text as typed, valid or not; rows for the groups
    applied: dict[str, Any] = {}  # the part of `typed` that `Draft.manifest` has
    imported: bool = False


class DraftEditor:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.state = State.model_validate(draft.form)

    def _clear_cache(self) -> None:
        self.__dict__ = {"draft": self.draft, "state": self.state}  # drops the cached properties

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
            return preset.model_copy(update={**closed, "bastion": bastion})
        try:
            return api.blueprint_of(self.state.text)
        except api.ManifestError:
            return None

    @cached_property
    def form(self) -> ChoicesForm:
        typed = {name: text for name, text in self.state.typed.items() if name != GROUPS}
        return ChoicesForm(self.before or api.Blueprint(), typed)

    @cached_property
    def untouched_rows(self) -> list[Row]:
        blueprint = self.before
        if self.state.text is None and self.manifest:
            blueprint = api.blueprint_of(self.manifest)
        return [GroupForm.row_of(group) for group in (blueprint and blueprint.node_groups) or ()]

    @cached_property
    def groups(self) -> list[GroupForm]:
        typed = self.state.typed.get(GROUPS)
        rows = self.untouched_rows if typed is None else typed
        return [GroupForm(number, row) for number, row in enumerate(rows)]

    @property
    def faulty_groups(self) -> list[GroupForm]:
        """What is wrong with the manifest's own rows is for the findings to say."""
        typed = self.groups if GROUPS in self.state.typed else []
        return [group for group in typed if group.errors]

    @cached_property
    def changes(self) -> dict[str, Any]:
        changes = self.form.changes()
        if GROUPS in self.state.typed and not self.faulty_groups:
            changes[GROUPS] = tuple(api.NodeGroup(**group.cleaned_data) for group in self.groups)
        return changes

    @cached_property
    def after(self) -> api.Blueprint:
        after = (self.before or api.Blueprint()).model_copy(update=self.changes)
        follows = self._implied_by(after, self.inventory) if self.inventory else {}
        return after.model_copy(update={**follows, **self.changes, "name": after.name or UNNAMED})

    def _implied_by(self, chosen: api.Blueprint, seen: api.Inventory) -> dict[str, Any]:
        """Picked subnets settle the zones, and a picked hosted zone the kind of DNS."""
        implied: dict[str, Any] = {}
        vpc = seen.vpc(chosen.network_id)
        picked = self.changes.get("subnets", ())
        if vpc and (zones := {each.zone for each in vpc.subnets if each.id in picked}):
            implied["zones"] = tuple(sorted(zones))
        for zone in seen.hosted_zones:
            if zone.id == self.changes.get("dns_zone"):
                implied["dns"] = "private" if zone.private else "public"
        return implied

    @cached_property
    def context(self) -> api.Inventory | None:
        """The scan, unless it lacks an ID in use: it may be old, and the plan will look again."""
        vpcs = self.inventory.vpcs if self.inventory else ()
        known = {"", *(vpc.id for vpc in vpcs), *(s.id for vpc in vpcs for s in vpc.subnets)}
        used = {self.after.network_id, *self.after.subnets, *self.after.utility_subnets}
        return self.inventory if used <= known else None

    @cached_property
    def built(self) -> bool:
        """Or may be: only its plan tells whether an imported cluster runs."""
        cluster = self.draft.cluster
        return cluster.built if cluster else self.state.imported

    @cached_property
    def design(self) -> api.Design:
        if self.state.text is None:
            return api.new(self.after, self.context)
        if self.before is None or not self.changes:
            return api.Design(self.state.text)
        text, unbuilt = self.state.text, not self.built
        return api.revise(text, self.before, self.after, self.context, unbuilt=unbuilt)

    @property
    def manifest(self) -> str:
        """While the choices conflict, the last one that could be made."""
        return self.draft.manifest if self.design.manifest is None else self.design.manifest

    @cached_property
    def plan(self) -> api.Plan:
        if not self.manifest and self.state.text is None:
            return api.Plan()
        return api.check([api.Source("cluster.yaml", self.manifest.encode())], self.context)

    @cached_property
    def findings(self) -> tuple[api.Finding, ...]:
        unique = {f.message: f for f in self.design.findings}
        return (*unique.values(), *(f for f in self.plan.findings if f.message not in unique))

    @property
    def unnamed(self) -> bool:
        return self.after.name == UNNAMED and self.before is not None

    @property
    def unapplied(self) -> list[str]:
        """The choices whose typed value the manifest doesn't have."""
        made = self.design.manifest is not None
        applied = self.changes if made else self.state.applied
        return [
            name
            for name, text in self.state.typed.items()
            if name not in applied or not (made or applied[name] == text)
        ]

    def record_input(self, posted: Mapping[str, Any], untouched: Mapping[str, Any]) -> None:
        """Take in a step. `untouched` came with its page, so an old tab undoes no newer edit."""
        for name, shown in untouched.items():
            text = GroupForm.rows_in(posted) if name == GROUPS else _tidy(posted, name, shown)
            if text != shown:
                self.state.typed[name] = text
            else:
                self.state.typed.pop(name, None)
        self._clear_cache()

    def set_rows(self, rows: list[Row]) -> None:
        self.state.typed[GROUPS] = rows
        self._clear_cache()

    def start_from(self, region: str, preset: str) -> None:
        """Another region or preset takes back only the choices that it decides."""
        decided: list[str] = []
        if region != self.state.region:
            decided += [*ZONE_CHOICES, "network_id", "subnets", "utility_subnets", "egress"]
        if preset != self.state.preset:
            decided += [*ZONE_CHOICES, "topology", "bastion", "control_plane_count"]
        self.state.typed = {k: v for k, v in self.state.typed.items() if k not in decided}
        self.state.region, self.state.preset = region, preset
        self._clear_cache()

    def rewrite(self, text: str) -> None:
        """Make `text` the truth. What was typed but never reached the manifest stays typed."""
        self.state.typed = {name: self.state.typed[name] for name in self.unapplied}
        self.state.text, self.state.applied, self.draft.manifest = text, {}, text
        self._clear_cache()
        if self.before and self.before.region not in ("", None, self.state.region):
            self.state.region = str(self.before.region)
            self._clear_cache()

    def save(self) -> None:
        if self.design.manifest is not None:
            self.draft.manifest = self.design.manifest
            self.state.applied = {name: self.state.typed[name] for name in self.changes}
        if self.before:
            self.draft.name = "" if self.unnamed else self.after.name
        self.draft.form = self.state.model_dump()
        self.draft.save()


def _tidy(posted: Mapping[str, Any], name: str, shown: object) -> str:
    # A box that isn't ticked sends nothing.
    box = api.OPTIONS[name].shape == "switch"
    text = str(posted.get(name, "false" if box else shown))
    return text if text == shown else storable(text)
