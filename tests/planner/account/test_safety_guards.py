"""Each check that prevents a wrong write or delete, judged by what the account has afterwards."""

from contextlib import suppress

import pytest

from planner import api
from planner.aws import timeouts
from planner.aws.reader import Reader
from tests.planner.account.designs import NAME, design
from tests.planner.emulated import REGION, changed

MANAGED = "sheerplan/managed"


def small(volume_size=20, **fields):
    """Without a load balancer, which is quicker to build."""
    member = {"name": "a", "instanceGroup": "cp", "volumeSize": volume_size}
    etcd = [{"name": "main", "etcdMembers": [member]}]
    return design(api={"dns": {}}, etcdClusters=etcd, **fields)


@pytest.fixture
def built(aws):
    aws.given(small())
    return aws


def etcd_volume(aws):
    return aws.named("volumes", f"a.etcd-main.{NAME}")


def test_a_step_neither_updates_nor_deletes_what_another_tool_built(built, monkeypatch):
    """An error finding normally stops such a plan. Each step must refuse without it too."""
    aws, group = built, f"nodes.{NAME}"
    tag = {"Key": MANAGED, "ResourceId": group, "ResourceType": "auto-scaling-group"}
    aws.autoscaling.delete_tags(Tags=[tag])
    monkeypatch.setattr(api.Plan, "errors", ())
    monkeypatch.setattr(timeouts, "IN_USE", 0)  # or a failure here would first wait 15 minutes

    for action, text in (
        ("update", small(nodes={"maxSize": 9})),
        ("delete", small(groups={"nodes": None})),
    ):
        assert (action, f"AutoscalingGroup/{group}") in changed(aws.plan(text))
        events = []
        with suppress(PermissionError):
            aws.run(text, on_step=events.append)
        states = {event.state for event in events if event.address == f"AutoscalingGroup/{group}"}
        assert states - {"failed"} == {"running"}
        assert aws.group(group)["MaxSize"] == 2


@pytest.mark.parametrize("method", ["read", "find", "page"])
def test_the_reader_sends_no_write(aws, method):
    with pytest.raises(PermissionError):
        getattr(Reader(aws.access, REGION), method)("s3", "delete_bucket", Bucket="state")
    assert [bucket["Name"] for bucket in aws.s3.list_buckets()["Buckets"]] == ["state"]


def test_a_resource_with_two_owners_stops_an_apply_and_a_destroy(built):
    aws, volume = built, etcd_volume(built)["VolumeId"]
    aws.tag(volume, **{"kubernetes.io/cluster/other.k8s.local": "owned"})
    for destroy in (False, True):
        refusals = aws.refused(small(), destroy=destroy)
        (finding,) = (finding for finding in refusals if finding.code == "two-owners")
        assert finding.path == "metadata.name"
        assert volume in finding.message
        assert "other.k8s.local" in finding.message
    assert etcd_volume(aws)["VolumeId"] == volume

    aws.tag(volume, **{"kubernetes.io/cluster/other.k8s.local": "shared"})
    assert aws.plan(small()).errors == ()


def test_of_two_resources_with_one_name_neither_is_changed(built):
    aws, first = built, etcd_volume(built)
    copy = aws.ec2.create_volume(
        AvailabilityZone="us-east-1a",
        Size=20,
        VolumeType="gp3",
        Encrypted=True,
        TagSpecifications=[{"ResourceType": "volume", "Tags": first["Tags"]}],
    )["VolumeId"]
    (finding,) = aws.refused(small(volume_size=30))
    assert finding.code == "two-resources-one-name"
    assert first["VolumeId"] in finding.message
    assert copy in finding.message

    aws.ec2.delete_volume(VolumeId=copy)
    assert aws.plan(small(volume_size=30)).errors == ()
    assert etcd_volume(aws)["Size"] == 20


def test_a_volume_never_shrinks(built):
    (finding,) = built.refused(small(volume_size=19))
    assert finding.code == "volume-would-shrink"
    assert finding.path == "spec.etcdClusters[0].etcdMembers[0].volumeSize"
    assert [edit.value for edit in finding.edits] == [20]
    assert etcd_volume(built)["Size"] == 20
    assert built.plan(small(volume_size=21)).errors == ()


def test_a_subnet_that_another_cluster_has_tagged_as_shared_is_not_destroyed(built):
    subnet = built.named("subnets", f"a.{NAME}")["SubnetId"]
    built.tag(subnet, **{"kubernetes.io/cluster/other.k8s.local": "shared"})
    (finding,) = built.refused(small(), destroy=True)
    assert finding.code == "another-cluster-in-the-way"
    assert "other.k8s.local" in finding.message
