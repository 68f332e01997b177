"""What only clusters that kops built have: the script, its stages, and who runs kops."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST, require_safe

from clusters.audit.log import record_download
from clusters.backends.kops import why_not_run_kops
from clusters.changes import cluster_settings, kops_plans
from clusters.inventory import kops
from clusters.models import AppliedBy, Cluster, KopsReading, Plan, Rollout
from clusters.models.plans import STORE_DIFFERS
from clusters.permissions.actions import why_not
from clusters.permissions.errors import Refused
from clusters.web.views.access import current_user, visible_plan
from clusters.web.views.downloads import download
from clusters.web.views.helpers import paginate
from planner import api

INSTANCES_A_PAGE = 50


@dataclass(frozen=True)
class Stage:
    name: str
    at: datetime | None
    note: str


def of_plan(request: HttpRequest, plan: Plan) -> dict[str, Any]:
    """The context of `plan/_kops.html`."""
    body, cluster = plan.body, plan.cluster
    differs = body is not None and any(error.code == STORE_DIFFERS for error in body.errors)
    behind = cluster.unapproved_since or (differs and cluster.latest_plan_id == plan.pk)
    context: dict[str, Any] = {
        "behind": behind and not why_not(current_user(request), "catch_up", cluster)
    }
    if rollout := Rollout.objects.filter(plan=plan).first():
        rolls = bool(body and body.replaces_nodes)
        stages = [
            Stage("Approved", rollout.created_at, ""),
            Stage("Stored", rollout.stored_at, "The state store has the manifest"),
            Stage("Applied", rollout.applied_at, "AWS has its changes"),
            *([Stage("Rolled", rollout.rolled_at, "No instance is older")] if rolls else ()),
        ]
        context |= {
            "rollout": rollout,
            "stages": stages,
            "next_stage": rollout.followed and next((one for one in stages if not one.at), None),
            "has_script": not kops_plans.why_no_script(plan),
        }
    return context


def of_cluster(request: HttpRequest, cluster: Cluster, tab: str) -> dict[str, Any]:
    reading = KopsReading.objects.filter(cluster=cluster).first()
    context: dict[str, Any] = {"reading": reading, "cannot_run": why_not_run_kops(cluster.account)}
    if reading and tab == "health":
        instances = sorted(reading.state.instances, key=lambda instance: not instance.old)
        context["instances"] = paginate(request, instances, INSTANCES_A_PAGE)
    if (
        reading
        and reading.state.files
        and cluster.base
        and cluster.unapproved_since
        and tab == "drift"
    ):
        context["unapproved"] = kops.unapproved_settings(cluster, reading.state)
        context["stored_manifest"] = api.caught_up(cluster.base.manifest, reading.state)
    return context


@require_safe
def script(request: HttpRequest, pk: int) -> HttpResponse:
    plan, terraform = visible_plan(request, pk), request.GET.get("target") == "terraform"
    if reason := kops_plans.why_no_script(plan):
        messages.error(request, reason)
        return redirect(plan)
    record_download(current_user(request), plan, f"the script that applies {plan}")
    name = f"apply-plan-{plan.pk}{'-terraform' * terraform}.sh"
    return download(kops_plans.script(plan, terraform=terraform), name, "text/x-shellscript")


@require_POST
def applied_by(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    cluster = get_object_or_404(Cluster.objects.visible_to(user), pk=pk)
    in_a_job = request.POST.get("applied_by") == AppliedBy.KOPS_JOB
    try:
        cluster_settings.choose_who_runs_kops(user, cluster, in_a_job=in_a_job)
    except Refused as refusal:
        if not user.is_superuser:
            raise
        messages.error(request, str(refusal))
    return redirect(f"{cluster.get_absolute_url()}?tab=settings")
