"""The wizard. Each POST saves the draft; htmx sends one as the user types, and gets the preview."""

import json
import secrets
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import replace_url

from clusters.audit.log import global_lock, record_download
from clusters.changes import proposals
from clusters.changes.revisions import current_revision
from clusters.inventory import scans
from clusters.models import Account, Cluster, Draft, Plan, Revision, Role
from clusters.permissions.errors import Forbidden, Refused
from clusters.web.forms.design import ReasonForm, StartForm
from clusters.web.forms.plan import seen_plan
from clusters.web.limits import refuse
from clusters.web.views.access import current_user
from clusters.web.views.addresses import as_network
from clusters.web.views.downloads import download
from clusters.web.wizard import adopt_drift, base_revision, drafts, editing, names, saving
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.field_report import field_report
from clusters.web.wizard.steps import STEPS, YAML, WizardStep
from planner import api

View = Callable[..., HttpResponse]


def _wizard_view(view: View) -> View:
    """A page that has outlived its draft leads to what became of it."""

    @wraps(view)
    def wrapper(request: HttpRequest, **route: int) -> HttpResponse:
        try:
            return view(request, **route)
        except saving.DraftClosed as end:
            if "HX-Request" in request.headers:
                return refuse(request, 410, f"{end} What you change here isn't saved.")
            messages.info(request, str(end))
            return redirect(end.closed.plan or end.closed.cluster or "design-new")

    return never_cache(wrapper)


@_wizard_view
def new(request: HttpRequest) -> HttpResponse:
    accounts = Account.objects.where(current_user(request), Role.ENGINEER)
    if not accounts:
        return no_account(request)
    block = as_network(request.GET.get("block", ""))
    draft = drafts.blank(current_user(request), accounts, request.GET, block)
    if request.method != "POST" and (begun := _begun(request, draft)):
        return redirect(_address(begun, _step_name(request)))
    return _wizard(request, draft)


@_wizard_view
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    user, cluster = current_user(request), _cluster(request, pk)
    chosen = _chosen_revision(request, cluster)
    draft = drafts.edit_of(user, cluster, chosen or current_revision(cluster))
    if request.method == "POST":
        draft.seen_revision = _number(request.POST.get("seen_revision")) or draft.seen_revision
    elif begun := _begun(request, draft):
        return redirect(_address(begun, _step_name(request)))
    elif "key" not in request.GET and (earlier := drafts.unfinished_edit(user, cluster, chosen)):
        messages.info(request, "This is the edit that you began earlier.")
        return redirect(_address(earlier, _step_name(request)))
    return _wizard(request, draft)


@require_POST
def adopt(request: HttpRequest, pk: int) -> HttpResponse:
    """Draft the edit that agrees with the drift, so that it is seen before it is submitted."""
    cluster = _cluster(request, pk)
    if not cluster.drift_count:
        raise Refused(f"{cluster} has no drift to adopt any more.")
    adopted = adopt_drift.adopted(cluster)
    if not adopted.descriptions:
        raise Refused(f"The drift of {cluster} can't be adopted automatically.")
    draft = drafts.edit_of(current_user(request), cluster, current_revision(cluster))
    draft.reason = "Adopt a change made outside Sheerplan"
    return redirect(_address(drafts.saved_with(draft, adopted.manifest), "review"))


@never_cache
def clone(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    revision = _chosen_revision(request, cluster) or current_revision(cluster)
    name = request.POST.get("name", f"new-{cluster.name}").strip().lower()
    findings = names.findings(cluster.account, name)
    if "HX-Request" in request.headers:
        return render(request, "design/_clone_problems.html", {"findings": findings})
    if request.method == "POST" and not findings:
        draft, findings = drafts.clone_of(current_user(request), revision, name)
        if draft:
            for finding in findings:
                messages.warning(request, f"{finding.message} {finding.fix}")
            if copied := len(api.copied_settings(draft.manifest, revision.manifest)):
                messages.warning(
                    request,
                    f"The clone has {copied} setting{pluralize(copied)} that may be right only for "
                    f"{cluster}. See Findings, or the marked lines of the YAML.",
                )
            return redirect(_address(draft, "network"))
    context = {"cluster": cluster, "name": name, "findings": findings, "revision": revision}
    context["choice"] = base_revision.choice_for(revision)
    return render(request, "design/clone.html", context)


@_wizard_view
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    draft = saving.stored(Draft(pk=pk, owner=user))
    if not Account.objects.where(user, Role.ENGINEER).filter(pk=draft.account_id or 0).exists():
        raise Http404
    return _wizard(request, draft)


def no_account(request: HttpRequest) -> HttpResponse:
    return render(request, "design/no_account.html", status=403)


def _cluster(request: HttpRequest, pk: int) -> Cluster:
    user = current_user(request)
    cluster = get_object_or_404(Cluster.objects.visible_to(user).listed(), pk=pk)
    if reason := cluster.account.archived_reason:
        raise Forbidden(reason)
    if not Account.objects.where(user, Role.ENGINEER).filter(pk=cluster.account_id).exists():
        raise Forbidden(f"Designing needs the engineer role in {cluster.account}.")
    return cluster


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None


def _chosen_revision(request: HttpRequest, cluster: Cluster) -> Revision | None:
    chosen = request.POST.get("from") or request.GET.get("from")
    return get_object_or_404(cluster.revisions, number=_number(chosen) or 0) if chosen else None


def _begun(request: HttpRequest, draft: Draft) -> Draft | None:
    """A page's address gains the key at the first keystroke, so that a reload finds its draft."""
    found = saving.stored(draft, request.GET.get("key", ""))
    return found if found.pk else None


def _step_name(request: HttpRequest) -> str:
    name = request.GET.get("step", "")
    return name if name in (*STEPS, YAML) else "basics"


def _address(draft: Draft, step: str) -> str:
    return f"{draft.get_absolute_url()}?step={step}"


def _wizard(request: HttpRequest, draft: Draft) -> HttpResponse:
    name = _step_name(request)
    if request.method != "POST":
        return _page(request, WizardStep(DraftEditor(draft), name))
    try:
        with saving.locked(draft.owner):
            editor = DraftEditor(saving.stored(draft, request.POST.get("key", "")))
            anchor = _save(request, editor, name)
    except saving.YamlConflict:
        if "HX-Request" in request.headers:
            return refuse(request, 409, "Another tab has changed the same lines.")
        return _page(request, WizardStep(editor, name), unsaved=request.POST)
    step = WizardStep(editor, name)
    if "HX-Request" in request.headers:
        page = render(request, "design/_live.html", {"editor": editor, "step": step})
        return replace_url(page, _address(editor.draft, name))
    return _act(request, step, anchor)


def _save(request: HttpRequest, editor: DraftEditor, step: str) -> str:
    """Take in what was typed, and a button that changes the draft. Returns its anchor."""
    posted, anchor = saving.news(editor, step, request.POST), ""
    if posted is None:
        return anchor
    if step == "basics":
        editing.apply_start_form(editor, _start_form(request, editor, posted))
    editing.apply_input(editor, posted)
    editor.save()
    try:
        base_revision.handle_button(editor, posted)
        anchor = editing.handle_button(editor, posted)
    except api.ManifestError as error:
        messages.error(request, f"The manifest is unchanged. {error.findings[0].message}")
    except Refused as refusal:
        messages.error(request, str(refusal))
    if "HX-Request" not in request.headers:
        editor.save()
    return anchor


def _act(request: HttpRequest, step: WizardStep, anchor: str) -> HttpResponse:
    """Do what the pressed button asks for, now that all that was typed is safe."""
    editor, draft, posted = step.editor, step.editor.draft, request.POST
    if "submit" in posted:
        return _submit(request, step)
    if "download" in posted:
        return _download(request, editor)
    if "discard" in posted:
        with saving.locked(draft.owner):
            saving.close(saving.stored(draft))
        messages.success(request, "The draft is discarded.")
        return redirect(draft.cluster or "design-new")
    if "scan" in posted and draft.account:
        scans.request_scan(current_user(request), draft.account, editor.state.region)
    go = posted.get("go", "")
    return redirect(_address(draft, go if go in (*STEPS, YAML) else step.name) + anchor)


def _submit(request: HttpRequest, step: WizardStep) -> HttpResponse:
    editor, form = step.editor, ReasonForm(request.POST)
    in_git = editor.draft.cluster and editor.draft.cluster.git_path
    form.fields["reason"].required = not (editor.state.imported or in_git)
    if step.unfinished or editor.design.manifest is None:
        form.add_error(None, "Some of what you typed isn't in the manifest yet. Fix that first.")
    elif request.POST.get("reviewed", step.fingerprint) != step.fingerprint:
        form.add_error(
            None,
            "The draft has changed since you opened its review: another tab edited it, or other "
            "CIDR blocks are free now. Nothing was submitted. Look at it again.",
        )
    with global_lock(), saving.locked(editor.draft.owner):
        draft = saving.stored(editor.draft)
        try:
            if form.is_valid() and draft.account:
                plan = _propose(request, editor, draft.account, form.cleaned_data["reason"])
                saving.close(draft, plan)
                return redirect(plan)
        except Refused as refusal:
            form.add_error(None, str(refusal))
    return _page(request, WizardStep(DraftEditor(saving.stored(draft)), step.name), form)


def _propose(request: HttpRequest, editor: DraftEditor, account: Account, reason: str) -> Plan:
    user, draft, seen = current_user(request), editor.draft, seen_plan(request.POST)
    if editor.state.imported:
        return proposals.import_cluster(user, account, editor.manifest, reason, seen_plan=seen)
    if not draft.cluster and (taken := names.findings(account, draft.name)):
        raise Refused(f"{taken[0].message} {taken[0].fix}")
    return proposals.submit(
        user, account, editor.manifest, reason or "An edit for Git",
        cluster=draft.cluster, base=draft.base, seen_plan=seen,
    )  # fmt: skip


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


def _page(
    request: HttpRequest, step: WizardStep, reason: ReasonForm | None = None, unsaved: Any = None
) -> HttpResponse:
    editor, draft = step.editor, step.editor.draft
    context: dict[str, Any] = {
        "editor": editor,
        "step": step,
        "draft": draft,
        "choice": draft.base and base_revision.choice_for(draft.base),
        "unsaved": unsaved,
        "page": secrets.token_hex(8),
        "opened_with": json.dumps(saving.values_shown(editor, step.name)),
        "edits_saved": json.dumps(saving.edits_saved(draft)),
    }
    if step.name == "basics":
        context["start"] = _start_form(request, editor, saving.values_shown(editor, step.name))
        context["presets"] = api.PRESETS
        if not draft.pk and not draft.cluster:
            context["drafts"] = drafts.worth_resuming(current_user(request))
    if step.name == "review":
        context["reason"] = reason or ReasonForm(initial={"reason": draft.reason})
        context["report"] = field_report(editor.manifest) if editor.state.imported else None
        context["conflict"] = base_revision.merge_conflict(editor)
        context["cluster"] = draft.cluster or names.reimported(draft)
    return render(request, "design/wizard.html", context)
