"""From selected clusters to a change set. The preview is a GET, so it can be shared and redone."""

import secrets

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from clusters.changes.change_sets import edits, opening
from clusters.models import Account, ChangeSet, Cluster, Member, Role
from clusters.permissions.errors import Forbidden, Refused
from clusters.web.forms.change_sets import COMMON_FIELDS, FleetEditForm
from clusters.web.views.access import current_user, selected_clusters
from clusters.web.views.fleet import filtered
from clusters.web.views.helpers import query_text
from planner import api


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if not Account.objects.where(user, Role.ENGINEER).exists():
        raise Forbidden("Changing clusters takes the engineer role.")
    form = FleetEditForm(request.GET if "action" in request.GET else None)
    edit, stages = form.edit if form.is_valid() else None, {}
    if reverses := _reversed_set(request):
        edit = edits.FleetEdit(kind="reverse", reverses=reverses.pk, roll=reverses.edit["roll"])
        members = Member.objects.visible_to(user).filter(change_set=reverses).loaded()
        stages = {member.cluster_id: member.stage for member in members}
        clusters = [member.cluster for member in members]
    elif not 0 < len(clusters := _clusters(request)) <= opening.MOST_CLUSTERS:
        messages.info(request, f"Select 1 to {opening.MOST_CLUSTERS} clusters to change.")
        return redirect("fleet")
    if edit and request.method == "POST":
        try:
            return redirect(_open(request, edit, clusters))
        except Refused as refusal:
            messages.error(request, str(refusal))
    outcomes = [edits.checked(edits.outcome_of(user, c, edit)) for c in clusters if edit]
    stages = stages or _usual_stages([one.cluster for one in outcomes if one.manifest])
    changing = [(one, _stage(request, one.cluster, stages)) for one in outcomes if one.manifest]
    context = {
        "form": form,
        "edit": edit,
        "reverses": reverses,
        "clusters": clusters,
        "cluster_ids": ",".join(str(cluster.pk) for cluster in clusters),
        "changing": sorted(changing, key=lambda pair: pair[1]),
        "blocked": [one for one in outcomes if one.blocked],
        "matching": [one for one in outcomes if one.note],
        "stages": opening.STAGES,
        "tickets": {
            one.cluster.account for one, _ in changing if one.cluster.account.guardrails.tickets
        },
        "key": request.POST.get("key") or secrets.token_hex(16),
        "field_names": COMMON_FIELDS,
        "versions": [str(release.latest) for release in api.releases()],
    }
    return render(request, "change_sets/new.html", context)


def _reversed_set(request: HttpRequest) -> ChangeSet | None:
    if not (number := query_text(request, "reverses")[:17]).isdecimal():
        return None
    sets = ChangeSet.objects.visible_to(current_user(request))
    return get_object_or_404(sets, pk=int(number), edit__kind__in=["field", "reverse"])


def _clusters(request: HttpRequest) -> list[Cluster]:
    listed = Cluster.objects.visible_to(current_user(request)).listed()
    chosen = filtered(request, listed) if "all" in request.GET else selected_clusters(request)
    return list(chosen.select_related("account", "latest_plan")[: opening.MOST_CLUSTERS + 1])


def _number(request: HttpRequest, name: str) -> int:
    text = request.POST.get(name, "")[:9]
    return int(text) if text.isdecimal() else 0


def _usual_stages(clusters: list[Cluster]) -> dict[int, int]:
    present = {cluster.account.environment for cluster in clusters}
    order = [environment for environment in opening.USUAL_ORDER if environment in present]
    return {cluster.pk: order.index(cluster.account.environment) + 1 for cluster in clusters}


def _stage(request: HttpRequest, cluster: Cluster, usual: dict[int, int]) -> int:
    """As it was chosen before a refusal, where 0 leaves the cluster out."""
    name = f"stage-{cluster.pk}"
    return _number(request, name) if name in request.POST else usual[cluster.pk]


def _open(request: HttpRequest, edit: edits.FleetEdit, clusters: list[Cluster]) -> ChangeSet:
    """Only the clusters that the preview showed as changing, and that weren't left out."""
    choices = [
        opening.Choice(cluster, _number(request, f"revision-{cluster.pk}"), stage)
        for cluster in clusters
        if (stage := _number(request, f"stage-{cluster.pk}")) in opening.STAGES
    ]
    reason, key = request.POST.get("reason", ""), request.POST.get("key", "")[:32]
    user = current_user(request)
    return opening.open_set(
        user, edit, choices, reason, f"{user.pk}:{key or secrets.token_hex(16)}"
    )
