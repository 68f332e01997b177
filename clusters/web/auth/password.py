"""Signing in by password."""

from typing import Any
from unicodedata import normalize

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from clusters.identity import sign_in_events, single_sign_on


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "too_many_login_attempts": "Too many failed sign-ins. Try again in five minutes."
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_safe_url(self, url: str) -> bool:
        """allauth's own fails on a malformed address, and would read a word as a route's name."""
        return "/" in url and url_has_allowed_host_and_scheme(url, self.request.get_host())

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        user: User | None = super().authenticate(request, **credentials)
        if user and not single_sign_on.may_use_password(user):
            sign_in_events.refused(user, "They must use single sign-on.")
            raise ValidationError(f"Sign in with {settings.OIDC_NAME} instead of a password.")
        return user

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """allauth adds the Host header, so that each port named there would get its own tries."""
        return normalize("NFKC", credentials.get("username", "")).upper()

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        sign_in_events.refused(user, sign_in_events.DEACTIVATED)
        messages.error(request, sign_in_events.DEACTIVATED)
        return redirect("account_login")

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The page itself shows who is signed in."""


class SandboxHasher(PBKDF2PasswordHasher):
    """Only the sandbox lists it, so a password that was set there opens nothing else."""

    algorithm = "sandbox_pbkdf2_sha256"
