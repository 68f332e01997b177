"""What an older release stored is indexed by `migrate`."""

from django.core.management import call_command
from django.utils import timezone

from clusters.models import ScanSummary
from planner import api
from tests.clusters.pages import text_of
from tests.clusters.test_ownership import claim, resource


def test_old_scans_show_without_a_new_scan(client, flow, proposed_plan):
    vpc = api.SeenVpc(id="vpc-0c", name="core", cidrs=("10.0.0.0/17",), owner="111111111111")
    tagged = (resource("vol-0d", claim("old", made_by="kubernetes")),)
    seen = api.Inventory(account=vpc.owner, region="us-east-1", vpcs=(vpc,), tagged=tagged)
    scans = flow.account.scans
    scans.create(region=seen.region, data=seen.model_dump(mode="json"), scanned_at=timezone.now())
    scans.create(region="eu-west-1", error="Denied")

    call_command("migrate", plan=True, verbosity=0)
    assert not ScanSummary.objects.exists()
    call_command("migrate", verbosity=0)

    client.force_login(flow.engineer)
    assert "Left over from old, which seems gone" in text_of(client.get("/ownership/"))
    addresses = text_of(client.get("/addresses/"))
    assert "Can't be peered with core (staging, 10.0.0.0/17)" in addresses
