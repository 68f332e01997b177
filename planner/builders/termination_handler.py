"""The queue from which the node termination handler learns that an instance is about to end."""

from collections.abc import Mapping

from planner import names
from planner.builders.context import BuildContext
from planner.engine.resource import Ref
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.iam.documents import policy
from planner.kinds.termination_handler import EVENTS, EventRule, LifecycleHook, Queue, as_pattern


def build(ctx: BuildContext, groups: Mapping[str, Ref[AutoscalingGroup]]) -> None:
    handler = ctx.spec.termination_handler
    if not (handler and handler.uses_queue) or ctx.state.for_kops:
        return
    name, place = names.termination_queue(ctx.cluster), handler.place
    arn, rules = (
        ctx.arn("sqs", name),
        ctx.arn("events", f"rule/{names.event_rule(ctx.cluster, '*')}"),
    )
    from_rules = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": arn,
        "Condition": {"ArnLike": {"aws:SourceArn": rules}},
    }
    queue = ctx.graph.add(Queue(name=name, policy=policy(from_rules), tags=ctx.tags(name)), place)
    switches = {
        "SpotInterruption": handler.enable_spot_interruption_draining,
        "InstanceScheduledChange": handler.enable_scheduled_event_draining,
        "RebalanceRecommendation": handler.enable_rebalance_draining,
    }
    for event in (event for event in EVENTS if switches.get(event, True)):
        name, pattern = names.event_rule(ctx.cluster, event), as_pattern(EVENTS[event])
        rule = EventRule(name=name, queue=queue, pattern=pattern, target=arn, tags=ctx.tags(name))
        ctx.graph.add(rule, place)
    # Not the control plane's: its successor waits for the etcd volume, and so would wait longer.
    for group in ctx.manifest.with_role("Node"):
        hook = LifecycleHook.name_for(names.lifecycle_hook(group.name), groups[group.name].name)
        ctx.graph.add(LifecycleHook(name=hook, group=groups[group.name]), place)
