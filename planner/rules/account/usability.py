"""Policies, certificates, KMS keys and buckets that exist, but can't do their job.

What the cluster uses already gets a warning, since an error would block every other change.
"""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from planner.aws.errors import AwsError
from planner.builders.context import BuildContext
from planner.discovery import references
from planner.discovery.references import Reference
from planner.engine.resource import Resource
from planner.findings import Finding
from planner.kinds.boot.oidc_documents import IssuerDocuments
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.volumes import Volume
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.elb.target_groups import Listener
from planner.kinds.iam.policies import PolicyAttachment
from planner.kinds.iam.roles import Role

AUTO_SCALING_ROLE = "role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
LAUNCH_ACTIONS = ("kms:CreateGrant", "kms:GenerateDataKeyWithoutPlaintext")
LOG_DELIVERY = "delivery.logs.amazonaws.com"
CERTIFICATE_FIXES = {
    "PENDING_VALIDATION": "Complete its DNS or email validation, and plan again once it is issued.",
    "EXPIRED": "Renew or reimport it, or use another certificate.",
}
KEY_FIXES = {
    "Disabled": "Enable it, or use another key.",
    "PendingDeletion": "Cancel its deletion and enable it, or use another key.",
}
USERS = (PolicyAttachment, Role, Listener, LoadBalancer, LaunchTemplate, Volume)


def check(ctx: BuildContext) -> Iterator[Finding]:
    yield from _dotted_discovery_bucket(ctx)
    for ref in ctx.state.looked_up:
        match ref:
            case references.ManagedPolicy(attachable=False) if not in_use(ctx, ref):
                yield ref.place.error(
                    "policy-not-attachable",
                    f"IAM doesn't attach {ref.value} to new roles: it is deprecated, or reserved "
                    "for a service-linked role.",
                    "Use another policy, or copy its statements into additionalPolicies.",
                )
            case references.Certificate(status=status) if status != "ISSUED":
                yield ref.place.finding(
                    "warning" if in_use(ctx, ref) else "error",
                    "certificate-not-issued",
                    f"The certificate {ref.value} is {status}, and a listener needs an issued one.",
                    CERTIFICATE_FIXES.get(status, "Request another certificate, and use its ARN."),
                )
            case references.KmsKey():
                yield from _key(ctx, ref)
            case references.LogBucket():
                yield from _log_bucket(ctx, ref)
            case references.DiscoveryBucket(region=region) if region not in (None, ctx.region):
                yield ref.place.finding(
                    "warning" if _issuer_is_built(ctx) else "error",
                    "bucket-in-other-region",
                    f"The bucket {ref.value} is in {region}, but the issuer's URL names "
                    f"{ctx.region}, so AWS can't fetch the OIDC discovery documents.",
                    f"Use a bucket in {ctx.region}.",
                ).about("support")  # kops puts the bucket's own region into the URL


def in_use(ctx: BuildContext, ref: Reference) -> bool:
    """Whether each resource that is to use it does so already."""
    already = []
    for kind in USERS:
        built = ctx.state.live.built(kind)
        for wanted, _ in ctx.graph.of_kind(kind):
            if ref.value in _named_by(wanted):
                old = built.get(wanted.name)
                # An existing volume keeps its key, whatever the manifest says.
                already.append(old and (kind is Volume or ref.value in _named_by(old.resource)))
    return bool(already) and all(already)


def _named_by(resource: Resource) -> list[str | None]:
    match resource:
        case PolicyAttachment():
            return [resource.arn]
        case Role():
            return [resource.boundary]
        case Listener():
            return [resource.certificate, resource.ssl_policy]
        case LoadBalancer():
            return [(resource.access_logs or "").partition("/")[0]]
        case LaunchTemplate():
            return [disk.key for disk in resource.disks]
        case Volume():
            return [resource.key]
    return []


def _key(ctx: BuildContext, key: references.KmsKey) -> Iterator[Finding]:
    state, spec = key.metadata["KeyState"], key.metadata.get("KeySpec") or "SYMMETRIC_DEFAULT"
    what = f"The KMS key {key.value}"
    role = f"arn:{ctx.partition}:iam::{ctx.account}:{AUTO_SCALING_ROLE}"
    if state not in ("Enabled", "Updating") or spec != "SYMMETRIC_DEFAULT":
        symmetric = spec == "SYMMETRIC_DEFAULT"
        yield key.place.finding(
            "warning" if in_use(ctx, key) else "error",
            "kms-key-unusable",
            f"{what} is {state if symmetric else spec}, so EBS can't create or attach volumes "
            "with it.",
            KEY_FIXES.get(state, "Use a symmetric encryption key that is enabled."),
        )
    elif isinstance(key.policy, AwsError):
        yield key.place.warning(
            "not-checked",
            f"{what} needs a key policy that lets Auto Scaling use it, and that couldn't be "
            f"checked. {key.policy}",
            key.policy.failure.fix,
        )
    elif key.policy is not None and not all(_allows(key.policy, role, a) for a in LAUNCH_ACTIONS):
        problem = (
            "has a key policy that leaves out Auto Scaling"
            if key.policy
            else "is in another account"
        )
        yield key.place.warning(
            "kms-key-policy",
            f"{what} {problem}. Unless a grant lets Auto Scaling use it, each instance is "
            "terminated as it launches.",
            f"In the key policy or in a grant, allow {role} kms:Encrypt, kms:Decrypt, "
            "kms:ReEncrypt*, kms:GenerateDataKey*, kms:DescribeKey and kms:CreateGrant.",
        )


def _log_bucket(ctx: BuildContext, bucket: references.LogBucket) -> Iterator[Finding]:
    logging = in_use(ctx, bucket)
    if bucket.region not in (None, ctx.region):
        yield bucket.place.finding(
            "warning" if logging else "error",
            "bucket-in-other-region",
            f"The bucket {bucket.value} is in {bucket.region}, and a load balancer writes access "
            f"logs only to a bucket in its own region, {ctx.region}.",
            f"Use a bucket in {ctx.region}.",
        )
    elif isinstance(bucket.policy, AwsError):
        if not logging:  # else AWS has checked it, when it turned the logs on
            message = f"The bucket policy of {bucket.value} couldn't be checked. {bucket.policy}"
            yield bucket.place.warning("not-checked", message, bucket.policy.failure.fix)
    elif not _allows(bucket.policy, LOG_DELIVERY, "s3:PutObject"):
        yield bucket.place.warning(
            "access-log-policy",
            f"No bucket policy of {bucket.value} lets {LOG_DELIVERY} write, and AWS needs one "
            "to turn access logs on.",
            f"In the bucket policy, allow {LOG_DELIVERY} s3:PutObject and s3:GetBucketAcl.",
        )


def _dotted_discovery_bucket(ctx: BuildContext) -> Iterator[Finding]:
    issuer = ctx.spec.service_account_issuer_discovery
    bucket = (issuer.discovery_store or "").removeprefix("s3://").partition("/")[0]
    if "." in bucket:
        yield (issuer.place / "discoveryStore").finding(
            "warning" if _issuer_is_built(ctx) else "error",
            "discovery-bucket-with-dots",
            f"The bucket {bucket} has dots in its name. S3's TLS certificate doesn't cover such a "
            "host name, so AWS can't fetch the OIDC discovery documents.",
            "Use a bucket without dots in its name.",
        )


def _issuer_is_built(ctx: BuildContext) -> bool:
    built = ctx.state.live.built(IssuerDocuments)
    wanted = ctx.graph.of_kind(IssuerDocuments)
    return ctx.state.live.built_by_other_tool or any(one.name in built for one, _ in wanted)


def _allows(policy: str, principal: str, action: str) -> bool:
    """Whether a statement of a resource policy may allow it. Conditions are taken to hold."""
    for statement in _listed(json.loads(policy or "{}").get("Statement")):
        named = statement.get("Principal")
        groups = named.values() if isinstance(named, dict) else [named]
        principals = [one for group in groups for one in _listed(group)]
        if (
            statement.get("Effect") == "Allow"
            and any(one == "*" or one.removesuffix(".cn") == principal for one in principals)
            and any(
                fnmatchcase(action.lower(), a.lower()) for a in _listed(statement.get("Action"))
            )
        ):
            return True
    return False


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
