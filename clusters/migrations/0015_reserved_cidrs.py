import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0014_destroy_previews"),
    ]

    operations = [
        migrations.CreateModel(
            name="ReservedCidr",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cidr", models.CharField(max_length=18, unique=True)),
                ("name", models.CharField(max_length=100)),
                ("created_by_name", models.CharField(max_length=150)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="vpccidr",
            name="free_addresses",
            field=models.JSONField(default=dict),
        ),
    ]
