from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.conf import settings

from clusters.management import base
from clusters.server import checks, worker


def queue(name: str) -> str:
    if name not in settings.RQ_QUEUES:
        raise ArgumentTypeError(f"{name!r} isn't one of {', '.join(settings.RQ_QUEUES)}")
    return name


class Command(base.Command):
    help = (
        "Run jobs, one at a time. After SIGTERM it finishes the current job; "
        "a second SIGTERM drops it."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "queues",
            nargs="*",
            type=queue,
            metavar="QUEUE",
            help="apply, plan or upkeep, the most urgent first; all three by default",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        checks.require_all()
        worker.run(options["queues"] or list(settings.RQ_QUEUES))
