"""Separates who built a cluster from who applies its plans. `observed` stood for both."""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def fill(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    clusters, plans = (apps.get_model("clusters", name).objects for name in ("Cluster", "Plan"))
    clusters.filter(built_by_kops=True).update(applied_by="kops")
    plans.filter(state__in=["imported", "exported"]).update(applied_by="kops")
    plans.filter(cluster__built_by_kops=True, runs=None).update(applied_by="kops")


class Migration(migrations.Migration):
    dependencies = [("clusters", "0006_rename_models")]
    operations = [
        migrations.RenameField("Cluster", "observed", "built_by_kops"),
        *(
            migrations.AddField(
                model,
                "applied_by",
                models.CharField(
                    choices=[("sheerplan", "Sheerplan"), ("kops", "kops")],
                    default="sheerplan",
                    max_length=20,
                ),
            )
            for model in ("Cluster", "Plan")
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
