from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def respond_user_inactive(self, request: HttpRequest, user: object) -> HttpResponse:
        messages.error(request, "This sign-in is deactivated. Ask an administrator.")
        return redirect("account_login")

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The page itself shows who is signed in."""
