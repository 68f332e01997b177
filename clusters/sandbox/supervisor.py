"""Starts the sandbox's processes, keeps them up, and stops them in order."""

import fcntl
import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from clusters.sandbox import kops, services
from clusters.sandbox.processes import ProcessGroup
from clusters.server import StartError
from clusters.server.ports import listen

LOOPBACK = "127.0.0.1"
EMULATOR, QUEUE = "emulated account", "queue"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(port: int, folder: Path) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(_locked(folder))
        web = stack.enter_context(listen(LOOPBACK, port))
        emulator = stack.enter_context(listen(LOOPBACK, 0))
        # Not in the data folder, whose path may be too long for a socket's, or have spaces.
        private = Path(stack.enter_context(TemporaryDirectory(prefix="sheerplan-")))
        _isolate(folder, private, web, emulator)
        queue = None
        if not os.getenv("REDIS_URL"):
            queue = private / "queue"
            os.environ["REDIS_URL"] = f"unix://{queue}"
        processes = ProcessGroup()
        stack.callback(_stop_all, processes)
        processes.start(EMULATOR, partial(services.emulator, emulator, folder / "account.pickle"))
        if queue:
            processes.start(QUEUE, partial(services.queue, queue))
        _serve(processes, web, folder)


def _serve(processes: ProcessGroup, web: socket.socket, folder: Path) -> None:
    examples_missing = services.prepare()
    processes.start("web server", partial(services.web, web))
    processes.start("apply worker", partial(services.worker, "apply", "plan"))
    processes.start("plan worker", partial(services.worker, "plan", "upkeep"))
    processes.start("scheduler", services.scheduler)
    if examples_missing:
        processes.start("example builder", services.examples, once=True)
    while not _is_healthy(web):
        processes.restart_failed()
    print(f"Sheerplan is at {_address(web)}/")
    print(f"Its AWS account is emulated, and its data is in {folder}. Ctrl-C stops it.", flush=True)
    while True:
        time.sleep(0.5)
        processes.restart_failed()


def _stop(*_: object) -> None:
    _ignore_stops()
    raise KeyboardInterrupt


def _ignore_stops() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _stop_all(processes: ProcessGroup) -> None:
    """The account and the queue go last, since a job that is stopping still needs them."""
    _ignore_stops()
    processes.stop(set(processes.children) - {EMULATOR, QUEUE})
    processes.stop(processes.children)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Children inherit the lock, so it lasts until the last of them has gone."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "sandbox.lock").open("a+")
    except OSError as error:
        raise StartError(
            f"The data folder {folder} can't be used: {error.strerror}. "
            "Set SHEERPLAN_DATA_DIR to another."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise StartError(
                f"Another sandbox (process {lock.read()}) is using {folder}. "
                "Stop it, or set SHEERPLAN_DATA_DIR to another folder."
            ) from None
        lock.truncate(0)
        lock.write(str(os.getpid()))
        lock.flush()
        yield


def _address(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def _isolate(folder: Path, programs: Path, web: socket.socket, emulator: socket.socket) -> None:
    """Leave no process a way to a real account, or to a real installation's database or mail."""
    for name in list(os.environ):
        foreign = name.startswith(("AWS_", "BOTO_", "MOTO_", "GUNICORN_", "SHEERPLAN_SECRET"))
        if foreign or name.lower().endswith("_proxy") or name in ("DATABASE_URL", "EMAIL_URL"):
            del os.environ[name]
    os.environ.update(
        SHEERPLAN_DATA_DIR=str(folder),
        SHEERPLAN_URL=_address(web),
        SHEERPLAN_SANDBOX_URL=_address(emulator),
        SHEERPLAN_KOPS=str(kops.install(programs)),
    )
    (folder / "account.url").write_text(_address(emulator))


def _is_healthy(web: socket.socket) -> bool:
    connection = HTTPConnection(LOOPBACK, web.getsockname()[1], timeout=2)
    try:
        connection.request("GET", "/healthz")
        status = connection.getresponse().status
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
    if status != 200:
        raise StartError(f"The web server answers {status}; its error is above.")
    return True
