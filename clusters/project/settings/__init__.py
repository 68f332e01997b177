"""All settings come from the environment. docs/deployment.md lists them."""

import os
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

from clusters.project.settings.database_and_queue import *  # noqa: F403
from clusters.project.settings.database_and_queue import bad_url
from clusters.project.settings.kops import *  # noqa: F403
from clusters.project.settings.monitoring import *  # noqa: F403
from clusters.project.settings.security import *  # noqa: F403
from clusters.project.settings.site import DATA_DIR, SANDBOX_URL

env = environ.Env()

PACKAGE = Path(__file__).resolve().parents[2]
# A wheel has templates/ and static/ inside the app, where Django finds them by itself.
CHECKOUT = [] if (PACKAGE / "templates").is_dir() else [PACKAGE.parent]

WORKER_ARN = os.environ.get("SHEERPLAN_WORKER_ARN", "")  # only shown, in the trust policy
try:
    DRIFT_INTERVAL = timedelta(minutes=max(env.int("SHEERPLAN_DRIFT_MINUTES", default=60), 1))
except (OverflowError, ValueError):
    raise ImproperlyConfigured("Make SHEERPLAN_DRIFT_MINUTES a whole number, such as 60.") from None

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
    "django_ace",
    "django_htmx",
    "django_rq",
    "lucide",
]
ROOT_URLCONF = "clusters.web.urls"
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
                "clusters.web.context_processors.sandbox",
            ]
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [
    *(root / "static" for root in CHECKOUT),
    ("fonts", str(files("fontpkg_inter") / "files")),
    ("fonts", str(files("fontpkg_jetbrains_mono") / "files")),
]
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "clusters.web.static_files.AppFinder",
]
# `serve` adds compressed copies under hashed names. Under any other server these are all there is.
WHITENOISE_USE_FINDERS = True
WHITENOISE_KEEP_ONLY_HASHED_FILES = True

try:
    vars().update(env.email_url("EMAIL_URL", default="smtp://localhost:25"))
except (ImproperlyConfigured, ValueError):
    raise bad_url("EMAIL_URL", "smtp://user:password@host:25") from None
if SANDBOX_URL and "EMAIL_URL" not in os.environ:
    EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    EMAIL_FILE_PATH = DATA_DIR / "mail"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = os.environ.get("SHEERPLAN_EMAIL_FROM", "sheerplan@localhost")

TIME_ZONE = "UTC"
USE_I18N = False
