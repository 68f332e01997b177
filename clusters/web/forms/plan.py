from django import forms

ACTS = (
    "comment",
    "ask_for_changes",
    "approve",
    "approve_and_apply",
    "apply",
    "resume",
    "plan_again",
    "take_free_blocks",
    "withdraw",
    "withdraw_approval",
)


class DecisionForm(forms.Form):
    """Every button of the plan page. Each action checks the fields that it needs."""

    act = forms.ChoiceField(label="Action", choices=[(act, act) for act in ACTS])
    digest = forms.CharField(required=False, max_length=64)
    typed_name = forms.CharField(label="Cluster name", required=False, max_length=300)
    text = forms.CharField(label="Comment", required=False)
    address = forms.CharField(label="Resource", required=False, max_length=1000)
