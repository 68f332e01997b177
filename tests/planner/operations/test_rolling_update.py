import json
from fnmatch import fnmatchcase

import pytest

from planner import api
from planner.aws import lease
from planner.aws.errors import AwsError, iam_action
from planner.manifest.rolling_update import RollingUpdateLimits
from tests.planner.account.designs import NAME
from tests.planner.emulated import errors, sources
from tests.planner.iam_evaluation import actions_in
from tests.planner.operations.conftest import NO_WAITING, failure, small

BIGGER = {"machineType": "t3.large"}


def workers(count, **more):
    return {"minSize": count, "maxSize": count, **more}


def test_replaces_bastions_then_the_control_plane_then_workers_and_keeps_capacity(boot):
    bastion = {"bastions": {"role": "Bastion", "subnets": ["a"]}}
    cluster = boot(small("a", bastion, nodes=workers(2)))
    before = dict(cluster.running)
    cluster.aws.calls.clear()

    outcome = cluster.run(force=True)

    assert outcome.state == "done"
    order = [before[instance] for instance in cluster.did("terminated")]
    assert order == ["bastions", "cp-a", "nodes", "nodes"]
    assert (cluster.fewest["nodes"], cluster.most["nodes"], cluster.most["cp-a"]) == (2, 3, 1)
    nodes = [instance for instance in cluster.did("terminated") if before[instance] != "bastions"]
    assert cluster.did("evict") == [f"web-{node}" for node in nodes]
    for node in nodes:
        steps = [("cordon", node), ("evict", f"web-{node}"), ("terminated", node)]
        assert sorted(steps, key=cluster.log.index) == steps
    assert cluster.did("taint") == nodes[-1:]
    assert {step.state for step in outcome.steps} == {"done"}
    assert all(step.request_ids for step in outcome.steps)
    used = {iam_action(s, name.title().replace("_", "")) for s, name in cluster.aws.calls}
    allowed = {"sts:GetCallerIdentity", *actions_in(api.iam_policy(write=True))}
    assert [one for one in used if not any(fnmatchcase(one, form) for form in allowed)] == []


def test_tries_one_instance_and_then_goes_as_fast_as_the_manifest_allows(boot):
    limits = {"maxSurge": "25%", "maxUnavailable": 1}
    cluster = boot(small(nodes=workers(5), rollingUpdate=limits))
    cluster.change(small(nodes=workers(5, cloudLabels={"team": "shop"}), rollingUpdate=limits))
    assert cluster.plan().changes == ()  # tags alone are no reason
    cluster.change(small(nodes=workers(5, **BIGGER), rollingUpdate=limits))
    assert len(cluster.health().outdated) == 5
    events = []

    assert cluster.run(options={"on_step": events.append}).state == "done"

    assert "".join(e.state[0] for e in events if e.state != "waiting") == "rd" + "rrrddd" + "rd"
    assert (cluster.fewest["nodes"], cluster.most["nodes"]) == (4, 7)
    assert cluster.health().outdated == ()


@pytest.mark.parametrize(
    ("surge", "unavailable", "counts"),
    [("1", "0", (1, 0)), ("0", "0", (0, 1)), ("10%", "10%", (1, 0)), ("0%", "50%", (0, 2))],
)
def test_percentages_round_as_in_kops(surge, unavailable, counts):
    assert RollingUpdateLimits(surge, unavailable, True).counts(5) == counts


def test_stops_at_a_disruption_budget_names_it_and_resumes(boot):
    cluster = boot(small(nodes=workers(2)))
    first, second = cluster.ids("nodes")
    cluster.budgets[f"web-{first}"] = "web-budget"
    asked = {"groups": ("nodes",), "force": True}
    approved = cluster.plan(**asked)

    stopped = failure(cluster.run(**asked, options={"approved": approved, "timeouts": NO_WAITING}))

    assert stopped.code == "DisruptionBudget"
    assert (
        f"PodDisruptionBudget shop/web-budget blocks the eviction of pod shop/web-{first}"
        in stopped.message
    )
    assert cluster.did("terminated") == []
    (held,) = (node for node in cluster.health().nodes if node.detached)
    assert (held.instance, held.cordoned) == (first, True)

    cluster.budgets.clear()
    cluster.refusal = 429, {"message": "Too many requests"}  # not a budget: tried again
    assert cluster.run(**asked, options={"approved": approved}).state == "done"
    assert cluster.did("terminated") == [first, second]
    assert (len(cluster.ids("nodes")), cluster.most["nodes"]) == (2, 3)


def test_a_template_that_does_not_boot_costs_no_node_and_can_be_fixed(boot):
    cluster = boot(small(nodes=workers(2)))
    old = cluster.ids("nodes")
    cluster.change(small(nodes=workers(2, **BIGGER)))
    cluster.broken_groups.add("nodes")

    stopped = failure(cluster.run(options={"timeouts": NO_WAITING}))

    assert "has not joined the cluster. It reports: “join the cluster: no route”" in stopped.message
    assert cluster.did("cordon") == cluster.did("terminated") == []
    assert failure(cluster.run(options={"timeouts": NO_WAITING})).code == "TimedOut"
    assert cluster.did("cordon") == []

    cluster.broken_groups.clear()
    cluster.change(small(nodes=workers(2, machineType="m5.large")))
    assert cluster.run().state == "done"
    assert (cluster.fewest["nodes"], cluster.health().state) == (2, "healthy")
    assert not set(old) & set(cluster.ids("nodes"))


def test_a_control_plane_node_is_replaced_only_while_the_others_are_healthy(boot):
    cluster = boot(small("abc"))
    (sick,) = cluster.ids("cp-c")
    cluster.pods = [pod for pod in cluster.pods if pod["metadata"]["name"] != f"etcd-{sick}"]

    stopped = failure(cluster.run(groups=("cp-a",), force=True, options={"timeouts": NO_WAITING}))

    assert f"Node {sick} of cp-c has no etcd pod" in stopped.message
    assert cluster.did("terminated") == []
    assert cluster.run(groups=("cp-a", "cp-c"), force=True).state == "done"
    assert cluster.did("terminated")[0] == sick


def test_does_what_was_approved_and_no_more(boot):
    cluster = boot(small())
    aws, group = cluster.aws, f"nodes.{NAME}"
    asked = {"groups": ("nodes",), "force": True}
    approved, (old,) = cluster.plan(**asked), cluster.ids("nodes")
    aws.autoscaling.set_desired_capacity(AutoScalingGroupName=group, DesiredCapacity=2)
    cluster.tick()

    stop = {"approved": approved, "should_stop": lambda: bool(cluster.did("joined")[3:])}
    assert cluster.run(**asked, options=stop).state == "stopped"
    assert cluster.run(**asked, options={"approved": approved}).state == "done"
    assert cluster.did("terminated") == [old]

    approved, text = cluster.plan(**asked), cluster.text
    cluster.change(small(nodes=BIGGER))
    aws.calls.clear()
    assert cluster.run(text=text, **asked, options={"approved": approved}).state == "stale"
    cluster.put("lease.json", json.dumps({"holder": "someone", "token": "t"}).encode())
    assert cluster.run().state == "busy"
    assert aws.writes == []


def test_leaves_alone_what_is_not_ours_and_refuses_what_cannot_work(boot):
    cluster = boot(small(nodes=workers(2)))
    aws, (foreign, own) = cluster.aws, cluster.ids("nodes")
    aws.ec2.delete_tags(Resources=[foreign], Tags=[{"Key": "sheerplan/managed"}])

    plan = cluster.plan(groups=("nodes",), force=True)
    assert [item.id for item in plan.changes] == [own]
    assert [finding.code for finding in plan.findings] == ["instance-not-owned"]
    assert errors(cluster.plan(groups=("nodez",))) == [("unknown-group", "")]
    assert errors(cluster.plan(instances=("i-0",))) == [("unknown-instance", "")]
    wrong = cluster.plan(text=small(rollingUpdate={"maxSurge": "-1"}))
    assert errors(wrong) == [("invalid-value", "spec.rollingUpdate.maxSurge")]
    kept = small(nodes={"rollingUpdate": {"drainAndTerminate": False}})
    assert cluster.plan(text=kept, groups=("nodes",), force=True).changes == ()

    group = {"AutoScalingGroupName": f"nodes.{NAME}"}
    aws.autoscaling.suspend_processes(**group, ScalingProcesses=["Launch"])
    assert errors(cluster.plan(force=True)) == [("group-suspended", "spec.suspendProcesses")]

    tag = {"ResourceId": f"nodes.{NAME}", "ResourceType": "auto-scaling-group"}
    aws.autoscaling.delete_tags(Tags=[{"Key": "sheerplan/managed", **tag}])
    aws.calls.clear()
    outcome = cluster.run(force=True)
    assert (outcome.state, aws.writes) == ("blocked", [])
    assert "Another tool built" in outcome.plan.errors[0].message


def test_without_an_api_it_takes_cloud_only_which_the_sandbox_implies(boot):
    cluster = boot(small())
    cluster.readyz = 500, "[+]ping ok\n[-]etcd failed: reason withheld"
    (error,) = cluster.plan(force=True).errors
    assert (error.code, "not ready (etcd)" in error.message) == ("api-unreachable", True)
    cluster.users.clear()

    assert cluster.run(force=True, cloud_only=True).state == "done"
    operation = api.Operation(kind="rolling-update", force=True)
    assert api.operate(sources(cluster.text), operation, cluster.aws.access).state == "done"

    assert (len(cluster.did("terminated")), cluster.users) == (4, set())


def test_empties_the_warm_pool_first_and_writes_only_under_the_lease(boot):
    cluster = boot(small(nodes=workers(2)))
    serving, warm = cluster.ids("nodes")
    react, holders = cluster.aws.intercept, []

    def with_warm_pool(service, operation, send):  # moto's warm pools hold no instances
        if operation == "describe_warm_pool":
            row = {"InstanceId": warm, "AvailabilityZone": "us-east-1a"}
            return {"Instances": [row | {"LifecycleState": "Warmed:Stopped"}]}
        if operation.startswith(("detach", "terminate")):
            holders.append(json.loads(cluster.get("lease.json"))["holder"])
        reply = react(service, operation, send)
        for group in reply.get("AutoScalingGroups", []):
            if group["AutoScalingGroupName"] == f"nodes.{NAME}":
                group["WarmPoolConfiguration"] = {"MinSize": 1}
        return reply

    def lose_the_lease(event):
        if event.state == "done":
            patch.setattr(lease, "LIFETIME", 0)

    cluster.aws.intercept = with_warm_pool
    with pytest.MonkeyPatch.context() as patch:
        outcome = cluster.run(groups=("nodes",), force=True, options={"on_step": lose_the_lease})

    assert (outcome.state, "lease" in outcome.plan.errors[0].message) == ("failed", True)
    assert (cluster.did("terminated"), cluster.did("cordon"), holders) == (
        [warm],
        [],
        ["sheerplan"],
    )
    assert serving in cluster.ids("nodes")


def test_a_lost_reply_to_a_detach_or_a_terminate_fails_nothing(boot):
    cluster = boot(small())
    before, react, lost = set(cluster.running), cluster.aws.intercept, set()

    def lose_the_reply(service, operation, send):
        if operation in lost:
            raise AwsError("ValidationError", "The instance is not part of the group.")
        reply = react(service, operation, send)
        if operation in ("detach_instances", "terminate_instance_in_auto_scaling_group"):
            lost.add(operation)
            raise AwsError("InternalFailure", "lost", maybe_done=True)
        return reply

    cluster.aws.intercept = lose_the_reply
    assert (cluster.run(force=True).state, len(lost)) == ("done", 2)
    assert set(cluster.did("terminated")) == before


def test_a_pod_that_returns_to_the_cordoned_node_is_evicted_once(boot):
    cluster = boot(small())
    (old,) = cluster.ids("nodes")
    cluster.returning.add(f"web-{old}")
    outcome = cluster.run(
        instances=(old,), options={"timeouts": api.Timeouts(drain=5, ready=60, poll=0)}
    )
    assert (outcome.state, cluster.did("evict")) == ("done", [f"web-{old}"])


def test_each_node_says_why_it_is_out_of_date(boot):
    cluster = boot(small())
    cluster.change(small(nodes={"machineType": "t3.large", "kubelet": {"maxPods": 50}}))
    because = {node.group: node.outdated_because for node in cluster.health().nodes}
    assert because == {"cp-a": (), "nodes": ("machine type", "node settings")}
    assert cluster.plan().changes[0].summary.endswith("out of date: machine type, node settings")
