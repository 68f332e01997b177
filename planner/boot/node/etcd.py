"""This instance's etcd member: its record in S3, and how it takes its place among the others."""

import json
import threading
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from typing import Any, Literal

from planner.boot.node import peers
from planner.boot.node.context import Node
from planner.boot.node.host import Trouble
from planner.boot.node.records import MEMBERS, SERVICE, Member
from planner.boot.node.volume import MOUNT

DATA = f"{MOUNT}/data"
CLIENT_PORT, PEER_PORT, METRICS_PORT = 4001, 2380, 2381  # workers can reach none of these
LOCAL = "https://127.0.0.1:2379"
CERTIFICATES = "/etc/kubernetes/pki/etcd"


@dataclass(frozen=True)
class Start:
    """etcd reads both only while its data folder is empty."""

    state: Literal["new", "existing"]
    members: tuple[str, ...]


class Membership:
    """Only the instance that has the volume writes the member's record."""

    def __init__(self, node: Node, volume_id: str) -> None:
        self.node, self.volume_id, self._lock = node, volume_id, threading.Lock()
        name, instance = node.plane.member, node.instance
        # The rest is carried over. So is the version, until this instance serves the API.
        self.record = node.store.find(Member, MEMBERS + name) or Member(
            name=name, instance="", address="", version=node.settings.version
        )
        self.update(
            instance=instance.id,
            address=instance.address,
            public_address=node.metadata.get("meta-data/public-ipv4"),
            service=SERVICE,
        )

    def update(self, **changes: Any) -> None:
        with self._lock:
            if (record := replace(self.record, **changes)) != self.record:
                self.node.store.put(MEMBERS + record.name, record)
                self.record = record

    def note_data(self) -> None:
        if not has_data(self.node):
            raise Trouble("Waiting for etcd to start.")
        self.update(volume=self.volume_id)


def has_data(node: Node) -> bool:
    return any(node.host.path(f"{DATA}/member/wal").glob("*.wal"))


def peer_url(node: Node, member: str) -> str:
    return f"https://{peers.etcd_host(node, member)}:{PEER_PORT}"


def initial_cluster(node: Node, members: tuple[str, ...]) -> str:
    return ",".join(f"{name}={peer_url(node, name)}" for name in members)


def decide(node: Node, record: Member) -> Start:
    if has_data(node):
        return Start("existing", node.plane.members)
    if record.volume is None:
        return Start("new", node.plane.members)
    return _rejoin(node, record)


def _rejoin(node: Node, record: Member) -> Start:
    """Never as "new": two blank members would form an empty cluster in the old one's name."""
    others = [member for member in peers.members(node) if member.name != record.name]
    endpoint = next(filter(None, (_with_quorum(node, member) for member in others)), None)
    if endpoint is None:
        raise Trouble(
            f"The volume of etcd member {record.name} is blank, but {record.volume} had data, and "
            "the other members have no quorum to copy it from. Sheerplan won't start an empty "
            "cluster. Bring back the other members or that volume, or restore a backup."
        )
    mine = peer_url(node, record.name)
    listed = _listed(node, endpoint)
    if mine in listed and listed[mine].get("name"):  # one that was only added has no name yet
        control(node, endpoint, "member", "remove", f"{listed.pop(mine)['ID']:x}")
    if mine not in listed:
        control(node, endpoint, "member", "add", record.name, f"--peer-urls={mine}")
    urls = _listed(node, endpoint).keys() | {mine}
    return Start("existing", tuple(m for m in node.plane.members if peer_url(node, m) in urls))


def _with_quorum(node: Node, member: Member) -> str | None:
    endpoint = f"https://{member.address}:{CLIENT_PORT}"
    try:
        control(node, endpoint, "get", "health")  # a read that only a quorum answers
    except Trouble:
        return None
    return endpoint


def _listed(node: Node, endpoint: str) -> dict[str, Any]:
    reply = json.loads(control(node, endpoint, "member", "list", "--write-out=json"))
    return {member["peerURLs"][0]: member for member in reply["members"]}


def control(node: Node, endpoint: str, *words: str, timeout: int = 5) -> str:
    return node.host.run(
        "etcdctl",
        f"--endpoints={endpoint}",
        f"--cacert={CERTIFICATES}/ca.crt",
        f"--cert={CERTIFICATES}/healthcheck-client.crt",
        f"--key={CERTIFICATES}/healthcheck-client.key",
        f"--command-timeout={timeout}s",
        *words,
        timeout=timeout + 30,
    )


def is_leader() -> bool:
    connection = HTTPConnection("127.0.0.1", METRICS_PORT, timeout=5)
    try:
        connection.request("GET", "/metrics")
        return b"\netcd_server_is_leader 1\n" in connection.getresponse().read()
    except OSError:  # an etcd that is down leads nothing
        return False
    finally:
        connection.close()
