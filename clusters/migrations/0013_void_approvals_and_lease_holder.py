from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("clusters", "0012_fill_audiences")]
    operations = [
        migrations.AddField("Approval", "void_reason", models.TextField(blank=True)),
        migrations.AddField("Run", "lease_holder", models.TextField(blank=True)),
    ]
