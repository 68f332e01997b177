"""What administrators reserve is proposed nowhere, and an overlap is a finding."""

from ipaddress import IPv4Network

import pytest
from django.urls import reverse

from clusters.changes import proposals, reserved_cidrs
from clusters.models import Event, ReservedCidr
from tests.clusters import examples
from tests.clusters.examples import EDITED, MANIFEST
from tests.clusters.pages import text_of
from tests.clusters.test_free_space import (
    VPC,
    blocks_of,
    body_of,
    claim,
    clone,
    design,
    drafted,
    in_vpc,
    scan,
    spec_of,
)

CODE = "overlaps-reserved-cidr"


@pytest.fixture(autouse=True)
def signed_in(client, account, engineer):
    scan(account)
    client.force_login(engineer)


@pytest.fixture
def reserve(admin):
    def reserve(cidr):
        reserved_cidrs.reserve(admin, cidr, "Head office")
        return IPv4Network(cidr)

    return reserve


def found(plan):
    return [(f.severity, f.path) for f in plan.body.findings if f.code == CODE]


def test_reserving_and_releasing_are_audited_once_each(client, admin, auditor):
    client.force_login(admin)
    for _ in range(2):
        client.post(reverse("reserved-cidrs"), {"cidr": " 10.50.0.0/16", "name": "<b>VPN</b>"})
    release = reverse("reserved-cidr-release", args=[ReservedCidr.objects.get().pk])
    assert "&lt;b&gt;VPN" in client.get(reverse("addresses")).text
    for _ in range(2):
        assert client.post(release).status_code == 302

    assert not ReservedCidr.objects.exists()
    events = Event.objects.filter(action__in=["reserve_cidr", "release_cidr"]).order_by("pk")
    assert [event.action for event in events] == ["reserve_cidr", "release_cidr"]
    client.force_login(auditor)
    assert "released 10.50.0.0/16" in text_of(client.get("/audit/", {"q": "10.50.0.0/16"}))


@pytest.mark.parametrize(
    ("cidr", "error"),
    [
        ("10.50.0.1/16", "Did you mean 10.50.0.0/16?"),
        ("10.50.0.0", "Enter an IPv4 CIDR block"),
        ("fd00::/8", "Enter an IPv4 CIDR block"),
        ("0.0.0.0/0", "no address for any cluster"),
        ("10.60.0.0/16", "already reserved for “Head office”"),
    ],
)
def test_a_bad_block_is_explained_and_stays_typed(client, admin, reserve, cidr, error):
    reserve("10.60.0.0/16")
    client.force_login(admin)
    response = client.post(reverse("reserved-cidrs"), {"cidr": cidr, "name": "VPN"})
    assert error in text_of(response)
    assert f'value="{cidr}"' in response.text
    assert ReservedCidr.objects.count() == 1


def test_new_vpcs_avoid_it(client, cluster, reserve):
    blocks = [reserve("172.16.0.0/12"), reserve("10.0.0.0/9")]
    design(client)
    for manifest in (drafted(), clone(client, cluster)):
        assert not any(map(IPv4Network(spec_of(manifest)["networkCIDR"]).overlaps, blocks))
    assert "For a new VPC, 10.128.0.0/16 " in text_of(client.get(reverse("addresses")))


def test_subnets_in_a_shared_vpc_avoid_it(client, flow, reserve):
    original = claim(flow, in_vpc("blog", "10.0.16.0/20")).cluster
    blocks = [reserve("10.0.128.0/17"), reserve("10.0.32.0/19")]
    design(client).type(network_id=VPC).autosave()
    assert VPC in drafted()
    for manifest in (drafted(), clone(client, original)):
        assert [b for b in blocks_of(manifest) if any(map(b.overlaps, blocks))] == []
    page = text_of(client.get(reverse("addresses")))
    assert "Next free /20: 10.0.64.0/20" in page
    assert "Overlaps what is reserved for Head office (10.0.32.0/19)" in page


def test_a_look_up_finds_it(client, reserve):
    reserve("10.50.0.0/16")
    page = text_of(client.get(reverse("addresses"), {"q": "10.50.4.0/24"}))
    assert "Head office" in page
    assert "Start a cluster" not in page


def test_the_wizard_says_so_at_the_field(client, reserve):
    reserve("10.50.0.0/16")
    page = design(client).type(network_cidr="10.50.0.0/17")
    page.autosave()
    html = client.get(page.url).text
    field = html[html.index('id="field-network_cidr"') : html.index('id="field-subnets"')]
    assert "10.50.0.0/17 overlaps 10.50.0.0/16, which is reserved for “Head office”" in field
    assert "another VPC" not in field


def test_it_blocks_a_new_clusters_vpc(flow, reserve):
    reserve("10.0.0.0/8")
    plan = claim(flow, MANIFEST)
    assert (plan.state, found(plan)) == ("blocked", [("error", "spec.networkCIDR")])
    assert "networkCIDR" in MANIFEST.splitlines()[plan.body.errors[0].line - 1]


def test_it_only_warns_of_a_built_cluster(flow, cluster, reserve):
    reserve("10.0.0.0/8")
    plan = flow.propose(examples.body(examples.SCALE), EDITED, cluster)
    assert (plan.state, found(plan)) == ("proposed", [("warning", "spec.networkCIDR")])


def test_it_only_warns_of_an_import_and_of_the_pod_cidr(flow, reserve):
    reserve("10.0.0.0/8")
    reserve("100.96.0.0/16")
    plan = claim(flow, MANIFEST, "imported")
    expected = [("warning", "spec.networkCIDR"), ("warning", "spec.podCIDR")]
    assert (plan.state, found(plan)) == ("imported", expected)


def test_a_blocked_subnet_can_take_a_free_block(flow, reserve):
    block = reserve("10.0.0.0/17")
    manifest = in_vpc("blog", "10.0.16.0/20")
    plan = flow.propose(body_of(manifest), manifest)
    assert found(plan) == [("error", "spec.subnets[0].cidr")]

    (moved,) = blocks_of(proposals.take_free_blocks(flow.engineer, plan).revision.manifest)
    assert not moved.overlaps(block)
