"""An account's guardrails, and a change window or a freeze to add to them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.utils import timezone

from clusters.identity.guardrails import RULES
from clusters.models.guardrails import DAYS, EFFECTS, Freeze, Guardrails, Window
from clusters.web.charts.changes import RISK_TOPICS
from clusters.web.forms.accounts import Words

CHOICES = [("", "Allowed"), *EFFECTS.items()]
HELP = {
    "to_anywhere": "From 0.0.0.0/0 or ::/0, where the internet can reach it.",
    "to_internet": "Also from a single office or VPN address.",
    "iam_wildcards": "A role gains *, all of a service as in s3:*, or an Administrator, "
    "PowerUser or FullAccess policy of AWS's.",
    "ended_version": "A new cluster or an edit that stays on it. An upgrade is always allowed.",
}
TOPICS = {f"topic_{topic.replace(' ', '_')}": (topic, words) for topic, words, *_ in RISK_TOPICS}


class LocalTime(forms.DateTimeField):
    """By the account's clock. A time that the clock skips or repeats is an error."""

    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
    zone = ZoneInfo("UTC")

    def to_python(self, value: Any) -> datetime | None:
        with timezone.override(self.zone):
            moment = super().to_python(value)
        if moment and not 2000 < moment.year < 2200:
            raise forms.ValidationError("Check the year.")
        return moment and moment.astimezone(UTC)


class RulesForm(forms.Form):
    opened_with = forms.CharField(required=False, widget=forms.HiddenInput)
    codes_approval = Words(label="Findings that need another approver", max_length=2000)
    codes_forbid = Words(
        label="Forbidden findings",
        max_length=2000,
        help_text="Codes from docs/findings.md, such as single-nat-gateway. Only findings that the "
        "change brings count.",
    )
    cost = forms.ChoiceField(label="Cost above the limit", choices=CHOICES)
    cost_limit = forms.IntegerField(
        label="Limit, in US dollars a month",
        min_value=0,
        max_value=10**9,
        help_text="What one plan adds, with each instance group at its maximum.",
    )
    tags = Words(label="Required tags", max_length=2000, help_text="Keys of spec.cloudLabels.")
    tickets = Words(
        label="Ticket",
        max_length=200,
        help_text="The reason must hold one of these, where # is a number: OPS-#, CHG#.",
    )
    time_zone = forms.ChoiceField(help_text="Of change windows, freezes and scheduled applies.")

    def __init__(self, now: Guardrails, data: Any = None) -> None:
        super().__init__(data, initial=self.values_of(now))
        self.initial["opened_with"] = self.fingerprint(now)
        for name, label in (RULES | {name: words for name, (_, words) in TOPICS.items()}).items():
            self.fields[name] = forms.ChoiceField(label=label, choices=CHOICES)
            self.fields[name].help_text = HELP.get(name, "")
        for name, field in self.fields.items():
            field.required = name == "time_zone"
        zones = sorted(zone for zone in available_timezones() if "/" in zone)
        self.fields["time_zone"].choices = [(z, z) for z in ("UTC", *zones)]  # type: ignore[attr-defined]

    @staticmethod
    def values_of(now: Guardrails) -> dict[str, Any]:
        values = {name: getattr(now, name) for name in (*RULES, "cost", "time_zone")}
        values |= {name: now.topics.get(topic, "") for name, (topic, _) in TOPICS.items()}
        values |= {f"codes_{e}": [c for c in now.codes if now.codes[c] == e] for e in EFFECTS}
        limit = now.cost_limit if now.cost else None
        return values | {"tags": list(now.tags), "tickets": list(now.tickets), "cost_limit": limit}

    @staticmethod
    def fingerprint(now: Guardrails) -> str:
        return now.model_dump_json(exclude={"windows", "freezes"}, exclude_defaults=True)

    def rule_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in RULES]

    def topic_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in TOPICS]

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("cost") and given.get("cost_limit", 0) is None:
            self.add_error("cost_limit", "Give the limit.")
        for name in (f"codes_{effect}" for effect in EFFECTS):
            if odd := [c for c in given.get(name, ()) if not re.fullmatch(r"[a-z0-9-]+", c)]:
                self.add_error(name, f"{odd[0]} isn't a code. Codes look like open-access.")
        if odd := [t for t in given.get("tickets", ()) if not re.fullmatch(r"[^#]+#[^#]*", t)]:
            self.add_error("tickets", f"Give {odd[0]} some text, and one # for the number.")

    def as_fields(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {name: given[name] for name in (*RULES, "cost", "tags", "tickets", "time_zone")} | {
            "topics": {topic: given[name] for name, (topic, _) in TOPICS.items() if given[name]},
            "codes": {code: effect for effect in EFFECTS for code in given[f"codes_{effect}"]},
            "cost_limit": given["cost_limit"] if given["cost"] else 0,
        }


class WindowForm(forms.Form):
    prefix = "window"
    days = forms.TypedMultipleChoiceField(
        choices=[(number, day[:3]) for number, day in enumerate(DAYS)],
        coerce=int,
        widget=forms.CheckboxSelectMultiple,
    )
    starts = forms.TimeField(label="From", widget=forms.TimeInput({"type": "time"}))
    ends = forms.TimeField(label="To", widget=forms.TimeInput({"type": "time"}))

    def entry(self) -> Window:
        return Window(**self.cleaned_data | {"days": sorted(set(self.cleaned_data["days"]))})


class FreezeForm(forms.Form):
    prefix = "freeze"
    starts = LocalTime(label="From")
    ends = LocalTime(label="To")
    reason = forms.CharField(max_length=200)

    def __init__(self, zone: ZoneInfo, data: Any = None) -> None:
        super().__init__(data)
        for field in self.fields.values():
            if isinstance(field, LocalTime):
                field.zone = zone

    def clean(self) -> None:
        starts, ends = self.cleaned_data.get("starts"), self.cleaned_data.get("ends")
        if starts and ends and not max(starts, timezone.now()) < ends < starts + timedelta(366):
            self.add_error("ends", "It must end in the future, and within a year of its start.")

    def entry(self) -> Freeze:
        return Freeze(**self.cleaned_data)
