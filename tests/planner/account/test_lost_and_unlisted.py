"""What exists isn't created again or left behind for a missing tag, listing or state."""

import pytest

from planner.aws import timeouts
from planner.aws.errors import AwsError
from tests.planner.account.designs import NAME, PRIVATE, design, with_every_kind
from tests.planner.emulated import changed, errors

SMALL = {"subnets": PRIVATE, "api": {"dns": {}}}
TEXT, ZONE = design(**SMALL), f"us-east-1a.{NAME}"


def findings(plan, code):
    return [finding for finding in plan.findings if finding.code == code]


@pytest.mark.parametrize(
    ("what", "name", "key", "all_tags"),
    [
        ("internet_gateways", NAME, "InternetGatewayId", False),
        ("internet_gateways", NAME, "InternetGatewayId", True),
        ("nat_gateways", ZONE, "NatGatewayId", False),
        ("nat_gateways", ZONE, "NatGatewayId", True),
        ("addresses", ZONE, "AllocationId", False),
        ("route_tables", f"private-{ZONE}", "RouteTableId", False),
        ("dhcp_options", NAME, "DhcpOptionsId", False),
        ("vpcs", NAME, "VpcId", False),
    ],
)
def test_a_resource_that_lost_its_cluster_tag_is_not_created_again(aws, what, name, key, all_tags):
    aws.given(TEXT)
    row = aws.named(what, name)
    lost = [tag for tag in row["Tags"] if all_tags or tag["Key"].endswith(f"/cluster/{NAME}")]
    aws.ec2.delete_tags(Resources=[row[key]], Tags=lost)
    (finding,) = (one for one in aws.refused(TEXT) if one.code == "cluster-tag-lost")
    assert row[key] in finding.message
    if not all_tags:
        (warning,) = findings(aws.plan(TEXT, destroy=True), "cluster-tag-lost")
        assert (warning.severity, row[key] in warning.message) == ("warning", True)

    aws.ec2.create_tags(Resources=[row[key]], Tags=lost)
    assert aws.plan(TEXT).changes == ()


def test_an_egress_only_gateway_that_lost_its_cluster_tag_does_not_pass_for_a_shared_one(aws):
    text = with_every_kind(aws)
    aws.apply(text)
    row = aws.named("egress_only_internet_gateways", "demo.example.com")
    tag = {"Key": "kubernetes.io/cluster/demo.example.com"}
    aws.ec2.delete_tags(Resources=[row["EgressOnlyInternetGatewayId"]], Tags=[tag])
    assert [finding.code for finding in aws.refused(text)] == ["cluster-tag-lost"]


@pytest.mark.parametrize("destroy", [False, True])
@pytest.mark.parametrize(
    ("operation", "key"),
    [
        ("describe_launch_template_versions", "LaunchTemplateVersions"),
        ("describe_tags", "Tags"),
        ("describe_nat_gateways", "NatGateways"),
        ("describe_security_groups", "SecurityGroups"),
        ("list_instance_profiles", "InstanceProfiles"),
    ],
)
def test_a_plan_waits_for_a_listing_that_lacks_what_a_resource_refers_to(
    aws, monkeypatch, operation, key, destroy
):
    aws.given(TEXT)
    expected = changed(aws.plan(TEXT, destroy=destroy))
    monkeypatch.setattr(timeouts, "LISTING_LAG", 30)
    lagging = [True, True]

    def lag(_service, called, send):
        reply = send()
        return reply | {key: []} if called == operation and lagging and lagging.pop() else reply

    aws.intercept = lag
    plan = aws.plan(TEXT, destroy=destroy)
    assert (changed(plan), plan.errors, lagging) == (expected, (), [])


def test_what_stays_unlisted_is_created_again_with_a_note(aws):
    aws.given(TEXT)
    gateway = aws.named("nat_gateways", ZONE)["NatGatewayId"]
    aws.ec2.delete_nat_gateway(NatGatewayId=gateway)
    plan = aws.plan(TEXT)
    assert ("create", f"NatGateway/{ZONE}") in changed(plan)
    (note,) = findings(plan, "referenced-resource-missing")
    assert gateway in note.message


@pytest.mark.parametrize(("built", "given"), [("s3://state/a", None), (None, "s3://state/a")])
def test_a_destroy_with_another_config_base_is_refused_with_the_right_one(aws, built, given):
    aws.given(design(**SMALL, configBase=built))
    (finding,) = aws.refused(design(**SMALL, configBase=given), destroy=True)
    assert (finding.code, finding.path) == ("state-elsewhere", "spec.configBase")
    assert [edit.value for edit in finding.edits] == [built]


def test_a_destroy_warns_of_state_that_is_copied_unreadable_or_gone(aws, tamper):
    aws.given(TEXT)
    moved = design(**SMALL, configBase="s3://state/moved")

    def warnings(text):
        plan = aws.plan(text, destroy=True)
        assert errors(plan) == []
        return [finding.code for finding in plan.findings]

    def deny_old_prefix(_operation, params, send):
        if params.get("Prefix", "").startswith(NAME):
            raise AwsError("AccessDenied", "Access Denied", "s3:ListBucket")
        return send()

    tamper(deny_old_prefix)
    assert warnings(moved) == ["not-checked"]
    tamper(None)

    keys = [row["Key"] for row in aws.s3.list_objects_v2(Bucket="state")["Contents"]]
    for key in keys:
        aws.s3.copy_object(
            Bucket="state", Key=key.replace(NAME, "moved"), CopySource=f"state/{key}"
        )
    assert (warnings(TEXT), warnings(moved)) == ([], ["state-elsewhere"])
    for key in keys:
        aws.s3.delete_object(Bucket="state", Key=key)
    assert (warnings(TEXT), warnings(moved)) == (["state-not-found"], [])
