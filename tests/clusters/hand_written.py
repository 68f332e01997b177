"""A manifest as people keep one, and what the wizard's fields must say of any manifest."""

import re

import yaml

A, B, C = (f"us-east-1{letter}" for letter in "abd")
NAME = "shop.k8s.local"

HAND_WRITTEN = """\
# Ask the platform team before you change this.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: shop.k8s.local}
spec:
  kubernetesVersion: 1.34.1   # pinned
  cloudLabels: {Team: Shop}  # for billing
  networkCIDR: 10.0.0.0/16  # from the address plan
  api: {loadBalancer: {type: Public, class: Network, crossZoneLoadBalancing: true}}
  kubernetesApiAccess: [203.0.113.0/24]
  # Ask the security team first.
  sshAccess:  # who may log in
  # the office
  - 203.0.113.0/24
  kubelet:
    maxPods: 50  # small nodes
  networking: {calico: {mtu: 8912}}
  topology: {dns: {type: None}}
  etcdClusters:
  - name: main
    etcdMembers: [{name: a, instanceGroup: Control, volumeSize: 40}]
  subnets:  # two zones are enough
  - {name: apps-a, type: Private, zone: us-east-1a, cidr: 10.0.32.0/20}
  - {name: apps-b, type: private, zone: US-EAST-1B, cidr: 10.0.64.0/20}
  - {name: edge-a, type: Utility, zone: us-east-1a, cidr: 10.0.0.0/24}
  - {name: edge-b, type: Utility, zone: us-east-1b, cidr: 10.0.1.0/24}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: Control}
spec:
  role: ControlPlane
  machineType: m6i.large,m5.large  # either will do
  subnets: [apps-a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: bastions}
spec: {role: Bastion, machineType: t3.micro, subnets: [edge-a]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: web_a
spec:
  role: Node
  machineType: c6i.large
  mixedInstancesPolicy: {instances: [c6i.large], onDemandAboveBase: 0}
  maxSize: 6
  subnets: [apps-a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes-GPU
spec:
  role: Node
  machineType: g5.xlarge
  minSize: 1
  maxSize: 2
  rootVolumeSize: 500
  cloudLabels: {Budget: research}
  # Jobs select these.
  nodeLabels:  # see the runbook
    kops.k8s.io/instancegroup: nodes-GPU
    team: ml  # pays for them
  taints: ["gpu=true:NoSchedule"]
  subnets: [apps-b]
"""


def specs(text):
    return {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(text) if each}


def leaves(text):
    """Each value by "ROLE/NAME:path". Subnets and the like go by their names."""

    def walk(path, value):
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = {entry["name"]: entry for entry in value}
        if isinstance(value, dict) and value:
            for key, item in value.items():
                yield from walk(f"{path}{key}.", item)
        else:
            yield path.removesuffix("."), value

    documents = specs(text).items()
    return dict(leaf for name, spec in documents for leaf in walk(f"{role(spec)}/{name}:", spec))


def role(spec):
    return spec.get("role", "Cluster").replace("ControlPlane", "Master")


def instance_types(spec):
    mixed = spec.get("mixedInstancesPolicy", {}).get("instances", [])
    return {*spec["machineType"].split(","), *mixed}


def fields_of(text):
    """By field, the set of words that it must hold. Read with PyYAML, not with the planner."""
    groups = specs(text)
    cluster = groups.pop(NAME)
    subnets = cluster["subnets"]
    masters = [spec for spec in groups.values() if role(spec) == "Master"]
    nodes = [spec for spec in groups.values() if role(spec) == "Node"]
    disks = {spec.get("rootVolumeSize") for spec in nodes}
    private = any(each["type"].lower() == "private" for each in subnets)
    fields = {
        "kubernetes_version": [cluster["kubernetesVersion"]],
        "cloud_labels": [f"{key}={tag}" for key, tag in cluster.get("cloudLabels", {}).items()],
        "zones": [each["zone"].lower() for each in subnets],
        "topology": ["private" if private else "public"],
        "network_id": [cluster.get("networkID")],
        "network_cidr": [cluster.get("networkCIDR"), *cluster.get("additionalNetworkCIDRs", ())],
        "subnets": [each.get("id") for each in subnets if each["type"] != "Utility"],
        "utility_subnets": [each.get("id") for each in subnets if each["type"] == "Utility"],
        "subnet_cidrs": [
            f"{s['name']}={s['cidr']}" for s in subnets if "cidr" in s and "id" not in s
        ],
        "egress": [each.get("egress") for each in subnets],
        "networking": list(cluster["networking"]),
        "dns": [cluster["topology"]["dns"]["type"].lower()],
        "api_loadbalancer_type": [
            cluster["api"].get("loadBalancer", {}).get("type", "none").lower()
        ],
        "admin_access": cluster.get("kubernetesApiAccess", ()),
        "ssh_access": cluster.get("sshAccess", ()),
        "bastion": ["true" for spec in groups.values() if role(spec) == "Bastion"],
        "control_plane_count": [len(masters)],
        "control_plane_size": instance_types(masters[0]),
        "node_volume_size": disks if len(disks) == 1 else (),
    }
    return {name: {str(each) for each in values if each} for name, values in fields.items()}


def rows_of(text):
    """By instance group of nodes: the words that each of its cells must hold."""
    groups = specs(text)
    zones = {each["name"]: each["zone"].lower() for each in groups[NAME]["subnets"]}
    return {
        name: {
            "machine_types": instance_types(spec),
            "min_size": {str(low := spec.get("minSize", 2))},
            "max_size": {str(spec.get("maxSize", max(low, 2)))},
            "zones": {zones[subnet] for subnet in spec["subnets"]},
            **details_of(spec),
        }
        for name, spec in groups.items()
        if role(spec) == "Node"
    }


def details_of(spec):
    policy = spec.get("mixedInstancesPolicy")
    if policy is None:
        policy = {"onDemandAboveBase": 0} if "maxPrice" in spec else {}
    cells = {
        "on_demand_base": [policy.get("onDemandBase")],
        "on_demand_above_base": [policy.get("onDemandAboveBase")],
        "max_price": [spec.get("maxPrice")],
        "taints": spec.get("taints", ()),
        "labels": [f"{key}={label}" for key, label in spec.get("nodeLabels", {}).items()],
        "volume_size": [spec.get("rootVolumeSize")],
        "volume_type": [spec.get("rootVolumeType")],
        "image": [spec.get("image")],
        "subnets": spec["subnets"],
    }
    return {name: {str(each) for each in cell if each is not None} for name, cell in cells.items()}


def words(text):
    return set(re.findall(r"[^,\s]+", text)) - {"false"}
