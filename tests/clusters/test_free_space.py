"""The wizard, clones and the address page propose only what nothing else has claimed."""

import re
from ipaddress import IPv4Network
from itertools import combinations

import pytest
import yaml
from django.db import transaction
from django.urls import reverse

from clusters.changes import proposals
from clusters.models import Draft, Plan
from planner import api
from tests.clusters import examples
from tests.clusters.examples import MANIFEST
from tests.clusters.form_page import FormPage
from tests.clusters.pages import store_scan, text_of
from tests.planner.manifest.awkward import seeded

VPC = "vpc-0a1b2c3d"
DATABASE = api.SeenSubnet(id="subnet-0d", name="database", zone="us-east-1a", cidr="10.0.0.0/24")


@pytest.fixture(autouse=True)
def signed_in(client, account, engineer):
    scan(account)
    client.force_login(engineer)


def scan(account, *more):
    subnets = (DATABASE, *more)
    vpc = api.SeenVpc(id=VPC, cidrs=("10.0.0.0/16",), owner=account.aws_id, subnets=subnets)
    store_scan(account, vpcs=(vpc,), zones=("us-east-1a", "us-east-1b", "us-east-1c"))


def in_vpc(name, cidr):
    text = MANIFEST.replace("shop.", f"{name}.").replace("10.0.0.0/20", cidr)
    return text.replace("  networkCIDR", f"  networkID: {VPC}\n  networkCIDR")


def body_of(manifest, action="create", **fields):
    """What planning would find in a VPC that has only the database's subnet."""
    checked = api.check([api.Source("cluster.yaml", manifest.encode())])
    items = [examples.doing(action, item) for item in checked.resources if item.kind == "Subnet"]
    neighbours = (
        api.NeighbourSubnet(**DATABASE.model_dump(include={"id", "name", "zone", "cidr"})),
    )
    fields |= {"findings": (), "resources": tuple(items), "neighbours": neighbours}
    return checked.model_copy(update=fields)


def claim(flow, manifest, how="proposed"):
    if how == "planning":
        return flow.submit(manifest)
    if how == "proposed":
        return flow.propose(body_of(manifest), manifest)
    plan = proposals.import_cluster(flow.engineer, flow.account, manifest)
    vpc_id = VPC if VPC in manifest else "vpc-0fffffff"
    return flow.planned(plan, body_of(manifest, None, observed=True, vpc_id=vpc_id))


each_claim = pytest.mark.parametrize("how", ["planning", "proposed", "imported"])


def spec_of(manifest):
    return next(yaml.safe_load_all(manifest))["spec"]


def blocks_of(manifest):
    return [IPv4Network(subnet["cidr"]) for subnet in spec_of(manifest)["subnets"]]


def drafted():
    return Draft.objects.first().manifest


def design(client, query="", **typed):
    page = FormPage(client, f"{reverse('design-new')}?{query}")
    return page.type(**{"name": "next.k8s.local", **typed}).go("network")


def clone(client, cluster):
    client.post(reverse("cluster-clone", args=[cluster.pk]), {"name": "next.k8s.local"})
    return drafted()


@each_claim
def test_the_wizards_subnets_avoid_what_the_scan_does_not_show(client, flow, how):
    claim(flow, in_vpc("blog", "10.0.128.0/17"), how)
    page = design(client, f"vpc={VPC}")
    assert all(block.subnet_of(IPv4Network("10.0.0.0/17")) for block in blocks_of(drafted()))
    assert "Largest free CIDR blocks in this VPC: 10.0.64.0/18," in page.text


def test_a_typed_block_that_a_plan_reserves_is_an_error_with_a_fix(client, flow):
    claim(flow, in_vpc("blog", "10.0.16.0/20"))
    page = design(client, f"vpc={VPC}", preset="minimal")
    page.type(subnet_cidrs="us-east-1a=10.0.16.0/20").go("review")
    assert "planned subnet (us-east-1a.blog.k8s.local)" in page.text
    page.press("fix")
    assert blocks_of(drafted()) == [IPv4Network("10.0.32.0/20")]


def test_an_edit_is_not_in_the_way_of_its_own_plan(client, flow):
    cluster = claim(flow, in_vpc("blog", "10.0.16.0/20")).cluster
    assert "overlaps" not in FormPage(client, reverse("cluster-edit", args=[cluster.pk])).text


@each_claim
def test_a_new_vpc_gets_a_cidr_that_no_other_cluster_has(client, flow, how):
    page = design(client)
    assert page.values["network_cidr"] == "172.20.0.0/16"
    claim(flow, MANIFEST.replace("10.0.0.0", "172.20.0.0"), how)
    assert page.go("network").values["network_cidr"] == "10.1.0.0/16"
    assert spec_of(drafted())["networkCIDR"] == "10.1.0.0/16"
    assert "can't be peered" in page.type(network_cidr="172.20.0.0/16").autosave()
    assert spec_of(drafted())["networkCIDR"] == "172.20.0.0/16"


@each_claim
def test_a_clones_vpc_avoids_it_and_so_does_the_address_page(client, flow, cluster, how):
    claim(flow, MANIFEST.replace("shop.", "blog.").replace("10.0.0.0", "10.1.0.0"), how)
    assert spec_of(clone(client, cluster))["networkCIDR"] == "10.2.0.0/16"
    assert "For a new VPC, 10.2.0.0/16 overlaps none" in text_of(client.get("/addresses/"))


@each_claim
@pytest.mark.parametrize("scanned", [True, False])
def test_a_clones_subnet_is_as_large_as_the_originals(client, flow, how, scanned):
    original = claim(flow, in_vpc("shop", "10.0.16.0/20"), "imported").cluster
    claim(flow, in_vpc("blog", "10.0.32.0/20"), how)
    if not scanned:
        flow.account.scans.all().delete()
    assert blocks_of(clone(client, original)) == [IPv4Network("10.0.48.0/20")]


def test_a_clone_says_when_its_subnets_must_be_smaller(client, flow):
    original = claim(flow, in_vpc("shop", "10.0.128.0/17"), "imported").cluster
    address = reverse("cluster-clone", args=[original.pk])
    page = client.post(address, {"name": "next.k8s.local"}, follow=True)
    assert "the clone's are smaller" in text_of(page)
    assert blocks_of(drafted()) == [IPv4Network("10.0.64.0/18")]


def test_free_blocks_are_smaller_where_none_is_as_large(flow):
    claim(flow, in_vpc("blog", "10.0.128.0/17"))
    blocked = claim(flow, in_vpc("shop", "10.0.128.0/17"))
    moved = proposals.take_free_blocks(flow.engineer, blocked)
    assert blocks_of(moved.revision.manifest) == [IPv4Network("10.0.64.0/18")]


@seeded(5)
def test_clusters_drafted_at_once_in_one_vpc_all_get_blocks_of_their_own(client, flow, random):
    with transaction.atomic():
        presets = random.choices(list(api.PRESETS), k=3)
        for number, preset in enumerate(presets):
            design(client, f"vpc={VPC}", name=f"c{number}.k8s.local", preset=preset)
        blocks = [IPv4Network(DATABASE.cidr)]
        for draft in Draft.objects.all():
            plan = claim(flow, draft.manifest)
            if plan.state == Plan.State.BLOCKED:
                plan = proposals.take_free_blocks(flow.engineer, plan)
                flow.planned(plan, body_of(plan.revision.manifest))
            assert plan.state == Plan.State.PROPOSED
            blocks += blocks_of(plan.revision.manifest)
        assert not any(one.overlaps(other) for one, other in combinations(blocks, 2))
        transaction.set_rollback(True)


def start_here(client, **query):
    html = client.get("/addresses/", query).text
    return re.search(r'\?([^"]*)">Start a cluster here', html)[1].replace("&amp;", "&")


@pytest.mark.parametrize(
    ("query", "block"),
    [
        ({}, "10.0.16.0/20"),
        ({"size": 22}, "10.0.4.0/22"),
        ({"q": "10.0.200.0/21"}, "10.0.200.0/21"),
    ],
)
def test_start_a_cluster_here_keeps_the_block(client, query, block):
    page = design(client, start_here(client, **query))
    assert f"The new subnets lie in {block}" in page.text
    assert [each.subnet_of(IPv4Network(block)) for each in blocks_of(drafted())] == [True] * 6
    page.go("basics").type(preset="minimal").autosave()
    assert blocks_of(drafted()) == [IPv4Network(block)]


def test_a_block_that_is_taken_meanwhile_is_given_up_with_a_warning(client, flow):
    page = design(client, start_here(client), preset="minimal")
    claim(flow, in_vpc("blog", "10.0.16.0/20"))
    assert "10.0.16.0/20, which you started from, is no longer free" in page.go("network").text
    assert blocks_of(drafted()) == [IPv4Network("10.0.128.0/17")]


def test_both_pages_list_every_free_block_and_the_same_ones(client, flow):
    cluster = claim(flow, in_vpc("shop", "10.0.16.0/20"), "imported").cluster
    cache = api.SeenSubnet(id="subnet-0e", zone="us-east-1a", cidr="10.0.1.0/24")
    scan(
        flow.account, cache, DATABASE.model_copy(update={"id": "subnet-0f", "cidr": "10.0.16.0/20"})
    )
    claim(flow, in_vpc("blog", "10.0.64.0/18"))
    free = ["10.0.2.0/23", "10.0.4.0/22", "10.0.8.0/21", "10.0.32.0/19", "10.0.128.0/17"]
    assert re.findall(r"(\S+/\d+) Free", text_of(client.get("/addresses/"))) == free
    tab = text_of(client.get(cluster.get_absolute_url(), {"tab": "addresses"}))
    assert re.findall(r"Free (\S+/\d+)", tab) == free
