"""Who is asking, and what they may see."""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from clusters.models import Account, Plan
from clusters.permissions.actions import as_administrator


def current_user(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionDenied("Sign in first.")
    return request.user


def administrator(request: HttpRequest, words: str, account: Account | None = None) -> User:
    """Anyone else is refused, and the audit log says that they tried to `words`."""
    user = current_user(request)
    if not user.is_superuser:
        with as_administrator(user, words, account):
            pass
    return user


def visible_plan(request: HttpRequest, pk: int) -> Plan:
    plans = Plan.objects.visible_to(current_user(request))
    return get_object_or_404(plans.select_related("cluster__account", "revision", "base"), pk=pk)
