import django.db.models.deletion
import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0003_single_sign_on_and_notices"),
    ]

    operations = [
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.TextField(db_index=True)),
                ("ownership", models.CharField(max_length=10)),
                ("made_by", models.CharField(max_length=20)),
                ("deleted_by_destroy", models.BooleanField()),
                ("reason", models.TextField()),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Listing",
            fields=[
                (
                    "scan",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="clusters.scan",
                    ),
                ),
                ("vpcs", models.PositiveIntegerField()),
                ("resources", models.PositiveIntegerField()),
                ("flagged", models.PositiveIntegerField()),
                ("clusters", models.JSONField()),
                ("owners", models.JSONField()),
                ("unread", models.JSONField()),
                ("sha256", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Tagged",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.TextField()),
                ("name", models.TextField()),
                ("aws_id", models.TextField()),
                ("legacy_cluster", models.TextField(blank=True)),
                ("flags", models.JSONField()),
                ("flagged", models.BooleanField()),
                ("deleted_by_destroy", models.BooleanField()),
                ("sharers", models.PositiveIntegerField()),
                ("cluster", models.TextField(blank=True)),
                ("text", models.TextField()),
            ],
            options={
                "ordering": ["-flagged", "-sharers", "cluster", "label", "name", "id"],
            },
        ),
        migrations.CreateModel(
            name="VpcRange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("vpc_id", models.TextField()),
                ("name", models.TextField()),
                ("start", models.BigIntegerField()),
                ("prefix", models.PositiveSmallIntegerField()),
                ("foreign", models.BooleanField()),
                ("subnets", models.JSONField()),
                ("text", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="cluster",
            name="pod_range",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="cluster",
            name="service_range",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="plan",
            name="networks",
            field=models.JSONField(default=list),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(models.F("id"), models.F("at"), name="events_by_date"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                models.F("cluster_name"), models.F("id"), name="events_of_a_cluster"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                django.db.models.functions.text.Upper("actor_name"),
                models.F("id"),
                name="events_of_a_person",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                models.F("actor_id"),
                condition=models.Q(("account_id", None)),
                name="general_events",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                models.F("id"),
                condition=models.Q(("result", "ok"), _negated=True),
                name="problem_events",
            ),
        ),
        migrations.AddField(
            model_name="tagged",
            name="scan",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tagged",
                to="clusters.scan",
            ),
        ),
        migrations.AddField(
            model_name="claim",
            name="resource",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="claims",
                to="clusters.tagged",
            ),
        ),
        migrations.AddField(
            model_name="vpcrange",
            name="scan",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="ranges",
                to="clusters.scan",
            ),
        ),
        migrations.AddIndex(
            model_name="tagged",
            index=models.Index(
                fields=["-flagged", "-sharers", "cluster", "label", "name", "id", "scan"],
                name="tagged_in_order",
            ),
        ),
    ]
