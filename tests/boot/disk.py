"""An instance's disk before its first boot: what Ubuntu and the packages would have put there."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
from functools import cache
from pathlib import Path

from tests.boot import packages

IMAGE = Path(__file__).with_name("image")
STAND_IN_IMAGE = "boot.test/stand-in:1"
STAND_INS = (
    *("apt-get", "apt-mark", "curl", "dpkg", "etcd", "helm", "lsblk", "modprobe", "runc", "sysctl"),
    *("kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"),
)
# For a machine whose cgroups can't be written.
KUBELET_FLAGS = (
    "--cgroups-per-qos=false --enforce-node-allocatable=none --cgroup-driver=cgroupfs "
    "--oom-score-adj=0 --fail-swap-on=false"
)
# As a sandbox it sleeps. As CoreDNS, which neither Debian nor conda-forge has, it answers probes.
ENTRYPOINT = b"""#!/busybox sh
trap exit TERM
[ $# = 0 ] || { /busybox httpd -p 8080 -h /www; /busybox httpd -p 8181 -h /www; }
/busybox sleep 86400 & wait
"""


def prepare(disk, facts, user_data):
    programs, settings = disk / "usr/local/bin", disk / "etc/boot-test"
    for folder in (programs, settings, disk / "usr/lib/modules"):
        folder.mkdir(parents=True)
    shutil.copytree(IMAGE, disk / "usr/lib/boot-test")
    (disk / "usr/lib/boot-test/stand-in.sh").chmod(0o755)
    links = dict.fromkeys(STAND_INS, "/usr/lib/boot-test/stand-in.sh")
    links |= {name: f"/usr/bin/{name}" for name in ("etcdctl", "etcdutl", "python3")}
    links |= {
        f"{family}{suffix}": "/usr/sbin/xtables-nft-multi"
        for family in ("iptables", "ip6tables")
        for suffix in ("", "-save", "-restore")
    }
    for name, target in links.items():
        (programs / name).symlink_to(target)
    # conda's programs look for their libraries where they were installed.
    (installed := disk / "root" / packages.KUBERNETES.relative_to("/")).parent.mkdir(parents=True)
    installed.symlink_to("/usr/lib/kubernetes")
    systemctl = '#!/bin/sh\nexec python3 -IS /usr/lib/boot-test/systemd.py "$@"\n'
    (programs / "systemctl").write_text(systemctl)
    (programs / "systemctl").chmod(0o755)
    (plugins := disk / "root/opt/cni/bin").mkdir(parents=True)
    (plugins / "loopback").touch()  # so the pinned archive isn't fetched; containerd has Debian's
    (disk / "etc/default").mkdir()
    (disk / "etc/default/kubelet").write_text(f'KUBELET_EXTRA_ARGS="{KUBELET_FLAGS}"\n')
    (disk / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (disk / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")  # so no name resolves
    (disk / "etc/machine-id").write_text(hashlib.md5(facts["id"].encode()).hexdigest() + "\n")
    (settings / "instance.json").write_text(json.dumps(facts))
    (settings / "user-data").write_bytes(user_data)
    (settings / "images.tar").write_bytes(_images())
    (settings / "runtime.json").write_text(_runtime())
    show_volumes(disk, ())


def show_volumes(disk, volumes):
    """A file is the device: blkid, mkfs and mount are the real ones."""
    rows = [{"path": f"/volumes/{name}", "serial": name.replace("-", "")} for name in volumes]
    with (disk / "etc/boot-test/disks.json").open("w") as file:
        json.dump({"blockdevices": rows}, file)


@cache
def _runtime():
    """Every container gets the instance's /usr, so that one tiny image serves for all."""
    spec = json.loads(subprocess.check_output(["ctr", "oci", "spec"]))
    usr = {"destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"]}
    spec["mounts"].append(usr)
    spec["process"].pop("rlimits", None)
    spec["linux"].pop("cgroupsPath", None)
    return json.dumps(spec)


@cache
def _images():
    files = {"busybox": Path("/usr/bin/busybox").read_bytes(), "entrypoint": ENTRYPOINT}
    files |= {"www/health": b"ok", "www/ready": b"ok"}
    layer = _tar(files, {name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")})
    machine = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    config = {
        "architecture": machine,
        "os": "linux",
        "config": {"Entrypoint": ["/entrypoint"], "Env": ["PATH=/usr/local/bin:/sbin:/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    names = [STAND_IN_IMAGE, "quay.io/coreos/etcd:v3.5.26"]
    for version in packages.CONDA:
        listing = [f"/usr/lib/kubernetes/{version}/bin/kubeadm", "config", "images", "list"]
        names += subprocess.check_output(
            [*listing, f"--kubernetes-version={version}"], text=True, stderr=subprocess.DEVNULL
        ).split()
    manifest = [{"Config": "config.json", "RepoTags": sorted(set(names)), "Layers": ["layer.tar"]}]
    parts = {"config.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    return _tar({"layer.tar": layer} | {name: text.encode() for name, text in parts.items()}, {})


def _tar(files, links):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()
