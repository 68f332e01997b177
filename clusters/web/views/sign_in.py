from urllib.parse import urlsplit

from allauth.account.utils import get_next_redirect_url
from allauth.account.views import LoginView
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import Resolver404, resolve, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from clusters.web.auth import single_sign_on
from clusters.web.context_processors import DEMO_USERS

# A provider that is down, or whose answer lacks a part. allauth lets these through.
PROVIDER_ERRORS = (OSError, LookupError, ValueError)
# Each with the list that leads to it.
ADMINISTRATORS_PAGES = {
    **dict.fromkeys(("account-new", "account-edit"), "accounts"),
    **dict.fromkeys(("user-new", "user", "groups"), "users"),
}
PERSONAL_PAGES = ("design", "import-store", "kubeconfig")


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    provider = settings.OIDC_NAME if settings.OIDC_ISSUER else ""
    response: HttpResponse = LoginView.as_view(extra_context={"provider": provider})(request)
    return response


@login_not_required
@require_POST
@never_cache
def to_provider(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    provider = single_sign_on.Provider(request).get_provider()
    try:
        url = provider.redirect(request, "login", get_next_redirect_url(request)).url
    except PROVIDER_ERRORS as error:
        return single_sign_on.failed(request, error)
    # Not a redirect: the policy's form-action would have to list each host that the provider
    # passes the browser on to, and nobody knows those.
    response = render(request, "account/redirecting.html", {"url": url})
    response["Refresh"] = f"0; url={url}"
    return response


@login_not_required
@require_GET
@never_cache
def from_provider(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    try:
        response: HttpResponse = OAuth2CallbackView.adapter_view(single_sign_on.Provider)(request)
    except PROVIDER_ERRORS as error:
        return single_sign_on.failed(request, error)
    return response


@login_not_required
@csrf_exempt  # so that outside the sandbox every request gets a 404
def demo(request: HttpRequest) -> HttpResponse:
    if not settings.SANDBOX_URL:
        raise Http404
    return _demo(request)


@csrf_protect
@require_POST
def _demo(request: HttpRequest) -> HttpResponse:
    if (name := request.POST.get("username")) not in DEMO_USERS:
        raise Http404
    if not (user := User.objects.filter(username=name, is_active=True).first()):
        messages.error(request, f"The sandbox has no active user named {name}.")
        return redirect("account_login")
    page = get_next_redirect_url(request) or "/"
    if user != request.user:
        page = _nearest_page(user, page)
    login(request, user)
    return HttpResponseRedirect(page)


def _nearest_page(user: User, page: str) -> str:
    """They didn't ask for the last user's page, so they mustn't be refused it in the audit log."""
    try:
        route = resolve(urlsplit(page).path)
    except Resolver404:
        return page
    if route.url_name in PERSONAL_PAGES:
        return "/"
    if route.url_name in ADMINISTRATORS_PAGES and not user.is_superuser:
        return reverse(ADMINISTRATORS_PAGES[route.url_name])
    return page
