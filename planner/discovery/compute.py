"""Instance types, and the image that each instance group gets."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from planner import names
from planner.aws.reader import Reader, filters
from planner.inventory import SeenImage
from planner.manifest.models import InstanceGroup, Manifest

READS = (
    "ec2:DescribeInstanceTypes ec2:DescribeInstanceTypeOfferings ec2:DescribeImages "
    "ssm:GetParameter"
)
DEFAULT_IMAGE = "ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{}-server-*"
# The owners that kops lets one write by name.
OWNERS = {
    "amazon": "137112412989",
    "amazon.com": "137112412989",
    "debian": "136693071363",
    "debian10": "136693071363",
    "debian11": "136693071363",
    "flatcar": "075585003325",
    "redhat": "309956199498",
    "redhat.com": "309956199498",
    "rocky": "792107900819",
    "ubuntu": "099720109477",
}
# Each publisher has another account in each partition. "amazon" is EC2's own alias.
_AMAZON = {"amazon": "amazon", "amazon.com": "amazon"}
OWNERS_ELSEWHERE = {
    "aws-cn": _AMAZON | {"ubuntu": "837727238323"},
    "aws-us-gov": _AMAZON | {"ubuntu": "513442679011"},
}
VALUES_PER_FILTER = 200


@dataclass(frozen=True)
class Image:
    id: str
    architecture: str = ""  # unknown for an image that was deregistered while still in use
    root_device: str = ""
    root_size: int = 0
    seen: SeenImage | None = None


@dataclass(frozen=True)
class MachineType:
    architectures: frozenset[str]
    zones: frozenset[str]
    vcpus: int
    memory: int  # MiB


def machine_types(aws: Reader, manifest: Manifest) -> dict[str, MachineType]:
    wanted = {name for group in manifest.groups for name in group.spec.machine_types}
    types, offerings = aws.map(
        lambda ask: _filtered(aws, ask[0], ask[1], "instance-type", wanted, **ask[2]),
        (
            ("describe_instance_types", "InstanceTypes", {}),
            (
                "describe_instance_type_offerings",
                "InstanceTypeOfferings",
                {"LocationType": "availability-zone"},
            ),
        ),
    )
    return {
        row["InstanceType"]: MachineType(
            frozenset(row["ProcessorInfo"]["SupportedArchitectures"]),
            frozenset(o["Location"] for o in offerings if o["InstanceType"] == row["InstanceType"]),
            row["VCpuInfo"]["DefaultVCpus"],
            row["MemoryInfo"]["SizeInMiB"],
        )
        for row in types
    }


def images(
    aws: Reader,
    manifest: Manifest,
    pinned: Mapping[str, str],
    built: Callable[[], Mapping[str, str]],
) -> dict[str, Image | None]:
    """By instance group; None for an unknown image. `built` gives each launch template's."""
    asked = {g.name: pinned.get(g.name) or g.spec.image or "" for g in manifest.groups}
    kept = {}
    if not all(asked.values()):
        templates = built()
        for group in (group for group in manifest.groups if not asked[group.name]):
            name = names.shortened(names.asg_name(manifest.name, group.name, group.spec.role), 128)
            if name in templates:
                kept[group.name] = templates[name]
    ids = {wanted for wanted in [*asked.values(), *kept.values()] if wanted.startswith("ami-")}
    listed = _filtered(aws, "describe_images", "Images", "image-id", ids, IncludeDeprecated=True)
    by_id = {row["ImageId"]: _image(row) for row in listed}

    def choose(group: InstanceGroup) -> Image | None:
        wanted = asked[group.name]
        if wanted.startswith("ami-"):
            return by_id.get(wanted) or (Image(wanted) if wanted in built().values() else None)
        if wanted:
            return _named(aws, wanted)
        instance_type = machine_types(aws, manifest).get(group.spec.machine_types[0])
        runs = instance_type.architectures if instance_type else {"x86_64"}
        if image_id := kept.get(group.name):
            image = by_id.get(image_id, Image(image_id))
            if image.architecture in ("", *runs):
                return image
        return _named(aws, DEFAULT_IMAGE.format("arm64" if "arm64" in runs else "amd64"))

    return dict(zip(asked, aws.map(choose, _distinct(manifest)), strict=True))


def newest_images(aws: Reader) -> tuple[SeenImage, ...]:
    """Of Ubuntu 24.04, one for each architecture."""
    found = (_named(aws, DEFAULT_IMAGE.format(name)) for name in ("amd64", "arm64"))
    return tuple(image.seen for image in found if image and image.seen)


def _distinct(manifest: Manifest) -> Iterable[InstanceGroup]:
    return {group.name: group for group in manifest.groups}.values()


def _named(aws: Reader, wanted: str) -> Image | None:
    """kops' forms: "ssm:PARAMETER", "OWNER/NAME", or the name of one of the account's own."""
    if wanted.startswith("ssm:"):
        reply = aws.find("ssm", "get_parameter", Name=wanted.removeprefix("ssm:"))
        ids = [reply["Parameter"]["Value"]] if reply else []
        found = _filtered(aws, "describe_images", "Images", "image-id", ids, IncludeDeprecated=True)
    else:
        owner, _, name = wanted.partition("/") if "/" in wanted else ("self", "", wanted)
        owner = OWNERS_ELSEWHERE.get(names.partition(aws.region), OWNERS).get(owner, owner)
        if not re.fullmatch(r"[0-9]{12}|self|amazon|aws-marketplace", owner):
            return None  # EC2 would refuse the call, and with it the whole plan
        found = aws.read(
            "ec2",
            "describe_images",
            Owners=[owner],
            Filters=filters({"name": [name]}),
            IncludeDeprecated="*" not in name,
        )["Images"]
    newest = max(found, key=lambda row: (row.get("CreationDate", ""), row["Name"]), default=None)
    return _image(newest) if newest else None


def _image(row: dict[str, Any]) -> Image:
    root = row.get("RootDeviceName", "")
    disks = {m["DeviceName"]: m.get("Ebs", {}) for m in row.get("BlockDeviceMappings", [])}
    seen = SeenImage(
        id=row["ImageId"],
        name=row.get("Name", ""),
        owner=row.get("OwnerId", ""),
        created=row.get("CreationDate"),
    )
    size = disks.get(root, {}).get("VolumeSize", 0)
    return Image(row["ImageId"], row["Architecture"], root, size, seen)


def _filtered(
    aws: Reader, operation: str, key: str, name: str, values: Iterable[str], **params: Any
) -> list[dict[str, Any]]:
    """A filter, since one unknown ID fails a call by ID. No values would mean everything."""
    ordered = sorted(values)
    return [
        row
        for start in range(0, len(ordered), VALUES_PER_FILTER)
        for row in aws.read(
            "ec2",
            operation,
            Filters=filters({name: ordered[start : start + VALUES_PER_FILTER]}),
            **params,
        )[key]
    ]
