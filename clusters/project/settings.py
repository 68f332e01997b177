"""All settings come from the environment. docs/accounts.md lists them."""

import os
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from clusters.project.secret import sandbox_secret

env = environ.Env()

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has templates/ and static/ inside the app, where Django finds them by itself.
CHECKOUT = [] if (PACKAGE / "templates").is_dir() else [PACKAGE.parent]

DATA_DIR = Path(os.environ.get("SHEERPLAN_DATA_DIR") or ".data").resolve()
SANDBOX_URL = os.environ.get("SHEERPLAN_SANDBOX_URL") or None
SITE_URL = os.environ.get("SHEERPLAN_URL", "http://127.0.0.1:8000").rstrip("/")
WORKER_ARN = os.environ.get("SHEERPLAN_WORKER_ARN", "")  # only shown, in the trust policy
DRIFT_INTERVAL = timedelta(minutes=max(env.int("SHEERPLAN_DRIFT_MINUTES", default=60), 1))

LOOPBACK = ["127.0.0.1", "localhost", "[::1]"]
if SANDBOX_URL and urlsplit(SANDBOX_URL).hostname not in ("127.0.0.1", "localhost", "::1"):
    raise ImproperlyConfigured("SHEERPLAN_SANDBOX_URL must be a loopback address.")

# Read as it is: django-environ would take a key that begins with "$" for another variable's name.
SECRET_KEY = os.environ.get("SHEERPLAN_SECRET_KEY", "")
if not SECRET_KEY and not SANDBOX_URL:
    raise ImproperlyConfigured(
        "Set SHEERPLAN_SECRET_KEY to 50 or more random characters, the same for every process. "
        "To try Sheerplan without any settings, start the sandbox: sheerplan-dashboard demo"
    )
SECRET_KEY = SECRET_KEY or sandbox_secret(DATA_DIR)

# Anyone who reaches the sandbox can sign in, so it answers to no other name.
ALLOWED_HOSTS = LOOPBACK if SANDBOX_URL else [urlsplit(SITE_URL).hostname or "", *LOOPBACK]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SITE_URL.startswith("https:")
if SESSION_COOKIE_SECURE:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20  # a manifest at its limit, URL-encoded
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # a form with hundreds of groups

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
    "django_htmx",
    "django_rq",
    "lucide",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "clusters.project.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "clusters.project.middleware.ShowRefusals",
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

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ACCOUNT_ADAPTER = "clusters.project.sign_in.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "/"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:", "blob:"],
        # The empty string's hash: Plotly adds an empty style element, and fills it by script.
        "style-src": ["'self'", "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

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
