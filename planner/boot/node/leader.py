"""The jobs of whichever member leads etcd. Each is safe to run twice, or on two members at once."""

import json
import secrets
import string
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from planner.boot.node import addons, backups, etcd, joins, peers
from planner.boot.node.context import Node, oldest
from planner.boot.node.progress import now
from planner.boot.node.records import JOIN, STATUS, Join
from planner.boot.node.settings import PKI, SHARED, Json, Shared

NEW_TOKEN_AFTER, TOKEN_LIFE = timedelta(hours=1), timedelta(hours=24)
STATUS_LIFE = timedelta(days=7)
GROUP_TAG = "kops.k8s.io/instancegroup"
OWN_LABELS = "sheerplan/labels"  # an annotation, so that a label that left the manifest can go


def start_jobs(node: Node) -> None:
    def if_leading(name: str, job: Callable[[], None]) -> None:
        if etcd.is_leader():
            job()
        elif name == "add-ons":
            node.progress.forget(addons.JOB_PREFIX)

    jobs: dict[str, tuple[Callable[[], None], int]] = {
        "token": (partial(publish_token, node), 15),
        "joins": (partial(joins.approve, node), 5),
        "labels": (partial(label_nodes, node, {}), 10),
        "add-ons": (partial(addons.install, node), 30),
        "DNS": (partial(publish_addresses, node, {}), 15),
        "backup": (partial(backups.tend, node), 15),
        "old statuses": (partial(remove_old_statuses, node), 600),
    }
    for name, (job, seconds) in jobs.items():
        node.progress.repeat(name, partial(if_leading, name, job), partial(float, seconds))


def publish_token(node: Node) -> None:
    versions = {member.version for member in peers.members(node)}
    if versions == {node.settings.version}:
        addons.upload_configuration(node)
    joins.end_automatic_approval(node)
    join, version = node.store.find(Join, JOIN), oldest(*versions)
    if (
        join
        and join.version == version
        and now() - datetime.fromisoformat(join.made) < NEW_TOKEN_AFTER
        # A restore takes away the tokens that were made after its snapshot.
        and node.look_up("secret", f"bootstrap-token-{join.token[:6]}", "--namespace=kube-system")
    ):
        return
    name, secret = _random(6), _random(16)
    token = {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "bootstrap.kubernetes.io/token",
        "metadata": {"name": f"bootstrap-token-{name}", "namespace": "kube-system"},
        "stringData": {
            "token-id": name,
            "token-secret": secret,
            "expiration": (now() + TOKEN_LIFE).isoformat(),
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    }
    node.kubectl("create", "--filename=-", stdin=json.dumps(token))
    authority = node.store.read(PKI + "ca.crt").decode()
    made = now().isoformat()
    join = Join(token=f"{name}.{secret}", ca_certificate=authority, version=version, made=made)
    node.store.put(JOIN, join)


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))


def label_nodes(node: Node, groups: dict[str, str]) -> None:
    """A kubelet may not give itself role labels. `groups` remembers each instance's group."""
    labels = node.store.get(Shared, SHARED).labels
    listed = (node.look_up("nodes") or {}).get("items", [])
    nodes = {item["spec"].get("providerID", "").rpartition("/")[2]: item for item in listed}
    if nodes.keys() - groups.keys() - {""}:
        found = _groups(node)
        groups.clear()
        groups.update(found)
    for instance, item in nodes.items():
        wanted = labels.get(groups.get(instance, ""))
        if wanted is not None and (patch := _label_patch(item["metadata"], wanted)):
            name = item["metadata"]["name"]
            node.kubectl("patch", "node", name, "--type=merge", f"--patch={json.dumps(patch)}")


def _groups(node: Node) -> dict[str, str]:
    owned = {"Name": f"tag:kubernetes.io/cluster/{node.settings.cluster}", "Values": ["owned"]}
    pages = node.client("ec2").get_paginator("describe_instances").paginate(Filters=[owned])
    return {
        instance["InstanceId"]: tag["Value"]
        for instance in pages.search("Reservations[].Instances[]")
        for tag in instance.get("Tags", [])
        if tag["Key"] == GROUP_TAG
    }


def _label_patch(metadata: Json, wanted: dict[str, str]) -> Json | None:
    before, keys = metadata.get("annotations", {}).get(OWN_LABELS, ""), ",".join(sorted(wanted))
    if before == keys and wanted.items() <= metadata.get("labels", {}).items():
        return None
    labels = dict.fromkeys(filter(None, before.split(","))) | wanted
    return {"metadata": {"labels": labels, "annotations": {OWN_LABELS: keys}}}


def publish_addresses(node: Node, sent: dict[str, tuple[list[str], datetime]]) -> None:
    """Again each hour, in case another leader has written in between."""
    for name in node.store.get(Shared, SHARED).dns:
        known = (m.public_address if name.public else m.address for m in peers.members(node))
        addresses, key = sorted(set(filter(None, known))), f"{name.zone_id}/{name.name}"
        last, at = sent.get(key, ([], now()))
        if not addresses or (last == addresses and now() - at < timedelta(hours=1)):
            continue
        values = [{"Value": address} for address in addresses]
        record = {"Name": name.name, "Type": "A", "TTL": 60, "ResourceRecords": values}
        node.client("route53").change_resource_record_sets(
            HostedZoneId=name.zone_id,
            ChangeBatch={"Changes": [{"Action": "UPSERT", "ResourceRecordSet": record}]},
        )
        sent[key] = addresses, now()


def remove_old_statuses(node: Node) -> None:
    for key, written in node.store.list(STATUS).items():
        if now() - written > STATUS_LIFE:
            node.store.delete(key)
