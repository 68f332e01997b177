"""The wizard. Each POST saves the draft; htmx sends one as people type, and gets the preview."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import replace_url

from clusters.audit.log import record_download
from clusters.changes import proposals
from clusters.inventory import scans
from clusters.models import Account, Cluster, Draft, Plan, Role
from clusters.permissions.errors import Forbidden, Refused
from clusters.web.forms.design import ReasonForm, StartForm
from clusters.web.views.access import person
from clusters.web.views.downloads import download
from clusters.web.wizard import editing, keeping, starts
from clusters.web.wizard.report import field_report
from clusters.web.wizard.sheet import Sheet
from clusters.web.wizard.steps import STEPS, YAML, Step
from planner import api


@never_cache
def new(request: HttpRequest) -> HttpResponse:
    accounts = Account.objects.where(person(request), Role.ENGINEER)
    if not accounts:
        return no_account(request)
    return _wizard(request, starts.blank(person(request), accounts, request.GET))


@never_cache
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    if request.method != "POST" and (begun := starts.begun(person(request), cluster)):
        messages.info(request, "This is the edit that you began earlier.")
        return redirect(_address(begun, _step_name(request)))
    return _wizard(request, starts.edit_of(person(request), cluster))


@require_POST
def keep(request: HttpRequest, pk: int) -> HttpResponse:
    """Draft the edit that agrees with the drift, so that it is seen before it is submitted."""
    cluster = _cluster(request, pk)
    kept = keeping.kept(cluster)
    if not kept.words:
        raise Refused(f"The manifest of {cluster} can't say what its last check found.")
    sheet = Sheet(starts.edit_of(person(request), cluster))
    sheet.rewrite(kept.manifest)
    sheet.draft.reason = "Keep a change made outside Sheerplan"
    sheet.save()
    return redirect(_address(sheet.draft, "review"))


@never_cache
def clone(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    name = request.POST.get("name", "").strip().lower()
    findings: tuple[api.Finding, ...] = ()
    if request.method == "POST":
        draft, findings = starts.clone_of(person(request), cluster, name)
        if draft:
            for finding in findings:
                messages.warning(request, f"{finding.message} {finding.fix}")
            return redirect(_address(draft, "network"))
    context = {"cluster": cluster, "name": name or f"new-{cluster.name}", "findings": findings}
    return render(request, "design/clone.html", context)


@never_cache
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    accounts = Account.objects.where(person(request), Role.ENGINEER)
    draft = get_object_or_404(person(request).drafts, pk=pk, account__in=accounts)
    return _wizard(request, draft)


def no_account(request: HttpRequest) -> HttpResponse:
    return render(request, "design/no_account.html", status=403)


def _cluster(request: HttpRequest, pk: int) -> Cluster:
    user = person(request)
    cluster = get_object_or_404(Cluster.objects.visible_to(user).listed(), pk=pk)
    if not Account.objects.where(user, Role.ENGINEER).filter(pk=cluster.account_id).exists():
        raise Forbidden(f"Designing needs the engineer role in {cluster.account}.")
    return cluster


def _step_name(request: HttpRequest) -> str:
    name = request.GET.get("step", "")
    return name if name in (*STEPS, YAML) else "basics"


def _address(draft: Draft, step: str) -> str:
    return f"{draft.get_absolute_url()}?step={step}"


def _wizard(request: HttpRequest, draft: Draft) -> HttpResponse:
    name = _step_name(request)
    if request.method != "POST":
        return _page(request, Step(Sheet(draft), name))
    with transaction.atomic():
        sheet = Sheet(starts.saved_as(draft, request.POST.get("key", "")))
        if name == "basics":
            editing.take_start(sheet, _start_form(request, sheet, request.POST))
        editing.take(sheet, request.POST)
        sheet.save()
    if "HX-Request" in request.headers:
        page = render(request, "design/_live.html", {"sheet": sheet, "step": Step(sheet, name)})
        return replace_url(page, _address(sheet.draft, name))
    return _act(request, Step(sheet, name))


def _act(request: HttpRequest, step: Step) -> HttpResponse:
    """Do what the pressed button asks for, now that all that was typed is safe."""
    sheet, draft, posted = step.sheet, step.sheet.draft, request.POST
    if "submit" in posted:
        return _submit(request, step)
    if "download" in posted:
        return _download(request, sheet)
    if "discard" in posted:
        draft.delete()
        messages.success(request, "The draft is discarded.")
        return redirect(draft.cluster or "design-new")
    if "scan" in posted and draft.account:
        scans.request_scan(person(request), draft.account, sheet.state.region)
    try:
        anchor = editing.act(sheet, posted)
    except api.ManifestError as error:
        anchor = ""
        messages.error(request, f"The manifest is unchanged. {error.findings[0].message}")
    sheet.save()
    go = posted.get("go", "")
    return redirect(_address(draft, go if go in (*STEPS, YAML) else step.name) + anchor)


def _submit(request: HttpRequest, step: Step) -> HttpResponse:
    sheet, draft, user = step.sheet, step.sheet.draft, person(request)
    form = ReasonForm(request.POST)
    form.fields["reason"].required = not sheet.state.imported
    if step.unfinished or sheet.design.manifest is None:
        form.add_error(None, "Some of what you typed isn't in the manifest yet. Mend that first.")
    if form.is_valid() and draft.account:
        reason = form.cleaned_data["reason"]
        plan: Plan
        try:
            if sheet.state.imported:
                plan = proposals.import_cluster(user, draft.account, sheet.manifest, reason)
            else:
                plan = proposals.submit(
                    user, draft.account, sheet.manifest, reason,
                    cluster=draft.cluster, base=draft.base,
                )  # fmt: skip
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            draft.delete()
            return redirect(plan)
    draft.refresh_from_db()
    return _page(request, step, form)


def _download(request: HttpRequest, sheet: Sheet) -> HttpResponse:
    if sheet.draft.cluster:
        record_download(person(request), sheet.draft.cluster, "a draft of the manifest")
    name = "".join(c for c in sheet.draft.name if c.isalnum() or c in ".-") or "cluster"
    return download(sheet.manifest, f"{name}.yaml", "application/yaml")


def _start_form(request: HttpRequest, sheet: Sheet, data: Any) -> StartForm:
    accounts = Account.objects.where(person(request), Role.ENGINEER)
    if sheet.draft.cluster:
        accounts = accounts.filter(pk=sheet.draft.cluster.account_id)
    return StartForm(accounts, None if sheet.state.text is None else sheet.state.region, data)


def _page(request: HttpRequest, step: Step, reason: ReasonForm | None = None) -> HttpResponse:
    sheet, draft = step.sheet, step.sheet.draft
    context: dict[str, Any] = {"sheet": sheet, "step": step, "draft": draft}
    last = draft.cluster.latest_plan if draft.cluster else None
    if last and last.state == Plan.State.REJECTED and last.revision_id == draft.base_id:
        context["objection"] = last.comments.filter(asks_for_changes=True).last()
    if step.name == "basics":
        place = f"{draft.account_id}/{sheet.state.region}"
        context["start"] = _start_form(request, sheet, {"place": place})
        context["presets"] = api.PRESETS
        if not draft.pk and not draft.cluster:
            context["drafts"] = starts.worth_resuming(person(request))
    if step.name == "review":
        context["reason"] = reason or ReasonForm(initial={"reason": draft.reason})
        context["report"] = field_report(sheet.manifest) if sheet.state.imported else None
        context["clash"] = editing.clash_of(sheet)
    return render(request, "design/wizard.html", context)
