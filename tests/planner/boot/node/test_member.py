"""A member's volume, and its place in etcd."""

import json

import pytest

from planner.boot.node import control_plane, etcd, volume
from planner.boot.node.host import Trouble
from planner.boot.node.settings import BALANCER, Balancer
from tests.planner.boot.node.stubs import announce, give_data, plane, record
from tests.planner.emulated import IMAGE


def launch(aws):
    return aws.ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1)["Instances"][0][
        "InstanceId"
    ]


def make_volume(aws, zone="us-east-1a"):
    tags = [{"ResourceType": "volume", "Tags": [{"Key": "member", "Value": "a"}]}]
    return aws.ec2.create_volume(AvailabilityZone=zone, Size=20, TagSpecifications=tags)["VolumeId"]


def test_a_volume_is_attached_once_its_holder_has_gone(aws, make_node):
    old, new = make_node(launch(aws)), make_node(launch(aws))
    volume_id = make_volume(aws)
    assert volume.attach(old) == volume.attach(old) == (volume_id, "/dev/xvdu")
    with pytest.raises(Trouble, match=f"Waiting for {old.instance.id}"):
        volume.attach(new)
    aws.ec2.terminate_instances(InstanceIds=[old.instance.id])
    assert volume.attach(new) == (volume_id, "/dev/xvdu")


def test_it_never_guesses_which_volume(aws, node):
    make_volume(aws, "us-east-1b")
    with pytest.raises(Trouble, match="no volume in us-east-1a"):
        volume.attach(node)
    first, _ = make_volume(aws), make_volume(aws)
    with pytest.raises(Trouble, match=first):
        volume.attach(node)


@pytest.mark.parametrize(
    ("disk", "signature", "formats"),
    [
        ({"path": "/dev/nvme2n1", "serial": "vol0abc"}, "", 1),
        ({"path": "/dev/nvme2n1", "serial": "vol0abc"}, "TYPE=ext4", 0),
        ({"path": "/dev/xvdu", "serial": None}, "PTTYPE=gpt", 0),
    ],
)
def test_only_a_blank_device_is_formatted(node, disk, signature, formats):
    disks = [{"path": "/dev/nvme1n1", "serial": "vol0other"}, disk]
    node.host.answers |= {"lsblk": json.dumps({"blockdevices": disks}), "blkid": signature}
    volume.mount(node.host, "vol-0abc", "/dev/xvdu")
    assert node.host.count("mkfs") == formats
    assert f"mount {disk['path']} /mnt/etcd" in node.host.ran


def test_a_device_that_cannot_be_read_is_not_blank(node):
    disks = json.dumps({"blockdevices": [{"path": "/dev/xvdu", "serial": None}]})
    node.host.answers |= {"lsblk": disks, "dd ": Trouble("Input/output error")}
    with pytest.raises(Trouble, match="Input/output"):
        volume.mount(node.host, "vol-0abc", "/dev/xvdu")
    assert not node.host.count("mkfs")


def test_a_new_instance_keeps_what_the_record_knows(node):
    announce(node, "a", volume="vol-old", restored="r1", version="1.33.5")
    membership = etcd.Membership(node, "vol-new")
    now = record(node)
    assert (now.instance, now.address) == ("i-1", "172.20.1.9")
    assert (now.volume, now.restored, now.version) == ("vol-old", "r1", "1.33.5")
    with pytest.raises(Trouble):
        membership.note_data()
    give_data(node)
    membership.note_data()
    assert record(node).volume == "vol-new"


def test_a_member_is_new_only_with_no_data_and_none_on_record(node):
    assert etcd.decide(node, announce(node, "a")).state == "new"
    give_data(node)
    assert etcd.decide(node, announce(node, "a", volume="vol-1")).state == "existing"
    assert node.host.ran == []


@pytest.mark.parametrize("others", ["", "bc"])
def test_a_blank_volume_without_quorum_stops(node, others):
    for name in others:
        announce(node, name, volume=f"vol-{name}")
    node.host.answers["get health"] = Trouble("context deadline exceeded")
    with pytest.raises(Trouble, match=r"vol-1 had data.*won't start an empty cluster"):
        etcd.decide(node, announce(node, "a", volume="vol-1"))
    assert not node.host.count(" member ")


@pytest.mark.parametrize(
    ("mine", "removes", "adds"), [([{"name": "a"}], 1, 1), ([{}], 0, 0), ([], 0, 1)]
)
def test_a_blank_volume_rejoins_a_quorum_from_wherever_it_was_stopped(node, mine, removes, adds):
    announce(node, "b"), announce(node, "c")
    listed = [{"ID": 1, "name": n, "peerURLs": [etcd.peer_url(node, n)]} for n in "bc"]
    listed += [{"ID": 255, "peerURLs": [etcd.peer_url(node, "a")]} | entry for entry in mine]
    node.host.answers |= {"172.20.2.5": Trouble("down"), "list": json.dumps({"members": listed})}
    start = etcd.decide(node, announce(node, "a", volume="vol-1"))
    assert start == etcd.Start("existing", ("a", "b", "c"))
    assert (node.host.count("member remove ff"), node.host.count("member add a")) == (removes, adds)


def test_the_certificate_follows_the_balancer(make_node):
    configuration = {"apiServer": {"certSANs": ["api.example.com"]}}
    node = make_node(control_plane=plane(balancer=True, cluster_configuration=configuration))
    with pytest.raises(Trouble, match=r"balancer\.json doesn't exist"):
        control_plane.certify(node)
    for name in ("one.example.com", "one.example.com", "two.example.com"):
        node.store.put(BALANCER, Balancer(dns_name=name))
        control_plane.certify(node)
    text = node.host.read("/var/lib/sheerplan/kubeadm/certificates.yaml").split("\n---\n")[1]
    assert json.loads(text)["apiServer"]["certSANs"] == ["api.example.com", "two.example.com"]
    assert node.host.count("certs all") == 2
