import yaml

from planner.blueprint import Blueprint, blueprint_of, new, revise
from planner.inventory import Inventory, SeenSubnet, SeenVpc
from planner.manifest.reader import Source, read
from planner.rules import check_manifest

A, B, C, D = (f"eu-west-1{letter}" for letter in "abcd")
NAME = "shop.example.com"

HAND_MADE = """\
# The shop's cluster. Ask the platform team before changing it.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: shop.example.com
  creationTimestamp: "2021-03-04T05:06:07Z"
spec:
  configBase: s3://example-state/shop.example.com
  kubernetesVersion: 1.33.2   # next: 1.34
  cloudLabels: {team: shop, cost-centre: 012345670123, release: 1.30}
  api:
    loadBalancer: {type: Public, class: Network, crossZoneLoadBalancing: true}
  kubernetesApiAccess:
    - 198.51.100.0/24  # office
    - 203.0.113.7/32  # VPN
  sshAccess: [198.51.100.0/24]
  kubelet:
    anonymousAuth: false
    maxPods: 58
  networking:
    calico: {mtu: 8912}
  networkCIDR: 10.20.0.0/16
  subnets:
    - {name: apps-a, zone: eu-west-1a, type: Private, cidr: 10.20.32.0/19}
    - {name: apps-b, zone: eu-west-1b, type: Private, cidr: 10.20.64.0/19}
    - {name: data-a, zone: eu-west-1a, type: Private, cidr: 10.20.200.0/24}  # databases
    - {name: edge-a, zone: eu-west-1a, type: Utility, cidr: 10.20.0.0/22}
    - {name: edge-b, zone: eu-west-1b, type: Utility, cidr: 10.20.4.0/22}
  etcdClusters:
    - name: main
      etcdMembers:
        - {name: a, instanceGroup: master-eu-west-1a, volumeSize: 40}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: master-eu-west-1a
  labels: {kops.k8s.io/cluster: shop.example.com}
spec:
  role: Master
  machineType: m6i.large
  minSize: 1
  maxSize: 1
  subnets: [apps-a]
  nodeLabels: {kops.k8s.io/instancegroup: master-eu-west-1a, audited: "true"}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: web
spec:
  role: Node
  machineType: c6i.large
  minSize: 2  # one in each zone
  maxSize: 6
  subnets: [apps-a, apps-b]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: databases
spec:
  role: Node
  machineType: r6i.large
  minSize: 1
  maxSize: 1
  subnets: [data-a]
  taints: ["dedicated=db:NoSchedule"]
"""

SHARED = Inventory(
    account="111111111111",
    region="eu-west-1",
    zones=(A, B, C),
    vpcs=(
        SeenVpc(
            id="vpc-0abc",
            owner="111111111111",
            cidrs=("10.50.0.0/16",),
            internet_gateway="igw-1",
            subnets=(
                SeenSubnet(id="subnet-0a", zone=A, cidr="10.50.0.0/24", egress="nat-1"),
                SeenSubnet(id="subnet-0b", zone=B, cidr="10.50.1.0/24", egress="nat-1"),
                SeenSubnet(id="subnet-1a", zone=A, cidr="10.50.2.0/24", egress="igw-1"),
                SeenSubnet(id="subnet-1b", zone=B, cidr="10.50.3.0/24", egress="igw-1"),
            ),
        ),
    ),
)


class Parsed:
    def __init__(self, text):
        self.text = text
        self.documents = [document for document in yaml.safe_load_all(text) if document]
        self.spec = self.documents[0]["spec"]
        self.subnets = {subnet["name"]: subnet for subnet in self.spec["subnets"]}
        self.groups = {
            document["metadata"]["name"]: document["spec"]
            for document in self.documents
            if document["kind"] == "InstanceGroup"
        }

    @property
    def members(self):
        members = self.spec["etcdClusters"][0]["etcdMembers"]
        return {member["name"]: member["instanceGroup"] for member in members}

    @property
    def errors(self):
        reading = read([Source("cluster.yaml", self.text.encode())])
        findings = (*reading.findings, *check_manifest(reading.manifest))
        return [finding.message for finding in findings if finding.severity == "error"]


def design(inventory=None, **choices):
    return new(Blueprint(**{"name": NAME, "zones": (A,), **choices}), inventory)


def made(inventory=None, **choices):
    result = design(inventory, **choices)
    assert result.manifest, result.findings
    parsed = Parsed(result.manifest)
    assert parsed.errors == []
    return parsed


def revised(text, inventory=None, unbuilt=False, **changes):
    before = blueprint_of(text)
    result = revise(text, before, before.model_copy(update=changes), inventory, unbuilt=unbuilt)
    assert result.manifest, result.findings
    return Parsed(result.manifest)
