"""Asking EC2 whether it would launch from a launch template, before an instance is given up."""

import re

from planner.aws.errors import CAPACITY, NOT_ENABLED, QUOTA, AwsError
from planner.operations.context import OperationContext
from planner.operations.instances import GroupState

# What would fail Auto Scaling's launch too. It launches with its own role, so a denial wouldn't.
REFUSED = re.compile(
    r"Invalid(?!Action$|Parameter$)[\w.]+|Unsupported\w*|MissingParameter|AuthFailure"
)


def check_template(ctx: OperationContext, group: GroupState) -> None:
    """A dry run finds what is missing or invalid. It doesn't try quotas, capacity or KMS keys."""
    assert group.built
    assert group.built.template
    subnet = min(ref.name for ref in group.built.subnets)
    # A subnet can't be given beside a template's network interface, only inside it.
    interfaces = group.launch_data.get("NetworkInterfaces")
    try:
        ctx.write(
            "ec2",
            "run_instances",
            DryRun=True,
            MinCount=1,
            MaxCount=1,
            LaunchTemplate={
                "LaunchTemplateId": group.built.template.name,
                "Version": group.template_version,
            },
            NetworkInterfaces=[(interfaces or [{"DeviceIndex": 0}])[0] | {"SubnetId": subnet}],
        )
    except AwsError as error:
        if error.locked_out or error.code in ("LeaseLost", "Interrupted"):
            raise
        refused = any(map(error.matches, (REFUSED, NOT_ENABLED, QUOTA, CAPACITY)))
        if refused and not (error.maybe_done or error.failure.cause == "throttling"):
            raise AwsError(
                error.code,
                f"EC2 refuses the launch template of {group.name} in a dry run, so no instance "
                f"was replaced. {error}",
                request_id=error.request_id,
                fix="Fix what AWS's message names, apply the manifest, and run this again.",
            ) from error
        message = f"The launch template of {group.name} wasn't checked with a dry run. {error}"
        place = group.wanted.spec.place
        ctx.run.add_finding(place.warning("launch-not-checked", message, error.failure.fix))
