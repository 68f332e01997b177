"""What the fleet, cluster and plan pages share."""

from collections.abc import Callable, Collection

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.vary import vary_on_headers

from clusters import workflow

# Or the browser's Back button could show a fragment that it fetched from the page's address.
with_fragments = vary_on_headers("HX-Target")


def chosen(request: HttpRequest, name: str, choices: Collection[str]) -> str:
    """A query parameter if it is one of the choices, and else the first of them."""
    value = request.GET.get(name, "")
    return value if value in choices else next(iter(choices))


def swaps(request: HttpRequest, target: str) -> bool:
    return request.headers.get("HX-Target") == target


def attempt(
    request: HttpRequest, form: forms.Form, act: Callable[[], HttpResponse]
) -> HttpResponse | None:
    """None if it can't be done: the caller then shows its page again, with what was typed."""
    if not form.is_valid():
        for field in form:
            for error in field.errors:
                messages.error(request, f"{field.label}: {error}")
        return None
    try:
        return act()
    except workflow.Forbidden:
        raise
    except workflow.Refused as refusal:
        messages.error(request, str(refusal))
        return None


def download(text: str, name: str, content_type: str) -> HttpResponse:
    response = HttpResponse(text, content_type=f"{content_type}; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response
