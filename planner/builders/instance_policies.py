"""What each role's instances may do in AWS. Whatever can be is tied to the cluster's tag."""

from collections.abc import Iterator
from typing import Any

from planner import names
from planner.boot.node import records, settings
from planner.builders.context import BuildContext
from planner.kinds.boot.api_dns_record import ApiDnsRecord
from planner.kinds.iam.documents import Statement
from planner.kinds.s3 import StateObjects
from planner.manifest.group_spec import Role

WORKER_TAG = "aws:ResourceTag/k8s.io/role/node"
ECR_ACTIONS = (
    "ecr:GetAuthorizationToken ecr:BatchCheckLayerAvailability ecr:GetDownloadUrlForLayer "
    "ecr:BatchGetImage ecr:DescribeRepositories ecr:ListImages ecr:GetRepositoryPolicy"
)
CONTROLLERS_READ = (
    "autoscaling:DescribeAutoScalingGroups autoscaling:DescribeLaunchConfigurations "
    "autoscaling:DescribeTags ec2:DescribeAccountAttributes ec2:DescribeAvailabilityZones "
    "ec2:DescribeInstanceTopology ec2:DescribeInternetGateways "
    "ec2:DescribeRouteTables ec2:DescribeSecurityGroups ec2:DescribeSnapshots ec2:DescribeSubnets "
    "ec2:DescribeTags ec2:DescribeVolumeStatus ec2:DescribeVolumes "
    "ec2:DescribeVolumesModifications ec2:DescribeVpcs elasticloadbalancing:Describe*"
)
ELB_ACTIONS = (
    "AddTags ApplySecurityGroupsToLoadBalancer AttachLoadBalancerToSubnets ConfigureHealthCheck "
    "CreateListener CreateLoadBalancerListeners CreateLoadBalancerPolicy DeleteListener "
    "DeleteLoadBalancer DeleteLoadBalancerListeners DeleteTargetGroup "
    "DeregisterInstancesFromLoadBalancer DeregisterTargets DetachLoadBalancerFromSubnets "
    "ModifyListener ModifyLoadBalancerAttributes ModifyTargetGroup ModifyTargetGroupAttributes "
    "RegisterInstancesWithLoadBalancer RegisterTargets SetLoadBalancerPoliciesForBackendServer "
    "SetLoadBalancerPoliciesOfListener SetSecurityGroups"
)
CONTROLLERS_CHANGE = (
    "ec2:ModifyVolume ec2:DeleteVolume ec2:CreateSnapshot "
    "ec2:DeleteSnapshot ec2:DeleteSecurityGroup ec2:ModifyInstanceAttribute ec2:CreateTags "
    + " ".join(f"elasticloadbalancing:{action}" for action in ELB_ACTIONS.split())
)
CONTROLLERS_USE = (  # also what is tagged as shared
    "ec2:AttachVolume ec2:DetachVolume ec2:AuthorizeSecurityGroupIngress "
    "ec2:RevokeSecurityGroupIngress"
)
CONTROLLERS_CREATE = (
    "ec2:CreateSecurityGroup ec2:CreateSnapshot ec2:CreateVolume "
    "elasticloadbalancing:CreateListener elasticloadbalancing:CreateLoadBalancer "
    "elasticloadbalancing:CreateTargetGroup"
)
INTERFACES = (
    "ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses ec2:AttachNetworkInterface "
    "ec2:CreateNetworkInterface ec2:DeleteNetworkInterface ec2:DetachNetworkInterface "
    "ec2:ModifyNetworkInterfaceAttribute ec2:DescribeNetworkInterfaces ec2:DescribeSecurityGroups "
    "ec2:DescribeSubnets ec2:DescribeTags"
)


def statements(ctx: BuildContext, role: Role) -> Iterator[Statement]:
    if role == "Bastion":
        return
    networking, control_plane = ctx.spec.networking, role == "Master"
    yield allow("ec2:DescribeInstances ec2:DescribeInstanceTypes ec2:DescribeRegions")
    yield from _store(ctx, control_plane)
    if control_plane:
        yield from _controllers(ctx)
        yield from _dns(ctx)
    else:
        workers = tagged(ctx, "Resource")["StringEquals"] | {WORKER_TAG: "1"}
        yield allow("autoscaling:SetInstanceHealth", when={"StringEquals": workers})
    # Amazon's plugin adds interfaces from each node; Cilium's operator does it for all of them.
    if networking.amazonvpc or (control_plane and networking.pods_use_vpc_addresses):
        yield allow(INTERFACES)
        yield allow("ec2:CreateTags", ec2_arn(ctx, "network-interface"))
    if ctx.spec.iam.allow_container_registry:
        yield allow(ECR_ACTIONS)


def allow(
    actions: str, resources: str | list[str] = "*", when: dict[str, Any] | None = None
) -> Statement:
    statement = {"Effect": "Allow", "Action": actions.split(), "Resource": resources}
    return statement | ({"Condition": when} if when else {})


def _store(ctx: BuildContext, control_plane: bool) -> Iterator[Statement]:
    store = ctx.graph.of_kind(StateObjects)[0][0].store
    bucket = f"arn:{ctx.partition}:s3:::{store.bucket}"
    prefix = "".join(f"${{{c}}}" if c in "*?$" else c for c in store.prefix)

    def keys(*names: str) -> list[str]:
        return [prefix + (f"{name}*" if name.endswith("/") else name) for name in names]

    def objects(*names: str) -> list[str]:
        return [f"{bucket}/{key}" for key in keys(*names)]

    if control_plane:
        reads = [settings.PKI, settings.CONTROL_PLANE, records.LIVE, records.BACKUPS]
        writes = objects(records.LIVE, records.BACKUPS, records.STATUS)
        yield allow("s3:PutObject s3:AbortMultipartUpload", writes)
        yield allow("s3:DeleteObject", objects(records.BACKUPS, records.STATUS))
    else:
        reads = [settings.NODES, records.MEMBERS, records.JOIN]
        yield allow("s3:PutObject", objects(records.STATUS))
    yield allow("s3:GetObject", objects(*reads))
    listed = keys(*reads, *([records.STATUS] if control_plane else []))
    yield allow("s3:ListBucket", bucket, {"StringLike": {"s3:prefix": listed}})
    # For a bucket with a key of its own. The statements above still decide which objects.
    yield allow("kms:Decrypt kms:GenerateDataKey", when=through("s3"))


def _controllers(ctx: BuildContext) -> Iterator[Statement]:
    """The cloud controller, the EBS driver, and the member that attaches its etcd volume."""
    owned, asked = tagged(ctx, "Resource"), tagged(ctx, "Request")
    routes = " ec2:CreateRoute ec2:DeleteRoute" if ctx.manifest.provider == "kubenet" else ""
    yield allow(CONTROLLERS_READ)
    yield allow(CONTROLLERS_CHANGE + routes, when=owned)
    yield allow(CONTROLLERS_CREATE, when=asked)
    # These calls are also checked against what they start from, which has no request tags.
    yield allow("ec2:CreateSecurityGroup", ec2_arn(ctx, "vpc"))
    yield allow("ec2:CreateVolume", ec2_arn(ctx, "snapshot"))
    for service, action in (("ec2", "CreateTags"), ("elasticloadbalancing", "AddTags")):
        while_creating = {"Null": {f"{service}:CreateAction": "false"}}
        yield allow(f"{service}:{action}", when=asked | while_creating)
    yield allow(CONTROLLERS_USE, when=tagged(ctx, "Resource", "shared"))
    linked = {"StringEquals": {"iam:AWSServiceName": "elasticloadbalancing.amazonaws.com"}}
    yield allow("iam:CreateServiceLinkedRole", when=linked)
    keys = "kms:CreateGrant kms:Decrypt kms:DescribeKey kms:GenerateDataKey* kms:ReEncrypt*"
    yield allow(keys, when=through("ec2"))


def _dns(ctx: BuildContext) -> Iterator[Statement]:
    for record, _ in ctx.graph.of_kind(ApiDnsRecord):
        zone = f"arn:{ctx.partition}:route53:::hostedzone/{record.hosted_zone.name}"
        name = {"route53:ChangeResourceRecordSetsNormalizedRecordNames": record.host}
        yield allow("route53:ChangeResourceRecordSets", zone, {"ForAllValues:StringEquals": name})


def tagged(ctx: BuildContext, side: str, *also: str) -> dict[str, Any]:
    return {"StringEquals": {f"aws:{side}Tag/{names.cluster_tag(ctx.cluster)}": ["owned", *also]}}


def through(service: str) -> dict[str, Any]:
    return {"StringLike": {"kms:ViaService": f"{service}.*.amazonaws.com*"}}


def ec2_arn(ctx: BuildContext, resource: str) -> str:
    return f"arn:{ctx.partition}:ec2:*:*:{resource}/*"
