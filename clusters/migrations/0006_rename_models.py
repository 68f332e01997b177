from django.db import migrations, models

MODELS = {
    "Checkup": "HealthCheck",
    "Claim": "ClusterTag",
    "Listing": "ScanSummary",
    "Notice": "Notification",
    "StoreLookup": "StateStoreLookup",
    "Tagged": "TaggedResource",
    "VpcRange": "VpcCidr",
}


class Migration(migrations.Migration):
    dependencies = [("clusters", "0005_fill_listings")]
    operations = [
        *(migrations.RenameModel(old, new) for old, new in MODELS.items()),
        migrations.RenameField("Plan", "blocks", "subnet_cidrs"),
        migrations.RenameField("Plan", "networks", "vpc_cidrs"),
        migrations.RenameField("Snapshot", "picture", "latest"),
        migrations.AlterField(
            "ScanSummary",
            "scan",
            models.OneToOneField(
                "clusters.Scan",
                models.CASCADE,
                primary_key=True,
                serialize=False,
                related_name="summary",
            ),
        ),
        migrations.AlterField(
            "ClusterTag",
            "resource",
            models.ForeignKey(
                "clusters.TaggedResource", models.CASCADE, related_name="cluster_tags"
            ),
        ),
        migrations.AlterField(
            "Account",
            "approvals",
            models.PositiveSmallIntegerField(
                choices=[(0, "No approval required"), (1, "One approval"), (2, "Two approvals")],
                default=1,
            ),
        ),
    ]
