"""Running instances, and what they hold. They keep what they launched with until they terminate."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

from planner.aws.clients import Reply
from planner.aws.reader import filters, tag_map
from planner.engine.fields import NotCompared, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.ec2.base import name_in, rows
from planner.kinds.ec2.dependents import NetworkInterface, security_group_refs
from planner.kinds.ec2.gateways import ElasticIp, Gateways, InternetGateway, gateways_of
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.volumes import Volume
from planner.kinds.iam.roles import InstanceProfile

ASG_TAG = "aws:autoscaling:groupName"
TEMPLATE_TAG, VERSION_TAG = "aws:ec2launchtemplate:id", "aws:ec2launchtemplate:version"
ALIVE = ("pending", "running", "stopping", "stopped")


@dataclass(frozen=True, kw_only=True)
class Instances(Resource):
    """What one instance holds, or several together."""

    security_groups: frozenset[Ref[SecurityGroup]]
    subnets: NotCompared[frozenset[Ref[Subnet]]] = frozenset()
    # Those of the subnets in which they have IPv6 addresses.
    ipv6_subnets: NotCompared[frozenset[Ref[Subnet]]] = frozenset()
    profiles: NotCompared[frozenset[Ref[InstanceProfile]]] = frozenset()
    volumes: NotCompared[frozenset[Ref[Volume]]] = frozenset()
    elastic_ips: NotCompared[frozenset[Ref[ElasticIp]]] = frozenset()
    gateways: NotCompared[Gateways] = frozenset()  # held by their public addresses

    dependent = True
    reads = "ec2:DescribeInstances ec2:DescribeLaunchTemplateVersions"

    def postponed_deletes(self) -> Iterable[Ref[Resource]]:
        # Not security groups: old and new nodes would be in two that don't admit each other.
        return (*self.profiles, *self.gateways)


@dataclass(frozen=True, kw_only=True)
class Instance(Instances, stored_name="Instance"):
    """One outside any autoscaling group."""

    subnet: Ref[Subnet]

    label = "Instance"
    area = "subnets"
    depends_on = (InternetGateway, NetworkInterface)
    reads = f"{Instances.reads} ec2:DescribeInstanceAttribute"
    writes = "ec2:TerminateInstances"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in live_instances(ctx):
            if ASG_TAG not in tags:
                instance_id = row["InstanceId"]
                instance = cls(
                    name=instance_id if ctx.is_owned(tags) else name_in(tags, instance_id),
                    subnet=Subnet.with_id(row.get("SubnetId", "")),
                    **held_by(ctx, [row]),
                )
                yield Found(instance, instance_id, tags, destroy_only=True)

    def is_protected(self, ctx: DiscoveryContext, found: Found[Resource]) -> bool:
        asked = {"InstanceId": found.id, "Attribute": "disableApiTermination"}
        reply = ctx.aws.find("ec2", "describe_instance_attribute", **asked) or {}
        return bool(reply.get("DisableApiTermination", {}).get("Value"))

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "terminate_instances", InstanceIds=[resource_id])

    def in_use_fix(self, used: Resource) -> str:
        return "Drain and terminate that instance, or resume the rolling update that detached it."


def live_instances(ctx: DiscoveryContext) -> Iterator[tuple[Reply, Tags]]:
    """Of every VPC: an instance profile or a volume can be used from any of them."""
    alive = filters({"instance-state-name": ALIVE})
    for reservation, _ in rows(ctx, "describe_instances", "Reservations", Filters=alive):
        for row in reservation["Instances"]:
            yield row, tag_map(row.get("Tags"))


def held_by(ctx: DiscoveryContext, instances: Iterable[Reply]) -> dict[str, Any]:
    """The fields of `Instances`, from rows of DescribeInstances."""
    held: dict[str, set[Any]] = {f.name: set() for f in fields(Instances) if f.name != "name"}
    for row in instances:
        for name, refs in _held_by_one(ctx, row).items():
            held[name].update(refs)
    return {name: frozenset(refs) for name, refs in held.items()}


def _held_by_one(ctx: DiscoveryContext, row: Reply) -> dict[str, Iterable[Ref[Resource]]]:
    # A pending or stopped instance isn't listed with all that its launch template gives it.
    template = _launched_from(ctx, tag_map(row.get("Tags")))
    asked: Reply = next(iter(template.get("NetworkInterfaces", [])), {})
    profile = row.get("IamInstanceProfile") or template.get("IamInstanceProfile", {})
    profile_name = profile.get("Name") or profile.get("Arn", "").rpartition("/")[2]
    interfaces = row.get("NetworkInterfaces", [])
    groups = security_group_refs(row.get("SecurityGroups", []))
    groups = groups or frozenset(map(SecurityGroup.with_id, asked.get("Groups", [])))
    with_ipv6 = [one for one in interfaces if one.get("Ipv6Addresses") or one.get("Ipv6Prefixes")]
    with_ipv6 += [row] if asked.get("Ipv6AddressCount") else []
    public = row.get("PublicIpAddress") or asked.get("AssociatePublicIpAddress")
    disks = (mapping.get("Ebs", {}) for mapping in row.get("BlockDeviceMappings", []))
    return {
        "security_groups": groups.union(
            *(security_group_refs(one.get("Groups", [])) for one in interfaces)
        ),
        "subnets": _subnets_of([row, *interfaces]),
        "ipv6_subnets": _subnets_of(with_ipv6),
        "profiles": [InstanceProfile.with_id(profile_name)] if profile_name else [],
        "volumes": [Volume.with_id(disk["VolumeId"]) for disk in disks if disk.get("VolumeId")],
        "elastic_ips": [
            ElasticIp.with_id(address["AllocationId"])
            for address in ctx.aws.read("ec2", "describe_addresses")["Addresses"]
            if address.get("InstanceId") == row["InstanceId"] and "AllocationId" in address
        ],
        "gateways": gateways_of(ctx, row) if public else [],
    }


def _subnets_of(interfaces: Iterable[Reply]) -> list[Ref[Subnet]]:
    return [Subnet.with_id(one["SubnetId"]) for one in interfaces if one.get("SubnetId")]


def _launched_from(ctx: DiscoveryContext, tags: Tags) -> Reply:
    """Only for the cluster's own instances, so that neighbours cost no calls."""
    if not (ctx.is_owned(tags) and TEMPLATE_TAG in tags and VERSION_TAG in tags):
        return {}
    asked = {"LaunchTemplateId": tags[TEMPLATE_TAG], "Versions": [tags[VERSION_TAG]]}
    reply = ctx.aws.find("ec2", "describe_launch_template_versions", **asked) or {}
    version: Reply = next(iter(reply.get("LaunchTemplateVersions", [])), {})
    return dict(version.get("LaunchTemplateData", {}))
