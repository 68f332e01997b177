"""Autoscaling groups, and the etcd volumes of the control plane."""

import math
from collections.abc import Iterator, Mapping, Set
from typing import Any

from planner import names
from planner.aws.writer import without_none
from planner.builders import launch_templates, termination_handler
from planner.builders.context import BuildContext
from planner.builders.network import Network, dns_settings
from planner.builders.security_groups import SecurityGroups
from planner.engine.fields import Json
from planner.engine.resource import Ref
from planner.kinds.autoscaling import LIFETIME_TAG, AutoscalingGroup, WarmPool
from planner.kinds.ec2.volumes import ETCD_TAG_PREFIX, Volume, performance
from planner.kinds.elb.load_balancers import ClassicLoadBalancer
from planner.kinds.elb.target_groups import TargetGroup
from planner.kinds.iam.roles import InstanceProfile
from planner.kinds.mixed_instances import mixed_instances
from planner.manifest.group_spec import Bounds, GroupSpec, MixedInstances, Role
from planner.manifest.models import EtcdMember, InstanceGroup
from planner.manifest.units import quantity, seconds

ROLE_TAGS = {
    "Master": {"k8s.io/role/control-plane": "1", "k8s.io/role/master": "1"},
    "Node": {"k8s.io/role/node": "1"},
    "Bastion": {"k8s.io/role/bastion": "1"},
}
ROLE_LABELS = {
    "Master": {"node-role.kubernetes.io/control-plane": ""},
    "Node": {"node-role.kubernetes.io/node": ""},
    "Bastion": {},
}


def build(
    ctx: BuildContext,
    network: Network,
    security: SecurityGroups,
    profiles: Mapping[str, Ref[InstanceProfile]],
    targets: Mapping[Role, Set[Ref[TargetGroup]]],
) -> None:
    key = launch_templates.key_pair(ctx)
    groups: dict[str, Ref[AutoscalingGroup]] = {}
    for group in ctx.manifest.groups:
        spec, name = group.spec, names.asg_name(ctx.cluster, group.name, group.spec.role)
        tags = ctx.tags(name, dict(_group_tags(ctx, group)))
        template = launch_templates.launch_template(
            ctx, group, name, tags, profiles[group.name], security.of_instances[group.name], key
        )
        external = spec.external_load_balancers
        lifetime = int(seconds(spec.max_instance_lifetime or "0s") or 0)
        resource = AutoscalingGroup(
            name=name,
            min_size=spec.sizes[0],
            max_size=spec.sizes[1],
            template=template,
            subnets=frozenset(network.subnets[s.name] for s in ctx.manifest.subnets_of(group)),
            mixed_instances=_mixed(spec),
            target_groups=frozenset(targets.get(spec.role, ()))
            | {
                ctx.graph.shared(TargetGroup, arn, entry.place / "targetGroupArn")
                for entry in external
                if (arn := entry.target_group_arn)
            },
            classic_balancers=frozenset(
                ctx.graph.shared(ClassicLoadBalancer, classic, entry.place / "loadBalancerName")
                for entry in external
                if (classic := entry.load_balancer_name)
            ),
            suspended=frozenset(spec.suspend_processes),
            protected=spec.instance_protection,
            capacity_rebalance=spec.capacity_rebalance,
            max_lifetime=lifetime,
            warm_pool=_warm_pool(ctx, spec),
            tags=tags | ({LIFETIME_TAG: str(lifetime)} if lifetime else {}),
            machine_type=spec.machine_types[0],
        )
        sizes = {"min_size": spec.place / "minSize", "max_size": spec.place / "maxSize"}
        groups[group.name] = ctx.graph.add(resource, spec.place, **sizes)
    dns_settings(ctx, network, groups)
    termination_handler.build(ctx, groups)
    _etcd_volumes(ctx)


def _group_tags(ctx: BuildContext, group: InstanceGroup) -> Iterator[tuple[str, str]]:
    spec = group.spec
    yield from spec.cloud_labels.items()
    yield from ROLE_TAGS[spec.role].items()
    yield names.GROUP_TAG, group.name
    # From these the autoscaler learns what a node would be like while the group has none.
    for key, value in (ROLE_LABELS[spec.role] | spec.node_labels).items():
        yield f"{names.AUTOSCALER_TAG}node-template/label/{key}", value
    for taint in spec.taints:
        pair, _, effect = taint.rpartition(":") if ":" in taint else (taint, "", "")
        key, _, value = pair.partition("=")
        yield f"{names.AUTOSCALER_TAG}node-template/taint/{key}", f"{value}:{effect}"
    if ctx.spec.cluster_autoscaler.enabled and spec.role == "Node" and spec.autoscale:
        yield from names.autoscaler_tags(ctx.cluster).items()
    handler = None if ctx.state.for_kops else ctx.spec.termination_handler
    if handler and handler.managed_asg_tag and spec.role == "Node":
        yield handler.managed_asg_tag, "true"


def _mixed(spec: GroupSpec) -> Json | None:
    policy = spec.mixed_instances_policy
    if policy is None and len(spec.machine_types) == 1:
        return None
    # Without a policy, maxPrice asks for Spot instances only, however many types there are.
    all_spot = {"onDemandAboveBase": 0} if spec.max_price else {}
    policy = policy or MixedInstances.model_validate(all_spot)
    overrides: list[dict[str, Any]] = [
        {"InstanceType": name} for name in dict.fromkeys(policy.instances or spec.machine_types)
    ]
    if needs := policy.instance_requirements:
        requirements = {
            "VCpuCount": _bounds(needs.cpu, 1),
            "MemoryMiB": _bounds(needs.memory, 2**20),
            "ExcludedInstanceTypes": sorted(needs.excluded_instance_types) or None,
        }
        overrides = [{"InstanceRequirements": without_none(requirements)}]
    distribution = {
        "OnDemandAllocationStrategy": policy.on_demand_allocation_strategy,
        "OnDemandBaseCapacity": policy.on_demand_base,
        "OnDemandPercentageAboveBaseCapacity": policy.on_demand_above_base,
        "SpotAllocationStrategy": policy.spot_allocation_strategy,
        "SpotInstancePools": policy.spot_instance_pools,
        "SpotMaxPrice": spec.max_price,
    }
    return mixed_instances(overrides, distribution)


def _bounds(bounds: Bounds, unit: int) -> dict[str, int | None]:
    low, high = (quantity(text) if text else None for text in (bounds.min, bounds.max))
    return {"Min": math.ceil((low or 0) / unit), "Max": math.ceil(high / unit) if high else None}


def _warm_pool(ctx: BuildContext, spec: GroupSpec) -> WarmPool | None:
    """A group's values override the cluster's, which apply only to workers. Size 0 turns it off."""
    pools = [p for p in (spec.warm_pool, ctx.spec.warm_pool if spec.role == "Node" else None) if p]
    least = next((pool.min_size for pool in pools if pool.min_size is not None), 0)
    most = next((pool.max_size for pool in pools if pool.max_size is not None), None)
    return WarmPool(least, most) if pools and most != 0 else None


def _etcd_volumes(ctx: BuildContext) -> None:
    _volumes_of(ctx, "main", ctx.spec.etcd_members)
    for etcd in ctx.spec.etcd_clusters if ctx.state.for_kops else ():
        if etcd.name != "main":
            _volumes_of(ctx, etcd.name, etcd.etcd_members)


def _volumes_of(ctx: BuildContext, etcd: str, members: tuple[EtcdMember, ...]) -> None:
    groups = {group.name: group for group in ctx.manifest.groups}
    all_members = ",".join(sorted(member.name for member in members))
    for member in members:
        group = groups.get(member.instance_group)
        for subnet in ctx.manifest.subnets_of(group)[:1] if group else ():
            name = f"{member.name}.etcd-{etcd}.{ctx.cluster}"
            tags = {
                f"{ETCD_TAG_PREFIX}{etcd}": f"{member.name}/{all_members}",
                names.GROUP_TAG: member.instance_group,
                **ROLE_TAGS["Master"],
            }
            iops, throughput = performance(
                member.volume_type, member.volume_iops, member.volume_throughput
            )
            built = ctx.state.live.built(Volume).get(name)
            volume = Volume(
                name=name,
                zone=ctx.layout.zones.get(subnet.name, subnet.zone),
                # An account can force encryption, and then nothing can turn it off.
                encrypted=member.encrypted_volume or bool(built and built.resource.encrypted),
                key=(member.kms_key_id or None) if member.encrypted_volume else None,
                size=member.volume_size,
                volume_type=member.volume_type,
                iops=iops,
                throughput=throughput,
                tags=ctx.naming_tags(name, tags),
            )
            ctx.graph.add(volume, member.place, encrypted=member.place / "encryptedVolume")
