"""The database itself refuses to change or remove an event.

A later migration that rebuilds the table on SQLite drops its triggers, and must make them again.
"""

from django.apps.registry import Apps
from django.core.management import call_command
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TRIGGERS = {
    "sqlite": [
        f"CREATE TRIGGER event_no_{verb} BEFORE {verb} ON clusters_event "
        "BEGIN SELECT RAISE(ABORT, 'The audit history is append-only'); END"
        for verb in ("update", "delete")
    ],
    "postgresql": [
        "CREATE FUNCTION event_append_only() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'The audit history is append-only'; END $$",
        "CREATE TRIGGER event_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON clusters_event "
        "FOR EACH STATEMENT EXECUTE FUNCTION event_append_only()",
    ],
}


def add_triggers(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in TRIGGERS[editor.connection.vendor]:
        editor.execute(statement, params=None)


def add_cache_table(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    call_command("createcachetable", database=editor.connection.alias)


class Migration(migrations.Migration):
    dependencies = [("clusters", "0001_initial")]
    operations = [migrations.RunPython(add_triggers), migrations.RunPython(add_cache_table)]
