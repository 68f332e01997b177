from django.http import HttpRequest
from ninja.security import HttpBearer

from clusters.identity.tokens import use_token
from clusters.models import Token


def presented_token(request: HttpRequest) -> Token | None:
    """Looked up once, though the rate limit asks before the API does."""
    known: dict[str, Token | None] = vars(request)
    if "token" not in known:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        known["token"] = use_token(secret) if scheme.lower() == "bearer" else None
    return known["token"]


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return presented_token(request)
