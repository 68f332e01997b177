"""A member's part in a restore. `RestoreRequest` describes the whole."""

import shutil
import socket
import time

from planner.boot.node import etcd, peers
from planner.boot.node.context import Node
from planner.boot.node.host import STATE, Trouble
from planner.boot.node.records import REQUEST_ID, RESTORE_REQUEST, Backup, RestoreRequest
from planner.boot.node.settings import API_PORT
from planner.boot.node.volume import MOUNT

PREPARED, BEFORE = f"{MOUNT}/prepared", f"{MOUNT}/before-restore"
# Holds the restore's ID. It moves with the folder, so a crash can't part the two.
MARK = "restore"
MANIFESTS, PARKED = "/etc/kubernetes/manifests", "/etc/kubernetes/parked"
PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
PORTS = (etcd.METRICS_PORT, API_PORT, 10257, 10259)
# Past any revision that a client has seen, so that every cache is read anew.
REVISION_BUMP = 1_000_000_000


def tend(node: Node, membership: etcd.Membership) -> None:
    """Go as far as the other members allow. Safe to stop anywhere, and to run again."""
    _settle(node, membership)
    request = node.store.find(RestoreRequest, RESTORE_REQUEST)
    record = membership.record
    if request and request.id not in (record.prepared, record.restored):
        membership.update(prepared=None)
        _prepare(node, request)
        membership.update(prepared=request.id)
    if (prepared := membership.record.prepared) is None:
        return
    members = peers.members(node)
    agreed = sum(member.prepared == prepared for member in members) == len(node.plane.members)
    # Once one member has swapped the others must follow, even if the request is gone.
    begun = any(member.restored == prepared for member in members)
    if begun or (agreed and request and request.id == prepared):
        _swap(node)
        _settle(node, membership)


def _settle(node: Node, membership: etcd.Membership) -> None:
    """Make the record say what is on the volume, and start pods that a swap has stopped."""
    host = node.host
    if host.path(PARKED).exists() and etcd.has_data(node):
        for path in host.path(PARKED).iterdir():
            path.replace(host.path(MANIFESTS) / path.name)
        host.run("systemctl", "restart", "kubelet")  # it registers only when it starts
        host.path(PARKED).rmdir()
    restored = host.read(f"{etcd.DATA}/{MARK}") or membership.record.restored
    volume = membership.volume_id if etcd.has_data(node) else membership.record.volume
    membership.update(prepared=host.read(f"{PREPARED}/{MARK}"), restored=restored, volume=volume)


def _prepare(node: Node, request: RestoreRequest) -> None:
    if not REQUEST_ID.fullmatch(request.id) or not Backup.of(request.backup):
        raise Trouble("The request doesn't name a backup, or has no valid ID. Ask again.")
    host, name = node.host, node.plane.member
    snapshot, unpacked = host.path(f"{STATE}/restore.db"), f"{PREPARED}.partial"
    for folder in (PREPARED, unpacked):
        shutil.rmtree(host.path(folder), ignore_errors=True)
    try:
        node.store.download(request.backup, snapshot)
        host.run(
            *("etcdutl", "snapshot", "restore", str(snapshot), f"--data-dir={unpacked}"),
            f"--name={name}",
            f"--initial-advertise-peer-urls={etcd.peer_url(node, name)}",
            f"--initial-cluster={etcd.initial_cluster(node, node.plane.members)}",
            f"--initial-cluster-token={request.id}",  # so that old and new members can't mix
            *(f"--bump-revision={REVISION_BUMP}", "--mark-compacted"),
            timeout=1800,
        )
    finally:
        snapshot.unlink(missing_ok=True)
    host.write(f"{unpacked}/{MARK}", request.id)
    host.path(unpacked).rename(host.path(PREPARED))


def _swap(node: Node) -> None:
    host = node.host
    for pod in PODS:
        if (manifest := host.path(f"{MANIFESTS}/{pod}.yaml")).exists():
            host.path(PARKED).mkdir(exist_ok=True)
            manifest.replace(host.path(PARKED) / manifest.name)
    deadline = time.monotonic() + 180
    while any(_listening(port) for port in PORTS):
        if time.monotonic() > deadline:
            raise Trouble("The kubelet hasn't stopped the control plane's pods.")
        time.sleep(1)
    if host.path(etcd.DATA).exists():
        shutil.rmtree(host.path(BEFORE), ignore_errors=True)
        host.path(etcd.DATA).rename(host.path(BEFORE))
    host.path(PREPARED).rename(host.path(etcd.DATA))


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex(("127.0.0.1", port)) == 0
