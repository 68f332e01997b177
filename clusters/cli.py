"""`sheerplan-dashboard`: the sandbox, and the management commands."""

import argparse
import os
import secrets
import sys
from pathlib import Path

from clusters.server import StartError, ports

SETTINGS = "clusters.project.settings"
USAGE = """\
usage: sheerplan-dashboard COMMAND [--help]

  demo            the whole dashboard on this computer, with an emulated AWS account

  migrate         create or update the database's tables
  create_admin    create an administrator
  serve           serve the dashboard
  work            run an RQ worker for plans, applies and checks
  schedule        queue crash recovery and drift checks when they are due
  verify_audit    check the hash chain of the audit log
  finish_restore  end what was under way when a restored backup was taken

  help            list Django's own commands too
"""


def main() -> None:
    words = sys.argv[1:]
    try:
        if words in ([], ["-h"], ["--help"]):
            print(USAGE, end="")
        elif words[0] == "demo":
            demo(words[1:])
        else:
            manage(words)
    except StartError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def demo(words: list[str]) -> None:
    from clusters.sandbox import supervisor

    parser = argparse.ArgumentParser(
        prog="sheerplan-dashboard demo",
        description="Start the dashboard on loopback, with an emulated AWS account.",
        epilog="Data is kept in SHEERPLAN_DATA_DIR, or else in ~/.local/share/sheerplan.",
    )
    parser.add_argument(
        "--port", type=ports.port, default=8000, help="8000 by default; 0 picks one"
    )
    number = parser.parse_args(words).port
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
    supervisor.run(number, _demo_folder())


def _demo_folder() -> Path:
    shared = Path(os.getenv("XDG_DATA_HOME") or "~/.local/share")
    return Path(os.getenv("SHEERPLAN_DATA_DIR") or shared / "sheerplan").expanduser().resolve()


def _find_sandbox() -> None:
    """For a command that signs nothing. A sandbox's settings are in no shell's environment."""
    os.environ["SHEERPLAN_SECRET_KEY"] = secrets.token_urlsafe(50)
    if os.getenv("DATABASE_URL"):
        return
    folders = [_demo_folder()]
    if not os.getenv("SHEERPLAN_DATA_DIR"):
        folders[:0] = [Path(".data").resolve(), Path(__file__).resolve().parents[1] / ".data"]
    if not (found := [folder for folder in folders if (folder / "sheerplan.sqlite3").exists()]):
        raise StartError(
            f"There is no database in {' or '.join(dict.fromkeys(map(str, folders)))}. "
            "Set DATABASE_URL, or set SHEERPLAN_DATA_DIR to the data folder."
        )
    os.environ["SHEERPLAN_DATA_DIR"] = str(found[0])
    print(f"Reading the database in {found[0]}.", file=sys.stderr)


def manage(words: list[str]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS)
    if words[0] == "help" or {"-h", "--help"} & set(words):
        # Django finds its commands through the settings, which must load before any are made.
        os.environ.update(SHEERPLAN_SECRET_KEY=secrets.token_urlsafe(50), DATABASE_URL="sqlite://")
    elif words[0] == "verify_audit" and not os.getenv("SHEERPLAN_SECRET_KEY"):
        _find_sandbox()
    try:
        execute_from_command_line(["sheerplan-dashboard", *words])
    except ImproperlyConfigured as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
