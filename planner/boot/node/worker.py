"""Boot a worker, with whatever token the leader has published last."""

import json
import time
from dataclasses import dataclass

from planner.boot.node import bridge, kubeadm, machine, peers, releases
from planner.boot.node.context import Node, oldest
from planner.boot.node.host import STATE, Trouble
from planner.boot.node.records import JOIN, Join
from planner.boot.node.settings import LOCAL_API_PORT

PATIENCE = 600  # seconds of failing to join a healthy API
TRIED = f"{STATE}/join.tried"


def boot(node: Node) -> None:
    machine.prepare(node)
    if node.settings.warm_pool:
        node.once("wait in the warm pool", lambda: expect_service(node))
    peers.keep_following(node)
    node.once("install Kubernetes", lambda: install(node))
    machine.start_hooks(node)
    node.once("join the cluster", Joining(node).attempt)
    bridge.connect(node)


def expect_service(node: Node) -> None:
    if node.metadata.get("meta-data/autoscaling/target-lifecycle-state") != "InService":
        raise Trouble("The group hasn't put this instance in service yet.")


def install(node: Node) -> None:
    """A kubelet must never be newer than an API server."""
    releases.install(node, oldest(_join(node).version, node.settings.version))


def _join(node: Node) -> Join:
    if (join := node.store.find(Join, JOIN)) is None:
        raise Trouble("Waiting for the control plane to publish a token.")
    return join


@dataclass
class Joining:
    node: Node
    failing_since: float | None = None

    def attempt(self) -> None:
        node, since = self.node, self.failing_since
        self.failing_since = None  # an outage of S3 or the API isn't this instance's fault
        join = _join(node)
        if not node.api_ready(LOCAL_API_PORT, join.ca_certificate):
            raise Trouble("Waiting for an API server to be ready.")
        self.failing_since = time.monotonic() if since is None else since
        if time.monotonic() - self.failing_since > PATIENCE:
            with node.progress.job("ask for a replacement"):
                node.client("autoscaling").set_instance_health(
                    InstanceId=node.instance.id, HealthStatus="Unhealthy"
                )
        if node.host.path(TRIED).exists():
            node.host.run("kubeadm", "reset", "--force", f"--cri-socket={kubeadm.SOCKET}")
            machine.write_files(node)  # the reset empties folders that they may be in
        node.host.write(TRIED, "")
        kubeadm.write_patches(node)
        config = kubeadm.save(node, "join", kubeadm.join_configuration(node))
        node.host.write(kubeadm.DISCOVERY, json.dumps(kubeadm.discovery(join)), 0o600)
        try:
            node.host.run("kubeadm", "join", config, timeout=600)
        finally:
            node.host.path(kubeadm.DISCOVERY).unlink()
