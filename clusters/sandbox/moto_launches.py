"""Makes moto launch an Auto Scaling group's instances as AWS does, and fail to as AWS does.

An instance keeps the subnet, security groups and instance profile that it was launched with. A
failed launch raises no error: it shows only in DescribeScalingActivities.
"""

import re
import uuid
from collections import Counter
from dataclasses import dataclass
from typing import Any

from moto.autoscaling.models import FakeAutoScalingGroup
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.core.utils import utcnow
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models import EC2Backend
from moto.ec2.responses.instances import InstanceResponse
from moto.iam.models import iam_backends

from clusters.sandbox.patching import Method, around

LAUNCHING = "Launching a new EC2 instance"
MAX_ACTIVITIES = 100  # of one group


@dataclass
class Fault:
    """Launches that fail for a reason outside the launch template, such as a quota."""

    message: str
    groups: str = ""  # a regular expression, searched for in the group's name
    status: str = "Failed"  # or "Cancelled", for an instance that stopped while it started


def set_fault(scaling: Any, fault: Fault | None) -> None:
    """Every group then tries again to launch what it lacks, as AWS would in time."""
    scaling.launch_fault = fault
    for group in scaling.autoscaling_groups.values():
        if len(group.active_instances()) < group.desired_capacity:
            group.set_desired_capacity(group.desired_capacity)


@around(FakeAutoScalingGroup, "replace_autoscaling_group_instances")
def launch_one_by_one(group: Any, launch: Method, count: int, tags: dict[str, str]) -> None:
    """moto puts all instances in the first subnet, without the template's instance profile."""
    subnets, ec2 = group.vpc_zone_identifier, group.ec2_backend
    if not (subnets and group.ec2_launch_template):
        return launch(group, count, tags)  # type: ignore[no-any-return]
    data = group.ec2_launch_template.get_version(group.launch_template_version).data
    for _ in range(count):
        subnet = _emptiest_subnet(group)
        if fault := _fault(group, data, subnet):
            description = f"{LAUNCHING}.  Status Reason: {fault.message}"
            return _record(group, description, fault.status, StatusMessage=fault.message)
        group.vpc_zone_identifier = subnet
        try:
            launch(group, 1, tags)
        finally:
            group.vpc_zone_identifier = subnets
        instance_id = group.instance_states[-1].instance.id
        if profile := _profile(data):
            ec2.associate_iam_instance_profile(instance_id, profile)
        _record(group, f"{LAUNCHING}: {instance_id}", "Successful")
    return None


@around(EC2Backend, "run_instances")
def launch_from_template(ec2: Any, run: Method, *args: Any, **named: Any) -> Any:
    """moto takes the default version rather than $Latest, and ignores the network interface."""
    if named.get("launch_template"):
        named["launch_template"] = {"Version": "$Latest"} | named["launch_template"]
        interface = _interface(ec2._get_template_from_args(named["launch_template"]).data)
        if interface and not named.get("nics"):
            named["security_group_ids"] = interface.get("Groups", [])
            named["associate_public_ip"] = interface.get("AssociatePublicIpAddress")
    return run(ec2, *args, **named)


@around(AutoScalingResponse, "describe_scaling_activities")
def list_activities(response: Any, _describe: Method) -> ActionResult:
    groups = response.autoscaling_backend.autoscaling_groups
    name = response._get_param("AutoScalingGroupName")
    chosen = (group for group in groups.values() if name in (None, group.name))
    rows = [row for group in chosen for row in getattr(group, "activities", [])]
    return ActionResult({"Activities": rows[: response._get_int_param("MaxRecords")]})


@around(InstanceResponse, "run_instances")
def check_template_in_dry_run(response: Any, run: Method) -> Any:
    """As on AWS, a dry run knows nothing of quotas, capacity or KMS keys."""
    if (template := response._get_param("LaunchTemplate")) and response._get_param("DryRun"):
        ec2 = response.ec2_backend
        interface = _interface(response._get_params())
        subnet = interface.get("SubnetId") or response._get_param("SubnetId")
        if missing := _missing(ec2, ec2._get_template_from_args(template).data, subnet):
            raise EC2ClientError(*missing)
    return run(response)


def _emptiest_subnet(group: Any) -> str:
    """AWS balances zones first."""
    zone_of = {
        subnet_id: zone
        for zone, subnets in group.ec2_backend.subnets.items()
        for subnet_id in subnets
    }
    in_subnet = Counter(state.instance.subnet_id for state in group.instance_states)
    in_zone = Counter(state.availability_zone for state in group.instance_states)
    return min(
        str(group.vpc_zone_identifier).split(","),
        key=lambda one: (in_zone[zone_of.get(one)], zone_of.get(one, ""), in_subnet[one]),
    )


def _fault(group: Any, data: dict[str, Any], subnet: str) -> Fault | None:
    if missing := _missing(group.ec2_backend, data, subnet):
        return Fault(f"{missing[1]}. Launching EC2 instance failed.")
    fault: Fault | None = getattr(group.autoscaling_backend, "launch_fault", None)
    return fault if fault and re.search(fault.groups, group.name) else None


def _missing(ec2: Any, data: dict[str, Any], subnet: str | None) -> tuple[str, str] | None:
    """EC2's error code and message for the first thing that a launch needs and doesn't find."""
    image, key, profile = data.get("ImageId", ""), data.get("KeyName"), _profile(data)
    if image.startswith("ami-") and image not in ec2.amis:
        return "InvalidAMIID.NotFound", f"The image id '[{image}]' does not exist"
    if key and key not in ec2.key_pairs:
        return "InvalidKeyPair.NotFound", f"The key pair '{key}' does not exist"
    if subnet and not any(subnet in subnets for subnets in ec2.subnets.values()):
        return "InvalidSubnetID.NotFound", f"The subnet ID '{subnet}' does not exist"
    for group_id in _interface(data).get("Groups", []):
        if not ec2.get_security_group_from_id(group_id):
            return "InvalidGroup.NotFound", f"The security group '{group_id}' does not exist"
    profiles = iam_backends[ec2.account_id][ec2.partition].instance_profiles.values()
    if profile and profile not in {found.name for found in profiles}:
        return (
            "InvalidParameterValue",
            f"Value ({profile}) for parameter iamInstanceProfile.name is invalid. "
            "Invalid IAM Instance Profile name",
        )
    return None


def _interface(data: dict[str, Any]) -> dict[str, Any]:
    return next(iter(data.get("NetworkInterfaces") or []), {})


def _profile(data: dict[str, Any]) -> str:
    return "".join(data.get("IamInstanceProfile", {}).values()).rpartition("/")[2]


def _record(group: Any, description: str, status: str, **more: str) -> None:
    activity = {
        "ActivityId": str(uuid.uuid4()),
        "AutoScalingGroupName": group.name,
        "Description": description,
        "Cause": "An instance was started in response to a difference between desired and actual "
        "capacity.",
        "StartTime": utcnow(),
        "EndTime": utcnow(),
        "StatusCode": status,
        "Progress": 100,
        **more,
    }
    group.activities = [activity, *getattr(group, "activities", [])][:MAX_ACTIVITIES]
