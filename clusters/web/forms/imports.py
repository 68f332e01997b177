from typing import Any

from django import forms
from django.db.models import QuerySet

from clusters.models import Account
from clusters.web.forms.design_fields import CODE
from planner import api


class AccountForm(forms.Form):
    account = forms.ModelChoiceField(Account.objects.none(), empty_label=None)

    def __init__(self, accounts: QuerySet[Account], *args: Any) -> None:
        super().__init__(*args)
        self.fields["account"].queryset = accounts  # type: ignore[attr-defined]


class ManifestForm(AccountForm):
    """Text with faults is let through, to be fixed in the editor; text with no cluster isn't."""

    manifest = ""

    def take(self, field: str, sources: list[api.Source]) -> None:
        reading = api.read(sources)
        if reading.manifest:
            self.manifest = api.as_text(sources)
        for finding in reading.findings:
            if finding.severity == "error" and (
                not reading.manifest or finding.code == "several-clusters"
            ):
                line = f"line {finding.line}" if finding.line else ""
                where = ", ".join(filter(None, [finding.file, line])) or "The manifest"
                self.add_error(field, f"{where}: {finding.message} {finding.fix}")


class PasteForm(ManifestForm):
    text = forms.CharField(
        label="Manifest",
        strip=False,
        widget=forms.Textarea({**CODE, "rows": 20, "wrap": "off"}),
        help_text="YAML or JSON, as “kops get NAME -o yaml” prints it.",
    )

    def clean(self) -> None:
        if text := self.cleaned_data.get("text"):
            self.take("text", [api.Source("Pasted text", text.replace("\r\n", "\n").encode())])


class SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class UploadForm(ManifestForm):
    uploads = forms.Field(
        label="Files",
        widget=SeveralFiles,
        help_text="One cluster with its instance groups, in one file or several.",
        error_messages={"required": "Choose at least one file."},
    )

    def clean(self) -> None:
        if files := self.cleaned_data.get("uploads"):
            sources, room = [], api.MAX_BYTES + 1  # enough for the reader to refuse them
            for file in files:
                sources.append(api.Source(file.name, file.read(room)))
                room -= len(sources[-1].data)
            self.take("uploads", sources)


class StoreForm(AccountForm):
    url = forms.RegexField(
        r"^s3://[a-z0-9][a-z0-9.-]+(/\S*)?$",
        label="State store",
        strip=True,
        max_length=1024,
        widget=forms.TextInput({**CODE, "placeholder": "s3://example-state"}),
        help_text="What KOPS_STATE_STORE holds. Only config and instancegroup/ are read.",
        error_messages={"invalid": "Write it as s3://BUCKET or s3://BUCKET/PREFIX."},
    )
