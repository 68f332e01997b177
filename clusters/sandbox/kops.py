"""A state store and a running cluster, as kops would have left them."""

import re
from collections.abc import Callable
from typing import Any

from clusters.sandbox.aws import where
from planner import api

BUCKET = "example-kops-state"
STORE = f"s3://{BUCKET}"

Clients = Callable[[str], Any]


def store(s3: Any, name: str, manifest: str) -> None:
    s3.create_bucket(Bucket=BUCKET)
    cluster, *groups = manifest.split("---\n")
    s3.put_object(Bucket=BUCKET, Key=f"{name}/config", Body=cluster)
    for group in groups:
        key = f"{name}/instancegroup/{re.findall(r'(?m)^  name: (.+)', group)[0]}"
        s3.put_object(Bucket=BUCKET, Key=key, Body=group)


def build(aws: Clients, access: api.Access, name: str, manifest: str) -> None:
    """Sheerplan gives resources kops' names and tags, so removing its own tags is enough."""
    outcome = api.apply([api.Source("cluster.yaml", manifest.encode())], access)
    if outcome.state != "done" and not outcome.plan.observed:
        raise RuntimeError(f"{name} was not built: {outcome.plan.errors or outcome.steps}")
    ec2, iam, elbv2, autoscaling = map(aws, ("ec2", "iam", "elbv2", "autoscaling"))
    own_tags = ["sheerplan/managed", "sheerplan/name", "sheerplan/region"]
    owned = ec2.describe_tags(Filters=where("key", f"kubernetes.io/cluster/{name}"))["Tags"]
    for resource in {tag["ResourceId"] for tag in owned}:
        ec2.delete_tags(Resources=[resource], Tags=[{"Key": key} for key in own_tags])
    for item in api.plan([api.Source("cluster.yaml", manifest.encode())], access).resources:
        if item.kind == "Role":
            iam.untag_role(RoleName=item.name, TagKeys=own_tags)
        elif item.kind == "InstanceProfile":
            iam.untag_instance_profile(InstanceProfileName=item.name, TagKeys=own_tags)
        elif item.kind in ("LoadBalancer", "TargetGroup"):
            elbv2.remove_tags(ResourceArns=[item.id], TagKeys=own_tags)
        elif item.kind == "AutoscalingGroup":
            group = {"ResourceId": item.name, "ResourceType": "auto-scaling-group"}
            autoscaling.delete_tags(Tags=[{**group, "Key": key} for key in own_tags])
    s3 = aws("s3")
    for found in s3.list_objects_v2(Bucket=BUCKET, Prefix=f"{name}/sheerplan/").get("Contents", ()):
        s3.delete_object(Bucket=BUCKET, Key=found["Key"])
