"""Whether an autoscaling group's instances launch. Only its scaling activities say why not."""

import re
import time
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile

from planner.aws import timeouts
from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.aws.reader import Reader
from planner.plans import ErrorCause, Failure

LAUNCHED = ("InService", "Pending:Wait", "Pending:Proceed")  # the last two: in a lifecycle hook
FAILED = ("Failed", "Cancelled")  # an instance whose volume can't be encrypted is "Cancelled"
SAME_ATTEMPT = timedelta(seconds=5)  # AWS records one activity for each instance of an attempt
# A new instance profile, or an account's first service-linked role, takes a while to reach EC2.
PROPAGATING = re.compile(r"Invalid IAM Instance Profile|assume role.*AWSServiceRoleForAutoScaling")
PROPAGATION = timedelta(minutes=2)
ADVICE: tuple[tuple[str, ErrorCause, str], ...] = (
    (
        r"KMS|Client\.InternalError|Client error on launch",
        "permission",
        "Check that the KMS key of the volumes is enabled, and that its key policy lets the role "
        "AWSServiceRoleForAutoScaling use it and create grants. The key may be the AMI's, or the "
        "account's default for EBS.",
    ),
    (
        r"vCPU limit|instance limit|LimitExceeded|count exceeded|your quota|storage limit",
        "quota",
        "Raise the EC2 or EBS quota in Service Quotas, or ask for fewer or smaller instances.",
    ),
    (
        r"free addresses|InsufficientFreeAddresses",
        "capacity",
        "Free IP addresses in the subnet, or give the instance group another subnet.",
    ),
    (
        r"SpotMaxPriceTooLow|Spot request price",
        "capacity",
        "Raise the instance group's maxPrice, or remove it.",
    ),
    (
        r"sufficient.*capacity|Unfulfillable|no Spot capacity|not supported in your requested",
        "capacity",
        "Choose another instance type or zone, or list several types in mixedInstancesPolicy.",
    ),
    (
        r"Marketplace|OptInRequired|being verified|is being validated|blocked|Free Tier",
        "permission",
        "The account may not use this region, AMI or instance type. Enable it, or ask AWS.",
    ),
    (
        r"not authorized|Access denied|Authentication Failure",
        "permission",
        "Check the role AWSServiceRoleForAutoScaling, and that the account may use the AMI.",
    ),
    (
        r"does not exist|not found|Invalid IAM Instance Profile",
        "dependency",
        "Plan again to recreate what is missing, or correct its name in the manifest.",
    ),
)


class LaunchError(AwsError):
    def __init__(self, message: str, reason: str) -> None:
        advice = (row[1:] for row in ADVICE if re.search(row[0], reason, re.IGNORECASE))
        other: tuple[ErrorCause, str] = ("other", "Fix what AWS's message names.")
        self.cause, fix = next(advice, other)
        super().__init__("LaunchFailed", message, fix=f"{fix} Auto Scaling keeps retrying.")

    @property
    def failure(self) -> Failure:
        return Failure(cause=self.cause, code=self.code, message=str(self), fix=self.fix)


@dataclass(frozen=True, kw_only=True)
class Launches:
    """Of one autoscaling group, at one time."""

    name: str
    desired: int
    launched: int
    under_way: bool = False
    has_activities: bool = False
    reason: str = ""  # why the latest attempt failed, in AWS's words
    activity: str | None = None  # the ID of that failure
    unread: AwsError | None = None  # why the activities are unknown

    @classmethod
    def read(cls, aws: Reader, group: Reply) -> "Launches":
        """`group` is a row of DescribeAutoScalingGroups. Takes one call, which may be denied."""
        name, unread, activities = group["AutoScalingGroupName"], None, []
        try:
            ask = {"AutoScalingGroupName": name, "MaxRecords": 100}
            activities = aws.page("autoscaling", "describe_scaling_activities", **ask)["Activities"]
        except AwsError as error:
            unread = error
        launches = [row for row in activities if row.get("Description", "").startswith("Launching")]
        ended = [row for row in launches if row["StatusCode"] in ("Successful", *FAILED)]
        failures = _latest_failures(ended)
        lasting = next((row for row in failures if not _is_propagating(row, failures)), {})
        pending = any(row["LifecycleState"] == "Pending" for row in group.get("Instances", []))
        return cls(
            name=name,
            desired=group["DesiredCapacity"],
            launched=launched(group),
            under_way=pending or len(ended) < len(launches) or bool(failures and not lasting),
            has_activities=bool(activities),
            reason=_reason(lasting),
            activity=lasting.get("ActivityId"),
            unread=unread,
        )

    @property
    def count(self) -> str:
        instances = "instance" if self.desired == 1 else "instances"
        return f"{self.name} has {self.launched} of {self.desired} {instances}"

    def as_error(self, remark: str = "") -> LaunchError:
        message = f"{self.count}, and AWS failed to launch one: {self.reason}. {remark}"
        return LaunchError(message.strip(), self.reason)

    @property
    def not_checked(self) -> tuple[str, str]:
        """The message and the fix, if the activities couldn't be read."""
        assert self.unread
        message = f"Whether instances of {self.name} fail to launch wasn't checked. {self.unread}"
        return message, self.unread.failure.fix


@dataclass
class LaunchWatch:
    """Gives AWS time to retry, which it does in another zone or with another instance type."""

    earlier: str | None = None  # a failure from before the change that is waited for
    _since: float | None = None
    _launched: int = 0

    def reset(self) -> None:
        self._since = None

    def has_failed(self, now: Launches) -> bool:
        failing = now.activity not in (None, self.earlier)
        if not failing or now.launched > self._launched:
            self._since = None
        self._launched = now.launched
        if failing and self._since is None:
            self._since = time.monotonic()
        if self._since is None or now.under_way:
            return False
        return time.monotonic() - self._since >= timeouts.LAUNCH_RETRY


def launched(group: Reply) -> int:
    rows = (row for row in group.get("Instances", []) if row["LifecycleState"] in LAUNCHED)
    return sum(int(row.get("WeightedCapacity") or 1) for row in rows)


def is_short(group: Reply) -> bool:
    return bool(launched(group) < group["DesiredCapacity"])


def _latest_failures(ended: list[Reply]) -> list[Reply]:
    """Newest first: those since the last successful launch, and those of that same attempt."""
    newest_first = sorted(ended, key=lambda row: row["StartTime"], reverse=True)
    success = next((row for row in newest_first if row["StatusCode"] not in FAILED), None)
    recent = takewhile(
        lambda row: not success or success["StartTime"] - row["StartTime"] < SAME_ATTEMPT,
        newest_first,
    )
    return [row for row in recent if row["StatusCode"] in FAILED]


def _is_propagating(failure: Reply, failures: list[Reply]) -> bool:
    """By AWS's clock alone. An error that outlasts propagation means that the profile is gone."""
    if not PROPAGATING.search(_reason(failure)):
        return False
    times = [row["StartTime"] for row in failures if PROPAGATING.search(_reason(row))]
    return bool(max(times) - min(times) < PROPAGATION)


def _reason(activity: Reply) -> str:
    text = activity.get("StatusMessage") or activity.get("Description", "")
    return " ".join(text.split()).removesuffix(" Launching EC2 instance failed.").removesuffix(".")
