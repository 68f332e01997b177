"""What is read only for a cluster that kops built: its state store, and how old its instances are.

Of the store, these objects are read. None of them holds a private key or one of kops' secrets.
"""

import base64
import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import yaml

from planner import names
from planner.aws.clients import Reply
from planner.aws.errors import NOT_FOUND, AwsError
from planner.aws.reader import Reader, tag_map
from planner.discovery.state_store import Folder
from planner.engine.resource import DiscoveryContext, Found
from planner.inventory import SeenZone
from planner.kinds.autoscaling import group_rows
from planner.kinds.ec2.instances import ASG_TAG, TEMPLATE_TAG, VERSION_TAG, live_instances
from planner.kinds.route53 import HostedZone, InternalRecord, records_at
from planner.manifest.models import Manifest
from planner.manifest.reader import ManifestError, Source
from planner.plans import KopsInstance

CONFIG, GROUPS = "config", "instancegroup/"
COMPLETED, VERSION = "cluster-completed.spec", "kops-version.txt"
NODE_CONFIGS = "igconfig/*/nodeupconfig.yaml"
KEYS = (CONFIG, f"{GROUPS}*", COMPLETED, VERSION, NODE_CONFIGS)

DETACHED_TAG = "kops.k8s.io/detached-from-asg"
_HASH = re.compile(rb"(?m)^NodeupConfigHash: (\S+)")
_COMPRESSED = re.compile(rb'echo "([A-Za-z0-9+/=]+)" \| base64 -d \| gzip -d')


@dataclass(frozen=True)
class NodeConfig:
    """An instance group's nodeupconfig.yaml."""

    version: str
    in_template: bool | None  # whether the latest launch template has its hash; None if unknown


@dataclass(frozen=True)
class KopsFacts:
    url: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)  # the specs, by key below `url`
    unreadable: tuple[str, str] | None = None  # why there are none, and the fix
    kops_version: str | None = None
    completed: Mapping[str, Any] | None = None  # the Cluster with kops' defaults, as last applied
    updated_since_stored: bool = False
    node_configs: Mapping[str, NodeConfig] = field(default_factory=dict)
    unread: Mapping[str, str] = field(default_factory=dict)  # by key: why, with the fix
    instances: tuple[KopsInstance, ...] = ()

    @property
    def sources(self) -> list[Source]:
        return [Source(f"{self.url}/{key}", data) for key, data in self.files.items()]


def read_kops(ctx: DiscoveryContext, manifest: Manifest) -> KopsFacts:
    """A store that can't be read is a fact too. Raises AwsError only for the instances."""
    url, running = (manifest.spec.config_base or "").rstrip("/"), tuple(_instances(ctx))
    if not url:
        fix = "Add spec.configBase, as kops get cluster -o yaml shows it."
        return KopsFacts(unreadable=("The manifest doesn't say where.", fix), instances=running)
    try:
        folder = Folder(ctx.aws, url)
        stored = folder.specs()
    except (AwsError, ManifestError) as error:
        cause = error.failure if isinstance(error, AwsError) else error.findings[0]
        return KopsFacts(url, unreadable=(cause.message, cause.fix), instances=running)

    unread: dict[str, str] = {}

    def derived(key: str) -> Reply | None:
        try:
            return folder.get(key)
        except AwsError as error:
            missing = error.matches(NOT_FOUND)
            unread[key] = "It doesn't exist." if missing else error.failure.fix
            return None

    owned = ((row, tags) for row, tags in group_rows(ctx) if ctx.is_owned(tags))
    groups = {key: row for row, tags in owned if (key := _node_config_key(tags))}
    completed, version, *configs = ctx.aws.map(derived, [COMPLETED, VERSION, *groups])
    return KopsFacts(
        url=url,
        files={key: reply["Body"] for key, reply in stored.items()},
        kops_version=version["Body"].decode(errors="replace").strip()[:40] if version else None,
        completed=_document(completed["Body"]) if completed else None,
        updated_since_stored=_written(completed) > _written(stored[CONFIG]) if completed else False,
        node_configs={
            key.split("/")[2]: _node_config(reply["Body"], _template(ctx.aws, row))
            for (key, row), reply in zip(groups.items(), configs, strict=True)
            if reply
        },
        unread=dict(sorted(unread.items())),
        instances=running,
    )


def internal_records(
    ctx: DiscoveryContext, zones: tuple[SeenZone, ...]
) -> Iterator[Found[InternalRecord]]:
    """kops creates these, and its dns-controller points them at the control plane."""
    owned = {names.cluster_tag(ctx.cluster): "owned"}
    for zone in zones if len(zones) == 1 else ():
        for host in (f"api.internal.{ctx.cluster}", f"kops-controller.internal.{ctx.cluster}"):
            for row in records_at(ctx, host, zone.id):
                name = InternalRecord.name_for(host, row["Type"], zone.id)
                record = InternalRecord(name=name, hosted_zone=HostedZone.with_id(zone.id))
                why = "A record has no tags. kops uses this name for the cluster's control plane."
                yield Found(record, name, owned, destroy_only=True, keep_because=why)


def _written(reply: Reply) -> datetime:
    written: datetime = reply["LastModified"]
    return written


def _document(data: bytes) -> dict[str, Any] | None:
    with suppress(yaml.YAMLError):
        document = yaml.load(data, yaml.CSafeLoader)
        if isinstance(document, dict) and isinstance(document.get("spec"), dict):
            return document
    return None


def _node_config_key(tags: Mapping[str, str]) -> str:
    """Empty for a bastion, which doesn't run nodeup."""
    roles = {"master": "control-plane", "apiserver": "apiserver", "node": "node"}
    folder = next((name for role, name in roles.items() if f"k8s.io/role/{role}" in tags), None)
    group = tags.get(names.GROUP_TAG, "")
    return NODE_CONFIGS.replace("*", f"{folder}/{group}") if folder and group else ""


def _template(aws: Reader, group: Reply) -> Reply:
    """The latest version of an Auto Scaling group's launch template; empty if it has none."""
    mixed = group.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    link = mixed.get("LaunchTemplateSpecification") or group.get("LaunchTemplate") or {}
    latest = aws.read("ec2", "describe_launch_template_versions", Versions=["$Latest"])
    rows = latest["LaunchTemplateVersions"]
    return next((r for r in rows if r["LaunchTemplateId"] == link.get("LaunchTemplateId")), {})


def _node_config(data: bytes, template: Reply) -> NodeConfig:
    user_data = base64.b64decode(template.get("LaunchTemplateData", {}).get("UserData", ""))
    if packed := _COMPRESSED.search(user_data):
        with suppress(ValueError, OSError, EOFError, zlib.error):
            user_data = gzip.decompress(base64.b64decode(packed[1]))
    named, version = _HASH.search(user_data), re.search(rb"(?m)^KubernetesVersion: (\S+)", data)
    return NodeConfig(
        version=version[1].decode(errors="replace") if version else "",
        in_template=named[1] == base64.b64encode(hashlib.sha256(data).digest()) if named else None,
    )


def _instances(ctx: DiscoveryContext) -> Iterator[KopsInstance]:
    """As kops judges them: any other version of the launch template than the latest is old."""
    groups = {row["AutoScalingGroupName"]: (row, tags) for row, tags in group_rows(ctx)}
    for row, own in live_instances(ctx):
        group, tags = groups.get(own.get(DETACHED_TAG) or own.get(ASG_TAG, ""), ({}, {}))
        if not ctx.is_owned(tags):
            continue
        latest = _template(ctx.aws, group)
        current = latest.get("LaunchTemplateId"), str(latest.get("VersionNumber"))
        yield KopsInstance(
            id=row["InstanceId"],
            group=tag_map(group["Tags"]).get(names.GROUP_TAG, group["AutoScalingGroupName"]),
            zone=row["Placement"]["AvailabilityZone"],
            machine_type=row["InstanceType"],
            state=row["State"]["Name"],
            launched=row["LaunchTime"],
            old=DETACHED_TAG in own or (own.get(TEMPLATE_TAG), own.get(VERSION_TAG)) != current,
        )
