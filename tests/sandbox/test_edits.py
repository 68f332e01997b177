"""Ordinary edits of a built cluster, against the sandbox's own emulator."""

import pytest

from planner import api
from tests.planner.account.designs import PUBLIC, design
from tests.planner.emulated import Account, sources
from tests.sandbox.test_emulator import import_certificate, running

NODES = "nodes.demo.k8s.local"
TWO_ZONES = [*PUBLIC, {"name": "b", "zone": "us-east-1b", "type": "Public"}]


@pytest.fixture(scope="module")
def run_emulator():
    return running


@pytest.fixture(scope="module")
def sandbox(run_emulator, tmp_path_factory):
    """Each test begins with an apply, so it may start from what another has left."""
    with run_emulator(tmp_path_factory.mktemp("emulator") / "account") as url:
        account = Account(url)
        account.s3.create_bucket(Bucket="state")
        yield account


def test_two_zones_become_one(sandbox):
    two = {"minSize": 2}
    sandbox.apply(design(subnets=TWO_ZONES, nodes=two | {"subnets": ["a", "b"]}))
    # The instances leave the subnet first.
    sandbox.apply(text := design(subnets=TWO_ZONES, nodes=two))
    update = api.Operation(kind="rolling-update", cloud_only=True)
    assert api.operate(sources(text), update, sandbox.access).state == "done"

    sandbox.apply(design(nodes=two))
    (nlb,) = sandbox.elbv2.describe_load_balancers()["LoadBalancers"]
    assert [zone["ZoneName"] for zone in nlb["AvailabilityZones"]] == ["us-east-1a"]
    zones = [row["Placement"]["AvailabilityZone"] for row in sandbox.instances(NODES)]
    assert zones == ["us-east-1a"] * 2


def test_a_certificate_is_added_changed_and_removed(sandbox):
    def listener():
        (nlb,) = sandbox.elbv2.describe_load_balancers()["LoadBalancers"]
        rows = sandbox.elbv2.describe_listeners(LoadBalancerArn=nlb["LoadBalancerArn"])["Listeners"]
        (row,) = (row for row in rows if row["Port"] == 443)
        arns = [one["CertificateArn"] for one in row.get("Certificates", [])]
        return row["Protocol"], arns, row.get("SslPolicy")

    sandbox.apply(design())
    for policy in ("ELBSecurityPolicy-2016-08", "ELBSecurityPolicy-FS-2018-06"):
        arn = import_certificate(sandbox.acm)
        nlb = {"type": "Public", "sslCertificate": arn, "sslPolicy": policy}
        sandbox.apply(design(api={"loadBalancer": nlb}))
        assert listener() == ("TLS", [arn], policy)
    sandbox.apply(design())
    assert listener() == ("TCP", [], None)


def test_capacity_rebalance_and_an_uneven_share_of_spot(sandbox):
    sandbox.apply(design())
    mixed = {"instances": ["t3.medium", "t3.large"], "onDemandAboveBase": 50}
    sizes = {"minSize": 3, "maxSize": 3}
    sandbox.apply(design(nodes=sizes | {"capacityRebalance": True, "mixedInstancesPolicy": mixed}))
    assert (sandbox.group(NODES)["CapacityRebalance"], len(sandbox.instances(NODES))) == (True, 3)
    sandbox.apply(design())
    assert (sandbox.group(NODES)["CapacityRebalance"], len(sandbox.instances(NODES))) == (False, 2)


def test_an_oidc_audience_is_added_and_removed(sandbox):
    irsa = {"discoveryStore": "s3://state/oidc", "enableAWSOIDCProvider": True}
    for more in ([], ["ci"], []):
        sandbox.apply(design(serviceAccountIssuerDiscovery=irsa | {"additionalAudiences": more}))
        (row,) = sandbox.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
        provider = sandbox.iam.get_open_id_connect_provider(OpenIDConnectProviderArn=row["Arn"])
        assert ("ci" in provider["ClientIDList"]) == bool(more)
