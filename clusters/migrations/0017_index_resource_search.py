"""Indexes the clusters' resources for search, where PostgreSQL has pg_trgm."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

BY_WORD = (
    "CREATE INDEX IF NOT EXISTS resources_by_word ON clusters_clusterresource "
    "USING gin (text gin_trgm_ops, values_text gin_trgm_ops)"
)


def index_search(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "postgresql":
        return
    with editor.connection.cursor() as cursor:
        cursor.execute(
            "SELECT FROM pg_opclass WHERE opcname = 'gin_trgm_ops' AND pg_opclass_is_visible(oid)"
        )
        if cursor.rowcount:  # otherwise 0005 has warned already
            editor.execute(BY_WORD)


class Migration(migrations.Migration):
    dependencies = [("clusters", "0016_changed_settings_and_open_ports")]
    operations = [migrations.RunPython(index_search, migrations.RunPython.noop)]
