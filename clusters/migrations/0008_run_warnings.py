from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("clusters", "0007_applied_by")]
    operations = [migrations.AddField("Run", "warnings", models.JSONField(default=list))]
