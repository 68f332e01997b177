"""Connecting, editing, testing and archiving AWS accounts."""

from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.changes.approvals import tighten
from clusters.inventory.scans import queue_scan
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Account, Cluster, Event, Plan, Role
from clusters.permissions.actions import as_administrator
from clusters.permissions.errors import Refused
from clusters.queue import enqueue
from planner import api

_CONNECTION = ("aws_id", "regions", "read_role", "write_role", "kops_role")
_SETTINGS = (
    "alias",
    "environment",
    "approvals",
    "notice_emails",
    "webhook_url",
    "notify_progress",
    *_CONNECTION,
)


def save_account(user: User, account: Account) -> None:
    """Store a new or edited account."""
    old = Account.objects.filter(pk=account.pk).first()
    with as_administrator(user, f"edit {old}" if old else "connect an account", old):
        if old and old.archived_reason:
            raise Refused(old.archived_reason)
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
        tighten(account)
        if not changes.keys().isdisjoint(_CONNECTION):
            _queue_test(account)


def _shown(account: Account, name: str) -> str:
    value = getattr(account, name)
    if name == "webhook_url" and value:  # the rest of such an address is often a secret
        return f"an address at {urlsplit(value).hostname}"
    if name == "notify_progress":
        return "on" if value else ""
    if name == "approvals":
        return account.get_approvals_display()
    return ", ".join(value) if isinstance(value, list) else str(value)


def why_not_disconnect(account: Account) -> str | None:
    """Its row says who may read its history, so it stays while anyone needs that."""
    if account.clusters.exists():
        return f"{account} has had clusters, and their evidence needs it."
    if any(given.filter(role=Role.AUDITOR) for given in (account.grants, account.group_roles)):
        return f"{account} has auditors, who would no longer see its history."
    return None


def disconnect_account(user: User, account: Account) -> bool:
    """False if it is archived instead, for its auditors' sake."""
    with as_administrator(user, f"disconnect {account}", account):
        if not Account.objects.filter(pk=account.pk).exists():
            return True
        if reason := why_not_disconnect(account):
            if account.clusters.exists():
                raise Refused(f"{reason} Archive it instead.")
            _archive(user, account)
            return False
        record(user, "account", f"disconnected the account {account}", account)
        account.delete()
        return True


def archive_blockers(account: Account) -> list[tuple[Cluster, str]]:
    """The clusters that still need the account, each with a sentence that follows its name."""
    open_plans = Plan.objects.open().filter(cluster__account=account)
    plan_of = dict(open_plans.values_list("cluster", "pk"))
    blockers = []
    for cluster in account.clusters.listed():
        if cluster.built:
            blockers.append((cluster, "is in AWS. Destroy it, or remove it from Sheerplan."))
        elif plan := plan_of.get(cluster.pk):
            blockers.append((cluster, f"has an open plan. Withdraw plan {plan}."))
    return blockers


def archive_account(user: User, account: Account) -> None:
    with as_administrator(user, f"archive {account}", account):
        if blockers := archive_blockers(account):
            cluster, why = blockers[0]
            raise Refused(f"{account} can't be archived yet: {cluster} {why}")
        _archive(user, account)


def _archive(user: User, account: Account) -> None:
    row = Account.objects.active().filter(pk=account.pk)
    if row.update(
        archived_at=timezone.now(), test_requested_at=None, tested_at=None, test_error=""
    ):
        # Nothing would keep these up to date, and the jobs that wait for them end with them.
        account.scans.all().delete()
        account.lookups.all().delete()
        record(user, "account", f"archived the account {account}", account)


def restore_account(user: User, account: Account) -> None:
    with as_administrator(user, f"restore {account}", account):
        if Account.objects.filter(pk=account.pk).exclude(archived_at=None).update(archived_at=None):
            record(user, "account", f"restored the account {account}", account)
            _queue_test(account)


def request_test(user: User, account: Account) -> None:
    """Asking again while one's own test waits does nothing."""
    with as_administrator(user, f"test the connection to {account}", account):
        account.refresh_from_db()
        if account.archived_reason:
            raise Refused(account.archived_reason)
        text = f"asked for a connection test of {account}"
        asked = Event.objects.filter(action="account", actor_id=user.pk, text=text)
        if not (account.test_requested_at and asked.filter(at__gte=account.test_requested_at)):
            _queue_test(account)
            record(user, "account", text, account)


def _queue_test(account: Account) -> None:
    account.test_requested_at = timezone.now()
    account.save(update_fields=["test_requested_at"])
    enqueue("try_connection", account.pk)


def try_connection(pk: int) -> None:
    if not (account := Account.objects.filter(pk=pk).exclude(test_requested_at=None).first()):
        return
    problems = []
    for role in (name for name in ("read", "write", "kops") if getattr(account, f"{name}_role")):
        access = account.access("sheerplan-test", write=role == "write", kops=role == "kops")
        try:
            found = api.identify(access)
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
