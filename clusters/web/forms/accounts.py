import re
from typing import Any

from django import forms
from django.core.validators import URLValidator, validate_email

from clusters.models import Account
from clusters.web.forms.stale_edits import EditForm
from planner import api

_REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+")
_ROLE = re.compile(r"(arn:aws[a-z-]*:iam::(?P<account>\d{12}):role/)?[\w+=,.@/-]+", re.ASCII)
_MONO = {"class": "mono", "spellcheck": "false"}


class Words(forms.CharField):
    """A list, separated by commas, spaces or lines."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        words = re.findall(r"[^\s,]+", super().clean(value))
        if self.required and not words:
            raise forms.ValidationError(self.error_messages["required"])
        return list(dict.fromkeys(words))


class AccountForm(EditForm):
    aws_id = forms.CharField(label="Account ID", widget=forms.TextInput(_MONO))
    environment = forms.ChoiceField(
        choices=Account.Environment.choices,
        widget=forms.RadioSelect,
        help_text="In production, clusters start with deletion protection on, and a destroy takes "
        "two approvals.",
    )
    regions = Words(
        max_length=1000,
        widget=forms.TextInput(_MONO),
        help_text="Where clusters may run, such as us-east-1, eu-west-1.",
    )
    notice_emails = Words(
        label="Email addresses",
        max_length=2000,
        required=False,
        help_text="They are notified of review requests, failed applies and new drift.",
    )
    webhook_url = forms.URLField(
        label="Webhook",
        max_length=2000,
        required=False,
        assume_scheme="https",
        validators=[URLValidator(["http", "https"])],
        help_text="Gets the same notifications as JSON, with a “text” key for chat services.",
    )

    class Meta:
        model = Account
        fields = [
            "alias",
            "aws_id",
            "environment",
            "regions",
            "read_role",
            "write_role",
            "kops_role",
            "approvals",
            "notice_emails",
            "webhook_url",
            "notify_progress",
        ]
        labels = {
            "approvals": "Approval policy",
            "kops_role": "Role for kops",
            "notify_progress": "Notify of approvals and successes too",
        }
        widgets = {
            "read_role": forms.TextInput(_MONO),
            "write_role": forms.TextInput(_MONO),
            "kops_role": forms.TextInput(_MONO),
            "approvals": forms.RadioSelect,
        }
        help_texts = {
            "alias": "Shown beside each cluster's name. Letters, digits and dashes.",
            "read_role": "A name or an ARN. It needn't exist yet: the account's page has its "
            "policies to copy.",
            "write_role": "Used only to apply approved plans. Leave it empty for read-only access.",
            "kops_role": "Only for clusters where Sheerplan runs kops. It is a role of its own, "
            "since even kops' preview reads a cluster's private keys.",
            "approvals": "If none is required, an engineer confirms their own plans. A looser "
            "policy never reaches a plan that is already open.",
        }

    def clean_alias(self) -> str:
        alias: str = self.cleaned_data["alias"]
        if alias != self.instance.alias:  # earlier releases let aliases differ only in case
            self._refuse_others("alias", alias__iexact=alias)
        return alias

    def _refuse_others(self, what: str, **alike: str) -> None:
        if other := Account.objects.filter(**alike).exclude(pk=self.instance.pk).first():
            text = f"The account {other} has this {what} already."
            if other.archived_at:
                text += " It is archived, and can be restored on its page."
            raise forms.ValidationError(text, code="unique")

    def clean_aws_id(self) -> str:
        digits = re.sub(r"[\s-]", "", self.cleaned_data["aws_id"])  # as the console shows it
        if not re.fullmatch(r"[0-9]{12}", digits):
            raise forms.ValidationError("An account ID has 12 digits, leading zeros included.")
        self._refuse_others("ID", aws_id=digits)
        return digits

    def clean_regions(self) -> list[str]:
        regions = list(dict.fromkeys(name.lower() for name in self.cleaned_data["regions"]))
        for name in regions:
            if len(name) > 40 or not _REGION.fullmatch(name):
                raise forms.ValidationError(f"{name} isn't a region. Write it like us-east-1.")
            if api.partition(name) != api.partition(regions[0]):
                raise forms.ValidationError(
                    f"{regions[0]} and {name} are in different AWS partitions, and an account is "
                    "in only one. Remove one of them."
                )
        return regions

    def clean_read_role(self) -> str:
        return self._arn(self.cleaned_data["read_role"])

    def clean_write_role(self) -> str:
        return self._arn(self.cleaned_data["write_role"])

    def clean_kops_role(self) -> str:
        role = self._arn(self.cleaned_data["kops_role"])
        if role and role == self.cleaned_data.get("read_role"):
            raise forms.ValidationError("Give kops another role than the one that only reads.")
        return role

    def _arn(self, role: str) -> str:
        if not role or not (aws_id := self.cleaned_data.get("aws_id")):
            return role
        regions = self.cleaned_data.get("regions")
        prefix = f"arn:{api.partition(regions[0]) if regions else 'aws'}:iam::{aws_id}:role/"
        if not (match := _ROLE.fullmatch(role)):
            raise forms.ValidationError(f"Give a role's name, or its ARN: {prefix}NAME.")
        if match["account"] not in (None, aws_id):
            raise forms.ValidationError(
                f"This role belongs to account {match['account']}, not {aws_id}."
            )
        if regions and match["account"] and not role.startswith(prefix):
            raise forms.ValidationError(f"In {regions[0]}, a role's ARN starts with {prefix}.")
        return role if match["account"] else prefix + role

    def clean_notice_emails(self) -> list[str]:
        addresses: list[str] = self.cleaned_data["notice_emails"]
        for address in addresses:
            try:
                validate_email(address)
            except forms.ValidationError:
                raise forms.ValidationError(f"{address} isn't an email address.") from None
        return addresses


class PolicyForm(forms.Form):
    buckets = Words(
        label="S3 buckets",
        required=False,
        max_length=2000,
        widget=forms.TextInput(_MONO | {"placeholder": "my-kops-state, my-oidc-discovery"}),
        help_text="Your state stores, and buckets for IRSA discovery or access logs. If you name "
        "none, the policies allow Sheerplan's and kops' object names in any bucket. The names go "
        "only into the policies below, and aren't saved.",
    )

    def clean_buckets(self) -> list[str] | None:
        buckets: list[str] = self.cleaned_data["buckets"]
        try:
            api.iam_policy(write=False, buckets=buckets)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return buckets or None
