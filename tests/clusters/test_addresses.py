import pytest

from planner import api
from tests.clusters.pages import store_scan, text_of


@pytest.fixture(autouse=True)
def scanned(client, account, engineer):
    subnet = api.SeenSubnet(id="subnet-0d", name="database", zone="a", cidr="10.0.4.0/24")
    vpc = api.SeenVpc(
        id="vpc-0c", name="core", cidrs=("10.0.0.0/16",), owner=account.aws_id, subnets=(subnet,)
    )
    store_scan(account, vpcs=(vpc,))
    client.force_login(engineer)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (" 10.0.4.17 ", "Needed at maximum 10.0.4.0/24 Used database subnet-0d a 251"),
        ("10.0.200.1", "Needed at maximum 10.0.128.0/17 Free"),
        ("10.9.0.0/16", "No VPC has it"),
        ("10.0.4.999", "No VPC matches"),
        ("SUBNET-0d", "Next free /20: 10.0.16.0/20"),
    ],
)
def test_look_up(client, query, words):
    assert words in text_of(client.get("/addresses/", {"q": query}))


def test_an_open_plans_vpc_shows_with_its_overlap(client, proposed_plan):
    text = text_of(client.get("/addresses/"))

    assert "Can't be peered with shop.k8s.local (staging, 10.0.0.0/16)" in text
    assert f"10.0.0.0/20 Plan {proposed_plan.pk}" in text
    assert "For a new VPC, 10.1.0.0/16 overlaps none" in text


@pytest.mark.parametrize(
    ("query", "url"),
    [("subnet-0d", "/addresses/?q=subnet-0d"), ("10.0.4.17", "/addresses/?q=10.0.4.17")],
)
def test_search_jumps_to_an_id_or_an_address(client, query, url):
    assert client.get("/search/", {"q": query, "jump": "1"}).url == url


def test_search_jumps_to_a_cluster_or_a_plan(client, proposed_plan):
    def jump(query):
        return client.get("/search/", {"q": query, "jump": "1"}).url

    assert jump("SHOP") == proposed_plan.cluster.get_absolute_url()
    assert jump(f"plan {proposed_plan.pk}") == proposed_plan.get_absolute_url()
