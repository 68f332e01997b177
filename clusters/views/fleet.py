"""The fleet: what needs me, then one row a cluster."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from clusters import sandbox, workflow
from clusters.models import Account, Cluster, Plan
from clusters.templatetags.states import STANDINGS, standing
from clusters.views.access import person
from clusters.views.first_steps import first_steps
from clusters.views.pages import chosen

COLUMNS: dict[str, tuple[str, Callable[[Cluster], object]]] = {
    "name": ("Cluster", lambda c: c.name),
    "environment": ("Environment", lambda c: c.account.environment),
    "account": ("Account", lambda c: c.account.alias),
    "region": ("Region", lambda c: c.region),
    "version": ("Version", lambda c: [part.zfill(4) for part in c.kubernetes_version.split(".")]),
    "nodes": ("Nodes", lambda c: (c.nodes_min or 0, c.nodes_max or 0)),
    "state": ("State", lambda c: list(STANDINGS).index(standing(c))),
    "changed": ("Last change", lambda c: -c.changed_at.timestamp() if c.changed_at else 0),
    "checked": ("Last check", lambda c: -c.checked_at.timestamp() if c.checked_at else 0),
}
GROUPINGS: dict[str, Callable[[Cluster], str]] = {
    "": lambda c: "",
    "account": lambda c: f"{c.account.alias} · {c.account.aws_id}",
    "vpc": lambda c: c.vpc_id or "No VPC yet",
}


@dataclass(frozen=True)
class Need:
    what: str
    tone: str
    icon: str
    cluster: Cluster
    plan: Plan | None = None


def fleet(request: HttpRequest) -> HttpResponse:
    user = person(request)
    listed = Cluster.objects.visible_to(user).listed()
    everything = list(listed.select_related("account", "latest_plan"))
    if request.method == "POST":
        return _check_all(request, everything)

    order = request.GET.get("sort", "")
    sort = order.lstrip("-") if order.lstrip("-") in COLUMNS else "name"
    group = chosen(request, "group", GROUPINGS)
    shown = [cluster for cluster in everything if _passes(cluster, request)]
    shown.sort(key=COLUMNS[sort][1], reverse=order.startswith("-"))  # type: ignore[arg-type]
    shown.sort(key=GROUPINGS[group])
    seeding = bool(settings.SANDBOX_URL) and sandbox.seeding()
    context = {
        "total": len(everything),
        "groups": [(title, list(rows)) for title, rows in groupby(shown, GROUPINGS[group])],
        "columns": [
            (key, label, f"-{key}" if key == (order or "name") else key)
            for key, (label, _) in COLUMNS.items()
        ],
        "sort": sort,
        "descending": order.startswith("-"),
        "accounts": list(Account.objects.visible_to(user)),
        "standings": [(key, words) for key, (words, *_) in STANDINGS.items()],
        "needs": _needs(user, everything),
        "drafts": list(user.drafts.defer("manifest")[:5]),
        "can_design": Account.objects.where(user, "engineer").exists(),
        "seeding": seeding,
        "busy": seeding or any(map(_busy, everything)),
        "steps": first_steps(everything) if settings.SANDBOX_URL and not seeding else [],
    }
    return render(request, "fleet/page.html", context)


def _busy(cluster: Cluster) -> bool:
    state = cluster.latest_plan.state if cluster.latest_plan else None
    return bool(cluster.check_requested_at) or state in (Plan.State.PLANNING, Plan.State.APPLYING)


def _passes(cluster: Cluster, request: HttpRequest) -> bool:
    account = cluster.account
    facts = (cluster.name, account.alias, account.aws_id, account.environment, cluster.region)
    text = " ".join((*facts, cluster.kubernetes_version, cluster.vpc_id)).lower()
    return (
        all(word in text for word in request.GET.get("q", "").lower().split())
        and request.GET.get("account", "") in ("", account.alias)
        and request.GET.get("state", "") in ("", standing(cluster))
    )


def _needs(user: User, clusters: list[Cluster]) -> list[Need]:
    current = Plan.objects.visible_to(user).filter(
        cluster__latest_plan=F("pk"), cluster__removed_at=None
    )
    mine = Q(requester=user) | Q(approvals__approver=user, state=Plan.State.APPROVED)
    own = set(current.filter(mine).values_list("pk", flat=True))
    to_review = set(Plan.objects.to_review_by(user).values_list("pk", flat=True))
    for_requester = {
        "approved": ("Ready to apply", "ok", "check"),
        "rejected": ("Changes requested", "warning", "message-square"),
        "stale": ("Stale", "warning", "triangle-alert"),
        "blocked": ("Blocked", "error", "circle-x"),
        "error": ("Not planned", "error", "circle-x"),
    }
    needs = []
    for cluster in clusters:
        if plan := cluster.latest_plan:
            if plan.pk in to_review:
                needs.append(Need("To review", "accent", "eye", cluster, plan))
            elif plan.state == Plan.State.FAILED:
                needs.append(Need("Apply failed", "error", "circle-x", cluster, plan))
            elif plan.pk in own and plan.state in for_requester:
                needs.append(Need(*for_requester[plan.state], cluster, plan))
            elif plan.pk in own and plan.state == "proposed" and not plan.approvals_needed:
                needs.append(Need(*for_requester["approved"], cluster, plan))
        if cluster.drift_count:
            needs.append(Need("Drifted", "warning", "triangle-alert", cluster))
    return sorted(needs, key=lambda need: ("accent", "error", "ok", "warning").index(need.tone))


def _check_all(request: HttpRequest, clusters: list[Cluster]) -> HttpResponse:
    user, count = person(request), 0
    for cluster in clusters:
        if not workflow.why_not(user, "check_drift", cluster):
            with suppress(workflow.Refused):  # a run began just now
                workflow.check_drift(user, cluster)
                count += 1
    text = f"Checking {count} cluster{pluralize(count)} for drift. A check writes nothing."
    messages.info(request, text if count else "No cluster is built and idle, so none was checked.")
    return redirect(request.get_full_path())
