"""What AWS says of the things that a manifest names, for those that no kind lists."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from planner import names
from planner.aws.clients import Reply
from planner.aws.errors import DENIED, NOT_FOUND, AwsError
from planner.aws.reader import Reader
from planner.aws.store import bucket_region
from planner.findings import Place
from planner.manifest.models import Manifest
from planner.manifest.report import entries

READS = (
    "ec2:DescribeTransitGateways ec2:DescribeVpcPeeringConnections ec2:DescribeInstances "
    "acm:DescribeCertificate iam:GetPolicy s3:ListBucket ec2:DescribeAccountAttributes "
    "ec2:DescribeTransitGatewayVpcAttachments iam:GetServerCertificate s3:GetBucketPolicy "
    "elasticloadbalancing:DescribeSSLPolicies kms:DescribeKey kms:GetKeyPolicy"
)
GONE = re.compile("delet|fail|reject|expired|shutting-down|terminated")
AWS_POLICY_PATHS = ("", "service-role/", "job-function/")
# By the prefix of the ID: the label, the call, its parameter, and the list in its reply.
ROUTE_TARGETS = {
    "tgw": ("transit gateway", "describe_transit_gateways", "TransitGatewayIds", "TransitGateways"),
    "pcx": (
        "peering connection",
        "describe_vpc_peering_connections",
        "VpcPeeringConnectionIds",
        "VpcPeeringConnections",
    ),
    "i": ("instance", "describe_instances", "InstanceIds", "Reservations"),
}


@dataclass(frozen=True)
class Reference:
    """Something that the manifest names. Each subclass has what its look-up found out."""

    label: str
    value: str
    place: Place


@dataclass(frozen=True)
class Missing(Reference):
    alternatives: tuple[str, ...] = ()  # what exists, and may have been meant


@dataclass(frozen=True)
class Unread(Reference):
    refusal: AwsError


@dataclass(frozen=True)
class RouteTarget(Reference):
    vpcs: frozenset[str]  # those that can send to it


@dataclass(frozen=True)
class ManagedPolicy(Reference):
    attachable: bool


@dataclass(frozen=True)
class Certificate(Reference):
    status: str


@dataclass(frozen=True)
class KmsKey(Reference):
    metadata: Reply
    # Only of a customer managed key with which Auto Scaling launches instances.
    policy: str | AwsError | None = None


@dataclass(frozen=True)
class DiscoveryBucket(Reference):
    region: str | None


@dataclass(frozen=True)
class LogBucket(Reference):
    region: str | None
    policy: str | AwsError


# It returns the bare reference if all is well, and raises AwsError as its call does.
LookUp = Callable[[Reader, Reference], Reference]


def look_up(aws: Reader, manifest: Manifest) -> list[Reference]:
    def attempt(asked: tuple[LookUp, Reference]) -> Reference:
        read, ref = asked
        try:
            return read(aws, ref)
        except AwsError as error:
            if error.matches(NOT_FOUND) or error.code.endswith(("Malformed", "ArnException")):
                return Missing(**vars(ref))
            return Unread(**vars(ref), refusal=error)

    asked = [ask for ask in _look_ups(manifest) if not _is_elsewhere(ask[1].value, aws.region)]
    return aws.map(attempt, asked)


def resources_in(manifest: Manifest) -> list[Reference]:
    """Without a look-up, so they may not exist. An SSL policy is a setting, and no resource."""
    return [ref for read, ref in _look_ups(manifest) if read is not _ssl_policy]


def _look_ups(manifest: Manifest) -> list[tuple[LookUp, Reference]]:
    named = [*_route_targets(manifest), *_policies(manifest), *_of_api(manifest), *_keys(manifest)]
    if store := (issuer := manifest.spec.service_account_issuer_discovery).discovery_store:
        bucket = store.removeprefix("s3://").partition("/")[0]
        named += [(_discovery_bucket, Reference("bucket", bucket, issuer.place / "discoveryStore"))]
    return named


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


def _is_elsewhere(value: str, region: str) -> bool:
    """An ARN of another region or partition has its finding already."""
    arn = re.match(r"arn:([^:]*):[^:]*:([^:]*):", value)
    return arn is not None and (arn[1] != names.partition(region) or arn[2] not in ("", region))


def _route_targets(manifest: Manifest) -> Iterator[tuple[LookUp, Reference]]:
    spec = manifest.spec
    for subnet in (s for s in spec.subnets if not s.id and s.egress != "External"):
        targets = [(route.target, route.place / "target") for route in subnet.additional_routes]
        if not subnet.public or spec.ipv6_only:
            targets.append((subnet.egress or "", subnet.place / "egress"))
        for target, place in targets:
            if match := re.fullmatch(r"(tgw|pcx|i)-\w+", target):
                yield _route_target, Reference(ROUTE_TARGETS[match[1]][0], target, place)


def _policies(manifest: Manifest) -> Iterator[tuple[LookUp, Reference]]:
    spec = manifest.spec
    stated = [(spec.iam.place / "permissionsBoundary", spec.iam.permissions_boundary or "")]
    for role, arns in spec.external_policies.items():
        stated += entries(manifest, spec.place / "externalPolicies" / role, arns)
    for account in spec.iam.service_account_external_permissions:
        stated += entries(manifest, account.aws.place / "policyARNs", account.aws.policy_arns)
    for place, arn in stated:
        if re.fullmatch(r"arn:[\w-]+:iam::\w+:policy/.+", arn):
            yield _policy, Reference("policy", arn, place)


def _of_api(manifest: Manifest) -> Iterator[tuple[LookUp, Reference]]:
    if not (nlb := manifest.spec.api_balancer):
        return
    arn = nlb.ssl_certificate or ""
    if re.fullmatch(r"arn:[\w-]+:(acm:[\w-]+:\w+:|iam::\w+:server-)certificate/.+", arn):
        yield _certificate, Reference("certificate", arn, nlb.place / "sslCertificate")
    if arn and nlb.ssl_policy:
        yield _ssl_policy, Reference("SSL policy", nlb.ssl_policy, nlb.place / "sslPolicy")
    if log := nlb.access_log:
        yield _log_bucket, Reference("bucket", log.bucket, log.place / "bucket")


def _keys(manifest: Manifest) -> Iterator[tuple[LookUp, Reference]]:
    stated: list[tuple[LookUp, str | None, Place]] = [
        (_key, member.kms_key_id, member.place / "kmsKeyId")
        for member in manifest.spec.etcd_members
        if member.encrypted_volume
    ]
    for spec in (group.spec for group in manifest.groups):
        if spec.root_volume_encryption:
            place = spec.place / "rootVolumeEncryptionKey"
            stated.append((_launch_key, spec.root_volume_encryption_key, place))
        stated += [(_launch_key, v.key, v.place / "key") for v in spec.volumes if v.encrypted]
    for read, key, place in stated:
        if key and "alias/aws/" not in key:  # describing an AWS managed key would create it
            yield read, Reference("KMS key", key, place)


def _route_target(aws: Reader, ref: Reference) -> Reference:
    _, operation, parameter, key = ROUTE_TARGETS[ref.value.partition("-")[0]]
    if not (rows := aws.read("ec2", operation, **{parameter: [ref.value]})[key]):
        return Missing(**vars(ref))
    return RouteTarget(**vars(ref), vpcs=frozenset(_vpcs_that_reach(aws, ref.value, rows[0])))


def _policy(aws: Reader, ref: Reference) -> Reference:
    # IAM attaches no other account's policy, and would only deny the look-up.
    if (owner := ref.value.split(":")[4]) not in ("aws", aws.account()):
        return Missing(**vars(ref))
    if reply := aws.find("iam", "get_policy", PolicyArn=ref.value):
        linked = ":aws:policy/aws-service-role/" in ref.value
        attachable = reply["Policy"].get("IsAttachable", True) and not linked
        return ManagedPolicy(**vars(ref), attachable=attachable)
    stem, name = ref.value.partition("/")[0], ref.value.rpartition("/")[2]
    arns = [f"{stem}/{path}{name}" for path in AWS_POLICY_PATHS] if owner == "aws" else []
    found = aws.map(lambda arn: aws.find("iam", "get_policy", PolicyArn=arn), arns)
    return Missing(**vars(ref), alternatives=tuple(one["Policy"]["Arn"] for one in found if one))


def _certificate(aws: Reader, ref: Reference) -> Reference:
    service, _, owner = ref.value.split(":")[2:5]
    if owner != aws.account():
        return Missing(**vars(ref))
    if service == "acm":
        reply = aws.read("acm", "describe_certificate", CertificateArn=ref.value)
        return Certificate(**vars(ref), status=reply["Certificate"]["Status"])
    name = ref.value.rpartition("/")[2]
    reply = aws.read("iam", "get_server_certificate", ServerCertificateName=name)
    arn = reply["ServerCertificate"]["ServerCertificateMetadata"]["Arn"]
    return ref if arn == ref.value else Missing(**vars(ref), alternatives=(arn,))


def _ssl_policy(aws: Reader, ref: Reference) -> Reference:
    reply = aws.read("elbv2", "describe_ssl_policies", LoadBalancerType="network")
    offered = tuple(row["Name"] for row in reply["SslPolicies"])
    return ref if ref.value in offered else Missing(**vars(ref), alternatives=offered)


def _key(aws: Reader, ref: Reference) -> KmsKey:
    return KmsKey(
        **vars(ref), metadata=aws.read("kms", "describe_key", KeyId=ref.value)["KeyMetadata"]
    )


def _launch_key(aws: Reader, ref: Reference) -> Reference:
    key = _key(aws, ref)
    if key.metadata.get("KeyManager") == "AWS":
        return key
    if (arn := key.metadata["Arn"]).split(":")[4] != aws.account():
        return replace(key, policy="")  # only its own account can read it
    return replace(
        key, policy=_policy_text(aws, "kms", "get_key_policy", KeyId=arn, PolicyName="default")
    )


def _discovery_bucket(aws: Reader, ref: Reference) -> Reference:
    try:
        return DiscoveryBucket(**vars(ref), region=bucket_region(aws, ref.value))
    except AwsError as error:
        if error.matches(NOT_FOUND):  # which has its own warning
            return ref
        raise


def _log_bucket(aws: Reader, ref: Reference) -> Reference:
    region = bucket_region(aws, ref.value)
    policy = _policy_text(aws, "s3", "get_bucket_policy", Bucket=ref.value)
    return LogBucket(**vars(ref), region=region, policy=policy)


def _policy_text(aws: Reader, service: str, operation: str, **params: str) -> str | AwsError:
    """Empty if there is none. A refusal is returned, as the rest of the look-up still counts."""
    try:
        return str((aws.find(service, operation, **params) or {}).get("Policy", ""))
    except AwsError as error:
        return error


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
