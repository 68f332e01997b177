"""An OpenID Connect provider on loopback."""

from contextlib import contextmanager

import requests
from oidc_provider_mock import run_server_in_thread


@contextmanager
def running_provider():
    with run_server_in_thread() as server:
        yield f"http://localhost:{server.server_port}"


def register(issuer, subject, **claims):
    requests.put(f"{issuer}/users/{subject}", json=claims, timeout=60).raise_for_status()
