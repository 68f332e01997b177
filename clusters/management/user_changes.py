"""Changes to users that are made on the server's command line belong in the audit log too."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandError
from django.db.models.signals import post_save, pre_save

from clusters.audit.log import global_lock, record
from clusters.identity.users import name_is_taken
from clusters.server import checks

NEW_ADMINISTRATOR = "added the administrator {}"


@contextmanager
def recorded(text: str) -> Iterator[None]:
    """Django's commands ask questions and then save, with no hook between. The transaction
    begins only at the save, so that nobody waits while someone types."""
    checks.migrations()
    with ExitStack() as held:

        def begin(instance: User, **kwargs: Any) -> None:
            held.enter_context(global_lock())
            if not instance.pk and name_is_taken(instance.username):
                raise CommandError("That name is taken.")

        def note(instance: User, **kwargs: Any) -> None:
            what = f"{text.format(instance)}, on the server's command line"
            record(None, "person", what, about=instance)

        for signal, receiver in ((pre_save, begin), (post_save, note)):
            signal.connect(receiver, sender=User)
            held.callback(signal.disconnect, receiver, sender=User)
        yield
