"""Edits that hand a subnet, an address or a zone over, in the order that AWS demands."""

import pytest

from planner.aws.errors import AwsError
from planner.engine.diff import Change
from planner.engine.order import StepId, order
from planner.kinds.ec2.gateways import ElasticIp, NatGateway
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.elb.load_balancers import FixedAddress, LoadBalancer
from tests.planner.account.designs import PRIVATE, design, in_company_vpc, private_zone
from tests.planner.emulated import downtime

NAME = "demo.example.com"
PRIVATE_DNS = {"dns": {"type": "Private"}}


def balanced_in(*names):
    subnets = [
        {"name": name, "zone": f"us-east-1{name[0]}", "type": "Public"}
        for name in ("a", "a2", "b", "b2")
    ]
    chosen = {"type": "Public", "subnets": [{"name": name} for name in names]}
    return design(subnets=subnets, api={"loadBalancer": chosen})


def test_an_nlb_swaps_a_zones_subnet_only_while_another_zone_serves(aws, tamper):
    aws.apply(balanced_in("a"))
    (finding,) = aws.refused(balanced_in("a2"))
    assert (finding.code, finding.path) == ("only-subnet-swapped", "spec.api.loadBalancer.subnets")

    names = {
        aws.named("subnets", f"{n}.demo.k8s.local")["SubnetId"]: n for n in ("a", "a2", "b", "b2")
    }
    stages, refused = ["a"], set()

    def as_aws(operation, params, send):
        if operation != "set_subnets":
            return send()
        now, stage = (
            stages[-1].split(),
            sorted(names[row["SubnetId"]] for row in params["SubnetMappings"]),
        )
        added = set(stage) - set(now)
        if any(new[0] == old[0] for new in added for old in now):
            raise AwsError("ValidationError", "Remove the zone's subnet first.")
        if added and (*stages,) not in refused:
            refused.add((*stages,))
            raise AwsError("ValidationError", "The zone's subnet is still being removed.")
        stages.append(" ".join(stage))
        return send()

    tamper(as_aws)
    aws.apply(balanced_in("a2", "b"))
    assert stages == ["a", "a b", "b", "a2 b"]
    aws.apply(balanced_in("a", "b2"))
    assert stages[4:] == ["b", "a b", "a", "a b2"]


def test_a_shared_elastic_ip_moves_to_another_zones_gateway(aws):
    address = aws.ec2.allocate_address(Domain="vpc")["AllocationId"]

    def text(a, b):
        zone_b = [
            {"name": "b", "zone": "us-east-1b", "type": "Private", "egress": b},
            {"name": "utility-b", "zone": "us-east-1b", "type": "Utility"},
        ]
        return design(subnets=[PRIVATE[0] | {"egress": a}, PRIVATE[1], *zone_b])

    aws.apply(text(address, "External"))
    aws.calls.clear()
    aws.apply(text("External", address))
    gateways = [operation for _, operation in aws.writes if operation.endswith("_nat_gateway")]
    assert gateways == ["delete_nat_gateway", "create_nat_gateway"]
    gateway = aws.named("nat_gateways", "us-east-1b.demo.k8s.local")
    assert gateway["NatGatewayAddresses"][0]["AllocationId"] == address


def gateway(name, address):
    return NatGateway(name=name, subnet=Subnet.with_id(name), elastic_ip=ElasticIp.with_id(address))


def balancer(name, address):
    fixed = frozenset([FixedAddress(Subnet.with_id(name), address)])
    none = frozenset()
    return LoadBalancer(
        name=name,
        aws_name=name,
        scheme="",
        subnets=none,
        security_groups=none,
        fixed_addresses=fixed,
    )


@pytest.mark.parametrize("other", [gateway, balancer])
def test_resources_that_swap_elastic_ips_are_both_deleted_before_either_is_created(other):
    changes = [
        Change("replace", gateway("a", "eipalloc-2"), gateway("a", "eipalloc-1")),
        Change("replace", other("b", "eipalloc-1"), other("b", "eipalloc-2")),
    ]
    before, deletes = order(changes), {StepId("delete", change.address) for change in changes}
    assert all(deletes <= before[StepId("put", change.address)] for change in changes)
    assert not any(step.verb == "put" for delete in deletes for step in before[delete])


def test_a_cluster_leaves_one_private_zone_before_it_joins_another_of_the_same_name(aws):
    first, second = private_zone(aws), private_zone(aws)
    aws.apply(design(NAME, topology=PRIVATE_DNS, dnsZone=first))
    aws.calls.clear()
    plan = aws.apply(design(NAME, topology=PRIVATE_DNS, dnsZone=second))
    links = [operation for _, operation in aws.writes if operation.endswith("_hosted_zone")]
    assert links == ["disassociate_vpc_from_hosted_zone", "associate_vpc_with_hosted_zone"]
    assert any(first in risk.text for item in plan.changes for risk in item.risks)

    its_first_vpc = aws.route53.get_hosted_zone(Id=second)["VPCs"][0]
    aws.route53.disassociate_vpc_from_hosted_zone(HostedZoneId=second, VPC=its_first_vpc)
    (finding,) = aws.refused(design(NAME, topology=PRIVATE_DNS, dnsZone=first))
    assert (finding.code, "must keep one VPC" in finding.message) == ("zone-name-taken", True)


def test_a_zone_that_someone_else_gave_the_vpc_blocks_another_of_the_same_name(aws):
    ids = aws.company_vpc()
    theirs, other = private_zone(aws, ids["vpc"]), private_zone(aws)
    (finding,) = aws.refused(in_company_vpc(ids, NAME, topology=PRIVATE_DNS, dnsZone=other))
    assert (finding.code, finding.edits[0].value) == ("zone-name-taken", theirs)


def with_address(allocation):
    chosen = {"type": "Public", "subnets": [{"name": "a", "allocationId": allocation}]}
    return {"loadBalancer": chosen}


def test_a_load_balancer_waits_until_its_elastic_ip_is_free(aws):
    address, looks = aws.ec2.allocate_address(Domain="vpc")["AllocationId"], []

    def held_by_a_deleted_one(service, operation, send):
        assert operation != "create_load_balancer" or len(looks) > 2
        reply = send()
        if operation == "describe_addresses" and ("ec2", "create_vpc") in aws.writes:
            looks.append(reply)
            reply["Addresses"][0] |= {"AssociationId": "eipassoc-1"} if len(looks) <= 2 else {}
        return reply

    aws.intercept = held_by_a_deleted_one
    assert aws.run(design(api=with_address(address))).state == "done"


def test_a_load_balancer_that_leaves_a_subnet_is_downtime(aws):
    aws.given(balanced_in("a"))
    assert downtime(aws.plan(balanced_in("a", "b"))) == []
    (risk,) = downtime(aws.plan(balanced_in("a2", "b")))
    assert "leaves a.demo.k8s.local" in risk
