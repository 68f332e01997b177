"""Pages show how full each subnet is, and the wizard offers what can still be chosen."""

import re

import pytest
from django.urls import reverse

from clusters.inventory import snapshots
from planner import api
from tests.clusters import wizard_pages
from tests.clusters.examples import MANIFEST
from tests.clusters.pages import store_scan, text_of

VPC = "vpc-0a1b2c3d"


@pytest.fixture(autouse=True)
def signed_in(client, engineer):
    client.force_login(engineer)


def movable(client, page):
    return re.findall(r'data-subnet="([^"]+)"', client.get(page.url).text)


def test_the_cluster_and_the_address_page_have_the_latest_scans_count(client, cluster):
    text = MANIFEST.replace("maxSize: 2", "maxSize: 70")
    body = api.check([api.Source("", text.encode())]).model_copy(update={"vpc_id": VPC})
    snapshots.save_latest(cluster, body)
    (own,) = body.subnets
    tags = {f"kubernetes.io/cluster/{cluster}": "owned"}
    for free in (4000, 3210):
        name = f"{own.name}.{cluster}"
        seen = api.SeenSubnet(
            id="subnet-1", name=name, zone=own.zone, cidr=own.cidr, free_addresses=free, tags=tags
        )
        owner = cluster.account.aws_id
        vpc = api.SeenVpc(id=VPC, cidrs=body.networks, owner=owner, subnets=(seen,))
        store_scan(cluster.account, vpcs=(vpc,))

    for address in (reverse("addresses"), f"{cluster.get_absolute_url()}?tab=addresses"):
        page = text_of(client.get(address))
        assert "4,091 3,210 72" in page  # 70 nodes, the control plane, and one of surge
        assert "8,192" in page


def test_only_subnets_that_are_not_built_can_be_moved(client, account, flow):
    wizard_pages.scan(account)
    assert len(movable(client, page := wizard_pages.new(client))) == 6
    assert movable(client, page.go("access")) == []

    page = wizard_pages.edit(client, flow)
    cluster = account.clusters.get()
    body = api.check([api.Source("", cluster.applied.manifest.encode())])
    snapshots.save_latest(cluster, body.model_copy(update={"subnets": body.subnets[:-1]}))
    assert movable(client, page) == [body.subnets[-1].name]


def test_one_nat_gateway_comes_with_its_price_and_its_risk(client, account):
    wizard_pages.scan(account)
    page = wizard_pages.new(client).type(single_nat_gateway="true")
    page.autosave()

    assert "sheerplan/nat-gateway-zone: us-east-1a" in wizard_pages.saved()
    html = client.get(page.url).text
    field = html[html.index('id="field-single_nat_gateway"') : html.index('id="field-networking"')]
    # 730 hours at $0.045, and at $0.005 for the address.
    assert "costs about $36 a month, and 3 cost $110" in field
    assert "If us-east-1a fails" in field
