"""allauth speaks OpenID Connect with the provider. `clusters.identity` decides who comes in."""

import logging
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, logout
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from clusters.identity import single_sign_on
from clusters.models import Identity

log = logging.getLogger(__name__)


def callback_url() -> str:
    return settings.SITE_URL + reverse("sso-callback")


class Provider(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def __init__(self, request: HttpRequest, provider_id: str = "sso") -> None:
        super().__init__(request, provider_id)

    def get_provider(self) -> Any:
        provider = super().get_provider()
        provider.oauth2_adapter_class = Provider
        return provider

    def get_callback_url(self, request: HttpRequest, app: object) -> str:
        """The one that is registered, whatever host name a proxy passes on."""
        return callback_url()


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Both hooks end the request, so allauth never signs anyone up or matches them by email."""

    def populate_user(self, request: HttpRequest, sociallogin: Any, data: object) -> Any:
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        try:
            user = single_sign_on.admit(_claims(sociallogin))
        except single_sign_on.NotAdmitted as refusal:
            logout(request)
            page = render(request, "account/not_admitted.html", {"refusal": refusal}, status=403)
            raise ImmediateHttpResponse(page) from None
        login(request, user)
        request.session.set_expiry(timezone.now() + Identity.SESSION_TIME)
        raise ImmediateHttpResponse(HttpResponseRedirect(sociallogin.state.get("next") or "/"))

    def on_authentication_error(
        self, request: HttpRequest, provider: object, **what: Any
    ) -> NoReturn:
        if what["exception"]:
            raise ImmediateHttpResponse(failed(request, what["exception"]))
        if (code := request.GET.get("error")) == "access_denied":
            text = "The provider didn't sign you in: you cancelled, or you may not use Sheerplan."
        elif "state" not in what["extra_context"]:
            text = "That sign-in took too long, or began in another browser. Try again."
        else:
            error = ValueError(f"{code}: {request.GET.get('error_description')}")
            raise ImmediateHttpResponse(failed(request, error))
        messages.error(request, text)
        raise ImmediateHttpResponse(redirect("account_login"))


def failed(request: HttpRequest, error: Exception) -> HttpResponse:
    log.warning("Single sign-on with %s failed: %r", settings.OIDC_ISSUER, error.__cause__ or error)
    messages.error(
        request,
        "The sign-in provider can't be reached, or gave an answer that Sheerplan can't use. "
        "Try again. If it goes on, an administrator finds the cause in the server's log.",
    )
    return redirect("account_login")


def _claims(sociallogin: Any) -> single_sign_on.Claims:
    """Providers differ in whether groups come in the ID token or with the user's info."""
    token, info = (sociallogin.account.extra_data[part] for part in ("id_token", "userinfo"))
    if token["sub"] != info["sub"]:
        raise ValueError("The ID token and the user's info are of different users.")
    claims = token | info
    groups = claims.get(settings.OIDC_GROUPS_CLAIM) or []
    email = str(claims.get("email") or "")
    return single_sign_on.Claims(
        issuer=token["iss"],
        subject=sociallogin.account.uid,
        name=str(claims.get("preferred_username") or email or token["sub"]),
        email=email if len(email) <= 254 and email.isprintable() else "",
        groups=sorted(set(map(str, groups if isinstance(groups, list) else [groups]))),
    )
