from django import forms


class TokenForm(forms.Form):
    name = forms.CharField(max_length=60, widget=forms.TextInput({"placeholder": "infra-repo CI"}))
    days = forms.TypedChoiceField(
        label="Expires in",
        coerce=int,
        initial=90,
        choices=[(days, f"{days} days") for days in (7, 30, 90, 365)],
    )
