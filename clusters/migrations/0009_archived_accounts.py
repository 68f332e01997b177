from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("clusters", "0008_run_warnings")]
    operations = [migrations.AddField("Account", "archived_at", models.DateTimeField(null=True))]
