"""Who gets a kubelet's certificate for the join token, which every worker can read.

kubeadm would approve any name, a control-plane node's too.
"""

import base64
import re

from planner.boot.node import peers
from planner.boot.node.context import Node
from planner.boot.node.records import SERVICE
from planner.boot.node.settings import Json

AUTOMATIC = "kubeadm:node-autoapprove-bootstrap"
SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
_SUBJECT = re.compile(r"subject= ?CN=system:node:(i-[0-9a-f]+),O=system:nodes")


def end_automatic_approval(node: Node) -> None:
    """Not while an older service could become the leader: it approves nobody."""
    if all(member.service >= SERVICE for member in peers.members(node)):
        node.kubectl("delete", "clusterrolebinding", AUTOMATIC, "--ignore-not-found")


def approve(node: Node) -> None:
    """Only for a running worker of this cluster that has no Node. Other requests expire."""
    listed = node.look_up("csr", f"--field-selector=spec.signerName={SIGNER}") or {}
    pending = [
        request
        for request in listed.get("items", [])
        if request["spec"]["username"].startswith("system:bootstrap:")
        and not request.get("status", {}).get("conditions")
    ]
    if not pending:
        return
    nodes = {item["metadata"]["name"] for item in (node.look_up("nodes") or {}).get("items", [])}
    joining = _workers(node) - nodes
    for request in pending if joining else ():
        if _instance_named(node, request) in joining:
            node.kubectl("certificate", "approve", "--", request["metadata"]["name"])


def _instance_named(node: Node, request: Json) -> str | None:
    text = base64.b64decode(request["spec"]["request"]).decode(errors="replace")
    words = ("req", "-noout", "-subject", "-nameopt", "RFC2253")
    match = _SUBJECT.fullmatch(node.host.run("openssl", *words, stdin=text, allow=(1,)).strip())
    return match[1] if match else None


def _workers(node: Node) -> set[str]:
    wanted = {
        f"tag:kubernetes.io/cluster/{node.settings.cluster}": "owned",
        "tag:k8s.io/role/node": "1",
        "instance-state-name": "running",
    }
    filters = [{"Name": name, "Values": [value]} for name, value in wanted.items()]
    pages = node.client("ec2").get_paginator("describe_instances").paginate(Filters=filters)
    return set(pages.search("Reservations[].Instances[].InstanceId"))
