from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from clusters.audit import verification
from clusters.server import checks


class Command(BaseCommand):
    help = "Check the hash chain of the audit log."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--known",
            default="",
            metavar="HASH",
            help="a hash that an earlier check printed, which must still be in the chain",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        checks.database()
        result = verification.verify(options["known"].strip().lower())
        if result.problem:
            raise CommandError(result.problem)
        self.stdout.write(
            f"All {result.count} events are verified. The chain ends in {result.head}"
        )
