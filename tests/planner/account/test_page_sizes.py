"""EC2 throttles or refuses listings without a page size, and refuses one beside IDs."""

import pytest
from botocore import xform_name

from planner import api
from planner.aws.reader import Reader
from tests.planner.account.designs import with_every_kind
from tests.planner.emulated import REGION, sources


def test_every_ec2_listing_has_a_page_size_and_no_call_by_id_has(aws, tamper):
    text, calls = with_every_kind(aws), []

    def record(operation, params, send):
        calls.append((operation, params))
        return send()

    tamper(record)
    aws.apply(text)
    api.scan(aws.access, REGION)
    api.health(sources(text), aws.access)
    aws.destroy(text)

    model = aws.ec2.meta.service_model
    inputs = {xform_name(n): model.operation_model(n).input_shape for n in model.operation_names}
    listings, by_id = set(), set()
    for operation, params in calls:
        shape = inputs.get(operation)
        if shape and "MaxResults" in shape.members and params.keys() <= shape.members.keys():
            if any(key.endswith(("Id", "Ids", "Names")) for key in params):
                assert "MaxResults" not in params, operation
                by_id.add(operation)
            else:  # the emulator refuses more than the documented maximum
                assert params.get("MaxResults", 0) >= 100, operation
                listings.add(operation)
    assert {"describe_instances", "describe_images", "describe_network_interfaces"} <= listings
    assert {"describe_volumes", "describe_launch_template_versions"} <= by_id


def test_a_listing_longer_than_its_page_is_read_whole(aws):
    vpc = aws.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    made = {aws.ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"] for _ in range(101)}
    rows = Reader(aws.access, REGION).read("ec2", "describe_route_tables")["RouteTables"]
    assert made <= {row["RouteTableId"] for row in rows}
    assert aws.calls == [("ec2", "describe_route_tables")] * 2


def test_a_listing_without_credentials_fails_as_any_call_does(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "no-such-profile")
    with pytest.raises(api.AwsError, match="NoCredentials"):
        Reader(api.Access(), REGION).read("ec2", "describe_vpcs")


def test_the_emulator_refuses_to_list_all_network_interfaces(aws):
    """So every test of a delete shows that the planner filters them."""
    with pytest.raises(api.AwsError, match="OperationNotPermitted"):
        Reader(aws.access, REGION).read("ec2", "describe_network_interfaces")
