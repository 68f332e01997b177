"""Single sign-on: who an identity is in Sheerplan, and the roles that its groups give."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count
from typing import Any
from unicodedata import normalize

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import exclusively, record
from clusters.identity import sessions
from clusters.identity.users import name_is_taken, roles_of, set_roles
from clusters.models import Account, GroupRole, Identity
from clusters.permissions.actions import administering
from clusters.permissions.errors import Refused


@dataclass(frozen=True)
class Claims:
    issuer: str
    subject: str
    name: str
    email: str
    groups: list[str]


class NotAdmitted(Refused):
    def __init__(self, headline: str, text: str, groups: list[str] | None = None) -> None:
        super().__init__(text)
        self.headline, self.groups = headline, groups


def admit(claims: Claims) -> User:
    """The person to sign in, with the roles that their groups give today."""
    with exclusively():  # roles that are taken away stay so, also if the sign-in is refused
        identity = _noted(claims)
        if identity.pk or identity.namesakes().exists():
            identity.save()
        elif identity.roles() or identity.in_administrators_group:
            _add_person(None, identity)
        if person := identity.user:
            _follow_groups(None, person, identity)
            if person.is_active and (person.is_superuser or person.grants.exists()):
                return person
        refusal = _refusal(identity)
        sessions.refused(person or identity, f"They were told: {refusal}")
    raise refusal


def _noted(claims: Claims) -> Identity:
    key = {"issuer": claims.issuer, "subject": claims.subject}
    identity = Identity.objects.filter(**key).first() or Identity(**key)
    identity.name = re.sub(r"[^\w.@+-]+", "-", normalize("NFKC", claims.name))[:140]
    identity.email, identity.groups, identity.seen_at = claims.email, claims.groups, timezone.now()
    return identity


def _refusal(identity: Identity) -> NotAdmitted:
    person = identity.user
    if identity.pk and not person:
        return NotAdmitted(
            "An administrator must confirm who you are",
            f"Sheerplan already has a person with the name or email address of {identity}. "
            "Ask an administrator to confirm you on the People page, then sign in again.",
        )
    if person and not person.is_active:
        return NotAdmitted("You can't sign in", sessions.DEACTIVATED)
    return NotAdmitted(
        "You have no role in Sheerplan",
        f"The provider knows you as {identity}, but none of your groups gives a role here. "
        "Ask an administrator which group to join, then sign in again.",
        identity.groups,
    )


def _add_person(actor: User | None, identity: Identity) -> None:
    names = chain([identity.name], (f"{identity.name}-{number}" for number in count(2)))
    name = next(name for name in names if not name_is_taken(name))
    identity.user = User.objects.create_user(name, identity.email)
    identity.save()
    record(actor, "person", f"added the person {name} from single sign-on", **_origin(identity))


def _origin(identity: Identity) -> dict[str, Any]:
    return {"identity": f"{identity.subject} at {identity.issuer}"}


def _follow_groups(actor: User | None, person: User, identity: Identity) -> None:
    because = ", going by their groups"
    set_roles(actor, person, roles_of(person, by_hand=True), identity.roles(), because)
    wanted = identity.in_administrators_group
    if wanted != person.is_superuser and (wanted or identity.made_administrator):
        person.is_superuser = identity.made_administrator = wanted
        person.save(update_fields=["is_superuser"])
        article = "an" if wanted else "no longer an"
        record(actor, "person", f"made {person} {article} administrator{because}")
    identity.save()


def may_use_password(person: User) -> bool:
    """A password would get round the groups. Administrators keep theirs, for emergencies."""
    if not (settings.OIDC_ISSUER and (identity := Identity.objects.filter(user=person).first())):
        return True
    return person.is_superuser and not identity.made_administrator


def confirm(user: User, identity: Identity, person: User | None) -> User | None:
    """Say who a waiting identity is: this person, or else a new one. Roles follow at sign-in."""
    with administering(user, f"confirm the identity {identity}"):
        _require_waiting(identity)
        if person is None:
            _add_person(user, identity)
        else:
            if earlier := Identity.objects.filter(user=person).first():
                _unlink(user, person, earlier)
            identity.user = person
            identity.save()
            record(user, "person", f"let {person} use single sign-on", **_origin(identity))
    return identity.user


def dismiss(user: User, identity: Identity) -> None:
    with administering(user, f"dismiss the identity {identity}"):
        _require_waiting(identity)
        identity.delete()
        record(user, "person", f"dismissed the identity {identity}", **_origin(identity))


def _require_waiting(identity: Identity) -> None:
    if not Identity.objects.filter(pk=identity.pk, user=None).exists():
        raise Refused(f"Another administrator has just decided on {identity}.")


def unlink(user: User, person: User) -> None:
    with administering(user, f"end the single sign-on of {person}"):
        if identity := Identity.objects.filter(user=person).first():
            if person == user and (identity.made_administrator or not user.has_usable_password()):
                raise Refused("You can't lock yourself out. Another administrator can do that.")
            _unlink(user, person, identity)


def _unlink(user: User, person: User, identity: Identity) -> None:
    identity.groups = []
    _follow_groups(user, person, identity)
    identity.delete()
    record(user, "person", f"ended the single sign-on of {person}", **_origin(identity))


def add_group_roles(user: User, group: str, accounts: Iterable[Account], role: str) -> None:
    """Members get them at their next sign-in: only then is it known that they still are."""
    with administering(user, f"give the group “{group}” a role"):
        for account in accounts:
            if GroupRole.objects.get_or_create(group=group, account=account, role=role)[1]:
                text = f"gave the group “{group}” the {role} role in {account}"
                record(user, "role", text, account)


def remove_group_role(user: User, given: GroupRole) -> None:
    """Members lose it at once, unless they hold it by hand or by another group."""
    what = f"the {given.role} role in {given.account} from the group “{given.group}”"
    with administering(user, f"take {what}"):
        GroupRole.objects.filter(pk=given.pk).delete()
        record(user, "role", f"took {what}", given.account)
        holders = given.account.grants.filter(role=given.role, by_hand=False)
        for person in User.objects.filter(pk__in=holders.values("user")):
            left = person.identity.roles() & roles_of(person)
            set_roles(user, person, roles_of(person, by_hand=True), left)
