"""Policies, certificates, KMS keys and buckets that a manifest names, but that can't serve."""

import json

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from planner import api
from planner.rules.account import usability
from tests.planner.account.designs import design
from tests.planner.emulated import errors, sources
from tests.planner.rules.test_offline_findings import found

NLB = "spec.api.loadBalancer"
STORE = "spec.serviceAccountIssuerDiscovery.discoveryStore"
AUTO_SCALING = (
    "arn:aws:iam::123456789012:role/aws-service-role/autoscaling.amazonaws.com/"
    "AWSServiceRoleForAutoScaling"
)


def with_nlb(**fields):
    return design(api={"loadBalancer": {"type": "Public", **fields}})


def with_issuer(bucket):
    return design(serviceAccountIssuerDiscovery={"discoveryStore": f"s3://{bucket}/oidc"})


def with_key(key, **more):
    return design(nodes={"rootVolumeEncryptionKey": key}, **more)


def policy(principal, *actions):
    statement = {"Effect": "Allow", "Principal": principal, "Action": actions, "Resource": "*"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def create_key(aws, **params):
    return aws.kms.create_key(**params)["KeyMetadata"]["Arn"]


def bucket_in_ireland(aws, name):
    where = {"LocationConstraint": "eu-west-1"}
    aws.s3.create_bucket(Bucket=name, CreateBucketConfiguration=where)


def deny(aws, denied, action):
    def intercept(service, operation, send):
        if operation == denied:
            raise api.AwsError("AccessDeniedException", "No.", action)
        return send()

    aws.intercept = intercept


@pytest.fixture
def certificate(aws):
    """Its ARN, and a function that sets its status. It starts as issued."""
    status = {"Status": "ISSUED"}

    def intercept(service, operation, send):
        return {"Certificate": status} if operation == "describe_certificate" else send()

    aws.intercept = intercept
    arn = aws.acm.request_certificate(DomainName="api.example.com")["CertificateArn"]
    return arn, lambda value: status.update(Status=value)


def test_an_aws_policy_without_its_path_is_corrected(aws):
    def attached(name):
        return design(externalPolicies={"node": [f"arn:aws:iam::aws:policy/{name}"]})

    (finding,) = aws.refused(attached("AmazonEBSCSIDriverPolicy"))
    right = "arn:aws:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy"
    assert (finding.code, right in finding.fix) == ("not-found", True)
    assert [edit.value for edit in finding.edits] == [right]
    assert errors(aws.plan(attached("service-role/AmazonEBSCSIDriverPolicy"))) == []
    (finding,) = aws.plan(attached("NoSuchPolicy")).errors
    assert (finding.code, finding.edits) == ("not-found", ())
    (finding,) = aws.plan(attached("aws-service-role/AutoScalingServiceRolePolicy")).errors
    assert finding.code == "policy-not-attachable"


def test_another_accounts_policy_is_an_error_though_iam_only_denies_the_look_up(aws):
    deny(aws, "get_policy", "iam:GetPolicy")
    text = design(iam={"permissionsBoundary": "arn:aws:iam::210987654321:policy/limits"})
    assert errors(aws.plan(text)) == [("not-found", "spec.iam.permissionsBoundary")]


def test_a_certificate_must_be_issued_unless_the_listener_has_it(aws, certificate):
    arn, set_status = certificate
    text = with_nlb(sslCertificate=arn)
    set_status("PENDING_VALIDATION")
    (finding,) = aws.refused(text)
    assert (finding.code, finding.path) == ("certificate-not-issued", f"{NLB}.sslCertificate")
    set_status("ISSUED")
    assert found(aws.apply(text).findings, "certificate-not-issued") == []
    set_status("EXPIRED")
    assert found(aws.plan(text).findings, "certificate-not-issued") == [
        f"warning certificate-not-issued {NLB}.sslCertificate"
    ]


def test_a_certificate_in_iam_is_looked_up_too(aws):
    text = with_nlb(sslCertificate="arn:aws:iam::123456789012:server-certificate/api")
    assert errors(aws.plan(text)) == [("not-found", f"{NLB}.sslCertificate")]
    aws.iam.upload_server_certificate(
        ServerCertificateName="api", CertificateBody="x", PrivateKey="x"
    )
    assert errors(aws.plan(text)) == []


def test_an_ssl_policy_must_be_one_that_an_nlb_has(aws, certificate):
    right = "ELBSecurityPolicy-TLS13-1-2-2021-06"
    assert errors(aws.plan(with_nlb(sslCertificate=certificate[0], sslPolicy=right))) == []
    text = with_nlb(sslCertificate=certificate[0], sslPolicy=right.removesuffix("-06"))
    (finding,) = aws.refused(text)
    assert (finding.path, right in finding.fix, finding.edits) == (f"{NLB}.sslPolicy", True, ())


def test_each_kms_key_must_exist_be_enabled_and_be_symmetric(aws):
    disabled = create_key(aws)
    aws.kms.disable_key(KeyId=disabled)
    signing = create_key(aws, KeySpec="ECC_NIST_P256", KeyUsage="SIGN_VERIFY")
    member = {"name": "a", "instanceGroup": "cp", "encryptedVolume": True, "kmsKeyId": disabled}
    volume = {"device": "/dev/xvdd", "size": 20, "key": signing}
    text = design(
        etcdClusters=[{"name": "main", "etcdMembers": [member]}],
        nodes={"rootVolumeEncryptionKey": "alias/absent", "volumes": [volume]},
    )
    assert [(finding.code, finding.path) for finding in aws.refused(text)] == [
        ("kms-key-unusable", "spec.etcdClusters[0].etcdMembers[0].kmsKeyId"),
        ("not-found", "spec.rootVolumeEncryptionKey"),
        ("kms-key-unusable", "spec.volumes[0].key"),
    ]


def test_a_disabled_key_stops_only_a_new_use(aws):
    aws.apply(with_key(key := create_key(aws)))
    aws.kms.disable_key(KeyId=key)
    more = {"more": {"role": "Node", "subnets": ["a"], "rootVolumeEncryptionKey": key}}
    assert found(aws.plan(with_key(key)).findings, "kms-key-unusable") == [
        "warning kms-key-unusable spec.rootVolumeEncryptionKey"
    ]
    assert {f.code for f in aws.refused(with_key(key, groups=more))} == {"kms-key-unusable"}


def test_the_key_policy_should_let_auto_scaling_in(aws):
    def warnings(key):
        plan = aws.plan(with_key(key))
        assert plan.errors == ()
        return [f for f in plan.findings if f.code == "kms-key-policy"]

    key = create_key(aws)
    aws.kms.create_alias(AliasName="alias/disks", TargetKeyId=key)
    (warning,) = warnings("alias/disks")
    assert AUTO_SCALING in warning.fix
    for actions, count in (
        (["kms:GenerateDataKey*"], 1),
        (["kms:Generate*", "kms:CreateGrant"], 0),
    ):
        text = policy({"AWS": [AUTO_SCALING]}, "kms:DescribeKey", *actions)
        aws.kms.put_key_policy(KeyId=key, PolicyName="default", Policy=text)
        assert len(warnings(key)) == count
    aws.calls.clear()
    assert warnings("alias/aws/ebs") == []
    assert "kms" not in dict(aws.calls)


@pytest.mark.parametrize(
    ("operation", "action"),
    [
        ("describe_key", "kms:DescribeKey"),
        ("get_key_policy", "kms:GetKeyPolicy"),
        ("describe_ssl_policies", "elasticloadbalancing:DescribeSSLPolicies"),
        ("get_server_certificate", "iam:GetServerCertificate"),
        ("get_bucket_policy", "s3:GetBucketPolicy"),
    ],
)
def test_a_role_without_a_look_up_gets_a_warning(aws, operation, action):
    reply = aws.iam.upload_server_certificate(
        ServerCertificateName="api", CertificateBody="x", PrivateKey="x"
    )
    nlb = {
        "type": "Public",
        "sslCertificate": reply["ServerCertificateMetadata"]["Arn"],
        "sslPolicy": "ELBSecurityPolicy-2016-08",
        "accessLog": {"bucket": "state"},
    }
    deny(aws, operation, action)
    plan = aws.plan(with_key(create_key(aws), api={"loadBalancer": nlb}))
    (warning,) = (finding for finding in plan.findings if finding.code == "not-checked")
    assert (plan.errors, action in warning.fix) == ((), True)
    assert action in json.dumps(api.iam_policy(write=False))


def test_an_access_log_bucket_must_be_in_the_region_and_let_aws_write(aws):
    bucket_in_ireland(aws, "central")
    (finding,) = aws.refused(with_nlb(accessLog={"bucket": "central"}))
    assert (finding.code, "eu-west-1" in finding.message) == ("bucket-in-other-region", True)

    text = with_nlb(accessLog={"bucket": "state"})
    assert found(aws.plan(text).findings, "access-log-policy") == [
        f"warning access-log-policy {NLB}.accessLog.bucket"
    ]
    delivery = policy({"Service": "delivery.logs.amazonaws.com"}, "s3:PutObject")
    aws.s3.put_bucket_policy(Bucket="state", Policy=delivery)
    assert found(aws.plan(text).findings, "access-log-policy") == []


def test_a_buckets_region_is_known_even_if_s3_denies_the_look_up(aws, monkeypatch):
    send = BaseClient._make_api_call

    def forbid(client, operation, params):
        if params.get("Bucket") != "central":
            return send(client, operation, params)
        metadata = {"HTTPHeaders": {"x-amz-bucket-region": "eu-west-1"}}
        raise ClientError({"Error": {"Code": "403"}, "ResponseMetadata": metadata}, operation)

    monkeypatch.setattr(BaseClient, "_make_api_call", forbid)
    plan = aws.plan(with_nlb(accessLog={"bucket": "central"}))
    assert errors(plan) == [("bucket-in-other-region", f"{NLB}.accessLog.bucket")]


def test_a_discovery_bucket_must_be_in_the_region(aws):
    bucket_in_ireland(aws, "central")
    assert errors(aws.plan(with_issuer("central"))) == [("bucket-in-other-region", STORE)]


def test_a_discovery_bucket_with_dots_stops_only_a_new_issuer(aws, monkeypatch):
    aws.s3.create_bucket(Bucket="oidc.example.com")
    text = with_issuer("oidc.example.com")
    assert errors(api.check(sources(text))) == [("discovery-bucket-with-dots", STORE)]
    assert [finding.code for finding in aws.refused(text)] == ["discovery-bucket-with-dots"]
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(usability, "check", lambda _: ())
        aws.apply(text)
    assert found(aws.plan(text).findings, "discovery-bucket-with-dots") == [
        f"warning discovery-bucket-with-dots {STORE}"
    ]
