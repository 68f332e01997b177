"""The change register, and its exports for an auditor."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain

from django import forms
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from clusters.audit.log import record, record_download
from clusters.evidence import archive, register
from clusters.models import Account, Plan
from clusters.permissions.errors import Refused
from clusters.web.views.access import current_user
from clusters.web.views.downloads import as_csv_lines, streamed
from clusters.web.views.helpers import paginate

PAGE = 50
CSV = "text/csv; charset=utf-8"
_DATE = forms.DateInput({"type": "date"})


class RegisterFilter(forms.Form):
    account = forms.ModelChoiceField(
        Account.objects.none(), required=False, to_field_name="alias", empty_label="All accounts"
    )
    environment = forms.ChoiceField(
        required=False, choices=[("", "Any environment"), *Account.Environment.choices]
    )
    since = forms.DateField(label="From", required=False, widget=_DATE)
    until = forms.DateField(label="To", required=False, widget=_DATE)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET)
        self.user = current_user(request)
        self.fields["account"].queryset = Account.objects.visible_to(self.user)  # type: ignore[attr-defined]

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "The period ends before it begins.")

    def changes(self) -> QuerySet[Plan]:
        """None if a filter is invalid: a fuller list would pass for the answer."""
        valid = self.is_valid()
        return register.changes(self.user, **self.cleaned_data) if valid else Plan.objects.none()

    def roles(self) -> Iterator[str]:
        given = self.cleaned_data
        return _csv(
            register.ROLE_COLUMNS, register.roles(self.user, given["account"], given["environment"])
        )

    def register(self) -> Iterator[str]:
        return _csv(register.COLUMNS, (row.cells() for row in register.all_rows(self.changes())))

    def in_words(self) -> str:
        return (
            ", ".join(f"{name} {v}" for name, v in self.cleaned_data.items() if v) or "unfiltered"
        )


def _csv(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Without the byte order mark, spreadsheets don't read UTF-8."""
    return chain(["\ufeff" + as_csv_lines([columns])], (as_csv_lines([row]) for row in rows))


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    form = RegisterFilter(request)
    page = paginate(request, form.changes(), PAGE)
    context = {"form": form, "page": page, "rows": register.rows(list(page))}
    return render(request, "register/page.html", context)


def _valid(request: HttpRequest) -> RegisterFilter:
    if (form := RegisterFilter(request)).errors:
        raise Refused(f"Nothing was exported. Fix the filter: {', '.join(form.errors)}.")
    return form


@require_safe
def as_csv(request: HttpRequest) -> HttpResponseBase:
    form = _valid(request)
    record_download(form.user, None, "the change register")
    return streamed(form.register(), "sheerplan-changes.csv", CSV)


@require_safe
def roles_csv(request: HttpRequest) -> HttpResponseBase:
    form = _valid(request)
    record_download(form.user, None, "the list of who holds which role")
    return streamed(form.roles(), "sheerplan-roles.csv", CSV)


@require_safe
def as_archive(request: HttpRequest) -> HttpResponseBase:
    form = _valid(request)
    pks = list(form.changes().values_list("pk", flat=True)[: archive.MOST_CHANGES + 1])
    if len(pks) > archive.MOST_CHANGES:
        raise Refused(
            f"An archive holds {archive.MOST_CHANGES:,} changes. Choose a shorter period."
        )
    plans = Plan.objects.filter(pk__in=pks).order_by("pk")
    rows = (row.cells() for row in register.all_rows(plans))
    tables = {"register.csv": _csv(register.COLUMNS, rows), "roles.csv": form.roles()}
    texts = {name: "".join(lines) for name, lines in tables.items()}
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    digest = archive.write(file, plans.iterator(), texts | {"filter.txt": f"{form.in_words()}\n"})
    text = f"downloaded the evidence of {len(pks)} changes, whose SHA256SUMS has the hash {digest}"
    record(form.user, "download", text)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename="sheerplan-evidence.zip")
