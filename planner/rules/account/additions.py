"""What others put inside the cluster's resources. It stays, so no change would show it."""

from collections.abc import Iterable, Iterator
from ipaddress import ip_network

from planner.builders.context import BuildContext
from planner.engine.diff import Change, Diff
from planner.engine.ownership import Owner
from planner.engine.resource import Resource
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.routing import Route
from planner.kinds.iam.policies import PolicyAttachment, RolePolicy
from planner.plans import Item


def find(ctx: BuildContext, diff: Diff, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        change = diff.entries.get(item.address)
        if not change or not change.live or change.action in ("delete", "replace"):
            continue
        if _is_added(ctx, change):
            yield item.model_copy(update={"risks": tuple(change.resource.risks_if_added())})
        else:
            yield from _attached_balancers(change)


def _is_added(ctx: BuildContext, change: Change) -> bool:
    one = change.live
    # With egress: External, the manifest expects a route table of the user's.
    if one is None or change.wanted or one.found.destroy_only:
        return False
    if one.owner is Owner.OTHER_TOOL:
        return _is_foreign_policy(one.resource)
    return one.owner is Owner.ADDED and not _is_pod_route(ctx, one.resource)


def _is_foreign_policy(resource: Resource) -> bool:
    """kops keeps no claims, but names its inline policies after their role."""
    if isinstance(resource, RolePolicy):
        return resource.policy_name.removeprefix("additional.") != resource.role.name
    return isinstance(resource, PolicyAttachment)


def _is_pod_route(ctx: BuildContext, resource: Resource) -> bool:
    """With kubenet, the cloud controller routes each node's pod CIDR to it."""
    if not (isinstance(resource, Route) and str(resource.target).startswith(("i-", "eni-"))):
        return False
    try:
        return ip_network(resource.destination).subnet_of(ip_network(ctx.layout.pod_range or ""))  # type: ignore[arg-type]
    except (ValueError, TypeError):  # a prefix list, no pod CIDR, or the other IP version
        return False


def _attached_balancers(change: Change) -> Iterator[Item]:
    found, ours = change.live and change.live.resource, change.old
    if not (isinstance(found, AutoscalingGroup) and isinstance(ours, AutoscalingGroup)):
        return
    targets = found.target_groups - ours.target_groups
    for ref in sorted((*targets, *found.classic_balancers - ours.classic_balancers), key=str):
        name = ref.name.split("/")[1] if "/" in ref.name else ref.name
        yield Item(
            kind="BalancerAttachment",
            name=f"{name} on {found.name}",
            label=f"{ref.kind.label} attachment",
            id=ref.name,
            made_by="someone else",
            parent=found.address,
        )
