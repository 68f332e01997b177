"""Launch templates. Instances launch from the latest version, so a change is a new version."""

import base64
import gzip
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from planner.aws.clients import Reply
from planner.aws.reader import filters, tag_list, tag_map
from planner.engine.fields import InPlace, Lines, NotCompared, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, WriteContext, once_per_reader
from planner.kinds.ec2.base import Ec2Resource
from planner.kinds.ec2.key_pairs import KeyPair
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.volumes import performance
from planner.kinds.iam.roles import InstanceProfile
from planner.plans import Risk

GZIP_MAGIC = b"\x1f\x8b"
BOUNDARY = "sheerplan-part"  # of the MIME parts in the user data that Sheerplan writes


@dataclass(frozen=True)
class Disk:
    device: str
    size: int
    volume_type: str
    iops: int | None
    throughput: int | None
    encrypted: bool
    key: str | None
    delete_on_termination: bool

    def __str__(self) -> str:
        traits = (
            f"{self.device}: {self.size} GiB {self.volume_type}",
            self.iops and f"{self.iops} IOPS",
            self.throughput and f"{self.throughput} MiB/s",
            "encrypted" if self.encrypted else "not encrypted",
            self.key and f"key {self.key}",
            not self.delete_on_termination and "kept after termination",
        )
        return ", ".join(str(trait) for trait in traits if trait)


@dataclass(frozen=True, kw_only=True)
class LaunchTemplate(Ec2Resource, stored_name="LaunchTemplate"):
    image: InPlace[str]
    machine_type: InPlace[str]
    profile: InPlace[Ref[InstanceProfile] | None] = None
    key_pair: InPlace[Ref[KeyPair] | None] = None
    security_groups: InPlace[frozenset[Ref[SecurityGroup]]] = frozenset()
    public_ip: InPlace[bool] = False
    ipv6: InPlace[bool] = False
    disks: InPlace[frozenset[Disk]] = frozenset()
    ebs_optimized: InPlace[bool | None] = None
    metadata_tokens: InPlace[str] = "optional"
    metadata_hops: InPlace[int] = 1
    monitoring: InPlace[bool] = False
    cpu_credits: InPlace[str | None] = None
    tenancy: InPlace[str | None] = None
    spot: InPlace[bool] = False
    max_price: InPlace[str | None] = None
    interruption: InPlace[str | None] = None
    user_data: InPlace[Lines] = Lines()  # noqa: RUF009
    compressed: InPlace[bool] = False
    instance_tags: InPlace[Tags] = field(default_factory=dict)
    version: NotCompared[int] = 0

    label = "Launch template"
    deleted_with_parent = True
    part_of = ("AutoscalingGroup",)
    tool_specific = ("user_data", "compressed", "instance_tags", "key_pair", "metadata_hops")
    reads = "ec2:DescribeLaunchTemplateVersions ec2:DescribeTags"
    writes = "ec2:CreateLaunchTemplate ec2:CreateLaunchTemplateVersion ec2:DeleteLaunchTemplate"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in _latest_versions(ctx):
            yield ctx.aws.parsed(cls._found, row, tags, ctx.is_owned(tags))

    @classmethod
    def _found(cls, row: Reply, tags: Tags, owned: bool) -> Found[Self]:
        fields = _fields(row.get("LaunchTemplateData", {}), owned)
        template = cls(
            name=row["LaunchTemplateName"], tags=tags, version=row["VersionNumber"], **fields
        )
        return Found(template, row["LaunchTemplateId"], tags)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "create_launch_template",
            LaunchTemplateName=self.name,
            LaunchTemplateData=self._data(ctx),
            TagSpecifications=self.tagged_as("launch-template"),
        )
        return str(reply["LaunchTemplate"]["LaunchTemplateId"])

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        ctx.aws.write(
            "ec2",
            "create_launch_template_version",
            LaunchTemplateId=resource_id,
            LaunchTemplateData=self._data(ctx),
        )

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_launch_template", LaunchTemplateId=resource_id)

    def unique_name(self) -> object:
        return self.name

    def summary(self) -> str:
        return f"{self.machine_type}, {self.image}"

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if not (old and new):
            return
        if new.outdates(old):
            text = f"The instances of {new.name} need a rolling update for the new launch template."
            yield Risk(topic="nodes", text=text)
        if lost := old.security_groups - new.security_groups:
            text = (
                f"Until they are replaced, the instances of {new.name} keep "
                f"{', '.join(sorted(map(str, lost)))}, and lose any access removed from it."
            )
            yield Risk(topic="downtime", text=text)
        if new.public_ip and not old.public_ip:
            yield Risk(topic="access", text=f"New instances of {new.name} get public IP addresses.")

    def outdates(self, old: Self) -> bool:
        """Whether instances that were launched from `old` need to be replaced."""
        ignored = ("tags", "instance_tags", "version")
        return any(value != vars(self)[k] for k, value in vars(old).items() if k not in ignored)

    def user_data_bytes(self) -> bytes:
        text = self.user_data.encode()
        return gzip.compress(text, mtime=0) if self.compressed and text else text

    def _data(self, ctx: WriteContext) -> dict[str, Any]:
        spot = {"MaxPrice": self.max_price, "InstanceInterruptionBehavior": self.interruption}
        return {
            "ImageId": self.image,
            "InstanceType": self.machine_type,
            "IamInstanceProfile": self.profile and {"Name": ctx.id(self.profile)},
            "KeyName": self.key_pair and ctx.id(self.key_pair),
            "NetworkInterfaces": [
                {
                    "DeviceIndex": 0,
                    "DeleteOnTermination": True,
                    "AssociatePublicIpAddress": self.public_ip,
                    "Ipv6AddressCount": 1 if self.ipv6 else None,
                    "Groups": ctx.id_list(self.security_groups),
                }
            ],
            "BlockDeviceMappings": [
                {
                    "DeviceName": disk.device,
                    "Ebs": {
                        "VolumeSize": disk.size,
                        "VolumeType": disk.volume_type,
                        "Iops": disk.iops,
                        "Throughput": disk.throughput,
                        "Encrypted": disk.encrypted,
                        "KmsKeyId": disk.key,
                        "DeleteOnTermination": disk.delete_on_termination,
                    },
                }
                for disk in sorted(self.disks, key=str)
            ],
            "EbsOptimized": self.ebs_optimized,
            "MetadataOptions": {
                "HttpEndpoint": "enabled",
                "HttpTokens": self.metadata_tokens,
                "HttpPutResponseHopLimit": self.metadata_hops,
                "HttpProtocolIpv6": "enabled" if self.ipv6 else None,
            },
            "Monitoring": {"Enabled": self.monitoring},
            "CreditSpecification": self.cpu_credits and {"CpuCredits": self.cpu_credits},
            "Placement": self.tenancy and {"Tenancy": self.tenancy},
            "InstanceMarketOptions": {"MarketType": "spot", "SpotOptions": spot}
            if self.spot
            else None,
            "UserData": base64.b64encode(self.user_data_bytes()).decode() or None,
            "TagSpecifications": [
                {"ResourceType": resource_type, "Tags": tag_list(self.instance_tags)}
                for resource_type in ("instance", "volume", "network-interface")
            ],
        }


def price(text: str | None) -> str | None:
    """AWS pads prices with zeros."""
    return text.rstrip("0").removesuffix(".") if text and "." in text else text or None


@once_per_reader
def _latest_versions(ctx: DiscoveryContext) -> Sequence[tuple[Reply, Tags]]:
    """Versions carry no tags, and with the tags read apart no listing of templates is needed."""
    of_templates = filters({"resource-type": ["launch-template"]})
    listings = (
        partial(ctx.aws.read, "ec2", "describe_tags", Filters=of_templates),
        partial(ctx.aws.read, "ec2", "describe_launch_template_versions", Versions=["$Latest"]),
    )
    tagged, latest = ctx.aws.map(lambda read: read(), listings)
    tags_by_id: dict[str, dict[str, str]] = defaultdict(dict)
    for tag in tagged["Tags"]:
        tags_by_id[tag["ResourceId"]][tag["Key"]] = tag.get("Value", "")
    return [(row, tags_by_id[row["LaunchTemplateId"]]) for row in latest["LaunchTemplateVersions"]]


def _fields(data: Reply, in_full: bool) -> dict[str, Any]:
    interface: Reply = next(iter(data.get("NetworkInterfaces", [])), {})
    profile = data.get("IamInstanceProfile", {})
    profile_name = profile.get("Name") or profile.get("Arn", "").rpartition("/")[2]
    groups = interface.get("Groups", []) + data.get("SecurityGroupIds", [])
    fields = {
        "image": data.get("ImageId", ""),
        "machine_type": data.get("InstanceType", ""),
        "profile": InstanceProfile.with_id(profile_name) if profile_name else None,
        "key_pair": KeyPair.with_id(data["KeyName"]) if data.get("KeyName") else None,
        "security_groups": frozenset(map(SecurityGroup.with_id, groups)),
    }
    if not in_full:
        return fields
    metadata, market = data.get("MetadataOptions", {}), data.get("InstanceMarketOptions", {})
    user_data = base64.b64decode(data.get("UserData", ""))
    tags = {s["ResourceType"]: tag_map(s.get("Tags")) for s in data.get("TagSpecifications", [])}
    return fields | {
        "public_ip": interface.get("AssociatePublicIpAddress", False),
        "ipv6": bool(interface.get("Ipv6AddressCount")),
        "disks": frozenset(_disk(m) for m in data.get("BlockDeviceMappings", []) if "Ebs" in m),
        "ebs_optimized": data.get("EbsOptimized"),
        "metadata_tokens": metadata.get("HttpTokens", "optional"),
        "metadata_hops": metadata.get("HttpPutResponseHopLimit", 1),
        "monitoring": data.get("Monitoring", {}).get("Enabled", False),
        "cpu_credits": data.get("CreditSpecification", {}).get("CpuCredits"),
        "tenancy": data.get("Placement", {}).get("Tenancy"),
        "spot": market.get("MarketType") == "spot",
        "max_price": price(market.get("SpotOptions", {}).get("MaxPrice")),
        "interruption": market.get("SpotOptions", {}).get("InstanceInterruptionBehavior"),
        "user_data": _user_data(user_data),
        "compressed": user_data.startswith(GZIP_MAGIC),
        "instance_tags": tags.get("instance", {}),
    }


def _user_data(data: bytes) -> Lines:
    """Text that Sheerplan didn't write may hold secrets, so a plan gets only its hash."""
    try:
        text = (gzip.decompress(data) if data.startswith(GZIP_MAGIC) else data).decode()
    except (OSError, EOFError, zlib.error, UnicodeDecodeError):
        text = "?"
    if text and BOUNDARY not in text:
        text = f"(not written by Sheerplan; SHA-256 {hashlib.sha256(data).hexdigest()})"
    return Lines(text)


def _disk(mapping: Reply) -> Disk:
    ebs = mapping["Ebs"]
    volume_type = ebs.get("VolumeType", "gp2")
    return Disk(
        mapping["DeviceName"],
        ebs.get("VolumeSize", 0),
        volume_type,
        *performance(volume_type, ebs.get("Iops"), ebs.get("Throughput")),
        ebs.get("Encrypted", False),
        ebs.get("KmsKeyId"),
        ebs.get("DeleteOnTermination", True),
    )
