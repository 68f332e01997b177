"""Child processes that never outlive their supervisor."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess

from clusters.server import StartError

# A child that fails this soon after its start would only fail again.
MIN_UPTIME = 10.0
# After a SIGTERM a worker finishes its job. After a second one it drops the job.
STOP_SEQUENCE = ((signal.SIGTERM, 4.0), (signal.SIGTERM, 2.0), (signal.SIGKILL, 2.0))


@dataclass
class Child:
    name: str
    work: Callable[[], object]
    process: BaseProcess
    started: float
    once: bool


class ProcessGroup:
    """Children are forked, so they share what the supervisor has already imported."""

    def __init__(self) -> None:
        self.children: dict[str, Child] = {}
        # Only the supervisor holds the writing end, so it closes however the supervisor ends.
        self._pipe_read, self._pipe_write = os.pipe()

    def start(self, name: str, work: Callable[[], object], *, once: bool = False) -> None:
        process = multiprocessing.get_context("fork").Process(target=self._run_child, args=(work,))
        process.start()
        self.children[name] = Child(name, work, process, time.monotonic(), once)

    def restart_failed(self) -> None:
        """Restart each child that has exited, unless it was to run only once."""
        for child in list(self.children.values()):
            if (status := child.process.exitcode) is None or child.once:
                continue
            if time.monotonic() - child.started < MIN_UPTIME and status > 0:
                raise StartError(f"The {child.name} could not start; its error is above.")
            print(f"The {child.name} exited with status {status}. Restarting it.", file=sys.stderr)
            self.start(child.name, child.work)

    def stop(self, names: Iterable[str]) -> None:
        children = [self.children.pop(name) for name in list(names) if name in self.children]
        for number, seconds in STOP_SEQUENCE:
            for child in children:
                if child.process.pid and child.process.is_alive():
                    _signal(child.process.pid, number)
            for child in _wait(children, 1.0):
                print(f"Waiting for the {child.name} to finish.", file=sys.stderr)
            _wait(children, seconds - 1.0)

    def _run_child(self, work: Callable[[], object]) -> None:
        os.setsid()  # Ctrl-C reaches only the supervisor, which stops the others in order
        os.close(self._pipe_write)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        self._watch_supervisor()
        # A worker runs each job in a fork, which would go on without it.
        os.register_at_fork(after_in_child=self._watch_supervisor)
        work()

    def _watch_supervisor(self) -> None:
        threading.Thread(target=self._exit_with_supervisor, daemon=True).start()

    def _exit_with_supervisor(self) -> None:
        os.read(self._pipe_read, 1)
        for number, _ in STOP_SEQUENCE:
            _signal(os.getpid(), number)
            time.sleep(2)


def _signal(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        (os.killpg if number == signal.SIGKILL else os.kill)(pid, number)


def _wait(children: list[Child], seconds: float) -> list[Child]:
    deadline = time.monotonic() + seconds
    for child in children:
        child.process.join(max(0.0, deadline - time.monotonic()))
    return [child for child in children if child.process.is_alive()]
