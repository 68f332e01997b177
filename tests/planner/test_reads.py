"""How many calls a plan takes. Times belong to the benchmarks."""

import json
from collections import Counter

import pytest
from botocore.loaders import create_loader

from planner import api, discovery
from planner.aws.clients import Clients
from planner.aws.reader import Reader
from planner.aws.service_models import LOADER
from planner.aws.store import Store
from planner.boot.node.settings import BALANCER
from tests.bench.clusters import manifest
from tests.planner.account.designs import PRIVATE, design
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
    assert few.total() <= 49


def test_plans_that_share_their_listings_equal_single_plans(aws):
    built, unbuilt = design("a.k8s.local"), design("b.k8s.local")
    aws.run(built)
    texts = [built, "not: a manifest", unbuilt, unbuilt.replace("us-east-1", "us-west-2")]
    singles = [aws.plan(text) for text in texts]

    aws.calls.clear()
    assert list(api.plan_each(map(sources, texts), aws.access)) == singles
    assert aws.calls.count(("ec2", "describe_vpcs")) == 2  # once a region
    assert [bool(plan.changes) for plan in singles] == [False, False, True, True]


def test_what_one_cluster_saw_in_a_shared_listing_is_not_taken_for_anothers(aws):
    """The guest is in the host's VPC and its second block, and lost its target group."""
    host = design("host.k8s.local", subnets=PRIVATE, additionalNetworkCIDRs=["172.21.0.0/16"])
    aws.run(host)
    vpc = aws.named("vpcs", "host.k8s.local")["VpcId"]
    subnets = [one | {"cidr": one["cidr"].replace(".20.", ".21.")} for one in PRIVATE]
    shared = {"networkID": vpc, "additionalNetworkCIDRs": ["172.21.0.0/16"], "subnets": subnets}
    aws.run(guest := design("guest.k8s.local", **shared))
    (arn,) = aws.group("cp.masters.guest.k8s.local")["TargetGroupARNs"]
    (balancer,) = aws.elbv2.describe_target_groups(TargetGroupArns=[arn])["TargetGroups"][0][
        "LoadBalancerArns"
    ]
    (listener,) = aws.elbv2.describe_listeners(LoadBalancerArn=balancer)["Listeners"]
    aws.elbv2.delete_listener(ListenerArn=listener["ListenerArn"])
    aws.elbv2.delete_target_group(TargetGroupArn=arn)

    def seen(text, reader=None):
        reader = reader or Reader(aws.access, "us-east-1")
        return discovery.read_account(reader, api.read(sources(text)).manifest, False, {}).found

    alone = {text: seen(text) for text in (host, guest)}
    for order in ((host, guest), (guest, host)):
        reader = Reader(aws.access, "us-east-1")
        assert {text: seen(text, reader) for text in order} == alone

    by_host, by_guest = ({(type(f.resource), f.id): f for f in alone[t]} for t in (host, guest))
    differing = {
        key[0].stored_name for key in by_host.keys() & by_guest if by_host[key] != by_guest[key]
    }
    assert differing >= {
        *("AutoscalingGroup", "InstanceProfile", "LaunchTemplate", "LoadBalancer"),
        *("NatGateway", "Role", "Subnet"),
    }


def test_a_further_cluster_costs_only_the_reads_that_have_no_listing(aws):
    aws.s3.create_bucket(Bucket="bench-state")
    texts = [manifest(1, name) for name in ("a.k8s.local", "b.k8s.local")]
    for text in texts:
        aws.run(text)
    single, alone = aws.plan(texts[1]), calls_of(aws, lambda: aws.plan(texts[0]))
    plans = []
    both = calls_of(aws, lambda: plans.extend(api.plan_each(map(sources, texts), aws.access)))
    assert (plans[1], single.changes) == (single, ())
    assert {operation: n for (_, operation), n in (both - alone).items()} == {
        "describe_listeners": 2,
        "describe_load_balancer_attributes": 2,
        "describe_target_group_attributes": 2,
        "describe_vpc_attribute": 2,
        "get_instance_profile": 3,
        "get_object": 3,
    }

    # The API's address is told from its ETag, so other bytes must be read.
    key = "a.k8s.local/sheerplan/" + BALANCER
    stored = json.loads(aws.s3.get_object(Bucket="bench-state", Key=key)["Body"].read())
    for body, changes in ((stored, []), (stored | {"dns_name": "old.example"}, ["BalancerName"])):
        aws.s3.put_object(Bucket="bench-state", Key=key, Body=json.dumps(body))
        assert [item.kind for item in aws.plan(texts[0]).changes] == changes


@pytest.mark.parametrize(
    ("page", "refused", "listings"),
    [(1000, False, 1), (5, False, 3), (3, False, 4), (1000, True, 4)],
    ids=["one page", "ends in the second store", "ends with the first", "only its own prefix"],
)
def test_stores_in_one_bucket_share_a_page_only_if_it_has_all_of_theirs(
    aws, monkeypatch, page, refused, listings
):
    stores = [Store("state", f"{name}/sheerplan/") for name in ("c/a", "c/b", "c/b.x")]
    stores.append(Store("state", "c/sheerplan/backups/d/sheerplan/"))
    for store in stores:
        for name in ("backups/1", "backups/2", "claims.json", "pki/ca.key"):
            aws.s3.put_object(Bucket="state", Key=store.prefix + name, Body=b"abc")
    asked, call = [], Clients.call

    def limited(self, service, operation, params):
        asked.append(params["Prefix"])
        if refused and params["Prefix"] == "c/":
            raise api.AwsError("AccessDenied", "Not this prefix.")
        return call(self, service, operation, params | {"MaxKeys": page})

    monkeypatch.setattr(Clients, "call", limited)
    reader, md5 = Reader(aws.access, "us-east-1"), "900150983cd24fb0d6963f7d28e17f72"
    for store in stores:
        assert store.etags(reader, stores) == {"claims.json": md5, "pki/ca.key": md5}
    assert len(asked) == listings + 1  # the last one's prefix looks like backups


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
