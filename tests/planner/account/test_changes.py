"""Building a cluster, and changing it."""

import base64
import gzip
from email import message_from_bytes

from planner import api
from planner.aws.reader import tag_map
from tests.planner.account.designs import BASTION, NAME, PRIVATE, PUBLIC, design
from tests.planner.emulated import ARM_IMAGE, IMAGE, changed, sources

NODES = f"nodes.{NAME}"


def template_data(aws, name=NODES):
    reply = aws.ec2.describe_launch_template_versions(LaunchTemplateName=name, Versions=["$Latest"])
    return reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]


def test_size_and_sources_change_exactly_those_fields(aws):
    aws.given(design())
    aws.autoscaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=2)
    plan = aws.apply(design(nodes={"maxSize": 5}, sshAccess=["2001:db8::/32"]))
    fields = {item.address: [field.name for field in item.fields] for item in plan.changes}
    assert fields == {
        f"AutoscalingGroup/{NODES}": ["max_size"],
        f"SecurityGroupRules/{NODES}": ["ingress"],
        f"SecurityGroupRules/masters.{NAME}": ["ingress"],
    }
    opens = f"Opens port 22 to 2001:db8::/32 on {NODES}."
    assert any(risk.text.startswith(opens) for risk in plan.risks)
    assert [aws.group(NODES)[key] for key in ("DesiredCapacity", "MaxSize")] == [2, 5]
    assert aws.sources_of(aws.named("security_groups", NODES)["GroupId"], 22) == {"2001:db8::/32"}

    aws.calls.clear()
    assert aws.run(design(nodes={"maxSize": 5}, sshAccess=["2001:db8::/32"])).state == "done"
    assert aws.writes == []


def test_a_bastion_comes_and_goes(aws):
    aws.given(design(subnets=PRIVATE))
    before = aws.everything()
    nodes = aws.named("security_groups", NODES)["GroupId"]
    plan = aws.apply(design(subnets=PRIVATE, groups=BASTION))
    assert aws.sources_of(nodes, 22) == {aws.named("security_groups", f"bastion.{NAME}")["GroupId"]}
    assert plan.endpoints.ssh.startswith("bastion-demo-k8s-local-")
    aws.apply(design(subnets=PRIVATE))
    assert aws.sources_of(nodes, 22) == {"198.51.100.0/24"}
    kept = {key for key in aws.everything() if key[0] != "security_group_rules"}
    assert kept == {key for key in before if key[0] != "security_group_rules"}


def test_an_internal_nlb_replaces_a_public_one_and_takes_its_record(aws):
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="z")["HostedZone"][
        "Id"
    ]
    name = "demo.example.com"
    aws.apply(design(name, subnets=PRIVATE))
    plan = aws.apply(design(name, subnets=PRIVATE, api={"loadBalancer": {"type": "Internal"}}))
    assert {
        ("replace", f"LoadBalancer/api.{name}"),
        ("replace", f"Listener/api.{name}:443"),
    } <= changed(plan)
    (balancer,) = aws.elbv2.describe_load_balancers()["LoadBalancers"]
    assert balancer["Scheme"] == "internal"
    records = aws.route53.list_resource_record_sets(HostedZoneId=zone)["ResourceRecordSets"]
    assert [r["AliasTarget"]["DNSName"] for r in records if r["Type"] == "A"] == [
        balancer["DNSName"]
    ]


def test_labels_that_leave_the_manifest_leave_the_account_and_other_users_stay(aws):
    aws.apply(
        design(cloudLabels={"team": "a", "gone": "x"}, nodes={"cloudLabels": {"tier": "web"}})
    )
    vpc = aws.named("vpcs", NAME)["VpcId"]
    aws.tag(vpc, tier="by-hand", Name="renamed in the console")
    plan = aws.apply(design(cloudLabels={"team": "b"}))
    assert {action for action, address in changed(plan) if not address.startswith("Stored")} <= {
        "update"
    }
    tags = tag_map(aws.named("vpcs", NAME)["Tags"])
    assert (tags["team"], tags["tier"], "gone" in tags) == ("b", "by-hand", False)
    assert "tier" not in tag_map(aws.group(NODES)["Tags"])


def test_routes_and_policies_that_others_added_stay_until_their_parent_is_deleted(aws):
    text = design()
    before = aws.everything()
    aws.given(text)
    table = aws.named("route_tables", NAME)["RouteTableId"]
    gateway = aws.named("internet_gateways", NAME)["InternetGatewayId"]
    aws.ec2.create_route(RouteTableId=table, DestinationCidrBlock="192.0.2.0/24", GatewayId=gateway)
    document = (
        '{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"*","Resource":"*"}]}'
    )
    aws.iam.put_role_policy(RoleName=NODES, PolicyName="by-hand", PolicyDocument=document)
    assert aws.plan(text).changes == ()
    assert ("delete", f"RolePolicy/by-hand of {NODES}") in changed(aws.destroy(text))
    assert aws.everything() == before


def test_group_settings_reach_aws_and_can_be_taken_back(aws):
    script = "#!/bin/sh\necho 'é' --sheerplan-part\n"
    settings = {
        "mixedInstancesPolicy": {"instances": ["m5.large", "m5.xlarge"], "onDemandAboveBase": 20},
        "maxPrice": "0.120",
        "maxInstanceLifetime": "48h",
        "suspendProcesses": ["AZRebalance"],
        "instanceProtection": True,
        "volumes": [{"device": "/dev/xvdd", "size": 30, "type": "gp2"}],
        "additionalUserData": [{"name": "a.sh", "type": "text/x-shellscript", "content": script}],
        "compressUserData": True,
    }
    aws.apply(design(nodes=settings))
    group, data = aws.group(NODES), template_data(aws)
    spread = group["MixedInstancesPolicy"]["InstancesDistribution"]
    assert (spread["SpotMaxPrice"], spread["OnDemandPercentageAboveBaseCapacity"]) == ("0.12", 20)
    disks = {disk["DeviceName"]: disk["Ebs"] for disk in data["BlockDeviceMappings"]}
    assert (disks["/dev/sda1"]["Iops"], "Iops" in disks["/dev/xvdd"]) == (3000, False)
    parts = message_from_bytes(gzip.decompress(base64.b64decode(data["UserData"]))).get_payload()
    assert script in [part.get_payload(decode=True).decode() for part in parts]

    aws.apply(design())
    group = aws.group(NODES)
    assert (group["SuspendedProcesses"], group.get("MixedInstancesPolicy")) == ([], None)


def test_a_built_group_keeps_its_image_unless_its_architecture_changes(aws):
    older = "ami-0a2404000000a0001"
    aws.apply(design(nodes={"image": older}))
    assert template_data(aws, f"cp.masters.{NAME}")["ImageId"] == IMAGE
    assert aws.plan(design()).changes == ()
    aws.apply(design(nodes={"machineType": "t4g.medium"}))
    assert template_data(aws)["ImageId"] == ARM_IMAGE


def test_subnets_without_cidrs_never_move(aws):
    def subnets(*zones):
        return [
            {"name": zone, "zone": f"us-east-1{zone}", "type": "Private", "egress": "External"}
            for zone in zones
        ]

    internal = {"loadBalancer": {"type": "Internal"}}
    first = aws.apply(design(subnets=subnets("a", "c", "d"), api=internal))
    later = aws.apply(design(subnets=subnets("a", "b", "c", "d"), api=internal))
    assert {s.cidr for s in first.subnets} < {s.cidr for s in later.subnets}


def test_without_a_config_base_a_bucket_is_created_and_outlives_the_cluster(aws):
    text, bucket = design(configBase=None), "sheerplan-123456789012-us-east-1"
    assert ("create", f"Bucket/{bucket}") in changed(aws.apply(text))
    assert bucket in [kept.name for kept in aws.destroy(text).kept]
    assert aws.s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 0


def test_drift_is_told_from_an_edit(aws):
    applied = aws.given(design())
    nodes = aws.named("security_groups", NODES)["GroupId"]
    aws.ec2.authorize_security_group_ingress(
        GroupId=nodes, IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp="0.0.0.0/0"
    )
    plan = aws.plan(design(nodes={"maxSize": 3}))
    explained = api.explain(plan, applied)
    assert {item.kind: item.drift for item in explained.changes} == {
        "SecurityGroupRules": True,
        "AutoscalingGroup": False,
    }
    assert (
        explained.digest
        == plan.digest
        == api.Plan.model_validate_json(plan.model_dump_json()).digest
    )
    adopted = aws.plan(design(sshAccess=["198.51.100.0/24", "0.0.0.0/0", "192.0.2.0/24"]))
    assert [item.drift for item in api.explain(adopted, applied).changes] == [False, False]


def test_a_new_default_is_told_from_an_edit_and_from_drift(aws):
    applied = aws.given(design())
    # As if an earlier release had built the group with another maximum from the same manifest.
    [group] = (i for i in applied.resources if i.kind == "AutoscalingGroup" and i.name == NODES)
    aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=NODES, MaxSize=9)
    older = group.model_copy(update={"values": group.values | {"max_size": 9}})
    resources = tuple(older if item is group else item for item in applied.resources)
    earlier = applied.model_copy(update={"resources": resources})

    def marks(*plans):
        return {i.kind: (i.new_default, i.drift) for i in api.explain(*plans).changes}

    checked = aws.plan(design())
    assert marks(checked, applied) == {"AutoscalingGroup": (False, True)}
    assert marks(checked, earlier) == {"AutoscalingGroup": (True, False)}
    assert marks(aws.plan(design(nodes={"machineType": "c5.large"})), earlier, checked) == {
        "AutoscalingGroup": (True, False),
        "LaunchTemplate": (False, False),
    }


def test_check_previews_every_resource_with_no_dangling_edge():
    plan = api.check(
        sources(design(subnets=[*PRIVATE, PUBLIC[0] | {"name": "p", "cidr": None}], groups=BASTION))
    )
    addresses = {item.address for item in plan.resources}
    assert plan.errors == ()
    assert {"NatGateway/us-east-1a.demo.k8s.local", f"LoadBalancer/bastion.{NAME}"} <= addresses
    assert {need for item in plan.resources for need in item.needs} <= addresses


def test_another_key_for_a_built_etcd_volume_is_reported(aws):
    def with_key(key):
        member = {"name": "a", "instanceGroup": "cp", "kmsKeyId": key}
        return design(etcdClusters=[{"name": "main", "etcdMembers": [member]}])

    made_with, other = (aws.kms.create_key()["KeyMetadata"]["KeyId"] for _ in range(2))
    aws.apply(with_key(made_with))
    for key in (made_with, other):
        codes = [finding.code for finding in aws.plan(with_key(key)).findings]
        assert ("volume-key-fixed" in codes) == (key == other)
