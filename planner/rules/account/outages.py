"""Edits that AWS accepts, and that then take nodes, the pod network or the API down."""

import json
from collections.abc import Iterator
from typing import Any

from planner.builders.context import BuildContext
from planner.engine.diff import Change, Diff
from planner.engine.resource import Ref, parents_of
from planner.findings import Finding
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.boot.settings import ClusterSettings
from planner.kinds.ec2.gateways import ElasticIp
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.iam.policies import PolicyAttachment, RolePolicy
from planner.manifest.report import listed
from planner.names import GROUP_TAG
from planner.plans import Risk

CONTROL_PLANE_TAG, BASTION_TAG = "k8s.io/role/control-plane", "k8s.io/role/bastion"
POD_NETWORKS = ("aws-vpc-cni", "calico", "cilium", "flannel")  # the names of their add-ons
ALL_ON_DEMAND, ALL_SPOT = (0, 100), (0, 0)


def risks(ctx: BuildContext, diff: Diff) -> Iterator[tuple[str, Risk]]:
    """Each with the address of the change that it belongs to."""
    for change in diff.changes:
        old, new = change.old, change.new
        if isinstance(old, AutoscalingGroup) and isinstance(new, AutoscalingGroup):
            for text in _replaced_by_aws(ctx, diff, old, new):
                yield change.address, Risk(topic="downtime", text=text)
        if (
            isinstance(old, LaunchTemplate)
            and isinstance(new, LaunchTemplate)
            and (old.spot, new.spot) == (False, True)
        ):
            text = (
                f"New instances of {new.name} are Spot Instances, which AWS can terminate at "
                "two minutes' notice."
            )
            yield change.address, Risk(topic="downtime", text=text)
        if isinstance(old, ElasticIp) and not new:
            text = f"Releases {old.public_ip} for good. Allow lists that name it need the new one."
            yield change.address, Risk(topic="access", text=text)
        is_policy = isinstance(old, RolePolicy | PolicyAttachment)
        if is_policy and not new and not parents_of(change.resource) & diff.removals.keys():
            text = f"Whatever runs with its role at once loses what {change.resource.name} allows."
            yield change.address, Risk(topic="iam", text=text)
        if swap := _pod_network_swap(diff, change):
            yield change.address, Risk(topic="downtime", text=swap)
    for change in (lost := _quorum_lost_by(ctx, diff)):
        yield change.address, Risk(topic="downtime", text=_no_quorum(ctx, lost))


def check(ctx: BuildContext, diff: Diff) -> Iterator[Finding]:
    for change in diff.changes:
        if swap := _pod_network_swap(diff, change):
            yield (ctx.spec.place / "networking").warning(
                "pod-network-changed",
                swap,
                "Build a new cluster and move the workloads. Or plan for downtime: apply, "
                "uninstall the old pod network if it is another one, and replace every instance "
                "with a rolling update with --force.",
            )
    if (lost := _quorum_lost_by(ctx, diff)) and len(ctx.spec.etcd_members) > 1:
        yield (ctx.spec.place / "etcdClusters").warning(
            "etcd-quorum-lost",
            _no_quorum(ctx, lost),
            "Change one control-plane instance group at a time, and wait until the cluster is "
            "healthy before the next.",
        )


def replaced_groups(diff: Diff) -> tuple[str, ...]:
    """The instance groups whose instances a rolling update must replace afterwards."""
    names, swapped = [], any(_pod_network_swap(diff, change) for change in diff.changes)
    for change in diff.entries.values():
        old, new = change.old, change.new
        if isinstance(old, AutoscalingGroup) and isinstance(new, AutoscalingGroup):
            entry = diff.entries.get(new.template.address) if new.template else None
            had, wanted = (entry.old, entry.new) if entry else (None, None)
            outdated = (
                isinstance(had, LaunchTemplate)
                and isinstance(wanted, LaunchTemplate)
                and wanted.outdates(had)
            )
            if outdated or old.subnets - new.subnets or (swapped and BASTION_TAG not in new.tags):
                names.append(new.tags.get(GROUP_TAG, new.name))
    return tuple(sorted(names))


def _replaced_by_aws(
    ctx: BuildContext, diff: Diff, old: AutoscalingGroup, new: AutoscalingGroup
) -> Iterator[str]:
    """Why Auto Scaling will terminate running instances of its own accord."""
    if _shortens_lifetime(old, new):
        yield (
            f"AWS terminates each instance of {new.name} once it is {new.max_lifetime / 3600:g} "
            "hours old, without draining. Older ones are replaced straight away."
        )
    if not old.desired:
        return
    before, after = _on_demand_share(diff, old), _on_demand_share(diff, new)
    if new.mixed_instances and before != after:
        yield (
            f"AWS replaces running instances of {new.name} to reach the new share of Spot "
            "Instances, without draining."
        )
    if new.capacity_rebalance and not old.capacity_rebalance and after != ALL_ON_DEMAND:
        yield (
            f"AWS replaces Spot Instances of {new.name} that are at risk of interruption, "
            "without draining."
        )
    had, wanted = ({zone_of(ctx, subnet) for subnet in side.subnets} for side in (old, new))
    resumed = _rebalances(new) and not _rebalances(old) and len(wanted) > 1
    if _rebalances(new) and (had != wanted or resumed):
        yield (
            f"AWS may terminate instances of {new.name}, without draining, to spread the group "
            f"over {listed(sorted(map(str, wanted)))}. suspendProcesses: [AZRebalance] stops that."
        )


def _shortens_lifetime(old: AutoscalingGroup, new: AutoscalingGroup) -> bool:
    limit = old.max_lifetime or new.max_lifetime + 1
    return bool(old.desired) and 0 < new.max_lifetime < limit


def _rebalances(group: AutoscalingGroup) -> bool:
    return not group.suspended & {"AZRebalance", "Terminate"}


def _on_demand_share(diff: Diff, group: AutoscalingGroup) -> tuple[int, int]:
    """The On-Demand base capacity, and the percentage above it."""
    if group.mixed_instances:
        spread = json.loads(group.mixed_instances)["InstancesDistribution"]
        share = spread["OnDemandBaseCapacity"], spread["OnDemandPercentageAboveBaseCapacity"]
        return ALL_ON_DEMAND if share[1] == 100 else share
    entry = diff.entries.get(group.template.address) if group.template else None
    template = entry and entry.old
    return ALL_SPOT if isinstance(template, LaunchTemplate) and template.spot else ALL_ON_DEMAND


def zone_of(ctx: BuildContext, subnet: Ref[Subnet]) -> str | None:
    live = ctx.state.live
    if one := live.get(Subnet, subnet.name) or live.built(Subnet).get(subnet.name):
        return one.resource.zone
    return next((s.zone for s, _ in ctx.graph.of_kind(Subnet) if s.name == subnet.name), None)


def _quorum_lost_by(ctx: BuildContext, diff: Diff) -> list[Change]:
    """The changes that terminate control-plane instances, if too few are left running."""
    running, terminated = 0, []
    for change in diff.entries.values():
        old, new = change.old, change.new
        if isinstance(old, AutoscalingGroup) and CONTROL_PLANE_TAG in old.tags and old.desired:
            stays = isinstance(new, AutoscalingGroup) and (
                new.max_size and not any(_replaced_by_aws(ctx, diff, old, new))
            )
            if stays:
                running += 1
            elif change.action:
                terminated.append(change)
    return terminated if running <= len(ctx.spec.etcd_members) // 2 else []


def _no_quorum(ctx: BuildContext, lost: list[Change]) -> str:
    groups = listed(sorted(change.resource.name for change in lost))
    return (
        f"etcd loses its quorum when AWS terminates the instances of {groups}. The Kubernetes API "
        f"of {ctx.cluster} is down until their replacements have booted."
    )


def _pod_network_swap(diff: Diff, change: Change) -> str:
    old, new = change.old, change.new
    if not (isinstance(old, ClusterSettings) and isinstance(new, ClusterSettings)):
        return ""
    groups = (entry.old for entry in diff.entries.values())
    if not any(isinstance(group, AutoscalingGroup) and group.desired for group in groups):
        return ""
    before, after = _pod_network(old), _pod_network(new)
    if before == after:
        return ""
    return (
        f"The pod network changes from {before} to {after}. Pods on the old and the new network "
        "can't reach each other until every instance is replaced."
    )


def _pod_network(settings: ClusterSettings) -> str:
    """Its name, with the settings that decide how pods get addresses and reach each other."""
    for addon in _at(json.loads(settings.settings), "addons") or ():
        name, values = _at(addon, "name"), _at(addon, "chart", "values")
        if name in POD_NETWORKS:
            pools = _at(values, "installation", "calicoNetwork", "ipPools") or ()
            modes = (
                _at(values, "ipam", "mode") == "eni" and "ENI addresses",
                _at(values, "routingMode") == "native" and "native routing",
                _at(values, "tunnelProtocol"),
                _at(values, "flannel", "backend") == "udp" and "udp",
                *(_at(pool, "encapsulation") for pool in pools),
            )
            mode = ", ".join(str(one) for one in modes if one)
            return f"{name} ({mode})" if mode else str(name)
    routes = "--configure-cloud-routes=true" in settings.settings
    return "kubenet" if routes else "one that you install"


def _at(document: Any, *path: str) -> Any:
    """The stored settings may have been edited by hand."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document
