"""Sign-ins in the audit log. Django and allauth report them by signal."""

from typing import Any

from django.contrib.auth.models import User

from clusters.audit.audience import About
from clusters.audit.log import record
from clusters.models import Event, Identity

DEACTIVATED = "This user is deactivated. Ask an administrator."


def signed_in(user: User, **kwargs: Any) -> None:
    record(user, "sign_in", "signed in")


def signed_out(user: User | None, **kwargs: Any) -> None:
    if user:
        record(user, "sign_out", "signed out")


def sign_in_failed(credentials: dict[str, Any], **kwargs: Any) -> None:
    # An unknown name isn't kept: it is often a password typed into the wrong field.
    refused(User.objects.filter(username__iexact=credentials.get("username", "")).first())


def refused(who: User | Identity | None, why: str = "") -> None:
    text = f"refused a sign-in as {who or 'an unknown user'}"
    details: dict[str, Any] = {"why": why} if why else {}
    about: About | None = None if isinstance(who, Identity) else who or "everyone"
    record(None, "sign_in", text, about=about, result=Event.Result.REFUSED, **details)
