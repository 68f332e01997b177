"""EBS volumes: etcd's, and those that instances and Kubernetes leave behind."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws import timeouts
from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.aws.reader import filters
from planner.engine.fields import InPlace, NotCompared
from planner.engine.resource import DiscoveryContext, Found, WriteContext
from planner.kinds.ec2.base import Ec2Resource, name_in, rows
from planner.names import cluster_tag
from planner.plans import Risk, Usage

ETCD_TAG_PREFIX = "k8s.io/etcd/"
CLAIM_TAGS = ("kubernetes.io/created-for/pvc/namespace", "kubernetes.io/created-for/pvc/name")


@dataclass(frozen=True, kw_only=True)
class Volume(Ec2Resource, stored_name="Volume"):
    zone: str
    encrypted: bool
    size: InPlace[int]
    volume_type: InPlace[str]
    iops: InPlace[int | None] = None
    throughput: InPlace[int | None] = None
    # AWS answers with the key's ARN, whatever it was given, so the two can't be compared.
    key: NotCompared[str | None] = None

    label = "Volume"
    area = "zone"
    tool_specific = ("*",)
    reads = "ec2:DescribeVolumes"
    writes = (  # EBS uses a customer's key with the caller's permissions
        "ec2:CreateVolume ec2:ModifyVolume ec2:DeleteVolume "
        "kms:CreateGrant kms:DescribeKey kms:GenerateDataKeyWithoutPlaintext"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        key = cluster_tag("*" if ctx.planned_with or not ctx.cluster else ctx.cluster)
        for row, tags in rows(
            ctx, "describe_volumes", "Volumes", Filters=filters({"tag-key": [key]})
        ):
            if ctx.cluster and cluster_tag(ctx.cluster) not in tags:
                continue
            goes_with_instance = any(
                a.get("DeleteOnTermination") for a in row.get("Attachments", [])
            )
            if row["State"] in ("deleting", "deleted") or goes_with_instance:
                continue
            etcd = any(tag.startswith(ETCD_TAG_PREFIX) for tag in tags)
            iops, throughput = performance(
                row["VolumeType"], row.get("Iops"), row.get("Throughput")
            )
            volume = cls(
                name=name_in(tags, row["VolumeId"]) if etcd else row["VolumeId"],
                zone=row["AvailabilityZone"],
                encrypted=row.get("Encrypted", False),
                size=row["Size"],
                volume_type=row["VolumeType"],
                iops=iops,
                throughput=throughput,
                key=row.get("KmsKeyId"),
                tags=tags,
            )
            yield Found(volume, row["VolumeId"], tags, destroy_only=not etcd)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "create_volume",
            AvailabilityZone=self.zone,
            Size=self.size,
            VolumeType=self.volume_type,
            Iops=self.iops,
            Throughput=self.throughput,
            Encrypted=self.encrypted,
            KmsKeyId=self.key,
            TagSpecifications=self.tagged_as("volume"),
        )
        return str(reply["VolumeId"])

    def wait_until_ready(self, ctx: WriteContext, resource_id: str) -> None:
        """AWS accepts a key that can't be used, and then silently deletes the volume."""
        deadline = time.monotonic() + timeouts.NEW_ID

        def available() -> bool:
            state = _row(ctx, resource_id).get("State")
            late = state is None and time.monotonic() > deadline
            if late or state in ("error", "deleting", "deleted"):
                raise AwsError(
                    "VolumeFailed",
                    f"AWS couldn't create {resource_id}.",
                    fix="Check that its KMS key is enabled, and that Sheerplan's role may use it.",
                )
            return state in ("available", "in-use")

        ctx.aws.wait_until(available, "the volume to become available")

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        ctx.aws.write(
            "ec2",
            "modify_volume",
            VolumeId=resource_id,
            Size=self.size,
            VolumeType=self.volume_type,
            Iops=self.iops,
            Throughput=self.throughput,
        )
        if self.size != old.size:  # until it shows, a plan would ask for it again, and be refused
            ctx.aws.wait_until(
                lambda: _row(ctx, resource_id).get("Size") == self.size, "the volume to grow"
            )

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_volume", VolumeId=resource_id)

    def summary(self) -> str:
        return f"{self.size} GiB {self.volume_type}"

    def usage(self) -> Iterator[Usage]:
        yield Usage(meter="volume", variant=self.volume_type, quantity=self.size)

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and not new:
            claim = "/".join(old.tags[tag] for tag in CLAIM_TAGS if tag in old.tags)
            etcd = any(tag.startswith(ETCD_TAG_PREFIX) for tag in old.tags)
            data = (
                "etcd's data" if etcd else f"the data of the PVC {claim}" if claim else "its data"
            )
            text = f"Deletes the volume {old.name} ({old.size} GiB) and {data}."
            yield Risk(topic="data loss", text=text)


def _row(ctx: WriteContext, volume_id: str) -> Reply:
    reply = ctx.aws.describe("ec2", "describe_volumes", VolumeIds=[volume_id]) or {}
    return next(iter(reply.get("Volumes", [])), {})


def performance(
    volume_type: str, iops: int | None, throughput: int | None
) -> tuple[int | None, int | None]:
    """IOPS and throughput where the type lets one choose them, with kops' defaults."""
    if volume_type == "gp3":
        return max(iops or 0, 3000), max(throughput or 0, 125)
    return (max(iops or 0, 100), None) if volume_type in ("io1", "io2") else (None, None)
