"""API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.models import Identity, Token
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
        record(user, "token", f"created the API token “{name}”, valid until {expiry:%Y-%m-%d}")
    return secret


def revoke_token(user: User, token: Token) -> None:
    with audited(user, "token", f"revoke a token of {token.owner}", None):
        if token.owner != user and not user.is_superuser:
            raise Forbidden("Only its owner or an administrator can revoke a token.")
        token.delete()
        record(user, "token", f"revoked the API token “{token}” of {token.owner}")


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
