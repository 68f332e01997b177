from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from clusters.management import base
from clusters.server import checks, ports, web


def count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 256):
        raise ArgumentTypeError(f"{text!r} isn't a number from 1 to 256")
    return int(text)


class Command(base.Command):
    help = "Serve the dashboard, its API and its static files over http."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="127.0.0.1 by default")
        parser.add_argument("--port", type=ports.port, default=8000, help="8000 by default")
        parser.add_argument("--processes", type=count, default=2, help="2 by default")
        parser.add_argument("--threads", type=count, default=8, help="of each; 8 by default")

    def handle(self, *args: Any, **options: Any) -> None:
        checks.require_all()
        listener = ports.listen(options["host"], options["port"])
        web.run(listener, options["processes"], options["threads"])
