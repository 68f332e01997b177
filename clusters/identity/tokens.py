"""API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.models import Event, Identity, Token
from clusters.permissions.actions import audited
from clusters.permissions.errors import Forbidden

SANDBOX_PREFIX = "sheerplan_sandbox_"  # anyone could have made such a token


def _sha256(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(user: User, name: str, days: int) -> str:
    """Returns the secret, which is kept nowhere."""
    secret = (SANDBOX_PREFIX if settings.SANDBOX_URL else "sheerplan_") + secrets.token_urlsafe(32)
    with global_lock():
        expiry = timezone.now() + timedelta(days=days)
        user.tokens.create(name=name, sha256=_sha256(secret), expires_at=expiry)
        record(user, "token", f"{_created(name)}, valid until {expiry:%Y-%m-%d}", about=user)
    return secret


def _created(name: str) -> str:
    return f"created the API token “{name}”"


def last_event(user: User) -> int:
    return _events_of(user).values_list("pk", flat=True).first() or 0


def created_since(user: User, name: str, event: int) -> bool:
    """By the audit log, which also knows of a token that has been revoked again."""
    return _events_of(user).filter(pk__gt=event, text__startswith=_created(name)).exists()


def _events_of(user: User) -> QuerySet[Event]:
    return Event.objects.filter(action="token", actor_id=user.pk)


def revoke_token(user: User, token: Token) -> None:
    with audited(user, "token", f"revoke a token of {token.owner}", None):
        if token.owner != user and not user.is_superuser:
            raise Forbidden("Only its owner or an administrator can revoke a token.")
        if Token.objects.filter(pk=token.pk).delete()[0]:
            text = f"revoked the API token “{token}” of {token.owner}"
            record(user, "token", text, about=token.owner)


def use_token(secret: str) -> Token | None:
    if secret.startswith(SANDBOX_PREFIX) and not settings.SANDBOX_URL:
        return None
    now = timezone.now()
    valid = Token.objects.filter(sha256=_sha256(secret), expires_at__gt=now, owner__is_active=True)
    if settings.OIDC_ISSUER:
        valid = valid.exclude(owner__identity__seen_at__lt=now - Identity.TOKEN_TIME)
    if not (token := valid.select_related("owner").first()):
        return None
    if not token.used_at or token.used_at < now - timedelta(minutes=1):  # not a write a request
        Token.objects.filter(pk=token.pk).update(used_at=now)
    return token
