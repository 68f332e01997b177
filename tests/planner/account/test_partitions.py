"""GovCloud and China have their own ARNs, image owners and endpoints."""

import contextlib
import json

import pytest

from planner import api
from planner.aws.clients import Clients
from tests.planner.account.designs import design
from tests.planner.emulated import REGION, sources

PARTITIONS = [("us-gov-west-1", "aws-us-gov"), ("cn-north-1", "aws-cn"), (REGION, "aws")]


@pytest.fixture
def regions_called(monkeypatch):
    """No call is sent: each is refused, and its region noted."""
    regions = []

    def refuse(clients, *_):
        regions.append(clients.region)
        raise api.AwsError("AccessDenied", "Access Denied")

    monkeypatch.setattr(Clients, "call", refuse)
    return regions


def without_a_cluster(access):
    with contextlib.suppress(api.AwsError):
        api.identify(access)
    with contextlib.suppress(api.AwsError):
        api.stored_clusters(access, "s3://state")


@pytest.mark.parametrize(("region", "partition"), PARTITIONS)
def test_calls_without_a_cluster_go_to_the_roles_partition(regions_called, region, partition):
    without_a_cluster(api.Access(role_arn=f"arn:{partition}:iam::123456789012:role/read"))
    assert regions_called == [region, region]


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_without_a_role_the_configured_region_decides(regions_called, monkeypatch, variable):
    monkeypatch.delenv("AWS_REGION", raising=False)
    monkeypatch.setenv(variable, "us-gov-east-1")
    without_a_cluster(api.Access())
    without_a_cluster(api.Access(sandbox_url="http://127.0.0.1:1"))
    assert regions_called == ["us-gov-west-1"] * 2 + [REGION] * 2


@pytest.mark.parametrize(("region", "partition"), PARTITIONS)
def test_only_commercial_credentials_go_to_the_price_list(regions_called, region, partition):
    plan = api.check(sources(design().replace(REGION, region)))
    api.fetch_prices(api.Access(), plan)
    assert regions_called == ([REGION] if partition == "aws" else [])


@pytest.mark.parametrize(
    ("region", "canonical"), [("us-gov-west-1", "513442679011"), ("cn-north-1", "837727238323")]
)
def test_ubuntu_comes_from_canonicals_account_in_the_partition(aws, tamper, region, canonical):
    owners = set()

    def note(operation, params, send):
        owners.update(params.get("Owners", ()) if operation == "describe_images" else ())
        return send()

    tamper(note)
    plan = aws.plan(design(configBase=None, nodes={"image": "ubuntu/x"}).replace(REGION, region))
    assert owners == {canonical}
    assert f"arn:{api.partition(region)}:s3:::" in plan.model_dump_json()
    assert "arn:aws:" not in plan.model_dump_json()


def test_the_control_plane_may_do_what_the_cloud_controller_needs(aws):
    aws.given(design())
    name = "masters.demo.k8s.local"
    document = json.dumps(aws.iam.get_role_policy(RoleName=name, PolicyName=name)["PolicyDocument"])
    assert '"ec2:DescribeAccountAttributes"' in document
    assert '"ec2:DescribeInternetGateways"' in document
    assert '"elasticloadbalancing:SetSecurityGroups"' in document
