"""Who gets in, and what a browser may do."""

import os
from ipaddress import ip_network
from urllib.parse import urlsplit

from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured

from clusters.project.secret import sandbox_secret
from clusters.project.settings.single_sign_on import *  # noqa: F403

# Written so, type checkers see these as settings too.
from clusters.project.settings.site import DATA_DIR as DATA_DIR
from clusters.project.settings.site import SANDBOX_URL as SANDBOX_URL
from clusters.project.settings.site import SITE_URL as SITE_URL

LOOPBACK = ["127.0.0.1", "localhost", "[::1]"]

# Anyone who reaches the sandbox can sign in. So it answers to no other name, and its sessions and
# passwords are worthless to an installation that takes its database over.
if SANDBOX_URL:
    ALLOWED_HOSTS = LOOPBACK
    SECRET_KEY = sandbox_secret(DATA_DIR)
    PASSWORD_HASHERS = [
        "clusters.web.auth.password.SandboxHasher",
        *global_settings.PASSWORD_HASHERS,
    ]
else:
    ALLOWED_HOSTS = [urlsplit(SITE_URL).hostname or "", *LOOPBACK]
    # Read as it is: django-environ would take a key that begins with "$" for a variable's name.
    SECRET_KEY = os.environ.get("SHEERPLAN_SECRET_KEY", "")
if not SECRET_KEY:
    raise ImproperlyConfigured(
        "Set SHEERPLAN_SECRET_KEY to 50 or more random characters, the same for every process. "
        "To try Sheerplan without any settings, start the sandbox: sheerplan-dashboard demo"
    )

try:
    TRUSTED_PROXIES = [
        ip_network(word)
        for word in os.environ.get("SHEERPLAN_TRUSTED_PROXIES", "").replace(",", " ").split()
    ]
except ValueError as error:
    raise ImproperlyConfigured(
        f"SHEERPLAN_TRUSTED_PROXIES: {error}. Write it like 10.0.0.0/16,127.0.0.1."
    ) from None

CSRF_TRUSTED_ORIGINS = [SITE_URL]
if SITE_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = ["^api/"]  # the token is already sent, and a POST would be lost
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20  # a manifest at its limit, URL-encoded
DATA_UPLOAD_MAX_NUMBER_FIELDS = 15_000  # the wizard takes 900 instance groups, of 15 fields each
DATA_UPLOAD_MAX_NUMBER_FILES = 1000  # a file for each of them
# Requests a minute. A tab polls at most 60 times, and typing sends at most 500.
RATE_LIMITS = {"user": 6000, "token": 3000, "address": 1200}

MIDDLEWARE = [
    "clusters.web.middleware.Probes",
    "clusters.web.middleware.BehindProxy",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "clusters.web.api.errors.UnknownOperations",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "clusters.web.limits.RateLimit",
    "clusters.web.limits.ReadableRequest",
    "django_htmx.middleware.HtmxMiddleware",
    "clusters.web.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "clusters.web.middleware.ShowRefusals",
]

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ACCOUNT_ADAPTER = "clusters.web.auth.password.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
# Only failures count: a whole office signs in from one address.
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": "10/m/ip,5/5m/key"}
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "/"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:", "blob:"],
        "style-src": ["'self'"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}
