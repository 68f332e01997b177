"""The wizard's forms."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

from clusters.models import Account
from clusters.web.forms.design_fields import display_text, field_for
from planner import api

GROUPS = "node_groups"
UNNAMED = "unnamed.k8s.local"  # lets the preview start before a name is typed
# The group rows say what the other two would.
CHOICES = [name for name in api.OPTIONS if name not in (GROUPS, "node_count", "node_size")]


class ChoicesForm(forms.Form):
    """Every step's fields, with what was typed over the blueprint's values."""

    def __init__(self, blueprint: api.Blueprint, typed: Mapping[str, str]) -> None:
        self.untouched = self.texts_of(blueprint)
        self.typed = typed
        super().__init__({**self.untouched, **typed}, use_required_attribute=False)
        for name in CHOICES:
            self.fields[name] = field_for(name, getattr(blueprint, name), typed.get(name, ""))

    @staticmethod
    def texts_of(blueprint: api.Blueprint) -> dict[str, str]:
        settled = {
            "name": "" if blueprint.name == UNNAMED else blueprint.name,
            "topology": "private" if blueprint.private else "public",
            "dns": blueprint.dns_type,
            "api_loadbalancer_type": blueprint.api_balancer,
        }
        return {name: display_text(getattr(blueprint, name)) for name in CHOICES} | settled

    def clean(self) -> None:
        chosen = self.cleaned_data
        if chosen.get("network_cidr") == () and not chosen.get("network_id"):
            self.add_error("network_cidr", "Enter a CIDR block, such as 10.0.0.0/16.")
        zones = chosen.get("zones", ())
        if other := [zone for zone in chosen.get("control_plane_zones", ()) if zone not in zones]:
            fix = f"Add it to {api.OPTIONS['zones'].label}, or remove it here."
            self.add_error("control_plane_zones", f"The cluster doesn't use {other[0]}. {fix}")
        # What is wrong with the manifest's own values is for the findings to say.
        for name in set(self.errors) - set(self.typed):
            del self.errors[name]

    def changes(self) -> dict[str, Any]:
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if name in self.typed}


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
