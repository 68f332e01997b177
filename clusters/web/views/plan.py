"""The plan review page."""

import json
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from clusters import backends, queue
from clusters.audit.log import record_download
from clusters.changes import applying, approvals, proposals, review, rounds, schedules
from clusters.inventory import drift
from clusters.models import Member, Plan
from clusters.models.change_sets import waits_for_its_stage
from clusters.permissions.actions import blocked_actions
from clusters.web.charts import changes, settings
from clusters.web.forms.plan import DecisionForm
from clusters.web.views import kops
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
    if is_htmx_target(request, "applying"):
        return poll_reply(plan.state == Plan.State.APPLYING)
    if is_htmx_target(request, "checking"):
        return poll_reply(plan.cluster.check_requested_at)
    if request.method == "POST":
        form = DecisionForm(request.POST, plan.cluster.account.guardrails.zone)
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
        "no_worker": plan.state == Plan.State.PLANNING and not queue.workers("plan"),
        "ticked": request.POST.getlist("ticks"),
        "unsent": _unsent(request, context),
        "member": Member.objects.filter(plan=plan).select_related("change_set").first(),
        "in_stage": waits_for_its_stage(plan),
        "emergencies": plan.emergencies.all(),
        **_timing(plan),
        **next_steps(plan),
    }
    if plan.cluster.built_by_kops:
        context |= kops.of_plan(request, plan)
    if body:
        context |= _review(request, plan, body)
    return render(request, "plan/page.html", context)


def _timing(plan: Plan) -> dict[str, Any]:
    guardrails, now = plan.cluster.account.guardrails, timezone.now()
    opens = plan.apply_at or guardrails.next_open(now)
    return {
        "time_zone": guardrails.time_zone,
        "not_now": plan.state in Plan.WAITING and plan.why_not_now(),
        "scheduled_for": plan.apply_at and guardrails.local(plan.apply_at),
        "next_open": f"{opens.astimezone(guardrails.zone):%Y-%m-%dT%H:%M}" if opens > now else "",
    }


def next_steps(plan: Plan) -> dict[str, Any]:
    """What has come of a plan and can follow it, for its own page and those of its runs."""
    return {
        "last_run": plan.runs.first(),
        "wrote": plan.runs.that_wrote().first(),
        "successor": plan.successors.first(),
        "covered": plan.state == Plan.State.FAILED and plan.is_covered,
        "confirmations": approvals.confirmations(plan),
    }


def _unsent(request: HttpRequest, context: dict[str, Any]) -> str:
    """The text of a refused form that the page no longer has."""
    act, address = request.POST.get("act", ""), request.POST.get("address")
    gone = context["cannot"].get(act, True) or (address and not context["selected"])
    return request.POST.get("text", "") if gone else ""


def _review(request: HttpRequest, plan: Plan, body: api.Plan) -> dict[str, Any]:
    query = query_text(request, "q")
    earlier, saw_it = rounds.earlier_round(plan, current_user(request))
    different, dropped = changes.since(earlier.body, body) if earlier and earlier.body else ([], [])
    again = saw_it and plan.state == Plan.State.PROPOSED
    show = query_choice(request, "show", ("different", "all") if again else ("all", "different"))
    only_new = earlier is not None and show == "different"
    listed = changes.worth_another_look(body, different) if only_new and not query else body.changes
    waits_unchanged = plan.is_open and not (body.changes or plan.accepts_drift)
    blocking = backends.for_plan(plan).blocking_findings(body)
    shown = changes.matching(listed, query)
    in_view, derived = (shown, []) if query else settings.fold(body, shown)
    remarks = _remarks(body, [*blocking, *plan.accepts_drift])
    compared = body.setting_changes is not None
    return {
        "counts": list(reversed(plan.counts.items())),
        "risks": changes.risk_groups(body),
        "blocking": sorted(blocking, key=lambda finding: finding.old),
        "compared": compared,
        "imported": plan.state == Plan.State.IMPORTED,
        "new_remarks": [finding for finding in remarks if compared and not finding.old],
        "remarks": [finding for finding in remarks if finding.old or not compared],
        "query": query,
        "shown": shown,
        "in_view": in_view,
        "derived": derived,
        "resources": paginate(request, changes.by_ownership(body, query), RESOURCES_A_PAGE),
        "earlier": earlier,
        "earlier_objection": earlier and earlier.comments.filter(asks_for_changes=True).last(),
        "only_new": only_new,
        "different": different,
        "dropped": dropped,
        "left_out": len(body.changes) - len(listed),
        "sent_back": waits_unchanged and rounds.sent_back(plan),
    }


def _remarks(body: api.Plan, shown_above: list[api.Finding]) -> list[api.Finding]:
    """An error that doesn't stop this plan, as that kops built the cluster, shows as a note."""
    rest = (finding for finding in body.findings if finding not in shown_above)
    remarks = (f if f.severity == "warning" else replace(f, severity="note") for f in rest)
    return sorted(remarks, key=lambda finding: finding.severity != "warning")


def _decide(request: HttpRequest, plan: Plan, given: dict[str, Any]) -> HttpResponse:
    user = current_user(request)
    confirmed, seen_run = (request.POST.getlist("ticks"), given["typed_name"]), given["seen_run"]
    signed = (given["digest"], *confirmed)
    match given["act"]:
        case "comment":
            review.comment(user, plan, given["text"], given["address"])
            return redirect(request.get_full_path() + ("" if given["address"] else "#comments"))
        case "ask_for_changes":
            review.ask_for_changes(user, plan, given["text"])
        case "approve":
            review.approve(user, plan, *signed, seen_apply_at=given["seen_apply_at"])
        case "schedule" if given["digest"]:
            schedules.approve_and_schedule(user, plan, given["apply_at"], *signed)
        case "schedule":
            schedules.schedule(user, plan, given["apply_at"])
        case "unschedule":
            schedules.unschedule(user, plan)
        case "add_ticket":
            review.add_ticket(user, plan, given["text"])
        case "emergency_apply":
            reason = given["text"]
            return redirect(review.emergency_apply(user, plan, reason, *signed, seen_run=seen_run))
        case "review_emergency":
            review.review_emergency(user, plan, given["text"])
        case "withdraw":
            review.withdraw(user, plan)
        case "withdraw_approval":
            review.withdraw_approval(user, plan)
            messages.success(request, "Your approval is withdrawn.")
        case "approve_and_apply":
            return redirect(review.approve_and_apply(user, plan, *signed, seen_run=seen_run))
        case "apply":
            return redirect(applying.apply(user, plan, seen_run=seen_run))
        case "resume":
            return redirect(applying.resume(user, plan, *confirmed, seen_run=seen_run))
        case "check_progress":
            drift.request_check_of_plan(user, plan)
        case "plan_again":
            return redirect(proposals.plan_again(user, plan))
        case "include_rolling_update":
            return redirect(proposals.include_rolling_update(user, plan))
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
