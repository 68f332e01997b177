"""Fills the new columns from what is stored, and indexes the audit log for search."""

import logging

from django.apps.registry import Apps
from django.db import DatabaseError, migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

BY_TERM = (
    "CREATE INDEX IF NOT EXISTS events_by_term ON clusters_event "
    "USING gin (string_to_array(terms, ' ')) WITH (fastupdate = off)"
)
TRIGRAMS = (
    "ON clusters_event USING gin (upper(text) gin_trgm_ops, "
    "upper(details ->> 'reason') gin_trgm_ops, upper(details ->> 'risks') gin_trgm_ops) "
    "WITH (fastupdate = off)"
)
BY_WORD = (
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    f"CREATE INDEX IF NOT EXISTS events_by_word {TRIGRAMS}",
    f"CREATE INDEX IF NOT EXISTS changes_by_word {TRIGRAMS} WHERE plan_id IS NOT NULL",
)


def index_search(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "postgresql":
        return
    editor.execute(BY_TERM)
    try:
        with transaction.atomic():
            for statement in BY_WORD:
                editor.execute(statement)
    except DatabaseError as error:
        logging.getLogger(__name__).warning(
            "Searching a long audit log will be slow, since pg_trgm can't be used: %s "
            "To fix that later, have the database's owner run: %s",
            error,
            "; ".join(BY_WORD),
        )
    editor.execute("ANALYZE clusters_event")


def fill(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    cluster, snapshot, plan, body = (
        apps.get_model("clusters", name).objects
        for name in ("Cluster", "Snapshot", "Plan", "PlanBody")
    )
    ranges = snapshot.values_list("pk", "picture__pod_range", "picture__service_range")
    for pk, pods, services in ranges:
        cluster.filter(pk=pk).update(pod_range=pods or "", service_range=services or "")
    # Only an open plan's ranges are ever read.
    still_open = body.filter(plan__state__in=["proposed", "approved", "applying", "failed"])
    for pk, networks in still_open.values_list("pk", "data__networks"):
        plan.filter(pk=pk).update(networks=networks or [])


class Migration(migrations.Migration):
    dependencies = [("clusters", "0004_listings_and_indexes")]
    operations = [migrations.RunPython(index_search), migrations.RunPython(fill)]
