import json
import time

import pytest

from planner.boot.node import kubeadm, peers, worker
from planner.boot.node.context import Node
from planner.boot.node.host import Trouble
from planner.boot.node.records import JOIN, Join
from tests.planner.boot.node.stubs import announce, publish_release


@pytest.fixture
def node(make_node):
    return make_node(control_plane=None)


def publish(node, token="first", version="1.34.3"):
    node.store.put(JOIN, Join(token=token, ca_certificate="CA", version=version, made=""))


@pytest.mark.parametrize(("servers", "kubelet"), [("1.33.10", "1.33.10"), ("1.34.10", "1.34.3")])
def test_a_kubelet_is_never_newer_than_the_api_servers(node, servers, kubelet):
    publish_release(node, kubelet)
    with pytest.raises(Trouble, match="publish a token"):
        worker.install(node)
    publish(node, version=servers)
    worker.install(node)
    assert node.host.read("/usr/bin/kubelet") == "program"


def test_a_warm_instance_waits(node):
    node.metadata["meta-data/autoscaling/target-lifecycle-state"] = "Warmed:Stopped"
    with pytest.raises(Trouble, match="in service"):
        worker.expect_service(node)
    node.metadata["meta-data/autoscaling/target-lifecycle-state"] = "InService"
    worker.expect_service(node)


def test_a_failed_join_is_reset_and_tried_with_the_newest_token(node, monkeypatch):
    monkeypatch.setattr(Node, "api_ready", lambda *_: True)
    tokens, joining = [], worker.Joining(node)

    def join(_):
        tokens.append(json.loads(node.host.read(kubeadm.DISCOVERY))["users"][0]["user"]["token"])
        if len(tokens) == 1:
            raise Trouble("expired")

    node.host.answers["kubeadm join"] = join
    publish(node)
    with pytest.raises(Trouble, match="expired"):
        joining.attempt()
    publish(node, "second")
    joining.attempt()
    assert tokens == ["first", "second"]
    assert [line.split()[1] for line in node.host.ran] == ["join", "reset", "join"]
    assert node.host.read(kubeadm.DISCOVERY) is None


@pytest.mark.parametrize(("outage", "verdicts"), [(False, ["Unhealthy"]), (True, [])])
def test_a_worker_gives_up_only_on_a_healthy_api(node, aws, monkeypatch, outage, verdicts):
    asked, joining = [], worker.Joining(node)
    monkeypatch.setattr(
        aws.autoscaling, "set_instance_health", lambda **ask: asked.append(ask["HealthStatus"])
    )
    node.host.answers["kubeadm join"] = Trouble("the kubelet is unhealthy")
    publish(node)
    for clock, ready in ((0, True), (300, not outage), (601, True)):
        monkeypatch.setattr(time, "monotonic", lambda clock=clock: clock)
        monkeypatch.setattr(Node, "api_ready", lambda *_, ready=ready: ready)
        with pytest.raises(Trouble):
            joining.attempt()
    assert asked == verdicts


def test_the_kubelet_registers_again_once_every_member_is_restored(node):
    node.progress.enter("running")
    restarts = []
    for first, second in ((None, None), ("r1", None), ("r1", "r1"), ("r1", "r1")):
        announce(node, "a", restored=first), announce(node, "b", restored=second)
        peers.follow(node)
        restarts.append(node.host.count("restart kubelet"))
    assert restarts == [0, 0, 1, 1]
