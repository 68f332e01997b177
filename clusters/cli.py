"""`sheerplan-dashboard`: the sandbox, and Django's management commands."""

import argparse
import os
import sys
from pathlib import Path

SETTINGS = "clusters.project.settings"
USAGE = """\
usage: sheerplan-dashboard demo [--port N]   the dashboard, its queue and an emulated AWS account
       sheerplan-dashboard COMMAND ...       a Django management command, such as migrate or help
"""


def main() -> None:
    words = sys.argv[1:]
    if words in ([], ["-h"], ["--help"]):
        print(USAGE, end="")
    elif words[0] == "demo":
        demo(words[1:])
    else:
        manage(words)


def demo(words: list[str]) -> None:
    from clusters.sandbox import supervisor

    parser = argparse.ArgumentParser(
        prog="sheerplan-dashboard demo",
        description="Start the dashboard on loopback, with an emulated AWS account.",
        epilog="Data is kept in SHEERPLAN_DATA_DIR, or else in ~/.local/share/sheerplan.",
    )
    parser.add_argument("--port", type=port, default=8000, help="8000 by default; 0 picks one")
    number = parser.parse_args(words).port
    shared = Path(os.getenv("XDG_DATA_HOME") or "~/.local/share")
    folder = Path(os.getenv("SHEERPLAN_DATA_DIR") or shared / "sheerplan").expanduser().resolve()
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
    try:
        supervisor.run(number, folder)
    except supervisor.SandboxError as error:
        sys.exit(str(error))


def port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} isn't a number from 0 to 65535")
    return int(text)


def manage(words: list[str]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS)
    try:
        execute_from_command_line(["sheerplan-dashboard", *words])
    except ImproperlyConfigured as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
