"""The kubelet, kubeadm and kubectl, from a Kubernetes release and its published SHA-256 sums."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from planner.boot.node.context import Node
from planner.boot.node.host import Trouble
from planner.boot.node.progress import explain
from planner.boot.node.records import DOWNLOAD_CHECK, DownloadCheck
from planner.boot.node.settings import Download

RELEASES = "https://dl.k8s.io/release"
PROGRAMS = ("kubeadm", "kubectl", "kubelet")
# kubeadm writes these files, and then starts the unit.
KUBELET_UNIT = """\
[Unit]
Description=The Kubernetes node agent
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml \\
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
    --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""


def install(node: Node, version: str) -> None:
    host = node.host
    for name, path in _downloads(node, version):
        host.write(f"/usr/bin/{name}", path.read_bytes(), 0o755)
    host.path("/etc/kubernetes/manifests").mkdir(parents=True, exist_ok=True)
    host.write("/etc/systemd/system/kubelet.service", KUBELET_UNIT)
    host.run("systemctl", "daemon-reload")
    host.run("systemctl", "enable", "kubelet")


def answer_check(node: Node) -> None:
    """Any member may answer, since during a rolling update the leader may be an older service."""
    asked = node.store.find(DownloadCheck, DOWNLOAD_CHECK)
    if asked is None or asked.answered:
        return
    error = None
    try:
        list(_downloads(node, asked.version))
    except Trouble as trouble:
        error = explain(trouble)
    if node.store.find(DownloadCheck, DOWNLOAD_CHECK) == asked:
        node.store.put(DOWNLOAD_CHECK, replace(asked, answered=True, error=error))


def _downloads(node: Node, version: str) -> Iterator[tuple[str, Path]]:
    """Each file is deleted once the next is asked for."""
    if not re.fullmatch(r"1\.[0-9]+\.[0-9]+", version):
        raise Trouble("The version isn't that of a release.")
    for name in PROGRAMS:
        url = f"{RELEASES}/v{version}/bin/linux/{node.instance.architecture}/{name}"
        published = node.host.fetch(f"{url}.sha256", f"{name}.sha256").read_bytes()
        if not (digest := re.match(rb"[0-9a-f]{64}\b", published)):
            raise Trouble(f"{url}.sha256 holds no SHA-256.")
        path = node.host.download(Download(url=url, sha256=digest[0].decode()))
        yield name, path
        path.unlink()
