"""AWS's errors, sorted by what the user can do about them."""

import re

from planner.plans import ErrorCause, Failure, PlannerError

THROTTLING = re.compile(
    r"\w*Throttl\w*|RequestLimitExceeded|RequestResourceCountExceeded|TooManyRequests\w*|SlowDown"
    r"|PriorRequestNotComplete|ResourceContention|ConcurrentModification|ConcurrentTagAccess"
    r"|ConditionalRequestConflict|OperationAborted|RequestTimeout"
)
DENIED = re.compile(r"AccessDenied\w*|UnauthorizedOperation|NotAuthorized\w*|Forbidden|403")
CREDENTIALS = re.compile(
    r"ExpiredToken\w*|RequestExpired|InvalidClientTokenId|InvalidAccessKeyId|AuthFailure"
    r"|InvalidToken|TokenRefreshRequired|UnrecognizedClient\w*|MissingAuthenticationToken\w*"
    r"|SignatureDoesNotMatch|InvalidSignature\w*|RequestTimeTooSkewed|NoCredentials"
)
# EC2 also says AuthFailure to good credentials: about an address that is in use, or an image.
ABOUT_A_RESOURCE = re.compile("permission to access the specified resource|Not authorized for")
NOT_ENABLED = re.compile(
    r"OptInRequired|Blocked|PendingVerification|AccountProblem|AllAccessDisabled|NotSignedUp"
    r"|RegionDisabled\w*|SubscriptionRequired\w*"
)
QUOTA = re.compile(r"\w*(Limits?|Count|Quota|ModificationRate)Exceeded\w*|TooMany\w+")
CAPACITY = re.compile(
    r"[\w.]*Insufficient\w+|UnfulfillableCapacity|AvailabilityZoneNotSupported|NotAvailableInZone"
    r"|CapacityReservationPending"
)
IN_USE = re.compile(
    r"DependencyViolation|ResourceInUse|VolumeInUse|DeleteConflict|ScalingActivityInProgress"
    r"|[\w.]+\.InUse"
)
TAKEN = re.compile(
    r"Resource\.AlreadyAssociated|ConflictingDomainExists|LastVPCAssociation"
    r"|TargetGroupAssociationLimit"
)
UNREADY = re.compile(r"Incorrect\w*State|InstanceRefreshInProgress|ServiceLinkedRoleFailure")
NOT_FOUND = re.compile(
    r"[\w.]*NotFound\w*|NoSuch\w+|InvalidVPCId|404|QueueDoesNotExist|[\w.]*NonExistentQueue"
)
# What a write answers if it was done before: by an attempt whose reply was lost, or by someone.
ALREADY_DONE = re.compile(
    r"[\w.]*(Duplicate|AlreadyExists|AlreadyAssociated|(?<!Delete)Conflict|NotFound|NoSuchEntity)[\w.]*"
    r"|LastVPCAssociation|Incorrect\w*State"
    r"|Gateway\.NotAttached|InvalidChangeBatch|ConflictingDomainExists|LimitExceeded"
    r"|InvalidParameterValue|InvalidLaunchTemplateName\.\w+|ValidationError"
)
IAM_SERVICES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
IAM_ACTIONS = {
    "s3:HeadBucket": "s3:ListBucket",
    "s3:ListObjectsV2": "s3:ListBucket",
    "s3:ListObjectVersions": "s3:ListBucketVersions",
    "s3:DeleteObjects": "s3:DeleteObjectVersion",
}
# A call may need more actions than its own. Most refusals name the one that is missing.
NAMED_ACTION = re.compile(r"not authorized to perform:? ([\w-]+:\w+)")
LAUNCH_ACTIONS = "ec2:RunInstances, ec2:CreateTags and iam:PassRole"
OTHER_FIXES = {
    "BucketAlreadyExists": "Another account has this bucket name. Set configBase to your bucket.",
    "OpenIdIdpCommunicationError": "IRSA needs discoveryStore to be publicly readable by HTTPS.",
}


def iam_action(service: str, operation: str) -> str:
    action = f"{IAM_SERVICES.get(service, service)}:{operation}"
    return IAM_ACTIONS.get(action, action)


class AwsError(PlannerError):
    """A call that failed, retries included. `fix` replaces the code's usual advice."""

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
        text = f"{action} failed with {code}: {message}" if action else message
        super().__init__(code, text, fix=fix)
        self.action, self.request_id = action, request_id
        self.maybe_done = maybe_done  # a 5xx or a timeout can follow a write that took effect

    def matches(self, codes: re.Pattern[str]) -> bool:
        return codes.fullmatch(self.code) is not None

    @property
    def locked_out(self) -> bool:
        """Every further call with these credentials would fail too."""
        if self.action == "sts:AssumeRole" and self.matches(DENIED):
            return True
        return self.matches(CREDENTIALS) and not ABOUT_A_RESOURCE.search(str(self))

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
            return "throttling", "AWS kept throttling the requests. Try again in a few minutes."
        if fix := self._permission():
            return "permission", fix
        if self.code == "VolumeModificationRateExceeded":
            return "quota", "AWS allows 4 changes to a volume in 24 hours. Try again later."
        if self.matches(QUOTA):
            return "quota", "Delete unused ones, or raise the limit in Service Quotas."
        if self.matches(CAPACITY) or "Not enough IP space" in str(self):
            return "capacity", "Try again later, or choose another zone, subnet or instance type."
        if self.matches(IN_USE) or self.matches(TAKEN) or self.code == "AuthFailure":
            return "dependency", "Remove what still uses this resource, and plan again."
        if self.matches(UNREADY):
            return "dependency", "AWS is still changing this resource. Plan again in a few minutes."
        if self.matches(NOT_FOUND) or self.code == "Gateway.NotAttached":
            return "dependency", "A resource that this needs no longer exists. Plan again."
        if self.maybe_done:
            return "other", "Check the network and AWS's status, and try again."
        return "other", OTHER_FIXES.get(self.code, "Fix what AWS's message names, and plan again.")

    def _permission(self) -> str:
        text = str(self)
        if self.code == "RequestTimeTooSkewed" or re.search("Signature (expired|not yet)", text):
            return "The local clock is off by minutes. Correct it, and run this again."
        if self.locked_out and self.matches(DENIED):
            return (
                "Allow sts:AssumeRole for Sheerplan's own credentials, and check that the role's "
                "trust policy names them and the external ID."
            )
        if self.locked_out:
            return (
                "The AWS credentials are missing, wrong or expired. Renew them, and run this again."
            )
        if self.matches(NOT_ENABLED) or "account currently does not support" in text:
            return "The account may not use this region, service or image. Enable it, or ask AWS."
        if self.matches(DENIED):
            return f"Allow {self._missing_actions()} for the role that Sheerplan uses."
        return ""

    def _missing_actions(self) -> str:
        if named := NAMED_ACTION.search(str(self)):
            return named[1]
        if "not authorized to use launch template" in str(self):
            return LAUNCH_ACTIONS
        # Whoever may not list a bucket is refused for a key that is merely missing.
        return "s3:GetObject and s3:ListBucket" if self.action == "s3:GetObject" else self.action


class UncertainError(AwsError):
    """A write may or may not have taken effect. Only reading the account again can tell."""


def newer_format(url: str) -> AwsError:
    message = f"{url} was written by a newer Sheerplan."
    return AwsError("UnreadableRecord", message, fix="Upgrade Sheerplan.")
