import time
from dataclasses import replace

import pytest

from planner.boot.node.context import Node
from planner.boot.node.host import STATE
from planner.boot.node.metadata import Instance
from planner.boot.node.progress import Progress
from planner.boot.node.store import Store
from tests.planner.boot.node.stubs import MEMBER, Commands, Entries

INSTANCE = Instance(
    id="i-1",
    zone="us-east-1a",
    address="172.20.1.9",
    machine_type="t3.medium",
    architecture="arm64",
)


@pytest.fixture
def make_node(aws, tmp_path, monkeypatch):
    """A control-plane member, with real files and S3, and commands that only answer."""
    monkeypatch.setattr(time, "sleep", lambda _: None)

    def make(instance=INSTANCE.id, **changes):
        store, root = Store(aws.s3, MEMBER.location), tmp_path / instance
        host = Commands(root)
        host.write("/etc/hosts", "127.0.0.1 localhost\n")
        host.path(STATE).mkdir(parents=True)  # as the launcher does
        return Node(
            settings=replace(MEMBER, **changes),
            instance=replace(INSTANCE, id=instance),
            metadata=Entries(),
            host=host,
            store=store,
            progress=Progress(store, instance, "cp-a"),
            client=lambda service: getattr(aws, service),
        )

    return make


@pytest.fixture
def node(make_node):
    return make_node()
