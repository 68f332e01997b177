"""Single kinds against answers that AWS gives and the emulator doesn't."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from planner.aws import timeouts
from planner.aws.access import Access
from planner.aws.errors import AwsError, UncertainError
from planner.aws.reader import Reader
from planner.aws.writer import Writer
from planner.engine.diff import Change
from planner.engine.live import LiveState
from planner.engine.resource import DiscoveryContext, WriteContext
from planner.engine.steps import ApplyContext
from planner.kinds.autoscaling import AutoscalingGroup, WarmPool
from planner.kinds.ec2.gateways import ElasticIp, NatGateway
from planner.kinds.ec2.routing import Route, RouteTable
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.volumes import Volume
from planner.kinds.ec2.vpc import IPV6, Vpc, VpcCidrBlock
from planner.kinds.mixed_instances import mixed_instances
from planner.kinds.s3 import Bucket

VPC = Vpc.with_id("vpc-1")
NAT = NatGateway(name="a", subnet=Subnet.with_id("subnet-1"), elastic_ip=ElasticIp.with_id("eip-1"))
GROUP = {
    "AutoScalingGroupName": "nodes",
    "MinSize": 1,
    "MaxSize": 1,
    "DesiredCapacity": 1,
    "Tags": [
        {"Key": "kubernetes.io/cluster/demo", "Value": "owned"},
        {"Key": "sheerplan/managed", "Value": "true"},
    ],
}


class Script:
    """Gives each operation its answers in turn, and then the last for ever."""

    def __init__(self, **answers):
        self.answers, self.calls, self.params = answers, [], {}
        self.writes = []  # in order, each with the last answer to a read before it
        self.last_read = None
        clients = SimpleNamespace(
            access=Access(), call=self._call, paging=lambda *_: {}, takes_token=lambda *_: False
        )
        clients.largest_ec2_page = lambda _: None
        self.discovery_ctx = DiscoveryContext(Reader(clients.access, "us-east-1", clients), "demo")
        self.write_ctx = WriteContext(Writer(self.discovery_ctx.aws, set(), threading.Event()), {})

    def _call(self, service, operation, params):
        self.calls.append(operation)
        self.params[operation] = params
        answers = self.answers.get(operation, [{}])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if operation.startswith(("describe", "head")):
            self.last_read = answer
        else:
            self.writes.append((operation, self.last_read))
        if isinstance(answer, AwsError):
            raise answer
        return answer


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(timeouts, "FIRST_PAUSE", 0.001)


def with_block(key, state, block="", **status):
    link = {"AssociationId": "link-1", "Ipv6CidrBlock": block}
    link["Ipv6CidrBlockState"] = {"State": state, **status}
    return {key: [{"Ipv6CidrBlockAssociationSet": [link]}]}


def groups(**more):
    return {"AutoScalingGroups": [GROUP | more]}


@pytest.mark.parametrize(
    ("destination", "target", "calls"),
    [
        ("pl-63a5400a", "vpce-1", []),
        ("169.254.171.0/24", "VpcLattice", []),
        ("0.0.0.0/0", "vpce-1", ["delete_route"]),  # a firewall's endpoint is routed to by hand
    ],
)
def test_a_route_that_aws_manages_is_deleted_with_its_table(destination, target, calls):
    aws = Script()
    Route.of(RouteTable.with_id("rtb-1"), destination, target).delete(aws.write_ctx, "")
    assert aws.calls == calls


def test_a_subnet_waits_for_the_addresses_of_amazons_ipv6_cidr():
    aws = Script(
        describe_vpcs=[
            with_block("Vpcs", "associating"),
            with_block("Vpcs", "associated", "2001:db8::/56"),
        ],
        create_subnet=[{"Subnet": {"SubnetId": "subnet-1"}}],
    )
    Subnet(name="a", vpc=VPC, zone="us-east-1a", cidr=None, ipv6="/64#2").create(aws.write_ctx)
    assert aws.params["create_subnet"]["Ipv6CidrBlock"] == "2001:db8:0:2::/64"


def test_a_subnet_takes_its_next_ipv6_cidr_once_the_last_is_gone_and_waits_for_it():
    states = ("associated", "disassociating", "disassociated", "associating", "associated")
    link = with_block("Subnets", "associating")["Subnets"][0]["Ipv6CidrBlockAssociationSet"][0]
    aws = Script(
        describe_subnets=[with_block("Subnets", state) for state in states],
        associate_subnet_cidr_block=[{"Ipv6CidrBlockAssociation": link}],
    )
    old = Subnet(name="a", vpc=VPC, zone="us-east-1a", cidr=None, ipv6="2001:db8::/64")
    replace(old, ipv6="2001:db8:0:1::/64").update(aws.write_ctx, "subnet-1", old)
    assert aws.writes == [
        ("disassociate_subnet_cidr_block", with_block("Subnets", "associated")),
        ("associate_subnet_cidr_block", with_block("Subnets", "disassociated")),
    ]
    assert aws.last_read == with_block("Subnets", "associated")


def test_a_cidr_block_that_aws_fails_to_associate_fails_its_step_at_once():
    aws = Script(describe_vpcs=[with_block("Vpcs", "failed", StatusMessage="The pool is empty.")])
    with pytest.raises(AwsError, match="The pool is empty"):
        VpcCidrBlock(name="v6", vpc=VPC, cidr=IPV6).wait_until_ready(aws.write_ctx, "link-1")


def test_a_failed_gateway_is_sorted_by_its_failure_code():
    row = {"State": "failed", "FailureCode": "InsufficientFreeAddressesInSubnet"}
    with pytest.raises(AwsError) as raised:
        NAT.wait_until_ready(
            Script(describe_nat_gateways=[{"NatGateways": [row]}]).write_ctx, "nat-1"
        )
    assert raised.value.failure.cause == "capacity"


def test_a_gateway_waits_for_the_elastic_ip_that_a_deleted_nlb_still_has():
    aws = Script(
        describe_addresses=[{"Addresses": [{"AssociationId": "held"}]}, {"Addresses": [{}]}],
        create_nat_gateway=[{"NatGateway": {"NatGatewayId": "nat-1"}}],
    )
    NAT.create(aws.write_ctx)
    assert aws.writes == [("create_nat_gateway", {"Addresses": [{}]})]


def test_a_load_balancers_own_addresses_are_no_elastic_ips():
    rows = [{"AllocationId": "eipalloc-1"}, {"AllocationId": "eipalloc-2", "ServiceManaged": "alb"}]
    aws = Script(describe_addresses=[{"Addresses": rows}])
    assert [found.id for found in ElasticIp.discover(aws.discovery_ctx)] == ["eipalloc-1"]


def test_a_volume_has_grown_when_its_step_is_done():
    aws = Script(describe_volumes=[{"Volumes": [{"Size": size}]} for size in (20, 20, 30)])
    old = Volume(name="etcd", zone="us-east-1a", encrypted=True, size=20, volume_type="gp3")
    replace(old, size=30).update(aws.write_ctx, "vol-1", old)
    assert [operation for operation, _ in aws.writes] == ["modify_volume"]
    assert aws.last_read == {"Volumes": [{"Size": 30}]}


def test_a_new_bucket_is_known_when_its_step_is_done():
    aws = Script(head_bucket=[AwsError("404", "Not Found"), {}])
    Bucket(name="new").wait_until_ready(aws.write_ctx, "new")
    assert (aws.writes, aws.last_read) == ([], {})


def test_a_mixed_instances_policy_reads_back_the_same_in_any_order_and_with_empty_lists():
    sent = {"InstanceRequirements": {"ExcludedInstanceTypes": ["m4.*", "t2.*"]}}
    read = {
        "InstanceRequirements": {"ExcludedInstanceTypes": ["t2.*", "m4.*"], "CpuManufacturers": []}
    }
    assert mixed_instances([sent], {}) == mixed_instances([read], {"DistributionSegments": []})


def test_a_group_waits_for_the_warm_pool_that_an_earlier_run_deleted():
    going = groups(WarmPoolConfiguration={"Status": "PendingDelete"})
    aws = Script(describe_auto_scaling_groups=[going, going, groups()])
    (found,) = AutoscalingGroup.discover(aws.discovery_ctx)
    replace(found.resource, warm_pool=WarmPool(1, None)).update(
        aws.write_ctx, "nodes", found.resource
    )
    assert aws.writes == [("put_warm_pool", groups())]


@pytest.mark.parametrize("gone", [True, False])
def test_a_refused_delete_counts_only_if_the_group_is_gone(gone):
    aws = Script(
        describe_auto_scaling_groups=[groups(), {"AutoScalingGroups": []} if gone else groups()],
        delete_auto_scaling_group=[AwsError("ValidationError", "AutoScalingGroup name not found")],
    )
    live = LiveState(AutoscalingGroup.discover(aws.discovery_ctx), "demo", "us-east-1")
    change = Change("delete", None, live.all[0].resource, live.all[0])
    delete = ApplyContext.of(aws.discovery_ctx, live).delete
    if gone:
        assert delete(aws.write_ctx.aws, change) == "nodes"
    else:
        with pytest.raises(AwsError, match="not found"):
            delete(aws.write_ctx.aws, change)
    assert aws.calls.count("delete_auto_scaling_group") == 1


def test_a_delete_is_not_repeated_on_what_is_no_longer_the_clusters():
    aws = Script(
        describe_auto_scaling_groups=[groups(), groups(Tags=[])],
        delete_auto_scaling_group=[
            AwsError("InternalFailure", "lost", maybe_done=True),
            AwsError("ValidationError", "not found"),
        ],
    )
    live = LiveState(AutoscalingGroup.discover(aws.discovery_ctx), "demo", "us-east-1")
    change = Change("delete", None, live.all[0].resource, live.all[0])
    with pytest.raises(UncertainError):
        ApplyContext.of(aws.discovery_ctx, live).delete(aws.write_ctx.aws, change)
    assert aws.calls[-1] == "describe_auto_scaling_groups"
    assert aws.calls.count("delete_auto_scaling_group") == 2
