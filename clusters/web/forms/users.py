from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.utils import timezone

from clusters.identity import tokens
from clusters.identity.single_sign_on import may_use_password
from clusters.identity.users import name_is_taken, same_name
from clusters.models import Account, GroupRole, Identity, Role
from clusters.web.forms.stale_edits import EditForm


class UserForm(EditForm):
    new_password = forms.CharField(
        label="Password",
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
        help_text="At least 12 characters. They can change it on the Users page.",
    )

    class Meta:
        model = User
        fields = ["username", "email", "is_superuser", "is_active"]
        labels = {"is_superuser": "Administrator", "is_active": "May sign in"}
        help_texts = {
            "username": "The audit log shows this name, so it can't be changed later.",
            "is_superuser": "Connects accounts, grants roles and sees everything. The approval "
            "rules hold for administrators too.",
            "is_active": "Untick it when someone leaves. That ends their sessions and revokes "
            "their API tokens for good. Their events stay in the audit log.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        held, password = set(), self.fields["new_password"]
        self.identity = Identity.objects.filter(user=self.instance.pk or 0).first()
        self.by_group = self.identity.roles() if self.identity else set()
        if self.identity and self.identity.made_administrator:
            self.fields["is_superuser"].disabled = True
            self.fields["is_superuser"].help_text = "Given by a group at the sign-in provider."
        if self.instance.pk:
            held = set(self.instance.grants.filter(by_hand=True).values_list("account", "role"))
            self.fields["username"].disabled = True
            password.required = False
            password.help_text = "Leave it empty to keep the current one."
        if self.identity and not may_use_password(self.instance):
            password.help_text = "It has no effect while they use single sign-on."
        self.accounts = list(Account.objects.all())
        for account in self.accounts:
            for role in Role.values:
                self.fields[f"{role}-{account.pk}"] = forms.BooleanField(
                    label=f"{role.capitalize()} in {account}",
                    required=False,
                    initial=(account.pk, role) in held,
                    widget=forms.CheckboxInput({"aria-label": f"{role} in {account}"}),
                )

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if not self.instance.pk and name_is_taken(name):
            raise forms.ValidationError("That name is taken.", code="unique")
        return name

    def grid(self) -> list[tuple[Account, list[tuple[forms.BoundField, bool]]]]:
        """Each tick, and whether a group gives that role as well."""
        return [
            (a, [(self[f"{role}-{a.pk}"], (a, role) in self.by_group) for role in Role.values])
            for a in self.accounts
        ]

    def roles(self) -> list[tuple[Account, str]]:
        pairs = ((account, role) for account in self.accounts for role in Role.values)
        return [(a, role) for a, role in pairs if self.cleaned_data[f"{role}-{a.pk}"]]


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

    def clean_group(self) -> str:
        group: str = self.cleaned_data["group"]
        known = set(GroupRole.objects.values_list("group", flat=True))
        if group not in known and (other := same_name(group, known)):
            raise forms.ValidationError(
                f"“{other}” has roles already, and differs only in case. Use that spelling, or "
                "remove its roles first if the provider sends yours."
            )
        return group


class TokenForm(forms.Form):
    name = forms.CharField(max_length=60, widget=forms.TextInput({"placeholder": "infra-repo CI"}))
    days = forms.TypedChoiceField(
        label="Expires in",
        coerce=int,
        initial=90,
        choices=[(days, f"{days} days") for days in (7, 30, 90, 365)],
    )
    last_event = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, owner: User, data: Any = None) -> None:
        super().__init__(data, initial={"last_event": lambda: tokens.last_event(owner)})
        self.owner = owner

    def clean(self) -> None:
        name, since = self.cleaned_data.get("name"), self.cleaned_data.get("last_event")
        if not name:
            return
        valid = self.owner.tokens.filter(expires_at__gt=timezone.now())
        if since is not None and tokens.created_since(self.owner, name, since):
            raise forms.ValidationError("This form was sent already.", code="repeated")
        if other := same_name(name, valid.values_list("name", flat=True)):
            self.add_error(
                "name", f"You have a token named “{other}”. Choose another name, or revoke it."
            )
