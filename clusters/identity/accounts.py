"""Connecting, editing and testing AWS accounts."""

from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.changes.approvals import sync_approval_state
from clusters.inventory.scans import queue_scan
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Account, Plan
from clusters.permissions.actions import as_administrator
from clusters.permissions.errors import Refused
from clusters.queue import enqueue
from planner import api

_CONNECTION = ("aws_id", "regions", "read_role", "write_role")
_SETTINGS = ("alias", "environment", "approvals", "notice_emails", "webhook_url", *_CONNECTION)


def save_account(user: User, account: Account) -> None:
    """Store a new or edited account."""
    old = Account.objects.filter(pk=account.pk).first()
    with as_administrator(user, f"edit {old}" if old else "connect an account", old):
        if old and old.aws_id != account.aws_id and old.clusters.exists():
            raise Refused("An account with clusters keeps its ID. Connect the other one anew.")
        in_use = set(old.clusters.listed().values_list("region", flat=True)) if old else set()
        if dropped := sorted(in_use - {"", *account.regions}):
            raise Refused(f"Clusters run in {', '.join(dropped)}. Keep that among the regions.")
        changes = {
            name: [_shown(old, name) if old else "", _shown(account, name)]
            for name in _SETTINGS
            if (getattr(old, name) != getattr(account, name) if old else _shown(account, name))
        }
        if not changes:
            return
        account.save(update_fields=_SETTINGS if old else None)
        account.scans.exclude(region__in=account.regions).delete()
        text = f"edited the account {account}" if old else f"connected the account {account}"
        record(user, "account", text, account, changes=changes)
        _tighten(account)
        if not changes.keys().isdisjoint(_CONNECTION):
            _queue_test(account)


def _shown(account: Account, name: str) -> str:
    value = getattr(account, name)
    if name == "webhook_url" and value:  # the rest of such an address is often a secret
        return f"an address at {urlsplit(value).hostname}"
    if name == "approvals":
        return account.get_approvals_display()
    return ", ".join(value) if isinstance(value, list) else str(value)


def _tighten(account: Account) -> None:
    """A stricter policy holds for open plans too; a looser one only for new plans."""
    for plan in Plan.objects.open().filter(cluster__account=account):
        needed = account.approvals_for(destroy=plan.destroy)
        plan.approvals_needed = max(plan.approvals_needed, needed)
        plan.save(update_fields=["approvals_needed"])
        sync_approval_state(plan)


def disconnect_account(user: User, account: Account) -> None:
    with as_administrator(user, f"disconnect {account}", account):
        if account.clusters.exists():
            raise Refused("An account that has had clusters stays, as their evidence needs it.")
        record(user, "account", f"disconnected the account {account}", account)
        account.delete()


def request_test(user: User, account: Account) -> None:
    with as_administrator(user, f"test the connection to {account}", account):
        _queue_test(account)


def _queue_test(account: Account) -> None:
    account.test_requested_at = timezone.now()
    account.save(update_fields=["test_requested_at"])
    enqueue("try_connection", account.pk)


def try_connection(pk: int) -> None:
    if not (account := Account.objects.filter(pk=pk).exclude(test_requested_at=None).first()):
        return
    problems = []
    for write in (False, True) if account.write_role else (False,):
        role = "write" if write else "read"
        try:
            found = api.identify(account.access("sheerplan-test", write=write))
        except Exception as error:
            problems.append(f"The {role} role: {error_message(error)}")
        else:
            if found != account.aws_id:
                problems.append(f"The {role} role is in account {found}, not {account.aws_id}.")
    retry_on_outage(finish_test)(account, "\n".join(problems))


def finish_test(account: Account, error: str) -> None:
    with global_lock():
        row = Account.objects.filter(pk=account.pk, test_requested_at=account.test_requested_at)
        if not row.update(test_requested_at=None, tested_at=timezone.now(), test_error=error):
            return  # edited meanwhile, and a newer test is on its way
        if error:
            text = f"couldn't reach {account}"
            record(None, "account", text, account, result="failed", why=error)
        else:
            for region in account.regions:
                queue_scan(account, region)
