"""AWS's errors, sorted by what the user can do about them."""

import re

from planner.plans import ErrorCause, Failure

THROTTLING = re.compile(
    r"Throttl\w*|RequestThrottled\w*|RequestLimitExceeded|TooManyRequests\w*|SlowDown"
    r"|PriorRequestNotComplete|ResourceContention|ConcurrentModification|ConditionalRequestConflict"
    r"|OperationAborted|RequestTimeout"
)
DENIED = re.compile(r"AccessDenied\w*|UnauthorizedOperation|Forbidden|403|OptInRequired")
CREDENTIALS = re.compile(
    r"ExpiredToken\w*|RequestExpired|InvalidClientTokenId|InvalidAccessKeyId|AuthFailure"
    r"|SignatureDoesNotMatch|NoCredentials"
)
IN_USE = re.compile(
    r"DependencyViolation|ResourceInUse|VolumeInUse|DeleteConflict|ScalingActivityInProgress"
    r"|[\w.]+\.InUse"
)
NOT_FOUND = re.compile(r"[\w.]*NotFound\w*|NoSuch\w+|InvalidVPCId|404")
# What a write answers if an earlier attempt, whose reply was lost, took effect.
ALREADY_DONE = re.compile(
    r"[\w.]*(Duplicate|AlreadyExists|AlreadyAssociated|Conflict|NotFound|NoSuchEntity)[\w.]*"
    r"|LastVPCAssociation"
    r"|Gateway\.NotAttached|InvalidChangeBatch|ConflictingDomainExists|LimitExceeded"
    r"|InvalidParameterValue|InvalidLaunchTemplateName\.\w+|ValidationError"
)
IAM_SERVICES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
IAM_ACTIONS = {
    "s3:HeadBucket": "s3:ListBucket",
    "s3:ListObjectsV2": "s3:ListBucket",
    "s3:ListObjectVersions": "s3:ListBucketVersions",
    "s3:DeleteObjects": "s3:DeleteObject",
}


def iam_action(service: str, operation: str) -> str:
    action = f"{IAM_SERVICES.get(service, service)}:{operation}"
    return IAM_ACTIONS.get(action, action)


class AwsError(Exception):
    """A call that failed for good. `fix` replaces the advice that follows from the code."""

    def __init__(
        self,
        code: str,
        message: str,
        action: str = "",
        request_id: str | None = None,
        *,
        fix: str = "",
        maybe_done: bool = False,
    ) -> None:
        super().__init__(f"{action} failed with {code}: {message}" if action else message)
        self.code, self.action, self.request_id = code, action, request_id
        self.fix = fix
        self.maybe_done = maybe_done  # a 5xx or a timeout can follow a write that took effect

    def matches(self, codes: re.Pattern[str]) -> bool:
        return codes.fullmatch(self.code) is not None

    @property
    def failure(self) -> Failure:
        cause, fix = self._advice()
        return Failure(
            cause=cause,
            code=self.code,
            message=str(self),
            fix=self.fix or fix,
            request_id=self.request_id,
        )

    def _advice(self) -> tuple[ErrorCause, str]:
        if self.matches(THROTTLING):
            return "throttling", "AWS kept refusing the rate of calls. Try again in a few minutes."
        if self.matches(CREDENTIALS):
            return "permission", "The AWS credentials are missing, wrong or expired. Renew them."
        if self.matches(DENIED):
            return "permission", f"Allow {self.action} for the role that Sheerplan uses."
        if re.search("LimitExceeded|TooMany|Quota", self.code):
            return "quota", "Free some of this kind, or raise its quota in Service Quotas."
        if "Insufficient" in self.code:
            return "capacity", "Try again later, or choose another zone, subnet or type."
        if self.matches(IN_USE):
            return "dependency", "Remove what still uses this resource, and plan again."
        if self.matches(NOT_FOUND):
            return "dependency", "Something that this needs is gone. Plan again."
        if self.maybe_done:
            return "other", "Check the network and AWS's status, and try again."
        return "other", "Correct what AWS's message names, and plan again."


class UncertainError(AwsError):
    """A write may or may not have taken effect. Only reading the account again can tell."""
