"""All that is known of one change, on one page."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from clusters.audit.log import record_download
from clusters.models import Event
from clusters.web.api.schemas import PlanDetail, RunDetail
from clusters.web.views.access import current_user, visible_plan
from clusters.web.views.downloads import saved_as

LONG = 150  # changes; a shorter page is whole as it comes, for printing


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    plan = visible_plan(request, pk)
    events = list(Event.objects.filter(plan_id=pk).order_by("pk"))
    changes = plan.body.changes if plan.body else ()
    context = {
        "plan": plan,
        "cluster": plan.cluster,
        "risks": dict.fromkeys(risk.text for item in changes for risk in item.risks),
        "approvals": plan.approvals.all(),
        "runs": plan.runs.order_by("pk").prefetch_related("steps"),
        "events": events,
        "lazy": plan.change_count > LONG,
        "alone": any(event.action == "no_second_person" for event in events),
    }
    return render(request, "evidence/page.html", context)


@require_safe
def export(request: HttpRequest, pk: int) -> HttpResponse:
    plan = visible_plan(request, pk)
    record_download(current_user(request), plan, f"the evidence of {plan}")
    evidence = {
        "plan": PlanDetail.from_orm(plan).model_dump(mode="json"),
        "manifest": plan.revision.manifest,
        "manifest_before": plan.base.manifest if plan.base else None,
        "runs": [RunDetail.from_orm(r).model_dump(mode="json") for r in plan.runs.order_by("pk")],
        "events": [event.exported() for event in Event.objects.filter(plan_id=pk).order_by("pk")],
    }
    headers = saved_as(f"plan-{pk}-evidence.json")
    return JsonResponse(evidence, headers=headers, json_dumps_params={"indent": 2})
