"""The secret key."""

import logging
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connections

log = logging.getLogger(__name__)


def sandbox_secret(data_dir: Path) -> str:
    """A key kept with the sandbox's data, so that a restart signs nobody out."""
    path = data_dir / "secret-key"
    if not path.exists():
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=data_dir) as file, suppress(FileExistsError):
            print(secrets.token_urlsafe(50), end="", file=file, flush=True)
            path.hardlink_to(file.name)  # of processes that start together, the first wins
    return path.read_text()


def require_strong_key() -> None:
    """For web processes. An installation that is in use starts anyway, so no upgrade stops it."""
    if len(settings.SECRET_KEY) >= 32 and len(set(settings.SECRET_KEY)) >= 5:
        return
    advice = (
        "SHEERPLAN_SECRET_KEY is too easy to guess. Set it to 50 or more random characters, such "
        "as `openssl rand -hex 32` prints. A new key signs everyone out, and changes nothing else."
    )
    if not _in_use():
        raise ImproperlyConfigured(advice)
    log.warning(advice)


def _in_use() -> bool:
    from django.contrib.auth.models import User  # the settings import this module

    try:
        return User.objects.exclude(last_login=None).exists()
    except DatabaseError:
        return True  # it can't be told, and a database that is down must not stop a restart
    finally:
        connections.close_all()  # the server may fork next
