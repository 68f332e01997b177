import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile


def sandbox_secret(data_dir: Path) -> str:
    """A key kept with the sandbox's data, so that a restart signs nobody out."""
    path = data_dir / "secret-key"
    if not path.exists():
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=data_dir) as file, suppress(FileExistsError):
            print(secrets.token_urlsafe(50), end="", file=file, flush=True)
            path.hardlink_to(file.name)  # of processes that start together, the first wins
    return path.read_text()
