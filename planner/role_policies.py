"""The IAM policies that users copy to the roles with which Sheerplan reads and writes."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from planner import discovery, names, operations
from planner.builders.instance_policies import allow
from planner.discovery import kops
from planner.findings import Place
from planner.kinds import KINDS
from planner.kinds.boot.oidc_documents import DISCOVERY, KEY_SET
from planner.kinds.iam.documents import Statement
from planner.manifest.models import Manifest
from planner.manifest.values import s3_url_error

DEFAULT_BUCKETS = "sheerplan-${aws:PrincipalAccount}-*"  # one for each region
# All that Sheerplan touches in a bucket: its own state, the OIDC documents, and kops' specs.
KEYS = ("sheerplan/*", KEY_SET, DISCOVERY, *kops.KEYS)
LINKED_SERVICES = ("autoscaling", "elasticloadbalancing", "spot")


def iam_policy(
    write: bool,
    *,
    region: str | None = None,
    buckets: Iterable[str] | None = None,
    manifests: Iterable[Manifest] = (),
) -> dict[str, Any]:
    """The policy for the role that reads an account, or for the one that also writes.

    S3 is limited to the default state buckets, to `buckets` (names or s3:// URLs) and to those of
    `manifests`. With neither argument, it is limited to Sheerplan's keys, in any bucket. `region`
    only chooses the partition. Raises ValueError for a name that no bucket can have.
    """
    manifests = tuple(manifests)
    regions = filter(None, [region, *(manifest.cluster.region for manifest in manifests)])
    partition = names.partition(next(regions, ""))
    named = None
    if buckets is not None or manifests:
        named = {*map(_bucket_in, buckets or ()), *_state_buckets(manifests)}

    groups = [discovery.READS, operations.READS, "pricing:GetProducts"]
    groups += [kind.reads for kind in KINDS]
    groups += [operations.WRITES, *(kind.writes for kind in KINDS)] if write else []
    actions = {action for group in groups for action in group.split()}
    s3_actions = {action for action in actions if action.startswith("s3:")}
    scoped = [
        *_s3(s3_actions, partition, named, manifests),
        allow("ssm:GetParameter", _parameters(partition, manifests)),
        *(_role_writes(partition) if write else ()),
    ]
    rest = actions - {action for statement in scoped for action in statement["Action"]}
    if write:  # or it wouldn't fit into a managed policy
        rest = {
            re.sub(r"^(autoscaling|ec2|elastic\w+):Describe.*", r"\1:Describe*", a) for a in rest
        }
    return {"Version": "2012-10-17", "Statement": [allow(_joined(rest)), *scoped]}


def _s3(
    actions: set[str],
    partition: str,
    named: set[str] | None,
    manifests: tuple[Manifest, ...],
) -> Iterator[Statement]:
    arn = f"arn:{partition}:s3:::"
    if "s3:CreateBucket" in actions:
        yield allow("s3:CreateBucket", arn + DEFAULT_BUCKETS)
    on_objects = {action for action in actions if "Object" in action}
    on_buckets = actions - on_objects - {"s3:CreateBucket"}
    if named is None:
        yield allow(_joined(on_buckets), f"{arn}*")
        yield allow(_joined(on_objects), [f"{arn}*/{key}" for key in KEYS])
        return
    buckets = [DEFAULT_BUCKETS, *sorted(named)]
    nlbs = filter(None, (manifest.spec.api_balancer for manifest in manifests))
    logs = {nlb.access_log.bucket for nlb in nlbs if nlb.access_log}  # only looked up
    resources = [*buckets, *(f"{bucket}/*" for bucket in buckets)]
    yield allow(_joined(on_buckets | on_objects), [arn + resource for resource in resources])
    if logs:
        yield allow("s3:GetBucketPolicy s3:ListBucket", [arn + bucket for bucket in sorted(logs)])


def _state_buckets(manifests: tuple[Manifest, ...]) -> Iterator[str]:
    for spec in (manifest.spec for manifest in manifests):
        urls = spec.config_base, spec.service_account_issuer_discovery.discovery_store
        yield from map(_bucket_in, filter(None, urls))


def _bucket_in(name_or_url: str) -> str:
    url = name_or_url if "://" in name_or_url else f"s3://{name_or_url}"
    if error := s3_url_error(url, Place()):
        raise ValueError(f"{error.message} {error.fix}")
    return url.removeprefix("s3://").partition("/")[0]


def _parameters(partition: str, manifests: tuple[Manifest, ...]) -> list[str]:
    """AWS's public parameters, and those that the manifests take their images from."""
    images = (group.spec.image or "" for manifest in manifests for group in manifest.groups)
    stated = {image.removeprefix("ssm:") for image in images if image.startswith("ssm:")}
    # A version or a label may follow the name, and a shared parameter is named by its ARN.
    paths = {name.split(":parameter/")[-1].partition(":")[0].lstrip("/") for name in stated}
    own = sorted(path for path in paths if not path.startswith("aws/service/") and "*" not in path)
    return [f"arn:{partition}:ssm:*:*:parameter/{path}" for path in ("aws/service/*", *own)]


def _role_writes(partition: str) -> Iterator[Statement]:
    ec2 = ["ec2.amazonaws.com", *(["ec2.amazonaws.com.cn"] if partition == "aws-cn" else [])]
    yield allow("iam:PassRole", when={"StringEquals": {"iam:PassedToService": ec2}})
    linked = [f"{service}.amazonaws.com" for service in LINKED_SERVICES]
    yield allow(
        "iam:CreateServiceLinkedRole", when={"StringEquals": {"iam:AWSServiceName": linked}}
    )


def _joined(actions: set[str]) -> str:
    return " ".join(sorted(actions))
