"""A small clean manifest, and short ways to vary it and to look at its findings."""

import base64

from planner.findings import Edit, ordered
from planner.layout import lay_out
from planner.manifest.editor import edit
from planner.manifest.reader import Source, read
from planner.rules import check_manifest

CLUSTER, MASTER, NODES = "Cluster/demo.example.com", "InstanceGroup/master", "InstanceGroup/nodes"
KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()

TEXT = """\
# The demo cluster
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: demo.example.com
spec:
  kubernetesVersion: 1.34.1  # pinned
  configBase: s3://example-state/demo.example.com
  api:
    loadBalancer: {class: Network, type: Public}
  networkCIDR: 172.20.0.0/16
  kubernetesApiAccess: [198.51.100.0/24]
  sshAccess:
  - 198.51.100.0/24  # office
  - 203.0.113.0/24  # VPN
  subnets:
  - name: a
    zone: us-east-1a
    type: Private
  - {name: utility-a, zone: us-east-1a, type: Utility}
  networking: {cilium: {}}
  etcdClusters:
  - name: main
    etcdMembers:
    - {name: a, instanceGroup: master}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: master
spec:
  role: Master
  machineType: t3.medium
  subnets: [a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
  labels: {kops.k8s.io/cluster: demo.example.com}
spec:
  role: Node
  machineType: t3.medium
  minSize: 1
  maxSize: 3
  subnets: [a]
"""


def reading(text=TEXT):
    return read([Source("cluster.yaml", text if isinstance(text, bytes) else text.encode())])


def changed(cluster=(), nodes=(), master=(), more=()):
    """The sample with fields of its specs set, by paths below `spec`, and documents added."""
    specs = ((CLUSTER, cluster), (NODES, nodes), (MASTER, master))
    edits = [Edit(d, f"spec.{path}", v) for d, fields in specs for path, v in dict(fields).items()]
    return edit(TEXT, [*edits, *(Edit("", "", document) for document in more)])


def document(kind, name, **spec):
    head = {"apiVersion": "kops.k8s.io/v1alpha2", "kind": kind, "metadata": {"name": name}}
    return head | {"spec": spec}


def group(name, role, *subnets):
    return document("InstanceGroup", name, role=role, machineType="t3.small", subnets=subnets)


def findings(text, vpc=None):
    """All that the reader, the rules and the layout find."""
    result = reading(text)
    if not (manifest := result.manifest):
        return result.findings
    layout = lay_out(manifest, vpc, {})
    return ordered([*result.findings, *check_manifest(manifest), *layout.findings])


def problems(text, vpc=None):
    return [finding for finding in findings(text, vpc) if finding.severity != "note"]


def line_of(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1
