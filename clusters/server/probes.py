"""Probes and metrics. They are answered before the host check, and have no session."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from clusters.server import StartError, checks
from clusters.server.metrics import Metrics

View = Callable[[HttpRequest], HttpResponse]

log = logging.getLogger(__name__)


def _probe(view: View) -> View:
    return login_not_required(never_cache(require_safe(view)))


def _text(words: str, status: int = 200, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(f"{words}\n", content_type="text/plain", status=status, headers=headers)


@_probe
def healthz(request: HttpRequest) -> HttpResponse:
    return _text("ok")


@_probe
def readyz(request: HttpRequest) -> HttpResponse:
    """Anyone may ask, so the reasons go only to the log."""
    results: dict[str, str] = {}
    for name, check in checks.ALL.items():
        if name == "migrations" and results["database"] != "ok":
            results[name] = "unknown"
            continue
        try:
            check()
            results[name] = "ok"
        except StartError as error:
            log.warning("Not ready: %s", error)
            results[name] = "failed"
    return JsonResponse(results, status=200 if set(results.values()) == {"ok"} else 503)


@_probe
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return _text("Metrics are off. Set SHEERPLAN_METRICS_TOKEN to turn them on.", 404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token, settings.METRICS_TOKEN):
        words = "Send SHEERPLAN_METRICS_TOKEN as a bearer token."
        return _text(words, 401, {"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(Metrics()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("readyz", readyz, name="readyz"),
    path("metrics", metrics, name="metrics"),
]
