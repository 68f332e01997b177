import re
from collections.abc import Iterable
from typing import Any

from django import forms

from clusters.changes.service_accounts import Irsa
from clusters.web.forms.design_fields import CODE
from planner import api

# The form's field for each key of the manifest.
FIELDS = {
    "namespace": "namespace",
    "name": "name",
    "policyARNs": "policy_arns",
    "inlinePolicy": "inline_policy",
    "discoveryStore": "discovery_store",
}
EXAMPLE = '[{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::BUCKET/*"}]'


class RoleForm(forms.Form):
    """The planner's rules judge the values, once they are in the manifest."""

    namespace = forms.CharField(
        label="Namespace",
        max_length=63,
        widget=forms.TextInput(CODE),
        error_messages={"required": "Enter the service account's namespace, such as default."},
    )
    name = forms.CharField(
        label="Service account",
        max_length=253,
        widget=forms.TextInput(CODE),
        error_messages={"required": "Enter the service account's name."},
    )
    policy_arns = forms.CharField(
        label="Managed policy ARNs",
        required=False,
        max_length=20_000,
        widget=forms.Textarea(CODE | {"rows": "2"}),
        help_text="One on each line, such as arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess.",
    )
    inline_policy = forms.CharField(
        label="Inline policy",
        required=False,
        max_length=100_000,
        widget=forms.Textarea(CODE | {"rows": "6", "placeholder": EXAMPLE}),
        help_text="A JSON list of statements: what a policy document has under Statement.",
    )
    discovery_store = forms.CharField(
        label="Bucket for the OIDC documents",
        max_length=200,
        widget=forms.TextInput(CODE | {"placeholder": "s3://BUCKET"}),
        help_text="They go in a folder that is named after the cluster.",
        error_messages={"required": "The cluster needs an OIDC issuer. Enter s3://BUCKET."},
    )
    reason = forms.CharField(label="Reason", required=False, help_text="Optional.")

    def __init__(self, irsa: Irsa, data: Any = None) -> None:
        super().__init__(data)
        self.irsa = irsa
        if irsa.discovery_store:
            del self.fields["discovery_store"]

    def clean_policy_arns(self) -> list[str]:
        # A policy's name may have a comma in it.
        arns = re.split(r",?\s+|,(?=arn:)", self.cleaned_data["policy_arns"].rstrip(","))
        return list(dict.fromkeys(filter(None, arns)))

    def clean_inline_policy(self) -> str:
        text = re.sub(r"\r\n?", "\n", self.cleaned_data["inline_policy"])
        return f"{text}\n" if "\n" in text else text

    def clean_discovery_store(self) -> str:
        store, folder = self.cleaned_data["discovery_store"], self.irsa.revision.cluster.name
        if not re.match("s3://[^/]", store):
            raise forms.ValidationError("This isn't a bucket's URL. Write it as s3://BUCKET.")
        return f"{store.rstrip('/').removesuffix(f'/{folder}')}/{folder}"

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("policy_arns") == [] and given.get("inline_policy") == "":
            self.add_error("policy_arns", "Enter a managed policy's ARN, or an inline policy.")
        account = given.get("namespace"), given.get("name")
        if any((role.namespace, role.name) == account for role in self.irsa.roles):
            message = "This service account has a role already. Edit the cluster to change it."
            self.add_error("name", message)

    def add_findings(self, findings: Iterable[api.Finding]) -> None:
        for finding in findings:
            field = FIELDS.get(re.sub(r"^.*\.|\[\d+\]$", "", finding.path))
            text = f"{finding.message} {finding.fix}"
            self.add_error(field if field in self.fields else None, text)
