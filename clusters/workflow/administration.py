"""Accounts and people."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.models import Account, Identity, Plan, Role
from clusters.workflow.approvals import settle
from clusters.workflow.audit import exclusively, record
from clusters.workflow.queue import enqueue
from clusters.workflow.readings import queue_scan
from clusters.workflow.refusals import Forbidden, Refused
from clusters.workflow.rules import audited

Roles = Collection[tuple[Account, str]]

_CONNECTION = ("aws_id", "regions", "read_role", "write_role")
_SETTINGS = ("alias", "environment", "approvals", "notice_emails", "webhook_url", *_CONNECTION)


@contextmanager
def administering(user: User, words: str, account: Account | None = None) -> Iterator[None]:
    with audited(user, "administer", words, account):
        if not (user.is_superuser and user.is_active):
            raise Forbidden("Only an administrator can do this.")
        yield


def save_account(user: User, account: Account) -> None:
    """Store a new or edited account."""
    old = Account.objects.filter(pk=account.pk).first()
    with administering(user, f"edit {old}" if old else "connect an account", old):
        if old and old.aws_id != account.aws_id and old.clusters.exists():
            raise Refused("An account with clusters keeps its ID. Connect the other one anew.")
        in_use = set(old.clusters.listed().values_list("region", flat=True)) if old else set()
        if dropped := sorted(in_use - {"", *account.regions}):
            raise Refused(f"Clusters stand in {', '.join(dropped)}. Keep that among the regions.")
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
        settle(plan)


def disconnect_account(user: User, account: Account) -> None:
    with administering(user, f"disconnect {account}", account):
        if account.clusters.exists():
            raise Refused("An account that has had clusters stays, as their evidence needs it.")
        record(user, "account", f"disconnected the account {account}", account)
        account.delete()


def request_test(user: User, account: Account) -> None:
    with administering(user, f"test the connection to {account}", account):
        _queue_test(account)


def _queue_test(account: Account) -> None:
    account.test_requested_at = timezone.now()
    account.save(update_fields=["test_requested_at"])
    enqueue("try_connection", account.pk)


def finish_test(account: Account, error: str) -> None:
    with exclusively():
        row = Account.objects.filter(pk=account.pk, test_requested_at=account.test_requested_at)
        if not row.update(test_requested_at=None, tested_at=timezone.now(), test_error=error):
            return  # edited meanwhile, and a newer test is on its way
        if error:
            record(
                None, "account", f"couldn't reach {account}", account, result="failed", why=error
            )
        else:
            for region in account.regions:
                queue_scan(account, region)


def save_person(user: User, person: User, roles: Roles, password: str = "") -> None:
    """Store a new or edited person, with exactly these roles beside those of their groups."""
    with administering(user, f"edit the person {person.username}"):
        if person.pk == user.pk and not (person.is_superuser and person.is_active):
            raise Refused("You can't lock yourself out. Another administrator can do that.")
        old = User.objects.filter(pk=person.pk).first()
        if password:
            person.set_password(password)
        person.save()
        for text in _differences(old, person, new_password=bool(password)):
            record(user, "person", text)
        identity = Identity.objects.filter(user=person).first()
        set_roles(user, person, roles, identity.roles() & roles_of(person) if identity else ())


def name_is_taken(name: str) -> bool:
    """The history calls the product itself Sheerplan."""
    return name.lower() == "sheerplan" or User.objects.filter(username__iexact=name).exists()


def roles_of(person: User, **which: bool) -> set[tuple[Account, str]]:
    grants = person.grants.filter(**which).select_related("account")
    return {(grant.account, grant.role) for grant in grants}


def set_roles(
    actor: User | None, person: User, by_hand: Roles, by_group: Roles, because: str = ""
) -> None:
    """Leave the person with exactly these. Call it inside a transaction."""
    held = {(g.account, g.role): g for g in person.grants.select_related("account")}
    for account, role in sorted({*by_hand, *by_group}, key=str):
        grant, given = held.pop((account, role), None), (account, role) in by_hand
        if not grant:
            person.grants.create(account=account, role=role, by_hand=given)
            holder = "a kubeconfig holder" if role == Role.KUBECONFIG else f"an {role}"
            record(actor, "role", f"made {person} {holder} in {account}{because}", account)
        elif grant.by_hand != given:
            grant.by_hand = given
            grant.save()
            how = "by hand as well as" if given else "only"
            text = f"let {person} hold the {role} role in {account} {how} by a group"
            record(actor, "role", text, account)
    for account, role in sorted(held, key=str):
        held[account, role].delete()
        record(actor, "role", f"took the {role} role in {account} from {person}{because}", account)
    for plan in Plan.objects.open().filter(approvals__approver=person).distinct():
        settle(plan)


def _differences(old: User | None, person: User, *, new_password: bool) -> Iterator[str]:
    if old is None:
        yield f"added the person {person}"
    if person.is_superuser != bool(old and old.is_superuser):
        yield f"made {person} {'an' if person.is_superuser else 'no longer an'} administrator"
    if old and old.is_active != person.is_active:
        yield f"{'reactivated' if person.is_active else 'deactivated'} {person}"
    if old and old.email != person.email:
        yield f"changed the email address of {person}"
    if old and new_password:
        yield f"set a new password for {person}"


def change_password(user: User, password: str) -> None:
    with exclusively():
        user.set_password(password)
        user.save(update_fields=["password"])
        record(user, "person", "changed their password")
