"""The emulator launches instances as AWS does. Tests of edits and of failed launches rely on it."""

import pytest
from botocore.exceptions import ClientError

from tests.planner.account.designs import PUBLIC, design
from tests.planner.emulated import QUOTA

NODES = "nodes.demo.k8s.local"
TWO_ZONES = design(
    subnets=[*PUBLIC, {"name": "b", "zone": "us-east-1b", "type": "Public"}],
    nodes={"subnets": ["a", "b"], "minSize": 2, "maxSize": 3},
)


def held(aws):
    return {
        row["InstanceId"]: (
            row["SubnetId"],
            row["IamInstanceProfile"]["Arn"].rpartition("/")[2],
            [group["GroupName"] for group in row["SecurityGroups"]],
        )
        for row in aws.instances(NODES)
    }


def test_instances_are_spread_and_keep_what_they_were_launched_with(aws):
    aws.given(TWO_ZONES)
    a, b = (aws.named("subnets", f"{zone}.demo.k8s.local")["SubnetId"] for zone in "ab")
    before = held(aws)
    assert sorted(before.values()) == sorted((subnet, NODES, [NODES]) for subnet in (a, b))

    aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=NODES, VPCZoneIdentifier=a)
    data = {"ImageId": aws.instances(NODES)[0]["ImageId"], "InstanceType": "t3.large"}
    aws.ec2.create_launch_template_version(LaunchTemplateName=NODES, LaunchTemplateData=data)
    assert held(aws) == before
    (nodes,) = aws.instances(NODES)[0]["SecurityGroups"]
    with pytest.raises(ClientError, match="DependencyViolation"):
        aws.ec2.delete_security_group(GroupId=nodes["GroupId"])
    with pytest.raises(ClientError, match="DependencyViolation"):
        aws.ec2.delete_subnet(SubnetId=b)


def test_a_failed_launch_shows_only_in_the_activities(aws):
    def latest():
        reply = aws.autoscaling.describe_scaling_activities(AutoScalingGroupName=NODES)
        return reply["Activities"][0]

    aws.given(TWO_ZONES)
    aws.fail_launches(QUOTA, "^nodes")
    aws.autoscaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=3)
    assert len(aws.instances(NODES)) == 2
    assert (latest()["StatusCode"], latest()["StatusMessage"]) == ("Failed", QUOTA)
    aws.allow_launches()
    assert (len(aws.instances(NODES)), latest()["StatusCode"]) == (3, "Successful")


def test_a_dry_run_checks_the_launch_template(aws):
    aws.given(TWO_ZONES)
    ask = {"LaunchTemplate": {"LaunchTemplateName": NODES}, "MinCount": 1, "MaxCount": 1}
    with pytest.raises(ClientError, match="DryRunOperation"):
        aws.ec2.run_instances(DryRun=True, **ask)
    aws.ec2.delete_key_pair(KeyName=aws.instances(NODES)[0]["KeyName"])
    with pytest.raises(ClientError, match=r"InvalidKeyPair\.NotFound"):
        aws.ec2.run_instances(DryRun=True, **ask)


def test_a_lower_max_size_lowers_a_desired_capacity_that_was_never_reached(aws):
    aws.given(TWO_ZONES)
    aws.fail_launches(QUOTA)
    aws.autoscaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=3)
    aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=NODES, MaxSize=2)
    assert aws.group(NODES)["DesiredCapacity"] == 2
