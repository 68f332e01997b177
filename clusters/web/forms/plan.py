from django import forms

from clusters.models import Plan
from clusters.permissions.actions import actions_on

ACTS = actions_on(Plan)


class DecisionForm(forms.Form):
    """Every button of the plan page. Each action checks the fields that it needs."""

    act = forms.ChoiceField(label="Action", choices=[(act, act) for act in ACTS])
    digest = forms.CharField(required=False, max_length=64)
    typed_name = forms.CharField(label="Cluster name", required=False, max_length=300)
    text = forms.CharField(label="Comment", required=False)
    address = forms.CharField(label="Resource", required=False, max_length=1000)
