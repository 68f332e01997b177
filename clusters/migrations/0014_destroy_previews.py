import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0013_void_approvals_and_lease_holder"),
    ]

    operations = [
        migrations.CreateModel(
            name="DestroyPreview",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="clusters.cluster",
                    ),
                ),
                ("data", models.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                ("requested_at", models.DateTimeField(null=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("tagged_sha256", models.CharField(blank=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="ClusterResource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.TextField()),
                ("name", models.TextField()),
                ("aws_id", models.TextField(blank=True, db_index=True)),
                ("tab", models.CharField(max_length=20)),
                ("address", models.TextField(blank=True)),
                ("ownership", models.CharField(blank=True, max_length=10)),
                ("made_by", models.CharField(blank=True, max_length=20)),
                ("in_preview", models.BooleanField(default=False)),
                ("deleted_by_destroy", models.BooleanField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("text", models.TextField()),
                ("values_text", models.TextField(blank=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="resources",
                        to="clusters.cluster",
                    ),
                ),
            ],
        ),
    ]
