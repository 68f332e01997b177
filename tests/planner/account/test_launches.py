"""An apply isn't done while AWS can't launch an instance group's instances."""

from datetime import UTC, datetime, timedelta

import pytest

from planner.aws import timeouts
from planner.aws.errors import AwsError
from planner.aws.launches import Launches
from tests.planner.account.designs import design
from tests.planner.emulated import CAPACITY, KMS, QUOTA

NODES = "nodes.demo.k8s.local"
TWO = design(nodes={"minSize": 2})
RENAMED = design(groups={"nodes": None, "workers": {"role": "Node", "subnets": ["a"]}})
ACTIVITIES = "describe_scaling_activities"
PROFILE = "Value (x) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile"


def failures(outcome):
    return {step.address: step.failure for step in outcome.steps if step.failure}


def of_launches(plan):
    return [(f.severity, f.code, f.document) for f in plan.findings if f.code.startswith("launch")]


def deny_activities(_service, operation, send):
    if operation == ACTIVITIES:
        raise AwsError("AccessDenied", "no", "autoscaling:DescribeScalingActivities")
    return send()


def allow_launches_at_read(aws, number):
    """As Auto Scaling does when one of its retries succeeds."""
    aws.calls.clear()

    def retry(_service, operation, send):
        reply = send()
        if operation == ACTIVITIES and aws.calls.count(("autoscaling", ACTIVITIES)) == number:
            aws.allow_launches()
        return reply

    aws.intercept = retry


def test_a_new_cluster_without_instances_fails_until_they_launch(aws):
    aws.fail_launches(QUOTA, "^nodes")
    outcome = aws.run(design())
    ((address, failure),) = failures(outcome).items()
    assert (outcome.state, address) == ("failed", f"AutoscalingGroup/{NODES}")
    assert (failure.cause, failure.code) == ("quota", "LaunchFailed")
    assert "has 0 of 1 instance, and" in failure.message
    assert "vCPU limit of 5" in failure.message
    assert "Service Quotas" in failure.fix

    plan = aws.plan(design())
    assert not plan.changes
    assert of_launches(plan) == [("warning", "launch-failed", "InstanceGroup/nodes")]
    aws.calls.clear()
    resumed = aws.run(design(), approved=outcome.plan, resume=True)
    assert (resumed.state, aws.writes) == ("failed", [])
    assert of_launches(resumed.plan) == [("error", "launch-failed", "InstanceGroup/nodes")]

    aws.allow_launches()
    resumed = aws.run(design(), approved=outcome.plan, resume=True)
    assert (resumed.state, of_launches(resumed.plan)) == ("done", [])


@pytest.mark.parametrize(
    ("message", "cause", "fix"),
    [(CAPACITY, "capacity", "another instance type"), (KMS, "permission", "key policy")],
    ids=["capacity", "kms"],
)
def test_raising_min_size_fails_with_the_cause(aws, message, cause, fix):
    aws.given(design())
    aws.fail_launches(message)
    (failure,) = failures(aws.run(TWO)).values()
    assert failure.cause == cause
    assert fix in failure.fix
    assert "has 1 of 2 instances" in failure.message


def test_the_old_instance_group_stays_until_the_new_one_has_instances(aws):
    aws.given(design())
    (old,) = aws.instances(NODES)
    aws.fail_launches(QUOTA)
    assert list(failures(aws.run(RENAMED))) == ["AutoscalingGroup/workers.demo.k8s.local"]

    again = aws.run(RENAMED)  # the new group exists now, so it has no step
    assert "workers.demo.k8s.local has 0 of" in failures(again)[f"AutoscalingGroup/{NODES}"].message
    assert [row["InstanceId"] for row in aws.instances(NODES)] == [old["InstanceId"]]

    aws.intercept = deny_activities
    assert list(failures(aws.run(RENAMED))) == [f"AutoscalingGroup/{NODES}"]

    aws.intercept = None
    aws.allow_launches()
    aws.apply(RENAMED)
    assert aws.instances(NODES) == []


def test_an_edit_that_fixes_the_launch_is_not_failed_by_the_earlier_attempt(aws, monkeypatch):
    aws.given(design())
    aws.fail_launches(CAPACITY)
    assert aws.run(TWO).state == "failed"
    monkeypatch.setattr(timeouts, "LAUNCH_RETRY", 0)
    monkeypatch.setattr(timeouts, "LAUNCH", 0.2)
    (error,) = aws.run(design(nodes={"minSize": 2, "machineType": "m5.large"})).plan.errors
    assert "hasn't tried again" in error.message

    monkeypatch.setattr(timeouts, "LAUNCH", 60)
    allow_launches_at_read(aws, 4)
    outcome = aws.run(design(nodes={"minSize": 2, "machineType": "t3.large"}))
    assert (outcome.state, of_launches(outcome.plan)) == ("done", [])


@pytest.mark.parametrize(("message", "retry"), [(PROFILE, 0), (CAPACITY, 60)], ids=["iam", "zone"])
def test_a_failure_that_a_retry_overcomes_fails_no_run(aws, monkeypatch, message, retry):
    aws.given(design())
    monkeypatch.setattr(timeouts, "LAUNCH_RETRY", retry)
    monkeypatch.setattr(timeouts, "LAUNCH", 60)
    aws.fail_launches(message)
    allow_launches_at_read(aws, 3)
    events = []
    outcome = aws.run(TWO, on_step=events.append)
    assert (outcome.state, of_launches(outcome.plan)) == ("done", [])
    assert "instances to launch" in [event.detail for event in events]
    assert len(aws.instances(NODES)) == 2


def test_instances_above_min_size_get_a_warning_and_fail_no_run(aws):
    aws.given(design())
    aws.fail_launches(QUOTA)
    aws.autoscaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=2)
    outcome = aws.run(design(nodes={"maxSize": 3}))
    assert outcome.state == "done"
    assert of_launches(outcome.plan) == [("warning", "launch-failed", "InstanceGroup/nodes")]


@pytest.mark.parametrize("launching", [True, False])
def test_a_role_that_may_not_read_the_activities_works_with_a_warning(aws, launching):
    aws.given(design())
    if not launching:
        aws.fail_launches(QUOTA)
    aws.intercept = deny_activities
    outcome = aws.run(TWO)
    (warning,) = (f for f in outcome.plan.findings if f.code == "launch-not-checked")
    assert (outcome.state, warning.severity) == ("done", "warning")
    assert "autoscaling:DescribeScalingActivities" in warning.fix
    assert ("has 1 of 2 instances" in warning.message) != launching
    assert bool(of_launches(aws.plan(TWO))) != launching


def test_only_a_group_that_needs_instances_is_waited_for(aws):
    aws.given(design())
    for text, reads in ((design(nodes={"maxSize": 3}), 0), (TWO, 1), (TWO, 0)):
        aws.calls.clear()
        assert aws.run(text).state == "done"
        assert aws.calls.count(("autoscaling", ACTIVITIES)) == reads


def test_the_wait_without_a_step_can_be_stopped(aws, monkeypatch):
    aws.given(design())
    aws.fail_launches(QUOTA)
    aws.run(TWO)
    monkeypatch.setattr(timeouts, "LAUNCH_RETRY", 60)
    plans = []
    assert aws.run(TWO, on_plan=plans.append, should_stop=lambda: bool(plans)).state == "stopped"


class History:
    """Stands in for a reader. Each activity is its age in seconds, status and message."""

    def __init__(self, activities):
        self.rows = [
            {
                "ActivityId": str(number),
                "Description": "Terminating" if "drain" in message else "Launching a new instance",
                "StartTime": datetime(2026, 1, 1, tzinfo=UTC) - timedelta(seconds=age),
                "StatusCode": status,
                "StatusMessage": message,
            }
            for number, (age, status, message) in enumerate(activities)
        ]

    def page(self, *_, **__):
        return {"Activities": self.rows}


@pytest.mark.parametrize(
    ("activities", "reason", "under_way"),
    [
        ([(0, "Successful", ""), (60, "Failed", "full")], "", False),
        ([(0, "Successful", ""), (1, "Failed", "full")], "full", False),
        ([(0, "PreInService", ""), (60, "Cancelled", "key")], "key", True),
        ([(0, "Failed", "drain"), (60, "Successful", "")], "", False),
        ([(0, "Failed", PROFILE), (60, "Failed", PROFILE)], "", True),
        ([(0, "Failed", PROFILE), (600, "Failed", PROFILE)], PROFILE, False),
    ],
)
def test_which_activities_mean_that_launches_fail(activities, reason, under_way):
    group = {"AutoScalingGroupName": NODES, "DesiredCapacity": 2}
    launches = Launches.read(History(activities), group)
    assert (launches.reason, launches.under_way) == (reason, under_way)
