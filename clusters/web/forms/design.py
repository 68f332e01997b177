"""The wizard's forms."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

from clusters.models import Account
from clusters.web.forms.design_fields import Text, Words, display_text, field_for, storable
from planner import api

GROUPS = "node_groups"
Row = dict[str, str]
# The group rows say what the other two would.
CHOICES = [name for name in api.OPTIONS if name not in (GROUPS, "node_count", "node_size")]


class ChoicesForm(forms.Form):
    """Every step's fields, with what was typed over the blueprint's values."""

    def __init__(self, blueprint: api.Blueprint, typed: Mapping[str, str]) -> None:
        self.untouched = {name: display_text(getattr(blueprint, name)) for name in CHOICES}
        self.typed = typed
        super().__init__({**self.untouched, **typed}, use_required_attribute=False)
        for name in CHOICES:
            self.fields[name] = field_for(name, getattr(blueprint, name))

    def clean(self) -> None:
        # What is wrong with the manifest's own values is for the findings to say.
        for name in set(self.errors) - set(self.typed):
            del self.errors[name]

    def changes(self) -> dict[str, Any]:
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if name in self.typed}


class GroupForm(forms.Form):
    name = Text(str.lower)
    machine_types = Words(str.lower, required=False)
    min_size = forms.IntegerField(label="Min", min_value=0)
    max_size = forms.IntegerField(label="Max", min_value=0)
    zones = Words(str.lower, required=False)

    def __init__(self, number: int, row: Row) -> None:
        prefix = f"group-{number}"
        data = {f"{prefix}-{name}": text for name, text in row.items()}
        super().__init__(data, prefix=prefix, use_required_attribute=False)
        self.row = row

    @classmethod
    def row_of(cls, group: api.NodeGroup) -> Row:
        return {name: display_text(getattr(group, name)) for name in cls.base_fields}

    @classmethod
    def rows_in(cls, posted: Mapping[str, Any]) -> list[Row]:
        rows: list[Row] = []
        while f"group-{len(rows)}-name" in posted:
            prefix = f"group-{len(rows)}-"
            rows.append({name: storable(posted.get(prefix + name, "")) for name in cls.base_fields})
        return rows


class StartForm(forms.Form):
    place = forms.ChoiceField(label="Account and region")
    preset = forms.ChoiceField(
        required=False, choices=[(key, preset.label) for key, preset in api.PRESETS.items()]
    )

    def __init__(
        self, accounts: Iterable[Account], region: str | None, data: Mapping[str, Any]
    ) -> None:
        """`region` is given once the manifest's zones have settled it."""
        super().__init__(data)
        self.fields["place"].choices = [  # type: ignore[attr-defined]
            (f"{account.pk}/{each}", f"{account.alias} ({account.environment}), {each}")
            for account in accounts
            for each in ([region] if region else account.regions)
        ]


class ReasonForm(forms.Form):
    reason = forms.CharField(
        max_length=2000,
        widget=forms.Textarea({"rows": 3}),
        help_text="Approvers read this first, and the audit log keeps it.",
        error_messages={"required": "Say why you ask for this."},
    )
