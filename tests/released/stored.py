"""Each release's fixtures, and its database as an upgrade finds it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor


class Release:
    def __init__(self, folder):
        self.folder, self.facts = folder, json.loads((folder / "facts.json").read_text())

    def read(self, name):
        return (self.folder / name).read_text()

    def lines(self, start):
        return {line for line in self.read("surface.txt").splitlines() if line.startswith(start)}

    def as_sqlite(self, file=":memory:"):
        database = sqlite3.connect(file)
        database.executescript(self.read("database.sql"))
        return closing(database)

    def tables(self):
        """{table: (columns, rows)} of all that people put there."""
        with self.as_sqlite() as database:
            listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            ours = [name for (name,) in listed if name.startswith("clusters_")]
            found = {
                name: database.execute(f"SELECT * FROM {name}") for name in ["auth_user", *ours]
            }
            return {
                name: ([column[0] for column in rows.description], rows.fetchall())
                for name, rows in found.items()
            }

    def copy_to_postgresql(self):
        """Into the present connection's database, with the migrations that the release had."""
        with self.as_sqlite() as database:
            applied = database.execute("SELECT app, name FROM django_migrations ORDER BY id")
            targets = list(dict(applied).items())
        apps = MigrationExecutor(connection).migrate(targets).apps
        models = [model for model in apps.get_models(True) if model._meta.managed]
        with transaction.atomic(), connection.cursor() as cursor:
            for name, (columns, rows) in self.tables().items():
                with cursor.copy(f"COPY {name} ({quoted(columns)}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)


def quoted(columns):
    return ", ".join(f'"{column}"' for column in columns)


RELEASES = [Release(facts.parent) for facts in sorted(Path(__file__).parent.glob("*/facts.json"))]
