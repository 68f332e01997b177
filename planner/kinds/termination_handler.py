"""What the node termination handler listens to: a queue, EventBridge rules and lifecycle hooks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from planner import names
from planner.aws.clients import Reply
from planner.aws.reader import tag_map
from planner.engine.fields import CoManaged, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource
from planner.kinds.autoscaling import AutoscalingGroup, group_rows


@dataclass(frozen=True, kw_only=True)
class Queue(Resource, stored_name="Queue"):
    tags: CoManaged[Tags] = field(default_factory=dict)

    label = "SQS queue"
    area = "storage"
    optional = True
    reads = "sqs:ListQueues sqs:ListQueueTags"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        name = names.termination_queue(ctx.cluster)
        for url in ctx.aws.read("sqs", "list_queues", QueueNamePrefix=name).get("QueueUrls", ()):
            if url.endswith(f"/{name}"):
                tags = ctx.aws.read("sqs", "list_queue_tags", QueueUrl=url).get("Tags", {})
                yield Found(cls(name=name, tags=tags), url, tags, destroy_only=True)

    def summary(self) -> str:
        return "for the node termination handler"


@dataclass(frozen=True, kw_only=True)
class EventRule(Resource, stored_name="EventRule"):
    queue: Ref[Queue]
    tags: CoManaged[Tags] = field(default_factory=dict)

    label = "EventBridge rule"
    part_of = ("Queue",)
    optional = True
    reads = "events:ListRules events:ListTagsForResource"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        def tags_of(row: Reply) -> Tags:
            reply = ctx.aws.find("events", "list_tags_for_resource", ResourceARN=row["Arn"]) or {}
            return tag_map(reply.get("Tags"))

        prefix = names.event_rule(ctx.cluster, "")
        rows = ctx.aws.read("events", "list_rules", NamePrefix=prefix).get("Rules", [])
        queue = Ref(Queue, names.termination_queue(ctx.cluster))
        for row, tags in zip(rows, ctx.aws.map(tags_of, rows), strict=True):
            rule = cls(name=row["Name"], queue=queue, tags=tags)
            yield Found(rule, row["Arn"], tags, destroy_only=True)


@dataclass(frozen=True, kw_only=True)
class LifecycleHook(Resource, stored_name="LifecycleHook"):
    group: Ref[AutoscalingGroup]
    transition: str

    label = "Lifecycle hook"
    part_of = ("AutoscalingGroup",)
    optional = True
    reads = "autoscaling:DescribeLifecycleHooks"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        def hooks_of(group: str) -> list[Reply]:
            asked = {"AutoScalingGroupName": group}
            reply = ctx.aws.read("autoscaling", "describe_lifecycle_hooks", **asked)
            return list(reply["LifecycleHooks"])

        owned = {
            row["AutoScalingGroupName"]: tags for row, tags in group_rows(ctx) if ctx.is_owned(tags)
        }
        for (group, tags), rows in zip(owned.items(), ctx.aws.map(hooks_of, owned), strict=True):
            for row in rows:
                hook = cls(
                    name=f"{row['LifecycleHookName']} of {group}",
                    group=AutoscalingGroup.with_id(group),
                    transition=row["LifecycleTransition"],
                )
                yield Found(hook, hook.name, tags, destroy_only=True)
