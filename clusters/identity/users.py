"""People, their passwords and their roles."""

from collections.abc import Collection, Iterator

from django.contrib.auth.models import User

from clusters.audit.log import exclusively, record
from clusters.changes.approvals import settle
from clusters.models import Account, Identity, Plan, Role
from clusters.permissions.actions import administering
from clusters.permissions.errors import Refused

Roles = Collection[tuple[Account, str]]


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
