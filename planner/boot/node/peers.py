"""Follow the members' addresses: in HAProxy for the API, and in /etc/hosts for etcd."""

from collections.abc import Iterable
from ipaddress import IPv4Address
from itertools import count

from planner.boot.node.context import Node
from planner.boot.node.host import STATE
from planner.boot.node.records import MEMBERS, Member
from planner.boot.node.settings import API_PORT, LOCAL_API_PORT

HOSTS, MARK = "/etc/hosts", "  # sheerplan"
LIST_EVERY = 20  # rounds
HAPROXY_FILE = "/etc/haproxy/haproxy.cfg"
# The health check needs no certificate: clients verify the server themselves, end to end.
HAPROXY = f"""\
global
    user haproxy
    group haproxy
    maxconn 4096
    hard-stop-after 60s

defaults
    mode tcp
    option redispatch 1
    retries 3
    timeout connect 2s
    timeout check 5s
    timeout client 4h
    timeout server 4h

listen kubernetes
    bind 127.0.0.1:{LOCAL_API_PORT}
    balance leastconn
    option httpchk GET /readyz
    http-check expect status 200
    default-server check check-ssl verify none inter 2s fall 3 rise 1 on-marked-down shutdown-sessions
"""  # noqa: E501


def members(node: Node, keys: Iterable[str] = ()) -> list[Member]:
    plane = node.settings.control_plane
    keys = [MEMBERS + name for name in plane.members] if plane else keys or node.store.list(MEMBERS)
    found = (node.store.find(Member, key) for key in sorted(keys))
    return [member for member in found if member]


def etcd_host(node: Node, member: str) -> str:
    return f"etcd-{member}.internal.{node.settings.cluster}".lower()


def follow(node: Node, keys: Iterable[str] = ()) -> None:
    """A read that fails or finds nobody leaves the last good list in place."""
    if not (known := members(node, keys)):
        return
    if node.settings.control_plane:
        _write_hosts(node, known)
    else:
        _notice_restore(node, known)
    addresses = sorted({IPv4Address(member.address) for member in known})
    text = HAPROXY + "".join(f"    server {ip} {ip}:{API_PORT}\n" for ip in addresses)
    if node.host.read(f"{STATE}/haproxy.loaded") != text:
        node.host.write(HAPROXY_FILE, text)
        node.host.run("systemctl", "reload-or-restart", "haproxy")
        node.host.write(f"{STATE}/haproxy.loaded", text)


def keep_following(node: Node) -> None:
    keys: set[str] = set()
    rounds = count()

    def booting() -> bool:
        return node.progress.status.step != "running"

    def look() -> None:
        # S3 charges twelve times as much for a listing as for a read, and the names never change.
        if not node.settings.control_plane and (next(rounds) % LIST_EVERY == 0 or booting()):
            keys.update(node.store.list(MEMBERS))
        follow(node, keys)

    node.progress.repeat("members", look, lambda: 3 if booting() else 15)


def _write_hosts(node: Node, known: list[Member]) -> None:
    before = node.host.read(HOSTS) or ""
    lines = [line for line in before.splitlines() if not line.endswith(MARK)]
    lines += [f"{IPv4Address(m.address)} {etcd_host(node, m.name)}{MARK}" for m in known]
    if (text := "\n".join(lines) + "\n") != before:
        # In place and never empty: etcd's pod has this very file mounted.
        with node.host.path(HOSTS).open("r+", encoding="utf-8") as file:
            file.write(text)
            file.truncate()


def _notice_restore(node: Node, known: list[Member]) -> None:
    """A kubelet registers only when it starts, and the snapshot may be older than this node."""
    restores = {member.restored or "" for member in known}
    seen = node.host.read(f"{STATE}/restore.seen")
    if len(restores) == 1 and (latest := restores.pop()) != seen:
        if seen is not None and node.progress.status.step == "running":
            node.host.run("systemctl", "restart", "kubelet")
        elif seen is not None:
            return
        node.host.write(f"{STATE}/restore.seen", latest)
