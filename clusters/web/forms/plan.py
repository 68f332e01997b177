from zoneinfo import ZoneInfo

from django import forms
from django.http import QueryDict

from clusters.models import Plan
from clusters.permissions.actions import actions_on
from clusters.web.forms.guardrails import LocalTime

ACTS = actions_on(Plan)


def seen_plan(posted: QueryDict) -> int | None:
    """What `plan/_replaces.html` posts. Without it, the user was warned of no plan."""
    try:
        return int(posted.get("seen_plan", ""))
    except ValueError:
        return None


class DecisionForm(forms.Form):
    """Every button of the plan page. Each action checks the fields that it needs."""

    act = forms.ChoiceField(label="Action", choices=[(act, act) for act in ACTS])
    digest = forms.CharField(required=False, max_length=64)
    typed_name = forms.CharField(label="Cluster name", required=False, max_length=300)
    text = forms.CharField(label="Comment", required=False)
    seen_run = forms.IntegerField(label="Run", required=False, min_value=0, max_value=2**62)
    address = forms.CharField(label="Resource", required=False, max_length=1000)
    seen_apply_at = forms.DateTimeField(label="Scheduled time", required=False)

    def __init__(self, data: QueryDict, zone: ZoneInfo) -> None:
        super().__init__(data)
        field = self.fields["apply_at"] = LocalTime(
            label="Time", required=data.get("act") == "schedule"
        )
        field.zone = zone
