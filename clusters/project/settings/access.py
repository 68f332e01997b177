"""Who gets in, and what a browser may do."""

import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from clusters.project.secret import sandbox_secret
from clusters.project.settings.site import DATA_DIR, SANDBOX_URL, SITE_URL

LOOPBACK = ["127.0.0.1", "localhost", "[::1]"]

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
