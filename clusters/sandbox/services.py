"""What each of the sandbox's processes runs. Each imports only what it needs, once forked."""

import gc
import os
import socket
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from clusters.sandbox.processes import SandboxError

QUEUE_PATIENCE = 10  # seconds


def emulator(listener: socket.socket, file: Path) -> None:
    # Or any page in the user's browser could read the account. moto's own boto3 session, which
    # only lists regions, mustn't trip over the user's files.
    os.environ.update(MOTO_DISABLE_GLOBAL_CORS="true", AWS_CONFIG_FILE=os.devnull)
    from clusters.sandbox.emulator import serve

    serve(listener, file)


def queue(path: Path) -> None:
    from clusters.sandbox.queue import EmbeddedQueue

    EmbeddedQueue(path).serve_forever()


def prepare() -> bool:
    """Runs in the supervisor, so that the children share it. Are the examples still to build?"""
    import django
    from django.db import connections

    django.setup()
    from clusters.sandbox import first_start

    manage("migrate", "--no-input")
    _wait_for_queue()
    missing = first_start.prepare()
    import_module("clusters.project.urls")
    import_module("botocore.session")  # or each job would import it anew
    connections.close_all()
    gc.freeze()
    return missing


def _wait_for_queue() -> None:
    import django_rq
    from redis import RedisError

    deadline = time.monotonic() + QUEUE_PATIENCE
    while True:
        try:
            with django_rq.get_connection("apply") as connection:
                connection.ping()
            return
        except (RedisError, ValueError) as error:
            if time.monotonic() > deadline or isinstance(error, ValueError):
                raise SandboxError(
                    f"The queue can't be reached: {error} "
                    "Mend REDIS_URL, or unset it to use the embedded queue."
                ) from error
            time.sleep(0.05)


def manage(*words: str) -> None:
    from django.core.management import call_command

    call_command(*words, verbosity=0)


def scheduler() -> None:
    from django.core.management import call_command

    with open(os.devnull, "w") as quiet:
        call_command("rqcron", "clusters.jobs.schedule", logging_level="WARNING", stdout=quiet)


def web(listener: socket.socket) -> None:
    from django.core.wsgi import get_wsgi_application
    from gunicorn.app.base import BaseApplication

    options = {
        "bind": f"fd://{listener.fileno()}",
        "threads": 8,
        "graceful_timeout": 1,
        "loglevel": "warning",
        "control_socket_disable": True,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return get_wsgi_application()

    Server().run()


def examples() -> None:
    from clusters.sandbox import first_start

    first_start.build_examples()
