"""The wizard. Each POST saves the draft; htmx sends one as the user types, and gets the preview."""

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
from clusters.web.views.access import current_user
from clusters.web.views.downloads import download
from clusters.web.wizard import adopt_drift, drafts, editing
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.field_report import field_report
from clusters.web.wizard.steps import STEPS, YAML, WizardStep
from planner import api


@never_cache
def new(request: HttpRequest) -> HttpResponse:
    accounts = Account.objects.where(current_user(request), Role.ENGINEER)
    if not accounts:
        return no_account(request)
    return _wizard(request, drafts.blank(current_user(request), accounts, request.GET))


@never_cache
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    user, cluster = current_user(request), _cluster(request, pk)
    if request.method != "POST" and (unfinished := drafts.unfinished_edit(user, cluster)):
        messages.info(request, "This is the edit that you began earlier.")
        return redirect(_address(unfinished, _step_name(request)))
    return _wizard(request, drafts.edit_of(user, cluster))


@require_POST
def adopt(request: HttpRequest, pk: int) -> HttpResponse:
    """Draft the edit that agrees with the drift, so that it is seen before it is submitted."""
    cluster = _cluster(request, pk)
    adopted = adopt_drift.adopted(cluster)
    if not adopted.descriptions:
        raise Refused(f"The drift of {cluster} can't be adopted automatically.")
    editor = DraftEditor(drafts.edit_of(current_user(request), cluster))
    editor.rewrite(adopted.manifest)
    editor.draft.reason = "Adopt a change made outside Sheerplan"
    editor.save()
    return redirect(_address(editor.draft, "review"))


@never_cache
def clone(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    name = request.POST.get("name", "").strip().lower()
    findings: tuple[api.Finding, ...] = ()
    if request.method == "POST":
        draft, findings = drafts.clone_of(current_user(request), cluster, name)
        if draft:
            for finding in findings:
                messages.warning(request, f"{finding.message} {finding.fix}")
            return redirect(_address(draft, "network"))
    context = {"cluster": cluster, "name": name or f"new-{cluster.name}", "findings": findings}
    return render(request, "design/clone.html", context)


@never_cache
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    accounts = Account.objects.where(current_user(request), Role.ENGINEER)
    draft = get_object_or_404(current_user(request).drafts, pk=pk, account__in=accounts)
    return _wizard(request, draft)


def no_account(request: HttpRequest) -> HttpResponse:
    return render(request, "design/no_account.html", status=403)


def _cluster(request: HttpRequest, pk: int) -> Cluster:
    user = current_user(request)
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
        return _page(request, WizardStep(DraftEditor(draft), name))
    with transaction.atomic():
        editor = DraftEditor(drafts.saved_as(draft, request.POST.get("key", "")))
        if name == "basics":
            editing.apply_start_form(editor, _start_form(request, editor, request.POST))
        editing.apply_input(editor, request.POST)
        editor.save()
    step = WizardStep(editor, name)
    if "HX-Request" in request.headers:
        page = render(request, "design/_live.html", {"editor": editor, "step": step})
        return replace_url(page, _address(editor.draft, name))
    return _act(request, step)


def _act(request: HttpRequest, step: WizardStep) -> HttpResponse:
    """Do what the pressed button asks for, now that all that was typed is safe."""
    editor, draft, posted = step.editor, step.editor.draft, request.POST
    if "submit" in posted:
        return _submit(request, step)
    if "download" in posted:
        return _download(request, editor)
    if "discard" in posted:
        draft.delete()
        messages.success(request, "The draft is discarded.")
        return redirect(draft.cluster or "design-new")
    if "scan" in posted and draft.account:
        scans.request_scan(current_user(request), draft.account, editor.state.region)
    try:
        anchor = editing.handle_button(editor, posted)
    except api.ManifestError as error:
        anchor = ""
        messages.error(request, f"The manifest is unchanged. {error.findings[0].message}")
    editor.save()
    go = posted.get("go", "")
    return redirect(_address(draft, go if go in (*STEPS, YAML) else step.name) + anchor)


def _submit(request: HttpRequest, step: WizardStep) -> HttpResponse:
    editor, draft, user = step.editor, step.editor.draft, current_user(request)
    form = ReasonForm(request.POST)
    form.fields["reason"].required = not editor.state.imported
    if step.unfinished or editor.design.manifest is None:
        form.add_error(None, "Some of what you typed isn't in the manifest yet. Fix that first.")
    if form.is_valid() and draft.account:
        reason = form.cleaned_data["reason"]
        try:
            if editor.state.imported:
                plan = proposals.import_cluster(user, draft.account, editor.manifest, reason)
            else:
                plan = proposals.submit(
                    user, draft.account, editor.manifest, reason,
                    cluster=draft.cluster, base=draft.base,
                )  # fmt: skip
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            draft.delete()
            return redirect(plan)
    draft.refresh_from_db()
    return _page(request, step, form)


def _download(request: HttpRequest, editor: DraftEditor) -> HttpResponse:
    if editor.draft.cluster:
        record_download(current_user(request), editor.draft.cluster, "a draft of the manifest")
    name = "".join(c for c in editor.draft.name if c.isalnum() or c in ".-") or "cluster"
    return download(editor.manifest, f"{name}.yaml", "application/yaml")


def _start_form(request: HttpRequest, editor: DraftEditor, data: Any) -> StartForm:
    accounts = Account.objects.where(current_user(request), Role.ENGINEER)
    if editor.draft.cluster:
        accounts = accounts.filter(pk=editor.draft.cluster.account_id)
    return StartForm(accounts, None if editor.state.text is None else editor.state.region, data)


def _page(request: HttpRequest, step: WizardStep, reason: ReasonForm | None = None) -> HttpResponse:
    editor, draft = step.editor, step.editor.draft
    context: dict[str, Any] = {"editor": editor, "step": step, "draft": draft}
    last = draft.cluster.latest_plan if draft.cluster else None
    if last and last.state == Plan.State.REJECTED and last.revision_id == draft.base_id:
        context["objection"] = last.comments.filter(asks_for_changes=True).last()
    if step.name == "basics":
        place = f"{draft.account_id}/{editor.state.region}"
        context["start"] = _start_form(request, editor, {"place": place})
        context["presets"] = api.PRESETS
        if not draft.pk and not draft.cluster:
            context["drafts"] = drafts.worth_resuming(current_user(request))
    if step.name == "review":
        context["reason"] = reason or ReasonForm(initial={"reason": draft.reason})
        context["report"] = field_report(editor.manifest) if editor.state.imported else None
        context["conflict"] = editing.merge_conflict(editor)
    return render(request, "design/wizard.html", context)
