"""Whether the things that a manifest names exist, for those that no kind lists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from planner.aws.errors import DENIED, NOT_FOUND, AwsError
from planner.aws.reader import Reader
from planner.findings import Place
from planner.manifest.models import Manifest

READS = (
    "ec2:DescribeTransitGateways ec2:DescribeVpcPeeringConnections ec2:DescribeInstances "
    "acm:DescribeCertificate iam:GetPolicy s3:ListBucket ec2:DescribeAccountAttributes"
)


@dataclass(frozen=True)
class Lookup:
    label: str
    form: str
    service: str
    operation: str
    parameter: str  # one that ends in "s" takes a list
    key: str = ""  # of the reply's list, where an unknown ID may leave that empty


LOOKUPS = (
    Lookup(
        "transit gateway",
        r"tgw-\w+",
        "ec2",
        "describe_transit_gateways",
        "TransitGatewayIds",
        "TransitGateways",
    ),
    Lookup(
        "peering connection",
        r"pcx-\w+",
        "ec2",
        "describe_vpc_peering_connections",
        "VpcPeeringConnectionIds",
        "VpcPeeringConnections",
    ),
    Lookup("instance", r"i-\w+", "ec2", "describe_instances", "InstanceIds", "Reservations"),
    Lookup("certificate", r"arn:[\w-]+:acm:.+", "acm", "describe_certificate", "CertificateArn"),
    # AWS's own policies are left out: they are many, and rarely the mistake.
    Lookup("policy", r"arn:[\w-]+:iam::\d+:policy/.+", "iam", "get_policy", "PolicyArn"),
)
BUCKET = Lookup("bucket", ".+", "s3", "head_bucket", "Bucket")


@dataclass(frozen=True)
class Doubt:
    label: str
    value: str
    place: Place
    refusal: AwsError | None = None  # without one, AWS said that it doesn't exist


def doubts(aws: Reader, manifest: Manifest) -> list[Doubt]:
    asked = [
        (lookup, value, place)
        for value, place in _named(manifest)
        for lookup in LOOKUPS
        if re.fullmatch(lookup.form, value)
    ]
    if (balancer := manifest.spec.api_balancer) and balancer.access_log:
        asked.append((BUCKET, balancer.access_log.bucket, balancer.access_log.place / "bucket"))
    return [doubt for doubt in aws.each(lambda ask: _doubt(aws, *ask), asked) if doubt]


def address_quota(aws: Reader) -> int | None:
    try:
        reply = aws.read("ec2", "describe_account_attributes")
    except AwsError as error:
        if error.matches(DENIED):  # it serves only a warning
            return None
        raise
    quotas = {row["AttributeName"]: row["AttributeValues"] for row in reply["AccountAttributes"]}
    return next((int(v["AttributeValue"]) for v in quotas.get("vpc-max-elastic-ips", [])), None)


def _named(manifest: Manifest) -> Iterator[tuple[str, Place]]:
    spec = manifest.spec
    for subnet in (subnet for subnet in spec.subnets if not subnet.id):
        yield subnet.egress or "", subnet.place / "egress"
        yield from ((route.target, route.place / "target") for route in subnet.additional_routes)
    if balancer := spec.api_balancer:
        yield balancer.ssl_certificate or "", balancer.place / "sslCertificate"
    yield spec.iam.permissions_boundary or "", spec.iam.place / "permissionsBoundary"
    for role, arns in spec.external_policies.items():
        yield from ((arn, spec.place / "externalPolicies" / role / n) for n, arn in enumerate(arns))
    for account in spec.iam.service_account_external_permissions:
        place = account.aws.place / "policyARNs"
        yield from ((arn, place / n) for n, arn in enumerate(account.aws.policy_arns))


def _doubt(aws: Reader, lookup: Lookup, value: str, place: Place) -> Doubt | None:
    argument = [value] if lookup.parameter.endswith("s") else value
    try:
        reply = aws.read(lookup.service, lookup.operation, **{lookup.parameter: argument})
    except AwsError as error:
        absent = error.matches(NOT_FOUND) or error.code.endswith("Malformed")
        return Doubt(lookup.label, value, place, None if absent else error)
    return Doubt(lookup.label, value, place) if lookup.key and not reply[lookup.key] else None
