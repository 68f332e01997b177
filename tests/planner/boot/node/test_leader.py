import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from planner.boot.node import addons, backups, leader
from planner.boot.node.host import Trouble
from planner.boot.node.progress import now
from planner.boot.node.records import BACKUP_REQUEST, BACKUPS, JOIN, Backup, BackupRequest, Join
from planner.boot.node.settings import SHARED, Addon, Chart, DnsName, Shared
from tests.planner.boot.node.stubs import announce, status
from tests.planner.emulated import IMAGE


@pytest.fixture
def node(node, aws):
    """Its API remembers the ledger, and has whichever token is asked for."""

    def ledger(_):
        entries = [json.loads(text).get("data", {}) for text in node.host.fed]
        return json.dumps({"data": {k: v for entry in entries for k, v in entry.items()}})

    node.host.answers |= {"get configmap": ledger, "get secret": '{"kind": "Secret"}'}
    aws.s3.put_object(Bucket="state", Key="demo/sheerplan/pki/ca.crt", Body=b"CA")
    announce(node, "a")
    return node


def token(node):
    leader.publish_token(node)
    return node.store.get(Join, JOIN)


def test_a_token_is_replaced_after_an_hour_or_when_the_cluster_has_lost_it(node):
    first = token(node)
    assert token(node) == first
    node.store.put(JOIN, replace(first, made=(now() - timedelta(minutes=61)).isoformat()))
    second = token(node)
    node.host.answers["get secret"] = ""
    third = token(node)
    assert len({first.token, second.token, third.token}) == 3
    made = json.loads(node.host.fed[-1])["stringData"]
    assert f"{made['token-id']}.{made['token-secret']}" == third.token
    assert not node.host.count(made["token-secret"])
    assert node.host.count("upload-config") == 1


def test_an_upgrade_is_announced_only_once_every_member_runs_it(node):
    node.store.put(SHARED, Shared(version="1.34.3"))
    for version, changes in (("1.33.10", 0), ("1.34.3", 1)):
        announce(node, "b", version=version)
        assert token(node).version == version
        addons.install(node)
        assert node.host.count("upload-config") == node.host.count("addon coredns") == changes


def test_an_add_on_that_fails_holds_up_no_other_and_is_tried_again(node):
    def share(values):
        chart = Chart(repository="https://example.com", name="chart", version="1", values=values)
        both = (Addon(name="first", chart=chart), Addon(name="second", objects=({"kind": "A"},)))
        node.store.put(SHARED, Shared(version="1.34.3", coredns=False, addons=both))
        addons.install(node)

    node.host.answers["helm upgrade"] = Trouble("another operation is in progress")
    share({})
    assert list(status(node).problems) == ["add-on first"]
    assert node.host.count("delete secret") == 1
    del node.host.answers["helm upgrade"]
    share({}), share({}), share({"on": "n"})
    assert status(node).problems == {}
    assert node.host.count("helm upgrade") == 3
    assert node.host.fed.count('{"kind": "A"}') == 1


def test_only_an_add_on_that_the_leader_installed_is_uninstalled_and_only_once(node):
    chart = Chart(repository="https://example.com", name="chart", version="1")
    shared = Shared(version="1.34.3", coredns=False)
    node.store.put(SHARED, replace(shared, addons=(Addon(name="ours", chart=chart),)))
    addons.install(node)
    node.store.put(SHARED, replace(shared, uninstall={"ours": (), "by-hand": ()}))
    addons.install(node), addons.install(node)
    assert (node.host.count("helm uninstall"), node.host.count("helm uninstall ours")) == (1, 1)


def test_labels_follow_the_manifest_and_leave_others_alone(node, aws):
    tags = {"kubernetes.io/cluster/demo.k8s.local": "owned", leader.GROUP_TAG: "nodes"}
    instance = aws.ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1)["Instances"][0]
    aws.tag(instance["InstanceId"], **tags)
    metadata = {"name": "n", "labels": {"old": "", "by-hand": ""}}
    metadata["annotations"] = {leader.OWN_LABELS: "old"}
    ours = {"metadata": metadata, "spec": {"providerID": f"aws:///z/{instance['InstanceId']}"}}
    stranger = {"metadata": {"name": "s"}, "spec": {"providerID": "aws:///z/i-0"}}
    node.host.answers["get nodes"] = json.dumps({"items": [stranger, ours]})
    node.store.put(SHARED, Shared(version="1.34.3", labels={"nodes": {"new": "1"}}))
    leader.label_nodes(node, {})
    (patch,) = (line.partition("--patch=")[2] for line in node.host.ran if "patch node" in line)
    assert json.loads(patch)["metadata"]["labels"] == {"old": None, "new": "1"}


def test_the_name_follows_the_members(node, aws):
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="a")["HostedZone"]
    name = DnsName(name="api.example.com", zone_id=zone["Id"], public=True)
    node.store.put(SHARED, Shared(version="1.34.3", dns=(name,)))
    sent = {}
    for address in ("203.0.113.1", "203.0.113.2"):
        announce(node, "b", public_address=address)
        leader.publish_addresses(node, sent)
        rows = aws.route53.list_resource_record_sets(HostedZoneId=zone["Id"])["ResourceRecordSets"]
        assert [r["ResourceRecords"] for r in rows if r["Type"] == "A"] == [[{"Value": address}]]


def test_backups_are_taken_when_due_or_asked_for_and_old_ones_go(node):
    node.host.answers["snapshot save"] = lambda command: Path(command[-1]).write_text("data")
    old = Backup(now() - timedelta(days=91)).key
    for key in (old, BACKUPS + "by-hand.db", BACKUP_REQUEST):
        node.store.put(key, BackupRequest(id="asked"))
    backups.tend(node)
    backups.tend(node)
    keys = set(node.store.list(BACKUPS))
    keys.remove(BACKUPS + "by-hand.db")
    assert {Backup.of(key).request for key in keys} == {None, "asked"}
    assert {node.store.read(key) for key in keys} == {b"data"}
    assert node.host.count("snapshot save") == 2


def test_backups_thin_out_with_age():
    end = datetime(2026, 6, 1, tzinfo=UTC)
    taken = {Backup(end - timedelta(minutes=15 * n)) for n in range(100 * 96)}
    asked = Backup(end - timedelta(days=30, minutes=1), "asked")
    kept = (taken | {asked}) - set(backups.expired([*taken, asked], end))
    assert kept == {
        asked,
        *(Backup(end - timedelta(minutes=15 * n)) for n in range(5)),
        *(Backup(end - timedelta(hours=n)) for n in range(7 * 24 + 1)),
        *(Backup(end - timedelta(days=n)) for n in range(91)),
    }
