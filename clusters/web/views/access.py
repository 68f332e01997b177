"""Who is asking, and what they may see."""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from clusters.models import Account, Cluster, Plan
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


def selected_clusters(request: HttpRequest) -> QuerySet[Cluster]:
    """Those that the query names in `cluster`, singly or with commas, and that the user may see."""
    words = ",".join(request.GET.getlist("cluster")).split(",")[:1000]
    pks = [int(word) for word in words if word.isascii() and word.isdecimal() and len(word) < 18]
    clusters = Cluster.objects.visible_to(current_user(request)).listed()
    return clusters.filter(pk__in=pks).select_related("account", "latest_plan")
