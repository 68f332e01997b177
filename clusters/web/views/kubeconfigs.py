"""Getting a kubeconfig. A job signs its certificate, and a cookie holds its key meanwhile."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_POST

from clusters import queue
from clusters.identity import kubeconfigs
from clusters.models import Cluster, Kubeconfig
from clusters.web.views.access import current_user
from clusters.web.views.downloads import download
from clusters.web.views.helpers import is_htmx_target, poll_reply
from planner import api

COOKIE = "kubeconfig-key"


@require_POST
@sensitive_variables()
def new(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    cluster = get_object_or_404(Cluster.objects.visible_to(user), pk=pk)
    private, public = api.key_pair()
    asked = kubeconfigs.request_kubeconfig(user, cluster, public)
    response = redirect(asked)
    response.set_cookie(
        COOKIE,
        (private + public).encode().hex(),
        max_age=Kubeconfig.KEPT,
        path=asked.get_absolute_url(),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


@never_cache
@sensitive_variables()
def kubeconfig(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    asked = get_object_or_404(user.kubeconfigs, pk=pk)
    if is_htmx_target(request, "signing"):
        return poll_reply(not asked.finished_at)
    key = _key(request, asked)
    if request.method == "POST":
        if key is None:  # as after a double click; the page explains
            return redirect(asked)
        text = kubeconfigs.download_kubeconfig(user, asked, key)
        response = download(text, f"{asked.cluster.name}.kubeconfig", "application/yaml")
        response.delete_cookie(COOKIE, asked.get_absolute_url(), samesite="Strict")
        return response
    context = {
        "asked": asked,
        "cluster": asked.cluster,
        "has_key": key is not None,
        "no_worker": not asked.finished_at and not queue.workers("plan"),
    }
    return render(request, "kubeconfig/page.html", context)


def _key(request: HttpRequest, asked: Kubeconfig) -> str | None:
    """The private key, unless a later request has replaced its public one."""
    try:
        pair = bytes.fromhex(request.COOKIES.get(COOKIE, "")).decode()
    except ValueError:
        return None
    private = pair.removesuffix(asked.public_key)
    return private if private != pair else None
