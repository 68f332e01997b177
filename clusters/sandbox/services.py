"""What each of the sandbox's processes runs. Each imports only what it needs, once forked."""

import os
import socket
import time
from pathlib import Path

from clusters.server import StartError

QUEUE_TIMEOUT = 10  # seconds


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
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import call_command

    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise StartError(str(error)) from None
    from clusters.sandbox import first_start
    from clusters.server import worker

    call_command("migrate", interactive=False, verbosity=0)
    _wait_for_queue()
    missing = first_start.prepare()
    worker.prepare_to_fork()
    return missing


def _wait_for_queue() -> None:
    from clusters.server import checks

    deadline = time.monotonic() + QUEUE_TIMEOUT
    while True:
        try:
            return checks.queue()
        except StartError as error:
            if time.monotonic() > deadline:
                raise StartError(f"{error} Without it, the sandbox has its own queue.") from None
            time.sleep(0.05)


def web(listener: socket.socket) -> None:
    from clusters.server import web

    web.run(listener, processes=1, threads=8, grace=1)


def worker(*queues: str) -> None:
    from clusters.server import worker

    worker.run(queues)


def scheduler() -> None:
    from clusters.server import scheduler

    scheduler.run()


def examples() -> None:
    from clusters.sandbox import first_start

    first_start.build_examples()
