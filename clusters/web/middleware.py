from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import Resolver404, resolve
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.defaults import permission_denied
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from clusters.permissions.errors import Forbidden, ManagedInGit, Refused
from clusters.web.limits import refuse
from clusters.web.views.git import patch_page
from planner import api


class Probes(MiddlewareMixin):
    """Load balancers and kubelets ask over plain http, and name the server by its IP address."""

    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        try:
            view = resolve(request.path_info, "clusters.server.probes").func
        except Resolver404:
            return None
        response: HttpResponseBase = view(request)
        return response


class BehindProxy(MiddlewareMixin):
    """Leaves the client's own address in REMOTE_ADDR, for all that counts by address."""

    def process_request(self, request: HttpRequest) -> None:
        client = _address(request.META.get("REMOTE_ADDR", "")) or IPv4Address("127.0.0.1")
        # Each proxy appends its peer. What stands before the first stranger is that one's claim.
        hops = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
        while hops and any(client in proxies for proxies in settings.TRUSTED_PROXIES):
            if not (peer := _address(hops.pop())):
                break
            client = peer
        request.META["REMOTE_ADDR"] = str(client)
        # A proxy that doesn't say would be redirected to https for ever.
        request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")


def _address(text: str) -> IPv4Address | IPv6Address | None:
    """None for a Unix socket's peer, too."""
    try:
        return ip_address(text.strip().removeprefix("::ffff:"))
    except ValueError:
        return None


def _came_from(request: HttpRequest) -> str:
    page = request.headers.get("Referer", "")
    return page if url_has_allowed_host_and_scheme(page, request.get_host()) else "/"


class SignInRequired(LoginRequiredMiddleware):
    def process_view(
        self,
        request: HttpRequest,
        view_func: Callable[..., HttpResponseBase],
        view_args: tuple[object, ...],
        view_kwargs: dict[str, object],
    ) -> HttpResponseBase | None:
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None  # it asks for a token instead
        if not super().process_view(request, view_func, view_args, view_kwargs):
            return None
        # Signing in leads back to a page, never to a fragment or to a route that takes only POST.
        if "HX-Request" in request.headers:
            return HttpResponseClientRedirect(redirect_to_login(_came_from(request)).url)
        page = request.get_full_path() if request.method == "GET" else _came_from(request)
        return redirect_to_login(page)


class ShowRefusals(MiddlewareMixin):
    """A refusal that a view doesn't handle shows on the page that the user came from."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, api.NewerFormatError):
            return refuse(request, 409, str(error))
        if isinstance(error, ManagedInGit):
            return patch_page(request, error)
        if isinstance(error, Forbidden):
            return permission_denied(request, PermissionDenied(str(error)))
        if not isinstance(error, Refused):
            return None
        messages.error(request, str(error))
        if "HX-Request" in request.headers:
            return HttpResponseClientRefresh()
        return HttpResponseRedirect(_came_from(request))
