"""Faults that are named, with their place, before the first write."""

import pytest

from tests.planner.account.designs import NAME, PRIVATE, PUBLIC, design, in_company_vpc
from tests.planner.emulated import IMAGE, errors

LONG_POLICY = str(
    [
        {"Effect": "Allow", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::b{n}/*"}
        for n in range(200)
    ]
)
LONG_SCRIPT = [{"name": "a.sh", "type": "text/x-shellscript", "content": "#" * 17000}]


def test_all_faults_of_a_design_are_named_at_once(aws):
    aws.iam.create_role(RoleName=f"masters.{NAME}", AssumeRolePolicyDocument="{}")
    text = design(
        configBase="s3://no-such-bucket/demo",
        sshKeyName="no-such-key",
        sshAccess=["pl-0123456789abcdef0"],
        kubernetesApiAccess=[f"192.0.2.{n}/32" for n in range(31)],
        additionalPolicies={"node": LONG_POLICY.replace("'", '"')},
        externalPolicies={"node": ["arn:aws:iam::123456789012:policy/none"]},
        subnets=[
            *PUBLIC,
            {"name": "e", "zone": "us-east-1e", "type": "Public", "cidr": "172.20.64.0/19"},
        ],
        nodes={"image": IMAGE, "machineType": "t4g.medium", "additionalUserData": LONG_SCRIPT},
        groups={
            "lost": {"role": "Node", "subnets": ["a"], "image": "ami-0123456789abcdef0"},
            "odd": {"role": "Node", "subnets": ["a"], "machineType": "t3.mediun"},
            "far": {"role": "Node", "subnets": ["e"]},
            "tagged": {
                "role": "Node",
                "subnets": ["a"],
                "cloudLabels": {f"k{n}": "v" for n in range(45)},
            },
        },
    )
    assert {(finding.code, finding.path) for finding in aws.refused(text)} == {
        ("bucket-not-found", "spec.configBase"),
        ("not-found", "spec.sshKeyName"),
        ("not-found", "spec.externalPolicies.node[0]"),
        ("prefix-list-not-found", "spec.sshAccess[0]"),
        ("too-many-rules", "spec.kubernetesApiAccess"),
        ("policy-too-long", "spec.additionalPolicies.node"),
        ("image-architecture", "spec.image"),
        ("image-not-found", "spec.image"),
        ("user-data-too-long", "spec.additionalUserData"),
        ("unknown-machine-type", "spec.machineType"),
        ("machine-type-not-in-zone", "spec.machineType"),
        ("too-many-tags", "spec.cloudLabels"),
        ("name-taken", "spec.role"),
    }


def test_a_fixed_field_is_refused_with_the_value_that_it_has(aws):
    aws.given(design())
    (finding,) = aws.refused(design(subnets=[PUBLIC[0] | {"cidr": "172.20.64.0/19"}]))
    assert (finding.code, finding.path) == ("fixed-field", "spec.subnets[0].cidr")
    assert [edit.value for edit in finding.edits] == ["172.20.32.0/19"]

    own_vpc = aws.named("vpcs", NAME)["VpcId"]
    assert "own-resource-named-by-id" in [f.code for f in aws.refused(design(networkID=own_vpc))]
    other = design("other.k8s.local", configBase=f"s3://state/{NAME}")
    assert [f.code for f in aws.refused(other, destroy=True)] == ["records-of-another-cluster"]
    elsewhere = design(subnets=[PUBLIC[0] | {"zone": "eu-west-1a"}], configBase=None)
    assert [f.code for f in aws.refused(elsewhere, destroy=True)] == ["name-used-in-another-region"]


def test_an_existing_network_must_be_what_the_manifest_says(aws):
    ids = aws.company_vpc()
    swapped = ids | {"inner": ids["outer"], "outer": ids["inner"]}
    assert errors(aws.plan(in_company_vpc(swapped))) == [
        ("subnet-not-public", "spec.subnets[1].id")
    ]

    bare = aws.ec2.create_vpc(CidrBlock="172.20.0.0/16")["Vpc"]["VpcId"]
    text = design(networkID=bare, subnets=[PRIVATE[0] | {"egress": ids["nat"]}, PRIVATE[1]])
    assert set(errors(aws.plan(text))) == {
        ("no-internet-gateway", "spec.networkID"),
        ("in-another-vpc", "spec.subnets[0].egress"),
    }
    assert ("vpc-not-found", "spec.networkID") in errors(
        aws.plan(design(networkID="vpc-0123456789abcdef0"))
    )


def test_a_vpc_of_another_account_is_used_without_tagging_it(aws):
    ids = aws.company_vpc()

    def as_guest(service, operation, send):
        reply = send()
        for vpc in reply["Vpcs"] if operation == "describe_vpcs" else ():
            vpc["OwnerId"] = "111122223333"
        return reply

    aws.intercept = as_guest
    plan = aws.apply(in_company_vpc(ids))
    assert "vpc-of-another-account" in [finding.code for finding in plan.findings]
    assert [item for item in plan.changes if item.ownership == "shared"] == []
    new_subnet = in_company_vpc(ids, subnets=[PUBLIC[0] | {"cidr": "10.8.64.0/20"}])
    assert ("subnet-in-foreign-vpc", "spec.subnets[0]") in errors(aws.plan(new_subnet))


@pytest.mark.parametrize("record_type", ["A", "CNAME"])
def test_someone_elses_record_is_never_overwritten(aws, record_type):
    assert errors(aws.plan(design("demo.example.com"))) == [
        ("hosted-zone-not-found", "spec.dnsZone")
    ]
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="z")["HostedZone"][
        "Id"
    ]
    value = "192.0.2.1" if record_type == "A" else "example.org"
    record = {
        "Name": "api.demo.example.com.",
        "Type": record_type,
        "TTL": 60,
        "ResourceRecords": [{"Value": value}],
    }
    batch = {"Changes": [{"Action": "CREATE", "ResourceRecordSet": record}]}
    aws.route53.change_resource_record_sets(HostedZoneId=zone, ChangeBatch=batch)
    assert [finding.code for finding in aws.refused(design("demo.example.com"))] == ["name-taken"]


def test_too_few_elastic_ips_are_a_warning(aws):
    for _ in range(5):
        aws.ec2.allocate_address(Domain="vpc")
    plan = aws.plan(design(subnets=PRIVATE))
    assert plan.errors == ()
    assert "address-quota" in [finding.code for finding in plan.findings]


def test_what_a_manifest_names_must_be_usable_from_its_vpc(aws):
    ids, ec2 = aws.company_vpc(), aws.ec2
    transit = ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"]
    elsewhere = ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1)["Instances"][0]
    by_address = aws.elbv2.create_target_group(
        Name="pods", Protocol="TCP", Port=80, VpcId=ids["vpc"], TargetType="ip"
    )["TargetGroups"][0]["TargetGroupArn"]
    (taken,) = (address["AllocationId"] for address in ec2.describe_addresses()["Addresses"])
    routes = [
        {"cidr": "10.9.0.0/16", "target": elsewhere["InstanceId"]},
        {"cidr": "pl-0123456789abcdef0", "target": ids["nat"]},
    ]
    text = in_company_vpc(
        ids,
        subnets=[
            PRIVATE[0] | {"cidr": "10.8.64.0/20", "egress": transit, "additionalRoutes": routes},
            {"name": "outer", "zone": "us-east-1a", "type": "Utility", "id": ids["outer"]},
        ],
        api={"loadBalancer": {"subnets": [{"name": "outer", "allocationId": taken}]}},
        nodes={
            "externalLoadBalancers": [{"targetGroupArn": by_address}],
            "volumes": [{"device": "/dev/sda1", "size": 8}],
        },
        groups={"old": {"role": "Node", "subnets": ["a"], "image": "example.com/k8s-1.4"}},
    )
    of_the_transit = ("target-out-of-reach", "spec.subnets[0].egress")
    assert set(errors(aws.plan(text))) == {
        of_the_transit,
        ("target-out-of-reach", "spec.subnets[0].additionalRoutes[0].target"),
        ("prefix-list-not-found", "spec.subnets[0].additionalRoutes[1].cidr"),
        ("address-in-use", "spec.api.loadBalancer.subnets[0].allocationId"),
        ("target-group-type", "spec.externalLoadBalancers[0].targetGroupArn"),
        ("invalid-device", "spec.volumes[0].device"),
        ("image-not-found", "spec.image"),
    }
    ec2.create_transit_gateway_vpc_attachment(
        TransitGatewayId=transit, VpcId=ids["vpc"], SubnetIds=[ids["inner"]]
    )
    assert of_the_transit not in errors(aws.plan(text))
