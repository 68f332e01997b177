import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from clusters.audit import reading, verification
from clusters.audit.log import record_download
from clusters.models import Account, Cluster, Event, Plan, Verification
from clusters.permissions.errors import Refused
from clusters.web.forms.audit import EventFilter
from clusters.web.views.access import current_user
from clusters.web.views.downloads import as_csv_lines, streamed
from clusters.web.views.helpers import is_htmx_target

PAGE = 50
VERIFIED_AT_ONCE = 10_000  # about half a second's work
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
    request: Event | None = None  # has the plan's reason
    events: list[Event] = field(default_factory=list)


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form, cursor = EventFilter(request.GET), Cursor(request.GET)
    before = cursor.cleaned_data["before"] if cursor.is_valid() else None
    page = form.newest(Event.objects.visible_to(user), PAGE + 1, before)
    users = User.objects.filter(grants__account__in=Account.objects.visible_to(user))
    clusters = Cluster.objects.visible_to(user)
    context = {
        **last_verification(user),
        "form": form,
        "groups": _grouped(page[:PAGE]),
        "older": page[PAGE - 1].pk if len(page) > PAGE else None,
        "active": [each for each in form if each.value()],
        "cluster_names": sorted(set(clusters.values_list("name", flat=True))),
        "usernames": sorted(set(users.values_list("username", flat=True))),
    }
    return render(request, "audit/index.html", context)


def last_verification(user: User) -> dict[str, Any]:
    """The context of `audit/_broken_chain.html`."""
    last = Verification.objects.first()
    if not last or last.failed_event_id is None:
        return {"verification": last}
    visible = Event.objects.visible_to(user).filter(pk=last.failed_event_id).only("pk")
    return {
        "verification": last,
        "failed_event": visible.first(),
        "unverified": {last.failed_event_id},
    }


def _grouped(events: list[Event]) -> list[Group]:
    """A change's events stand together, where its newest one would."""
    plans = Plan.objects.in_bulk({e.plan_id for e in events})
    asked = Event.objects.filter(plan_id__in=plans, action="request").defer("terms")
    requests = {event.plan_id: event for event in reading.read(asked)}
    groups: list[Group] = []
    by_plan: dict[int, Group] = {}
    for event in events:
        if plan := plans.get(event.plan_id):
            if plan.pk not in by_plan:
                groups.append(by_plan.setdefault(plan.pk, Group(plan, requests.get(plan.pk))))
            by_plan[plan.pk].events.append(event)
        else:
            if not groups or groups[-1].plan:
                groups.append(Group(None))
            groups[-1].events.append(event)
    return groups


@require_POST
def verify(request: HttpRequest) -> HttpResponse:
    """A stretch of the chain for each request. The page asks for the next until there is none."""
    result = verification.verify(after=_verified_so_far(request), most=VERIFIED_AT_ONCE)
    going_on = is_htmx_target(request, "verifying")
    if not result.complete:
        context = {
            "result": result,
            "newest": Event.objects.values_list("pk", flat=True).first(),
            "so_far": signing.dumps(asdict(result), salt=__name__),
        }
        return render(request, f"audit/{'_verifying' if going_on else 'verify'}.html", context)
    verification.remember(result)
    if not result.problem:
        text = f"All {result.count:,} events are verified. The hash chain ends in {result.head}."
        messages.success(request, text)
    return HttpResponseClientRedirect(reverse("audit")) if going_on else redirect("audit")


def _verified_so_far(request: HttpRequest) -> verification.VerificationResult | None:
    """None starts from the first event, as a check that was left for long must."""
    try:
        signed = request.POST.get("so_far", "")
        fields = signing.loads(signed, salt=__name__, max_age=timedelta(minutes=10))
        return verification.VerificationResult(**fields)
    except signing.BadSignature:
        return None


@require_safe
def export_csv(request: HttpRequest) -> HttpResponseBase:
    lines = _csv(_exported(request, "CSV"))
    return streamed(lines, "sheerplan-audit.csv", "text/csv; charset=utf-8")


@require_safe
def export_json(request: HttpRequest) -> HttpResponseBase:
    return streamed(_json(_exported(request, "JSON")), "sheerplan-audit.json", "application/json")


def _exported(request: HttpRequest, file_type: str) -> Iterator[list[Event]]:
    user, form = current_user(request), EventFilter(request.GET)
    if form.errors:
        raise Refused(f"Nothing was exported. Fix the filter: {', '.join(form.errors)}.")
    record_download(user, None, f"the audit log as {file_type}")
    return reading.in_batches(form.matching(Event.objects.visible_to(user)))


def _csv(batches: Iterator[list[Event]]) -> Iterator[str]:
    yield "\ufeff" + as_csv_lines([COLUMNS])  # without the mark, spreadsheets don't read UTF-8
    for batch in batches:
        yield as_csv_lines(map(_cells, batch))


def _cells(event: Event) -> list[object]:
    flat = event.exported() | {"details": json.dumps(event.details, ensure_ascii=False)}
    return ["(unreadable)" if name in event.unreadable else flat[name] for name in COLUMNS]


def _json(batches: Iterator[list[Event]]) -> Iterator[str]:
    yield "["
    for index, batch in enumerate(batches):
        yield (",\n" if index else "\n") + ",\n".join(json.dumps(e.exported()) for e in batch)
    yield "\n]\n"
