"""How many calls a plan takes. Times belong to the benchmarks."""

from collections import Counter

import pytest
from botocore.loaders import create_loader

from planner import api
from planner.aws.reader import Reader
from planner.aws.service_models import LOADER
from tests.bench.clusters import manifest
from tests.planner.account.designs import design
from tests.planner.emulated import sources


def calls_of(aws, work):
    aws.calls.clear()
    work()
    return Counter(aws.calls)


def test_a_plan_takes_no_more_calls_for_more_groups_or_for_other_users_resources(aws):
    aws.s3.create_bucket(Bucket="bench-state")
    aws.run(manifest(1))
    few = calls_of(aws, lambda: aws.plan(manifest(1)))
    aws.run(manifest(4))
    aws.company_vpc()
    aws.iam.create_role(RoleName="theirs", AssumeRolePolicyDocument='{"Statement": []}')
    aws.iam.create_instance_profile(InstanceProfileName="theirs")
    aws.elbv2.create_target_group(Name="theirs", TargetType="lambda")

    aws.calls.clear()
    assert not aws.plan(manifest(4)).changes
    assert Counter(aws.calls) == few
    assert few.total() <= 50


def test_plans_that_share_their_listings_equal_single_plans(aws):
    built, unbuilt = design("a.k8s.local"), design("b.k8s.local")
    aws.run(built)
    texts = [built, "not: a manifest", unbuilt, unbuilt.replace("us-east-1", "us-west-2")]
    singles = [aws.plan(text) for text in texts]

    aws.calls.clear()
    assert list(api.plan_each(map(sources, texts), aws.access)) == singles
    assert aws.calls.count(("ec2", "describe_vpcs")) == 2  # once a region
    assert [bool(plan.changes) for plan in singles] == [False, False, True, True]


def test_the_quicker_loader_gives_what_botocores_gives():
    for kind in ("service-2", "paginators-1", "endpoint-rule-set-1"):
        theirs = create_loader().load_service_model("s3", kind)
        assert type(LOADER)(file_loader=LOADER.file_loader).load_service_model("s3", kind) == theirs


def test_each_attempt_is_reported_and_an_arn_is_no_bucket(aws):
    heard = []
    access = api.Access(sandbox_url=aws.url, on_call=lambda *call: heard.append(call))
    reader = Reader(access, "us-east-1")
    reader.read("s3", "list_objects_v2", Bucket="state")
    with pytest.raises(api.AwsError, match="not an ARN"):
        reader.read("s3", "list_objects_v2", Bucket="arn:aws:s3:us-east-1:1:accesspoint/a")
    assert heard == [("s3:ListBucket", "ok"), ("s3:ListBucket", "other")]
