"""A run that dies after any write is finished by the next, under the same approval."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter

import pytest

from planner.aws import lease
from planner.aws.reader import tag_list
from planner.aws.writer import Writer
from planner.boot.node import codec
from planner.boot.node.records import MEMBERS, Member
from planner.engine.steps import ApplyContext
from planner.kinds import KINDS
from tests.planner.account.designs import (
    PRIVATE,
    design,
    in_company_vpc,
    with_every_kind,
)
from tests.planner.emulated import REGION

pytestmark = pytest.mark.exhaustive
NAME = "demo.example.com"
OWNED = {f"kubernetes.io/cluster/{NAME}": "owned"}


class Killed(BaseException):
    pass


class Reaper:
    """Kills a run at its first write that no run has died at yet, and lets nothing more out.

    A write is known by its step, operation and parameters; the lease's, by what it is for.
    """

    def __init__(self, aws, monkeypatch):
        self.aws, self.lock, self.steps = aws, threading.Lock(), {}
        self.died_at = set()  # (kind, operation), over all runs
        write = Writer.write
        monkeypatch.setattr(
            Writer, "write", lambda *args, **params: self._write(write, args, params)
        )
        for verb in ("put", "delete"):
            monkeypatch.setattr(ApplyContext, verb, self._noting(getattr(ApplyContext, verb)))
        monkeypatch.setattr(lease, "LIFETIME", 0)  # a dead run's lease expires at once
        monkeypatch.setattr(lease.Lease, "check", lambda _: None)

    def finish(self, text, destroy=False, *, spared=None):
        """With `spared`, a set of (kind, operation), it dies only once at each other such pair."""
        approved = self.aws.plan(text, destroy=destroy)
        assert approved.changes
        assert not approved.errors, str(approved.errors)
        self.spared, self.sent = spared, Counter()
        self.allowed = {item.address for item in approved.changes}
        outcome = None
        while outcome is None:
            self.dead = False
            try:
                outcome = self.aws.run(text, destroy=destroy, approved=approved, resume=True)
            except Killed:
                continue
        failures = [step.failure for step in outcome.steps if step.failure]
        assert outcome.state == "done", str([*outcome.moved, *outcome.plan.errors, *failures])
        again = self.aws.plan(text, destroy=destroy)
        assert (again.changes, again.errors) == ((), ())
        repeated = {write[:3] for write, count in self.sent.items() if count > 1}
        assert {write for write in repeated if write[0] != "s3"} == set()
        return approved

    def _noting(self, carry_out):
        def noted(apply_ctx, writer, change):
            self.steps[writer] = change.address
            return carry_out(apply_ctx, writer, change)

        return noted

    def _write(self, write, args, params):
        writer, service, operation = args
        address, which = self.steps.get(writer), params.get("Key") or repr(params)
        assert address is None or address in self.allowed
        if address is None and which.endswith("lease.json"):
            taking = "Body" in params and json.loads(params["Body"])["holder"]
            address = "Lease"
            which = "take" if taking else "release"
        elif address is None:
            address, which = "Records", params["Body"]
        known_as, kind = (service, address, operation, which), address.partition("/")[0]
        with self.lock:
            if self.dead:
                raise Killed
            reply = write(*args, **params)
            self.sent[known_as] += 1
            spared = kind != "Lease" and (kind, operation) in (self.spared or ())
            if self.sent[known_as] == 1 and not spared:
                self.dead = True
                self.died_at.add((kind, operation))
                if self.spared is not None:
                    self.spared.add((kind, operation))
                raise Killed
        return reply


def leave_what_controllers_make(aws):
    subnet = aws.named("subnets", f"utility-a.{NAME}")["SubnetId"]
    group = aws.ec2.create_security_group(
        GroupName="k8s-elb-a1",
        Description="web",
        VpcId=aws.named("vpcs", NAME)["VpcId"],
        TagSpecifications=[{"ResourceType": "security-group", "Tags": tag_list(OWNED)}],
    )["GroupId"]
    listener = {"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 30080}
    service = tag_list(OWNED | {"kubernetes.io/service-name": "shop/web"})
    aws.elb.create_load_balancer(
        LoadBalancerName="a1",
        Listeners=[listener],
        Subnets=[subnet],
        SecurityGroups=[group],
        Tags=service,
    )
    cni = tag_list(
        {"cluster.k8s.amazonaws.com/name": NAME, "node.k8s.amazonaws.com/instance_id": "i-1"}
    )
    aws.ec2.create_network_interface(
        SubnetId=subnet, TagSpecifications=[{"ResourceType": "network-interface", "Tags": cni}]
    )
    karpenter = tag_list(OWNED | {"karpenter.sh/nodepool": "default"})
    aws.ec2.run_instances(
        ImageId=aws.ec2.describe_images()["Images"][0]["ImageId"],
        MinCount=1,
        MaxCount=1,
        SubnetId=subnet,
        TagSpecifications=[{"ResourceType": "instance", "Tags": karpenter}],
    )


def build_edit_and_destroy_every_kind(aws, reaper):
    text = with_every_kind(aws)
    address = aws.ec2.allocate_address(Domain="vpc")["AllocationId"]
    before = aws.everything()
    reaper.finish(text)
    member = {"name": "a", "instanceGroup": "cp", "volumeSize": 30}
    text = with_every_kind(
        aws,
        egress=address,
        api={"loadBalancer": {"type": "Internal"}},
        sshAccess=["203.0.113.0/24"],
        cloudLabels={"team": "shop"},
        encryptionConfig=True,
        etcdClusters=[{"name": "main", "etcdMembers": [member]}],
        additionalPolicies=None,
        nodes={"machineType": "t3.large", "maxSize": 3},
    )
    edit = reaper.finish(text, spared=set())
    assert {item.action for item in edit.changes} == {"update", "replace", "delete"}
    leave_what_controllers_make(aws)
    reaper.finish(text, destroy=True)
    assert aws.everything() == before


def build_and_destroy_the_other_kinds(aws, reaper):
    """In another's VPC, with the default bucket, and with no load balancer."""
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="z")["HostedZone"]
    ids = aws.company_vpc()
    before = aws.everything()
    text = in_company_vpc(ids, NAME, configBase=None, api={"dns": {}})
    reaper.finish(text, spared=set(reaper.died_at))
    # As a control-plane instance does: it reports its address, and then writes the record.
    bucket = f"sheerplan-123456789012-{REGION}"
    member = Member(name="a", instance="i-1", address="10.8.16.9", version="1.34.1")
    key = f"{NAME}/sheerplan/{MEMBERS}a"
    aws.s3.put_object(Bucket=bucket, Key=key, Body=codec.encode(member))
    leaders = {"Name": f"api.{NAME}.", "Type": "A", "TTL": 60}
    leaders["ResourceRecords"] = [{"Value": "10.8.16.9"}]
    aws.route53.change_resource_record_sets(
        HostedZoneId=zone["Id"],
        ChangeBatch={"Changes": [{"Action": "CREATE", "ResourceRecordSet": leaders}]},
    )
    reaper.finish(text, destroy=True, spared=set(reaper.died_at))
    after = aws.everything()
    assert after.keys() == before.keys()
    assert not any(OWNED.keys() & tags.keys() for (what, _), (tags, _) in subnets_in(after))
    assert aws.s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 0


def subnets_in(everything):
    return [(key, value) for key, value in everything.items() if key[0] == "subnets"]


def test_a_run_killed_after_each_write_is_finished_under_its_approval(aws, monkeypatch):
    reaper = Reaper(aws, monkeypatch)
    build_edit_and_destroy_every_kind(aws, reaper)
    aws.reset()
    build_and_destroy_the_other_kinds(aws, reaper)

    killed = {kind for kind, _ in reaper.died_at}
    only_read = {"Members", "VpcLink", "VpnGateway", "NetworkAcl"}
    only_read |= {"TransitGatewayAttachment", "EndpointService"}
    assert killed == {kind.stored_name for kind in KINDS} - only_read | {"Lease"}
    assert {kind.stored_name for kind in KINDS if not kind.writes} == only_read


@pytest.mark.parametrize(
    ("command", "fatal"), [("apply", "CreateVpc"), ("destroy", "DeleteNatGateway")]
)
def test_the_command_survives_a_real_sigkill(aws, monkeypatch, tmp_path, command, fatal):
    text, before = design(subnets=PRIVATE), aws.everything()
    if command == "destroy":
        aws.given(text)
    approved = aws.plan(text, destroy=command == "destroy")
    (file := tmp_path / "cluster.yaml").write_text(text)
    keys = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}
    env = os.environ | keys | {"AWS_ENDPOINT_URL": aws.url}

    with subprocess.Popen(
        [sys.executable, "-m", "planner", command, file, "--yes"],
        env=env,
        stdout=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None and fatal not in operations_so_far(aws):
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    held = aws.s3.get_object(Bucket="state", Key="demo.k8s.local/sheerplan/lease.json")
    assert json.load(held["Body"])["holder"]

    monkeypatch.setattr(lease, "LIFETIME", 3)
    monkeypatch.setattr(lease.Lease, "check", lambda _: None)
    rest = aws.apply(text, destroy=command == "destroy", approved=approved, resume=True)
    assert 0 < len(rest.changes) < len(approved.changes)
    if command == "apply":
        assert operations_so_far(aws).count(fatal) == 1
        aws.destroy(text)
    assert aws.everything() == before


def operations_so_far(aws):
    with urllib.request.urlopen(f"{aws.url}/strict/calls") as reply:
        return [call["operation"] for call in json.load(reply)]
