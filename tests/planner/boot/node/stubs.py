import hashlib
from dataclasses import replace
from pathlib import Path

from planner.boot.node import etcd
from planner.boot.node.host import Host, Trouble
from planner.boot.node.records import MEMBERS, STATUS, Member, Status
from planner.boot.node.settings import ControlPlane, Location, Settings

MEMBER = Settings(
    cluster="demo.k8s.local",
    group="cp-a",
    location=Location(region="us-east-1", bucket="state", prefix="demo/sheerplan/"),
    version="1.34.3",
    control_plane=ControlPlane(
        member="a", members=("a", "b", "c"), volume_tags={"member": "a"}, cluster_configuration={}
    ),
)


class Commands(Host):
    """`answers` maps words of a command to its output, an error, or a function of the command."""

    def __init__(self, root):
        super().__init__(root)
        self.answers, self.ran, self.fed = {}, [], []

    def run(self, *command, stdin="", **_):
        self.ran.append(line := " ".join(command))
        self.fed += [stdin] if stdin else []
        answer = next((answer for words, answer in self.answers.items() if words in line), "")
        if isinstance(answer, Trouble):
            raise answer
        return answer(command) if callable(answer) else answer

    def count(self, words):
        return sum(words in line for line in self.ran)


class Entries(dict):
    """The metadata service, as far as `get` goes."""


def plane(**changes):
    return replace(MEMBER.control_plane, **changes)


def announce(node, name, **fields):
    address = f"172.20.{'abcde'.index(name) + 1}.5"
    fields = {"instance": f"i-{name}", "address": address, "version": "1.34.3"} | fields
    node.store.put(MEMBERS + name, member := Member(name=name, **fields))
    return member


def record(node):
    return node.store.get(Member, MEMBERS + node.plane.member)


def status(node):
    return node.store.get(Status, STATUS + node.instance.id)


def give_data(node, folder=etcd.DATA, content="old"):
    node.host.write(f"{folder}/member/wal/0.wal", content)


def publish_release(node, version, program=b"program"):
    """As dl.k8s.io does: each program beside its SHA-256. Any other address isn't found."""

    def curl(command):
        if not command[-1].startswith(f"https://dl.k8s.io/release/v{version}/bin/linux/arm64/"):
            raise Trouble("curl exited with 22: The requested URL returned error: 404")
        digest = hashlib.sha256(b"program").hexdigest().encode()
        Path(command[-3]).write_bytes(digest if command[-1].endswith(".sha256") else program)

    node.host.answers["curl"] = curl
