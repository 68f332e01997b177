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
    shared = Path(os.getenv("XDG_DATA_HOME") or "~/.local/share")
    folder = Path(os.getenv("SHEERPLAN_DATA_DIR") or shared / "sheerplan").expanduser().resolve()
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
    supervisor.run(number, folder)


def manage(words: list[str]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS)
    if words[0] == "help" or {"-h", "--help"} & set(words):
        # Django finds its commands through the settings, which must load before any are made.
        os.environ.update(SHEERPLAN_SECRET_KEY=secrets.token_urlsafe(50), DATABASE_URL="sqlite://")
    try:
        execute_from_command_line(["sheerplan-dashboard", *words])
    except ImproperlyConfigured as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
