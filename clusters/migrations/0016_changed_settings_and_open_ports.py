import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0015_reserved_cidrs"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="access_read_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="cluster",
            name="unread_security_groups",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="plan",
            name="changed_settings",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.CreateModel(
            name="OpenPort",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.TextField()),
                ("anywhere", models.BooleanField()),
                ("traffic", models.TextField()),
                ("from_port", models.IntegerField(null=True)),
                ("to_port", models.IntegerField(null=True)),
                ("targets", models.TextField()),
                ("in_manifest", models.BooleanField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="open_ports",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["-anywhere", "in_manifest", "pk"],
            },
        ),
    ]
