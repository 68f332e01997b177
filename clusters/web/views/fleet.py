"""The fleet: what needs me, then one row a cluster."""

from itertools import groupby

from django.conf import settings
from django.contrib import messages
from django.db.models import Case, Count, F, OrderBy, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from clusters import sandbox
from clusters.inventory import drift, field_index
from clusters.models import Account, ChangeSet, Cluster, Emergency, Plan
from clusters.templatetags.states import SYNC_STATES
from clusters.web.forms.change_sets import COMMON_FIELDS
from clusters.web.views.access import current_user
from clusters.web.views.helpers import paginate, query_choice, query_text
from clusters.web.views.inbox import inbox
from clusters.web.views.onboarding import onboarding_steps
from planner import api

PAGE, MOST_FIELDS = 40, 6
COLUMNS = {
    "name": "Cluster",
    "environment": "Environment",
    "account": "Account",
    "region": "Region",
    "version": "Version",
    "nodes": "Nodes",
    "state": "State",
    "changed": "Last change",
    "checked": "Last check",
}
GROUPINGS = {
    "": Value(""),
    "account": Concat("account__alias", Value(" · "), "account__aws_id"),
    "vpc": Case(
        When(vpc_id="", then=Value("No VPC yet")), default="vpc_id", output_field=TextField()
    ),
}
FILTERED = (
    *("name", "region", "kubernetes_version", "vpc_id"),
    *("account__alias", "account__aws_id", "account__environment"),
)


def fleet(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        count = drift.check_all(user)
        text = f"Checking {count} cluster{pluralize(count)} for drift. A check writes nothing."
        nothing = "No cluster is built and idle, so none was checked."
        messages.info(request, text if count else nothing)
        return redirect(request.get_full_path())

    listed = Cluster.objects.visible_to(user).listed()
    order = query_text(request, "sort")
    sort = order.lstrip("-") if order.lstrip("-") in COLUMNS else "name"
    keys = _keys(sort, listed)
    if order.startswith("-"):
        for key in keys:
            key.reverse_ordering()
    group = query_choice(request, "group", GROUPINGS)
    shown = filtered(request, listed).annotate(title=GROUPINGS[group])
    rows = shown.select_related("account", "latest_plan").order_by("title", *keys, "name", "pk")
    page = paginate(request, rows, PAGE)
    sizes = dict(shown.order_by().values_list("title").annotate(Count("pk"))) if group else {}
    seeding = bool(settings.SANDBOX_URL) and sandbox.seeding()
    designable = Account.objects.where(user, "engineer")
    fields, unknown = _fields(request)
    values = field_index.values(page, fields) if fields else {}
    for cluster in page:
        cluster.field_values = values.get(cluster.pk, ())
    unended = ChangeSet.objects.visible_to(user).exclude(state__in=ChangeSet.ENDED)
    context = inbox(request, user, listed) | {
        "fields": fields,
        "unknown_fields": unknown,
        "field_names": COMMON_FIELDS,
        "change_sets": list(unended[:10]),
        "emergencies": Emergency.objects.unreviewed_for(user).select_related("plan__cluster"),
        "total": listed.count(),
        "page": page,
        "groups": [
            (title, sizes.get(title), list(clusters))
            for title, clusters in groupby(page, lambda cluster: cluster.title)
        ],
        "columns": [
            (key, label, f"-{key}" if key == (order or "name") else key)
            for key, label in COLUMNS.items()
        ],
        "sort": sort,
        "descending": order.startswith("-"),
        "accounts": list(Account.objects.visible_to(user)),
        "sync_states": [
            (key, words) for key, (words, *_) in SYNC_STATES.items() if key != "removed"
        ],
        "drafts": list(user.drafts.filter(account__in=designable).defer("manifest", "form")[:5]),
        "can_design": designable.exists(),
        "seeding": seeding,
        "busy": seeding or any(map(_busy, page)),
        "steps": onboarding_steps(list(listed)) if settings.SANDBOX_URL and not seeding else [],
    }
    return render(request, "fleet/page.html", context)


def _fields(request: HttpRequest) -> tuple[list[str], list[str]]:
    """The manifest fields that are asked for as columns, and those of them that kops lacks."""
    words = query_text(request, "fields").replace(",", " ").split()
    asked = list(dict.fromkeys(word.removeprefix("spec.") for word in words))[:MOST_FIELDS]
    known = [field for field in asked if api.is_field(field)]
    return known, [field for field in asked if field not in known]


def _busy(cluster: Cluster) -> bool:
    state = cluster.latest_plan.state if cluster.latest_plan else None
    return bool(cluster.check_requested_at) or state in (Plan.State.PLANNING, Plan.State.APPLYING)


def filtered(request: HttpRequest, clusters: QuerySet[Cluster]) -> QuerySet[Cluster]:
    where = Q()
    for word in query_text(request, "q").split():
        in_row = Q.create([(f"{field}__icontains", word) for field in FILTERED], Q.OR)
        where &= in_row | Q(field_index.mentioning(word))
    if account := query_text(request, "account"):
        where &= Q(account__alias=account)
    if state := query_text(request, "state"):
        where &= Q(sync=state)
    return clusters.alias(sync=Cluster.SYNC_STATE).filter(where)


def _keys(column: str, clusters: QuerySet[Cluster]) -> list[OrderBy]:
    match column:
        case "version":
            versions = clusters.order_by().values_list("kubernetes_version", flat=True).distinct()
            ranked = sorted(versions, key=lambda text: [part.zfill(4) for part in text.split(".")])
            return [_in_order("kubernetes_version", ranked)]
        case "state":
            return [_in_order("sync", list(SYNC_STATES))]
        case "nodes":
            return [F(name).asc(nulls_first=True) for name in ("nodes_min", "nodes_max")]
        case "changed" | "checked":
            return [F(f"{column}_at").desc(nulls_last=True)]
    related = {"environment": "account__environment", "account": "account__alias"}
    return [F(related.get(column, column)).asc()]


def _in_order(field: str, values: list[str]) -> OrderBy:
    ranks = (When(Q((field, value)), then=rank) for rank, value in enumerate(values))
    return Case(*ranks, default=len(values)).asc()
