from typing import Any

from django import forms

ACTS = (
    "scale",
    "restore",
    "check_drift",
    "revert_drift",
    "protect",
    "unprotect",
    "plan_destroy",
    "remove",
)
NEEDS = {"scale": ("group", "min_size", "max_size"), "restore": ("revision",)}
LARGEST_GROUP = 100_000


class ClusterActionForm(forms.Form):
    """Every button of the cluster page."""

    act = forms.ChoiceField(label="Action", choices=[(act, act) for act in ACTS])
    reason = forms.CharField(label="Reason", required=False)
    group = forms.CharField(label="Group", required=False)
    min_size = forms.IntegerField(label="Minimum", min_value=0, max_value=LARGEST_GROUP)
    max_size = forms.IntegerField(label="Maximum", min_value=0, max_value=LARGEST_GROUP)
    revision = forms.IntegerField(label="Revision", min_value=1)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        for name, field in self.fields.items():
            field.required = name == "act" or name in NEEDS.get(data.get("act"), ())
