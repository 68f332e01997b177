"""Who is asking."""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from clusters.models import Account
from clusters.workflow.administration import administering


def person(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionDenied("Sign in first.")
    return request.user


def administrator(request: HttpRequest, words: str, account: Account | None = None) -> User:
    """Anyone else is refused, and the history says that they tried to `words`."""
    user = person(request)
    if not user.is_superuser:
        with administering(user, words, account):
            pass
    return user
