"""Running a kops binary: which one, with what environment, for how long, and what it may print."""

import hashlib
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

from planner.aws import credential_server
from planner.aws.access import Access
from planner.boot.versions import Version
from planner.engine.run import Stopped
from planner.kops.commands import FIRST_WITH_RECONCILE
from planner.plans import PlannerError

MAX_OUTPUT = 8_000_000  # characters of one command
GRACE = 10.0  # seconds between SIGTERM and SIGKILL
POLL = 0.5
_PROGRESS = re.compile(r"I\d{4} ")  # klog's lines of information
_ARMOUR = re.compile(r"-----(BEGIN|END) [A-Z ]*PRIVATE KEY-----")
# A line of a PEM block, or a whole encoded key. Hexadecimal hashes are no keys.
_ENCODED = re.compile(r"(?<![A-Za-z0-9+/])(?![0-9a-f]{64}\b)[A-Za-z0-9+/]{60,}={0,2}")


@dataclass(frozen=True, kw_only=True)
class Kops:
    """How Sheerplan may run kops."""

    binaries: tuple[str, ...]  # absolute paths, of any releases
    access: Access  # kops' own role, since it reads the cluster's private keys
    allowed_locations: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)  # such as HTTPS_PROXY
    preview_timeout: float = 300  # seconds; kops retries a denied read for ten minutes
    silence_timeout: float = 1800  # longer than kops waits for a drain or a validation


class Redaction:
    """Hides keys, line by line. Equal keys get equal marks, so that previews can be compared."""

    def __init__(self) -> None:
        self.in_key = False

    def __call__(self, line: str) -> str:
        if marks := _ARMOUR.findall(line):
            self.in_key = marks[-1] == "BEGIN"
            return line[: line.index("-----")] + self._hidden(line)
        if self.in_key and (last := re.search(r"[A-Za-z0-9+/=]+$", line)):
            return line[: last.start()] + self._hidden(last[0])
        self.in_key = False
        return _ENCODED.sub(lambda found: self._hidden(found[0]), line)

    @staticmethod
    def _hidden(text: str) -> str:
        return f"[hidden {hashlib.sha256(text.encode()).hexdigest()[:8]}]"


@dataclass(frozen=True)
class Binary:
    kops: Kops
    path: str
    version: str
    region: str
    folder: Path  # its home and its working directory, which hold nothing else

    @classmethod
    def choose(
        cls, kops: Kops, last_used: str | None, kubernetes: str | None, region: str, folder: Path
    ) -> "Binary":
        """The oldest that is no older than `last_used`, and that knows this Kubernetes version."""
        if not (least := Version.of(last_used)):
            raise PlannerError(
                "KopsVersionUnknown",
                "The state store's kops-version.txt is missing or can't be read.",
                fix="Let the read role get that object, or update the cluster once with kops.",
            )
        wanted = Version.of(kubernetes)
        minor = max(FIRST_WITH_RECONCILE, wanted.minor if wanted else 0)
        least = max(least, Version(minor, 0))
        installed = []
        for path in kops.binaries:
            probe = cls(kops, path, "", region, folder)
            version = probe._run(["version", "--short"], {}, total=60).strip()
            installed.append((Version.of(version) or Version(0, 0), path, version))
        if fitting := [one for one in installed if one[0] >= least]:
            _, path, version = min(fitting)
            return cls(kops, path, version, region, folder)
        raise PlannerError(
            "KopsTooOld",
            f"This plan needs kops {least} or newer, and the workers have "
            f"{', '.join(one[2] for one in installed) or 'none'}. kops {last_used} last updated "
            "the cluster.",
            fix="Have an administrator add that release to SHEERPLAN_KOPS.",
        )

    def read(self, arguments: Sequence[str], should_stop: Callable[[], bool] = bool) -> str:
        """With credentials that can't write. Returns the standard output."""
        with credential_server.serving(self.kops.access, self.region, read_only=True) as variables:
            total = self.kops.preview_timeout
            return self._run(arguments, variables, total=total, should_stop=should_stop)

    def write(
        self,
        arguments: Sequence[str],
        on_lines: Callable[[list[str]], None],
        should_stop: Callable[[], bool],
    ) -> None:
        with credential_server.serving(self.kops.access, self.region, read_only=False) as variables:
            self._run(arguments, variables, on_lines=on_lines, should_stop=should_stop)

    def _environment(self, credentials: Mapping[str, str]) -> dict[str, str]:
        sandbox = self.kops.access.sandbox_url
        return {
            **self.kops.environment,
            **({"AWS_ENDPOINT_URL": sandbox} if sandbox else {}),
            **credentials,
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "AWS_REGION": self.region,
            "AWS_EC2_METADATA_DISABLED": "true",  # or kops could fall back on the worker's role
        }

    def _run(
        self,
        arguments: Sequence[str],
        credentials: Mapping[str, str],
        *,
        total: float = float("inf"),
        on_lines: Callable[[list[str]], None] = lambda _: None,
        should_stop: Callable[[], bool] = bool,
    ) -> str:
        """Raises Stopped, or PlannerError with kops' own words."""
        what = " ".join(["kops", *(word for word in arguments[:2] if word[0] != "-")])
        try:
            process = subprocess.Popen(
                [self.path, *arguments],
                env=self._environment(credentials),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            message, fix = f"{self.path} can't be run: {error.strerror}.", "Check SHEERPLAN_KOPS."
            raise PlannerError("KopsNotFound", message, fix=fix) from None
        output = _Output(process)
        try:
            began = heard = time.monotonic()
            while output.open:
                if lines := output.next_lines():
                    heard = time.monotonic()
                    on_lines(lines)
                if output.open and should_stop():
                    raise Stopped
                if output.size > MAX_OUTPUT:
                    raise output.failure("KopsFailed", f"{what} printed too much, and was stopped.")
                now = time.monotonic()
                if now - began > total or now - heard > self.kops.silence_timeout:
                    message = f"{what} hadn't finished after {now - began:.0f} s, and was stopped."
                    raise output.failure("KopsTimedOut", message)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE)
        finally:
            _end(process)
        if process.returncode:
            how = "failed" if process.returncode == 1 else f"crashed (status {process.returncode})"
            raise output.failure("KopsFailed", f"{what} {how}.")
        return "".join(f"{line}\n" for line in output.lines["stdout"])


class _Output:
    """Both streams of a process, without keys."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.lines: dict[str, list[str]] = {"stdout": [], "stderr": []}
        self.open, self.size = len(self.lines), 0
        self._queue: SimpleQueue[tuple[str, str | None]] = SimpleQueue()
        for name in self.lines:
            stream = getattr(process, name)
            threading.Thread(target=self._read, args=[name, stream], daemon=True).start()

    def _read(self, name: str, stream: IO[str]) -> None:
        redacted = Redaction()
        with stream:
            while line := stream.readline(MAX_OUTPUT):
                self._queue.put((name, redacted(line.removesuffix("\n").replace("\0", ""))))
        self._queue.put((name, None))

    def next_lines(self) -> list[str]:
        """What comes within one poll, so that a log is written in batches."""
        new, deadline = [], time.monotonic() + POLL
        with suppress(Empty):
            while self.open and (left := deadline - time.monotonic()) > 0:
                name, line = self._queue.get(timeout=left)
                if line is None:
                    self.open -= 1
                else:
                    self.lines[name].append(line)
                    self.size += len(line) + 1
                    new.append(line)
        return new

    def failure(self, code: str, message: str) -> PlannerError:
        said = [line for line in self.lines["stderr"] if line.strip() and not _PROGRESS.match(line)]
        first = next(
            (i for i, one in enumerate(said) if one.startswith(("Error:", "panic:"))), None
        )
        words = said[-2:] if first is None else said[first : first + 4]
        banner = [line for line in self.lines["stdout"][:20] if line.strip("* ")]
        words = [*(banner if "*" * 40 in "".join(self.lines["stdout"][:3]) else ()), *words]
        quoted = f" It said: {' '.join(words)[:1500]}" if words else ""
        return PlannerError(code, message + quoted, fix="Fix what kops reports, and try again.")


def _end(process: "subprocess.Popen[str]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(GRACE)
