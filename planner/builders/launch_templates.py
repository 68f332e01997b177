"""Each instance group's launch template, and the key pair that they share."""

import base64
import hashlib
from collections.abc import Iterator, Mapping

from planner import names
from planner.builders import boot, user_data
from planner.builders.context import BuildContext
from planner.discovery.compute import Image
from planner.engine.resource import Ref
from planner.kinds.ec2.key_pairs import KeyPair
from planner.kinds.ec2.launch_templates import Disk, LaunchTemplate, price
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.volumes import performance
from planner.kinds.iam.roles import InstanceProfile
from planner.manifest.group_spec import GroupSpec
from planner.manifest.models import InstanceGroup
from planner.manifest.report import entries

ROOT_SIZES = {"Master": 64, "Node": 128, "Bastion": 32}
USUAL_ROOT_DEVICE = "/dev/sda1"


def key_pair(ctx: BuildContext) -> Ref[KeyPair] | None:
    if (existing := ctx.spec.ssh_key_name) is not None:
        place = ctx.spec.place / "sshKeyName"
        return ctx.graph.shared(KeyPair, existing, place) if existing else None
    for credential in ctx.manifest.credentials[:1]:
        words = credential.spec.public_key.split()
        try:
            digest = hashlib.md5(base64.b64decode(words[1]), usedforsecurity=False)
        except (IndexError, ValueError):  # it has its finding
            return None
        name = f"{names.shortened(f'kubernetes.{ctx.cluster}', 200)}-{digest.digest().hex(':')}"
        pair = KeyPair(name=name, public_key=" ".join(words[:2]), tags=ctx.tags(ctx.cluster))
        return ctx.graph.add(pair, credential.spec.place / "publicKey")
    return None


def launch_template(
    ctx: BuildContext,
    group: InstanceGroup,
    name: str,
    tags: Mapping[str, str],
    profile: Ref[InstanceProfile],
    security_group: Ref[SecurityGroup],
    key: Ref[KeyPair] | None,
) -> Ref[LaunchTemplate]:
    spec, subnets = group.spec, ctx.manifest.subnets_of(group)
    image = ctx.state.images.get(group.name) or Image(spec.image or "newest Ubuntu 24.04")
    stated_at = spec.place / "additionalSecurityGroups"
    additional = (
        ctx.graph.shared(SecurityGroup, group_id, place)
        for place, group_id in entries(ctx.manifest, stated_at, spec.additional_security_groups)
    )
    mixed = spec.mixed_instances_policy is not None or len(spec.machine_types) > 1
    spot = spec.max_price is not None and not mixed  # a mixed instances policy asks for Spot itself
    text = user_data.render(spec.additional_user_data, boot.cloud_config(ctx, group.name))
    template = LaunchTemplate(
        name=names.shortened(name, 128),
        image=image.id,
        machine_type=spec.machine_types[0],
        profile=profile,
        key_pair=key,
        security_groups=frozenset([security_group, *additional]),
        public_ip=all(s.public for s in subnets) and spec.associate_public_ip is not False,
        ipv6=bool(subnets) and all(subnet.ipv6_cidr for subnet in subnets),
        disks=frozenset(_disks(spec, image.root_device or _built_root_device(ctx, name, spec))),
        ebs_optimized=spec.root_volume_optimization,
        metadata_tokens=spec.instance_metadata.http_tokens,
        metadata_hops=spec.instance_metadata.http_put_response_hop_limit,
        monitoring=spec.detailed_instance_monitoring,
        cpu_credits=spec.cpu_credits,
        tenancy=spec.tenancy,
        spot=spot,
        max_price=price(spec.max_price) if spot else None,
        interruption=spec.instance_interruption_behavior if spot else None,
        user_data=text,
        compressed=spec.compress_user_data and bool(text),
        instance_tags=tags,
        tags=tags,
    )
    return ctx.graph.add(template, spec.place)


def _built_root_device(ctx: BuildContext, name: str, spec: GroupSpec) -> str:
    """An image that was deregistered can't be described, but the launch template still knows."""
    built = ctx.state.live.built(LaunchTemplate).get(names.shortened(name, 128))
    devices = {disk.device for disk in built.resource.disks} if built else set()
    return min(devices - {volume.device for volume in spec.volumes}, default=USUAL_ROOT_DEVICE)


def _disks(spec: GroupSpec, root_device: str) -> Iterator[Disk]:
    yield Disk(
        root_device,
        spec.root_volume_size or ROOT_SIZES[spec.role],
        spec.root_volume_type,
        *performance(spec.root_volume_type, spec.root_volume_iops, spec.root_volume_throughput),
        spec.root_volume_encryption,
        (spec.root_volume_encryption_key or None) if spec.root_volume_encryption else None,
        spec.root_volume_delete_on_termination,
    )
    for volume in spec.volumes:
        yield Disk(
            volume.device,
            volume.size,
            volume.type,
            *performance(volume.type, volume.iops, volume.throughput),
            volume.encrypted,
            (volume.key or None) if volume.encrypted else None,
            volume.delete_on_termination,
        )
