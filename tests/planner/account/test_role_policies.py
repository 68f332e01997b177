"""The policies to copy allow every call, and no more of S3, SSM and PassRole than they say."""

import json

import pytest

from planner import api
from tests.planner.account.designs import design, with_every_kind
from tests.planner.emulated import IMAGE, REGION, sources
from tests.planner.iam_evaluation import ACCOUNT, actions_in, allows, denied, record_checks

S3 = "arn:aws:s3:::"


def manifests(text):
    return [api.read(sources(text)).manifest]


@pytest.fixture
def checks(aws, monkeypatch):
    return record_checks(monkeypatch)


def both(write, text):
    return api.iam_policy(write), api.iam_policy(write, manifests=manifests(text))


def test_the_policies_allow_every_call_of_a_clusters_life(aws, checks):
    aws.apply(text := with_every_kind(aws))
    edited = with_every_kind(
        aws,
        cloudLabels={"team": "shop"},
        sshAccess=["203.0.113.0/24"],
        externalPolicies=None,
        nodes={"maxSize": 3, "machineType": "t3.large"},
    )
    assert denied(checks, *both(True, text)) == []

    checks.clear()
    api.scan(aws.access, REGION)
    aws.plan(edited)
    aws.plan(text, destroy=True)
    assert denied(checks, *both(False, text)) == []

    aws.apply(edited)
    aws.destroy(edited)
    assert denied(checks, *both(True, text)) == []
    assert len(denied(checks, api.iam_policy(False))) > 30
    elsewhere = denied(checks, api.iam_policy(True, buckets=["other"]))
    assert {resource.removeprefix(S3).split("/")[0] for _, resource in elsewhere} == {"state"}


def test_the_policies_allow_the_default_bucket_and_an_image_from_ssm(aws, checks):
    aws.ssm.put_parameter(Name="/images/node", Value=IMAGE, Type="String")
    text = design(configBase=None, nodes={"image": "ssm:/images/node"})
    aws.apply(text)
    assert denied(checks, api.iam_policy(True, manifests=manifests(text))) == []
    parameter = f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/images/node"
    for policy in (api.iam_policy(True), api.iam_policy(True, buckets=())):
        assert denied(checks, policy) == [("ssm:GetParameter", parameter)]


def test_the_read_policy_allows_the_look_ups_of_what_a_manifest_names(aws, checks):
    aws.s3.create_bucket(Bucket="logs")
    nlb = {
        "type": "Public",
        "sslCertificate": aws.acm.request_certificate(DomainName="a.example")["CertificateArn"],
        "sslPolicy": "ELBSecurityPolicy-2016-08",
        "accessLog": {"bucket": "logs"},
    }
    key = aws.kms.create_key()["KeyMetadata"]["Arn"]
    aws.plan(text := design(api={"loadBalancer": nlb}, nodes={"rootVolumeEncryptionKey": key}))
    assert {"kms:GetKeyPolicy", "s3:GetBucketPolicy"} <= {action for action, *_ in checks}
    assert denied(checks, *both(False, text)) == []


def test_the_read_policy_allows_an_import_from_a_state_store(aws, checks):
    for key in ("config", "instancegroup/nodes"):
        aws.s3.put_object(Bucket="state", Key=f"kops/demo.k8s.local/{key}", Body=b"x")
    (name,) = api.stored_clusters(aws.access, "s3://state/kops")
    api.read_stored(aws.access, "s3://state/kops", name)
    named = api.iam_policy(False, buckets=["s3://state/kops"])
    assert denied(checks, api.iam_policy(False), named) == []


@pytest.mark.parametrize("buckets", [None, (), ["state"]])
@pytest.mark.parametrize("write", [False, True])
def test_other_data_and_other_services_are_out_of_reach(write, buckets):
    policy = api.iam_policy(write, buckets=buckets)
    for action in ("s3:GetObject", "s3:PutObject", "s3:DeleteObjectVersion"):
        assert not allows(policy, action, f"{S3}payroll/2026.csv")
    assert allows(policy, "s3:ListBucket", f"{S3}payroll") == (buckets is None)
    assert not allows(policy, "s3:CreateBucket", f"{S3}payroll")
    ssm = f"arn:aws:ssm:{REGION}"
    assert not allows(policy, "ssm:GetParameter", f"{ssm}:{ACCOUNT}:parameter/db/password")
    assert allows(policy, "ssm:GetParameter", f"{ssm}::parameter/aws/service/canonical/ubuntu")
    for action, key in (
        ("iam:PassRole", "iam:PassedToService"),
        ("iam:CreateServiceLinkedRole", "iam:AWSServiceName"),
    ):
        assert not allows(policy, action, "*", {key: "lambda.amazonaws.com"})


def test_the_read_policy_only_reads():
    verbs = ("Describe", "Get", "List")
    assert all(a.partition(":")[2].startswith(verbs) for a in actions_in(api.iam_policy(False)))


def test_an_access_log_bucket_can_be_looked_up_but_not_read():
    text = design(api={"loadBalancer": {"type": "Public", "accessLog": {"bucket": "logs"}}})
    policy = api.iam_policy(True, manifests=manifests(text))
    assert allows(policy, "s3:ListBucket", f"{S3}logs")
    assert not allows(policy, "s3:GetObject", f"{S3}logs/AWSLogs/today.gz")


@pytest.mark.parametrize(
    ("region", "partition"), [("us-gov-west-1", "aws-us-gov"), ("cn-north-1", "aws-cn")]
)
def test_the_arns_are_of_the_regions_partition(region, partition):
    of_manifest = api.iam_policy(True, manifests=manifests(design().replace(REGION, region)))
    assert of_manifest == api.iam_policy(True, region=region, buckets=["state"])
    assert allows(of_manifest, "s3:GetObject", f"arn:{partition}:s3:::state/x")
    assert "arn:aws:" not in json.dumps(of_manifest)


@pytest.mark.parametrize("name", ["*", "", "state*", "gs://state", "arn:aws:s3:::state"])
def test_a_name_that_no_bucket_can_have_is_refused(name):
    with pytest.raises(ValueError, match=r"bucket|S3"):
        api.iam_policy(False, buckets=[name])
