"""Clusters as `kops create cluster` stores and builds them."""

from clusters.sandbox.kops.cli import run
from clusters.sandbox.kops.store import Clients, Document, Folder, dump

BUCKET = "example-kops-state"
STORE = f"s3://{BUCKET}"
IMAGE = "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250115"
ZONE = "us-east-1a"


def documents(name: str, state: str, network: str = "172.20", **spec: object) -> list[Document]:
    """A control-plane node and a worker in one public subnet. `network` begins its CIDR block."""
    member = {"encryptedVolume": True, "instanceGroup": f"control-plane-{ZONE}", "name": "a"}
    cluster = {
        "api": {"loadBalancer": {"class": "Network", "type": "Public"}},
        "authorization": {"rbac": {}},
        "channel": "stable",
        "cloudProvider": "aws",
        "configBase": f"{state}/{name}",
        "etcdClusters": [{"etcdMembers": [{**member}], "name": one} for one in ("main", "events")],
        "iam": {"allowContainerRegistry": True, "legacy": False},
        "kubeProxy": {"enabled": False},
        "kubelet": {"anonymousAuth": False},
        "kubernetesApiAccess": ["192.0.2.0/24"],
        "kubernetesVersion": "1.34.3",
        "networkCIDR": f"{network}.0.0/16",
        "networking": {"cilium": {"enableNodePort": True}},
        "nonMasqueradeCIDR": "100.64.0.0/10",
        "sshAccess": ["192.0.2.0/24"],
        "subnets": [{"cidr": f"{network}.0.0/18", "name": ZONE, "type": "Public", "zone": ZONE}],
        "topology": {"dns": {"type": "None"}},
    }
    group = {"image": IMAGE, "machineType": "t3.medium", "maxSize": 1, "minSize": 1}
    return [
        _document("Cluster", name, cluster | spec),
        *(
            _document("InstanceGroup", f"{stem}-{ZONE}", group | {"role": role, "subnets": [ZONE]})
            for stem, role in (("control-plane", "Master"), ("nodes", "Node"))
        ),
    ]


def _document(kind: str, name: str, spec: Document) -> Document:
    metadata = {"creationTimestamp": "2026-01-05T09:00:00Z", "name": name}
    return {"apiVersion": "kops.k8s.io/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec}


def store(aws: Clients, stored: list[Document]) -> str:
    """Its groups lack the label that `kops replace` needs, as kops' do. Returns the manifest."""
    folder = Folder(aws, stored[0]["spec"]["configBase"])
    aws("s3").create_bucket(Bucket=folder.bucket)
    for one in stored:
        key = "config" if one["kind"] == "Cluster" else f"instancegroup/{one['metadata']['name']}"
        folder.write(key, dump(one))
    return "---\n".join(map(dump, stored))


def build(aws: Clients, state: str, name: str) -> None:
    run(["update", "cluster", f"--name={name}", f"--state={state}", "--yes"], aws)
