"""Large clusters, crowded accounts and whole fleets: how the calls and the CPU time grow."""

from collections import Counter

from planner import api
from tests.bench.clusters import manifest
from tests.bench.figures import Figure
from tests.bench.rig import Sheerplan, rig
from tests.planner.emulated import IMAGE, sources

CLUSTERS, SINGLE_PLANS = 100, 3
BATCH = 50  # as in the dashboard's scheduled check


def measure():
    with rig() as emulated:
        for part in (_many_groups, _crowded_account, _fleet):
            emulated.reset()
            yield from part(emulated)


def _growth(before, after):
    more = Counter(after.calls) - Counter(before.calls)
    return ", ".join(f"+{count} {operation}" for operation, count in more.items()) or "no more"


def _many_groups(emulated):
    tool, plans = Sheerplan(emulated), {}
    for groups in (30, 300):
        tool.run("apply", groups, latency_ms=0)
        runs = [tool.run("plan", groups) for _ in range(3)]
        plans[groups] = min(runs, key=lambda run: run.cpu)
        yield Figure(f"{groups} groups: CPU time", plans[groups].cpu, "s")
    yield Figure("300 groups: CPU time over that of 30", plans[300].cpu / plans[30].cpu, "x", 10)
    yield Figure("300 groups: memory", plans[300].peak_mb, "MB")
    yield Figure(f"300 groups: calls ({_growth(plans[30], plans[300])})", len(plans[300].calls))


def _crowded_account(emulated):
    tool = Sheerplan(emulated)
    tool.run("apply", 3, latency_ms=0)
    alone = tool.run("plan", 3)
    _crowd(emulated.account)
    crowded = tool.run("plan", 3)
    yield Figure(f"2,000 other resources: calls ({_growth(alone, crowded)})", len(crowded.calls))
    yield Figure("2,000 other resources: CPU time", crowded.cpu, "s")


def _crowd(aws):
    """200 each of ten kinds that a plan lists."""
    for n in range(200):
        name = f"theirs-{n}"
        vpc = aws.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        made = aws.ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")
        subnet = made["Subnet"]["SubnetId"]
        aws.ec2.create_route_table(VpcId=vpc)
        aws.ec2.create_security_group(VpcId=vpc, GroupName=name, Description=name)
        aws.ec2.create_launch_template(
            LaunchTemplateName=name, LaunchTemplateData={"ImageId": IMAGE}
        )
        aws.autoscaling.create_auto_scaling_group(
            AutoScalingGroupName=name,
            LaunchTemplate={"LaunchTemplateName": name},
            VPCZoneIdentifier=subnet,
            MinSize=0,
            MaxSize=0,
        )
        aws.elbv2.create_load_balancer(
            Name=name, Type="network", Scheme="internal", Subnets=[subnet]
        )
        aws.elbv2.create_target_group(Name=name, VpcId=vpc, Protocol="TCP", Port=80)
        aws.iam.create_role(RoleName=name, AssumeRolePolicyDocument='{"Statement": []}')
        aws.iam.create_instance_profile(InstanceProfileName=name)


def _fleet(emulated):
    access = emulated.account.access
    # Without instances, which no plan reads and the emulator is slow to launch.
    fleet = [
        sources(manifest(1, f"c{n}.k8s.local").replace("minSize: 1", "minSize: 0"))
        for n in range(CLUSTERS)
    ]
    emulated.tune(frozen=True)
    for cluster in fleet:
        outcome = api.apply(cluster, access)
        assert outcome.state == "done", outcome.plan.errors or outcome.steps
    emulated.tune()

    emulated.tune(frozen=True)
    plans = [api.plan(cluster, access) for cluster in fleet[:SINGLE_PLANS]]
    single = len(emulated.tune(frozen=True)["calls"]) / SINGLE_PLANS
    for start in range(0, CLUSTERS, BATCH):
        plans += api.plan_each(fleet[start : start + BATCH], access)
    shared = len(emulated.tune()["calls"])
    assert not any(plan.changes or plan.errors for plan in plans)
    yield Figure(f"{CLUSTERS} clusters: calls of one plan", single)
    yield Figure(f"{CLUSTERS} clusters: calls of a drift check of all", shared)
    ratio = shared / (single * CLUSTERS)
    yield Figure(f"{CLUSTERS} clusters: those calls over {CLUSTERS} plans'", ratio, "x", 1 / 3)
