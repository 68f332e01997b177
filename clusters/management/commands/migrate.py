import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from clusters.server import checks

LOCK = int.from_bytes(b"sheermig")


class Command(migrate.Command):
    help = "Make or update the database's tables. If another machine is at it, wait for that one."

    def execute(self, *args: Any, **options: Any) -> Any:
        checks.database()
        with _alone():
            return super().execute(*args, **options)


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
