"""Failed launches in health checks, rolling updates and the command line."""

import json

import pytest

from planner.aws import timeouts
from planner.aws.errors import AwsError
from planner.cli import main
from tests.planner.emulated import CAPACITY, KMS, QUOTA
from tests.planner.operations.conftest import failure, small

NODES = "nodes.demo.k8s.local"


def deny(cluster, denied):
    react = cluster.aws.intercept

    def intercept(service, operation, send):
        if operation == denied:
            raise AwsError("AccessDenied", "no", f"{service}:{operation}")
        return react(service, operation, send)

    cluster.aws.intercept = intercept


def test_health_names_the_cause_also_while_the_api_is_unreachable(boot):
    cluster = boot(small())
    cluster.aws.fail_launches(QUOTA)
    cluster.aws.autoscaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=2)

    (problem,) = cluster.health().problems
    assert f"{NODES} has 1 of 2 instances" in problem
    assert "vCPU limit" in problem
    assert "Service Quotas" in problem

    cluster.close()
    health = cluster.health()
    assert (health.state, health.problems) == ("unhealthy", (problem,))
    assert "Connection refused" in health.reason

    deny(cluster, "describe_scaling_activities")
    health = cluster.health()
    assert (health.state, health.findings) == ("not checked", ())
    assert "fail to launch wasn't checked" in health.warnings[0]


def test_a_worker_keeps_serving_when_its_replacement_fails_to_launch(boot):
    cluster = boot(small())
    cluster.aws.fail_launches(CAPACITY)

    failed = failure(cluster.run(force=True, groups=("nodes",)))

    assert (failed.code, failed.cause) == ("LaunchFailed", "capacity")
    assert (cluster.did("cordon"), cluster.did("terminated")) == ([], [])
    cluster.aws.allow_launches()
    cluster.tick()
    assert cluster.run().state == "done"
    assert len(cluster.did("terminated")) == 1


def test_a_control_plane_that_fails_to_launch_is_named_though_the_api_is_down(boot):
    cluster = boot(small())
    cluster.aws.fail_launches(KMS)
    react = cluster.aws.intercept

    def api_goes_with_its_instance(service, operation, send):
        if operation == "describe_scaling_activities" and cluster.did("terminated"):
            cluster.close()
        return react(service, operation, send)

    cluster.aws.intercept = api_goes_with_its_instance
    failed = failure(cluster.run(force=True))
    assert "InvalidKMSKey" in failed.message
    assert len(cluster.did("terminated")) == 1


def test_an_earlier_failure_of_a_full_group_is_ignored(boot, monkeypatch):
    monkeypatch.setattr(timeouts, "LAUNCH_RETRY", 0)
    cluster = boot(small())
    scaling = cluster.aws.autoscaling
    cluster.aws.fail_launches(QUOTA)
    scaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=2)
    scaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=1)
    cluster.aws.allow_launches()
    react, slow_reads = cluster.aws.intercept, iter(range(8))
    old = scaling.describe_scaling_activities(AutoScalingGroupName=NODES)

    def slow_to_launch(service, operation, send):
        if operation == "describe_scaling_activities":
            return old
        reply = react(service, operation, send)
        detached = ("autoscaling", "detach_instances") in cluster.aws.calls
        if operation == "describe_auto_scaling_groups" and detached and next(slow_reads, 9) < 9:
            for group in reply["AutoScalingGroups"]:
                if group["AutoScalingGroupName"] == NODES:
                    group["Instances"] = []
        return reply

    cluster.aws.intercept = slow_to_launch
    assert cluster.health().state == "healthy"
    assert cluster.run(force=True, groups=("nodes",)).state == "done"


def test_no_instance_is_touched_if_a_dry_run_refuses_any_launch_template(boot):
    cluster = boot(small())
    ec2 = cluster.aws.ec2
    data = {"ImageId": "ami-0123456789abcdef0", "InstanceType": "t3.medium"}
    ec2.create_launch_template_version(LaunchTemplateName=NODES, LaunchTemplateData=data)
    cluster.aws.calls.clear()

    failed = failure(cluster.run(force=True))

    assert failed.code == "InvalidAMIID.NotFound"
    assert "launch template of nodes" in failed.message
    assert {name for service, name in cluster.aws.writes if service != "s3"} == {"run_instances"}
    assert (cluster.did("cordon"), len(cluster.aws.instances())) == ([], 2)


@pytest.mark.parametrize("denied", ["run_instances", "describe_scaling_activities"])
def test_a_rolling_update_goes_on_with_a_warning_if_a_check_is_denied(boot, denied):
    cluster = boot(small())
    deny(cluster, denied)

    outcome = cluster.run(force=True, groups=("nodes",))

    (warning,) = (f for f in outcome.plan.findings if f.code == "launch-not-checked")
    assert (outcome.state, warning.severity) == ("done", "warning")
    assert denied in warning.fix


def test_the_command_line_exits_with_the_cause(emulated, tmp_path, capsys):
    emulated.given(small())
    emulated.fail_launches(QUOTA)
    (file := tmp_path / "cluster.yaml").write_text(small(nodes={"minSize": 2}))

    assert main(["apply", str(file), "--yes", "--json"]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert [s["failure"]["cause"] for s in printed["steps"] if s["failure"]] == ["quota"]
    (error,) = (f for f in printed["findings"] if f["severity"] == "error")
    assert (error["code"], error["document"]) == ("step-failed", "InstanceGroup/nodes")

    assert main(["apply", str(file), "--yes"]) == 1  # nothing is left to change
    text = capsys.readouterr().out
    assert "vCPU limit" in text
