"""Change sets: their list, the one review of each, and its evidence.

Everything here is of the members that the user may see, and says nothing of any other.
"""

import hashlib
from collections import defaultdict
from itertools import groupby
from typing import Any

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_http_methods, require_safe

from clusters.audit import reading
from clusters.changes.change_sets import opening, stages
from clusters.evidence import register
from clusters.models import Account, Approval, ChangeSet, Event, Member, Plan, Role
from clusters.permissions.actions import DECIDERS
from clusters.web.charts import change_sets as shown
from clusters.web.forms.change_sets import LASTING, ChangeSetForm
from clusters.web.views.access import current_user
from clusters.web.views.helpers import (
    is_htmx_target,
    paginate,
    poll_reply,
    submit_form,
    with_fragments,
)

PAGE = 25


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    page = paginate(request, ChangeSet.objects.visible_to(user), PAGE)
    members = Member.objects.visible_to(user).filter(change_set__in=list(page)).order_by()
    applied = Count("pk", filter=Q(plan__state__in=[Plan.State.APPLIED, Plan.State.EMPTY]))
    counted = members.values_list("change_set").annotate(Count("pk"), applied=applied)
    counts = {pk: rest for pk, *rest in counted}
    context = {
        "page": page,
        "rows": [(each, *counts[each.pk]) for each in page],
        "can_design": Account.objects.where(user, Role.ENGINEER).exists(),
    }
    return render(request, "change_sets/index.html", context)


def _fetch(request: HttpRequest, pk: int) -> ChangeSet:
    return get_object_or_404(ChangeSet.objects.visible_to(current_user(request)), pk=pk)


@require_http_methods(["GET", "HEAD", "POST"])
@with_fragments
def page(request: HttpRequest, pk: int) -> HttpResponse:
    user, change_set = current_user(request), _fetch(request, pk)
    if request.method == "POST":
        form = ChangeSetForm(request.POST)
        if response := submit_form(request, form, lambda given: _act(request, change_set, given)):
            return response
        change_set = _fetch(request, pk)
    members = Member.objects.visible_to(user).filter(change_set=change_set).loaded()
    version = _version(change_set, members)
    if is_htmx_target(request, "progress"):
        return poll_reply(request.GET.get("version") == version)
    signed = opening.approvable(user, members)
    deciding = opening.accounts_where(user, DECIDERS)
    designing = opening.accounts_where(user, [Role.ENGINEER])
    unfinished = [member for member in members if not member.is_finished]
    waits = any(m.plan.state == Plan.State.PLANNING or m.is_under_way for m in members)
    context = {
        "change_set": change_set,
        "version": version,
        "members": members,
        "groups": shown.grouped(members),
        "cost": shown.total_cost(members),
        "stages": _stages(members, deciding),
        "stage": min((member.stage for member in unfinished), default=None),
        "applied": sum(member.is_applied for member in members),
        "problems": [member for member in unfinished if member.problem],
        "lapsed": [member for member in members if member.is_lapsed],
        "planning": sum(member.plan.state == Plan.State.PLANNING for member in members),
        "unapproved": sum(m.plan.state == Plan.State.PROPOSED for m in unfinished),
        "signed": signed,
        "digest": opening.digest_of(signed),
        "ticks": shown.ticks(signed),
        "ticked": request.POST.getlist("ticks"),
        "decides": any(member.cluster.account_id in deciding for member in members),
        "designs": bool({m.cluster.account_id for m in members} & designing),
        "busy": waits or change_set.state == ChangeSet.State.RUNNING,
    }
    return render(request, "change_sets/page.html", context)


def _version(change_set: ChangeSet, members: list[Member]) -> str:
    """The page reloads when this differs. While plans are computed, it waits for the last."""
    planning = any(member.plan.state == Plan.State.PLANNING for member in members)
    states = [(m.plan_id, m.plan.state, m.health, m.skipped) for m in members if not planning]
    return hashlib.sha256(repr([change_set.state, states]).encode()).hexdigest()[:16]


def _stages(members: list[Member], deciding: set[int]) -> list[tuple[int, list[dict[str, Any]]]]:
    accounts = {member.cluster.account for member in members}
    closed = {account: account.guardrails.why_closed() for account in accounts}
    approvers = defaultdict(list)
    waiting = Approval.objects.current().filter(plan__in=[m.plan_id for m in members])
    for plan, name in waiting.values_list("plan", "approver_name"):
        approvers[plan].append(name)
    rows = [
        {
            "id": str(member.pk),
            "plan": member.plan,
            "cluster": member.cluster,
            "note": shown.remark(member, closed[member.cluster.account]),
            "approvers": ", ".join(approvers[member.plan_id]) if member.plan.is_open else "",
            "skippable": member.cluster.account_id in deciding
            and not member.is_finished
            and member.plan.state != Plan.State.APPLYING,
        }
        for member in members
    ]
    pairs = zip(members, rows, strict=True)
    return [(n, [row for _, row in same]) for n, same in groupby(pairs, lambda p: p[0].stage)]


def _act(request: HttpRequest, change_set: ChangeSet, given: dict[str, Any]) -> HttpResponse:
    user = current_user(request)
    match given["act"]:
        case "approve":
            ticks, lasting = request.POST.getlist("ticks"), LASTING[given["days"] or 1]
            if count := opening.approve(user, change_set, given["digest"], ticks, lasting):
                messages.success(request, f"You approved {count} plan{pluralize(count)}.")
        case "plan_again":
            for text in opening.plan_again(user, change_set):
                messages.warning(request, text)
        case "withdraw":
            opening.withdraw(user, change_set)
        case "start":
            stages.start(user, change_set, given["at_once"], given["gates"])
        case "release":
            stages.release(user, change_set, given["stage"])
        case "resume":
            stages.resume(user, change_set)
        case "stop":
            stages.stop(user, change_set)
        case "skip":
            stages.skip(user, change_set, given["member"])
    return redirect(change_set)


@require_safe
def evidence(request: HttpRequest, pk: int) -> HttpResponse:
    user, change_set = current_user(request), _fetch(request, pk)
    members = Member.objects.visible_to(user).filter(change_set=change_set).loaded()
    accounts = {member.cluster.account_id for member in members}
    of_set = Event.objects.filter(account_id__in=accounts, at__gte=change_set.created_at)
    of_set = of_set.filter(action__in=["change_set", "join_set"], details__change_set=pk)
    joined = of_set.filter(action="join_set").values("plan_id")
    plans = Plan.objects.filter(Q(pk__in=joined) | Q(pk__in=[member.plan_id for member in members]))
    context = {
        "change_set": change_set,
        "rows": register.rows(list(plans.select_related("cluster__account").order_by("pk"))),
        "events": reading.read(of_set.filter(action="change_set").order_by("pk")),
    }
    return render(request, "change_sets/evidence.html", context)
