"""Findings that come from reading AWS: each from a faulty case, and not from its good neighbour."""

import pytest

from planner import api
from tests.planner.account.designs import NAME, design, in_company_vpc
from tests.planner.emulated import IMAGE, errors
from tests.planner.rules.test_offline_findings import found


def test_a_root_volume_must_hold_its_image(aws):
    (image,) = aws.ec2.describe_images(ImageIds=[IMAGE])["Images"]
    needed = image["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"]
    groups = {
        name: {"role": "Node", "subnets": ["a"], "image": IMAGE, "rootVolumeSize": size}
        for name, size in (("short", needed - 1), ("enough", needed))
    }
    (finding,) = aws.refused(design(groups=groups))
    assert (finding.code, finding.document) == ("root-volume-too-small", "InstanceGroup/short")
    assert [(edit.path, edit.value) for edit in finding.edits] == [("spec.rootVolumeSize", needed)]


def test_an_existing_vpc_should_have_dns_hostnames(aws):
    ids = aws.company_vpc()
    assert found(aws.plan(in_company_vpc(ids)).findings, "vpc-dns-off") == []
    aws.ec2.modify_vpc_attribute(VpcId=ids["vpc"], EnableDnsHostnames={"Value": False})
    findings = aws.plan(in_company_vpc(ids)).findings
    assert found(findings, "vpc-dns-off") == ["warning vpc-dns-off spec.networkID"]


def test_a_deregistered_image_is_a_warning_for_the_instance_groups_that_have_it(aws):
    def without_images(service, operation, send):
        return {"Images": []} if operation == "describe_images" else send()

    aws.given(design())
    assert found(aws.plan(design()).findings, "image-withdrawn") == []
    aws.intercept = without_images
    plan = aws.plan(design())
    assert found(plan.findings, "image-withdrawn") == ["warning image-withdrawn spec.image"] * 2
    assert (plan.errors, plan.changes) == ((), ())


def test_nothing_is_built_if_the_lease_cannot_be_written(aws):
    def deny_puts(service, operation, send):
        if operation == "put_object":
            raise api.AwsError("AccessDenied", "Access Denied", "s3:PutObject")
        return send()

    aws.intercept = deny_puts
    outcome = aws.run(design())
    assert (outcome.state, errors(outcome.plan)) == ("failed", [("records-not-written", "")])
    assert aws.writes == [("s3", "put_object")]


def test_the_state_store_must_be_one_and_hold_the_cluster(aws):
    def refusal(read, *arguments):
        with pytest.raises(api.ManifestError) as raised:
            read(aws.access, *arguments)
        return [(f.severity, f.code, f.file) for f in raised.value.findings]

    config = {"Bucket": "state", "Key": f"{NAME}/config"}
    aws.s3.put_object(**config, Body=b"#" * api.MAX_BYTES)
    assert api.stored_clusters(aws.access, "s3://state") == [NAME]
    assert len(api.read_stored(aws.access, "s3://state", NAME)) == 1

    for url in ("gs://state", f"s3://state/{NAME}"):
        assert refusal(api.stored_clusters, url) == [("error", "invalid-store", url)]
    missing = refusal(api.read_stored, "s3://state", "other.k8s.local")
    assert missing == [("error", "not-in-store", "s3://state")]
    aws.s3.put_object(**config, Body=b"#" * (api.MAX_BYTES + 1))
    assert refusal(api.read_stored, "s3://state", NAME) == [("error", "too-large", config["Key"])]


def test_without_a_zone_no_region_is_guessed(aws, monkeypatch):
    text = design(subnets=[None])
    assert errors(aws.plan(text)) == [("missing-field", "spec.subnets")]
    monkeypatch.setattr("planner.planning.check_manifest", lambda _: ())  # should no rule say so
    assert (errors(aws.plan(text)), aws.calls) == ([("no-region", "spec.subnets")], [])


def test_a_denied_look_up_of_a_named_policy_is_only_a_warning(aws):
    def deny_get_policy(service, operation, send):
        if operation == "get_policy":
            raise api.AwsError("AccessDenied", "Access Denied", "iam:GetPolicy")
        return send()

    text = design(externalPolicies={"node": ["arn:aws:iam::123456789012:policy/absent"]})
    assert errors(aws.plan(text)) == [("not-found", "spec.externalPolicies.node[0]")]
    aws.intercept = deny_get_policy
    plan = aws.plan(text)
    assert found(plan.findings, "not-checked") == [
        "warning not-checked spec.externalPolicies.node[0]"
    ]
    assert plan.errors == ()
