"""A whole sandbox, started as a user starts it."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from clusters.sandbox.aws import client

TIMEOUT = 150  # seconds; only so that a fault can't hang the suite
ACCOUNTS = {"development": "111122223333", "production": "444455556666"}
PROGRAM = (sys.executable, "-m", "clusters.cli")


def command(port=0, program=PROGRAM):
    return [*program, "demo", "--port", str(port)]


def eventually(check, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return result


class Sandbox:
    def __init__(self, folder, program=PROGRAM, **environment):
        self.command = command(program=program)
        self.folder, self.log = folder, folder.with_suffix(".log")
        self.environment = {**os.environ, "SHEERPLAN_DATA_DIR": str(folder), **environment}

    def __enter__(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdout=log, stderr=log
            )
        try:
            self.url = eventually(self._address)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(TIMEOUT)

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"(http://127\.0\.0\.1:\d+)/", self.log.read_text())
        return found and found[1]

    def aws(self, service, account="development"):
        return client(Path(self.folder, "account.url").read_text(), service, ACCOUNTS[account])
