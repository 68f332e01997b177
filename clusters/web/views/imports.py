"""Bringing kops manifests in: pasted, uploaded, or from a state store."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from clusters.changes import proposals
from clusters.inventory import state_stores
from clusters.models import Account, Role, StateStoreLookup
from clusters.permissions.errors import Refused
from clusters.web.forms.imports import ManifestForm, PasteForm, StoreForm, UploadForm
from clusters.web.views.access import current_user
from clusters.web.views.design import no_account
from clusters.web.views.helpers import query_choice
from clusters.web.wizard import drafts
from clusters.web.wizard.field_report import field_report

FORMS = {"paste": PasteForm, "upload": UploadForm, "store": StoreForm}


def start(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    accounts = Account.objects.where(user, Role.ENGINEER)
    if not accounts:
        return no_account(request)
    way = query_choice(request, "from", FORMS)
    posted = (request.POST, request.FILES) if request.method == "POST" else ()
    form = FORMS[way](accounts, *posted)
    if way == "store":  # "Try again" brings back what was typed
        form.initial = {name: request.GET.get(name) for name in ("account", "url")}
    if not form.is_valid():
        return render(request, "imports/start.html", {"form": form, "way": way})
    account = form.cleaned_data["account"]
    if isinstance(form, ManifestForm):
        draft = drafts.from_text(user, account, form.manifest, imported=True)
        return redirect(f"{draft.get_absolute_url()}?step=review")
    lookup = state_stores.list_state_store(user, account, form.cleaned_data["url"])
    return redirect("import-store", lookup.pk)


def store(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    accounts = Account.objects.where(user, Role.ENGINEER)
    lookup = get_object_or_404(user.lookups, pk=pk, account__in=accounts)
    if request.method == "POST":
        return _import_ticked(request, lookup)
    known = {cluster.name: cluster for cluster in lookup.account.clusters.listed()}
    rows = [(name, known.get(name), field_report(text)) for name, text in lookup.manifests.items()]
    context = {"lookup": lookup, "rows": rows, "any_new": bool(set(lookup.manifests) - set(known))}
    return render(request, "imports/store.html", context)


def _import_ticked(request: HttpRequest, lookup: StateStoreLookup) -> HttpResponse:
    ticked = [name for name in lookup.manifests if name in request.POST.getlist("cluster")]
    user, plans = current_user(request), []
    for name in ticked:
        text, reason = lookup.manifests[name], f"Imported from {lookup.url}"
        try:
            plans.append(proposals.import_cluster(user, lookup.account, text, reason))
        except Refused as refusal:
            messages.error(request, f"{name} was not imported. {refusal}")
    if not ticked:
        messages.error(request, "Tick the clusters to import.")
    if len(plans) == len(ticked) == 1:
        return redirect(plans[0])
    if plans:
        messages.success(request, f"Imported {', '.join(plan.cluster.name for plan in plans)}.")
    return redirect("fleet") if plans and len(plans) == len(ticked) else redirect(request.path)
