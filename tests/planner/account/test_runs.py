"""Approval, one writer, and faults in mid-run."""

import json
import threading
from collections import Counter
from contextlib import suppress

import pytest

from planner import api
from planner.aws import lease
from planner.aws.errors import AwsError
from planner.aws.reader import Reader
from planner.aws.store import Store
from planner.aws.writer import Writer
from tests.planner.account.designs import NAME, PRIVATE, design, with_every_kind
from tests.planner.emulated import REGION, changed


def kinds_of(everything):
    return Counter(kind for kind, _ in everything)


def test_lost_replies_create_nothing_twice(aws):
    text = with_every_kind(aws)
    before, lost = aws.everything(), set()

    def lose_each_first_reply(service, operation, send):
        reply = send()
        # moto fails on a repeat of these two, where AWS says that there is nothing to do.
        botched = operation in ("remove_role_from_instance_profile", "disassociate_vpc_cidr_block")
        if operation not in lost and not botched:
            lost.add(operation)
            raise AwsError("InternalError", "lost", maybe_done=True)
        return reply

    aws.intercept = lose_each_first_reply
    aws.apply(text)
    made = kinds_of(aws.everything()) - kinds_of(before)
    assert [
        made[kind]
        for kind in ("vpcs", "dhcp_options", "internet_gateways", "addresses", "nat_gateways")
    ] == [1] * 5
    aws.destroy(text)
    assert aws.everything() == before


def test_a_stale_plan_writes_nothing(aws):
    aws.given(design())
    text = design(nodes={"maxSize": 4})
    approved = aws.plan(text)
    aws.autoscaling.set_desired_capacity(AutoScalingGroupName=f"nodes.{NAME}", DesiredCapacity=2)
    assert aws.plan(text).digest == approved.digest
    aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=f"nodes.{NAME}", MinSize=2)
    aws.calls.clear()
    for resume in (False, True):
        outcome = aws.run(text, approved=approved, resume=resume)
        assert (outcome.state, aws.writes) == ("stale", [])
        assert "min_size" in outcome.moved[0]


def test_a_final_error_fails_at_once_and_stops_only_what_depends_on_it(aws):
    def quota(service, operation, send):
        if operation == "allocate_address":
            raise AwsError("AddressLimitExceeded", "Too many.", "ec2:AllocateAddress", "request-1")
        return send()

    aws.intercept = quota
    outcome = aws.run(design(subnets=PRIVATE))
    (failed,) = (step for step in outcome.steps if step.state == "failed")
    assert (outcome.state, failed.failure.cause, failed.failure.request_id) == (
        "failed",
        "quota",
        "request-1",
    )
    assert aws.calls.count(("ec2", "allocate_address")) == 1
    aws.intercept = None
    left = {address.partition("/")[0] for _, address in changed(aws.plan(design(subnets=PRIVATE)))}
    assert left == {"ElasticIp", "NatGateway", "Route", "AutoscalingGroup"}


def test_a_second_run_waits_and_then_finds_nothing_to_do(aws, monkeypatch):
    monkeypatch.setattr(lease, "MAX_WAIT", 0)
    rivals, events = [], []
    outcome = aws.run(
        design(),
        on_plan=lambda _: rivals.append(aws.run(design())),
        on_step=events.append,
        should_stop=lambda: len(events) > 3,
    )
    assert ([rival.state for rival in rivals], outcome.state) == (["busy"], "stopped")
    assert {step.state for step in outcome.steps} == {"done"}

    monkeypatch.setattr(lease, "MAX_WAIT", 60)
    monkeypatch.setattr(lease, "POLL", 0.1)
    outcomes = []
    racers = [threading.Thread(target=lambda: outcomes.append(aws.run(design()))) for _ in range(2)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert sorted((o.state, bool(o.steps)) for o in outcomes) == [("done", False), ("done", True)]


def test_a_run_says_whose_lease_it_waits_for_and_when_that_is_over(aws, monkeypatch):
    monkeypatch.setattr(lease, "POLL", 0)
    place, holders = {"Bucket": "state", "Key": f"{NAME}/sheerplan/lease.json"}, []
    aws.s3.put_object(**place, Body=b'{"holder": "dead", "token": "x"}')

    def release(holder):
        holders.append(holder)
        aws.s3.delete_object(**place)

    aws.run(design(), on_wait=release, should_stop=lambda: len(holders) > 1)
    assert holders == ["dead", ""]


def test_a_dead_runs_lease_expires(aws, monkeypatch):
    monkeypatch.setattr(lease.Lease, "check", lambda _: None)
    monkeypatch.setattr(lease, "LIFETIME", 1)
    body = b'{"holder": "dead", "token": "x"}'
    aws.s3.put_object(Bucket="state", Key=f"{NAME}/sheerplan/lease.json", Body=body)
    assert aws.run(design(), should_stop=lambda: bool(aws.writes)).state == "stopped"
    assert (
        b"dead"
        not in aws.s3.get_object(Bucket="state", Key=f"{NAME}/sheerplan/lease.json")["Body"].read()
    )


def test_a_renewal_counts_only_once_it_is_written_and_a_release_is_never_skipped(aws):
    ours, theirs = (
        lease.Lease(Reader(aws.access, REGION), Store("state", "sheerplan/")) for _ in range(2)
    )
    assert ours.take(ours.read())

    def lose_the_reply(service, operation, send):
        aws.intercept = None
        send()
        raise AwsError("InternalError", "lost", maybe_done=True)

    with ours.held():
        stale = ours._etag
        aws.intercept = lose_the_reply
        assert ours.take(ours.read())
        assert not theirs.take(lease.LeaseState(stale))
        ours._etag = stale  # as after a renewal that got no answer at all
    assert theirs.read().holder == ""


def test_a_run_that_slept_past_its_lease_stops_and_says_so(aws, monkeypatch):
    def sleep_an_hour(_plan):
        steady, wall = lease._clocks()
        monkeypatch.setattr(lease, "_clocks", lambda: (steady, wall + 3600))

    outcome = aws.run(design(), on_plan=sleep_an_hour)
    assert (outcome.state, [f.code for f in outcome.plan.errors]) == ("failed", ["lease-lost"])
    assert {service for service, _ in aws.writes} == {"s3"}


@pytest.mark.parametrize(
    ("code", "message", "calls"),
    [
        ("ValidationError", "The subnet ID 'subnet-0000000b' does not exist", 2),
        ("ValidationError", "The subnet ID 'subnet-0000000a' does not exist", 1),
        ("ValidationError", "Denied to assume role /AWSServiceRoleForAutoScaling.", 2),
        ("OperationAborted", "A conflicting conditional operation is in progress.", 2),
    ],
)
def test_only_what_can_succeed_is_retried(aws, code, message, calls):
    def refuse_once(service, operation, send):
        if len(aws.calls) == 1:
            raise AwsError(code, message, "autoscaling:UpdateAutoScalingGroup")
        return {}

    aws.intercept = refuse_once
    writer = Writer(Reader(aws.access, REGION), {"subnet-0000000b", "nodes"}, threading.Event())
    with suppress(AwsError):
        writer.write(
            "autoscaling",
            "update_auto_scaling_group",
            AutoScalingGroupName="nodes",
            VPCZoneIdentifier="subnet-0000000a,subnet-0000000b",
        )
    assert len(aws.calls) == calls


def test_a_role_with_no_credentials_to_assume_it_is_an_error_with_a_fix(aws, monkeypatch):
    monkeypatch.setattr("botocore.session.Session.get_credentials", lambda _: None)
    access = api.Access(sandbox_url=aws.url, role_arn="arn:aws:iam::1:role/sheerplan")
    with pytest.raises(AwsError) as raised:
        api.identify(access)
    assert "credentials are missing" in raised.value.failure.fix


def test_credentials_of_another_account_are_refused(aws):
    role = "arn:aws:iam::111122223333:role/sheerplan-read"
    assert (
        api.identify(api.Access(sandbox_url=aws.url, role_arn=role, external_id="secret"))
        == "111122223333"
    )
    with pytest.raises(AwsError, match="belong to account 123456789012"):
        api.identify(api.Access(sandbox_url=aws.url, account="111122223333"))


def test_the_default_bucket_is_announced_before_it_is_created_and_a_stop_prevents_that(aws):
    text, writes_by_then = design(configBase=None), []
    outcome = aws.run(
        text, on_plan=lambda _: writes_by_then.append(aws.writes), should_stop=lambda: True
    )
    assert (outcome.state, writes_by_then, aws.writes) == ("stopped", [[]], [])


def test_the_lease_is_given_up_in_time_while_the_caller_is_held_up(aws, monkeypatch):
    monkeypatch.setattr(lease, "POLL", 0.01)
    ours = lease.Lease(Reader(aws.access, REGION), Store("state", "sheerplan/"))
    assert ours.take(ours.read())
    with ours.held():
        monkeypatch.setattr(lease, "LIFETIME", 0)
        assert ours.lost.wait(60)


def test_claims_that_a_dead_run_left_are_dropped_though_nothing_else_is_to_do(aws):
    aws.given(design())
    where = {"Bucket": "state", "Key": f"{NAME}/sheerplan/claims.json"}
    record = json.load(aws.s3.get_object(**where)["Body"])
    stale = record | {"claims": [*record["claims"], f"Route/192.0.2.0/24 in {NAME}"]}
    aws.s3.put_object(**where, Body=json.dumps(stale))
    assert aws.run(design()).state == "done"
    assert json.load(aws.s3.get_object(**where)["Body"]) == record
