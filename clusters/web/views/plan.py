"""The plan review page."""

import json
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from clusters import backends, queue
from clusters.audit.log import record_download
from clusters.changes import applying, approvals, proposals, review
from clusters.models import Approval, Comment, Plan
from clusters.permissions.actions import blocked_actions
from clusters.web.charts import architecture, changes
from clusters.web.forms.plan import DecisionForm
from clusters.web.views.access import current_user, visible_plan
from clusters.web.views.downloads import download
from clusters.web.views.helpers import (
    RESOURCES_A_PAGE,
    is_htmx_target,
    paginate,
    poll_reply,
    query_choice,
    query_text,
    submit_form,
    with_fragments,
)
from planner import api

TABS = {
    "changes": "Changes",
    "map": "Map",
    "addresses": "Addresses",
    "ownership": "Ownership",
    "manifest": "Manifest diff",
}


@with_fragments
def plan(request: HttpRequest, pk: int) -> HttpResponse:
    plan = visible_plan(request, pk)
    if is_htmx_target(request, "planning"):
        return poll_reply(plan.state == Plan.State.PLANNING)
    if request.method == "POST":
        form = DecisionForm(request.POST)
        if response := submit_form(request, form, lambda given: _decide(request, plan, given)):
            return response
        plan = visible_plan(request, pk)

    user, body, backend = current_user(request), plan.body, backends.for_plan(plan)
    comments = list(plan.comments.all())
    address = request.GET.get("resource", "")
    context: dict[str, Any] = {
        "plan": plan,
        "cluster": plan.cluster,
        "body": body,
        "backend": backend,
        "cannot": blocked_actions(user, plan),
        "comments": comments,
        "selected": body and changes.detail(body, address),
        "selected_comments": [comment for comment in comments if comment.address == address],
    }
    if is_htmx_target(request, "drawer"):
        return render(request, "plan/_drawer.html", context)

    standing = approvals.standing(plan)
    tabs = TABS if backend.applies_revision else {"changes": TABS["changes"]}
    context |= {
        "tabs": tabs,
        "tab": query_choice(request, "tab", tabs),
        "approvals": [each.approval for each in standing if not each.void],
        "void_approvals": [each for each in standing if each.void],
        "objection": next((c for c in reversed(comments) if c.asks_for_changes), None),
        "last_run": plan.runs.first(),
        "successor": plan.successors.first(),
        "no_worker": plan.state == Plan.State.PLANNING and not queue.workers("plan"),
        "ticked": request.POST.getlist("ticks"),
    }
    if body:
        context |= _review(request, plan, body)
    return render(request, "plan/page.html", context)


def _review(request: HttpRequest, plan: Plan, body: api.Plan) -> dict[str, Any]:
    query = query_text(request, "q")
    earlier = _reviewed_before(plan)
    only_new = earlier is not None and request.GET.get("show") != "all"
    different, dropped = changes.since(earlier.body, body) if earlier and earlier.body else ([], [])
    blocking = backends.for_plan(plan).blocking_findings(body)
    return {
        "counts": architecture.count_actions(body.changes),
        "risks": changes.risk_groups(body),
        "blocking": blocking,
        "remarks": _remarks(body, [*blocking, *(plan.accepts_drift if plan.is_open else ())]),
        "query": query,
        "shown": changes.matching(different if only_new else body.changes, query),
        "resources": paginate(request, changes.by_ownership(body, query), RESOURCES_A_PAGE),
        "earlier": earlier,
        "earlier_objection": earlier and earlier.comments.filter(asks_for_changes=True).last(),
        "only_new": only_new,
        "different": different,
        "dropped": dropped,
        "confirmations": approvals.confirmations(plan),
    }


def _remarks(body: api.Plan, shown_above: list[api.Finding]) -> list[api.Finding]:
    """An error that doesn't stop this plan, as that kops built the cluster, shows as a note."""
    rest = (finding for finding in body.findings if finding not in shown_above)
    remarks = (f if f.severity == "warning" else replace(f, severity="note") for f in rest)
    return sorted(remarks, key=lambda finding: finding.severity != "warning")


def _reviewed_before(plan: Plan) -> Plan | None:
    """The latest earlier round on which somebody decided, if this is a later round of it."""
    if not plan.previous_id:
        return None
    objections = Comment.objects.filter(plan=OuterRef("pk"), asks_for_changes=True)
    decided = Exists(objections) | Exists(Approval.objects.filter(plan=OuterRef("pk")))
    others = plan.cluster.plans.filter(pk__lt=plan.pk, purpose=plan.purpose)
    rows = others.annotate(decided=decided).values_list("pk", "previous", "decided")
    rounds = {pk: rest for pk, *rest in rows}
    pk = plan.previous_id
    while pk in rounds:
        previous, was_decided = rounds[pk]
        if was_decided:
            earlier = others.get(pk=pk)
            return earlier if earlier.body else None
        pk = previous
    return None


def _decide(request: HttpRequest, plan: Plan, given: dict[str, str]) -> HttpResponse:
    user = current_user(request)
    signed = (given["digest"], request.POST.getlist("ticks"), given["typed_name"])
    match given["act"]:
        case "comment":
            review.comment(user, plan, given["text"], given["address"])
            return redirect(request.get_full_path() + ("" if given["address"] else "#comments"))
        case "ask_for_changes":
            review.ask_for_changes(user, plan, given["text"])
        case "approve":
            review.approve(user, plan, *signed)
        case "withdraw":
            review.withdraw(user, plan)
        case "withdraw_approval":
            review.withdraw_approval(user, plan)
            messages.success(request, "Your approval is withdrawn.")
        case "approve_and_apply":
            return redirect(review.approve_and_apply(user, plan, *signed))
        case "apply":
            return redirect(applying.apply(user, plan))
        case "resume":
            return redirect(applying.resume(user, plan))
        case "plan_again":
            return redirect(proposals.plan_again(user, plan))
        case "take_free_blocks":
            return redirect(proposals.take_free_blocks(user, plan))
    return redirect(plan)


def as_json(request: HttpRequest, pk: int) -> HttpResponse:
    plan = visible_plan(request, pk)
    if plan.body is None:
        raise Http404
    record_download(current_user(request), plan, "the plan as JSON")
    data = {"digest": plan.digest, **plan.body.model_dump(mode="json")}
    return download(json.dumps(data, indent=2), f"plan-{plan.pk}.json", "application/json")
