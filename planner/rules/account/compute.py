"""Images, instance types and volumes, against what the region has."""

from collections.abc import Iterator

from planner.boot import images
from planner.builders.context import BuildContext
from planner.builders.launch_templates import ROOT_SIZES
from planner.findings import Finding
from planner.kinds.ec2.volumes import Volume
from planner.manifest.models import InstanceGroup
from planner.manifest.report import listed, shown
from planner.rules.instance_groups import other_system

LEAST_CPUS, LEAST_MEMORY = 2, 1700


def check(ctx: BuildContext) -> Iterator[Finding]:
    for group in ctx.manifest.groups:
        yield from _instance_types(ctx, group)
        yield from _image(ctx, group)
        yield from _system(ctx, group)
    built = ctx.state.live.built(Volume)
    for volume, place in ctx.graph.of_kind(Volume):
        old = built[volume.name].resource if volume.name in built else volume
        if volume.size < old.size:
            yield (
                (place / "volumeSize")
                .error(
                    "volume-would-shrink",
                    f"The volume {volume.name} has {old.size} GiB, and a volume can't shrink.",
                    f"Set volumeSize to {old.size} or more.",
                )
                .fixed_by((place / "volumeSize").set_to(old.size))
            )
        if volume.key and not (old.key or "").endswith(volume.key):
            yield (place / "kmsKeyId").finding(
                "note" if "alias/" in volume.key else "warning",  # an alias may well be that key
                "volume-key-fixed",
                f"The volume {volume.name} keeps the KMS key that it was created with: {old.key}.",
                "A volume's KMS key can't change. Remove kmsKeyId, or set it to that key.",
            )


def _instance_types(ctx: BuildContext, group: InstanceGroup) -> Iterator[Finding]:
    spec, known = group.spec, ctx.state.machine_types
    place = spec.place / "machineType"
    for name in (name for name in spec.machine_types if name not in known):
        yield place.error(
            "unknown-machine-type",
            f"{ctx.region} has no instance type {name}.",
            "Correct the name, or choose a type that the region offers.",
        )
    small = [
        name
        for name in spec.machine_types
        if name in known and (known[name].vcpus < LEAST_CPUS or known[name].memory < LEAST_MEMORY)
    ]
    if small and spec.role == "Master":
        yield place.warning(
            "control-plane-too-small",
            f"{listed(small)} has less than the {LEAST_CPUS} CPUs and {LEAST_MEMORY:,} MB that "
            "kubeadm asks of a control-plane node, so the API may never become ready.",
            "Use t3.medium or larger.",
        )
    offered = {zone for name in spec.machine_types if name in known for zone in known[name].zones}
    assert ctx.state.inventory
    zones = {ctx.layout.zones.get(subnet.name, "") for subnet in ctx.manifest.subnets_of(group)}
    lacking = sorted(zones.intersection(ctx.state.inventory.zones) - offered)
    if lacking and all(name in known for name in spec.machine_types):
        elsewhere = f", or use {', '.join(sorted(offered))}" if offered else ""
        yield place.error(
            "machine-type-not-in-zone",
            f"{', '.join(lacking)} doesn't offer {' or '.join(spec.machine_types)}.",
            f"Choose another instance type{elsewhere}.",
        )


def _image(ctx: BuildContext, group: InstanceGroup) -> Iterator[Finding]:
    spec, image = group.spec, ctx.state.images.get(group.name)
    place = spec.place / "image"
    if image is None:
        yield place.error(
            "image-not-found",
            f"{ctx.region} has no image {spec.image or 'of Ubuntu 24.04'} for this account.",
            "Use an AMI in this region, or remove image to get Ubuntu 24.04."
            if spec.image
            else "Set spec.image to an AMI.",
        )
        return
    if not image.architecture:
        yield place.warning(
            "image-withdrawn",
            f"The AMI {image.id} is no longer available, so no new instance can launch.",
            "Set spec.image to a current AMI.",
        )
        return
    for name in spec.machine_types:
        instance_type = ctx.state.machine_types.get(name)
        if instance_type and image.architecture not in instance_type.architectures:
            runs = " or ".join(sorted(instance_type.architectures))
            yield place.error(
                "image-architecture",
                f"The AMI {image.id} is for {image.architecture}, but {name} runs {runs}.",
                f"Use an image for {runs}, or instance types for {image.architecture}.",
            )
    for volume in (volume for volume in spec.volumes if volume.device == image.root_device):
        yield (volume.place / "device").error(
            "invalid-device",
            f"{volume.device} is the root device of the AMI {image.id}.",
            "Use another, such as /dev/xvdd. For the root volume, use the rootVolume fields.",
        )
    if (spec.root_volume_size or ROOT_SIZES[spec.role]) < image.root_size:
        size = spec.place / "rootVolumeSize"
        yield size.error(
            "root-volume-too-small",
            f"The AMI {image.id} needs a root volume of at least {image.root_size} GiB.",
            f"Set rootVolumeSize to {image.root_size} or more.",
        ).fixed_by(size.set_to(image.root_size))


def _system(ctx: BuildContext, group: InstanceGroup) -> Iterator[Finding]:
    """rules/instance_groups.py has judged the manifest's own words already."""
    image, stated = ctx.state.images.get(group.name), group.spec.image
    if not (image and image.seen and stated) or group.spec.role == "Bastion":
        return
    if not (images.other_system(stated) or images.is_supported(image.seen.name)):
        yield from other_system(group, image.seen.name) or [
            (group.spec.place / "image").warning(
                "image-not-known",
                f"The name of {image.id}, {shown(image.seen.name)}, doesn't say that it is "
                f"{images.SUPPORTED}. Without apt, cloud-init and Python 3.11, no node can boot.",
                f"Check that, or remove image to get {images.SUPPORTED}.",
            )
        ]
