"""The cluster's autoscaling groups and instances, as AWS has them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from planner import names
from planner.aws.clients import Reply
from planner.aws.launches import Launches, is_short
from planner.aws.reader import filters, tag_map
from planner.engine.fields import Tags
from planner.engine.ownership import Owner, classify
from planner.engine.resource import DiscoveryContext, Found, Resource
from planner.kinds.autoscaling import AutoscalingGroup
from planner.manifest.models import InstanceGroup
from planner.operations.target import Target
from planner.plan_fields import ROLES
from planner.plans import GroupRole

# Set before an instance leaves its group, so that a run which stops halfway can find it again.
DETACHED_TAG = "sheerplan/detached-from"
TEMPLATE_TAG, VERSION_TAG = "aws:ec2launchtemplate:id", "aws:ec2launchtemplate:version"
ALIVE = ("pending", "running", "stopping", "stopped")
ORDER = ("Bastion", "Master", "Node")
PARTS = {
    "BlockDeviceMappings": "volumes",
    "IamInstanceProfile": "instance profile",
    "ImageId": "image",
    "InstanceMarketOptions": "Spot options",
    "InstanceType": "machine type",
    "KeyName": "SSH key",
    "MetadataOptions": "metadata options",
    "NetworkInterfaces": "network or security groups",
    "UserData": "node settings",
}


@dataclass(frozen=True, kw_only=True)
class Instance:
    id: str
    zone: str
    ours: bool
    lifecycle: str  # AWS's: "InService", "Pending", "Warmed:Stopped", "Detached"
    template_version: str | None
    outdated_because: tuple[str, ...]  # in a word or two each
    removed_subnet: str | None = None  # its subnet, if its group no longer has that

    @property
    def outdated(self) -> bool:
        return bool(self.outdated_because)

    @property
    def warm(self) -> bool:
        return self.lifecycle.startswith("Warmed")

    @property
    def detached(self) -> bool:
        return self.lifecycle.startswith("Detach")


@dataclass(frozen=True)
class GroupState:
    """One instance group of the manifest."""

    wanted: InstanceGroup
    built: AutoscalingGroup | None = None
    template_version: str | None = None
    instances: tuple[Instance, ...] = ()
    launch_data: Reply = field(default_factory=dict)  # of that launch template version
    launches: Launches | None = None  # read only while it lacks instances

    @property
    def name(self) -> str:
        return self.wanted.name

    @property
    def role(self) -> GroupRole:
        return ROLES[self.wanted.spec.role]


def read_groups(target: Target) -> list[GroupState]:
    """In the order of a rolling update."""
    aws = target.aws
    found = AutoscalingGroup.discover(DiscoveryContext(aws, target.name))
    built = {one.id: one.resource for one in found if _ours(target, one.tags)}
    rows = _group_rows(target)
    owned = filters({f"tag:{names.cluster_tag(target.name)}": ["owned"]})
    described = {
        row["InstanceId"]: row
        for reservation in aws.read("ec2", "describe_instances", Filters=owned)["Reservations"]
        for row in reservation["Instances"]
    }

    def state_of(group: InstanceGroup) -> GroupState:
        name = names.asg_name(target.name, group.name, group.spec.role)
        if (resource := built.get(name)) is None or resource.template is None:
            return GroupState(group)
        template = resource.template.name
        current = _version(target, template, resource.template_version)
        subnets = {subnet.name for subnet in resource.subnets}
        memberships = _memberships(target, rows[name], described)
        instances = tuple(_instances(target, memberships, described, template, current, subnets))
        version = str(current.get("VersionNumber", ""))
        launches = Launches.read(aws, rows[name]) if is_short(rows[name]) else None
        return GroupState(group, resource, version, instances, _launch_data(current), launches)

    groups = sorted(target.manifest.groups, key=lambda g: (ORDER.index(g.spec.role), g.name))
    return aws.map(state_of, groups)


def read_launches(target: Target, name: str) -> Launches | None:
    """Also of an autoscaling group that is full. None if it is gone."""
    row = _group_rows(target).get(name)
    return Launches.read(target.aws, row) if row else None


def _group_rows(target: Target) -> dict[str, Reply]:
    listing = target.aws.read("autoscaling", "describe_auto_scaling_groups", MaxRecords=100)
    return {row["AutoScalingGroupName"]: row for row in listing["AutoScalingGroups"]}


def _ours(target: Target, tags: Tags) -> bool:
    found = Found(Resource(name=""), "", tags)
    return classify(found, target.name, target.aws.region, ()) is Owner.OURS


def _memberships(target: Target, group: Reply, described: dict[str, Reply]) -> dict[str, Reply]:
    """By ID: the group's instances, those of its warm pool, and those that were detached."""
    name, listed = group["AutoScalingGroupName"], [*group.get("Instances", [])]
    if group.get("WarmPoolConfiguration"):
        pool = target.aws.read("autoscaling", "describe_warm_pool", AutoScalingGroupName=name)
        listed += pool.get("Instances", [])
    detached = {
        key: {"LifecycleState": "Detached", **row["Placement"]}
        for key, row in described.items()
        if (tags := tag_map(row.get("Tags"))).get(DETACHED_TAG) == name
        and tags.get("aws:autoscaling:groupName", name) == name
    }
    return detached | {row["InstanceId"]: row for row in listed}


def _instances(
    target: Target,
    memberships: dict[str, Reply],
    described: dict[str, Reply],
    template: str,
    current: Reply,
    subnets: set[str],
) -> Iterator[Instance]:
    for key, membership in sorted(memberships.items()):
        lifecycle, row = membership["LifecycleState"], described.get(key)
        terminated = row and row["State"]["Name"] not in ALIVE
        if terminated or "Terminat" in lifecycle or "Standby" in lifecycle:
            continue
        tags = tag_map(row.get("Tags")) if row else {}
        version = tags.get(VERSION_TAG) if tags.get(TEMPLATE_TAG) == template else None
        had = _version(target, template, version) if version else {}
        subnet = row.get("SubnetId") if row else None
        removed = None if subnet in subnets else subnet
        yield Instance(
            id=key,
            zone=membership["AvailabilityZone"],
            ours=_ours(target, tags),
            lifecycle=lifecycle,
            template_version=version,
            outdated_because=(
                *(_differences(had, current) if row else ()),
                *(["subnet"] if removed else ()),
            ),
            removed_subnet=removed,
        )


def _differences(had: Reply, current: Reply) -> list[str]:
    old, new = _launch_data(had), _launch_data(current)
    keys = [key for key in sorted({*old, *new}) if old.get(key) != new.get(key)]
    named = (PARTS.get(key, "launch template") if old else "launch template" for key in keys)
    return list(dict.fromkeys(named))


def _version(target: Target, template: str, version: str) -> Reply:
    """Empty for a version that was deleted."""
    ask = {"LaunchTemplateId": template, "Versions": [version]}
    reply = target.aws.find("ec2", "describe_launch_template_versions", **ask) or {}
    return next(iter(reply.get("LaunchTemplateVersions", [])), {})


def _launch_data(version: Reply) -> dict[str, Any]:
    """A change of tags creates a new version too, and is no reason to replace an instance."""
    data = version.get("LaunchTemplateData", {})
    return {key: value for key, value in data.items() if key != "TagSpecifications"}
