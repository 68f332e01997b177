"""Sheerplan and OpenTofu in turn, on the same cluster and the same emulator."""

from statistics import median

from tests.bench.figures import Figure
from tests.bench.rig import OpenTofu, Sheerplan, rig

RUNS = 5
# Seconds until a NAT gateway is available or deleted, until a balancer is active, and until what
# was deleted lets go of its subnets, groups and addresses.
SLOW = {"pending": 60, "deleting": 60, "provisioning": 90, "held": 30}
# No order of steps can beat the longest of these waits, so the critical path is at least that.
LONGEST_WAIT = {"apply": SLOW["provisioning"], "destroy": SLOW["deleting"]}


def measure():
    with rig() as emulated:
        theirs = _costs(OpenTofu(emulated))
        emulated.reset()
        ours = _costs(Sheerplan(emulated))
    for groups in (3, 30):
        yield from _plans(f"no-change plan, {groups} groups", ours[groups], theirs[groups])
    for verb, wait in LONGEST_WAIT.items():
        for name, cost in (("Sheerplan", ours[verb]), ("OpenTofu", theirs[verb])):
            yield Figure(f"{verb}: {name}'s wall time", cost.wall, "s")
            yield Figure(f"{verb}: {name}'s calls", len(cost.calls))
        yield Figure(f"{verb}: wall time over the longest wait", ours[verb].wall / wait, "x", 1.2)
        ratio = len(ours[verb].calls) / len(theirs[verb].calls)
        yield Figure(f"{verb}: calls over OpenTofu's", ratio, "x", 1)


def _costs(tool):
    costs = {"apply": tool.run("apply", 3, slow=SLOW)}
    costs[3] = _no_change(tool, 3)
    costs["destroy"] = tool.run("destroy", 3, slow=SLOW)
    tool.rig.reset()
    tool.run("apply", 30, latency_ms=0)
    costs[30] = _no_change(tool, 30)
    return costs


def _no_change(tool, groups):
    rounds = tool.run("plan", groups, in_rounds=True).rounds
    runs = [tool.run("plan", groups) for _ in range(RUNS)]
    return {
        "calls": max(len(run.calls) for run in runs),
        "rounds": rounds,
        "wall time": median(run.wall for run in runs),
        "CPU time": median(run.cpu for run in runs),
        "emulator's time": median(run.emulator for run in runs),
        "largest process": max(run.peak_mb for run in runs),
    }


def _plans(what, ours, theirs):
    targets = {"calls": 50, "rounds": 4, "largest process": 150}
    for key in ours:
        unit = "s" if key.endswith("time") else "MB" if key.endswith("process") else ""
        yield Figure(f"{what}: Sheerplan's {key}", ours[key], unit, targets.get(key))
        yield Figure(f"{what}: OpenTofu's {key}", theirs[key], unit)
    ratio = ours["wall time"] / theirs["wall time"]
    yield Figure(f"{what}: wall time over OpenTofu's", ratio, "x", 0.2)
