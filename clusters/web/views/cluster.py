"""One cluster: its state, instance groups, map, drift, revisions and settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from clusters.audit.log import record_download
from clusters.changes import cluster_settings, git, proposals, service_accounts
from clusters.inventory import destroy_previews, drift, health, images, resource_index
from clusters.models import Cluster, HealthCheck, Plan, Preview, Revision
from clusters.permissions.actions import blocked_actions, why_not
from clusters.web.charts import changes, ownership
from clusters.web.forms.cluster import ClusterActionForm
from clusters.web.forms.plan import seen_plan
from clusters.web.views import kops
from clusters.web.views.access import current_user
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

GROUPS_A_PAGE = 20
ROLES_A_PAGE = 20
BUSY = (Plan.State.PLANNING, Plan.State.APPLYING)
TABS = {
    "overview": "Overview",
    "health": "Health",
    "map": "Map",
    "addresses": "Addresses",
    "ownership": "Ownership",
    "irsa": "Service accounts",
    "outputs": "Outputs",
    "drift": "Drift",
    "revisions": "Revisions",
    "settings": "Settings",
}


def _fetch(request: HttpRequest, pk: int) -> Cluster:
    clusters = Cluster.objects.visible_to(current_user(request))
    related = clusters.select_related("account", "head", "applied", "stored", "latest_plan")
    return get_object_or_404(related, pk=pk)


@with_fragments
def cluster(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = _fetch(request, pk)
    if is_htmx_target(request, "checking"):
        return poll_reply(cluster.check_requested_at)
    if is_htmx_target(request, "pending"):
        return poll_reply(cluster.latest_plan and cluster.latest_plan.state in BUSY)
    health_check = HealthCheck.objects.filter(cluster=cluster).first() if cluster.built else None
    if is_htmx_target(request, "checking-health"):
        return poll_reply(health_check and health_check.requested_at)
    if is_htmx_target(request, "previewing"):
        return poll_reply(resource_index.preview_of(cluster).requested_at)
    if request.method == "POST":
        form = ClusterActionForm(request.POST)
        if response := submit_form(request, form, lambda given: _act(request, cluster, given)):
            return response
        cluster = _fetch(request, pk)

    body, tab = cluster.latest_snapshot, query_choice(request, "tab", TABS)
    preview = resource_index.preview_of(cluster) if tab == "ownership" and cluster.built else None
    if body and preview and preview.plan:
        body = ownership.with_destroy(body, preview.plan)
    context: dict[str, Any] = {
        "preview": preview,
        "cluster": cluster,
        "body": body,
        "selected": body and changes.detail(body, request.GET.get("resource", "")),
    }
    if is_htmx_target(request, "drawer"):
        return render(request, "cluster/_drawer.html", context)

    user = current_user(request)
    cannot = blocked_actions(user, cluster)
    context |= {
        "tabs": TABS,
        "tab": tab,
        "health_check": health_check,
        "cannot": cannot,
        "unsent": cannot.get(request.POST.get("act", ""), True) and request.POST.get("reason"),
        "busy_states": BUSY,
        "cannot_clone": cluster.removed_at or why_not(user, "design", cluster.account),
        "pending_plan": _pending(cluster),
        "last_run": cluster.runs.first(),
    }
    if cluster.built_by_kops:
        context |= kops.of_cluster(request, cluster, tab)
    query = context["query"] = query_text(request, "q")
    if tab == "overview":
        previews = Preview.objects.visible_to(user).filter(cluster=cluster)
        groups = [group for group in (body.groups if body else ()) if query.lower() in group.name]
        context |= {
            "plans": cluster.plans.all()[:8],
            "estimate": body and body.resources and api.estimate(body),
            "groups": paginate(request, groups, GROUPS_A_PAGE),
            "many_groups": body and len(body.groups) > GROUPS_A_PAGE,
            "newer_images": images.newer_images(cluster) if cluster.built else {},
            "previews": previews.defer("manifest", "body_data", "estimate_data")[:5],
            "release": api.release_of(cluster.kubernetes_version),
        }
    elif tab == "health":
        context["upgrades"] = api.releases(cluster.kubernetes_version)
    elif tab == "ownership" and body:
        resources = changes.by_ownership(body, query)
        context["resources"] = paginate(request, resources, RESOURCES_A_PAGE)
    elif tab == "irsa":
        irsa = service_accounts.irsa_of(cluster)
        context |= {"irsa": irsa, "roles": paginate(request, irsa.roles, ROLES_A_PAGE)}
    elif tab == "drift":
        rows = cluster.drift.all()
        context["drifts"] = [row for row in rows if row.item.action]
        added = (row for row in rows if not row.item.action)
        context["added"] = sorted(added, key=lambda row: not row.item.risks)
    elif tab == "revisions":
        context |= _revisions(request, cluster)
    return render(request, "cluster/page.html", context)


def _pending(cluster: Cluster) -> bool:
    """An edit that was sent back or has lapsed still waits for its author."""
    plan = cluster.latest_plan
    unapplied = cluster.state != Cluster.State.DESTROYED and cluster.head_id != cluster.applied_id
    return plan is not None and (plan.is_open or (unapplied and plan.state != plan.State.WITHDRAWN))


def _revisions(request: HttpRequest, cluster: Cluster) -> dict[str, Any]:
    revisions = list(cluster.revisions.defer("manifest"))
    by_number = {str(revision.number): revision for revision in revisions}
    newer: Revision | None = by_number.get(request.GET.get("to", ""), next(iter(revisions), None))
    older = newer and by_number.get(request.GET.get("from", str(newer.number - 1)))
    pending = cluster.plans.open().values_list("revision", flat=True).first()
    return {
        "revisions": revisions,
        "page": paginate(request, revisions, 10),
        "pending": pending,
        "restorable": {revision.pk for revision in revisions}
        - {cluster.stored_id or cluster.applied_id, pending},
        "older": older,
        "newer": newer,
    }


def _act(request: HttpRequest, cluster: Cluster, given: dict[str, Any]) -> HttpResponse:
    user, seen = current_user(request), seen_plan(request.POST)
    match given["act"]:
        case "check_health":
            health.request_health_check(user, cluster)
        case "check_drift":
            drift.request_check(user, cluster)
        case "preview_destroy":
            destroy_previews.request_preview(user, cluster)
        case "protect":
            cluster_settings.protect(user, cluster)
            messages.success(request, "Deletion protection is on.")
        case "manage_in_git":
            git.manage(user, cluster, given["git_path"], given["git_url"])
        case "remove":
            cluster_settings.remove(user, cluster, seen_plan=seen)
            messages.success(request, f"{cluster} is removed from Sheerplan. AWS is as it was.")
            return redirect("fleet")
        case _:
            return redirect(_proposal(user, cluster, given)(given["reason"], seen_plan=seen))
    return redirect(request.get_full_path())


def _proposal(user: User, cluster: Cluster, given: dict[str, Any]) -> Callable[..., Plan]:
    """The function that opens the plan, with the arguments that only it takes."""
    match given["act"]:
        case "scale":
            sizes = given["min_size"], given["max_size"]
            shown = cluster.revisions.filter(number=given["revision"] or 0).first()
            return partial(proposals.scale, user, cluster, given["group"], *sizes, shown=shown)
        case "restore":
            revision = get_object_or_404(cluster.revisions, number=given["revision"])
            return partial(proposals.restore_revision, user, revision)
        case "revert_drift":
            return partial(proposals.revert_drift, user, cluster)
        case "catch_up":
            return partial(proposals.catch_up, user, cluster)
        case "unprotect":
            return partial(proposals.unprotect, user, cluster)
        case "plan_destroy":
            return partial(proposals.plan_destroy, user, cluster)
        case "roll":
            groups = [given["group"]] if given["group"] else []
            how = {"force": given["force"], "cloud_only": given["cloud_only"]}
            how["instance"] = given["instance"]
            return partial(proposals.rolling_update, user, cluster, groups=groups, **how)
        case "back_up":
            return partial(proposals.back_up, user, cluster)
        case "newest_image":
            return partial(proposals.move_to_newest_image, user, cluster)
        case "upgrade":
            return partial(proposals.upgrade, user, cluster, given["version"])
        case "restore_backup":
            how = {"cloud_only": given["cloud_only"]}
            return partial(proposals.restore_backup, user, cluster, given["backup"], **how)
    raise AssertionError(f"{given['act']} has a rule, but no function")


def manifest(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    cluster = _fetch(request, pk)
    revision = get_object_or_404(cluster.revisions, number=number)
    record_download(current_user(request), cluster, f"the manifest of {revision}")
    return download(revision.manifest, f"{cluster.name}.yaml", "application/yaml")
