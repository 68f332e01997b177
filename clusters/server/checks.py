"""What every process needs: checked before it starts, and by /readyz while it runs."""

from collections.abc import Callable
from functools import cache

from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from redis import RedisError

from clusters.queue import redis
from clusters.server import StartError


def database() -> None:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error as error:
        raise _no_database(error) from None


def migrations() -> None:
    try:
        applied = MigrationRecorder(connection).applied_migrations()
    except Error as error:
        raise _no_database(error) from None
    if missing := [".".join(key) for key in _latest_migrations() if key not in applied]:
        raise StartError(
            f"The database lacks migrations, such as {missing[0]}. Run: sheerplan-dashboard migrate"
        )


def queue() -> None:
    try:
        with redis() as client:
            client.ping()
    except (RedisError, TypeError, ValueError) as error:  # the last two: a bad option in the URL
        raise StartError(
            f"The queue can't be reached: {_first_line(error)}. Start Redis, or fix REDIS_URL."
        ) from None


ALL: dict[str, Callable[[], None]] = {
    "database": database,
    "migrations": migrations,
    "queue": queue,
}


def require_all() -> None:
    for check in ALL.values():
        check()


@cache
def _latest_migrations() -> list[tuple[str, str]]:
    return list(MigrationLoader(None).graph.leaf_nodes())


def _no_database(error: Exception) -> StartError:
    setting = "SHEERPLAN_DATA_DIR or DATABASE_URL" if connection.vendor == "sqlite" else ""
    fix = f"Fix {setting}." if setting else "Start PostgreSQL, or fix DATABASE_URL."
    return StartError(f"The database can't be reached: {_first_line(error)}. {fix}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
