"""The OpenID Connect provider, if there is one."""

import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def _variable(name: str, default: str = "") -> str:
    return os.environ.get(f"SHEERPLAN_OIDC_{name}", "").strip() or default


OIDC_ISSUER = _variable("ISSUER").rstrip("/")
OIDC_NAME = _variable("NAME", "single sign-on")
OIDC_GROUPS_CLAIM = _variable("GROUPS_CLAIM", "groups")
OIDC_ADMIN_GROUP = _variable("ADMIN_GROUP")

_required = ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")
_missing = [f"SHEERPLAN_OIDC_{name}" for name in _required if not _variable(name)]
if 0 < len(_missing) < len(_required):
    raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(_missing)}.")

# An ID token is believed because it comes straight from the provider, which only TLS proves.
_on_loopback = urlsplit(OIDC_ISSUER).hostname in ("127.0.0.1", "localhost", "::1")
if OIDC_ISSUER and not (OIDC_ISSUER.startswith("https://") or _on_loopback):
    raise ImproperlyConfigured("SHEERPLAN_OIDC_ISSUER must begin with https://.")

SOCIALACCOUNT_ADAPTER = "clusters.web.auth.single_sign_on.Adapter"
SOCIALACCOUNT_PROVIDERS = {
    "openid_connect": {
        "OAUTH_PKCE_ENABLED": True,
        "SCOPE": ["openid", *_variable("SCOPES", "profile email").replace(",", " ").split()],
        "APPS": [
            {
                "provider_id": "sso",
                "name": OIDC_NAME,
                "client_id": _variable("CLIENT_ID"),
                "secret": _variable("CLIENT_SECRET"),
                "settings": {"server_url": OIDC_ISSUER},
            }
        ],
    }
}
