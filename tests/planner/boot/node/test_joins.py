"""Who gets a kubelet's certificate. openssl is the real one."""

import base64
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from planner.boot.node import joins
from planner.boot.node.host import Host
from tests.planner.boot.node.stubs import announce
from tests.planner.emulated import IMAGE

OURS = {"kubernetes.io/cluster/demo.k8s.local": "owned"}
WORKER = {"k8s.io/role/node": "1"}


def launched(aws, tags):
    reply = aws.ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1)
    aws.tag(instance := reply["Instances"][0]["InstanceId"], **tags)
    return instance


def request(name, instance, group="system:nodes", by="system:bootstrap:abcdef"):
    subject = x509.Name.from_rfc4514_string(f"CN=system:node:{instance},O={group}")
    key = ec.generate_private_key(ec.SECP256R1())
    signed = (
        x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, hashes.SHA256())
    )
    text = base64.b64encode(signed.public_bytes(serialization.Encoding.PEM)).decode()
    return {"metadata": {"name": name}, "spec": {"username": by, "request": text}}


def test_only_a_running_worker_without_a_node_is_approved(node, aws):
    new, joined, stopped = (launched(aws, OURS | WORKER) for _ in range(3))
    aws.ec2.stop_instances(InstanceIds=[stopped])
    garbled = request("garbled", new)
    garbled["spec"]["request"] = "AAAA"
    requests = [
        garbled,
        request("joined", joined),
        request("stopped", stopped),
        request("member", launched(aws, OURS | {"k8s.io/role/control-plane": "1"})),
        request("of-another-cluster", launched(aws, WORKER)),
        request("administrator", new, group="system:masters"),
        request("by-a-pod", new, by="system:serviceaccount:shop:web"),
        request("denied", new) | {"status": {"conditions": [{"type": "Denied"}]}},
        request("new", new),
    ]
    node.host.answers |= {
        "get csr": json.dumps({"items": requests}),
        "get nodes": json.dumps({"items": [{"metadata": {"name": joined}}]}),
        "openssl": lambda command: Host().run(*command, stdin=node.host.fed[-1], allow=(1,)),
    }

    joins.approve(node)

    assert [line.split()[-1] for line in node.host.ran if " approve " in line] == ["new"]


@pytest.mark.parametrize(("service", "deletions"), [(1, 0), (2, 1)])
def test_kubeadm_approves_until_every_member_can(node, service, deletions):
    announce(node, "a", service=2)
    announce(node, "b", service=service)
    joins.end_automatic_approval(node)
    assert node.host.count(f"delete clusterrolebinding {joins.AUTOMATIC}") == deletions
