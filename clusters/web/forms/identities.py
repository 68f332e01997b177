from django import forms

from clusters.models import Account, Role


class GroupRoleForm(forms.Form):
    group = forms.CharField(
        max_length=255,
        widget=forms.TextInput({"list": "seen-groups", "spellcheck": "false"}),
        help_text="Exactly as the provider sends it: a name, a path or an ID.",
    )
    role = forms.ChoiceField(choices=Role.choices)
    accounts = forms.ModelMultipleChoiceField(
        Account.objects.all(),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Tick at least one account."},
    )
