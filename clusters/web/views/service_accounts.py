"""Adding an IAM role for a service account (IRSA)."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from clusters.changes import service_accounts
from clusters.models import Cluster
from clusters.permissions.actions import require, why_not
from clusters.permissions.errors import Forbidden, Refused
from clusters.web.forms.plan import seen_plan
from clusters.web.forms.service_accounts import RoleForm
from clusters.web.views.access import current_user


def new(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    cluster = get_object_or_404(Cluster.objects.visible_to(user).listed(), pk=pk)
    irsa = service_accounts.irsa_of(cluster)
    form = RoleForm(irsa, request.POST if request.method == "POST" else None)
    try:
        if form.is_valid():
            seen = seen_plan(request.POST)
            plan = service_accounts.add_role(user, cluster, seen_plan=seen, **form.cleaned_data)
            return redirect(plan)
        require(user, "add_irsa_role", cluster)
    except Forbidden:
        raise
    except service_accounts.InvalidRole as error:
        form.add_findings(error.findings)
    except Refused as refusal:
        if form.is_bound:
            form.add_error(None, str(refusal))
    cluster.refresh_from_db()
    cannot = why_not(user, "add_irsa_role", cluster)
    context = {"cluster": cluster, "irsa": irsa, "form": form, "cannot": cannot}
    return render(request, "cluster/new_role.html", context)
