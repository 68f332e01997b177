"""What pages share."""

from collections.abc import Callable, Collection
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import HttpResponseClientRefresh

from clusters.permissions.errors import Forbidden, Refused

RESOURCES_A_PAGE = 100
# Or the browser's Back button could show a fragment that it fetched from the page's address.
with_fragments = vary_on_headers("HX-Target")


def query_choice(request: HttpRequest, name: str, choices: Collection[str]) -> str:
    """A query parameter if it is one of the choices, and else the first of them."""
    value = request.GET.get(name, "")
    return value if value in choices else next(iter(choices))


def query_text(request: HttpRequest, name: str) -> str:
    """A query parameter, cut to a length that is cheap to look for."""
    return request.GET.get(name, "").strip()[:255]


def paginate(
    request: HttpRequest, rows: QuerySet[Any] | list[Any], size: int, name: str = "page"
) -> "Page[Any]":
    """The page that the parameter `name` asks for. The database skips over IDs, not whole rows."""
    if isinstance(rows, list):
        return Paginator(rows, size).get_page(request.GET.get(name))
    page = Paginator(rows.values_list("pk", flat=True), size).get_page(request.GET.get(name))
    page.object_list = list(rows.filter(pk__in=list(page)))
    return page


def is_htmx_target(request: HttpRequest, target: str) -> bool:
    return request.headers.get("HX-Target") == target


def poll_reply(waiting: object) -> HttpResponse:
    """To a page that waits for a job: no content until it is done, and then a reload."""
    return HttpResponse(status=204) if waiting else HttpResponseClientRefresh()


def submit_form(
    request: HttpRequest, form: forms.Form, act: Callable[[dict[str, Any]], HttpResponse]
) -> HttpResponse | None:
    """None if it can't be done: the caller then shows its page again, with what was typed."""
    if not form.is_valid():
        for field in form:
            for error in field.errors:
                messages.error(request, f"{field.label}: {error}")
        return None
    try:
        return act(form.cleaned_data)
    except Forbidden:
        raise
    except Refused as refusal:
        messages.error(request, str(refusal))
        return None
