"""What is read before a delete, and what is confirmed, doesn't depend on where it is drawn."""

from planner import api
from planner.kinds import KINDS
from tests.planner.account.designs import NAME, PRIVATE, PUBLIC, design
from tests.planner.emulated import sources

SPARE = {"name": "b", "zone": "us-east-1b", "type": "Public", "cidr": "172.20.64.0/19"}


def test_dependents_are_read_only_before_a_delete_that_they_could_block(aws, monkeypatch):
    text = design(subnets=[*PUBLIC, SPARE])
    aws.given(text)
    subnet = aws.named("subnets", f"b.{NAME}")["SubnetId"]
    interface = aws.ec2.create_network_interface(SubnetId=subnet)["NetworkInterface"]
    for kind in KINDS:
        monkeypatch.setattr(kind, "area", "storage")

    assert interface["NetworkInterfaceId"] in {one.id for one in aws.plan(design()).in_the_way}

    aws.calls.clear()
    without_key = aws.plan(design(subnets=[*PUBLIC, SPARE], key=None))
    assert ("delete", "KeyPair") in {(item.action, item.kind) for item in without_key.changes}
    assert ("ec2", "describe_network_interfaces") not in aws.calls


def test_only_parts_of_a_deleted_resource_are_deleted_with_it(aws, monkeypatch):
    text = design(subnets=PRIVATE, additionalNetworkCIDRs=["172.21.0.0/16"])
    aws.given(text)
    for kind in KINDS:
        monkeypatch.setattr(kind, "area", "part")

    changes = aws.plan(text, destroy=True).changes
    alone = {item.kind for item in changes if not item.deleted_with}
    assert alone >= {"Vpc", "Subnet", "NatGateway", "ElasticIp", "Volume", "Pki", "Role"}
    assert not alone & {"Route", "Listener", "RolePolicy", "LaunchTemplate", "VpcRange"}
    by_address = {item.address: item.deleted_with for item in changes}
    assert by_address[f"LaunchTemplate/nodes.{NAME}"] == f"AutoscalingGroup/nodes.{NAME}"

    (cidr,) = (
        item for item in aws.plan(design(subnets=PRIVATE)).changes if item.kind == "VpcRange"
    )
    assert (cidr.action, cidr.parent, cidr.deleted_with) == ("delete", f"Vpc/{NAME}", None)


def test_the_digest_ignores_what_an_item_is_deleted_with():
    plan = api.check(sources(design()))
    marked = tuple(item.model_copy(update={"deleted_with": "Vpc/a"}) for item in plan.resources)
    assert plan.changes
    assert plan.model_copy(update={"resources": marked}).digest == plan.digest
