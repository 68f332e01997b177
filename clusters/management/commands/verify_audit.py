from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, connection

from clusters.audit import verification
from clusters.models import Event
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
        if Event._meta.db_table not in connection.introspection.table_names():
            raise CommandError(
                "This database has no audit log. Check DATABASE_URL or SHEERPLAN_DATA_DIR."
            )
        result = verification.verify(options["known"].strip().lower())
        with suppress(DatabaseError):  # it may be read-only, or a backup of an earlier release
            verification.remember(result)
        if result.problem:
            raise CommandError(result.problem)
        self.stdout.write(
            f"All {result.count} events are verified. The chain ends in {result.head}"
        )
