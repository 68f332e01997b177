"""The instance's files and programs. No command goes through a shell."""

import hashlib
import os
import subprocess
from pathlib import Path

from planner.boot.node.settings import Download

STATE = "/var/lib/sheerplan"


class Trouble(Exception):
    """A failure that is explained in its own words."""


class Host:
    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def run(
        self, *command: str, stdin: str = "", timeout: int = 300, allow: tuple[int, ...] = ()
    ) -> str:
        """Secrets go in `stdin` or a file, never in `command`."""
        try:
            done = subprocess.run(
                command,
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
                env={"HOME": "/root", **os.environ},
            )
        except subprocess.TimeoutExpired:
            raise Trouble(f"{command[0]} didn't finish in {timeout} seconds.") from None
        if done.returncode not in (0, *allow):
            last = (done.stderr or done.stdout).strip().splitlines()[-6:]
            raise Trouble(f"{command[0]} exited with {done.returncode}: {' '.join(last)}")
        return done.stdout

    def read(self, name: str) -> str | None:
        path = self.path(name)
        return path.read_text(encoding="utf-8") if path.exists() else None

    def write(self, name: str, content: str | bytes, mode: int = 0o644) -> None:
        """Whole or not at all."""
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.chmod(mode)
        partial.replace(path)

    def fetch(self, url: str, name: str) -> Path:
        path = self.path(f"{STATE}/downloads/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        options = ("--fail", "--silent", "--show-error", "--location", "--connect-timeout", "20")
        self.run("curl", *options, "--retry", "3", "--output", str(path), "--url", url, timeout=600)
        return path

    def download(self, download: Download) -> Path:
        path = self.path(f"{STATE}/downloads/{download.sha256}")
        if not path.exists() or _sha256(path) != download.sha256:
            path = self.fetch(download.url, download.sha256)
            if _sha256(path) != download.sha256:
                raise Trouble(f"{download.url} doesn't have the SHA-256 that was pinned for it.")
        return path


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
