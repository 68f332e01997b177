import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from clusters.inventory import field_index, scan_index
from clusters.server import StartError, checks

LOCK = int.from_bytes(b"sheermig")


class Command(migrate.Command):
    help = "Create or update the database's tables. If another host is migrating, wait for it."

    def execute(self, *args: Any, **options: Any) -> Any:
        checks.database()
        with _alone():
            output = super().execute(*args, **options)
            if not (options["plan"] or options["check_unapplied"]):
                _index_old_rows()
            return output


def _index_old_rows() -> None:
    """Here and not in a migration, which must not depend on code that changes."""
    with suppress(StartError):  # if migrated only to an earlier target
        checks.migrations()
        scan_index.index_missing()
        field_index.index_missing()


@contextmanager
def _alone() -> Iterator[None]:
    """Either lock also ends with the process, however that ends."""
    with ExitStack() as held:
        if connection.vendor == "postgresql":
            cursor = held.enter_context(connection.cursor())
            cursor.execute("SELECT pg_advisory_lock(%s)", [LOCK])
            held.callback(cursor.execute, "SELECT pg_advisory_unlock(%s)", [LOCK])
        elif not connection.is_in_memory_db():  # type: ignore[attr-defined]
            # Not the file itself: closing it would release SQLite's own locks.
            lock = held.enter_context(open(f"{connection.settings_dict['NAME']}.lock", "a"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
