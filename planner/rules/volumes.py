"""Root, extra and etcd volumes against the limits of their EBS type."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from planner.findings import Finding, Place
from planner.manifest.group_spec import VolumeType
from planner.manifest.models import Manifest
from planner.manifest.report import shown, was_dropped
from planner.rules.common import check_region, no_effect, repeats

_GIB = {
    "gp2": (1, 16_384),
    "gp3": (1, 65_536),
    "io1": (4, 16_384),
    "io2": (4, 65_536),
    "st1": (125, 16_384),
    "sc1": (125, 16_384),
    "standard": (1, 1_024),
}
# The least, the most, and the most for each GiB.
_IOPS = {"gp3": (3_000, 80_000, 500), "io1": (100, 64_000, 50), "io2": (100, 256_000, 1_000)}
_THROUGHPUT = (125, 2_000)  # MiB/s, of gp3 alone, and at most a quarter of its IOPS

# What kops calls type, size, IOPS, throughput and key on each kind of volume.
_ROOT = tuple(f"rootVolume{n}" for n in ("Type", "Size", "Iops", "Throughput", "EncryptionKey"))
_EXTRA = ("type", "size", "iops", "throughput", "key")
_ETCD = ("volumeType", "volumeSize", "volumeIops", "volumeThroughput", "kmsKeyId")


@dataclass(frozen=True)
class _Volume:
    place: Place
    names: tuple[str, ...]
    type: VolumeType
    size: int | None
    iops: int | None
    throughput: int | None
    key: str | None
    encrypted: bool


def check(manifest: Manifest) -> Iterator[Finding]:
    for volume in _volumes(manifest):
        type_, size, iops, throughput, key = (volume.place / name for name in volume.names)
        if not was_dropped(manifest, type_, size):
            yield from _size(volume, size)
            yield from _iops(volume, iops)
            yield from _throughput(volume, throughput)
        if volume.key and not volume.encrypted:
            message = "The volume has a KMS key, but its encryption is turned off."
            yield key.error("key-without-encryption", message, "Turn it on, or remove the key.")
        yield from check_region(volume.key, key, manifest.cluster.region)
    for spec in (group.spec for group in manifest.groups):
        if spec.root_volume_type in ("st1", "sc1"):
            message = f"An instance can't boot from {spec.root_volume_type}."
            yield (spec.place / "rootVolumeType").error("invalid-choice", message, "Use gp3.")
        for extra in spec.volumes:
            if not re.fullmatch(r"(/dev/)?(xvd|sd|hd)[a-z]{1,2}[0-9]{0,2}", extra.device):
                message = f"{shown(extra.device)} isn't a device name that EC2 accepts."
                fix = "Use one from /dev/xvdb to /dev/xvdz, even where it will show up as NVMe."
                yield (extra.place / "device").error("invalid-device", message, fix)
        for extra in repeats(spec.volumes, lambda extra: extra.device):
            message = f"Two volumes use the device {extra.device}."
            yield (extra.place / "device").error("duplicate-entry", message, "Use another device.")


def _volumes(manifest: Manifest) -> Iterator[_Volume]:
    for spec in (group.spec for group in manifest.groups):
        yield _Volume(
            spec.place,
            _ROOT,
            spec.root_volume_type,
            spec.root_volume_size or None,  # as in kops, 0 asks for the default
            spec.root_volume_iops,
            spec.root_volume_throughput,
            spec.root_volume_encryption_key,
            spec.root_volume_encryption,
        )
        for v in spec.volumes:
            yield _Volume(v.place, _EXTRA, v.type, v.size, v.iops, v.throughput, v.key, v.encrypted)
    for member in manifest.spec.etcd_members:
        yield _Volume(
            member.place,
            _ETCD,
            member.volume_type,
            member.volume_size,
            member.volume_iops,
            member.volume_throughput,
            member.kms_key_id,
            member.encrypted_volume,
        )


def _size(volume: _Volume, place: Place) -> Iterator[Finding]:
    low, high = _GIB[volume.type]
    if volume.size is not None and not low <= volume.size <= high:
        message = f"A {volume.type} volume can't have {volume.size:,} GiB."
        yield place.error("volume-size", message, f"Use {low} to {high:,}.")


def _iops(volume: _Volume, place: Place) -> Iterator[Finding]:
    if volume.iops is None:
        return
    if volume.type not in _IOPS:
        yield no_effect(place, f"{volume.type} volumes have no provisioned IOPS")
        return
    low, high, per_gib = _IOPS[volume.type]
    if volume.size:
        high = max(low, min(high, volume.size * per_gib))
    yield from _within(volume.iops, low, high, f"IOPS on this {volume.type} volume", place)


def _throughput(volume: _Volume, place: Place) -> Iterator[Finding]:
    if volume.throughput is None:
        return
    if volume.type != "gp3":
        yield no_effect(place, "only gp3 volumes have provisioned throughput")
        return
    iops = max(volume.iops or 0, _IOPS["gp3"][0])
    low, high = _THROUGHPUT[0], min(_THROUGHPUT[1], iops // 4)
    yield from _within(volume.throughput, low, high, f"MiB/s at {iops:,} IOPS", place)


def _within(value: int, low: int, high: int, unit: str, place: Place) -> Iterator[Finding]:
    fix = f"Use {low:,} to {high:,}."
    if not 0 <= value <= high:
        yield place.error("volume-speed", f"AWS doesn't allow {value:,} {unit}.", fix)
    elif value < low:
        message = f"The minimum is {low:,} {unit}, so that is used instead of {value:,}."
        yield place.warning("volume-speed", message, fix)
