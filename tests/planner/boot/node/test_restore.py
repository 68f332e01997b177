import pytest

from planner.boot.node import etcd, restore
from planner.boot.node.host import Trouble
from planner.boot.node.records import RESTORE_REQUEST, RestoreRequest
from tests.planner.boot.node.stubs import announce, give_data, record

BACKUP = "backups/20260101T000000Z.db"
MANIFEST = f"{restore.MANIFESTS}/etcd.yaml"


@pytest.fixture
def tend(node, aws, monkeypatch):
    """A running member that has been asked to restore."""
    monkeypatch.setattr(restore, "PORTS", ())
    give_data(node)
    node.host.write(MANIFEST, "pod")
    aws.s3.put_object(Bucket="state", Key=f"demo/sheerplan/{BACKUP}", Body=b"snapshot")
    node.store.put(RESTORE_REQUEST, RestoreRequest(id="r1", backup=BACKUP))
    unpacked = f"{restore.PREPARED}.partial"
    node.host.answers["etcdutl"] = lambda _: give_data(node, unpacked, "restored")
    return lambda: restore.tend(node, etcd.Membership(node, "vol-1"))


def data(node, folder=etcd.DATA):
    return node.host.read(f"{folder}/member/wal/0.wal")


def test_data_is_swapped_once_every_member_is_prepared_and_only_once(node, tend):
    announce(node, "b", prepared="r1")
    tend()
    assert (record(node).prepared, data(node)) == ("r1", "old")
    announce(node, "c", prepared="r1")
    tend()
    tend()
    assert (record(node).restored, record(node).prepared) == ("r1", None)
    assert (data(node), data(node, restore.BEFORE)) == ("restored", "old")
    assert node.host.read(MANIFEST) == "pod"
    assert node.host.count("etcdutl") == 1


def test_a_bad_snapshot_stops_nothing(node, tend):
    announce(node, "b", prepared="r1"), announce(node, "c", prepared="r1")
    node.host.answers["etcdutl"] = Trouble("expected sha256")
    with pytest.raises(Trouble, match="sha256"):
        tend()
    assert (record(node).prepared, data(node), node.host.read(MANIFEST)) == (None, "old", "pod")


@pytest.mark.parametrize(("peer", "expected"), [("prepared", "old"), ("restored", "restored")])
def test_a_deleted_request_cancels_unless_a_member_has_swapped(node, tend, peer, expected):
    tend()
    node.store.delete(RESTORE_REQUEST)
    announce(node, "b", prepared="r1"), announce(node, "c", **{peer: "r1"})
    tend()
    assert data(node) == expected


def test_an_old_request_is_not_acted_on_by_a_blank_volume(node, tend):
    node.host.path(f"{etcd.DATA}/member/wal/0.wal").unlink()
    for name in "abc":
        announce(node, name, restored="r1", volume="vol-0")
    tend()
    assert (data(node), record(node).volume, node.host.count("etcdutl")) == (None, "vol-0", 0)


def test_a_swap_that_was_cut_short_is_finished(node, tend):
    tend()
    node.host.path(restore.PARKED).mkdir()
    node.host.path(MANIFEST).rename(node.host.path(f"{restore.PARKED}/etcd.yaml"))
    node.host.path(etcd.DATA).rename(node.host.path(restore.BEFORE))
    announce(node, "b", restored="r1")
    tend()
    assert (data(node), data(node, restore.BEFORE)) == ("restored", "old")
    assert node.host.read(MANIFEST) == "pod"


def test_only_a_backup_is_restored(node, tend):
    node.store.put(RESTORE_REQUEST, RestoreRequest(id="r2", backup="notes.txt"))
    with pytest.raises(Trouble, match="doesn't name a backup"):
        tend()
