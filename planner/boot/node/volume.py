"""A member is its volume: attach it, and format it only if nothing is on it."""

import json
import re

from planner.boot.node.context import Node
from planner.boot.node.host import Host, Trouble
from planner.boot.node.settings import Mount

MOUNT = "/mnt/etcd"
# From the end of the alphabet, away from the names that manifests and the EBS driver pick.
DEVICES = tuple(f"/dev/xvd{letter}" for letter in "uvwxyz")
NO_SIGNATURE = 2  # blkid's exit status
# Without the mount, etcd would start on an empty folder after a reboot.
KUBELET_NEEDS_MOUNT = f"[Service]\nExecStartPre=/usr/bin/mountpoint --quiet {MOUNT}\n"


def attach(node: Node) -> tuple[str, str]:
    """The volume's ID and the device's name. Nothing here ever detaches a volume."""
    ec2, instance, member = node.client("ec2"), node.instance, node.plane.member
    filters = [{"Name": f"tag:{k}", "Values": [v]} for k, v in node.plane.volume_tags.items()]
    filters.append({"Name": "availability-zone", "Values": [instance.zone]})
    listed = ec2.describe_volumes(Filters=filters)["Volumes"]
    volumes = [volume for volume in listed if volume["State"] not in ("deleting", "deleted")]
    if not volumes:
        raise Trouble(f"etcd member {member} has no volume in {instance.zone}. Make a plan.")
    if len(volumes) > 1:
        ids = ", ".join(sorted(volume["VolumeId"] for volume in volumes))
        raise Trouble(f"{ids} all have the tags of etcd member {member}. Leave them on one.")
    volume_id = volumes[0]["VolumeId"]
    for attachment in volumes[0]["Attachments"]:
        if attachment["InstanceId"] == instance.id:
            return volume_id, attachment["Device"]
        if attachment["State"] != "detached":
            raise Trouble(f"Waiting for {attachment['InstanceId']} to let go of {volume_id}.")
    taken = _attached(node)
    if (device := next((name for name in DEVICES if name not in taken), None)) is None:
        raise Trouble(f"The group's volumes take all of {DEVICES[0]} to {DEVICES[-1]}. Free one.")
    ec2.attach_volume(VolumeId=volume_id, InstanceId=instance.id, Device=device)
    return volume_id, device


def _attached(node: Node) -> dict[str, str]:
    """The IDs of the instance's volumes, by the name that Xen would give each device."""
    reply = node.client("ec2").describe_instances(InstanceIds=[node.instance.id])
    rows = reply["Reservations"][0]["Instances"][0]["BlockDeviceMappings"]
    return {_xen_name(row["DeviceName"]): row["Ebs"]["VolumeId"] for row in rows}


def _xen_name(device: str) -> str:
    return device.replace("/dev/sd", "/dev/xvd")


def mount(host: Host, volume_id: str, attached_as: str) -> None:
    host.write("/etc/systemd/system/kubelet.service.d/20-etcd.conf", KUBELET_NEEDS_MOUNT)
    host.run("systemctl", "daemon-reload")
    if host.path(MOUNT).is_mount():
        return
    device = _device(host, volume_id, attached_as)
    _format_if_blank(host, device, "mkfs.ext4", "-q")
    host.path(MOUNT).mkdir(parents=True, exist_ok=True)
    host.run("mount", device, MOUNT)
    host.run("resize2fs", device, allow=(1,))  # the volume may have grown; it works if not


def mount_extra(node: Node, extra: Mount) -> None:
    """On Nitro instances, the name that a volume was attached as is no device."""
    host, name = node.host, _xen_name(extra.device)
    volume_id = _attached(node).get(name)
    device = _device(host, volume_id, name) if volume_id else extra.device
    _format_if_blank(host, device, f"mkfs.{extra.filesystem}", *extra.format_options)
    uuid = host.run("blkid", "--probe", "--match-tag=UUID", "--output=value", device).strip()
    options = ",".join((*extra.mount_options, "nofail"))
    fields = (f"UUID={uuid}", extra.path, extra.filesystem, options)
    line = " ".join(re.sub(r"[\s\\]", _octal, text, flags=re.ASCII) for text in fields) + " 0 0"
    lines = (host.read("/etc/fstab") or "").splitlines()
    host.write("/etc/fstab", "\n".join(lines if line in lines else [*lines, line]) + "\n")
    host.path(extra.path).mkdir(parents=True, exist_ok=True)
    if not host.path(extra.path).is_mount():
        host.run("mount", f"--target={extra.path}")


def _octal(character: re.Match[str]) -> str:
    return f"\\{ord(character[0]):03o}"


def _format_if_blank(host: Host, device: str, *mkfs: str) -> None:
    # blkid has the same answer for a blank device as for one that it can't read.
    host.run("dd", f"if={device}", "of=/dev/null", "bs=1M", "count=1")
    if not host.run("blkid", "--probe", "--output=export", device, allow=(NO_SIGNATURE,)):
        host.run(*mkfs, device)


def _device(host: Host, volume_id: str, attached_as: str) -> str:
    """NVMe names vary, but the serial number is the volume's ID. Xen keeps the name asked for."""
    listing = host.run("lsblk", "--json", "--nodeps", "--output", "PATH,SERIAL")
    for disk in json.loads(listing)["blockdevices"]:
        if (disk["serial"] or "").strip() == volume_id.replace("-", "") or (
            disk["path"] == attached_as
        ):
            return str(disk["path"])
    raise Trouble(f"Waiting for {volume_id} to appear as a device.")
