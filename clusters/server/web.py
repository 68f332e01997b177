"""gunicorn, with the static files."""

import fcntl
import logging
import os
import shutil
import socket
from datetime import timedelta
from tempfile import mkdtemp
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.servers.basehttp import get_internal_wsgi_application
from django.db import connections
from gunicorn import glogging
from gunicorn.app.base import BaseApplication

UNLOGGED = ("/healthz", "/readyz", "/metrics", "/static/")

log = logging.getLogger("clusters.requests")


def run(listener: socket.socket, processes: int, threads: int, grace: int = 25) -> None:
    """After SIGTERM, requests under way have `grace` seconds."""
    static = mkdtemp(prefix="sheerplan-static-")
    try:
        _collect_static(static)
        application = get_internal_wsgi_application()
    except BaseException:
        shutil.rmtree(static)
        raise
    connections.close_all()  # a fork must not share one
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": processes,
        "worker_class": "gthread",
        "threads": threads,
        "graceful_timeout": grace,
        "logger_class": Logger,
        "control_socket_disable": True,
        # Not a `with` block, which each of the forked processes would also leave.
        "on_exit": lambda arbiter: shutil.rmtree(static, ignore_errors=True),
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return application

    Server().run()


def _collect_static(folder: str) -> None:
    """Compressed copies, named by their hash, in a temporary folder: the package is read-only."""
    # systemd-tmpfiles clears old files out of /tmp, but not from a locked folder.
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)
    settings.STATIC_ROOT = folder
    settings.STORAGES["staticfiles"] = {
        "BACKEND": "whitenoise.storage.CompressedManifestStaticFilesStorage"
    }
    call_command("collectstatic", interactive=False, verbosity=0)


class Logger(glogging.Logger):  # type: ignore[misc]
    """Sends gunicorn's lines where all others go."""

    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True

    def access(self, resp: Any, req: Any, environ: Any, request_time: timedelta) -> None:
        # Not the query, which holds a sign-in's one-time code, nor any header.
        path, status = req.path, int(str(resp.status).split()[0])
        if not path.startswith(UNLOGGED):
            took = round(request_time.total_seconds() * 1000)
            fields = {"method": req.method, "path": path, "status": status, "milliseconds": took}
            log.info("%s %s %s", req.method, path, status, extra=fields)
