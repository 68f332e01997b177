"""Metrics and logs."""

import os

from django.core.exceptions import ImproperlyConfigured

from clusters.project.settings.site import SANDBOX_URL


def _choice(name: str, default: str, choices: tuple[str, ...]) -> str:
    if (value := (os.environ.get(name) or default).strip().lower()) not in choices:
        raise ImproperlyConfigured(f"{name} is {value!r}. Make it one of: {', '.join(choices)}.")
    return value


METRICS_TOKEN = os.environ.get("SHEERPLAN_METRICS_TOKEN", "").strip()

_FORMAT = _choice("SHEERPLAN_LOG_FORMAT", "text" if SANDBOX_URL else "json", ("json", "text"))
_LEVEL = _choice(
    "SHEERPLAN_LOG_LEVEL", "warning" if SANDBOX_URL else "info", ("info", "warning", "error")
).upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "clusters.server.logs.Json"},
        "text": {"()": "clusters.server.logs.Text"},
    },
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": _FORMAT, "level": _LEVEL}
    },
    # Libraries stay at warnings: below that, some of them quote credentials.
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {name: {"level": _LEVEL} for name in ("clusters", "gunicorn.error")},
}
