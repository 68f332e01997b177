"""Manifests for tests that build clusters."""

import base64

import yaml

NAME = "demo.k8s.local"
KEY = (
    "ssh-ed25519 "
    + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(range(32))).decode()
)
PUBLIC = [{"name": "a", "zone": "us-east-1a", "type": "Public", "cidr": "172.20.32.0/19"}]
PRIVATE = [
    {"name": "a", "zone": "us-east-1a", "type": "Private", "cidr": "172.20.32.0/19"},
    {"name": "utility-a", "zone": "us-east-1a", "type": "Utility", "cidr": "172.20.0.0/22"},
]
BASTION = {"bastions": {"role": "Bastion", "subnets": ["utility-a"]}}


def design(name=NAME, groups=None, nodes=None, annotations=None, key=KEY, **spec):
    """One control-plane node and one worker. A value of None removes a field, or a group."""
    spec = {
        "kubernetesVersion": "1.34.1",
        "configBase": f"s3://state/{name}",
        "networkCIDR": "172.20.0.0/16",
        "subnets": PUBLIC,
        "api": {"loadBalancer": {"type": "Public"}},
        "kubernetesApiAccess": ["198.51.100.0/24"],
        "sshAccess": ["198.51.100.0/24"],
        "networking": {"cilium": {}},
        "etcdClusters": [{"name": "main", "etcdMembers": [{"name": "a", "instanceGroup": "cp"}]}],
    } | spec
    groups = {
        "cp": {"role": "Master", "subnets": ["a"]},
        "nodes": {"role": "Node", "subnets": ["a"], "minSize": 1, "maxSize": 2} | (nodes or {}),
    } | (groups or {})
    documents = [("Cluster", {"name": name, "annotations": annotations or {}}, spec)]
    documents += [
        ("InstanceGroup", {"name": group}, {"machineType": "t3.medium", **fields})
        for group, fields in groups.items()
        if fields
    ]
    documents += [("SSHCredential", {"name": "admin"}, {"publicKey": key})] if key else []
    return yaml.safe_dump_all(
        {
            "apiVersion": "kops.k8s.io/v1alpha2",
            "kind": kind,
            "metadata": metadata,
            "spec": {field: value for field, value in fields.items() if value is not None},
        }
        for kind, metadata, fields in documents
    )


def in_company_vpc(ids, name=NAME, **more):
    subnets = [
        {"name": "a", "zone": "us-east-1a", "type": "Private", "id": ids["inner"]},
        {"name": "utility-a", "zone": "us-east-1a", "type": "Utility", "id": ids["outer"]},
    ]
    shared = {"networkID": ids["vpc"], "networkCIDR": "10.8.0.0/16", "subnets": subnets}
    return design(name, **shared | more)


def private_zone(aws, vpc_id=None):
    """example.com, for the given VPC or for one that is made for it."""
    vpc_id = vpc_id or aws.ec2.create_vpc(CidrBlock="10.99.0.0/16")["Vpc"]["VpcId"]
    reply = aws.route53.create_hosted_zone(
        Name="example.com",
        CallerReference=vpc_id,
        HostedZoneConfig={"PrivateZone": True},
        VPC={"VPCRegion": "us-east-1", "VPCId": vpc_id},
    )
    return reply["HostedZone"]["Id"].rpartition("/")[2]


def with_every_kind(aws, egress=None, **edits):
    """A private dual-stack cluster that needs each kind that a cluster in its own VPC can have."""
    statement = '[{"Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource": "*"}]'
    if not aws.route53.list_hosted_zones()["HostedZones"]:
        private_zone(aws)
        document = f'{{"Version": "2012-10-17", "Statement": {statement}}}'
        aws.iam.create_policy(PolicyName="audit", PolicyDocument=document)
    inner = PRIVATE[0] | {"type": "DualStack", "ipv6CIDR": "/64#1"}
    fields = {
        "subnets": [
            inner | ({"egress": egress} if egress else {}),
            PRIVATE[1] | {"ipv6CIDR": "/64#2"},
        ],
        "nonMasqueradeCIDR": "::/0",
        "networking": {"calico": {}},
        "topology": {"dns": {"type": "Private"}},
        "additionalPolicies": {"node": statement},
        "externalPolicies": {"node": ["arn:aws:iam::123456789012:policy/audit"]},
        "serviceAccountIssuerDiscovery": {
            "discoveryStore": "s3://state/oidc/demo.example.com",
            "enableAWSOIDCProvider": True,
        },
        "nodes": {"suspendProcesses": ["AZRebalance"], "warmPool": {"maxSize": 1}},
        "nodeTerminationHandler": {
            "enableSpotInterruptionDraining": False,
            "enableScheduledEventDraining": False,
        },
    }
    return design("demo.example.com", **fields | edits)
