"""An installed dashboard for benchmarks: its database, its web server, and people signed in."""

import http.client
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import django
from django.core.management import call_command

from tests.production.servers import TIMEOUT, free_port

COMMAND = [sys.executable, "-m", "clusters.cli"]


def install(database_url, redis_url):
    """For this process and its children. Models can be imported only afterwards."""
    os.environ.setdefault("SHEERPLAN_SECRET_KEY", secrets.token_urlsafe(50))
    os.environ.update(
        DJANGO_SETTINGS_MODULE="clusters.project.settings",
        DATABASE_URL=database_url,
        REDIS_URL=redis_url,
        SHEERPLAN_LOG_LEVEL="error",
    )
    django.setup()
    call_command("migrate", verbosity=0)


@dataclass(frozen=True)
class Site:
    port: int
    pid: int

    def request(self, path, headers=None, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        closing = {"Connection": "close"} | (headers or {})
        connection.request("POST" if body else "GET", path, body, closing)
        return connection.getresponse()


@contextmanager
def serving(*flags):
    port = free_port()
    with subprocess.Popen([*COMMAND, "serve", "--port", str(port), *flags]) as process:
        try:
            site, deadline = Site(port, process.pid), time.monotonic() + TIMEOUT
            while not _ready(site):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield site
        finally:
            process.terminate()


def _ready(site):
    with suppress(ConnectionError), site.request("/readyz") as response:
        return response.status == 200
    return False


def session_of(user):
    """The value of a session cookie."""
    from django.test import Client

    client = Client()
    client.force_login(user)
    return client.cookies["sessionid"].value
