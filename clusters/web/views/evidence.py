"""All that is known of one change, on one page."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from clusters.audit.log import record_download
from clusters.evidence import archive
from clusters.evidence.plan import evidence_of
from clusters.web.views.access import current_user, visible_plan
from clusters.web.views.audit import last_verification
from clusters.web.views.downloads import saved_as

LONG = 150  # changes; the manifest and the steps of more are folded on the screen


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    evidence, events = evidence_of(visible_plan(request, pk))
    unverified = evidence.unverified_events
    context = {
        **last_verification(current_user(request)),
        "evidence": evidence,
        "plan": evidence.plan,
        "long": bool(evidence.plan.body and len(evidence.plan.body.changes) > LONG),
        "events": events,
        "unverified": unverified,
        "alone": any(e.action == "no_second_person" and e.pk not in unverified for e in events),
    }
    return render(request, "evidence/page.html", context)


@require_safe
def export(request: HttpRequest, pk: int) -> HttpResponse:
    plan = visible_plan(request, pk)
    record_download(current_user(request), plan, f"the evidence of {plan}")
    whole = archive.as_json(plan)
    headers = saved_as(f"plan-{pk}-evidence.json")
    return JsonResponse(whole, headers=headers, json_dumps_params={"indent": 2})
