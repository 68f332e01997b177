"""Single sign-on: who an identity is in Sheerplan, and the roles that its groups give."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, count
from typing import Any
from unicodedata import normalize

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.identity import sign_in_events
from clusters.identity.deactivation import end_sessions_and_tokens
from clusters.identity.users import name_is_taken, roles_of, set_roles
from clusters.models import Account, Event, GroupRole, Identity
from clusters.permissions.actions import as_administrator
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
    """The user to sign in, with the roles that their groups give today."""
    with global_lock():  # roles that are taken away stay so, also if the sign-in is refused
        identity = _updated_identity(claims)
        if identity.pk or identity.similar_users().exists():
            identity.save()
        elif identity.roles() or identity.in_administrators_group:
            _add_user(None, identity)
        if user := identity.user:
            _follow_groups(None, user, identity)
            if user.is_active and (user.is_superuser or user.grants.exists()):
                return user
            end_sessions_and_tokens(None, user)  # the provider has taken their access away
        refusal = _refusal(identity)
        sign_in_events.refused(user or identity, f"They were told: {refusal}")
    raise refusal


def _updated_identity(claims: Claims) -> Identity:
    key = {"issuer": claims.issuer, "subject": claims.subject}
    identity = Identity.objects.filter(**key).first() or Identity(**key)
    identity.name = re.sub(r"[^\w.@+-]+", "-", normalize("NFKC", claims.name))[:140]
    identity.email, identity.groups, identity.seen_at = claims.email, claims.groups, timezone.now()
    return identity


def _refusal(identity: Identity) -> NotAdmitted:
    user = identity.user
    if identity.pk and not user:
        return NotAdmitted(
            "An administrator must confirm who you are",
            f"Sheerplan already has a user with the name or email address of {identity}. "
            "Ask an administrator to confirm you on the Users page, then sign in again.",
        )
    if user and not user.is_active:
        return NotAdmitted("You can't sign in", sign_in_events.DEACTIVATED)
    return NotAdmitted(
        "You have no role in Sheerplan",
        f"The provider knows you as {identity}, but none of your groups gives a role here. "
        "Ask an administrator which group to join, then sign in again.",
        identity.groups,
    )


def _add_user(actor: User | None, identity: Identity) -> None:
    names = chain([identity.name], (f"{identity.name}-{number}" for number in count(2)))
    name = next(name for name in names if not name_is_taken(name))
    identity.user = User.objects.create_user(name, identity.email)
    identity.save()
    record(actor, "person", _added(identity.user), about=identity.user, **_origin(identity))


def _added(user: User) -> str:
    return f"added the user {user} from single sign-on"


def _origin(identity: Identity) -> dict[str, Any]:
    return {"identity": f"{identity.subject} at {identity.issuer}"}


def _follow_groups(actor: User | None, user: User, identity: Identity) -> None:
    because = ", going by their groups"
    set_roles(actor, user, roles_of(user, by_hand=True), identity.roles(), because)
    wanted = identity.in_administrators_group
    if wanted != user.is_superuser and (wanted or identity.made_administrator):
        user.is_superuser = identity.made_administrator = wanted
        user.save(update_fields=["is_superuser"])
        article = "an" if wanted else "no longer an"
        record(actor, "person", f"made {user} {article} administrator{because}", about=user)
    identity.save()


def may_use_password(user: User) -> bool:
    """A password would get round the groups. Administrators keep theirs, for emergencies."""
    if not (settings.OIDC_ISSUER and (identity := Identity.objects.filter(user=user).first())):
        return True
    return user.is_superuser and not identity.made_administrator


def confirm(
    admin: User, identity: Identity, user: User | None, links_seen: Collection[str] | None = None
) -> User | None:
    """Say who a waiting identity is: this user, or else a new one. Roles follow at sign-in.
    `links_seen` has the IDs of the linked identities that the administrator's page showed."""
    with as_administrator(admin, f"confirm the identity {identity}"):
        if _confirmed_already(admin, identity, user):
            return identity.user
        _require_waiting(identity)
        if user is None:
            _add_user(admin, identity)
        else:
            if earlier := Identity.objects.filter(user=user).first():
                _require_seen(earlier, links_seen)
                _unlink(admin, user, earlier)
            identity.user = user
            identity.save()
            record(
                admin, "person", f"let {user} use single sign-on", about=user, **_origin(identity)
            )
    return identity.user


def _confirmed_already(admin: User, identity: Identity, user: User | None) -> bool:
    identity.user = User.objects.filter(identity=identity).first()
    if user or not identity.user:
        return bool(user) and user == identity.user
    added = Event.objects.filter(action="person", actor_id=admin.pk, text=_added(identity.user))
    return added.exists()


def _require_seen(link: Identity, links_seen: Collection[str] | None) -> None:
    if links_seen is not None and str(link.pk) not in links_seen:
        raise Refused(
            f"{link.user} was linked to the identity {link} after you opened the page, so nothing "
            "was changed. Check that, and decide again."
        )


def dismiss(admin: User, identity: Identity) -> None:
    with as_administrator(admin, f"dismiss the identity {identity}"):
        if not Identity.objects.filter(pk=identity.pk).exists():
            return
        _require_waiting(identity)
        identity.delete()
        record(admin, "person", f"dismissed the identity {identity}", **_origin(identity))


def _require_waiting(identity: Identity) -> None:
    if not Identity.objects.filter(pk=identity.pk, user=None).exists():
        raise Refused(f"Another administrator has just decided on {identity}.")


def unlink(admin: User, user: User, links_seen: Collection[str] | None = None) -> None:
    with as_administrator(admin, f"end the single sign-on of {user}"):
        if identity := Identity.objects.filter(user=user).first():
            _require_seen(identity, links_seen)
            if user == admin and (identity.made_administrator or not admin.has_usable_password()):
                raise Refused("You can't lock yourself out. Another administrator can do that.")
            _unlink(admin, user, identity)


def _unlink(admin: User, user: User, identity: Identity) -> None:
    identity.groups = []
    _follow_groups(admin, user, identity)
    identity.delete()
    record(admin, "person", f"ended the single sign-on of {user}", about=user, **_origin(identity))


def add_group_roles(admin: User, group: str, accounts: Iterable[Account], role: str) -> None:
    """Members get them at their next sign-in: only then is it known that they still are."""
    with as_administrator(admin, f"give the group “{group}” a role"):
        for account in accounts:
            if GroupRole.objects.get_or_create(group=group, account=account, role=role)[1]:
                text = f"gave the group “{group}” the {role} role in {account}"
                record(admin, "role", text, account)


def remove_group_role(admin: User, given: GroupRole) -> None:
    """Members lose it at once, unless they hold it by hand or by another group."""
    what = f"the {given.role} role in {given.account} from the group “{given.group}”"
    with as_administrator(admin, f"take {what}"):
        if not GroupRole.objects.filter(pk=given.pk).delete()[0]:
            return
        record(admin, "role", f"took {what}", given.account)
        holders = given.account.grants.filter(role=given.role, by_hand=False)
        for user in User.objects.filter(pk__in=holders.values("user")):
            left = user.identity.roles() & roles_of(user)
            set_roles(admin, user, roles_of(user, by_hand=True), left)
