"""All settings come from the environment. docs/accounts.md lists them."""

import os
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import environ

from clusters.project.settings.access import *  # noqa: F403
from clusters.project.settings.site import DATA_DIR, SANDBOX_URL

env = environ.Env()

PACKAGE = Path(__file__).resolve().parents[2]
# A wheel has templates/ and static/ inside the app, where Django finds them by itself.
CHECKOUT = [] if (PACKAGE / "templates").is_dir() else [PACKAGE.parent]

WORKER_ARN = os.environ.get("SHEERPLAN_WORKER_ARN", "")  # only shown, in the trust policy
DRIFT_INTERVAL = timedelta(minutes=max(env.int("SHEERPLAN_DRIFT_MINUTES", default=60), 1))

INSTALLED_APPS = [
    "clusters",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "django_rq",
    "lucide",
]
ROOT_URLCONF = "clusters.project.urls"
WSGI_APPLICATION = "clusters.project.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [root / "templates" for root in CHECKOUT],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "clusters.project.context.sandbox",
            ]
        },
    }
]

if os.environ.get("DATABASE_URL"):
    DATABASES = {"default": env.db("DATABASE_URL")}
else:
    DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    DATABASES = {
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "sheerplan.sqlite3"}
    }
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        # Without recursive triggers, INSERT OR REPLACE could overwrite an event.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; "
        "PRAGMA recursive_triggers=ON",
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Shared by all web processes, since it counts failed sign-ins.
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "cache"}
}

REDIS_URL = os.environ.get("REDIS_URL") or "redis://127.0.0.1:6379/0"
RQ_QUEUES = {
    name: {"URL": REDIS_URL, "DEFAULT_TIMEOUT": seconds}
    for name, seconds in {"apply": 6 * 3600, "plan": 900, "upkeep": 900}.items()
}
RQ = {"COMMIT_MODE": "auto"}  # clusters.workflow.queue waits for the commit itself

STATIC_URL = "/static/"
STATICFILES_DIRS = [
    *(root / "static" for root in CHECKOUT),
    ("plotly", str(files("plotly") / "package_data")),
    ("fonts", str(files("fontpkg_inter") / "files")),
    ("fonts", str(files("fontpkg_jetbrains_mono") / "files")),
]
WHITENOISE_USE_FINDERS = True  # so that no collectstatic is needed

vars().update(env.email_url("EMAIL_URL", default="smtp://localhost:25"))
if SANDBOX_URL and "EMAIL_URL" not in os.environ:
    EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    EMAIL_FILE_PATH = DATA_DIR / "mail"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = os.environ.get("SHEERPLAN_EMAIL_FROM", "sheerplan@localhost")

TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
}
