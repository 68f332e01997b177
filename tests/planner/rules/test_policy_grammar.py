"""Inline policies that IAM would reject, and those that it takes."""

import json

import pytest
from moto.iam.aws_managed_policies import aws_managed_policies_data

from planner import api
from planner.findings import Place
from planner.rules.policy_grammar import check_policy
from tests.planner.account.designs import design
from tests.planner.emulated import errors, sources

READ = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}
KEY = {"aws:username": "x"}


def findings(*changes, region="us-east-1"):
    text = json.dumps([READ | change for change in changes])
    return list(check_policy(text, Place(), region))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"Sid": "read-reports"}, "letters and digits"),
        ({"Sid": 1}, "letters and digits"),
        ({"Action": "s3:Get:Object"}, "s3:Get:Object"),
        ({"NotAction": []}, "either Action or NotAction"),
        ({"Condition": [{"StringEquals": KEY}]}, "isn't a JSON object"),
        ({"Condition": {"StringEqual": KEY}}, "Use StringEquals."),
        ({"Condition": {"ForAll:StringLike": KEY}}, "ForAll:StringLike"),
        ({"Condition": {"NullIfExists": KEY}}, "NullIfExists"),
        ({"Condition": {"StringEquals": "x"}}, "map of condition keys"),
        ({"Condition": {"StringEquals": {"aws:username": {"a": "b"}}}}, "map of condition keys"),
        ({"Resource": "arn:aws:s3:reports"}, "s3:::BUCKET"),
        ({"Resource": ["*", "arn:aws:s3::reports/*"]}, "s3:::BUCKET"),
        ({"Resource": "arn:aws:s3:us-east-1:123456789012:reports"}, "s3:::BUCKET"),
        ({"Resource": "arn:aws:iam:us-east-1:123456789012:role/x"}, "iam::ACCOUNT"),
        ({"Resource": "arn:aws:iam::123456789012:deployer"}, "iam::ACCOUNT"),
        ({"Resource": "arn:aws:iam::role/x"}, "lacks a field"),
        ({"Resource": "arn:aws:*:*:*:*"}, "wildcard for its service"),
        ({"Resource": "arn:aws"}, "lacks a field"),
        ({"Resource": "arn:asw:sqs:*:*:jobs"}, "arn:aws:"),
    ],
)
def test_rejected(change, said):
    (finding,) = findings({}, change)
    assert (finding.severity, finding.code) == ("error", "invalid-policy")
    assert finding.message.startswith("Statement 2 ")
    assert said in f"{finding.message} {finding.fix}"


@pytest.mark.parametrize(
    "arn", ["arn:aws:sqs:jobs", "arn:aws:sqs:*:1234:jobs", "arn:aws:sqs:*:<ACCOUNT>:jobs"]
)
def test_an_arn_that_matches_nothing_is_a_warning(arn):
    assert [finding.severity for finding in findings({"Resource": arn})] == ["warning"]


def test_accepted():
    assert not findings(
        {"Sid": ""},
        {"Sid": "", "Action": "newservice:DoSomething"},
        {"Condition": {"ForAnyValue:NumericLessThanIfExists": {"s3:max-keys": [10]}}},
        {"Resource": "arn:*:sqs:*:${aws:PrincipalAccount}:${aws:username}"},
    )


def test_the_partition_is_the_clusters():
    gov, commercial = ({"Resource": f"arn:{name}:s3:::x"} for name in ("aws-us-gov", "aws"))
    (finding,) = findings(gov, commercial, region="us-gov-west-1")
    assert finding.message.startswith("Statement 2 ")
    assert not findings(gov, commercial, region=None)


def test_no_policy_that_aws_manages_has_an_error():
    policies = json.loads(aws_managed_policies_data)
    assert len(policies) > 1000
    for name, policy in policies.items():
        statements = policy["Document"]["Statement"]
        text = json.dumps(statements if isinstance(statements, list) else [statements])
        found = check_policy(text, Place(), None)
        assert [f.message for f in found if f.severity == "error"] == [], name


def test_a_repeated_sid_is_named_wherever_a_manifest_has_a_policy():
    twice = json.dumps([READ | {"Sid": "Reports"}] * 2)
    account = {"name": "web", "namespace": "shop", "aws": {"inlinePolicy": twice}}
    text = design(
        additionalPolicies={"node": twice}, iam={"serviceAccountExternalPermissions": [account]}
    )
    assert errors(api.check(sources(text))) == [
        ("invalid-policy", "spec.additionalPolicies.node"),
        ("invalid-policy", "spec.iam.serviceAccountExternalPermissions[0].aws.inlinePolicy"),
    ]


def test_an_arn_of_another_partition_is_an_error():
    arn = "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"
    text = design(externalPolicies={"node": [arn]}, iam={"permissionsBoundary": arn})
    assert errors(api.check(sources(text))) == []
    plan = api.check(sources(text.replace("us-east-1", "us-gov-west-1")))
    assert errors(plan) == [
        ("arn-of-other-partition", "spec.externalPolicies.node[0]"),
        ("arn-of-other-partition", "spec.iam.permissionsBoundary"),
    ]
    assert "arn:aws-us-gov:" in plan.errors[0].fix
