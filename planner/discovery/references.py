"""Whether the things that a manifest names exist, for those that no kind lists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from planner.aws.clients import Reply
from planner.aws.errors import DENIED, NOT_FOUND, AwsError
from planner.aws.reader import Reader
from planner.findings import Place
from planner.manifest.models import Manifest
from planner.manifest.report import entries

READS = (
    "ec2:DescribeTransitGateways ec2:DescribeVpcPeeringConnections ec2:DescribeInstances "
    "acm:DescribeCertificate iam:GetPolicy s3:ListBucket ec2:DescribeAccountAttributes "
    "ec2:DescribeTransitGatewayVpcAttachments"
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
GONE = re.compile("delet|fail|reject|expired|shutting-down|terminated")
BUCKET = Lookup("bucket", ".+", "s3", "head_bucket", "Bucket")


@dataclass(frozen=True)
class UnverifiedReference:
    label: str
    value: str
    place: Place
    # With neither of these, AWS said that it doesn't exist.
    refusal: AwsError | None = None
    only_from: frozenset[str] | None = None  # a route's target: the VPCs that can send to it


def unverified(aws: Reader, manifest: Manifest) -> list[UnverifiedReference]:
    asked = [
        (lookup, value, place)
        for value, place in _named(manifest)
        for lookup in LOOKUPS
        if re.fullmatch(lookup.form, value)
    ]
    if (nlb := manifest.spec.api_balancer) and nlb.access_log:
        asked.append((BUCKET, nlb.access_log.bucket, nlb.access_log.place / "bucket"))
    return [reference for reference in aws.map(lambda ask: _look_up(aws, *ask), asked) if reference]


def elastic_ip_quota(aws: Reader) -> int | None:
    try:
        reply = aws.read("ec2", "describe_account_attributes")
    except AwsError as error:
        if error.matches(DENIED):  # it serves only a warning
            return None
        raise
    quotas = {row["AttributeName"]: row["AttributeValues"] for row in reply["AccountAttributes"]}
    return next((int(v["AttributeValue"]) for v in quotas.get("vpc-max-elastic-ips", [])), None)


def prefix_lists_in(manifest: Manifest) -> list[tuple[Place, str]]:
    spec = manifest.spec
    routes = (route for subnet in spec.subnets for route in subnet.additional_routes)
    blocks = [
        *entries(manifest, spec.place / "kubernetesApiAccess", spec.kubernetes_api_access),
        *entries(manifest, spec.place / "sshAccess", spec.ssh_access),
        *entries(manifest, spec.place / "nodePortAccess", spec.node_port_access),
        *((route.place / "cidr", route.cidr) for route in routes),
    ]
    return [(place, block) for place, block in blocks if block.startswith("pl-")]


def _named(manifest: Manifest) -> Iterator[tuple[str, Place]]:
    spec = manifest.spec
    for subnet in (s for s in spec.subnets if not s.id and s.egress != "External"):
        if not subnet.public or spec.ipv6_only:
            yield subnet.egress or "", subnet.place / "egress"
        yield from ((route.target, route.place / "target") for route in subnet.additional_routes)
    if nlb := spec.api_balancer:
        yield nlb.ssl_certificate or "", nlb.place / "sslCertificate"
    yield spec.iam.permissions_boundary or "", spec.iam.place / "permissionsBoundary"
    lists = {
        spec.place / "externalPolicies" / role: arns
        for role, arns in spec.external_policies.items()
    }
    for account in spec.iam.service_account_external_permissions:
        lists[account.aws.place / "policyARNs"] = account.aws.policy_arns
    for stated_at, arns in lists.items():
        yield from ((arn, place) for place, arn in entries(manifest, stated_at, arns))


def _look_up(aws: Reader, lookup: Lookup, value: str, place: Place) -> UnverifiedReference | None:
    argument = [value] if lookup.parameter.endswith("s") else value
    try:
        reply = aws.read(lookup.service, lookup.operation, **{lookup.parameter: argument})
        rows = reply[lookup.key] if lookup.key else []
        only_from = frozenset(_vpcs_that_reach(aws, value, rows[0])) if rows else None
    except AwsError as error:
        absent = error.matches(NOT_FOUND) or error.code.endswith("Malformed")
        return UnverifiedReference(lookup.label, value, place, None if absent else error)
    return (
        UnverifiedReference(lookup.label, value, place, only_from=only_from) if lookup.key else None
    )


def _vpcs_that_reach(aws: Reader, target: str, row: Reply) -> list[str]:
    if target.startswith("tgw-"):
        reply = aws.read("ec2", "describe_transit_gateway_vpc_attachments")
        return [
            link["VpcId"]
            for link in reply["TransitGatewayVpcAttachments"]
            if link["TransitGatewayId"] == target and not GONE.match(link["State"])
        ]
    if target.startswith("pcx-"):
        ends = () if GONE.match(row["Status"]["Code"]) else ("RequesterVpcInfo", "AccepterVpcInfo")
        return [row[end]["VpcId"] for end in ends]
    instances = (one for one in row["Instances"] if not GONE.match(one["State"]["Name"]))
    return [instance["VpcId"] for instance in instances]
