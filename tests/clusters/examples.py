"""A small manifest and plans for it, written out so that tests of the dashboard need no AWS."""

import yaml

from planner import api

NAME = "shop.k8s.local"
MANIFEST = """\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: shop.k8s.local
spec:
  kubernetesVersion: 1.34.1
  networkCIDR: 10.0.0.0/16
  api:
    loadBalancer:
      type: Public
  kubernetesApiAccess:
  - 203.0.113.0/24
  sshAccess:
  - 203.0.113.0/24
  etcdClusters:
  - name: main
    etcdMembers:
    - name: a
      instanceGroup: control-plane
  subnets:
  - name: us-east-1a
    zone: us-east-1a
    type: Public
    cidr: 10.0.0.0/20
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: Master
  subnets:
  - us-east-1a
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  minSize: 2
  maxSize: 2  # for the sale
  subnets:
  - us-east-1a
"""
EDITED = MANIFEST.replace("maxSize: 2", "maxSize: 5")

VPC = api.Item(kind="Vpc", name=NAME, label="VPC", area="frame", values={"cidr": "10.0.0.0/16"})
SUBNET = api.Item(
    kind="Subnet",
    name=f"us-east-1a.{NAME}",
    label="Subnet",
    area="subnet",
    zone="us-east-1a",
    needs=(VPC.address,),
    values={"cidr": "10.0.0.0/20"},
)
GROUP = api.Item(
    kind="AutoscalingGroup",
    name=f"nodes.{NAME}",
    label="Autoscaling group",
    area="subnets",
    subnets=(SUBNET.address,),
    needs=(SUBNET.address,),
    values={"min_size": 2, "max_size": 2},
)
RULES = api.Item(
    kind="SecurityGroupRules", name=f"nodes.{NAME}", label="Security group rules", id="sg-0a1b2c3d"
)


def doing(action, item, **more):
    return item.model_copy(update={"action": action, **more})


CREATES = tuple(doing("create", item) for item in (VPC, SUBNET, GROUP))
DELETES = tuple(doing("delete", item) for item in (VPC, SUBNET, GROUP))
SCALE = doing(
    "update",
    GROUP,
    fields=(api.FieldChange(name="max_size", before=2, after=5),),
    values={"min_size": 2, "max_size": 5},
)
OPEN_SSH = doing(
    "update",
    RULES,
    fields=(
        api.FieldChange(
            name="ingress",
            shape="set",
            before=["tcp 22 from 203.0.113.0/24"],
            after=["tcp 22 from 198.51.100.0/24", "tcp 22 from 203.0.113.0/24"],
        ),
    ),
    risks=(api.Risk(topic="access", text="Opens port 22 to 198.51.100.0/24."),),
)


def error(concern="design", message="10.1.0.0/20 is outside the network."):
    return api.Finding(severity="error", code="x", message=message, fix="Fix it.", concern=concern)


def body(*changes, **fields):
    """A plan with these changes, and the cluster's other resources unchanged."""
    resources = {item.address: item for item in (VPC, SUBNET, GROUP, *changes)}
    subnet = api.PlannedSubnet(
        name="us-east-1a",
        zone="us-east-1a",
        type="Public",
        cidr=resources[SUBNET.address].values["cidr"],
        address=SUBNET.address,
    )
    group = api.Group(
        name="nodes",
        role="node",
        machine_type="t3.medium",
        min_size=2,
        max_size=2,
        subnets=("us-east-1a",),
    )
    usual = {
        "cluster": NAME,
        "account": "111111111111",
        "region": "us-east-1",
        "kubernetes_version": "1.34.1",
        "networks": ("10.0.0.0/16",),
        "subnets": (subnet,),
        "groups": (group,),
        "resources": tuple(resources.values()),
    }
    return api.Plan(**usual | fields)


def of_kops(*changes, stored=MANIFEST, findings=(), **fields):
    """A plan of a cluster that kops built, whose state store holds this manifest."""
    cluster, *groups = stored.split("---\n")
    files = {f"instancegroup/{yaml.safe_load(one)['metadata']['name']}": one for one in groups}
    state = api.KopsState(url=f"s3://state/{NAME}", files={"config": cluster} | files)
    findings = (error("ownership", "kops built it."), *findings)
    return body(*changes, observed=True, findings=findings, kops=state, **fields)
