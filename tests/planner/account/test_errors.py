"""Refusals by AWS: how they are sorted, and that none passes for "absent"."""

import json
import threading
from copy import deepcopy
from functools import partial

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from planner import api
from planner.aws import lease
from planner.aws.errors import AwsError, iam_action
from planner.aws.reader import Reader
from planner.aws.writer import Writer
from planner.engine import executor
from tests.planner.account.designs import PRIVATE, design, in_company_vpc, with_every_kind
from tests.planner.emulated import REGION
from tests.planner.iam_evaluation import actions_in

CODES = {
    "throttling": "RequestLimitExceeded Throttling ThrottlingException RequestThrottled SlowDown "
    "EC2ThrottledException DependencyThrottle PriorRequestNotComplete ResourceContention "
    "ConcurrentModification ConcurrentTagAccess TooManyRequestsException "
    "RequestResourceCountExceeded ConditionalRequestConflict",
    "permission": "UnauthorizedOperation AccessDenied AccessDeniedException 403 AuthFailure "
    "NotAuthorizedException ExpiredToken ExpiredTokenException RequestExpired InvalidToken "
    "InvalidClientTokenId UnrecognizedClientException RequestTimeTooSkewed OptInRequired Blocked "
    "PendingVerification RegionDisabledException AllAccessDisabled",
    "quota": "VpcLimitExceeded AddressLimitExceeded NatGatewayLimitExceeded LimitExceeded "
    "LimitsExceeded RulesPerSecurityGroupLimitExceeded TooManyLoadBalancers TooManyTargetGroups "
    "TooManyBuckets TooManyTags MaxSpotInstanceCountExceeded VolumeModificationRateExceeded "
    "ServiceQuotaExceededException",
    "capacity": "InsufficientInstanceCapacity InsufficientVolumeCapacity "
    "InsufficientAddressCapacity InsufficientFreeAddressesInSubnet AvailabilityZoneNotSupported "
    "CapacityReservationPending UnfulfillableCapacity",
    "dependency": "DependencyViolation ResourceInUse VolumeInUse InvalidIPAddress.InUse "
    "DeleteConflict ScalingActivityInProgress InstanceRefreshInProgress IncorrectState "
    "IncorrectModificationState ConflictingDomainExists LastVPCAssociation Gateway.NotAttached "
    "TargetGroupAssociationLimit Resource.AlreadyAssociated InvalidSubnetID.NotFound "
    "CertificateNotFound NoSuchEntity NoSuchHostedZone",
    "other": "ValidationError InvalidParameterValue MalformedPolicyDocument BucketAlreadyExists",
}
DENIALS = {"ec2": "UnauthorizedOperation", "ssm": "AccessDeniedException"}
LISTINGS = {"s3:ListObjectsV2": "s3:ListBucket", "s3:HeadBucket": "s3:ListBucket"}
# No change depends on these reads. Their findings, when they are denied:
ONLY_FOR_ADVICE = {"iam:GetPolicy": ["not-checked"], "ec2:DescribeAccountAttributes": []}
ONLY_FOR_ADVICE |= {
    f"ec2:Describe{what}": ["not-checked"]
    for what in (
        "VpnGateways",
        "NetworkAcls",
        "TransitGatewayVpcAttachments",
        "VpcEndpointServiceConfigurations",
    )
}


@pytest.mark.parametrize("cause", CODES)
def test_real_codes_are_sorted_by_what_can_be_done(cause):
    sorted_as = {code: AwsError(code, "No.").failure.cause for code in CODES[cause].split()}
    assert sorted_as == dict.fromkeys(CODES[cause].split(), cause)


@pytest.mark.parametrize(
    ("action", "code", "message", "advice"),
    [
        ("s3:GetObject", "AccessDenied", "Access Denied", "Allow s3:GetObject and s3:ListBucket"),
        (
            "s3:GetObject",
            "AccessDenied",
            "not authorized to perform: kms:Decrypt on",
            "Allow kms:Decrypt",
        ),
        (
            "autoscaling:Create",
            "AccessDenied",
            "not authorized to use launch template",
            "iam:PassRole",
        ),
        (
            "sts:AssumeRole",
            "AccessDenied",
            "not authorized to perform: sts:AssumeRole",
            "trust policy",
        ),
        ("iam:GetPolicy", "SignatureDoesNotMatch", "Signature expired: 2026", "clock"),
        ("ec2:DescribeVpcs", "OptInRequired", "Not subscribed.", "Enable it"),
        ("elasticloadbalancing:SetSubnets", "InvalidSubnet", "Not enough IP space", "subnet"),
        ("s3:CreateBucket", "BucketAlreadyExists", "Not available.", "configBase"),
    ],
)
def test_the_advice_names_what_is_really_missing(action, code, message, advice):
    assert advice in AwsError(code, message, action).failure.fix


@pytest.mark.parametrize(
    ("operation", "error", "waits"),
    [
        ("create_target_group", "ValidationError: The VPC ID 'vpc-0000000a' is not found", True),
        ("create_target_group", "ValidationError: The VPC ID 'vpc-0000000b' is not found", False),
        ("create_route", "InvalidParameterValue: vpc-0000000a belong to different networks", True),
        ("update_auto_scaling_group", "ValidationError: The key pair 'new' does not exist", True),
        ("create_listener", "TargetGroupAssociationLimit: More than one balancer", True),
        ("create_load_balancer", "ResourceInUse: The address is in use", True),
        ("delete_network_interface", "InvalidParameterValue: It is currently in use.", True),
        ("release_address", "AuthFailure: No permission to access the specified resource", True),
        ("release_address", "AuthFailure: Not able to validate the access credentials", False),
    ],
)
def test_what_only_lags_is_waited_for(aws, operation, error, waits):
    def refuse_once(*_):
        if len(aws.calls) == 1:
            raise AwsError(*error.split(": "), iam_action("x", operation.title().replace("_", "")))
        return {}

    aws.intercept = refuse_once
    writer = Writer(Reader(aws.access, REGION), {"vpc-0000000a", "new"}, threading.Event())
    service = next(
        s for s in ("ec2", "elbv2", "autoscaling") if hasattr(getattr(aws, s), operation)
    )
    if waits:
        assert writer.write(service, operation) == {}
    else:
        with pytest.raises(AwsError):
            writer.write(service, operation)


class Gatekeeper:
    """Stands in for AWS below Sheerplan's clients. It denies one read, and repeats the others."""

    def __init__(self, monkeypatch):
        self.answers, self.asked, self.denied = {}, set(), None
        send = BaseClient._make_api_call
        monkeypatch.setattr(BaseClient, "_make_api_call", lambda *call: self._answer(send, *call))

    def each_denial(self, work):
        """The IAM action of each distinct read of `work`, and its result when that is denied."""
        self.asked, self.denied = set(), None
        work()
        for self.denied in sorted(self.asked):  # noqa: B020
            action = ":".join(self.denied[:2])
            yield LISTINGS.get(action, action), work()

    def _answer(self, send, client, operation, params):
        service = client.meta.service_model.signing_name
        read = service, operation, client.meta.service_model.api_version, repr(params)
        self.asked.add(read)
        if read == self.denied:
            code = "403" if operation.startswith("Head") else DENIALS.get(service, "AccessDenied")
            raise ClientError({"Error": {"Code": code, "Message": "Access Denied"}}, operation)
        if read not in self.answers:
            try:
                reply = self.answers[read] = send(client, operation, params)
                reply |= {"Body": reply["Body"].read()} if "Body" in reply else {}
            except ClientError as error:
                self.answers[read] = error
        if isinstance(self.answers[read], ClientError):
            raise self.answers[read]
        return deepcopy(self.answers[read])


@pytest.mark.exhaustive
@pytest.mark.parametrize("built", [True, False], ids=["built", "with-missing-keys"])
def test_every_denied_read_names_its_action_and_never_passes_for_absence(aws, monkeypatch, built):
    if built:
        aws.apply(text := with_every_kind(aws))
    else:
        blocks = aws.ec2.create_managed_prefix_list(
            PrefixListName="office", MaxEntries=1, AddressFamily="IPv4"
        )
        text = in_company_vpc(
            aws.company_vpc(),
            configBase=None,
            sshAccess=[blocks["PrefixList"]["PrefixListId"]],
            nodes={"image": "ssm:/images/node"},
        )
    gate, allowed = Gatekeeper(monkeypatch), actions_in(api.iam_policy(write=False))
    actions = set()

    for destroy in (False, True):
        whole = aws.plan(text, destroy=destroy)
        for action, plan in gate.each_denial(partial(aws.plan, text, destroy=destroy)):
            actions.add(action)
            naming = [f for f in plan.findings if action in f.message and action in f.fix]
            # The same actions also serve other reads, which do decide a change.
            if gate.denied[1] == "HeadBucket" or "'StartRecordType': 'NS'" in gate.denied[3]:
                assert (plan.digest, [f.code for f in naming]) == (whole.digest, ["not-checked"])
            elif action in ONLY_FOR_ADVICE:
                assert plan.digest == whole.digest
                assert [f.code for f in naming] == ONLY_FOR_ADVICE[action]
            else:
                assert ([f.code for f in naming], plan.changes) == (["not-read"], ()), action
                assert naming[0] in plan.errors
        gate.denied = None

    def scan():
        try:
            return [finding.fix for finding in api.scan(aws.access, REGION).unread]
        except AwsError as error:
            return [error.failure.fix]

    for action, fixes in gate.each_denial(scan):
        actions.add(action)
        assert fixes == [f"Allow {action} for the role that Sheerplan uses."]
    assert actions <= set(allowed)
    assert len(actions) > 30
    assert not [read for read in gate.answers if ".key'" in read[3]]


def test_a_denied_lease_or_missing_key_stops_the_run_before_its_first_write(aws, tamper):
    for name in ("lease.json", "claims.json"):

        def forbid(operation, params, send, name=name):
            if params.get("Key", "").endswith(name):  # as without s3:ListBucket
                raise AwsError("AccessDenied", "Access Denied", "s3:GetObject")
            return send()

        tamper(forbid)
        (finding,) = aws.refused(design())
        assert (finding.code, "s3:ListBucket" in finding.fix) == ("not-read", True)


def test_credentials_that_expire_end_the_run_at_once_and_it_can_be_resumed(aws, monkeypatch):
    text, refused = design(subnets=PRIVATE), []
    approved = aws.plan(text)
    monkeypatch.setattr(executor, "MAX_CONCURRENT_STEPS", 2)

    def expire(service, operation, send):
        if ("ec2", "create_subnet") in aws.calls:
            refused.append(operation)
            raise AwsError("RequestExpired", "Request has expired.", f"{service}:{operation}")
        return send()

    aws.intercept = expire
    outcome = aws.run(text, approved=approved)
    failures = [step.failure for step in outcome.steps if step.failure]
    assert (outcome.state, outcome.plan.errors) == ("failed", ())
    assert {(f.cause, "Renew" in f.fix) for f in failures} == {("permission", True)}
    assert len(refused) <= 3  # once for each running step, and for the lease's release

    aws.intercept = None
    monkeypatch.setattr(lease, "LIFETIME", 0)
    monkeypatch.setattr(lease.Lease, "check", lambda _: None)
    aws.apply(text, approved=approved, resume=True)


def test_a_step_that_fails_after_its_create_call_names_what_it_created(aws):
    def deny(service, operation, send):
        if operation == "modify_vpc_attribute":
            raise AwsError("UnauthorizedOperation", "No.", "ec2:ModifyVpcAttribute")
        return send()

    aws.intercept = deny
    (failed,) = (step for step in aws.run(design()).steps if step.failure)
    (vpc,) = (vpc for vpc in aws.ec2.describe_vpcs()["Vpcs"] if not vpc["IsDefault"])
    assert failed.id == vpc["VpcId"]


def test_credentials_that_botocore_cannot_renew_are_no_traceback(aws, monkeypatch):
    for name, value in (
        ("ENDPOINT_URL", aws.url),
        ("ACCESS_KEY_ID", "testing"),
        ("SECRET_ACCESS_KEY", "testing"),
        ("CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z"),
    ):
        monkeypatch.setenv(f"AWS_{name}", value)
    with pytest.raises(AwsError) as raised:
        api.identify(api.Access())
    assert (raised.value.locked_out, "Renew" in raised.value.failure.fix) == (True, True)


def test_the_write_policy_fits_a_managed_policy():
    assert len(json.dumps(api.iam_policy(write=True), separators=(",", ":"))) <= 6144
