"""Steps that every instance takes."""

import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path

import pytest

from planner.boot.node import kubeadm, machine, peers, releases, volume
from planner.boot.node.host import Host, Trouble
from planner.boot.node.records import DOWNLOAD_CHECK, MEMBERS, DownloadCheck
from planner.boot.node.settings import Download, File, Mount, Tool, Unit
from tests.planner.boot.node.stubs import announce, publish_release, status
from tests.planner.emulated import IMAGE


def test_a_step_is_retried_and_its_error_shown_without_secrets(node):
    seen = []
    pem = "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----"

    def action():
        seen.append(status(node).error)
        if len(seen) == 1:
            raise Trouble(f"token abcdef.0123456789abcdef, key {pem}, data {'QUJD' * 40}.")
        return "worked"

    assert node.progress.step("join", action) == "worked"
    assert seen == [None, "token [hidden], key [hidden], data [hidden]."]


def test_a_job_is_a_problem_until_it_works(node):
    with node.progress.job("backup"):
        raise OSError("disk full")
    assert status(node).problems == {"backup": "OSError: disk full"}
    with node.progress.job("backup"):
        pass
    assert status(node).problems == {}


def test_a_commands_words_stay_text_and_its_failure_is_explained():
    assert Host().run("echo", "$(id); `id`") == "$(id); `id`\n"
    with pytest.raises(Trouble, match="exited with 1: no luck"):
        Host().run(sys.executable, "-Sc", "raise SystemExit('no luck')")


def test_files_sysctls_and_hooks_are_set_up_once(make_node, aws):
    aws.s3.put_object(Bucket="state", Key="demo/sheerplan/pki/encryption.json", Body=b"secret")
    files = (
        File(path="/etc/a b", content="$(id)\n"),
        File(path="/etc/binary", content="AP8=", base64=True, mode=0o755),
        File(path="/etc/key", source="pki/encryption.json", mode=0o600),
    )
    units = (Unit(name="own.service", text="[Service]\n"), Unit(name="snapd.service", text=None))
    node = make_node(files=files, units=units, sysctls=("vm.swappiness=1",))
    for _ in range(2):
        machine.prepare(node)
        machine.start_hooks(node)
    paths = [node.host.path(file.path) for file in files]
    assert [(path.read_bytes(), path.stat().st_mode & 0o777) for path in paths] == [
        (b"$(id)\n", 0o440),
        (b"\0\xff", 0o755),
        (b"secret", 0o600),
    ]
    assert node.host.read(machine.SYSCTL_FILE).endswith("\nvm.swappiness=1\n")
    assert node.host.read("/etc/systemd/system/own.service") == "[Service]\n"
    for words in ("apt-get install", "start -- own.service", "mask --now -- snapd.service"):
        assert node.host.count(words) == 1


def test_kubernetes_is_installed_only_with_its_published_hash(node):
    publish_release(node, "1.34.3", program=b"cut off")
    with pytest.raises(Trouble, match="SHA-256"):
        releases.install(node, "1.34.3")
    assert node.host.read("/usr/bin/kubeadm") is None
    publish_release(node, "1.34.3")
    releases.install(node, "1.34.3")
    assert {node.host.read(f"/usr/bin/{name}") for name in releases.PROGRAMS} == {"program"}
    assert (node.host.count("enable kubelet"), node.host.count("apt")) == (1, 0)


@pytest.mark.parametrize(
    ("version", "error"), [("1.35.0", None), ("1.35.99", "404"), ("1.35.0/../x", "isn't that of")]
)
def test_a_download_check_is_answered_once_and_installs_nothing(node, version, error):
    publish_release(node, "1.35.0")
    node.store.put(DOWNLOAD_CHECK, DownloadCheck(id="a", version=version))
    releases.answer_check(node)
    ran = len(node.host.ran)
    releases.answer_check(node)
    answer = node.store.get(DownloadCheck, DOWNLOAD_CHECK)
    assert answer.answered
    assert error in answer.error if error else answer.error is None
    assert (len(node.host.ran), node.host.read("/usr/bin/kubelet")) == (ran, None)


def test_a_tool_is_installed_only_with_its_pinned_hash(make_node):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        (entry := tarfile.TarInfo("linux-arm64/helm")).size = 7
        archive.addfile(entry, io.BytesIO(b"program"))
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    download = Download(url="https://example.com/helm.tar.gz", sha256=digest, member=entry.name)
    node = make_node(tools=(Tool(path="/usr/local/bin/helm", downloads={"arm64": download}),))
    bodies = [buffer.getvalue(), b"something else"]
    node.host.answers["curl"] = lambda command: Path(command[-3]).write_bytes(bodies.pop())
    with pytest.raises(Trouble, match="SHA-256"):
        machine.install_tools(node)
    assert node.host.read("/usr/local/bin/helm") is None
    machine.install_tools(node)
    assert node.host.read("/usr/local/bin/helm") == "program"


def test_a_mount_finds_its_volume_on_nitro_and_is_one_line_of_fstab(make_node, aws):
    disks = [{"DeviceName": "/dev/xvdd", "Ebs": {"VolumeSize": 20}}]
    launched = aws.ec2.run_instances(
        ImageId=IMAGE, MinCount=1, MaxCount=1, BlockDeviceMappings=disks
    )
    node = make_node(launched["Instances"][0]["InstanceId"])
    (attached,) = (v for v in aws.ec2.describe_volumes()["Volumes"] if v["Size"] == 20)
    disk = {"path": "/dev/nvme2n1", "serial": attached["VolumeId"].replace("-", "")}
    node.host.answers |= {"blkid": "1234\n", "lsblk": json.dumps({"blockdevices": [disk]})}
    for _ in range(2):
        volume.mount_extra(node, Mount(device="/dev/xvdd", path="/data/a b"))
    assert (node.host.count("/dev/xvdd"), node.host.count("value /dev/nvme2n1")) == (0, 2)
    assert node.host.read("/etc/fstab") == "UUID=1234 /data/a\\040b ext4 nofail 0 0\n"
    assert not node.host.count("mkfs")


def test_members_are_followed_in_place_and_the_last_good_list_is_kept(node):
    inode = node.host.path("/etc/hosts").stat().st_ino
    announce(node, "b", address="172.20.2.200")
    peers.follow(node)
    announce(node, "b")
    peers.follow(node)
    peers.follow(node)
    node.store.delete(MEMBERS + "b")
    peers.follow(node)
    assert node.host.path("/etc/hosts").stat().st_ino == inode
    assert node.host.read("/etc/hosts").splitlines() == [
        "127.0.0.1 localhost",
        "172.20.2.5 etcd-b.internal.demo.k8s.local  # sheerplan",
    ]
    assert node.host.read(peers.HAPROXY_FILE).endswith("\n    server 172.20.2.5 172.20.2.5:443\n")
    assert node.host.count("haproxy") == 2


def test_an_address_that_is_none_reaches_no_file(node):
    announce(node, "b", address="172.20.2.5\nlisten more")
    with pytest.raises(ValueError, match="listen more"):
        peers.follow(node)
    assert node.host.read(peers.HAPROXY_FILE) is None


@pytest.mark.parametrize(("kubelet", "pods"), [({}, 17), ({"maxPods": 30}, 30)])
def test_pods_are_limited_by_the_instances_addresses(make_node, kubelet, pods):
    node = make_node(max_pods_by_interfaces=True, kubelet=kubelet)
    kubeadm.write_patches(node)
    patch = node.host.read(f"{kubeadm.PATCHES}/kubeletconfiguration+merge.json")
    assert json.loads(patch) == {"maxPods": pods}
