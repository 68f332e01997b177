import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from defusedcsv import csv
from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from clusters import workflow
from clusters.forms.audit import EventFilter
from clusters.models import Account, Cluster, Event, Plan
from clusters.views.access import person
from clusters.workflow import audit

PAGE = 100
COLUMNS = (
    *("id", "at", "actor_name", "token_name", "action", "result", "text", "account_name"),
    *("cluster_name", "plan_id", "run_id", "details", "version", "previous", "hash"),
)


class Cursor(forms.Form):
    """Pages go by ID, so that they need no count and don't shift as events arrive."""

    before = forms.IntegerField()


@dataclass
class Group:
    plan: Plan | None
    events: list[Event] = field(default_factory=list)


def _filtered(request: HttpRequest) -> tuple[EventFilter, QuerySet[Event]]:
    form = EventFilter(request.GET)
    return form, form.apply(Event.objects.visible_to(person(request)))


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    user = person(request)
    form, events = _filtered(request)
    if (cursor := Cursor(request.GET)).is_valid():
        events = events.filter(pk__lt=cursor.cleaned_data["before"])
    page = list(events[: PAGE + 1])
    people = User.objects.filter(grants__account__in=Account.objects.visible_to(user))
    context = {
        "form": form,
        "groups": _grouped(page[:PAGE]),
        "older": page[PAGE - 1].pk if len(page) > PAGE else None,
        "active": [each for each in form if each.value()],
        "cluster_names": sorted(
            set(Cluster.objects.visible_to(user).values_list("name", flat=True))
        ),
        "person_names": sorted(set(people.values_list("username", flat=True))),
    }
    return render(request, "audit/index.html", context)


def _grouped(events: list[Event]) -> list[Group]:
    """A change's events stand together, where its newest one would."""
    plans = Plan.objects.select_related("cluster__account").in_bulk(
        {event.plan_id for event in events}
    )
    groups: list[Group] = []
    by_plan: dict[int, Group] = {}
    for event in events:
        if plan := plans.get(event.plan_id):
            if plan.pk not in by_plan:
                groups.append(by_plan.setdefault(plan.pk, Group(plan)))
            by_plan[plan.pk].events.append(event)
        else:
            if not groups or groups[-1].plan:
                groups.append(Group(None))
            groups[-1].events.append(event)
    return groups


@require_POST
def verify(request: HttpRequest) -> HttpResponse:
    verdict = audit.verify()
    if verdict.problem:
        text = f"The hash chain is broken. {verdict.problem} The {verdict.count:,} before it hold."
        messages.error(request, text)
    else:
        text = f"The hash chain holds over all {verdict.count:,} events. It ends in {verdict.head}."
        messages.success(request, text)
    return redirect("audit")


@require_safe
def export_csv(request: HttpRequest) -> HttpResponseBase:
    return _export(request, "csv", "text/csv; charset=utf-8")


@require_safe
def export_json(request: HttpRequest) -> HttpResponseBase:
    return _export(request, "json", "application/json")


def _export(request: HttpRequest, suffix: str, content_type: str) -> HttpResponseBase:
    form, events = _filtered(request)
    if form.errors:
        raise workflow.Refused(f"Nothing was exported. Mend the filter: {', '.join(form.errors)}.")
    workflow.record_download(person(request), None, f"the history as {suffix.upper()}")
    rows = (event.exported() for event in events.order_by("pk").iterator())
    return StreamingHttpResponse(
        _csv(rows) if suffix == "csv" else _json(rows),
        content_type=content_type,
        headers={"Content-Disposition": f'attachment; filename="sheerplan-audit.{suffix}"'},
    )


def _csv(events: Iterator[dict[str, object]]) -> Iterator[str]:
    yield "\ufeff"  # without it, spreadsheets don't read UTF-8
    flat = (e | {"details": json.dumps(e["details"], ensure_ascii=False)} for e in events)
    for row in chain([COLUMNS], ([event[name] for name in COLUMNS] for event in flat)):
        csv.writer(line := io.StringIO()).writerow(row)
        yield line.getvalue()


def _json(events: Iterator[dict[str, object]]) -> Iterator[str]:
    yield "["
    for index, event in enumerate(events):
        yield f"{',' if index else ''}\n{json.dumps(event)}"
    yield "\n]\n"
