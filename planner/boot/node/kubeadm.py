"""kubeadm's documents: what apply wrote, and what only the instance knows. Always as JSON."""

import base64
import json
from collections.abc import Mapping

from planner.boot.node import etcd, peers
from planner.boot.node.context import Node
from planner.boot.node.host import STATE
from planner.boot.node.records import Join
from planner.boot.node.settings import API_PORT, LOCAL_API_PORT, Json

API_VERSION = "kubeadm.k8s.io/v1beta4"
ENDPOINT = f"127.0.0.1:{LOCAL_API_PORT}"
SOCKET = "unix:///run/containerd/containerd.sock"
PATCHES, DISCOVERY = f"{STATE}/patches", f"{STATE}/discovery.conf"
# A pod gets a copy of /etc/hosts, which would go stale when a member is replaced.
LIVE_HOSTS = {
    "spec": {
        "volumes": [{"name": "hosts", "hostPath": {"path": peers.HOSTS, "type": "File"}}],
        "containers": [
            {
                "name": "etcd",
                "volumeMounts": [{"name": "hosts", "mountPath": peers.HOSTS, "readOnly": True}],
            }
        ],
    }
}


def save(node: Node, name: str, *documents: Json) -> str:
    """The option that names the file."""
    path = f"{STATE}/kubeadm/{name}.yaml"
    # Unescaped, because YAML can't read JSON's surrogate pairs.
    texts = (json.dumps(document, indent=1, ensure_ascii=False) for document in documents)
    node.host.write(path, "\n---\n".join(texts) + "\n", 0o600)
    return f"--config={path}"


def phase(node: Node, words: str, config: str) -> None:
    node.host.run("kubeadm", "init", "phase", *words.split(), config)


def write_patches(node: Node) -> None:
    kubelet = node.settings.kubelet
    if node.settings.max_pods_by_interfaces and "maxPods" not in kubelet:
        kubelet = kubelet | {"maxPods": _max_pods(node)}
    patch = json.dumps(kubelet, ensure_ascii=False)
    node.host.write(f"{PATCHES}/kubeletconfiguration+merge.json", patch)
    if plane := node.settings.control_plane:
        for target, change in (plane.patches | {"etcd-hosts": LIVE_HOSTS}).items():
            patch = json.dumps(change, ensure_ascii=False)
            node.host.write(f"{PATCHES}/{target}+strategic.json", patch)


def _max_pods(node: Node) -> int:
    """Each interface keeps one address, and two pods use the host's. 110 is the kubelet's own."""
    reply = node.client("ec2").describe_instance_types(InstanceTypes=[node.instance.machine_type])
    network = reply["InstanceTypes"][0]["NetworkInfo"]
    pods = network["MaximumNetworkInterfaces"] * (network["Ipv4AddressesPerInterface"] - 1) + 2
    return min(int(pods), 110)


def init_configuration(node: Node) -> Json:
    address = {"advertiseAddress": node.instance.address, "bindPort": API_PORT}
    return _of_node(node, "InitConfiguration") | {"localAPIEndpoint": address}


def join_configuration(node: Node) -> Json:
    discovery = {"file": {"kubeConfigPath": DISCOVERY}}
    timeouts = {"discovery": "1m0s", "tlsBootstrap": "2m0s"}
    return _of_node(node, "JoinConfiguration") | {"discovery": discovery, "timeouts": timeouts}


def discovery(join: Join) -> Json:
    authority = base64.b64encode(join.ca_certificate.encode()).decode()
    cluster = {"server": f"https://{ENDPOINT}", "certificate-authority-data": authority}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "cluster", "cluster": cluster}],
        "users": [{"name": "token", "user": {"token": join.token}}],
        "contexts": [{"name": "join", "context": {"cluster": "cluster", "user": "token"}}],
        "current-context": "join",
    }


def cluster_configuration(node: Node) -> Json:
    """The same on every member, so this is the one that is uploaded."""
    return node.plane.cluster_configuration | {
        "apiVersion": API_VERSION,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": f"v{node.settings.version}",
        "controlPlaneEndpoint": ENDPOINT,
    }


def member_configuration(node: Node, start: etcd.Start, balancer: str = "") -> Json:
    shared, name = cluster_configuration(node), node.plane.member
    server, local = shared.get("apiServer", {}), shared.get("etcd", {}).get("local", {})
    clients = f"https://{node.instance.address}:{etcd.CLIENT_PORT}"
    flags = {
        "name": name,
        "advertise-client-urls": clients,
        "listen-client-urls": f"{etcd.LOCAL},{clients}",
        "initial-advertise-peer-urls": etcd.peer_url(node, name),
        "initial-cluster": etcd.initial_cluster(node, start.members),
        "initial-cluster-state": start.state,
    }
    local = local | {
        "dataDir": etcd.DATA,
        "peerCertSANs": [peers.etcd_host(node, name)],
        "extraArgs": _with(local.get("extraArgs", []), flags),
    }
    names = [*server.get("certSANs", []), *filter(None, [balancer.lower()])]
    return shared | {"apiServer": server | {"certSANs": names}, "etcd": {"local": local}}


def _of_node(node: Node, kind: str) -> Json:
    instance, given = node.instance, node.settings.registration
    flags = {
        "cloud-provider": "external",
        "hostname-override": instance.id,
        "node-ip": instance.address,
        "provider-id": f"aws:///{instance.zone}/{instance.id}",
    }
    registration = given | {
        "name": instance.id,
        "criSocket": SOCKET,
        "kubeletExtraArgs": _with(given.get("kubeletExtraArgs", []), flags),
    }
    return {
        "apiVersion": API_VERSION,
        "kind": kind,
        "nodeRegistration": registration,
        "patches": {"directory": PATCHES},
    }


def _with(given: list[Json], flags: Mapping[str, str]) -> list[Json]:
    kept = [flag for flag in given if flag["name"] not in flags]
    return kept + [{"name": name, "value": value} for name, value in flags.items()]
