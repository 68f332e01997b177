"""Boot a member of the control plane. Every member does the same; nobody is elected first."""

from planner.boot.node import (
    bridge,
    etcd,
    kubeadm,
    leader,
    machine,
    peers,
    releases,
    restore,
    volume,
)
from planner.boot.node.context import Node
from planner.boot.node.host import STATE, Trouble
from planner.boot.node.settings import API_PORT, BALANCER, PKI, PKI_FILES, Balancer

CERTIFICATES = "/etc/kubernetes/pki"
STARTED = "start the control plane"


def boot(node: Node) -> None:
    step, host, version = node.progress.step, node.host, node.settings.version
    machine.prepare(node)
    node.once("install Kubernetes", lambda: releases.install(node, version))
    volume_id, device = step("attach the volume", lambda: volume.attach(node))
    step("mount the volume", lambda: volume.mount(host, volume_id, device))
    membership = step("announce the member", lambda: etcd.Membership(node, volume_id))
    step("find the members", lambda: peers.follow(node))
    peers.keep_following(node)
    machine.start_hooks(node)
    node.once("copy the CAs", lambda: copy_authorities(node))
    step("make certificates", lambda: certify(node))

    def take_place() -> etcd.Start:
        # A restore is the way out for a member that must not start, so it is looked for here too.
        with node.progress.job("restore"):
            restore.tend(node, membership)
        return etcd.decide(node, membership.record)

    start = step("join etcd", take_place)
    if etcd.has_data(node):
        node.once(STARTED, lambda: start_pods(node, start))
    else:
        step(STARTED, lambda: start_pods(node, start))
        node.once(STARTED, lambda: None)
    node.progress.repeat("restore", lambda: restore.tend(node, membership), lambda: 10)
    step("wait for etcd", membership.note_data)
    step("wait for the API", lambda: _expect_api(node))
    node.once("register the node", lambda: _register(node))
    step("announce the version", lambda: membership.update(version=version))
    node.progress.repeat("certificates", lambda: certify(node), lambda: 60)
    node.progress.repeat("download check", lambda: releases.answer_check(node), lambda: 15)
    leader.start_jobs(node)
    bridge.connect(node)


def copy_authorities(node: Node) -> None:
    for name in PKI_FILES:
        mode = 0o600 if name.endswith(".key") else 0o644
        node.host.write(f"{CERTIFICATES}/{name}", node.store.read(PKI + name), mode)


def certify(node: Node) -> None:
    """Again when the balancer is replaced: the API server reloads its certificate by itself."""
    balancer = node.store.get(Balancer, BALANCER).dns_name if node.plane.balancer else ""
    if node.host.read(f"{STATE}/certified") == balancer:
        return
    for name in ("apiserver.crt", "apiserver.key"):
        node.host.path(f"{CERTIFICATES}/{name}").unlink(missing_ok=True)
    member = kubeadm.member_configuration(node, etcd.Start("existing", ()), balancer)
    config = kubeadm.save(node, "certificates", kubeadm.init_configuration(node), member)
    kubeadm.phase(node, "certs all", config)
    kubeadm.phase(node, "kubeconfig all", config)
    node.host.write(f"{STATE}/certified", balancer)


def start_pods(node: Node, start: etcd.Start) -> None:
    kubeadm.write_patches(node)
    member = kubeadm.member_configuration(node, start)
    config = kubeadm.save(node, "member", kubeadm.init_configuration(node), member)
    for words in ("etcd local", "control-plane all", "kubelet-start"):
        kubeadm.phase(node, words, config)


def _expect_api(node: Node) -> None:
    if not node.api_ready(API_PORT, node.host.read(f"{CERTIFICATES}/ca.crt") or ""):
        needed, members = len(node.plane.members) // 2 + 1, len(node.plane.members)
        raise Trouble(
            f"The API server isn't ready. It needs {needed} of {members} etcd members, and flags "
            "that it accepts: see /var/log/pods on the instance."
        )


def _register(node: Node) -> None:
    documents = kubeadm.init_configuration(node), kubeadm.cluster_configuration(node)
    config = kubeadm.save(node, "node", *documents)
    kubeadm.phase(node, "mark-control-plane", config)
    kubeadm.phase(node, "kubelet-finalize all", config)
