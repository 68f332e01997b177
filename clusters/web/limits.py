"""What a request must keep to before any view sees it: rate, size and a readable form."""

import logging
import time
from collections.abc import Callable
from functools import cache
from io import BytesIO
from ipaddress import ip_network

from django.conf import settings
from django.core.exceptions import TooManyFieldsSent, TooManyFilesSent
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from limits import RateLimitItemPerMinute
from limits.storage import RedisStorage
from limits.strategies import FixedWindowRateLimiter
from redis import ConnectionPool, RedisError

from clusters.web.api.tokens import presented_token

log = logging.getLogger(__name__)

TITLES = {
    400: "The request can't be read",
    409: "This server is out of date",
    413: "The request is too large",
    429: "Too many requests",
    503: "The database is down",
}
MOST_ESCAPES = 500_000  # decoding each %XX takes hundreds of bytes for a moment
REDIS_TIMEOUT = 0.1  # seconds
REDIS_PAUSE = 10  # seconds without asking, once it has failed


def refuse(request: HttpRequest, status: int, text: str) -> HttpResponse:
    """In the form that the sender can show, and without a query."""
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": text}, status=status)
    if "HX-Request" in request.headers:
        return HttpResponse(text, "text/plain; charset=utf-8", status)
    context = {"status": status, "title": TITLES[status], "text": text}
    return HttpResponse(render_to_string("refused.html", context), status=status)


@cache
def limiter() -> FixedWindowRateLimiter:
    pool = ConnectionPool.from_url(
        settings.REDIS_URL, socket_timeout=REDIS_TIMEOUT, socket_connect_timeout=REDIS_TIMEOUT
    )
    return FixedWindowRateLimiter(RedisStorage("redis://", pool, key_prefix="sheerplan:rate"))


class RateLimit:
    """Counts requests in Redis. While Redis is down, all of them pass."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self.paused_until = 0.0

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        kind, name = _sender(request)
        limit = settings.RATE_LIMITS[kind]
        if not (wait := self._seconds_to_wait(RateLimitItemPerMinute(limit), f"{kind}:{name}")):
            return self.get_response(request)
        text = f"One {kind} may send {limit:,} requests a minute. Try again in {wait} s."
        response = refuse(request, 429, f"{text} Nothing was changed.")
        response["Retry-After"] = str(wait)
        return response

    def _seconds_to_wait(self, limit: RateLimitItemPerMinute, key: str) -> int:
        if time.monotonic() < self.paused_until:
            return 0
        try:
            allowed = limiter().hit(limit, key)
            self.paused_until = 0.0
            if allowed:
                return 0
            return max(round(limiter().get_window_stats(limit, key).reset_time - time.time()), 1)
        except RedisError as error:
            if not self.paused_until:
                log.warning("Request rates aren't limited until Redis answers: %s", error)
            self.paused_until = time.monotonic() + REDIS_PAUSE
            return 0


def _sender(request: HttpRequest) -> tuple[str, object]:
    """Only anonymous requests count by address, so that none can lock out an office."""
    if request.path_info.startswith("/api/") and (token := presented_token(request)):
        return "token", token.pk
    if request.user.is_authenticated:
        return "user", request.user.pk
    address = request.META["REMOTE_ADDR"]
    return "address", ip_network((address, 64), strict=False) if ":" in address else address


class ReadableRequest(MiddlewareMixin):
    """Says what is wrong where Django would answer a bare 400, or read an empty body."""

    def process_request(self, request: WSGIRequest) -> HttpResponse | None:
        request.encoding = "utf-8"  # some other charsets decode to lone surrogates
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        try:
            if _size(request, limit) > limit:
                text = f"The request is over {limit // 2**20} MiB, so nothing was changed."
                return refuse(request, 413, f"{text} Send one cluster's manifest at a time.")
            encoded = request.content_type == "application/x-www-form-urlencoded"
            if encoded and request.body.count(b"%") > MOST_ESCAPES:
                text = f"The form has over {MOST_ESCAPES:,} escaped characters, so nothing was"
                return refuse(request, 413, f"{text} changed. Upload the manifest as a file.")
            query, _ = request.GET, request.POST
        except (TooManyFieldsSent, TooManyFilesSent):
            text = (
                f"A form may have {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields and "
                f"{settings.DATA_UPLOAD_MAX_NUMBER_FILES:,} files, so nothing was changed. "
                "Send the manifest as one text or file."
            )
            return refuse(request, 413, text)
        except (MultiPartParserError, OSError, ValueError):
            return refuse(request, 400, "Its body is malformed or cut short. Send it again.")
        if any("\0" in value for _, values in query.lists() for value in values):
            return refuse(request, 400, "The address holds a NUL character (%00). Remove it.")
        return None


def _size(request: WSGIRequest, limit: int) -> int:
    if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
        # The server has joined the chunks, but Django reads only as far as a Content-Length says.
        body = request.environ["wsgi.input"].read(limit + 1)
        vars(request)["_stream"] = BytesIO(body)
        request.META["CONTENT_LENGTH"] = str(len(body))
    return int(request.META.get("CONTENT_LENGTH") or 0)
