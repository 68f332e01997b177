"""Which accounts' auditors see an event of no account: those of the user whom it concerns.

That is settled when the event is written, so a later change of roles neither hides nor shows it.
"""

from typing import Literal

from django.contrib.auth.models import User

from clusters.models import Audience, Event

About = User | Literal["everyone"]

_ONLY_ABOUT_THE_ACTOR = ("sign_in", "sign_out", "download")


def settle(event: Event, actor: User | None, about: About | None) -> None:
    """What an administrator or Sheerplan did may name anyone, so that needs `about` to be shown."""
    if event.account_id is not None:
        if isinstance(about, User):
            _note_role(event, about)
    elif about == "everyone":
        Audience.objects.create(event=event, every_account=True)
    elif about:
        _show(event, about)
    elif actor and (not actor.is_superuser or event.action in _ONLY_ABOUT_THE_ACTOR):
        _show(event, actor)


def _show(event: Event, user: User) -> None:
    # An administrator can change every account, but a token acts only where its owner has a role.
    everywhere = user.is_superuser and event.action != "token"
    held: set[int | None] = set(user.grants.values_list("account", flat=True))
    Audience.objects.bulk_create(
        Audience(event=event, user_id=user.pk, account_id=account, every_account=everywhere)
        for account in held or _last_accounts(user) or {None}
    )


def _last_accounts(user: User) -> set[int | None]:
    """Of a user who has no role left."""
    rows = Audience.objects.filter(user_id=user.pk).exclude(account_id=None)
    general = rows.filter(event__account_id=None).order_by("event_id")
    since = general.values_list("event_id", flat=True).last() or 0
    return set(rows.filter(event_id__gte=since).values_list("account_id", flat=True))


def _note_role(event: Event, user: User) -> None:
    """An account also gets what happened before the user had any role, such as being added."""
    early = Audience.objects.filter(user_id=user.pk, account_id=None, every_account=False)
    Audience.objects.bulk_create(
        (
            Audience(event_id=pk, user_id=user.pk, account_id=event.account_id)
            for pk in (event.pk, *early.values_list("event_id", flat=True))
        ),
        ignore_conflicts=True,
    )
