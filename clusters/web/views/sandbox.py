import django_rq
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from clusters.inventory.drift import expect_check
from clusters.models import Cluster
from clusters.web.views.access import current_user, visible_plan


@require_POST
def drift(request: HttpRequest, pk: int) -> HttpResponse:
    if not settings.SANDBOX_URL:
        raise Http404
    cluster = get_object_or_404(Cluster.objects.visible_to(current_user(request)).listed(), pk=pk)
    # The page shows a check as under way from now on; the job queues it once the drift is there.
    expect_check(current_user(request), cluster)
    django_rq.get_queue("plan").enqueue("clusters.sandbox.drift.cause_drift", pk, result_ttl=0)
    messages.info(request, "Someone is opening a port by hand. A drift check follows.")
    return redirect(f"{cluster.get_absolute_url()}?tab=drift")


@require_POST
def run_script(request: HttpRequest, pk: int) -> HttpResponse:
    if not settings.SANDBOX_URL:
        raise Http404
    plan = visible_plan(request, pk)
    expect_check(current_user(request), plan.cluster)
    django_rq.get_queue("plan").enqueue("clusters.sandbox.hand_over.run_script", pk, result_ttl=0)
    return redirect(plan)
