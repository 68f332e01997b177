"""What each add-on may do in AWS, with its own IAM role or with the control plane's."""

from collections.abc import Iterator

from planner import names
from planner.boot import controllers
from planner.boot.controllers import Controller
from planner.builders.context import BuildContext
from planner.builders.instance_policies import allow, ec2_arn, tagged, through
from planner.kinds.iam.documents import Statement

ELB = "elasticloadbalancing"
BALANCERS_READ = (
    "acm:DescribeCertificate acm:ListCertificates cognito-idp:DescribeUserPoolClient "
    "ec2:DescribeAccountAttributes ec2:DescribeAddresses ec2:DescribeAvailabilityZones "
    "ec2:DescribeCoipPools ec2:DescribeInstances ec2:DescribeInternetGateways "
    "ec2:DescribeIpamPools ec2:DescribeNetworkInterfaces ec2:DescribeRouteTables "
    "ec2:DescribeSecurityGroups ec2:DescribeSubnets ec2:DescribeTags ec2:DescribeVpc* "
    f"ec2:GetCoipPoolUsage ec2:GetSecurityGroupsForVpc {ELB}:Describe* iam:GetServerCertificate "
    "iam:ListServerCertificates"
)
BALANCERS_CHANGE = (
    f"{ELB}:Add* {ELB}:CreateListener {ELB}:CreateRule {ELB}:Delete* {ELB}:Modify* {ELB}:Remove* "
    f"{ELB}:Set*"
)
PROTECTIONS = {
    "enableWAF": "waf-regional:AssociateWebACL waf-regional:DisassociateWebACL "
    "waf-regional:GetWebACL waf-regional:GetWebACLForResource",
    "enableWAFv2": "wafv2:AssociateWebACL wafv2:DisassociateWebACL wafv2:GetWebACL "
    "wafv2:GetWebACLForResource",
    "enableShield": "shield:CreateProtection shield:DeleteProtection shield:DescribeProtection "
    "shield:GetSubscriptionState",
}


def by_controller(ctx: BuildContext) -> Iterator[tuple[Controller, list[Statement]]]:
    """The EBS driver is listed only if it has a role: the control plane's covers it anyway."""
    spec = ctx.spec
    if ctx.state.for_kops:
        return
    for wanted, controller, statements in (
        (spec.cluster_autoscaler.enabled, controllers.AUTOSCALER, _autoscaler),
        (spec.has_termination_queue, controllers.TERMINATION_HANDLER, _termination_handler),
        (spec.aws_load_balancer_controller.enabled, controllers.LOAD_BALANCERS, _load_balancers),
        (
            spec.cert_manager.is_installed and spec.cert_manager.hosted_zone_ids,
            controllers.CERT_MANAGER,
            _dns_challenges,
        ),
        (
            spec.addons_have_roles and spec.cloud_config.ebs_csi_driver.enabled,
            controllers.VOLUMES,
            _volumes,
        ),
    ):
        if wanted:
            yield controller, list(statements(ctx))


def _autoscaler(ctx: BuildContext) -> Iterator[Statement]:
    yield allow(
        "autoscaling:DescribeAutoScalingGroups autoscaling:DescribeAutoScalingInstances "
        "autoscaling:DescribeLaunchConfigurations autoscaling:DescribeScalingActivities "
        "ec2:DescribeImages ec2:DescribeInstanceTypes ec2:DescribeLaunchTemplateVersions "
        "ec2:GetInstanceTypesFromInstanceRequirements"
    )
    scaling = "autoscaling:SetDesiredCapacity autoscaling:TerminateInstanceInAutoScalingGroup"
    yield allow(scaling, when=tagged(ctx, "Resource"))


def _termination_handler(ctx: BuildContext) -> Iterator[Statement]:
    yield allow(
        "autoscaling:DescribeAutoScalingInstances autoscaling:DescribeTags ec2:DescribeInstances"
    )
    yield allow("autoscaling:CompleteLifecycleAction", when=tagged(ctx, "Resource"))
    queue = ctx.arn("sqs", names.termination_queue(ctx.cluster))
    yield allow("sqs:DeleteMessage sqs:ReceiveMessage", queue)


def _load_balancers(ctx: BuildContext) -> Iterator[Statement]:
    given, asked = ctx.spec.aws_load_balancer_controller.given, tagged(ctx, "Request")
    protections = (actions for field, actions in PROTECTIONS.items() if given.get(field))
    yield allow(" ".join([BALANCERS_READ, *protections]))
    creates = f"ec2:CreateSecurityGroup {ELB}:CreateLoadBalancer {ELB}:CreateTargetGroup"
    yield allow(creates, when=asked)
    yield allow("ec2:CreateSecurityGroup", ec2_arn(ctx, "vpc"))
    for service, action in (("ec2", "CreateTags"), (ELB, "AddTags")):
        while_creating = {"Null": {f"{service}:CreateAction": "false"}}
        yield allow(f"{service}:{action}", when=asked | while_creating)
    groups = "ec2:CreateTags ec2:DeleteSecurityGroup ec2:DeleteTags"
    # Only what the controller itself created, and so not the API's load balancer.
    its_own = {"StringEquals": {"aws:ResourceTag/elbv2.k8s.aws/cluster": ctx.cluster}}
    yield allow(f"{BALANCERS_CHANGE} {groups}", when=its_own)
    yield allow(
        "ec2:AuthorizeSecurityGroupIngress ec2:RevokeSecurityGroupIngress "
        f"{ELB}:DeregisterTargets {ELB}:RegisterTargets",
        when=tagged(ctx, "Resource", "shared"),
    )
    linked = {"StringEquals": {"iam:AWSServiceName": f"{ELB}.amazonaws.com"}}
    yield allow("iam:CreateServiceLinkedRole", when=linked)


def _dns_challenges(ctx: BuildContext) -> Iterator[Statement]:
    route53 = f"arn:{ctx.partition}:route53:::"
    zones = [f"{route53}hostedzone/{zone}" for zone in ctx.spec.cert_manager.hosted_zone_ids]
    record = "route53:ChangeResourceRecordSets"
    only_challenges = {
        "ForAllValues:StringLike": {f"{record}NormalizedRecordNames": "_acme-challenge.*"},
        "ForAllValues:StringEquals": {f"{record}RecordTypes": "TXT"},
    }
    yield allow(record, zones, only_challenges)
    yield allow("route53:ListResourceRecordSets", zones)
    yield allow("route53:GetChange route53:ListHostedZonesByName")


def _volumes(ctx: BuildContext) -> Iterator[Statement]:
    asked = tagged(ctx, "Request")
    yield allow(
        "ec2:DescribeAvailabilityZones ec2:DescribeInstances ec2:DescribeInstanceTypes "
        "ec2:DescribeSnapshots ec2:DescribeTags ec2:DescribeVolumes "
        "ec2:DescribeVolumesModifications ec2:DescribeVolumeStatus"
    )
    yield allow("ec2:CreateSnapshot ec2:CreateVolume", when=asked)
    yield allow("ec2:CreateVolume", ec2_arn(ctx, "snapshot"))
    yield allow("ec2:CreateTags", when=asked | {"Null": {"ec2:CreateAction": "false"}})
    changes = "ec2:CreateSnapshot ec2:CreateTags ec2:DeleteSnapshot ec2:DeleteVolume"
    storage = [ec2_arn(ctx, "volume"), ec2_arn(ctx, "snapshot")]
    yield allow(f"{changes} ec2:ModifyVolume", storage, tagged(ctx, "Resource"))
    yield allow("ec2:AttachVolume ec2:DetachVolume", when=tagged(ctx, "Resource", "shared"))
    keys = "kms:CreateGrant kms:Decrypt kms:DescribeKey kms:GenerateDataKey* kms:ReEncrypt*"
    yield allow(keys, when=through("ec2"))
