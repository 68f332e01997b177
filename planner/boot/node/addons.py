"""What the leader puts into the cluster. A ConfigMap remembers what is there, for every leader."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from planner.boot.node import kubeadm, machine, peers
from planner.boot.node.context import ADMIN, Node
from planner.boot.node.host import STATE, Trouble
from planner.boot.node.settings import SHARED, Addon, Chart, Json, Shared

JOB_PREFIX = "add-on "
SYSTEM = "--namespace=kube-system"
LEDGER = ("configmap", "sheerplan", SYSTEM)


def upload_configuration(node: Node) -> None:
    """What `kubeadm join` reads, and the roles that let it."""
    cluster = kubeadm.cluster_configuration(node)

    def upload() -> None:
        config = kubeadm.save(node, "upload", kubeadm.init_configuration(node), cluster)
        kubeadm.phase(node, "upload-config all", config)
        kubeadm.phase(node, "bootstrap-token --skip-token-print", config)

    _unless_applied(node, _ledger(node), "configuration", cluster, upload)


def install(node: Node) -> None:
    shared = node.store.get(Shared, SHARED)
    versions = {node.settings.version, *(member.version for member in peers.members(node))}
    if versions != {shared.version}:
        return
    wanted: dict[str, tuple[object, Callable[[], None]]] = {}
    if shared.kube_proxy is not None:
        proxy = shared.kube_proxy
        wanted["kube-proxy"] = [shared.version, proxy], partial(_kube_proxy, node, proxy)
    if shared.coredns:
        wanted["coredns"] = shared.version, partial(_built_in, node, "coredns")
    for addon in shared.addons:
        wanted[addon.name] = asdict(addon), partial(_addon, node, addon)
    ledger = _ledger(node)
    leaving = [name for name in shared.uninstall if ledger.get(f"add-on.{name}")]
    node.progress.forget(JOB_PREFIX, but={JOB_PREFIX + name for name in (*wanted, *leaving)})
    for name in leaving:
        with node.progress.job(JOB_PREFIX + name):
            _uninstall(node, name, shared.uninstall[name])
    for name, (content, action) in wanted.items():
        with node.progress.job(JOB_PREFIX + name):
            _unless_applied(node, ledger, f"add-on.{name}", content, action)


def _ledger(node: Node) -> dict[str, str]:
    return dict((node.look_up(*LEDGER) or {}).get("data", {}))


def _unless_applied(
    node: Node, ledger: dict[str, str], key: str, content: object, action: Callable[[], None]
) -> None:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    if ledger.get(key) == digest:
        return
    action()
    _record(node, key, digest)


def _uninstall(node: Node, name: str, objects: tuple[str, ...]) -> None:
    if objects:
        node.kubectl("delete", *objects, SYSTEM, "--ignore-not-found")
    else:
        _helm(node, "uninstall", name, SYSTEM, "--ignore-not-found")
    _record(node, f"add-on.{name}", "")


def _record(node: Node, key: str, digest: str) -> None:
    metadata = {"name": "sheerplan", "namespace": "kube-system"}
    entry = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: digest}}
    # A manager for each key, so that applying one leaves the others.
    node.apply(json.dumps(entry), manager=f"sheerplan-{key}")


def _built_in(node: Node, name: str, *more: Json) -> None:
    documents = kubeadm.init_configuration(node), kubeadm.cluster_configuration(node), *more
    kubeadm.phase(node, f"addon {name}", kubeadm.save(node, name, *documents))


def _kube_proxy(node: Node, configuration: Json) -> None:
    daemons = ("daemonset/kube-proxy", SYSTEM)
    running = node.look_up(*daemons)
    _built_in(node, "kube-proxy", configuration)
    if running:  # its pods read their configuration once
        node.kubectl("rollout", "restart", *daemons)


def _addon(node: Node, addon: Addon) -> None:
    if addon.chart:
        _release(node, addon.name, addon.chart)
    if addon.manifest:
        text = node.host.download(addon.manifest).read_text(encoding="utf-8")
        for placeholder, value in addon.replacements.items():
            text = text.replace(placeholder, value)
        node.apply(text)
    for one in addon.objects:  # kubectl checks a List itself, and would refuse a partial object
        node.apply(json.dumps(one))


def _release(node: Node, name: str, chart: Chart) -> None:
    values, namespace = f"{STATE}/values/{name}.json", f"--namespace={chart.namespace}"
    node.host.write(values, json.dumps(chart.values, ensure_ascii=False), 0o600)
    try:
        _helm(
            node,
            *("upgrade", "--install", name, chart.name, f"--repo={chart.repository}"),
            *(f"--version={chart.version}", namespace, "--create-namespace", f"--values={values}"),
            "--history-max=5",
        )
    except Trouble as error:
        if "another operation" in str(error):  # a leader died halfway, and Helm would wait for good
            pending = f"owner=helm,name={name},status in (pending-install,pending-upgrade)"
            node.kubectl("delete", "secret", namespace, f"--selector={pending}")
        raise


def _helm(node: Node, *words: str) -> None:
    if node.plane.helm:
        machine.install_tool(node, node.plane.helm)
    node.host.run("helm", *words, f"--kubeconfig={ADMIN}", timeout=600)
