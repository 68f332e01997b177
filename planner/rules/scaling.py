"""Auto Scaling's options: Spot, mixed instances, warm pools, processes and lifetimes."""

import re
from collections.abc import Iterator

from planner.findings import Finding
from planner.manifest.group_spec import Bounds, GroupSpec, MixedInstances, WarmPool
from planner.manifest.models import Manifest
from planner.manifest.report import entries, shown, stated
from planner.manifest.units import quantity, seconds
from planner.rules.common import check_choice, check_range, no_effect

_PROCESSES = (
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
)
_SPOT_STRATEGIES = (
    "lowest-price",
    "capacity-optimized",
    "capacity-optimized-prioritized",
    "price-capacity-optimized",
)
_ON_DEMAND_STRATEGIES = ("prioritized", "lowest-price")
_DAY = 86_400


def check(manifest: Manifest) -> Iterator[Finding]:
    for spec in (group.spec for group in manifest.groups):
        yield from _spot(spec)
        yield from _warm_pool(spec, manifest.spec.warm_pool)
        yield from _lifetime(spec)
        if spec.mixed_instances_policy:
            yield from _mixed(spec, spec.mixed_instances_policy)
        autoscaled = spec.role == "Node" and manifest.spec.cluster_autoscaler.enabled
        if stated(place := spec.place / "autoscale") and not autoscaled:
            message = "autoscale applies only to the role Node, with clusterAutoscaler.enabled."
            yield place.note("field-without-effect", message, "Enable that, or remove this.")
        processes = entries(manifest, spec.place / "suspendProcesses", spec.suspend_processes)
        for place, process in processes:
            yield from check_choice(process, place, _PROCESSES)


def _uses_spot(spec: GroupSpec) -> bool:
    if mixed := spec.mixed_instances_policy:
        return mixed.on_demand_above_base not in (None, 100)
    return bool(spec.max_price)


def _spot(spec: GroupSpec) -> Iterator[Finding]:
    price, place = spec.max_price, spec.place / "maxPrice"
    if price and not (re.fullmatch(r"[0-9]{0,6}\.?[0-9]{1,12}", price) and float(price) >= 0.001):
        fix = 'Write US dollars per hour, from 0.001 up: "0.05".'
        yield place.error("invalid-value", f"{shown(price)} isn't a Spot price.", fix)
    if _uses_spot(spec):
        if spec.role == "Master":
            message = "AWS can interrupt a Spot instance at any time, which stops its etcd member."
            fix = "Use On-Demand instances for the control plane."
            at = place if price else spec.place / "mixedInstancesPolicy"
            yield at.warning("control-plane-on-spot", message, fix)
        if spec.instance_interruption_behavior and spec.mixed_instances_policy:
            at = spec.place / "instanceInterruptionBehavior"
            yield no_effect(at, "with mixedInstancesPolicy, Spot instances are always terminated")
        elif spec.instance_interruption_behavior in ("stop", "hibernate"):
            message = "Auto Scaling can only terminate a Spot instance that is interrupted."
            at = spec.place / "instanceInterruptionBehavior"
            yield at.warning("spot-interruption", message, "Write terminate, or remove it.")
        return
    unused = {
        "maxPrice": price,
        "instanceInterruptionBehavior": spec.instance_interruption_behavior,
        "capacityRebalance": spec.capacity_rebalance,
    }
    fix = "Remove it, or set mixedInstancesPolicy.onDemandAboveBase below 100."
    for name in (name for name, value in unused.items() if value):
        yield no_effect(spec.place / name, "the instance group has no Spot instances", fix)


def _mixed(spec: GroupSpec, mixed: MixedInstances) -> Iterator[Finding]:
    place, strategy = mixed.place, mixed.spot_allocation_strategy
    yield from check_range(mixed.on_demand_base, place / "onDemandBase", 0, max(*spec.sizes, 0))
    yield from check_range(mixed.on_demand_above_base, place / "onDemandAboveBase", 0, 100)
    yield from check_range(mixed.spot_instance_pools, place / "spotInstancePools", 1, 20)
    yield from check_choice(strategy, place / "spotAllocationStrategy", _SPOT_STRATEGIES)
    on_demand = mixed.on_demand_allocation_strategy
    yield from check_choice(on_demand, place / "onDemandAllocationStrategy", _ON_DEMAND_STRATEGIES)
    if mixed.spot_instance_pools and strategy in _SPOT_STRATEGIES[1:]:
        message = f"AWS allows spotInstancePools only with lowest-price, not with {strategy}."
        finding = (place / "spotInstancePools").error("invalid-value", message, "Remove it.")
        yield finding.fixed_by((place / "spotInstancePools").set_to(None))
    if requirements := mixed.instance_requirements:
        if mixed.instances:
            yield no_effect(place / "instances", "instanceRequirements chooses the types")
        yield from _bounds(requirements.cpu, "4")
        yield from _bounds(requirements.memory, "8Gi")


def _bounds(bounds: Bounds, example: str) -> Iterator[Finding]:
    for name, text in (("min", bounds.min), ("max", bounds.max)):
        if text and quantity(text) is None:
            message, fix = f"{shown(text)} isn't a quantity.", f"Write one like {example}."
            yield (bounds.place / name).error("invalid-value", message, fix)
    low, high = quantity(bounds.min or ""), quantity(bounds.max or "")
    if low is not None and high is not None and low > high:
        message = f"max is {bounds.max}, below min, which is {bounds.min}."
        yield (bounds.place / "max").error("max-below-min", message, "Raise max, or lower min.")


def _warm_pool(spec: GroupSpec, default: WarmPool | None) -> Iterator[Finding]:
    """The Cluster's warmPool has the defaults for instance groups of the role Node."""
    pools = [pool for pool in (spec.warm_pool, spec.role == "Node" and default) if pool]
    low = next((pool.min_size for pool in pools if pool.min_size is not None), 0)
    high = next((pool.max_size for pool in pools if pool.max_size is not None), None)
    if not pools or high == 0:
        return
    place = pools[0].place
    if low < 0 or (high is not None and high < low):
        message = f"The warm pool's minSize is {low}, which is negative or above its maxSize."
        yield place.error("out-of-range", message, "Use a minSize from 0 up to its maxSize.")
    if spec.role != "Node":
        yield place.error("warm-pool", "A warm pool needs the role Node.", "Remove it.")
    elif _uses_spot(spec):
        message = "AWS doesn't support warm pools with Spot instances."
        fix = "Set this instance group's warmPool.maxSize to 0, or use On-Demand instances."
        yield (spec.place / "warmPool").error("warm-pool", message, fix)


def _lifetime(spec: GroupSpec) -> Iterator[Finding]:
    if not (text := spec.max_instance_lifetime):
        return
    place, length = spec.place / "maxInstanceLifetime", seconds(text)
    fix = "Write hours, from 24h to 8760h, or 0s for no limit."
    if length is None:
        yield place.error("invalid-value", f"{shown(text)} isn't a valid duration.", fix)
    elif length and not _DAY <= length <= 365 * _DAY:
        yield place.error("out-of-range", f"AWS allows 1 to 365 days, not {text}.", fix)
