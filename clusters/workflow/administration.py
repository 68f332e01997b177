"""Accounts, people and tokens."""

import hashlib
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.models import Account, Plan, Token
from clusters.workflow.approvals import settle
from clusters.workflow.audit import exclusively, record
from clusters.workflow.queue import enqueue
from clusters.workflow.readings import queue_scan
from clusters.workflow.refusals import Forbidden, Refused
from clusters.workflow.rules import audited

_CONNECTION = ("aws_id", "regions", "read_role", "write_role")
_SETTINGS = ("alias", "environment", "approvals", "notice_emails", "webhook_url", *_CONNECTION)


@contextmanager
def administering(user: User, words: str, account: Account | None = None) -> Iterator[None]:
    with audited(user, "administer", words, account):
        if not (user.is_superuser and user.is_active):
            raise Forbidden("Only an administrator can do this.")
        yield


def require_administrator(user: User, words: str) -> None:
    with administering(user, words):
        pass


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


def save_person(
    user: User, person: User, roles: Collection[tuple[Account, str]], password: str = ""
) -> None:
    """Store a new or edited person, with exactly these roles."""
    with administering(user, f"edit the person {person.username}"):
        if person.pk == user.pk and not (person.is_superuser and person.is_active):
            raise Refused("You can't lock yourself out. Another administrator can do that.")
        old = User.objects.filter(pk=person.pk).first()
        if password:
            person.set_password(password)
        person.save()
        for text in _differences(old, person, new_password=bool(password)):
            record(user, "person", text)
        held = {(grant.account, grant.role): grant for grant in person.grants.all()}
        for account, role in sorted(set(roles) - held.keys(), key=str):
            person.grants.create(account=account, role=role)
            record(user, "role", f"made {person} an {role} in {account}", account)
        for account, role in sorted(held.keys() - set(roles), key=str):
            held[account, role].delete()
            record(user, "role", f"took the {role} role in {account} from {person}", account)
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


def _sha256(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(user: User, name: str, days: int) -> str:
    """Returns the secret, which is kept nowhere."""
    secret = f"sheerplan_{secrets.token_urlsafe(32)}"
    with exclusively():
        expiry = timezone.now() + timedelta(days=days)
        user.tokens.create(name=name, sha256=_sha256(secret), expires_at=expiry)
        record(user, "token", f"made the API token “{name}”, valid until {expiry:%Y-%m-%d}")
    return secret


def revoke_token(user: User, token: Token) -> None:
    with audited(user, "token", f"revoke a token of {token.owner}", None):
        if token.owner != user and not user.is_superuser:
            raise Forbidden("Only its owner or an administrator can revoke a token.")
        token.delete()
        record(user, "token", f"revoked the API token “{token}” of {token.owner}")


def user_of_token(secret: str) -> User | None:
    """Its owner, marked so that the rules and the history know that a token is acting."""
    now = timezone.now()
    valid = Token.objects.filter(sha256=_sha256(secret), expires_at__gt=now, owner__is_active=True)
    if not (token := valid.select_related("owner").first()):
        return None
    Token.objects.filter(pk=token.pk).update(used_at=now)
    vars(token.owner)["token_name"] = token.name
    return token.owner
