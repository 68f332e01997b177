"""Ending a user's sessions and API tokens, so that none works again if the user comes back."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from clusters.audit.log import global_lock, record


def end_sessions_and_tokens(actor: User | None, user: User) -> None:
    with global_lock():
        for token in user.tokens.order_by("pk"):
            token.delete()
            record(actor, "token", f"revoked the API token “{token}” of {user}", about=user)
        # Django's table has no column for the user.
        for session in Session.objects.filter(expire_date__gt=timezone.now()):
            if session.get_decoded().get(SESSION_KEY) == str(user.pk):
                session.delete()


def before_saving_user(
    instance: User, update_fields: Collection[str] | None, **kwargs: Any
) -> None:
    """For changes made outside the Users page. Reactivating counts too, since an SQL update or
    an earlier release may have deactivated the user and ended nothing."""
    if not instance.pk or (update_fields is not None and "is_active" not in update_fields):
        return
    if User.objects.filter(pk=instance.pk).exclude(is_active=instance.is_active).exists():
        end_sessions_and_tokens(None, instance)
