"""The database and the queue. No message here quotes a URL, since it may hold a password."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from clusters.project.settings.site import DATA_DIR

_POSTGRES_OPTIONS = {
    "connect_timeout": 5,
    # A server that vanishes without a word is given up after half a minute.
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_SQLITE_OPTIONS = {
    "transaction_mode": "IMMEDIATE",
    "timeout": 20,
    # Without recursive triggers, INSERT OR REPLACE could overwrite an event.
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; "
    "PRAGMA recursive_triggers=ON",
}
_REDIS_OPTIONS = {"socket_connect_timeout": 5, "socket_timeout": 5, "health_check_interval": 30}


def bad_url(name: str, example: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(
        f"{name} isn't a URL that Sheerplan can use. Write it like {example}, "
        "with any of / ? # @ [ ] in the password percent-encoded."
    )


def _check(url: str, *schemes: str) -> None:
    parts = urlsplit(url)
    # An @ further on is the end of a password, a part of which would be taken for the host.
    cut_short = ":" in parts.netloc and "@" not in parts.netloc and "@" in url
    if parts.scheme not in schemes or cut_short:
        raise ValueError


def _database() -> dict[str, Any]:
    if url := os.environ.get("DATABASE_URL", "").strip():
        try:
            _check(url, "postgres", "postgresql", "psql", "pgsql", "sqlite")
            database: dict[str, Any] = environ.Env.db_url_config(url)
            if not (database.get("NAME") or database.get("OPTIONS", {}).get("service")):
                raise ValueError
        except ValueError:
            raise bad_url("DATABASE_URL", "postgres://user:password@host:5432/name") from None
    else:
        try:
            DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ImproperlyConfigured(
                f"The data folder {DATA_DIR} can't be used: {error.strerror}. "
                "Set DATABASE_URL, or set SHEERPLAN_DATA_DIR to another folder."
            ) from None
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "sheerplan.sqlite3"}
    if database["ENGINE"].endswith("sqlite3"):
        return database | {"OPTIONS": _SQLITE_OPTIONS}
    options = _POSTGRES_OPTIONS | database.get("OPTIONS", {})
    return {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True} | database | {"OPTIONS": options}


def _redis() -> str:
    url = os.environ.get("REDIS_URL", "").strip() or "redis://127.0.0.1:6379/0"
    try:
        _check(url, "redis", "rediss", "unix")
        urlsplit(url).port  # noqa: B018 (reading it checks it)
    except ValueError:
        raise bad_url("REDIS_URL", "redis://:password@host:6379/0") from None
    address, _, query = url.partition("?")
    # django-rq passes nothing but the URL to the client.
    return f"{address}?{urlencode({**_REDIS_OPTIONS, **dict(parse_qsl(query))})}"


DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Shared by all web processes, since it counts failed sign-ins.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},  # culling would drop sign-in locks
    }
}

REDIS_URL = _redis()
RQ_QUEUES = {
    name: {"URL": REDIS_URL, "DEFAULT_TIMEOUT": seconds}
    for name, seconds in {"apply": 6 * 3600, "plan": 900, "upkeep": 900}.items()
}
RQ = {
    "COMMIT_MODE": "auto",  # clusters.queue waits for the commit itself
    "WORKER_CLASS": "clusters.server.worker.Worker",
}
