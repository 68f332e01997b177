import json
from contextlib import nullcontext

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import Count, F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from clusters import queue
from clusters.audit.log import global_lock
from clusters.identity.accounts import (
    archive_account,
    archive_blockers,
    disconnect_account,
    request_test,
    restore_account,
    save_account,
    why_not_disconnect,
)
from clusters.inventory.scans import request_scan
from clusters.models import Account, Scan
from clusters.permissions.actions import blocked_actions
from clusters.permissions.errors import Refused
from clusters.web.forms.accounts import AccountForm, PolicyForm
from clusters.web.views.access import administrator, current_user
from planner import api

NEW = {"read_role": "sheerplan-read", "write_role": "sheerplan-write"}


def _account(request: HttpRequest, pk: int) -> Account:
    return get_object_or_404(Account.objects.visible_to(current_user(request)), pk=pk)


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    listed = Count("clusters", filter=Q(clusters__removed_at=None))
    accounts = Account.objects.visible_to(current_user(request)).annotate(cluster_count=listed)
    accounts = accounts.order_by(F("archived_at").desc(nulls_first=True), "alias")
    return render(request, "accounts/index.html", {"accounts": accounts})


@require_safe
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    account = _account(request, pk)
    scans = list(account.scans.defer("data").select_related("summary"))
    known = set(account.clusters.listed().values_list("name", flat=True))
    context = {
        "account": account,
        "scans": [(scan, sorted(_clusters_in(scan) - known)) for scan in scans],
        "waiting": account.test_requested_at or any(scan.requested_at for scan in scans),
        "grants": account.grants.filter(user__is_active=True)
        .select_related("user")
        .order_by("role", "user__username"),
        "cannot": blocked_actions(current_user(request), account),
    }
    if context["waiting"]:
        context["no_worker"] = not queue.workers("plan")
    if current_user(request).is_superuser and not account.archived_at:
        form = context["policy_form"] = PolicyForm(request.GET)
        if form.is_valid():
            context["policies"] = _policies(account, form.cleaned_data["buckets"])
        context["worker_arn"] = settings.WORKER_ARN
    return render(request, "accounts/detail.html", context)


def _clusters_in(scan: Scan) -> set[str]:
    return set(scan.summary.owners) if hasattr(scan, "summary") else set()


def _policies(account: Account, buckets: list[str] | None) -> dict[str, str]:
    trust = {
        "Effect": "Allow",
        "Principal": {"AWS": settings.WORKER_ARN or "WORKER_ARN"},
        "Action": "sts:AssumeRole",
        "Condition": {"StringEquals": {"sts:ExternalId": account.external_id}},
    }
    region = next(iter(account.regions), None)
    policies = {
        "trust": {"Version": "2012-10-17", "Statement": [trust]},
        "read": api.iam_policy(write=False, region=region, buckets=buckets),
        "write": api.iam_policy(write=True, region=region, buckets=buckets),
    }
    return {name: json.dumps(policy, indent=2) for name, policy in policies.items()}


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    account = _account(request, pk) if pk is not None else None
    words = f"edit {account}" if account else "connect an account"
    administrator(request, words, account)
    posted = request.POST if request.method == "POST" else None
    with nullcontext() if posted is None else global_lock():
        row = get_object_or_404(Account, pk=pk) if account else None  # the form writes to it
        form = AccountForm(posted, instance=row, initial={} if account else NEW)
        saved = _save(current_user(request), form) if form.is_valid() else _connected_already(form)
    if saved:
        messages.success(request, f"Saved {saved}.")
        return redirect(saved)
    context: dict[str, object] = {"form": form, "account": account}
    if account:
        context |= {"blockers": archive_blockers(account), "stays": why_not_disconnect(account)}
    return render(request, "accounts/edit.html", context)


def _save(admin: User, form: AccountForm) -> Account | None:
    account: Account = form.instance
    try:
        save_account(admin, account)
    except Refused as refusal:
        form.add_error(None, str(refusal))
        return None
    return account


def _connected_already(form: AccountForm) -> Account | None:
    """The account that the first click of a double click connected."""
    if form.instance.pk or not form.has_error("alias", "unique"):
        return None
    account = Account.objects.active().filter(alias=form.data["alias"].strip()).first()
    return account if account and form.describes(account) else None


@require_POST
def try_connection(request: HttpRequest, pk: int) -> HttpResponse:
    request_test(current_user(request), account := _account(request, pk))
    return redirect(account)


@require_POST
def scan(request: HttpRequest, pk: int) -> HttpResponse:
    request_scan(current_user(request), account := _account(request, pk))
    return redirect(account)


@require_POST
def disconnect(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    if user.is_superuser and not Account.objects.filter(pk=pk).exists():
        messages.info(request, "That account is no longer connected.")
    elif disconnect_account(user, account := _account(request, pk)):
        messages.success(request, f"Disconnected {account}. Its roles in AWS are still there.")
    else:
        text = f"Archived {account} instead of disconnecting it, so its auditors keep its history."
        messages.success(request, text)
    return redirect("accounts")


@require_POST
def archive(request: HttpRequest, pk: int) -> HttpResponse:
    archive_account(current_user(request), account := _account(request, pk))
    messages.success(request, f"Archived {account}. Its roles in AWS are still there.")
    return redirect(account)


@require_POST
def restore(request: HttpRequest, pk: int) -> HttpResponse:
    restore_account(current_user(request), account := _account(request, pk))
    messages.success(request, f"Restored {account}. A connection test and a scan follow.")
    return redirect(account)
