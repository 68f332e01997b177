"""A destroy takes what the cluster owns, and nothing else."""

import random

import pytest

from planner import api
from planner.aws.reader import tag_list, tag_map
from tests.planner.account.designs import BASTION, NAME, PRIVATE, design, in_company_vpc
from tests.planner.emulated import REGION, changed

OWNED = {f"kubernetes.io/cluster/{NAME}": "owned"}


def tagged(resource_type, tags):
    return [{"ResourceType": resource_type, "Tags": tag_list(tags)}]


@pytest.mark.parametrize("seed", [1, 2])
def test_neighbours_with_look_alike_names_and_tags_are_unchanged(aws, seed):
    dice, ids = random.Random(seed), aws.company_vpc()
    alike = [f"eu.{NAME}", f"{NAME}-2.k8s.local", f"x{NAME}"]
    neighbour = in_company_vpc(ids, dice.choice(alike))
    aws.apply(neighbour)
    marks = [
        ("KubernetesCluster", NAME),
        ("Name", NAME),
        ("sheerplan/name", f"a.{NAME}"),
        ("sheerplan/managed", "true"),
        (f"kubernetes.io/cluster/{NAME}", "shared"),
        *((f"kubernetes.io/cluster/{other}", "shared") for other in alike),
    ]
    for n in range(4):
        tags = [dict(dice.sample(marks, dice.randint(2, 5))) for _ in range(4)]
        aws.ec2.allocate_address(Domain="vpc", TagSpecifications=tagged("elastic-ip", tags[0]))
        aws.ec2.create_route_table(
            VpcId=ids["vpc"], TagSpecifications=tagged("route-table", tags[1])
        )
        aws.ec2.create_volume(
            AvailabilityZone="us-east-1a", Size=1, TagSpecifications=tagged("volume", tags[2])
        )
        aws.iam.create_role(
            RoleName=f"nodes.{NAME}{n}", AssumeRolePolicyDocument="{}", Tags=tag_list(tags[3])
        )
    before = aws.everything()

    aws.apply(in_company_vpc(ids))
    plan = aws.destroy(in_company_vpc(ids))
    assert {item.action for item in plan.changes if item.ownership == "shared"} == {"update"}
    assert {ids["vpc"], ids["inner"], ids["outer"]} <= {kept.id for kept in plan.kept}
    assert aws.everything() == before
    assert aws.plan(neighbour).changes == ()


def test_a_cluster_in_this_ones_vpc_stops_the_destroy_by_name(aws):
    host = design(subnets=PRIVATE)
    aws.given(host)
    ids = {"vpc": aws.named("vpcs", NAME)["VpcId"]}
    for key, name in (("inner", "a"), ("outer", "utility-a")):
        ids[key] = aws.named("subnets", f"{name}.{NAME}")["SubnetId"]
    guest = in_company_vpc(ids, "guest.k8s.local", networkCIDR="172.20.0.0/16")
    aws.apply(guest)
    (finding,) = aws.refused(host, destroy=True)
    assert "guest.k8s.local" in finding.message
    aws.destroy(guest)

    database = aws.ec2.create_network_interface(SubnetId=ids["inner"], Description="database")
    interface = database["NetworkInterface"]["NetworkInterfaceId"]
    assert [other.id for other in aws.plan(host, destroy=True).in_the_way] == [interface]
    aws.ec2.delete_network_interface(NetworkInterfaceId=interface)
    aws.destroy(host)


def test_what_controllers_created_is_left_by_plans_and_listed_by_a_destroy(aws):
    before = aws.everything()
    aws.given(design())
    vpc, subnet = aws.named("vpcs", NAME)["VpcId"], aws.named("subnets", f"a.{NAME}")["SubnetId"]
    claim = {
        "kubernetes.io/created-for/pvc/namespace": "shop",
        "kubernetes.io/created-for/pvc/name": "db",
    }
    aws.ec2.create_volume(
        AvailabilityZone="us-east-1a", Size=7, TagSpecifications=tagged("volume", OWNED | claim)
    )
    group = aws.ec2.create_security_group(
        GroupName="k8s-elb-a1",
        Description="web",
        VpcId=vpc,
        TagSpecifications=tagged("security-group", OWNED),
    )["GroupId"]
    aws.ec2.authorize_security_group_ingress(
        GroupId=aws.named("security_groups", f"nodes.{NAME}")["GroupId"],
        IpPermissions=[{"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group}]}],
    )
    service = tag_list(OWNED | {"kubernetes.io/service-name": "shop/web"})
    aws.elbv2.create_load_balancer(Name="a1", Type="network", Subnets=[subnet], Tags=service)
    of_node = {"node.k8s.amazonaws.com/instance_id": "i-0123456789abcdef0"}
    cni = tagged("network-interface", {"cluster.k8s.amazonaws.com/name": NAME} | of_node)
    aws.ec2.create_network_interface(SubnetId=subnet, TagSpecifications=cni)

    plan = aws.plan(design())
    assert (plan.errors, plan.changes) == ((), ())
    losses = [
        r.text
        for item in aws.destroy(design()).changes
        for r in item.risks
        if r.topic == "data loss"
    ]
    assert any("shop/db" in text for text in losses)
    assert any("etcd" in text for text in losses)
    assert aws.everything() == before


def test_a_neighbours_rule_about_a_controllers_group_is_not_the_clusters(aws):
    vpc = aws.company_vpc()
    theirs, service = (
        aws.ec2.create_security_group(GroupName=name, Description="d", VpcId=vpc["vpc"])["GroupId"]
        for name in ("database", "k8s-elb-a1")
    )
    aws.tag(service, **OWNED)
    rule = {"FromPort": 5432, "ToPort": 5432, "UserIdGroupPairs": [{"GroupId": service}]}
    aws.ec2.authorize_security_group_ingress(
        GroupId=theirs, IpPermissions=[rule | {"IpProtocol": "tcp"}]
    )
    (finding,) = aws.refused(in_company_vpc(vpc), destroy=True)
    assert (finding.code, theirs in finding.message) == ("in-the-way", True)


def test_a_shared_security_group_keeps_its_own_rules(aws):
    ids = aws.company_vpc()
    group = aws.ec2.create_security_group(GroupName="ops", Description="ops", VpcId=ids["vpc"])[
        "GroupId"
    ]
    for source in ("198.51.100.0/24", "192.0.2.0/24"):  # the manifest asks for the first as well
        aws.ec2.authorize_security_group_ingress(
            GroupId=group, IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp=source
        )
    text = in_company_vpc(
        ids, nodes={"securityGroupOverride": group}, sshAccess=["198.51.100.0/24", "10.0.0.0/8"]
    )
    aws.given(text)
    assert aws.sources_of(group, 22) == {"198.51.100.0/24", "192.0.2.0/24", "10.0.0.0/8"}
    aws.destroy(text)
    assert aws.sources_of(group, 22) == {"198.51.100.0/24", "192.0.2.0/24"}


def test_a_record_that_was_pointed_elsewhere_outlives_the_cluster(aws):
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="z")["HostedZone"][
        "Id"
    ]
    aws.given(design("demo.example.com"))
    record = {
        "Name": "api.demo.example.com.",
        "Type": "A",
        "TTL": 60,
        "ResourceRecords": [{"Value": "192.0.2.1"}],
    }
    batch = {"Changes": [{"Action": "UPSERT", "ResourceRecordSet": record}]}
    aws.route53.change_resource_record_sets(HostedZoneId=zone, ChangeBatch=batch)
    aws.destroy(design("demo.example.com"))
    assert record in aws.route53.list_resource_record_sets(HostedZoneId=zone)["ResourceRecordSets"]


def test_a_cluster_of_another_tool_is_compared_without_tool_specifics_and_never_written(aws):
    text = design(subnets=PRIVATE, groups=BASTION)
    aws.given(text)
    nodes = aws.named("security_groups", f"nodes.{NAME}")["GroupId"]
    aws.ec2.authorize_security_group_ingress(
        GroupId=nodes, IpProtocol="tcp", FromPort=3988, ToPort=3988, CidrIp="172.20.0.0/16"
    )
    etcd = OWNED | {"Name": f"a.etcd-events.{NAME}", "k8s.io/etcd/events": "a/a"}
    aws.ec2.create_volume(
        AvailabilityZone="us-east-1a", Size=20, TagSpecifications=tagged("volume", etcd)
    )

    def as_kops_would_tag(service, operation, send):
        def strip(value):
            if isinstance(value, list):
                ours = [
                    v
                    for v in value
                    if isinstance(v, dict) and v.get("Key", "").startswith("sheerplan/")
                ]
                return [strip(item) for item in value if item not in ours]
            return {k: strip(v) for k, v in value.items()} if isinstance(value, dict) else value

        return strip(send())

    aws.intercept = as_kops_would_tag
    plan = aws.plan(text)
    assert (plan.observed, plan.changes) == (True, ())
    edit = design(subnets=PRIVATE, groups=BASTION, nodes={"maxSize": 9})
    assert changed(aws.plan(edit)) == {("update", f"AutoscalingGroup/nodes.{NAME}")}
    for destroy in (False, True):
        assert [f.code for f in aws.refused(edit, destroy=destroy)] == ["built-by-another-tool"]


def test_a_scan_says_what_a_destroy_would_delete_and_which_tags_disagree(aws):
    ids = aws.company_vpc()
    aws.given(in_company_vpc(ids))
    aws.tag(ids["inner"], KubernetesCluster=NAME)
    inventory = api.scan(aws.access, REGION)
    resources = {resource.id: resource for resource in inventory.tagged}
    assert [claim.deleted_by_destroy for claim in resources[ids["inner"]].claims] == [False]
    assert "says shared" in resources[ids["inner"]].conflicts[0]
    assert [claim.deleted_by_destroy for claim in resources[f"nodes.{NAME}"].claims] == [True]
    assert {s.id: s.public for s in inventory.vpc(ids["vpc"]).subnets} == {
        ids["outer"]: True,
        ids["inner"]: False,
    }
    assert tag_map(aws.ec2.describe_vpcs(VpcIds=[ids["vpc"]])["Vpcs"][0].get("Tags")) == {}
