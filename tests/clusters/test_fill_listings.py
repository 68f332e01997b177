"""What the first release stored gets its rows and columns from the migration."""

from importlib import import_module

from django.apps import apps
from django.utils import timezone

from clusters.models import Cluster, Plan, Snapshot
from planner import api
from tests.clusters import examples
from tests.clusters.pages import text_of
from tests.clusters.test_ownership import claim, resource


def test_old_scans_pictures_and_plans_show_without_a_new_scan(client, flow, proposed_plan):
    vpc = api.SeenVpc(id="vpc-0c", name="core", cidrs=("10.0.0.0/17",), owner="111111111111")
    tagged = (resource("vol-0d", claim("old", made_by="kubernetes")),)
    seen = api.Inventory(account=vpc.owner, region="us-east-1", vpcs=(vpc,), tagged=tagged)
    scans = flow.account.scans
    scans.create(region=seen.region, data=seen.model_dump(mode="json"), scanned_at=timezone.now())
    scans.create(region="eu-west-1", error="Denied")
    Snapshot.objects.update(
        picture=examples.body(pod_range="100.96.0.0/11").model_dump(mode="json")
    )
    Cluster.objects.update(pod_range="", service_range="")
    Plan.objects.update(networks=[])

    import_module("clusters.migrations.0005_fill_listings").fill(apps, None)

    client.force_login(flow.engineer)
    assert "Left over from old, which seems gone" in text_of(client.get("/ownership/"))
    addresses = text_of(client.get("/addresses/"))
    assert "Can't be peered with core (staging, 10.0.0.0/17)" in addresses
    assert "shop.k8s.local 100.96.0.0/11" in addresses
