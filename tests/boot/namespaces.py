"""Killing what `unshare --pid --fork` started."""

import os
import signal
import subprocess
import time
from contextlib import suppress


def first_processes(unshare):
    found = subprocess.run(["pgrep", "--parent", str(unshare.pid)], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


def kill(unshare):
    """Kill the namespace's process 1. `unshare` returns once the kernel has ended all others."""
    while unshare.poll() is None:
        for pid in first_processes(unshare):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.1)
