"""Users, their passwords and their roles."""

from collections.abc import Collection, Iterable, Iterator

from django.contrib.auth.hashers import check_password
from django.contrib.auth.models import User

from clusters.audit.log import global_lock, record
from clusters.changes.approvals import sync_approval_state
from clusters.identity.deactivation import end_sessions_and_tokens
from clusters.models import Account, Identity, Plan, Role
from clusters.permissions.actions import as_administrator
from clusters.permissions.errors import Refused

Roles = Collection[tuple[Account, str]]
HOLDERS: dict[str, str] = {
    Role.KUBECONFIG: "a kubeconfig holder",
    Role.EMERGENCY: "a holder of the emergency role",
}


def save_user(admin: User, user: User, roles: Roles, password: str = "") -> None:
    """Store a new or edited user, with exactly these roles beside those of their groups."""
    with as_administrator(admin, f"edit the user {user.username}"):
        if user.pk == admin.pk and not (user.is_superuser and user.is_active):
            raise Refused("You can't lock yourself out. Another administrator can do that.")
        old = User.objects.filter(pk=user.pk).first()
        new_password = bool(password) and not check_password(password, user.password)
        if new_password:
            user.set_password(password)
        if old and old.is_active and not user.is_active:
            end_sessions_and_tokens(admin, user)
        user.save()
        for text in _differences(old, user, new_password=new_password):
            record(admin, "person", text, about=user)
        identity = Identity.objects.filter(user=user).first()
        set_roles(admin, user, roles, identity.roles() & roles_of(user) if identity else ())


def name_is_taken(name: str) -> bool:
    """The audit log calls the product itself Sheerplan."""
    return bool(same_name(name, ["Sheerplan", *User.objects.values_list("username", flat=True)]))


def same_name(name: str, names: Iterable[str]) -> str | None:
    """The one that differs at most in case. SQLite's own comparison knows only ASCII letters."""
    return next((each for each in names if each.casefold() == name.casefold()), None)


def roles_of(user: User, **which: bool) -> set[tuple[Account, str]]:
    grants = user.grants.filter(**which).select_related("account")
    return {(grant.account, grant.role) for grant in grants}


def set_roles(
    actor: User | None, user: User, by_hand: Roles, by_group: Roles, because: str = ""
) -> None:
    """Leave the user with exactly these. Call it inside a transaction."""
    held = {(g.account, g.role): g for g in user.grants.select_related("account")}
    for account, role in sorted({*by_hand, *by_group}, key=str):
        grant, given = held.pop((account, role), None), (account, role) in by_hand
        if not grant:
            user.grants.create(account=account, role=role, by_hand=given)
            holder = HOLDERS.get(role, f"an {role}")
            text = f"made {user} {holder} in {account}{because}"
            record(actor, "role", text, account, about=user)
        elif grant.by_hand != given:
            grant.by_hand = given
            grant.save()
            how = "by hand as well as" if given else "only"
            text = f"let {user} hold the {role} role in {account} {how} by a group"
            record(actor, "role", text, account, about=user)
    for account, role in sorted(held, key=str):
        held[account, role].delete()
        text = f"took the {role} role in {account} from {user}{because}"
        record(actor, "role", text, account, about=user)
    for plan in Plan.objects.filter(state__in=Plan.OPEN, approvals__approver=user).distinct():
        sync_approval_state(plan)


def _differences(old: User | None, user: User, *, new_password: bool) -> Iterator[str]:
    if old is None:
        yield f"added the user {user}"
    if user.is_superuser != bool(old and old.is_superuser):
        yield f"made {user} {'an' if user.is_superuser else 'no longer an'} administrator"
    if old and old.is_active != user.is_active:
        yield f"{'reactivated' if user.is_active else 'deactivated'} {user}"
    if old and old.email != user.email:
        yield f"changed the email address of {user}"
    if old and new_password:
        yield f"set a new password for {user}"


def change_password(user: User, password: str) -> None:
    with global_lock():
        user.set_password(password)
        user.save(update_fields=["password"])
        record(user, "person", "changed their password", about=user)
